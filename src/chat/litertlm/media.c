/* LiteRT-LM takes media only as files, so pixels and samples are wrapped in ones that lose nothing.
 */
#include "chat/litertlm/json.h"

#include "base/sizes.h"
#include "media/resample.h"

#include <stdlib.h>

enum {
    MOST_PIXELS = 4 << 20, /* more than any encoder looks at, and a history has to keep them */
    MAX_BLOCK_BYTES = 65535,
};

static bool put_big(jn_bytes *out, uint32_t number)
{
    const uint32_t swapped = __builtin_bswap32(number);
    return jn_bytes_append(out, (const char *)&swapped, sizeof swapped);
}

static bool put_png_chunk(jn_bytes *out, const char *type, const jn_bytes *data)
{
    const size_t start = out->count + 4;
    if (!put_big(out, (uint32_t)data->count) || !jn_bytes_append(out, type, 4) ||
        (data->count && !jn_bytes_append(out, data->items, data->count))) {
        return false;
    }
    uint32_t table[256];
    for (uint32_t i = 0; i < JN_COUNT(table); i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++) {
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xEDB88320 : 0);
        }
    }
    uint32_t crc = UINT32_MAX;
    for (size_t i = start; i < out->count; i++) {
        crc = crc >> 8 ^ table[(crc ^ (uint8_t)out->items[i]) & 0xFF];
    }
    return put_big(out, ~crc);
}

typedef struct adler {
    uint64_t low, high;
} adler;

/* A block of a zlib stream that is not compressed. */
static bool put_stored(jn_bytes *out, adler *sum, const uint8_t *data, size_t size, bool is_last)
{
    for (size_t i = 0; i < size; i++) {
        sum->low += data[i];
        sum->high += sum->low;
    }
    *sum = (adler){sum->low % 65521, sum->high % 65521};
    const uint8_t header[] = {is_last, (uint8_t)size, (uint8_t)(size >> 8), (uint8_t)~size,
                              (uint8_t)(~size >> 8)};
    return jn_bytes_append(out, (const char *)header, sizeof header) &&
           jn_bytes_append(out, (const char *)data, size);
}

static bool write_png(jn_bytes *out, const jn_picture *p)
{
    static const uint8_t no_filter = 0;
    const size_t row_bytes = 3 * p->width;
    jn_bytes data = {0};
    bool ok = jn_bytes_append(out, "\x89PNG\r\n\x1A\n", 8) && put_big(&data, (uint32_t)p->width) &&
              put_big(&data, (uint32_t)p->height) && jn_bytes_append(&data, "\x08\x02\0\0\0", 5) &&
              put_png_chunk(out, "IHDR", &data);
    data.count = 0;
    adler sum = {1, 0};
    ok = ok && jn_bytes_append(&data, "\x78\x01", 2);
    for (size_t y = 0; ok && y < p->height; y++) {
        ok = put_stored(&data, &sum, &no_filter, 1, false);
        for (size_t at = 0; ok && at < row_bytes; at += MAX_BLOCK_BYTES) {
            const size_t size = jn_min(row_bytes - at, MAX_BLOCK_BYTES);
            ok = put_stored(&data, &sum, p->rgb + y * row_bytes + at, size,
                            y + 1 == p->height && at + size == row_bytes);
        }
    }
    ok = ok && put_big(&data, (uint32_t)(sum.high << 16 | sum.low)) &&
         put_png_chunk(out, "IDAT", &data) && put_png_chunk(out, "IEND", &(jn_bytes){0});
    free(data.items);
    return ok;
}

static bool write_image(jn_bytes *out, const jn_picture *picture)
{
    if (picture->width * picture->height <= MOST_PIXELS) {
        return write_png(out, picture);
    }
    jn_picture smaller = jn_picture_fit(picture, JUNCO_MAX_IMAGE_TOKENS);
    smaller.rgb = malloc(3 * smaller.width * smaller.height);
    const bool ok = smaller.rgb && jn_picture_resize(&smaller, picture) && write_png(out, &smaller);
    free(smaller.rgb);
    return ok;
}

/* One channel of floats, at the encoder's rate. */
static bool write_wav(jn_bytes *out, const jn_attachment *clip)
{
    const jn_signal signal = {clip->samples, clip->n_samples, clip->sample_rate};
    const size_t n_samples = jn_resampled_size(&signal, true);
    const uint32_t size = (uint32_t)(n_samples * sizeof(float));
    const struct {
        char riff[4];
        uint32_t riff_bytes;
        char wave[8];
        uint32_t format_bytes;
        uint16_t format, n_channels;
        uint32_t rate, bytes_per_s;
        uint16_t frame_bytes, n_bits;
        char data[4];
        uint32_t data_bytes;
    } header = {{'R', 'I', 'F', 'F'},
                36 + size,
                {'W', 'A', 'V', 'E', 'f', 'm', 't', ' '},
                16,
                3,
                1,
                JN_AUDIO_RATE,
                4 * JN_AUDIO_RATE,
                4,
                32,
                {'d', 'a', 't', 'a'},
                size};
    float *samples = calloc(n_samples + 1, sizeof *samples);
    const bool ok = samples && jn_resample(samples, &signal, 0, n_samples) &&
                    jn_bytes_append(out, (const char *)&header, sizeof header) &&
                    jn_bytes_append(out, (const char *)samples, size);
    free(samples);
    return ok;
}

bool jn_lm_write_medium(jn_bytes *out, const jn_attachment *medium)
{
    static const char digits[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    jn_bytes file = {0};
    bool ok = medium->encoder == JUNCO_ENCODER_VISION ? write_image(&file, &medium->picture)
                                                      : write_wav(&file, medium);
    for (size_t at = 0; ok && at < file.count; at += 3) {
        const size_t size = jn_min(file.count - at, 3);
        uint8_t b[3] = {0};
        memcpy(b, file.items + at, size);
        const uint32_t bits = (uint32_t)b[0] << 16 | (uint32_t)b[1] << 8 | b[2];
        const char group[] = {digits[bits >> 18], digits[bits >> 12 & 63],
                              digits[size > 1 ? bits >> 6 & 63 : 64],
                              digits[size > 2 ? bits & 63 : 64]};
        ok = jn_bytes_append(out, group, sizeof group);
    }
    free(file.items);
    return ok;
}
