#include "formats/flat_writer.h"

#include "base/sizes.h"

#include <string.h>

void *jn_flat_at(const jn_flat *flat, size_t position)
{
    return flat->has_failed ? NULL : flat->out->items + flat->start + position;
}

/* Appends zeros: `n_before` bytes or a few more, and `size` at the aligned position returned. */
static size_t extend(jn_flat *flat, size_t n_before, size_t alignment, size_t size)
{
    jn_bytes *out = flat->out;
    const size_t position = jn_round_up(out->count - flat->start + n_before, alignment);
    const size_t end = flat->start + position + size;
    char *items = flat->has_failed ? NULL : jn_grow(out->items, &out->capacity, end + 1, 1);
    flat->has_failed = !items;
    if (items) {
        memset(items + out->count, 0, end + 1 - out->count);
        out->items = items;
        out->count = end;
    }
    return position;
}

static void put(jn_flat *flat, size_t position, const void *data, size_t size)
{
    if (!flat->has_failed && data) {
        memcpy(jn_flat_at(flat, position), data, size);
    }
}

static void put_16(jn_flat *flat, size_t position, size_t value)
{
    put(flat, position, &(uint16_t){(uint16_t)value}, 2);
}

static void put_32(jn_flat *flat, size_t position, size_t value)
{
    put(flat, position, &(uint32_t){(uint32_t)value}, 4);
}

jn_flat jn_flat_begin(jn_bytes *out, const char identifier[4])
{
    jn_flat flat = {out, out->count, false};
    put(&flat, extend(&flat, 4, 4, 4), identifier, 4);
    return flat;
}

/* A table starts with the distance back to its vtable, which holds its own size, the table's, and
 * each field's place in the table. */
size_t jn_flat_table(jn_flat *flat, size_t slot, const uint32_t *fields, size_t n_fields)
{
    const size_t vtable_bytes = 4 + 2 * n_fields;
    const size_t table_bytes = 4 + 4 * n_fields;
    const size_t table = extend(flat, vtable_bytes, 4, table_bytes);
    const size_t vtable = table - vtable_bytes;
    put_16(flat, vtable, vtable_bytes);
    put_16(flat, vtable + 2, table_bytes);
    for (size_t i = 0; i < n_fields; i++) {
        put_16(flat, vtable + 4 + 2 * i, fields[i] ? 4 + 4 * i : 0);
    }
    put_32(flat, table, vtable_bytes);
    put(flat, table + 4, fields, 4 * n_fields);
    put_32(flat, slot, table - slot);
    return table + 4;
}

size_t jn_flat_vector(jn_flat *flat, size_t slot, const void *items, size_t count, size_t item_size)
{
    const size_t first = extend(flat, 4, 16, count * item_size);
    put_32(flat, first - 4, count);
    put(flat, first, items, count * item_size);
    put_32(flat, slot, first - 4 - slot);
    return first;
}

void jn_flat_string(jn_flat *flat, size_t slot, const char *text)
{
    jn_flat_vector(flat, slot, text, strlen(text), 1);
    extend(flat, 0, 1, 1);
}
