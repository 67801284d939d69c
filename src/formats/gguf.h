/* A checked, read-only view of a GGUF file, or of all the parts of a split one.
 * Every string and tensor points into the mapping and lives until jn_gguf_close(). */
#ifndef JN_FORMATS_GGUF_H
#define JN_FORMATS_GGUF_H

#include "base/str.h"
#include "formats/tensor_type.h"
#include "junco.h"
#include "platform/file.h"

typedef struct jn_gguf jn_gguf;

typedef enum jn_gguf_kind {
    JN_GGUF_U8 = 0,
    JN_GGUF_I8 = 1,
    JN_GGUF_U16 = 2,
    JN_GGUF_I16 = 3,
    JN_GGUF_U32 = 4,
    JN_GGUF_I32 = 5,
    JN_GGUF_F32 = 6,
    JN_GGUF_BOOL = 7,
    JN_GGUF_STRING = 8,
    JN_GGUF_ARRAY = 9,
    JN_GGUF_U64 = 10,
    JN_GGUF_I64 = 11,
    JN_GGUF_F64 = 12,
} jn_gguf_kind;

/* One metadata entry. A scalar is held as one element with `is_array` false. */
typedef struct jn_gguf_value {
    jn_str key;
    jn_gguf_kind kind; /* of the elements: never JN_GGUF_ARRAY */
    bool is_array;
    size_t count;
    const uint8_t *data; /* the first element, unaligned */
    size_t size_bytes;   /* of all the elements */
} jn_gguf_value;

typedef struct jn_gguf_tensor {
    jn_str name;
    uint32_t type; /* known to jn_type_find(), but perhaps not one that junco runs */
    uint32_t n_dims;
    size_t dims[4]; /* the contiguous one first; 1 past n_dims */
    const uint8_t *data;
    size_t size_bytes;
    uint32_t part;        /* which file of a split model holds it */
    uint64_t file_offset; /* of `data` in that file */
} jn_gguf_tensor;

/* Maps the file at `path`, and the other parts beside it if it is one part of a split model. */
junco_status jn_gguf_open_path(jn_gguf **out, const char *path, junco_error *error);

/* As junco_file_whole_size(). */
junco_status jn_gguf_whole_size(const char *path, uint64_t *size_bytes, junco_error *error);

/* Maps `length` bytes (0: up to the end) at any `offset` of `fd`, which stays the caller's. */
junco_status jn_gguf_open_fd(jn_gguf **out, int fd, uint64_t offset, uint64_t length,
                             junco_error *error);

/* Reads memory that stays the caller's and must outlive the result. */
junco_status jn_gguf_open_memory(jn_gguf **out, const void *data, size_t size, junco_error *error);

void jn_gguf_close(jn_gguf *gguf);

uint64_t jn_gguf_size_bytes(const jn_gguf *gguf); /* of all parts */
size_t jn_gguf_n_parts(const jn_gguf *gguf);
size_t jn_gguf_n_values(const jn_gguf *gguf);
size_t jn_gguf_n_tensors(const jn_gguf *gguf);
const jn_gguf_value *jn_gguf_value_at(const jn_gguf *gguf, size_t index); /* in file order */
const jn_gguf_tensor *jn_gguf_tensor_at(const jn_gguf *gguf, size_t index);

/* Both return NULL if there is none of that name. */
const jn_gguf_value *jn_gguf_find_value(const jn_gguf *gguf, const char *key);
const jn_gguf_tensor *jn_gguf_find_tensor(const jn_gguf *gguf, const char *name);

/* Copies `size` bytes from `offset` within a tensor without touching the mapping, so that looking
 * up rows of a large table does not make the table resident. Safe from any thread. */
junco_status jn_gguf_read(const jn_gguf *gguf, const jn_gguf_tensor *tensor, size_t offset,
                          size_t size, void *out, junco_error *error);

/* Mixes all the metadata, and each tensor's name, shape and middle, into a jn_digest(). */
junco_status jn_gguf_fingerprint(const jn_gguf *gguf, uint64_t digest[4], junco_error *error);

/* Says that such a read is coming. */
void jn_gguf_will_read(const jn_gguf *gguf, const jn_gguf_tensor *tensor, size_t offset,
                       size_t size);

/* Gives back the memory that a mapped tensor takes, until it is next used. */
void jn_gguf_drop(const jn_gguf *gguf, const jn_gguf_tensor *tensor);

/* One of its files, or NULL if it is the caller's memory. */
const jn_file *jn_gguf_file(const jn_gguf *gguf, uint32_t part);

/* What lies before the tensors in its files, and so is resident after opening. */
uint64_t jn_gguf_header_bytes(const jn_gguf *gguf);

/* For files only. After the first, a tensor's bytes may be touched only from their admission, which
 * can fail, until their eviction, which frees their memory in the page cache too. */
void jn_gguf_fence(const jn_gguf *gguf);
bool jn_gguf_admit(const jn_gguf *gguf, const jn_gguf_tensor *tensor, size_t offset, size_t size);
void jn_gguf_evict(const jn_gguf *gguf, const jn_gguf_tensor *tensor, size_t offset, size_t size);

/* Element `index` (below `count`). False if the kind is another, or the value does not fit.
 * The first takes integers of any width and booleans, the second floats and integers. */
bool jn_gguf_int_at(const jn_gguf_value *value, size_t index, int64_t *out);
bool jn_gguf_float_at(const jn_gguf_value *value, size_t index, double *out);

/* Walks a value of kind JN_GGUF_STRING: start `*cursor` at `data` and call at most `count`
 * times. The lengths were checked when the file was opened. */
static inline jn_str jn_gguf_next_string(const uint8_t **cursor)
{
    uint64_t size = 0;
    memcpy(&size, *cursor, sizeof size);
    const jn_str text = {(const char *)*cursor + sizeof size, (size_t)size};
    *cursor += sizeof size + (size_t)size;
    return text;
}

/* The end of the message about a file that is well formed but contradicts itself. */
#define JN_DAMAGED "the file is damaged or was converted wrongly, so get it again"

typedef enum jn_gguf_need { JN_OPTIONAL, JN_REQUIRED } jn_gguf_need;

/* Typed scalars. A missing optional key leaves `*out` alone. A missing required key, another
 * type, or a value outside min..max (NaN too) is JUNCO_ERR_FORMAT. */
junco_status jn_gguf_get_int(const jn_gguf *gguf, const char *key, jn_gguf_need need, int64_t min,
                             int64_t max, int64_t *out, junco_error *error);
junco_status jn_gguf_get_float(const jn_gguf *gguf, const char *key, jn_gguf_need need, double min,
                               double max, double *out, junco_error *error);
junco_status jn_gguf_get_bool(const jn_gguf *gguf, const char *key, jn_gguf_need need, bool *out,
                              junco_error *error);
junco_status jn_gguf_get_string(const jn_gguf *gguf, const char *key, jn_gguf_need need,
                                jn_str *out, junco_error *error);

#endif
