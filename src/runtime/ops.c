/* Turns the handles that a model passes into addresses, and runs each operation on the CPU. */
#include "runtime/chunk.h"

#include "base/error.h"
#include "formats/blocks.h"

#include <math.h>

static jn_rows rows_of(const jn_ops *ops, jn_activation activation)
{
    const size_t stride = ops->memory->strides[activation.buffer];
    float *data = ops->memory->buffers[activation.buffer].data;
    return (jn_rows){data + ops->first * stride + activation.offset, stride};
}

/* The one place where a weight's bytes are found. */
static jn_matrix acquire(const jn_weight *weight)
{
    const jn_gguf_tensor *tensor = weight->tensor;
    return (jn_matrix){.data = tensor->data,
                       .type = (jn_type)tensor->type,
                       .n_rows = tensor->dims[1],
                       .n_columns = tensor->dims[0],
                       .row_bytes = tensor->size_bytes / tensor->dims[1]};
}

static size_t count_tokens(const jn_ops *ops)
{
    return ops->end - ops->first;
}

junco_status jn_embed(jn_ops *ops, const junco_token *tokens, const float *embeddings,
                      junco_error *error)
{
    const jn_model *model = ops->model;
    const jn_matrix table = acquire(&model->embedding);
    void *bytes = ops->memory->embedding_row.data;
    for (size_t t = 0; t < count_tokens(ops); t++) {
        float *row = jn_row(rows_of(ops, JN_STREAM), t);
        if (embeddings) {
            memcpy(row, embeddings + t * table.n_columns, table.n_columns * sizeof *row);
        } else {
            JN_TRY(jn_gguf_read(model->gguf, model->embedding.tensor,
                                (size_t)tokens[t] * table.row_bytes, table.row_bytes, bytes,
                                error));
            jn_dequantize(row, table.type, bytes, table.n_columns);
        }
    }
    return JUNCO_OK;
}

void jn_set_positions(jn_ops *ops, size_t position)
{
    const size_t n = ops->model->attention.rotary_size / 2;
    float *row = ops->memory->rotations.data;
    for (size_t t = 0; t < count_tokens(ops); t++, row += 2 * n) {
        for (size_t i = 0; i < n; i++) {
            const float angle = (float)(position + t) * ops->model->rotary_speeds[i];
            row[i] = cosf(angle);
            row[n + i] = sinf(angle);
        }
    }
}

void jn_project(jn_ops *ops, jn_activation x, jn_norm norm, const jn_projection *projections,
                size_t n_projections)
{
    jn_matrix matrices[JN_MAX_PROJECTIONS];
    jn_cpu_product products[JN_MAX_PROJECTIONS];
    for (size_t i = 0; i < n_projections; i++) {
        matrices[i] = acquire(projections[i].weight);
        products[i] = (jn_cpu_product){.weights = &matrices[i],
                                       .bias = projections[i].weight->bias,
                                       .out = rows_of(ops, projections[i].out)};
    }
    jn_cpu_project(ops->cpu, rows_of(ops, x), count_tokens(ops), norm, products, n_projections);
}

void jn_project_gated(jn_ops *ops, jn_activation out, jn_activation x, jn_norm norm,
                      const jn_weight *gate, const jn_weight *up)
{
    const jn_matrix matrices[] = {acquire(up), acquire(gate)};
    const jn_cpu_product product = {
        .weights = &matrices[0], .gate = &matrices[1], .out = rows_of(ops, out)};
    jn_cpu_project(ops->cpu, rows_of(ops, x), count_tokens(ops), norm, &product, 1);
}

void jn_project_add(jn_ops *ops, jn_activation out, jn_activation x, const jn_weight *weight)
{
    const jn_matrix matrix = acquire(weight);
    const jn_cpu_product product = {
        .weights = &matrix, .bias = weight->bias, .out = rows_of(ops, out), .adds = true};
    jn_cpu_project(ops->cpu, rows_of(ops, x), count_tokens(ops), (jn_norm){0}, &product, 1);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the product writes to it. */
void jn_head(jn_ops *ops, float *logits)
{
    const jn_matrix matrix = acquire(&ops->model->head);
    const jn_cpu_product product = {.weights = &matrix, .out = {logits, matrix.n_rows}};
    jn_cpu_project(ops->cpu, rows_of(ops, JN_STREAM), count_tokens(ops), ops->model->head_norm,
                   &product, 1);
}

void jn_attend(jn_ops *ops, jn_activation out, const jn_attention_inputs *inputs, jn_norm q_norm,
               jn_norm k_norm, size_t cache)
{
    const jn_run_memory *memory = ops->memory;
    const jn_attention_shape *shape = &ops->model->attention;
    const jn_cpu_attention attention = {
        .shape = shape,
        .q = rows_of(ops, inputs->q),
        .k = rows_of(ops, inputs->k),
        .v = rows_of(ops, inputs->v),
        .q_norm = q_norm,
        .k_norm = k_norm,
        .rotations = (const float *)memory->rotations.data + ops->first * shape->rotary_size,
        .out = rows_of(ops, out),
        .n_tokens = count_tokens(ops),
        .n_before = ops->n_before + ops->first,
        .segments = memory->segments,
        .offset = cache * jn_cpu_segment_bytes(shape, memory->kv_type),
        .kv_type = memory->kv_type,
    };
    jn_cpu_attend(ops->cpu, &attention);
}

void jn_delta_rule(jn_ops *ops, jn_activation out, const jn_delta_inputs *inputs,
                   const jn_delta_weights *weights, size_t state)
{
    const jn_delta_shape *shape = &ops->model->delta;
    const jn_cpu_delta delta = {
        .shape = shape,
        .weights = weights,
        .qkv = rows_of(ops, inputs->qkv),
        .gate = rows_of(ops, inputs->gate),
        .alpha = rows_of(ops, inputs->alpha),
        .beta = rows_of(ops, inputs->beta),
        .out = rows_of(ops, out),
        .n_tokens = count_tokens(ops),
        .state = (float *)ops->memory->states.data + state * jn_cpu_delta_state_floats(shape),
    };
    jn_cpu_delta_rule(ops->cpu, &delta);
}
