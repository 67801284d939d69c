/* Weights as int8 with one scale for each row, which is the form that LiteRT and NNAPI take. */
#ifndef JN_BACKENDS_NPU_CHANNELS_H
#define JN_BACKENDS_NPU_CHANNELS_H

#include "backends/npu/graph.h"

/* Rounds a matrix of any type: value [r, c] is about scales[r] * codes[r * n_columns + c]. Codes
 * are from -127 to 127, and scales are positive. A weight that is not finite is refused. */
junco_status jn_round_channels(const jn_matrix *matrix, int8_t *codes, float *scales,
                               junco_error *error);

/* What a graph's memory is estimated from. */
typedef struct jn_graph_sizes {
    uint64_t n_weights;
    uint64_t n_rows; /* of all its matrices */
} jn_graph_sizes;

jn_graph_sizes jn_graph_sizes_of(const jn_graph *graph);

#endif
