/* What the decoders share. Both ways in, decode_image() and decode_audio(), start at the first byte
 * of their source, so it can be decoded again. */
#ifndef CLI_DECODE_FORMATS_H
#define CLI_DECODE_FORMATS_H

#include "decode/decode.h"

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t load_number(const uint8_t *bytes, size_t size, bool is_big_endian)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) {
        value = value << 8 | bytes[is_big_endian ? i : size - 1 - i];
    }
    return value;
}

#define CONVERT_IMAGE "convert it to JPEG or PNG, as with `ffmpeg -i FILE out.png`"
#define CONVERT_AUDIO "convert it to WAV, as with `ffmpeg -i FILE out.wav`"

#define complain_of_damage(in, cause)                                                              \
    complain("%s is damaged or cut short (%s); copy or save it again", (in)->name, cause)

#define complain_of_library(in, format, package)                                                   \
    complain("%s is %s, which this build of junco cannot read; install %s and build junco again",  \
             (in)->name, format, package)

/* ---- identify.c ---- */

typedef enum file_format { UNREADABLE, JPEG, PNG, WAV, FLAC, OGG, MP3 } file_format;

/* Finds a format that junco reads, of the `wanted` kind. It begins at `*start`, after any tags. */
bool identify(source *in, media_kind wanted, file_format *format, size_t *start);

/* ---- Images ---- */

/* The orientation, from 1 to 8, in EXIF data. It is 1, upright, unless they give a valid one. */
unsigned exif_orientation(const uint8_t *data, size_t size);

/* Allocates the pixels of a picture whose size is set, if that is within the limits and the budget.
 * Its claim covers the few rows that a decoder works on too. */
bool start_picture(const source *in, picture *out);

/* What the markers of a JPEG say. */
typedef struct jpeg_outline {
    size_t width, height, n_components;
    unsigned orientation; /* 0 without EXIF data */
    bool is_from_adobe;
    bool has_many_scans; /* so that the decoder keeps every coefficient until the last */
    bool is_whole;
} jpeg_outline;

jpeg_outline outline_jpeg(const uint8_t *data, size_t size);

/* Each takes a source that has been read to its end, and gives the pixels as they are stored. */
bool decode_jpeg(const source *in, picture *out, unsigned *orientation);
bool decode_png(const source *in, picture *out, unsigned *orientation);

/* ---- Audio ---- */

enum { PIECE_SAMPLES = 1 << 14 };

/* Checks the limits. `n_frames` is what the file promises, or 0. */
bool start_clip(const source *in, clip *out, uint64_t sample_rate, size_t n_channels,
                uint64_t n_frames);
bool extend_clip(const source *in, clip *out, const float *samples, size_t n_frames);

/* Checks that the file had the `n_frames` that it promised. */
bool finish_clip(const source *in, const clip *out, uint64_t n_frames);

typedef struct wav_header {
    bool is_plain; /* integers or floats, not compressed */
    bool is_float;
    size_t sample_bytes, n_channels;
    uint32_t sample_rate;
    size_t start; /* of the samples */
    uint64_t end; /* of the samples, or THE_END if the writer did not know it */
} wav_header;

bool read_wav_header(source *in, size_t start, wav_header *out);
bool decode_plain_wav(source *in, const wav_header *wav, clip *out);

/* These take a source that has been read to its end. */
bool check_ogg_pages(const source *in, size_t start);
bool decode_with_sndfile(const source *in, size_t start, const char *format, clip *out);
bool decode_mp3(const source *in, size_t start, clip *out);

#endif
