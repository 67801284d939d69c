/* Changes a GGUF file in ways that leave it well formed. A size stands in a key and in the shapes
 * of many tensors, so changes of bytes alone would hardly ever reach a model of another shape. */
#ifndef TESTS_FUZZ_GGUF_MUTATOR_H
#define TESTS_FUZZ_GGUF_MUTATOR_H

#include "base/sizes.h"
#include "support/gguf_writer.h"
#include "support/random.h"

#include <math.h>
#include <stdio.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

typedef enum change_kind { RESIZE, RETYPE, SET_VALUE, LEAVE_OUT, N_CHANGES } change_kind;

typedef struct change {
    change_kind kind;
    size_t index;  /* of a value; to leave one out, the tensors are counted after the values */
    size_t from;   /* a size that becomes `to` */
    size_t to;     /* or the type, for RETYPE */
    uint32_t mask; /* which multiples of `from` change with it */
} change;

static size_t resized(const change *c, size_t n)
{
    if (c->kind != RESIZE || c->from == 0 || n % c->from != 0) {
        return n;
    }
    return n == c->from || (c->mask >> (n / c->from % 31) & 1) ? n / c->from * c->to : n;
}

static uint32_t extreme(jn_gguf_kind kind)
{
    static const float floats[] = {0, -1, 1e-45F, 1e-20F, 1e20F, 3e38F, INFINITY, NAN};
    uint32_t bits = (1U << random_below(32)) + (uint32_t)random_below(3) - 1;
    if (kind == JN_GGUF_F32) {
        memcpy(&bits, &floats[random_below(JN_COUNT(floats))], sizeof bits);
    }
    return bits;
}

static void copy_value(gguf_writer *writer, const jn_gguf_value *v, const change *c, bool is_chosen)
{
    char key[128];
    snprintf(key, sizeof key, "%.*s", (int)jn_min(v->key.size, sizeof key), v->key.data);
    if (v->is_array) {
        gguf_put_array(writer, key, v->kind, NULL, 0);
        memcpy(writer->values.items + writer->values.count - 8, &(uint64_t){v->count}, 8);
    } else {
        gguf_put_raw(writer, jn_str_from(key), v->kind, NULL, 0);
    }
    const size_t start = writer->values.count;
    const bool is_int = v->kind == JN_GGUF_U32 || v->kind == JN_GGUF_I32;
    if (!jn_bytes_append(&writer->values, (const char *)v->data, v->size_bytes) ||
        !(is_int || v->kind == JN_GGUF_F32) || strncmp(key, "tokenizer.ggml.token_", 21) == 0) {
        return;
    }
    for (size_t i = 0; i < v->count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, v->data + 4 * i, 4);
        if (c->kind == SET_VALUE && is_chosen && (c->mask >> i % 32 & 1)) {
            bits = extreme(v->kind);
        } else if (is_int && (is_chosen || random_below(8))) {
            bits = (uint32_t)resized(c, bits);
        }
        memcpy(writer->values.items + start + 4 * i, &bits, 4);
    }
}

/* False if the tensors would pass `max_size`. One that changes gets random weights. */
static bool copy_tensor(gguf_writer *writer, const jn_gguf_tensor *t, const change *c,
                        size_t max_size)
{
    char name[128];
    snprintf(name, sizeof name, "%.*s", (int)jn_min(t->name.size, sizeof name), t->name.data);
    size_t dims[JN_COUNT(t->dims)];
    size_t n_values = 1;
    for (size_t i = 0; i < JN_COUNT(dims); i++) {
        dims[i] = i < t->n_dims ? resized(c, t->dims[i]) : 1;
        n_values *= dims[i];
        if (dims[i] > max_size || n_values > max_size) {
            return false;
        }
    }
    const bool is_matrix = t->type != JN_F32 && t->n_dims > 1;
    uint32_t type = c->kind == RETYPE && random_below(is_matrix ? 2 : 64) == 0 ? c->to : t->type;
    const jn_type_info *info = jn_type_find(type);
    type = info && info->runs && dims[0] % info->block_values == 0 ? type : JN_F16;
    const bool is_same = type == t->type && memcmp(dims, t->dims, sizeof dims) == 0;
    void *data = gguf_put_tensor(writer, name, type, t->n_dims, dims, is_same ? t->data : NULL);
    if (!is_same) {
        random_weights(data, (jn_type)type, n_values, 0.5F);
    }
    return writer->data.count <= max_size;
}

static change choose_change(const jn_gguf *gguf)
{
    static const size_t sizes[] = {31, 32, 33, 40, 48, 64, 72, 96, 128, 256, 288, 512};
    const size_t n_values = jn_gguf_n_values(gguf);
    const size_t n_tensors = jn_gguf_n_tensors(gguf);
    change c = {.kind = random_below(2) ? RESIZE : (change_kind)random_below(N_CHANGES)};
    c.index = random_below(n_values + (c.kind == LEAVE_OUT ? n_tensors : 0));
    c.mask = random_below(2) ? UINT32_MAX : random_bits();
    c.to = c.kind == RETYPE  ? random_below(JN_TYPE_LIMIT)
           : random_below(2) ? 1 + random_below(24)
                             : sizes[random_below(JN_COUNT(sizes))];
    int64_t value = 0;
    c.from = c.index < n_values && jn_gguf_value_at(gguf, c.index)->count > 0 &&
                     jn_gguf_int_at(jn_gguf_value_at(gguf, c.index), 0, &value)
                 ? (size_t)value
                 : jn_gguf_tensor_at(gguf, random_below(n_tensors))->dims[random_below(2)];
    return c;
}

static bool rewrite(gguf_writer *writer, const jn_gguf *gguf, size_t max_size)
{
    const change c = choose_change(gguf);
    const size_t n_values = jn_gguf_n_values(gguf);
    for (size_t i = 0; i < n_values + jn_gguf_n_tensors(gguf); i++) {
        if (c.kind == LEAVE_OUT && i == c.index) {
            continue;
        }
        if (i < n_values) {
            copy_value(writer, jn_gguf_value_at(gguf, i), &c, i == c.index);
        } else if (!copy_tensor(writer, jn_gguf_tensor_at(gguf, i - n_values), &c, max_size)) {
            return false;
        }
    }
    gguf_writer_finish(writer);
    return writer->file.count <= max_size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    random_seed(seed);
    jn_gguf *gguf = NULL;
    if (random_below(8) == 0 || jn_gguf_open_memory(&gguf, data, size, NULL) != JUNCO_OK ||
        jn_gguf_n_values(gguf) == 0 || jn_gguf_n_tensors(gguf) == 0) {
        jn_gguf_close(gguf);
        return LLVMFuzzerMutate(data, size, max_size);
    }
    const size_t header_bytes = (size_t)jn_gguf_tensor_at(gguf, 0)->file_offset;
    gguf_writer writer = {0};
    const bool is_rewritten = random_below(3) > 0 && rewrite(&writer, gguf, max_size);
    jn_gguf_close(gguf);
    if (is_rewritten) {
        size = writer.file.count;
        memcpy(data, writer.file.items, size);
    } else { /* the header alone, with the tensors left where they are */
        (void)LLVMFuzzerMutate(data, header_bytes, header_bytes);
    }
    gguf_writer_free(&writer);
    return size;
}

#endif
