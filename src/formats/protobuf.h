/* Writing Protocol Buffers' wire format in one pass. */
#ifndef JN_FORMATS_PROTOBUF_H
#define JN_FORMATS_PROTOBUF_H

#include "base/array.h"

/* Once `status` is a failure, every call does nothing. It is JUNCO_ERR_MEMORY, or JUNCO_ERR_LIMIT
 * for a message of 2 GiB, which no reader takes. */
typedef struct jn_proto {
    jn_bytes *out;
    junco_status status;
} jn_proto;

void jn_proto_number(jn_proto *proto, unsigned field, uint64_t value);
void jn_proto_text(jn_proto *proto, unsigned field, const char *text);

/* Adds a field of zeroed bytes, and gives their offset in `out` for the caller to fill. */
size_t jn_proto_blank(jn_proto *proto, unsigned field, uint64_t size);

/* The fields between these two calls make a nested message. */
size_t jn_proto_begin(jn_proto *proto, unsigned field);
void jn_proto_end(jn_proto *proto, size_t begun);

#endif
