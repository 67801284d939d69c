/* Random graphs, their results in float64, and putting them through a route. */
#ifndef TESTS_NPU_SAMPLES_H
#define TESTS_NPU_SAMPLES_H

#include "backends/npu/npu.h"

typedef struct sample_shape {
    jn_curve curve;
    jn_type type;
    size_t n_tokens, width;
    size_t rows[JN_GRAPH_MATRICES]; /* of each projection, up to a 0; or an MLP's inner width */
    float gate_gain, up_gain;       /* 0 stands for 1 */
} sample_shape;

/* Before the gains, inputs and products are about 1 in size. Every second projection has a bias. */
typedef struct sample {
    jn_graph graph;
    float *input;
    float *outputs[JN_GRAPH_MATRICES]; /* of the last run */
} sample;

sample sample_create(sample_shape shape);
void sample_free(sample *s);

size_t sample_output_count(const sample *s, size_t output);

/* The caller frees the result. */
double *sample_expected(const sample *s, size_t output);

/* The L2 norm of the difference from what is expected over that of the latter, for the worst
 * output. It is infinite if a value is not a number. */
double sample_error(const sample *s);

/* Compiles into a folder, loads from it without the weights, and deletes it. */
junco_status sample_load(const sample *s, jn_npu *npu, jn_program **out, junco_error *error);
junco_status sample_run(sample *s, jn_npu *npu, jn_program *program, junco_error *error);

/* Loads, runs and unloads. */
junco_status sample_try(sample *s, jn_npu *npu, junco_error *error);

#endif
