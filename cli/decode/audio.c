/* What is the same for every audio format: the limits, and the choice of a decoder. */
#include "decode/formats.h"

#include <inttypes.h>
#include <string.h>

static bool check_length(const source *in, const clip *c, uint64_t n_frames)
{
    return n_frames <= (uint64_t)JUNCO_MAX_AUDIO_SECONDS * c->sample_rate ||
           complain("%s is longer than the limit of %d seconds; cut it into shorter clips",
                    in->name, JUNCO_MAX_AUDIO_SECONDS);
}

bool start_clip(const source *in, clip *out, uint64_t sample_rate, size_t n_channels,
                uint64_t n_frames)
{
    if (sample_rate < JUNCO_MIN_SAMPLE_RATE || sample_rate > JUNCO_MAX_SAMPLE_RATE ||
        n_channels == 0 || n_channels > JUNCO_MAX_AUDIO_CHANNELS) {
        return complain("%s has %zu channels at %" PRIu64 " Hz; convert it to at most %d channels "
                        "at %d to %d Hz",
                        in->name, n_channels, sample_rate, JUNCO_MAX_AUDIO_CHANNELS,
                        JUNCO_MIN_SAMPLE_RATE, JUNCO_MAX_SAMPLE_RATE);
    }
    out->sample_rate = (uint32_t)sample_rate;
    out->n_channels = n_channels;
    return check_length(in, out, n_frames);
}

bool extend_clip(const source *in, clip *out, const float *samples, size_t n_frames)
{
    if (!check_length(in, out, out->n_frames + n_frames) ||
        (n_frames > 0 && !out->take(out, samples, n_frames))) {
        return false;
    }
    out->n_frames += n_frames;
    return true;
}

bool finish_clip(const source *in, const clip *out, uint64_t n_frames)
{
    if (out->n_frames < n_frames) {
        char cause[80];
        snprintf(cause, sizeof cause, "it has %" PRIu64 " of its %" PRIu64 " samples",
                 out->n_frames, n_frames);
        return complain_of_damage(in, cause);
    }
    return out->n_frames > 0 || complain("%s is an empty clip; record it again", in->name);
}

static bool decode_wav(source *in, size_t start, clip *out)
{
    wav_header wav;
    if (!read_wav_header(in, start, &wav)) {
        return false;
    }
    if (wav.is_plain) {
        return decode_plain_wav(in, &wav, out);
    }
    if (wav.end == THE_END) {
        memset(in->data + wav.start - 4, 0xFF, 4); /* the unknown size, as libsndfile knows it */
    }
    return read_until(in, THE_END) &&
           (wav.end == THE_END || wav.end <= in->size ||
            complain_of_damage(in, "its end is missing")) &&
           decode_with_sndfile(in, start, "compressed WAV", out);
}

bool decode_audio(source *in, clip *out)
{
    file_format format = UNREADABLE;
    size_t start = 0;
    if (!identify(in, AUDIO, &format, &start) || (format != WAV && !read_until(in, THE_END))) {
        return false;
    }
    switch (format) {
    case WAV:
        return decode_wav(in, start, out);
    case FLAC:
        return decode_with_sndfile(in, start, "FLAC", out);
    case OGG:
        return check_ogg_pages(in, start) && decode_with_sndfile(in, start, "Ogg", out);
    default:
        return decode_mp3(in, start, out);
    }
}
