/* Putting the user's next message together. Nothing can be taken out of a junco_message, so each
 * file's bytes are kept, and the message is made from them again after a failure. */
#include "cli.h"

#include "decode/decode.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct attachment {
    media_kind kind;
    char *path;
    source file;
} attachment;

draft empty_draft(const settings *s, session *open)
{
    return (draft){.s = s, .open = open, .held.from = &open->memory};
}

static bool add_picture(draft *d, source *in)
{
    picture p;
    bool ok = decode_image(in, &p) &&
              set_claim(&d->held, d->held.bytes + 3 * p.width * p.height, in->name);
    if (ok) {
        junco_error error;
        const junco_image image = image_of(&p, d->s->max_image_tokens);
        ok = succeeded_for(in->name, junco_message_add_image(d->message, &image, &error), &error);
    }
    free_picture(&p);
    return ok;
}

static bool add(draft *d, attachment *a)
{
    return (a->kind == IMAGE ? add_picture : add_clip)(d, &a->file);
}

static void forget_message(draft *d)
{
    junco_message_close(d->message);
    d->message = NULL;
    end_claim(&d->held);
}

static bool make_message(draft *d)
{
    if (d->message) {
        return true;
    }
    junco_error error;
    bool ok = succeeded(junco_message_create(&d->message, JUNCO_ROLE_USER, &error), &error);
    for (size_t i = 0; ok && i < d->n_attachments; i++) {
        ok = add(d, &d->attachments[i]);
    }
    return ok;
}

/* A reply that is closed before it runs leaves the conversation as it was. */
static bool rehearse(const draft *d, const char *name)
{
    junco_error error;
    junco_reply *reply = NULL;
    const junco_status status =
        junco_conversation_send(&reply, d->open->conversation, d->message, &d->s->reply, &error);
    junco_reply_close(reply);
    return succeeded_within(&d->open->memory, name, status, &error);
}

static void close_attachment(attachment *a)
{
    close_source(&a->file);
    free(a->path);
}

bool attach_file(draft *d, media_kind kind, const char *path)
{
    attachment *grown = realloc(d->attachments, (d->n_attachments + 1) * sizeof *grown);
    d->attachments = grown ? grown : d->attachments;
    attachment a = {.kind = kind, .path = grown ? strdup(path) : NULL};
    if (!a.path) {
        return complain("out of memory for %s", path);
    }
    bool ok = open_source(&a.file, a.path, MAX_MEDIA_FILE_BYTES);
    a.file.held.from = &d->open->memory;
    ok = ok &&
         (!isatty(a.file.fd) || complain("%s is a terminal; give a file or a pipe", a.file.name)) &&
         attach_mmproj(d->s, d->open) && make_message(d) && add(d, &a) && rehearse(d, a.file.name);
    if (ok) {
        d->attachments[d->n_attachments++] = a;
    } else {
        close_attachment(&a);
        forget_message(d);
    }
    return ok;
}

bool attach_given_files(draft *d)
{
    for (size_t i = 0; i < d->s->n_media; i++) {
        if (!attach_file(d, d->s->media[i].kind, d->s->media[i].path)) {
            return false;
        }
    }
    return true;
}

bool send_draft(draft *d, const char *words, junco_reply **reply)
{
    junco_error error;
    const size_t size = strlen(words); /* which the message and the history each copy */
    bool ok = make_message(d) &&
              set_claim(&d->held, d->held.bytes + 2 * (uint64_t)size, "the prompt") &&
              succeeded(junco_message_add_text(d->message, words, size, &error), &error);
    if (ok) {
        const junco_status status =
            junco_conversation_send(reply, d->open->conversation, d->message, &d->s->reply, &error);
        ok = status != JUNCO_OK && !junco_engine_model(d->open->engine)->has_chat_template
                 ? complain("%s (--raw works without a template)", error.message)
                 : succeeded_within(&d->open->memory, "", status, &error);
    }
    forget_message(d);
    return ok;
}

void clear_draft(draft *d)
{
    forget_message(d);
    for (size_t i = 0; i < d->n_attachments; i++) {
        close_attachment(&d->attachments[i]);
    }
    free(d->attachments);
    d->attachments = NULL;
    d->n_attachments = 0;
}
