/* Builds GGUF files in memory. It checks nothing, so it can write faulty files too, and it aborts
 * if memory runs out.
 *
 *     gguf_writer writer = {0};
 *     gguf_put_string(&writer, "general.architecture", "llama");
 *     gguf_put_tensor(&writer, "output_norm.weight", JN_F32, 1, (size_t[]){64}, weights);
 *     jn_gguf *gguf = gguf_writer_open(&writer);
 *     ...
 *     jn_gguf_close(gguf);
 *     gguf_writer_free(&writer);
 */
#ifndef TESTS_SUPPORT_GGUF_WRITER_H
#define TESTS_SUPPORT_GGUF_WRITER_H

#include "base/array.h"
#include "formats/gguf.h"

typedef struct gguf_writer {
    size_t alignment; /* 0 means 32; put general.alignment yourself if you set it */
    uint64_t n_values;
    uint64_t n_tensors;
    jn_bytes values;
    jn_bytes tensors;
    jn_bytes data;
    jn_bytes file; /* the result of gguf_writer_finish() */
} gguf_writer;

/* `kind` is any integer kind or JN_GGUF_BOOL. */
void gguf_put_int(gguf_writer *writer, const char *key, jn_gguf_kind kind, int64_t value);
void gguf_put_u32(gguf_writer *writer, const char *key, uint32_t value);
void gguf_put_bool(gguf_writer *writer, const char *key, bool value);
void gguf_put_f32(gguf_writer *writer, const char *key, float value);
void gguf_put_f64(gguf_writer *writer, const char *key, double value);
void gguf_put_string(gguf_writer *writer, const char *key, const char *value);

/* `items` is a C array of the numeric or bool type that `kind` names. */
void gguf_put_array(gguf_writer *writer, const char *key, jn_gguf_kind kind, const void *items,
                    size_t count);
void gguf_put_strings(gguf_writer *writer, const char *key, const char *const *items, size_t count);
void gguf_put_strs(gguf_writer *writer, const char *key, const jn_str *items, size_t count);

/* Writes `kind` and then `bytes` just as they are. */
void gguf_put_raw(gguf_writer *writer, jn_str key, uint32_t kind, const void *bytes, size_t size);

/* Adds a tensor, contiguous dimension first, with a copy of `data` (NULL: zeros). Returns that
 * copy, which may be filled in until the next tensor is added. */
void *gguf_put_tensor(gguf_writer *writer, const char *name, uint32_t type, uint32_t n_dims,
                      const size_t *dims, const void *data);

/* Adds only an entry to the tensor table. */
void gguf_put_tensor_entry(gguf_writer *writer, const char *name, uint32_t type, uint32_t n_dims,
                           const uint64_t *dims, uint64_t offset);

/* Each of these lays out `writer->file` afresh. The last two abort on failure. */
void gguf_writer_finish(gguf_writer *writer);
void gguf_writer_save(gguf_writer *writer, const char *path);
jn_gguf *gguf_writer_open(gguf_writer *writer);

void gguf_writer_free(gguf_writer *writer);

#endif
