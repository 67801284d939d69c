/* Adding a clip to a message. Whenever a pipe runs dry, its writer is still recording, and the
 * model spends the wait reading what has come. A file never waits, and is read in whole chunks
 * later. */
#include "cli.h"

#include "decode/decode.h"

#include <fcntl.h>
#include <poll.h>

/* A recorder drops sound while its pipe is full. This is the most that Linux gives any user: 32 s
 * of 16-bit mono at 16 kHz, where the usual 64 KiB hold 2 s. */
enum { PIPE_BYTES = 1 << 20, POLL_MS = 100 };

typedef struct listener {
    draft *d;
    source *in;
    clip heard;
    uint64_t n_frames_read_ahead;
    bool is_live;
} listener;

static bool take(const clip *from, const float *samples, size_t n_frames)
{
    const listener *l = from->user;
    if (!set_claim(&l->d->held, l->d->held.bytes + n_frames * sizeof *samples, l->in->name)) {
        return false;
    }
    junco_error error;
    const junco_status status = add_piece(l->d->message, from, samples, n_frames, &error);
    return succeeded_for(l->in->name, status, &error);
}

static bool is_ready(const source *in, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = in->fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

/* Ctrl-C is how a recorder is stopped, and it reaches junco too. */
static void go_live(listener *l)
{
    catch_interrupt(NULL);
    l->is_live = true;
    fputs("[listening: Ctrl-C ends the recording]\n", stderr);
}

static bool read_ahead(listener *l)
{
    junco_error error;
    const draft *d = l->d;
    l->n_frames_read_ahead = l->heard.n_frames;
    return succeeded_within(
        &d->open->memory, l->in->name,
        junco_conversation_read_ahead(d->open->conversation, d->message, &d->s->reply, &error),
        &error);
}

static bool wait_for_more(source *in)
{
    listener *l = in->user;
    if (l->heard.n_frames > 0 && !is_interrupted() && !is_ready(in, 0)) {
        if (!l->is_live) {
            go_live(l);
        }
        if (2 * (l->heard.n_frames - l->n_frames_read_ahead) >= l->heard.sample_rate &&
            !read_ahead(l)) {
            return false;
        }
        while (!is_interrupted() && !is_ready(in, POLL_MS)) {
        }
    }
    /* What was recorded before a Ctrl-C still counts. */
    in->was_stopped = is_interrupted();
    in->has_ended = in->was_stopped && !is_ready(in, 0);
    return true;
}

bool add_clip(draft *d, source *in)
{
    listener l = {.d = d, .in = in, .heard = {.take = take, .user = &l}};
    (void)fcntl(in->fd, F_SETPIPE_SZ, PIPE_BYTES);
    in->wait = wait_for_more;
    in->user = &l;
    const bool ok = decode_audio(in, &l.heard);
    in->wait = NULL;
    in->user = NULL;
    if (l.is_live) {
        release_interrupt();
    }
    return ok;
}
