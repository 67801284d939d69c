#include "formats/protobuf.h"

#include <string.h>

enum { WIRE_NUMBER = 0, WIRE_SIZED = 2, SIZE_BYTES = 5 };

static size_t extend(jn_proto *proto, uint64_t size)
{
    jn_bytes *out = proto->out;
    const size_t at = out->count;
    if (proto->status == JUNCO_OK && (size > INT32_MAX || at + size > INT32_MAX)) {
        proto->status = JUNCO_ERR_LIMIT;
    }
    if (proto->status != JUNCO_OK) {
        return 0;
    }
    char *items = jn_grow(out->items, &out->capacity, at + (size_t)size + 1, 1);
    if (!items) {
        proto->status = JUNCO_ERR_MEMORY;
        return 0;
    }
    memset(items + at, 0, (size_t)size + 1);
    out->items = items;
    out->count += (size_t)size;
    return at;
}

static void put_varint(jn_proto *proto, uint64_t value)
{
    do {
        const size_t at = extend(proto, 1);
        if (proto->status == JUNCO_OK) {
            proto->out->items[at] = (char)((value & 127) | (value > 127 ? 128 : 0));
        }
        value >>= 7;
    } while (value);
}

void jn_proto_number(jn_proto *proto, unsigned field, uint64_t value)
{
    put_varint(proto, field << 3 | WIRE_NUMBER);
    put_varint(proto, value);
}

size_t jn_proto_blank(jn_proto *proto, unsigned field, uint64_t size)
{
    put_varint(proto, field << 3 | WIRE_SIZED);
    put_varint(proto, size);
    return extend(proto, size);
}

void jn_proto_text(jn_proto *proto, unsigned field, const char *text)
{
    const size_t size = strlen(text);
    const size_t at = jn_proto_blank(proto, field, size);
    if (proto->status == JUNCO_OK) {
        memcpy(proto->out->items + at, text, size + 1);
    }
}

/* A varint may be longer than it need be, so a size has its place before it is known. */
size_t jn_proto_begin(jn_proto *proto, unsigned field)
{
    put_varint(proto, field << 3 | WIRE_SIZED);
    return extend(proto, SIZE_BYTES);
}

void jn_proto_end(jn_proto *proto, size_t begun)
{
    const size_t size = proto->out->count - begun - SIZE_BYTES;
    for (size_t i = 0; proto->status == JUNCO_OK && i < SIZE_BYTES; i++) {
        proto->out->items[begun + i] =
            (char)((size >> 7 * i & 127) | (i + 1 < SIZE_BYTES ? 128 : 0));
    }
}
