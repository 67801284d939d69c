/* JPEG, through libturbojpeg. That tells nothing of orientation or ink, and gives only the first of
 * its warnings, which may hide that the file is cut short; so the markers are read here too. */
#include "decode/formats.h"

#include <stdlib.h>
#include <string.h>

#ifdef HAVE_TURBOJPEG
#include <turbojpeg.h>
#endif

enum { END_OF_IMAGE = 0xD9, START_OF_SCAN = 0xDA, APP1 = 0xE1, APP14 = 0xEE };

static void read_segment(jpeg_outline *out, uint8_t marker, const uint8_t *data, size_t size)
{
    const bool starts_frame =
        marker >= 0xC0 && marker <= 0xCF && marker != 0xC4 && marker != 0xC8 && marker != 0xCC;
    if (starts_frame && size >= 6 && !out->n_components) {
        out->height = load_number(data + 1, 2, true);
        out->width = load_number(data + 3, 2, true);
        out->n_components = data[5];
        out->has_many_scans = (marker & 3) == 2; /* progressive */
    } else if (marker == START_OF_SCAN && size >= 1 && data[0] < out->n_components) {
        out->has_many_scans = true;
    } else if (marker == APP1 && size >= 6 && memcmp(data, "Exif", 5) == 0 && !out->orientation) {
        out->orientation = exif_orientation(data + 6, size - 6);
    } else if (marker == APP14 && size >= 12 && memcmp(data, "Adobe", 5) == 0) {
        out->is_from_adobe = true;
    }
}

/* Thumbnails lie inside segments, and a phone's depth maps and videos after the end. */
jpeg_outline outline_jpeg(const uint8_t *data, size_t size)
{
    jpeg_outline out = {0};
    for (size_t at = 0; at + 2 <= size && !out.is_whole;) {
        /* Compressed data, padding and the markers that have no length are passed over. */
        const uint8_t marker = data[at] == 0xFF ? data[at + 1] : 0;
        if (marker < 0xC0 || marker == 0xFF || (marker >= 0xD0 && marker <= END_OF_IMAGE)) {
            out.is_whole = marker == END_OF_IMAGE;
            at++;
            continue;
        }
        const size_t length = at + 4 <= size ? load_number(data + at + 2, 2, true) : 0;
        if (length < 2 || length > size - at - 2) {
            break;
        }
        read_segment(&out, marker, data + at + 4, length - 2);
        at += 2 + length;
    }
    return out;
}

#ifdef HAVE_TURBOJPEG

/* Whether a warning is about a habit of some camera, and not about lost pixels. A few bytes left
 * over are padding; many mean that the decoder lost its way. */
static bool is_harmless(const char *warning)
{
    static const char corrupt[] = "Corrupt JPEG data: ";
    if (strncmp(warning, corrupt, strlen(corrupt)) == 0 && strstr(warning, "extraneous bytes")) {
        return strtoul(warning + strlen(corrupt), NULL, 10) < 16;
    }
    return strstr(warning, "unknown JFIF revision") || strstr(warning, "Invalid SOS parameters") ||
           strstr(warning, "Unknown Adobe color transform");
}

/* In place, with no colour profile. Adobe's programs store 255 for no ink, and others 0. */
static void inks_to_rgb(picture *p, bool is_from_adobe)
{
    const unsigned flip = is_from_adobe ? 0 : 255;
    for (size_t i = 0; i < p->width * p->height; i++) {
        const unsigned light = p->pixels[4 * i + 3] ^ flip;
        for (size_t c = 0; c < 3; c++) {
            p->pixels[3 * i + c] = (uint8_t)(((p->pixels[4 * i + c] ^ flip) * light + 127) / 255);
        }
    }
    p->n_channels = 3;
}

static bool decompress(const source *in, const jpeg_outline *outline, picture *out)
{
    tjhandle decoder = tjInitDecompress();
    if (!decoder) {
        return complain("out of memory for %s", in->name);
    }
    const bool has_inks = out->n_channels == 4;
    const int result =
        tjDecompress2(decoder, in->data, in->size, out->pixels, (int)out->width, 0,
                      (int)out->height, has_inks ? TJPF_CMYK : TJPF_RGB, TJFLAG_LIMITSCANS);
    const char *cause = tjGetErrorStr2(decoder);
    const bool ok = result == 0 || is_harmless(cause) ||
                    (strstr(cause, "Unsupported JPEG")
                         ? complain("%s is a kind of JPEG that junco does not read (%s); %s",
                                    in->name, cause, CONVERT_IMAGE)
                         : complain_of_damage(in, cause));
    tjDestroy(decoder);
    if (ok && has_inks) {
        inks_to_rgb(out, outline->is_from_adobe);
    }
    return ok;
}

#else

static bool decompress(const source *in, const jpeg_outline *outline, picture *out)
{
    (void)outline;
    (void)out;
    return complain_of_library(in, "JPEG", "libturbojpeg0-dev");
}

#endif

bool decode_jpeg(const source *in, picture *out, unsigned *orientation)
{
    const jpeg_outline outline = outline_jpeg(in->data, in->size);
    *out = (picture){.width = outline.width,
                     .height = outline.height,
                     .n_channels = outline.n_components == 4 ? 4 : 3};
    *orientation = outline.orientation;
    const uint64_t n_coefficients =
        outline.has_many_scans ? (uint64_t)outline.width * outline.height * outline.n_components
                               : 0;
    claim coefficients = {.from = in->held.from};
    const bool ok = start_picture(in, out) &&
                    (outline.is_whole || complain_of_damage(in, "its end is missing")) &&
                    set_claim(&coefficients, n_coefficients * sizeof(int16_t), in->name) &&
                    decompress(in, &outline, out);
    end_claim(&coefficients);
    return ok;
}
