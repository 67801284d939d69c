/* The one description of work that an NPU takes, which each route writes in its own format. */
#ifndef JN_BACKENDS_NPU_GRAPH_H
#define JN_BACKENDS_NPU_GRAPH_H

#include "backends/shapes.h"
#include "junco.h"

enum { JN_GRAPH_MATRICES = 4, JN_GRAPH_GATE = 0, JN_GRAPH_UP = 1, JN_GRAPH_DOWN = 2 };

/* It has one input x, of f32 [1, n_tokens, matrices[0].n_columns], and outputs of f32 [1, n_tokens,
 * n_rows]. Projections have an output W x + bias for each matrix. A gated MLP has one output:
 *
 *     down (curve(gate_gain * (gate x)) * (up_gain * (up x)))
 *
 * The gains keep every value within fp16's range. One that is 1 needs no operation. */
typedef struct jn_graph {
    size_t n_tokens;
    jn_matrix matrices[JN_GRAPH_MATRICES]; /* of any type, without clips; an MLP's have no bias */
    size_t n_matrices;
    jn_curve curve; /* JN_LINEAR for projections; JN_SILU or JN_GELU for an MLP */
    float gate_gain, up_gain;
    uint64_t digest[4]; /* of all that, the weights' values included */
} jn_graph;

static inline bool jn_graph_is_mlp(const jn_graph *graph)
{
    return graph->curve != JN_LINEAR;
}

static inline size_t jn_graph_n_outputs(const jn_graph *graph)
{
    return jn_graph_is_mlp(graph) ? 1 : graph->n_matrices;
}

static inline size_t jn_graph_output_width(const jn_graph *graph, size_t output)
{
    return graph->matrices[jn_graph_is_mlp(graph) ? JN_GRAPH_DOWN : output].n_rows;
}

/* A quantised type as signed codes around zero, with nothing lost:
 * value i = scales[i / group] * codes[i] + offsets[i / group]. */
typedef struct jn_coding {
    size_t bits;      /* 4 or 8 hold a code; 0 for a type of floats, which has no coding */
    size_t group;     /* 16 or 32 */
    bool has_offsets; /* or else they are all zero */
} jn_coding;

jn_coding jn_coding_of(jn_type type);

/* Gives one row of a matrix whose type has a coding. */
void jn_row_codes(const jn_matrix *matrix, size_t row, int8_t *codes, float *scales,
                  float *offsets);

#endif
