#include "formats/flat_reader.h"

static bool holds(jn_flat_reader *flat, uint64_t at, uint64_t n_bytes)
{
    const bool is_inside = at <= flat->size && n_bytes <= flat->size - at;
    flat->is_damaged |= !is_inside;
    return is_inside;
}

static uint64_t number_at(jn_flat_reader *flat, uint64_t at, size_t n_bytes)
{
    uint64_t number = 0;
    if (holds(flat, at, n_bytes)) {
        memcpy(&number, flat->data + at, n_bytes);
    }
    return number;
}

/* Where the offset at `at` leads. Tables, vectors and strings all start with four bytes. */
static uint64_t follow(jn_flat_reader *flat, uint64_t at)
{
    const uint64_t offset = number_at(flat, at, 4);
    flat->is_damaged |= offset == 0;
    return offset && holds(flat, at + offset, 4) ? at + offset : 0;
}

/* A table starts with the signed distance back to its list of fields. That has its own size, the
 * table's, and then each field's offset, all in 16 bits. */
static uint64_t find_field(jn_flat_reader *flat, jn_flat_table table, unsigned field)
{
    if (!table) {
        return 0;
    }
    const uint64_t list = table - (uint64_t)(int64_t)(int32_t)number_at(flat, table, 4);
    const uint64_t slot = 4 + 2 * (uint64_t)field;
    const uint64_t offset =
        slot + 2 <= number_at(flat, list, 2) ? number_at(flat, list + slot, 2) : 0;
    return offset ? table + offset : 0;
}

jn_flat_table jn_flat_read_root(jn_flat_reader *flat)
{
    return follow(flat, 0);
}

uint64_t jn_flat_read_scalar(jn_flat_reader *flat, jn_flat_table table, unsigned field,
                             size_t n_bytes)
{
    const uint64_t at = find_field(flat, table, field);
    return at ? number_at(flat, at, n_bytes) : 0;
}

jn_flat_table jn_flat_read_table(jn_flat_reader *flat, jn_flat_table table, unsigned field)
{
    const uint64_t at = find_field(flat, table, field);
    return at ? follow(flat, at) : 0;
}

static jn_flat_tables read_vector(jn_flat_reader *flat, jn_flat_table table, unsigned field,
                                  size_t item_bytes)
{
    const uint64_t at = jn_flat_read_table(flat, table, field);
    const uint64_t count = at ? number_at(flat, at, 4) : 0;
    return at && holds(flat, at + 4, count * item_bytes) ? (jn_flat_tables){at + 4, (size_t)count}
                                                         : (jn_flat_tables){0};
}

jn_flat_tables jn_flat_read_tables(jn_flat_reader *flat, jn_flat_table table, unsigned field)
{
    return read_vector(flat, table, field, 4);
}

jn_str jn_flat_read_bytes(jn_flat_reader *flat, jn_flat_table table, unsigned field)
{
    const jn_flat_tables bytes = read_vector(flat, table, field, 1);
    return (jn_str){(const char *)flat->data + bytes.at, bytes.count};
}

jn_flat_table jn_flat_read_item(jn_flat_reader *flat, jn_flat_tables tables, uint64_t index)
{
    flat->is_damaged |= index >= tables.count;
    return index < tables.count ? follow(flat, tables.at + 4 * index) : 0;
}
