/* What is the same for every image format: the limits, and turning a picture upright. */
#include "decode/formats.h"

#include <stdlib.h>
#include <string.h>

enum { WORKING_BYTES = 256 }; /* for each row and each column */

bool start_picture(const source *in, picture *out)
{
    if (out->width == 0 || out->height == 0) {
        return complain_of_damage(in, "it gives no size");
    }
    if (out->width > JUNCO_MAX_IMAGE_SIDE || out->height > JUNCO_MAX_IMAGE_SIDE ||
        out->width * out->height > JUNCO_MAX_IMAGE_PIXELS) {
        return complain("%s has %zu x %zu pixels, past the limit of %d in all and %d on a side; "
                        "scale it down",
                        in->name, out->width, out->height, JUNCO_MAX_IMAGE_PIXELS,
                        JUNCO_MAX_IMAGE_SIDE);
    }
    out->held.from = in->held.from;
    if (!set_claim(&out->held,
                   out->width * out->height * out->n_channels +
                       WORKING_BYTES * (out->width + out->height),
                   in->name)) {
        return false;
    }
    out->pixels = calloc(out->width * out->height, out->n_channels);
    return out->pixels || complain("out of memory for %s", in->name);
}

void free_picture(picture *p)
{
    free(p->pixels);
    end_claim(&p->held);
}

/* Each orientation mirrors the stored columns, the stored rows or both, and those from 5 up then
 * make rows of the columns. */
static bool turn_upright(const source *in, picture *p, unsigned orientation)
{
    const bool mirrors_x = (1U << orientation) & (1 << 2 | 1 << 3 | 1 << 7 | 1 << 8);
    const bool mirrors_y = (1U << orientation) & (1 << 3 | 1 << 4 | 1 << 6 | 1 << 7);
    const bool transposes = orientation >= 5;
    picture upright = {.width = transposes ? p->height : p->width,
                       .height = transposes ? p->width : p->height,
                       .n_channels = p->n_channels};
    if (!start_picture(in, &upright)) {
        free_picture(&upright);
        return false;
    }
    const uint8_t *from = p->pixels;
    for (size_t row = 0; row < p->height; row++) {
        const size_t y = mirrors_y ? p->height - 1 - row : row;
        for (size_t column = 0; column < p->width; column++, from += p->n_channels) {
            const size_t x = mirrors_x ? p->width - 1 - column : column;
            const size_t to = transposes ? x * upright.width + y : y * upright.width + x;
            memcpy(upright.pixels + to * p->n_channels, from, p->n_channels);
        }
    }
    free_picture(p);
    *p = upright;
    return true;
}

bool decode_image(source *in, picture *out)
{
    *out = (picture){0};
    file_format format = UNREADABLE;
    unsigned orientation = 1;
    return identify(in, IMAGE, &format, &(size_t){0}) && read_until(in, THE_END) &&
           (format == JPEG ? decode_jpeg : decode_png)(in, out, &orientation) &&
           (orientation <= 1 || turn_upright(in, out, orientation));
}
