/* A graph as an NNAPI model.
 *
 * No operation there takes float inputs with integer weights, so each matrix goes through
 * DEQUANTIZE. Whether the weights then stay small is up to the driver. */
#ifndef JN_BACKENDS_NPU_NNAPI_MODEL_H
#define JN_BACKENDS_NPU_NNAPI_MODEL_H

#include "backends/npu/graph.h"
#include "backends/npu/nnapi_api.h"

enum { JN_NN_ALIGNMENT = 128, JN_NN_MAX_OPERATIONS = 16 };

/* A graph's constants lie in one block: each matrix's codes, scales and bias. */
size_t jn_nn_constants_bytes(const jn_graph *graph);
junco_status jn_nn_pack(const jn_graph *graph, uint8_t *zeroed, junco_error *error);

typedef struct jn_nn_graph {
    jn_nn_model *model;
    size_t n_operations;
    const char *operations[JN_NN_MAX_OPERATIONS]; /* their names, in order */
} jn_nn_graph;

/* Makes a finished model of `constants`, which are the bytes of `memory`, and reads none of the
 * graph's own weights. The caller frees the model, even after a failure, and before the memory. */
junco_status jn_nn_build(jn_nn_graph *out, const jn_nn_api *api, const jn_graph *graph,
                         const uint8_t *constants, const jn_nn_memory *memory, bool allows_fp16,
                         junco_error *error);

#endif
