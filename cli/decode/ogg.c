/* An Ogg file does not state its length, and libsndfile stops without a word at a broken page or at
 * a second stream. Walking the pages finds both. The flag of the last page is not asked for, since
 * some voice recorders leave it out. */
#include "decode/formats.h"

#include <string.h>

enum { FLAGS_AT = 5, CHECKSUM_AT = 22, N_SEGMENTS_AT = 26, HEADER_BYTES = 27 };
enum { FIRST_PAGE = 2, LAST_PAGE = 4 };

/* A CRC with the high bit first, of the page with zeros in the checksum's own place. */
static uint32_t checksum(const uint8_t *page, size_t size)
{
    uint32_t crc = 0;
    for (size_t i = 0; i < size; i++) {
        crc ^= i >= CHECKSUM_AT && i < N_SEGMENTS_AT ? 0 : (uint32_t)page[i] << 24;
        for (size_t bit = 0; bit < 8; bit++) {
            crc = crc << 1 ^ (crc >> 31) * 0x04C11DB7;
        }
    }
    return crc;
}

/* The size of the page that starts `data`, or 0 if no intact one does. */
static size_t page_size(const uint8_t *data, size_t size)
{
    if (size < HEADER_BYTES || memcmp(data, "OggS", 4) != 0) {
        return 0;
    }
    const size_t table_end = HEADER_BYTES + (size_t)data[N_SEGMENTS_AT];
    size_t total = table_end;
    for (size_t i = HEADER_BYTES; i < table_end && i < size; i++) {
        total += data[i];
    }
    return total <= size && checksum(data, total) == load_number(data + CHECKSUM_AT, 4, false)
               ? total
               : 0;
}

bool check_ogg_pages(const source *in, size_t start)
{
    bool has_ended = false;
    for (size_t at = start; at < in->size;) {
        const size_t size = page_size(in->data + at, in->size - at);
        if (size == 0) { /* a tag may follow the last page */
            return has_ended || complain_of_damage(in, "a page is broken");
        }
        const uint8_t flags = in->data[at + FLAGS_AT];
        if (at > start && (flags & FIRST_PAGE)) {
            return complain("%s holds more than one Ogg stream; %s", in->name, CONVERT_AUDIO);
        }
        has_ended = flags & LAST_PAGE;
        at += size;
    }
    return true;
}
