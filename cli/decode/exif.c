/* EXIF data have the layout of a TIFF file: a byte order, the number 42, and the offset of a
 * directory, which is a count and that many entries of a tag, a type, a count and a value. */
#include "decode/formats.h"

#include <string.h>

enum { HEADER_BYTES = 8, ENTRY_BYTES = 12, ORIENTATION_TAG = 0x0112, SHORT = 3, LONG = 4 };

unsigned exif_orientation(const uint8_t *data, size_t size)
{
    if (size < HEADER_BYTES || (memcmp(data, "II*\0", 4) != 0 && memcmp(data, "MM\0*", 4) != 0)) {
        return 1;
    }
    const bool is_big_endian = data[0] == 'M';
    const uint64_t directory = load_number(data + 4, 4, is_big_endian);
    if (directory > size - 2) {
        return 1;
    }
    const uint64_t n_entries = load_number(data + directory, 2, is_big_endian);
    for (size_t i = 0; i < n_entries && i < (size - directory - 2) / ENTRY_BYTES; i++) {
        const uint8_t *entry = data + directory + 2 + i * ENTRY_BYTES;
        const uint64_t type = load_number(entry + 2, 2, is_big_endian);
        if (load_number(entry, 2, is_big_endian) == ORIENTATION_TAG &&
            (type == SHORT || type == LONG)) {
            const uint64_t value = load_number(entry + 8, type == SHORT ? 2 : 4, is_big_endian);
            return value >= 1 && value <= 8 ? (unsigned)value : 1;
        }
    }
    return 1;
}
