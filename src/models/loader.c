#include "models/loader.h"

#include "base/error.h"
#include "base/sizes.h"
#include "formats/blocks.h"

#include <stdio.h>

typedef struct name_buffer {
    char text[96];
} name_buffer;

void jn_load_check(jn_loader *loader, bool holds, junco_status status, const char *problem)
{
    if (!holds && loader->status == JUNCO_OK) {
        loader->status =
            jn_fail(loader->error, status, "%s; %s", problem,
                    status == JUNCO_ERR_FORMAT ? JN_DAMAGED
                                               : "junco cannot run that, so use another model");
    }
}

void *jn_load_memory(jn_loader *loader, size_t count, size_t item_size)
{
    if (loader->status != JUNCO_OK) {
        return NULL;
    }
    void *memory = jn_arena_alloc(&loader->model->arena, count, item_size);
    if (!memory) {
        loader->status = jn_fail_memory(loader->error, "the model");
        return NULL;
    }
    return memset(memory, 0, count * item_size);
}

static name_buffer key_of(const jn_loader *loader, const char *name)
{
    name_buffer key;
    snprintf(key.text, sizeof key.text, "%s.%s", loader->model->info.architecture, name);
    return key;
}

const jn_gguf_value *jn_load_value(const jn_loader *loader, const char *name)
{
    return jn_gguf_find_value(loader->model->gguf, key_of(loader, name).text);
}

static junco_status read_per_layer(const jn_gguf_value *value, size_t max, int64_t *out,
                                   junco_error *error)
{
    *out = 0;
    for (size_t i = 0; i < value->count; i++) {
        int64_t item = 0;
        if (!jn_gguf_int_at(value, i, &item) || item < 0 || (uint64_t)item > max) {
            *out = 0;
            break;
        }
        if (item && *out && item != *out) {
            return jn_fail(
                error, JUNCO_ERR_UNSUPPORTED,
                "%.*s differs between layers; junco cannot run that, so use another model",
                JN_STR_ARGS(value->key));
        }
        *out = item ? item : *out;
    }
    return *out ? JUNCO_OK
                : jn_fail(error, JUNCO_ERR_FORMAT, "%.*s is not a size from 1 to %zu; " JN_DAMAGED,
                          JN_STR_ARGS(value->key), max);
}

size_t jn_load_size(jn_loader *loader, const char *name, size_t fallback, size_t max)
{
    const jn_gguf_value *value = jn_load_value(loader, name);
    int64_t size = (int64_t)fallback;
    if (loader->status == JUNCO_OK) {
        loader->status =
            value && value->is_array
                ? read_per_layer(value, max, &size, loader->error)
                : jn_gguf_get_int(loader->model->gguf, key_of(loader, name).text,
                                  fallback && fallback <= max ? JN_OPTIONAL : JN_REQUIRED, 1,
                                  (int64_t)max, &size, loader->error);
    }
    return loader->status == JUNCO_OK ? (size_t)size : 1;
}

size_t jn_load_count(jn_loader *loader, const char *name, size_t max)
{
    int64_t count = 0;
    if (loader->status == JUNCO_OK) {
        loader->status = jn_gguf_get_int(loader->model->gguf, key_of(loader, name).text,
                                         JN_OPTIONAL, 0, (int64_t)max, &count, loader->error);
    }
    return loader->status == JUNCO_OK ? (size_t)count : 0;
}

double jn_load_float(jn_loader *loader, const char *name, double fallback, double min, double max)
{
    double value = fallback;
    if (loader->status == JUNCO_OK) {
        loader->status = jn_gguf_get_float(loader->model->gguf, key_of(loader, name).text,
                                           JN_OPTIONAL, min, max, &value, loader->error);
    }
    return value;
}

static name_buffer tensor_name(const jn_loader *loader, const char *name)
{
    name_buffer full;
    if (loader->layer == JN_NO_LAYER) {
        snprintf(full.text, sizeof full.text, "%s", name);
    } else {
        snprintf(full.text, sizeof full.text, "blk.%d.%s", loader->layer, name);
    }
    return full;
}

const jn_gguf_tensor *jn_load_find(const jn_loader *loader, const char *name)
{
    return jn_gguf_find_tensor(loader->model->gguf, tensor_name(loader, name).text);
}

static junco_status check_tensor(const jn_gguf_tensor *t, const char *name, size_t n_columns,
                                 size_t n_rows, junco_error *error)
{
    if (!t) {
        return jn_fail(error, JUNCO_ERR_FORMAT, "tensor %s is missing; " JN_DAMAGED, name);
    }
    if (!jn_type_find(t->type)->runs) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "tensor %s has the type %s, which junco does not run; use this model's "
                       "Q4_K_M, Q4_0, IQ4_XS, Q5_K_M, Q6_K or Q8_0 file",
                       name, jn_type_find(t->type)->name);
    }
    if (t->dims[0] != n_columns || t->dims[1] != n_rows || t->dims[2] != 1 || t->dims[3] != 1) {
        return jn_fail(error, JUNCO_ERR_FORMAT,
                       "tensor %s is [%zu, %zu, %zu, %zu], but the model's settings make it [%zu, "
                       "%zu]; " JN_DAMAGED,
                       name, t->dims[0], t->dims[1], t->dims[2], t->dims[3], n_columns, n_rows);
    }
    return JUNCO_OK;
}

static const jn_gguf_tensor *bind(jn_loader *loader, const char *name, size_t n_columns,
                                  size_t n_rows)
{
    const jn_gguf_tensor *tensor = jn_load_find(loader, name);
    if (loader->status == JUNCO_OK) {
        loader->status =
            check_tensor(tensor, tensor_name(loader, name).text, n_columns, n_rows, loader->error);
    }
    if (loader->status != JUNCO_OK) {
        return NULL;
    }
    loader->is_bound[tensor - jn_gguf_tensor_at(loader->model->gguf, 0)] = true;
    loader->model->info.n_parameters += (uint64_t)n_columns * n_rows;
    loader->model->info.decode_bytes += tensor->size_bytes;
    return tensor;
}

jn_weight jn_load_matrix(jn_loader *loader, const char *name, size_t n_columns, size_t n_rows)
{
    jn_model *model = loader->model;
    model->longest_row = jn_max(model->longest_row, n_columns);
    model->info.layer_macs += loader->layer == JN_NO_LAYER ? 0 : (uint64_t)n_columns * n_rows;
    return (jn_weight){.tensor = bind(loader, name, n_columns, n_rows)};
}

float *jn_load_floats(jn_loader *loader, const char *name, jn_gguf_need need, size_t n_columns,
                      size_t n_rows)
{
    if (need == JN_OPTIONAL && !jn_load_find(loader, name)) {
        return NULL;
    }
    const jn_gguf_tensor *tensor = bind(loader, name, n_columns, n_rows);
    float *values = jn_load_memory(loader, n_columns * n_rows, sizeof *values);
    if (!tensor || !values) {
        return NULL;
    }
    /* Read, not touched in the mapping, where each would bring in megabytes around it. */
    jn_arena *arena = &loader->model->arena;
    const jn_arena_mark mark = jn_arena_tell(arena);
    uint8_t *bytes = jn_load_memory(loader, tensor->size_bytes, 1);
    if (bytes) {
        loader->status =
            jn_gguf_read(loader->model->gguf, tensor, 0, tensor->size_bytes, bytes, loader->error);
        jn_dequantize(values, (jn_type)tensor->type, bytes, n_columns * n_rows);
    }
    jn_arena_rewind(arena, mark);
    return values;
}

jn_norm jn_load_norm(jn_loader *loader, const char *name, jn_gguf_need need, size_t size)
{
    return (jn_norm){jn_load_floats(loader, name, need, size, 1), loader->epsilon};
}

jn_activation jn_load_columns(jn_loader *loader, jn_buffer buffer, size_t *used, size_t width)
{
    const jn_activation columns = {buffer, *used};
    *used += jn_round_up(width, 16); /* whole cache lines, so that threads share none */
    loader->model->widths[buffer] = jn_max(loader->model->widths[buffer], *used);
    return columns;
}
