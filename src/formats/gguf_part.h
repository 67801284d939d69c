/* One GGUF file, which is a whole model or a part of a split one. Private to src/formats. */
#ifndef JN_FORMATS_GGUF_PART_H
#define JN_FORMATS_GGUF_PART_H

#include "formats/gguf.h"
#include "platform/file.h"

enum {
    JN_GGUF_MAX_VALUES = 1 << 16,
    JN_GGUF_MAX_TENSORS = 1 << 16, /* over all parts */
};

typedef struct jn_gguf_part {
    jn_file file; /* closed, but named, if the bytes are the caller's */
    jn_mapping mapping;
    const uint8_t *data;
    size_t size_bytes;
    uint64_t file_offset; /* of `data` */
    uint64_t whole_bytes; /* more than size_bytes if parsing failed for want of bytes */
    jn_gguf_value *values;
    size_t n_values;
    size_t *values_by_key;
    jn_gguf_tensor *tensors;
    size_t n_tensors;
} jn_gguf_part;

struct jn_gguf {
    jn_gguf_part *parts; /* the first has the model's metadata */
    size_t n_parts;
    jn_gguf_tensor *tensors; /* of all parts */
    size_t n_tensors;
    size_t *tensors_by_name;
};

/* Checks the bytes at `data` and fills in the fields from `whole_bytes` on. */
junco_status jn_gguf_part_parse(jn_gguf_part *part, junco_error *error);

/* Releases all that a part holds, even after a failure, and zeroes it. */
void jn_gguf_part_close(jn_gguf_part *part);

const jn_gguf_value *jn_gguf_part_find(const jn_gguf_part *part, const char *key);

/* An array of structs that each begin with a jn_str, their name. */
typedef struct jn_named {
    const void *items;
    size_t count;
    size_t item_size;
} jn_named;

/* Sorts by name into `*order`, for the caller to free() even on failure, and refuses a repeated
 * name. `what` is the noun for an item. */
junco_status jn_named_index(jn_named named, const char *what, size_t **order, junco_error *error);

const void *jn_named_find(jn_named named, const size_t *order, const char *name);

#endif
