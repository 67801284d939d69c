/* FLAC, Ogg Vorbis, Ogg Opus and compressed WAV, through libsndfile. */
#include "decode/formats.h"

#ifdef HAVE_SNDFILE

#include <sndfile.h>
#include <string.h>

typedef struct cursor {
    const uint8_t *data;
    sf_count_t size, at;
} cursor;

static sf_count_t get_size(void *user)
{
    return ((cursor *)user)->size;
}

static sf_count_t get_position(void *user)
{
    return ((cursor *)user)->at;
}

static sf_count_t seek(sf_count_t offset, int whence, void *user)
{
    cursor *c = user;
    const sf_count_t base = whence == SEEK_CUR ? c->at : whence == SEEK_END ? c->size : 0;
    if (offset < -base) {
        return -1;
    }
    c->at = offset < c->size - base ? base + offset : c->size;
    return c->at;
}

static sf_count_t copy_out(void *to, sf_count_t size, void *user)
{
    cursor *c = user;
    const sf_count_t n = size < 0 ? 0 : size < c->size - c->at ? size : c->size - c->at;
    memcpy(to, c->data + c->at, (size_t)n);
    c->at += n;
    return n;
}

static bool read_frames(const source *in, SNDFILE *file, const SF_INFO *info, clip *out)
{
    const uint64_t n_promised = info->frames == SF_COUNT_MAX ? 0 : (uint64_t)info->frames;
    if (!start_clip(in, out, (uint64_t)info->samplerate, (size_t)info->channels, n_promised)) {
        return false;
    }
    for (;;) {
        float samples[PIECE_SAMPLES];
        const sf_count_t n_frames = sf_readf_float(file, samples, PIECE_SAMPLES / info->channels);
        /* What follows the promised samples, such as a tag, need not decode. */
        const bool is_complete = n_promised && out->n_frames + (uint64_t)n_frames >= n_promised;
        if (sf_error(file) != SF_ERR_NO_ERROR && !is_complete) {
            return complain_of_damage(in, sf_strerror(file));
        }
        if (n_frames <= 0) {
            return finish_clip(in, out, n_promised);
        }
        if (!extend_clip(in, out, samples, (size_t)n_frames)) {
            return false;
        }
    }
}

bool decode_with_sndfile(const source *in, size_t start, const char *format, clip *out)
{
    SF_VIRTUAL_IO io = {
        .get_filelen = get_size, .seek = seek, .read = copy_out, .tell = get_position};
    cursor c = {in->data + start, (sf_count_t)(in->size - start), 0};
    SF_INFO info = {0};
    SNDFILE *file = sf_open_virtual(&io, SFM_READ, &info, &c);
    if (!file) {
        return complain("%s is damaged, or a kind of %s that junco does not read (%s); copy it "
                        "again, or %s",
                        in->name, format, sf_strerror(NULL), CONVERT_AUDIO);
    }
    const bool ok = read_frames(in, file, &info, out);
    sf_close(file);
    return ok;
}

#else

bool decode_with_sndfile(const source *in, size_t start, const char *format, clip *out)
{
    (void)start;
    (void)out;
    return complain_of_library(in, format, "libsndfile1-dev");
}

#endif
