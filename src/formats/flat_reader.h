/* Reading a FlatBuffer that may be damaged. No call reads outside the bytes: one that would marks
 * them as damaged and gives what an absent field gives, so one check can follow many reads. */
#ifndef JN_FORMATS_FLAT_READER_H
#define JN_FORMATS_FLAT_READER_H

#include "base/str.h"

#include <stdint.h>

typedef struct jn_flat_reader {
    const uint8_t *data;
    size_t size;
    bool is_damaged;
} jn_flat_reader;

/* A table is where it starts, or 0 if it is absent. An absent table has no fields. */
typedef uint64_t jn_flat_table;

typedef struct jn_flat_tables {
    uint64_t at;
    size_t count;
} jn_flat_tables;

jn_flat_table jn_flat_read_root(jn_flat_reader *flat);

/* An absent field is 0 or empty. A scalar has 1 to 8 bytes, and is not extended by its sign. */
uint64_t jn_flat_read_scalar(jn_flat_reader *flat, jn_flat_table table, unsigned field,
                             size_t n_bytes);
jn_flat_table jn_flat_read_table(jn_flat_reader *flat, jn_flat_table table, unsigned field);
jn_flat_tables jn_flat_read_tables(jn_flat_reader *flat, jn_flat_table table, unsigned field);
jn_str jn_flat_read_bytes(jn_flat_reader *flat, jn_flat_table table, unsigned field);

jn_flat_table jn_flat_read_item(jn_flat_reader *flat, jn_flat_tables tables, uint64_t index);

#endif
