#include "support/gguf_writer.h"

#include <stdio.h>
#include <stdlib.h>

static void require(bool ok, const char *problem)
{
    if (!ok) {
        (void)fprintf(stderr, "gguf_writer: %s\n", problem);
        abort();
    }
}

static void add(jn_bytes *to, const void *data, size_t size)
{
    require(jn_bytes_append(to, data, size), "out of memory");
}

static void add_int(jn_bytes *to, uint64_t value, size_t size)
{
    add(to, &value, size);
}

static void add_string(jn_bytes *to, jn_str text)
{
    add_int(to, text.size, 8);
    add(to, text.data, text.size);
}

static void add_zeros(jn_bytes *to, size_t size)
{
    static const char zeros[4096] = {0};
    for (; size > sizeof zeros; size -= sizeof zeros) {
        add(to, zeros, sizeof zeros);
    }
    add(to, zeros, size);
}

static void pad(const gguf_writer *writer, jn_bytes *bytes)
{
    const size_t alignment = writer->alignment ? writer->alignment : 32;
    add_zeros(bytes, (alignment - bytes->count % alignment) % alignment);
}

static size_t size_of(jn_gguf_kind kind)
{
    static const size_t sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    return sizes[kind];
}

void gguf_put_raw(gguf_writer *writer, jn_str key, uint32_t kind, const void *bytes, size_t size)
{
    writer->n_values++;
    add_string(&writer->values, key);
    add_int(&writer->values, kind, 4);
    add(&writer->values, bytes, size);
}

void gguf_put_int(gguf_writer *writer, const char *key, jn_gguf_kind kind, int64_t value)
{
    gguf_put_raw(writer, jn_str_from(key), kind, &value, size_of(kind));
}

void gguf_put_u32(gguf_writer *writer, const char *key, uint32_t value)
{
    gguf_put_int(writer, key, JN_GGUF_U32, value);
}

void gguf_put_bool(gguf_writer *writer, const char *key, bool value)
{
    gguf_put_int(writer, key, JN_GGUF_BOOL, value);
}

void gguf_put_f32(gguf_writer *writer, const char *key, float value)
{
    gguf_put_raw(writer, jn_str_from(key), JN_GGUF_F32, &value, sizeof value);
}

void gguf_put_f64(gguf_writer *writer, const char *key, double value)
{
    gguf_put_raw(writer, jn_str_from(key), JN_GGUF_F64, &value, sizeof value);
}

void gguf_put_string(gguf_writer *writer, const char *key, const char *value)
{
    gguf_put_raw(writer, jn_str_from(key), JN_GGUF_STRING, NULL, 0);
    add_string(&writer->values, jn_str_from(value));
}

static void begin_array(gguf_writer *writer, const char *key, jn_gguf_kind kind, size_t count)
{
    gguf_put_raw(writer, jn_str_from(key), JN_GGUF_ARRAY, NULL, 0);
    add_int(&writer->values, kind, 4);
    add_int(&writer->values, count, 8);
}

void gguf_put_array(gguf_writer *writer, const char *key, jn_gguf_kind kind, const void *items,
                    size_t count)
{
    begin_array(writer, key, kind, count);
    add(&writer->values, items, count * size_of(kind));
}

void gguf_put_strings(gguf_writer *writer, const char *key, const char *const *items, size_t count)
{
    begin_array(writer, key, JN_GGUF_STRING, count);
    for (size_t i = 0; i < count; i++) {
        add_string(&writer->values, jn_str_from(items[i]));
    }
}

void gguf_put_strs(gguf_writer *writer, const char *key, const jn_str *items, size_t count)
{
    begin_array(writer, key, JN_GGUF_STRING, count);
    for (size_t i = 0; i < count; i++) {
        add_string(&writer->values, items[i]);
    }
}

void gguf_put_tensor_entry(gguf_writer *writer, const char *name, uint32_t type, uint32_t n_dims,
                           const uint64_t *dims, uint64_t offset)
{
    writer->n_tensors++;
    add_string(&writer->tensors, jn_str_from(name));
    add_int(&writer->tensors, n_dims, 4);
    add(&writer->tensors, dims, n_dims * sizeof *dims);
    add_int(&writer->tensors, type, 4);
    add_int(&writer->tensors, offset, 8);
}

void *gguf_put_tensor(gguf_writer *writer, const char *name, uint32_t type, uint32_t n_dims,
                      const size_t *dims, const void *data)
{
    const jn_type_info *info = jn_type_find(type);
    uint64_t wide[4] = {0};
    require(info && n_dims <= JN_COUNT(wide), "use gguf_put_tensor_entry() for a faulty tensor");
    size_t n_values = 1;
    for (size_t i = 0; i < n_dims; i++) {
        wide[i] = dims[i];
        n_values *= dims[i];
    }
    const size_t size = n_values / info->block_values * info->block_bytes;
    pad(writer, &writer->data);
    const size_t offset = writer->data.count;
    gguf_put_tensor_entry(writer, name, type, n_dims, wide, offset);
    if (data) {
        add(&writer->data, data, size);
    } else {
        add_zeros(&writer->data, size);
    }
    return writer->data.items + offset;
}

void gguf_writer_finish(gguf_writer *writer)
{
    jn_bytes *file = &writer->file;
    file->count = 0;
    add(file, "GGUF", 4);
    add_int(file, 3, 4);
    add_int(file, writer->n_tensors, 8);
    add_int(file, writer->n_values, 8);
    add(file, writer->values.items, writer->values.count);
    add(file, writer->tensors.items, writer->tensors.count);
    pad(writer, file);
    add(file, writer->data.items, writer->data.count);
}

void gguf_writer_save(gguf_writer *writer, const char *path)
{
    gguf_writer_finish(writer);
    FILE *stream = fopen(path, "wb");
    require(stream != NULL, "cannot create the file");
    const size_t written = fwrite(writer->file.items, 1, writer->file.count, stream);
    require(fclose(stream) == 0 && written == writer->file.count, "cannot write the file");
}

jn_gguf *gguf_writer_open(gguf_writer *writer)
{
    gguf_writer_finish(writer);
    jn_gguf *gguf = NULL;
    junco_error error = {0};
    require(jn_gguf_open_memory(&gguf, writer->file.items, writer->file.count, &error) == JUNCO_OK,
            error.message);
    return gguf;
}

void gguf_writer_free(gguf_writer *writer)
{
    free(writer->values.items);
    free(writer->tensors.items);
    free(writer->data.items);
    free(writer->file.items);
    *writer = (gguf_writer){0};
}
