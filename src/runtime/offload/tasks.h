/* What an NPU takes of a text model, cut into graphs. Private to src/runtime. */
#ifndef JN_RUNTIME_OFFLOAD_TASKS_H
#define JN_RUNTIME_OFFLOAD_TASKS_H

#include "backends/npu/npu.h"
#include "runtime/layout.h"
#include "runtime/places.h"

typedef struct jn_task jn_task;

/* What keeps a graph within fp16. It is kept in a file, so it has no gaps. */
typedef struct jn_ranges {
    float reach; /* of projections: no value is more than this many times the input's length */
    float input_gain, gate_gain, up_gain; /* of an MLP */
} jn_ranges;

/* One graph: some rows of a task's matrices, or some of an MLP's hidden values. */
typedef struct jn_piece {
    const jn_task *task;
    jn_graph shape;                   /* without data, gains or digest */
    size_t which[JN_GRAPH_MATRICES];  /* of the task's weights each matrix is from */
    size_t firsts[JN_GRAPH_MATRICES]; /* its first row there, or of `down`, its first column */

    bool is_shelved; /* it has been seen in the cache */
    jn_ranges ranges;
    jn_program *program; /* NULL unless it is loaded */
} jn_piece;

/* One operation of the model: projections of one input, or a gated MLP. */
struct jn_task {
    size_t unit;
    const jn_weight *weights[JN_GRAPH_MATRICES];
    size_t n_weights;
    jn_curve curve; /* as in jn_graph */
    jn_norm norm;
    jn_piece *pieces;
    size_t n_pieces;
};

/* Both lists are in the order of use. A zeroed struct is empty. */
typedef struct jn_tasks {
    jn_task *items;
    size_t count, capacity;
    jn_piece *pieces;
    size_t n_pieces, piece_capacity;
    bool has_failed;
} jn_tasks;

/* Lists those of JN_PROJECTIONS or JN_MLP, in pieces of about `most_bytes` of weights at most.
 * Fills a zeroed struct, which must be freed even if memory runs out (false). */
bool jn_tasks_list(jn_tasks *tasks, const jn_model *model, jn_place place, size_t n_tokens,
                   size_t most_bytes);
void jn_tasks_free(jn_tasks *tasks);

/* For the operations, while they are being listed. */
void jn_tasks_add(jn_tasks *tasks, jn_task task);

/* The one that has that weight, which must be there. `*index` is its place among the task's. */
const jn_task *jn_tasks_find(const jn_tasks *tasks, const jn_weight *weight, size_t *index);

static inline size_t jn_piece_layer(const jn_piece *piece)
{
    return piece->task->unit / JN_LAYER_UNITS;
}

/* ---- piece.c ---- */

size_t jn_piece_bytes(const jn_piece *piece); /* of its weights */

/* Reads its weights into `pages`, whatever is resident, and describes them. The gains are 1, and
 * the digest is of all that they follow from. With `uncaches` it leaves no page cache behind. */
junco_status jn_piece_read(const jn_piece *piece, const jn_gguf *gguf, bool uncaches,
                           jn_pages *pages, jn_graph *graph, junco_error *error);

/* ---- ranges.c ---- */

enum { JN_FP16_BOUND = 16384 }; /* a quarter of the range, which leaves room for rounding */

/* Fails, with JUNCO_ERR_UNSUPPORTED, for weights that no gain can make safe. */
junco_status jn_ranges_find(jn_ranges *out, const jn_graph *graph, jn_norm norm,
                            junco_error *error);

/* The largest power of two that brings `value` within JN_FP16_BOUND. */
float jn_gain_for(double value);

#endif
