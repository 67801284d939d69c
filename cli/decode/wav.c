/* WAV: chunks, each a name, a size and that many bytes padded to an even number. It is read here
 * because libsndfile cannot join a pipe whose first bytes were read, takes a recorder's size of 0
 * at its word, and passes a file that is cut short for a whole one. */
#include "decode/formats.h"

#include <string.h>

enum { RIFF_HEADER_BYTES = 12, CHUNK_HEADER_BYTES = 8 };
enum { INTEGERS = 1, FLOATS = 3, MPEG = 0x55, EXTENSIBLE = 0xFFFE };

/* A writer that cannot go back to the header leaves 0 there, or a size near 2^31 or 2^32. */
enum { LEAST_PLACEHOLDER = 0x7FFF0000 };

static uint32_t load(const uint8_t *bytes, size_t size)
{
    return (uint32_t)load_number(bytes, size, false);
}

static bool read_format(const source *in, const uint8_t *chunk, size_t size, wav_header *out)
{
    if (size < 16 || load(chunk + 2, 2) == 0) {
        return complain_of_damage(in, "its format chunk is invalid");
    }
    const uint32_t tag = load(load(chunk, 2) == EXTENSIBLE && size >= 40 ? chunk + 24 : chunk, 2);
    const size_t n_bytes = (load(chunk + 14, 2) + 7) / 8;
    out->n_channels = load(chunk + 2, 2);
    out->sample_rate = load(chunk + 4, 4);
    out->sample_bytes = n_bytes;
    out->is_float = tag == FLOATS;
    out->is_plain = load(chunk + 12, 2) == out->n_channels * n_bytes &&
                    (out->is_float ? n_bytes == 4 || n_bytes == 8
                                   : tag == INTEGERS && n_bytes >= 1 && n_bytes <= 4);
    return tag != MPEG ||
           complain("%s is MP3 inside WAV, which junco does not read; %s", in->name, CONVERT_AUDIO);
}

/* Whether a chunk that ends within the file's `end` starts `at`. */
static bool has_chunk_at(const source *in, size_t at, uint64_t end)
{
    if (at + CHUNK_HEADER_BYTES > in->size) {
        return false;
    }
    for (size_t i = 0; i < 4; i++) {
        if (in->data[at + i] < ' ' || in->data[at + i] > '~') {
            return false;
        }
    }
    return (uint64_t)at + CHUNK_HEADER_BYTES + load(in->data + at + 4, 4) <= end;
}

static bool find_end(source *in, uint32_t riff_size, uint32_t size, wav_header *out)
{
    if (size == 0 && !read_until(in, out->start + CHUNK_HEADER_BYTES)) {
        return false;
    }
    /* A clip that is really empty may have more chunks after it. */
    const bool is_known =
        size > 0 ? size < LEAST_PLACEHOLDER
                 : riff_size < LEAST_PLACEHOLDER &&
                       has_chunk_at(in, out->start, (uint64_t)riff_size + CHUNK_HEADER_BYTES);
    out->end = is_known ? (uint64_t)out->start + size : THE_END;
    return true;
}

bool read_wav_header(source *in, size_t start, wav_header *out)
{
    *out = (wav_header){0};
    for (uint64_t at = start + RIFF_HEADER_BYTES; read_until(in, at + CHUNK_HEADER_BYTES);) {
        const uint64_t body = at + CHUNK_HEADER_BYTES;
        if (body > in->size) {
            return complain_of_damage(in, "it ends before its samples");
        }
        const uint32_t size = load(in->data + at + 4, 4);
        if (memcmp(in->data + at, "data", 4) == 0) {
            out->start = body;
            return (out->n_channels > 0 || complain_of_damage(in, "it has no format chunk")) &&
                   find_end(in, load(in->data + start + 4, 4), size, out);
        }
        if (!read_until(in, body + size) ||
            (memcmp(in->data + at, "fmt ", 4) == 0 && body + size <= in->size &&
             !read_format(in, in->data + body, size, out))) {
            return false;
        }
        at = body + size + size % 2;
    }
    return false;
}

/* Integers fill their bytes from the top, and are signed unless they have only one. */
static float load_sample(const wav_header *wav, const uint8_t *bytes)
{
    const uint64_t bits = load_number(bytes, wav->sample_bytes, false);
    if (!wav->is_float) {
        const int64_t half = (int64_t)1 << (8 * wav->sample_bytes - 1);
        const int64_t biased = wav->sample_bytes == 1 ? (int64_t)bits : (int64_t)bits ^ half;
        return (float)(biased - half) / (float)half;
    }
    if (wav->sample_bytes == sizeof(float)) {
        float value = 0;
        memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
        return value;
    }
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return (float)value;
}

bool decode_plain_wav(source *in, const wav_header *wav, clip *out)
{
    const size_t frame_bytes = wav->n_channels * wav->sample_bytes;
    const uint64_t n_promised = wav->end == THE_END ? 0 : (wav->end - wav->start) / frame_bytes;
    if (!start_clip(in, out, wav->sample_rate, wav->n_channels, n_promised)) {
        return false;
    }
    const size_t piece_frames = PIECE_SAMPLES / wav->n_channels;
    for (size_t at = wav->start; at + frame_bytes <= wav->end;) {
        if (!read_until(in, at + frame_bytes)) {
            return false;
        }
        const size_t n_ready = ((in->size < wav->end ? in->size : wav->end) - at) / frame_bytes;
        const size_t n_frames = n_ready < piece_frames ? n_ready : piece_frames;
        if (n_frames == 0) {
            break;
        }
        float samples[PIECE_SAMPLES];
        for (size_t i = 0; i < n_frames * wav->n_channels; i++, at += wav->sample_bytes) {
            samples[i] = load_sample(wav, in->data + at);
        }
        if (!extend_clip(in, out, samples, n_frames)) {
            return false;
        }
    }
    return finish_clip(in, out, in->was_stopped ? 0 : n_promised);
}
