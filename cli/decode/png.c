/* PNG, through libspng. Samples of 16 bits keep their high byte; gamma and profiles are ignored. */
#include "decode/formats.h"

#ifdef HAVE_SPNG

#include <spng.h>

/* The decoder inflates and keeps text and profiles, whose size no header gives. */
enum { MAX_METADATA_BYTES = 4 << 20 };

static bool accept(const source *in, int result)
{
    if (result == SPNG_EMEM) {
        return complain("out of memory for %s", in->name);
    }
    if (result == SPNG_ECHUNK_LIMITS) {
        return complain("%s has more metadata than junco reads under --memory; save it without",
                        in->name);
    }
    return result == SPNG_OK || complain_of_damage(in, spng_strerror(result));
}

static bool decode_with(spng_ctx *decoder, const source *in, picture *out, unsigned *orientation)
{
    struct spng_ihdr header;
    if ((is_promised(in->held.from) &&
         !accept(in, spng_set_chunk_limits(decoder, MAX_METADATA_BYTES, MAX_METADATA_BYTES))) ||
        !accept(in, spng_set_png_buffer(decoder, in->data, in->size)) ||
        !accept(in, spng_get_ihdr(decoder, &header))) {
        return false;
    }
    const bool has_alpha = header.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA ||
                           header.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA ||
                           spng_get_trns(decoder, &(struct spng_trns){0}) == SPNG_OK;
    *out =
        (picture){.width = header.width, .height = header.height, .n_channels = has_alpha ? 4 : 3};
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
    claim metadata = {.from = in->held.from};
    if (!set_claim(&metadata, MAX_METADATA_BYTES, in->name)) {
        return false;
    }
    spng_ctx *decoder = spng_ctx_new(0);
    const bool ok = decoder ? decode_with(decoder, in, out, orientation) : accept(in, SPNG_EMEM);
    spng_ctx_free(decoder);
    end_claim(&metadata);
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
