/* Writing a FlatBuffer from front to back.
 *
 * A parent comes before its children, and leaves a slot for each: four bytes, named by their
 * position, which are filled when the child is written. After memory has run out nothing more is
 * written, so one check at the end is enough. */
#ifndef JN_FORMATS_FLAT_WRITER_H
#define JN_FORMATS_FLAT_WRITER_H

#include "base/array.h"

/* The root table's slot, and the value of a field that is a slot. */
enum { JN_FLAT_ROOT = 0, JN_FLAT_SLOT = 1 };

typedef struct jn_flat {
    jn_bytes *out;
    size_t start; /* from which positions are counted and aligned */
    bool has_failed;
} jn_flat;

/* The buffer is appended to `out`, and must stay under 2 GiB. */
jn_flat jn_flat_begin(jn_bytes *out, const char identifier[4]);

/* Fields are of at most four bytes, and one that is 0 is left out. This and the next return the
 * position of the first field or item. */
size_t jn_flat_table(jn_flat *flat, size_t slot, const uint32_t *fields, size_t n_fields);

/* Items start on a multiple of 16 bytes, and are zeros if `items` is NULL. */
size_t jn_flat_vector(jn_flat *flat, size_t slot, const void *items, size_t count,
                      size_t item_size);

void jn_flat_string(jn_flat *flat, size_t slot, const char *text);

/* The slot of a table's field, or of an item in a vector of tables. */
static inline size_t jn_flat_slot(size_t first, size_t index)
{
    return first + 4 * index;
}

/* The bytes at a position, until the next write; NULL after a failure. */
void *jn_flat_at(const jn_flat *flat, size_t position);

#endif
