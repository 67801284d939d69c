/* From a picture to the patches that Gemma 4's vision encoder reads. */
#ifndef JN_MEDIA_IMAGE_H
#define JN_MEDIA_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    JN_PATCH_SIDE = 16,   /* in pixels */
    JN_TOKEN_PATCHES = 3, /* a token covers a square with this many patches a side */
    JN_PATCH_VALUES = 3 * JN_PATCH_SIDE * JN_PATCH_SIDE,
};

typedef struct jn_picture {
    uint8_t *rgb; /* [height, width, 3] */
    size_t width;
    size_t height;
} jn_picture;

/* The size, in whole tokens, to which a picture is scaled so that it has at most `max_tokens`. The
 * result has no pixels. */
jn_picture jn_picture_fit(const jn_picture *picture, size_t max_tokens);

/* Fills the pixels of `out` as Pillow's bicubic filter would. False if memory runs out. */
bool jn_picture_resize(const jn_picture *out, const jn_picture *picture);

/* Writes the patch at `index`, counted row by row, as [channel, y, x] values from -1 to 1. */
void jn_picture_patch(float out[JN_PATCH_VALUES], const jn_picture *picture, size_t index);

#endif
