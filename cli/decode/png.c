/* PNG, through libspng. Samples of 16 bits keep their high byte; gamma and profiles are ignored. */
#include "decode/formats.h"

#ifdef HAVE_SPNG

#include <spng.h>

static bool accept(const source *in, int result)
{
    if (result == SPNG_EMEM) {
        return complain("out of memory for %s", in->name);
    }
    return result == SPNG_OK || complain_of_damage(in, spng_strerror(result));
}

static bool decode_with(spng_ctx *decoder, const source *in, picture *out, unsigned *orientation)
{
    struct spng_ihdr header;
    if (!accept(in, spng_set_png_buffer(decoder, in->data, in->size)) ||
        !accept(in, spng_get_ihdr(decoder, &header))) {
        return false;
    }
    const bool has_alpha = header.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA ||
                           header.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA ||
                           spng_get_trns(decoder, &(struct spng_trns){0}) == SPNG_OK;
    *out = (picture){NULL, header.width, header.height, has_alpha ? 4 : 3};
    if (!start_picture(in, out) ||
        !accept(in,
                spng_decode_image(decoder, out->pixels, out->width * out->height * out->n_channels,
                                  has_alpha ? SPNG_FMT_RGBA8 : SPNG_FMT_RGB8, SPNG_DECODE_TRNS)) ||
        !accept(in, spng_decode_chunks(decoder))) { /* the last checksum, and any late eXIf */
        return false;
    }
    struct spng_exif exif;
    if (spng_get_exif(decoder, &exif) == SPNG_OK) {
        *orientation = exif_orientation((const uint8_t *)exif.data, exif.length);
    }
    return true;
}

bool decode_png(const source *in, picture *out, unsigned *orientation)
{
    spng_ctx *decoder = spng_ctx_new(0);
    const bool ok = decoder ? decode_with(decoder, in, out, orientation) : accept(in, SPNG_EMEM);
    spng_ctx_free(decoder);
    return ok;
}

#else

bool decode_png(const source *in, picture *out, unsigned *orientation)
{
    (void)out;
    *orientation = 1;
    return complain_of_library(in, "PNG", "libspng-dev");
}

#endif
