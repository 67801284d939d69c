/* Media files to pixels and samples. Nothing here needs an engine. */
#ifndef CLI_DECODE_DECODE_H
#define CLI_DECODE_DECODE_H

#include "cli.h"

enum { MAX_MEDIA_FILE_BYTES = 1 << 30 };

typedef struct picture {
    uint8_t *pixels; /* [height, width, n_channels] */
    size_t width, height;
    size_t n_channels; /* 3 for RGB, or 4 for RGBA that is not premultiplied */
    claim held;
} picture;

void free_picture(picture *p);

/* Decodes a JPEG or a PNG, and turns it upright. Free `out` after a failure too. */
bool decode_image(source *in, picture *out);

/* The picture as the library takes it, which borrows its pixels. */
junco_image image_of(const picture *p, size_t max_tokens);

/* Receives a clip in pieces. The caller sets the first two fields and zeroes the rest. */
typedef struct clip {
    /* Takes [n_frames, n_channels] samples with full scale at 1. False ends the decoding. */
    bool (*take)(const struct clip *from, const float *samples, size_t n_frames);
    void *user;
    uint32_t sample_rate;
    size_t n_channels;
    uint64_t n_frames; /* before the piece that is being taken */
} clip;

/* Adds a piece that `take` was given to a message. The first starts a new clip there. */
junco_status add_piece(junco_message *message, const clip *from, const float *samples,
                       size_t n_frames, junco_error *error);

/* Decodes WAV, FLAC, Ogg or MP3. The samples of a plain WAV are passed on as they arrive. A
 * failure may come after some pieces. */
bool decode_audio(source *in, clip *out);

#endif
