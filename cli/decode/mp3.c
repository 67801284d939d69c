/* MP3, through libmpg123. libsndfile uses it too, but lets it print, and cuts a file that does not
 * state its length at a guess made from the first frame's bit rate. */
#include "decode/formats.h"

#ifdef HAVE_MPG123

#include <mpg123.h>

static bool read_frames(const source *in, mpg123_handle *decoder, clip *out)
{
    long rate = 0;
    int n_channels = 0;
    if (mpg123_getformat(decoder, &rate, &n_channels, &(int){0}) != MPG123_OK) {
        return complain_of_damage(in, "it has no whole frame");
    }
    const off_t length = mpg123_length(decoder);
    const uint64_t n_promised = length > 0 ? (uint64_t)length : 0;
    if (!start_clip(in, out, (uint64_t)rate, (size_t)n_channels, n_promised)) {
        return false;
    }
    for (bool is_past_junk = false;;) {
        float samples[PIECE_SAMPLES];
        size_t size = 0;
        const int result = mpg123_read(decoder, samples, sizeof samples, &size);
        if (is_past_junk && size > 0) {
            return complain_of_damage(in, "some of its frames are broken");
        }
        if (!extend_clip(in, out, samples, size / sizeof *samples / out->n_channels)) {
            return false;
        }
        if (result == MPG123_NEW_FORMAT && !is_past_junk) {
            return complain("%s changes its sample rate or channels midway; %s", in->name,
                            CONVERT_AUDIO);
        }
        /* Junk is a tag or padding if no more audio follows it, and otherwise damage. */
        if (result == MPG123_ERR && !is_past_junk && (!n_promised || out->n_frames < n_promised)) {
            is_past_junk = true;
            mpg123_param(decoder, MPG123_REMOVE_FLAGS, MPG123_NO_RESYNC, 0);
        } else if (result != MPG123_OK) {
            return finish_clip(in, out, n_promised);
        }
    }
}

bool decode_mp3(const source *in, size_t start, clip *out)
{
    claim copy = {.from = in->held.from}; /* which the decoder makes of all that it is fed */
    if (!set_claim(&copy, in->size, in->name)) {
        return false;
    }
    const long flags = MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_GAPLESS | MPG123_NO_RESYNC;
    mpg123_handle *decoder = mpg123_new(NULL, NULL);
    const bool is_ready = decoder && mpg123_param(decoder, MPG123_FLAGS, flags, 0) == MPG123_OK &&
                          mpg123_param(decoder, MPG123_RESYNC_LIMIT, -1, 0) == MPG123_OK &&
                          mpg123_open_feed(decoder) == MPG123_OK &&
                          mpg123_feed(decoder, in->data + start, in->size - start) == MPG123_OK;
    const bool ok =
        is_ready ? read_frames(in, decoder, out) : complain("out of memory for %s", in->name);
    mpg123_delete(decoder);
    end_claim(&copy);
    return ok;
}

#else

bool decode_mp3(const source *in, size_t start, clip *out)
{
    (void)start;
    (void)out;
    return complain_of_library(in, "MP3", "libmpg123-dev");
}

#endif
