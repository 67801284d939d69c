#include "models/loader.h"

#include "base/error.h"
#include "base/sizes.h"
#include "formats/blocks.h"
#include "models/load.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct name_buffer {
    char text[96];
} name_buffer;

junco_status jn_load_begin(jn_loader *loader, const jn_gguf *gguf, junco_error *error)
{
    jn_model *model = calloc(1, sizeof *model);
    if (!model) {
        return jn_fail_memory(error, "the model");
    }
    model->gguf = gguf;
    *loader = (jn_loader){.model = model, .error = error, .layer = JN_NO_LAYER, .layer_prefix = ""};
    loader->is_bound = jn_load_memory(loader, jn_gguf_n_tensors(gguf), sizeof(bool));
    return JUNCO_OK;
}

junco_status jn_load_end(const jn_loader *loader, junco_status status, jn_model **out)
{
    if (status == JUNCO_OK) {
        *out = loader->model;
    } else {
        jn_model_destroy(loader->model);
    }
    return status;
}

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

static junco_status read_per_layer(const jn_gguf_value *value, int layer, size_t max, int64_t *out,
                                   junco_error *error)
{
    const size_t end =
        layer == JN_NO_LAYER ? value->count : jn_min((size_t)layer + 1, value->count);
    *out = 0;
    for (size_t i = layer == JN_NO_LAYER ? 0 : (size_t)layer; i < end; i++) {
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
                ? read_per_layer(value, loader->layer, max, &size, loader->error)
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
        snprintf(full.text, sizeof full.text, "%sblk.%d.%s", loader->layer_prefix, loader->layer,
                 name);
    }
    return full;
}

const jn_gguf_tensor *jn_load_find(const jn_loader *loader, const char *name)
{
    return jn_gguf_find_tensor(loader->model->gguf, tensor_name(loader, name).text);
}

static bool has_shape(const jn_gguf_tensor *t, size_t n_columns, size_t n_rows)
{
    size_t width = t->dims[0];
    size_t height = 1;
    for (size_t i = 1; i < 4; i++) {
        *(t->n_dims > 2 && width < n_columns ? &width : &height) *= t->dims[i];
    }
    return width == n_columns && height == n_rows;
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
    if (!has_shape(t, n_columns, n_rows)) {
        return jn_fail(error, JUNCO_ERR_FORMAT,
                       "tensor %s is [%zu, %zu, %zu, %zu], but the model's settings make it [%zu, "
                       "%zu]; " JN_DAMAGED,
                       name, t->dims[0], t->dims[1], t->dims[2], t->dims[3], n_columns, n_rows);
    }
    return JUNCO_OK;
}

void jn_load_ignore(jn_loader *loader, const char *name)
{
    const jn_gguf_tensor *tensor = jn_load_find(loader, name);
    if (tensor && loader->status == JUNCO_OK) {
        loader->is_bound[tensor - jn_gguf_tensor_at(loader->model->gguf, 0)] = true;
    }
}

void jn_load_require_bound(jn_loader *loader, size_t index)
{
    if (loader->status == JUNCO_OK && !loader->is_bound[index]) {
        loader->status = jn_fail(loader->error, JUNCO_ERR_UNSUPPORTED,
                                 "the model has the tensor %.*s, so it is a variant of %s that "
                                 "junco cannot run; use another model",
                                 JN_STR_ARGS(jn_gguf_tensor_at(loader->model->gguf, index)->name),
                                 loader->model->info.architecture);
    }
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
    jn_load_ignore(loader, name);
    loader->model->info.n_parameters += (uint64_t)n_columns * n_rows;
    loader->model->info.decode_bytes += tensor->size_bytes;
    return tensor;
}

/* They are named as the matrix is, with their own endings in place of "weight". */
static const jn_clips *load_clips(jn_loader *loader, const char *name)
{
    static const char *const endings[] = {"input_min", "input_max", "output_min", "output_max"};
    float bounds[] = {-INFINITY, INFINITY, -INFINITY, INFINITY};
    bool has_any = false;
    for (size_t i = 0; i < 4; i++) {
        name_buffer bound;
        snprintf(bound.text, sizeof bound.text, "%.*s%s", (int)(strlen(name) - strlen("weight")),
                 name, endings[i]);
        const float *value = jn_load_floats(loader, bound.text, JN_OPTIONAL, 1, 1);
        bounds[i] = value ? *value : bounds[i];
        has_any = has_any || value;
    }
    jn_load_check(loader, bounds[0] <= bounds[1] && bounds[2] <= bounds[3], JUNCO_ERR_FORMAT,
                  "a matrix's lower bound is above its upper one");
    jn_clips *clips = has_any ? jn_load_memory(loader, 1, sizeof *clips) : NULL;
    if (clips) {
        *clips = (jn_clips){{bounds[0], bounds[1]}, {bounds[2], bounds[3]}};
    }
    return clips;
}

void jn_load_use(jn_loader *loader, jn_weight weight)
{
    loader->model->info.layer_macs += (uint64_t)weight.n_columns * weight.n_rows;
    loader->used[loader->n_used++] = weight;
}

jn_part jn_load_part(jn_loader *loader, void (*run)(jn_ops *, const void *, jn_stage),
                     const void *weights)
{
    const size_t n = loader->n_used;
    jn_weight *matrices = jn_load_memory(loader, n + 1, sizeof *matrices);
    const size_t state = loader->first_state;
    loader->n_used = 0;
    loader->first_state = loader->model->state_floats;
    if (!matrices) {
        return (jn_part){0};
    }
    memcpy(matrices, loader->used, n * sizeof *matrices);
    return (jn_part){run, weights, matrices, n, state, loader->first_state - state, NULL};
}

jn_weight jn_load_matrix(jn_loader *loader, const char *name, size_t n_columns, size_t n_rows)
{
    jn_model *model = loader->model;
    model->longest_row = jn_max(model->longest_row, n_columns);
    jn_weight weight = {bind(loader, name, n_columns, n_rows), n_columns, 0, n_rows, NULL, NULL};
    weight.clips = loader->has_clips ? load_clips(loader, name) : NULL;
    if (loader->layer != JN_NO_LAYER) {
        jn_load_use(loader, weight);
    }
    return weight;
}

jn_weight jn_load_table(jn_loader *loader, const char *name, size_t n_columns, size_t n_rows)
{
    const jn_gguf_tensor *tensor = bind(loader, name, n_columns, n_rows);
    loader->model->info.decode_bytes -= tensor ? tensor->size_bytes : 0;
    return (jn_weight){.tensor = tensor, .n_columns = n_columns, .n_rows = n_rows};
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

jn_norm jn_load_plain_norm(jn_loader *loader, size_t size)
{
    float *ones = jn_load_memory(loader, size, sizeof *ones);
    for (size_t i = 0; ones && i < size; i++) {
        ones[i] = 1;
    }
    return (jn_norm){ones, loader->epsilon};
}

const float *jn_load_taps(jn_loader *loader, const char *name, size_t n_taps, size_t n_channels)
{
    float *taps = jn_load_floats(loader, name, JN_REQUIRED, n_taps, n_channels);
    const jn_arena_mark mark = jn_arena_tell(&loader->model->arena);
    float *by_channel = jn_load_memory(loader, n_taps * n_channels, sizeof *taps);
    if (taps && by_channel) {
        memcpy(by_channel, taps, n_taps * n_channels * sizeof *taps);
        for (size_t channel = 0; channel < n_channels; channel++) {
            for (size_t i = 0; i < n_taps; i++) {
                taps[i * n_channels + channel] = by_channel[channel * n_taps + i];
            }
        }
    }
    jn_arena_rewind(&loader->model->arena, mark);
    return taps;
}

size_t jn_load_state(jn_loader *loader, size_t n_floats)
{
    const size_t offset = loader->model->state_floats;
    loader->model->state_floats += n_floats;
    return offset;
}

jn_activation jn_load_columns(jn_loader *loader, jn_buffer buffer, size_t *used, size_t width)
{
    const jn_activation columns = {buffer, *used, width};
    *used += jn_round_up(width, 16); /* whole cache lines, so that threads share none */
    loader->model->widths[buffer] = jn_max(loader->model->widths[buffer], *used);
    return columns;
}
