/* What a span starts from: rows of the model's tables, and the angles of its positions. */
#include "runtime/chunk.h"

#include "base/error.h"
#include "formats/blocks.h"

#include <math.h>

static junco_status read_row(const jn_model *model, const jn_weight *table, size_t row, void *bytes,
                             junco_error *error)
{
    const size_t size = jn_row_bytes(table);
    return jn_gguf_read(model->gguf, table->tensor, row * size, size, bytes, error);
}

static junco_status read_embedding(const jn_ops *ops, size_t row, float *out, junco_error *error)
{
    const jn_weight *table = &ops->model->embedding;
    void *bytes = ops->memory->embedding_row.data;
    JN_TRY(read_row(ops->model, table, row, bytes, error));
    jn_dequantize(out, (jn_type)table->tensor->type, bytes, table->n_columns);
    return JUNCO_OK;
}

/* A medium's tokens take the row of token 0, which is padding. */
static junco_status read_layer_rows(const jn_ops *ops, const junco_token *tokens,
                                    junco_error *error)
{
    const jn_model *model = ops->model;
    const size_t row_bytes = jn_row_bytes(&model->layer_table);
    /* Asking for all of them first lets flash fetch many at once. */
    for (size_t t = 0; ops->n_span > 1 && t < ops->n_span; t++) {
        if (tokens[t] >= 0) {
            jn_gguf_will_read(model->gguf, model->layer_table.tensor, (size_t)tokens[t] * row_bytes,
                              row_bytes);
        }
    }
    for (size_t t = 0; t < ops->n_span; t++) {
        JN_TRY(read_row(model, &model->layer_table, tokens[t] < 0 ? 0 : (size_t)tokens[t],
                        (uint8_t *)ops->memory->layer_rows.data + t * row_bytes, error));
        memcpy(jn_row(jn_rows_of(ops, JN_INPUT), t), jn_row(jn_rows_of(ops, JN_STREAM), t),
               model->info.d_model * sizeof(float));
    }
    return JUNCO_OK;
}

junco_status jn_embed(jn_ops *ops, const junco_token *tokens, const float *const *embeddings,
                      junco_error *error)
{
    const jn_model *model = ops->model;
    for (size_t t = 0; t < ops->n_span; t++) {
        float *row = jn_row(jn_rows_of(ops, JN_STREAM), t);
        if (tokens[t] < 0) {
            memcpy(row, embeddings[t], model->info.d_model * sizeof *row);
            continue;
        }
        JN_TRY(read_embedding(ops, (size_t)tokens[t], row, error));
        for (size_t i = 0; i < model->info.d_model; i++) {
            row[i] *= model->embedding_gain;
        }
    }
    return model->layer_table.tensor ? read_layer_rows(ops, tokens, error) : JUNCO_OK;
}

junco_status jn_embed_places(jn_ops *ops, size_t n_columns, size_t n_rows, junco_error *error)
{
    const size_t width = ops->model->info.d_model;
    const jn_rows stream = jn_rows_of(ops, JN_STREAM);
    float *of_row = jn_rows_of(ops, (jn_activation){.buffer = JN_BUFFER_WIDE}).data;
    for (size_t column = 0; column < n_columns; column++) {
        JN_TRY(read_embedding(ops, column, jn_row(stream, column), error));
    }
    /* The first row holds the columns' embeddings, so it comes last. */
    for (size_t row = n_rows; row-- > 0;) {
        JN_TRY(read_embedding(ops, ops->model->embedding.n_rows / 2 + row, of_row, error));
        for (size_t column = 0; column < n_columns; column++) {
            const float *of_column = jn_row(stream, column);
            float *out = jn_row(stream, row * n_columns + column);
            for (size_t i = 0; i < width; i++) {
                out[i] = of_column[i] + of_row[i];
            }
        }
    }
    return JUNCO_OK;
}

/* Turns a token's pairs from `first` up to `end` by `position`. */
static void set_angles(const jn_ops *ops, jn_reach reach, size_t token, size_t first, size_t end,
                       size_t position)
{
    const jn_attention_kind *kind = &ops->model->attention[reach];
    const size_t size = kind->shape.rotary_size;
    float *row = (float *)ops->memory->rotations[reach].data + token * size;
    for (size_t i = first; i < end; i++) {
        const float angle = (float)position * kind->rotary_speeds[i];
        row[i] = cosf(angle);
        row[size / 2 + i] = sinf(angle);
    }
}

void jn_set_positions(jn_ops *ops, size_t position)
{
    for (jn_reach reach = JN_FULL; reach < JN_N_REACHES; reach++) {
        const jn_attention_kind *kind = &ops->model->attention[reach];
        for (size_t t = 0; kind->n_caches && t < ops->n_span; t++) {
            set_angles(ops, reach, t, 0, kind->shape.rotary_size / 2, position + t);
        }
    }
}

void jn_set_places(jn_ops *ops, size_t n_columns)
{
    const size_t n_pairs = ops->model->attention[JN_FULL].shape.rotary_size / 2;
    for (size_t t = 0; t < ops->n_span; t++) {
        set_angles(ops, JN_FULL, t, 0, n_pairs / 2, t % n_columns);
        set_angles(ops, JN_FULL, t, n_pairs / 2, n_pairs, t / n_columns);
    }
}
