/* Reading the weights of one graph out of the model's file. */
#include "runtime/offload/tasks.h"

#include "base/digest.h"
#include "base/error.h"
#include "runtime/chunk.h"

enum { ALIGNMENT = 64 };

static size_t room_for(const jn_matrix *matrix)
{
    return jn_round_up(matrix->n_rows * matrix->row_bytes, ALIGNMENT);
}

size_t jn_piece_bytes(const jn_piece *piece)
{
    size_t bytes = 0;
    for (size_t i = 0; i < piece->shape.n_matrices; i++) {
        bytes += room_for(&piece->shape.matrices[i]);
    }
    return bytes;
}

static junco_status read_matrix(const jn_piece *piece, size_t i, const jn_gguf *gguf, bool uncaches,
                                uint8_t *out, junco_error *error)
{
    const jn_matrix *m = &piece->shape.matrices[i];
    const jn_weight *w = piece->task->weights[piece->which[i]];
    const jn_type_info *type = jn_type_find(m->type);
    const size_t stride = jn_row_bytes(w);
    const bool has_whole_rows = m->row_bytes == stride;
    const size_t offset =
        w->first_row * stride + (has_whole_rows
                                     ? piece->firsts[i] * stride
                                     : piece->firsts[i] / type->block_values * type->block_bytes);
    const size_t n_together = has_whole_rows ? m->n_rows : 1;
    for (size_t row = 0; row < m->n_rows; row += n_together) {
        JN_TRY(jn_gguf_read(gguf, w->tensor, offset + row * stride, n_together * m->row_bytes,
                            out + row * m->row_bytes, error));
    }
    const jn_file *file = jn_gguf_file(gguf, w->tensor->part);
    if (uncaches && file) {
        jn_file_uncache(file, w->tensor->file_offset, w->tensor->size_bytes);
    }
    return JUNCO_OK;
}

junco_status jn_piece_read(const jn_piece *piece, const jn_gguf *gguf, bool uncaches,
                           jn_pages *pages, jn_graph *graph, junco_error *error)
{
    if (!jn_pages_reserve(pages, jn_piece_bytes(piece), 1)) {
        return jn_fail_memory(error, "a graph's weights");
    }
    *graph = piece->shape;
    graph->gate_gain = graph->up_gain = 1;
    uint8_t *data = pages->data;
    for (size_t i = 0; i < graph->n_matrices; i++) {
        jn_matrix *m = &graph->matrices[i];
        const uint64_t facts[] = {graph->n_tokens, graph->curve, m->type, m->n_rows, m->n_columns};
        JN_TRY(read_matrix(piece, i, gguf, uncaches, data, error));
        jn_digest(graph->digest, facts, sizeof facts);
        jn_digest(graph->digest, data, m->n_rows * m->row_bytes);
        m->data = data;
        data += room_for(m);
    }
    if (jn_graph_is_mlp(graph)) {
        jn_digest(graph->digest, piece->task->norm.weights,
                  graph->matrices->n_columns * sizeof(float));
    }
    return JUNCO_OK;
}
