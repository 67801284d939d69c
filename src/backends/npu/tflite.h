/* The forms of .tflite file, beside the one that jn_write_tflite() gives. */
#ifndef JN_BACKENDS_NPU_TFLITE_H
#define JN_BACKENDS_NPU_TFLITE_H

#include "backends/npu/npu.h"

/* The same int8 weights, but each matrix goes through DEQUANTIZE. An NPU multiplies int8 weights by
 * floats, whereas LiteRT's CPU code would round its inputs to 8 bits too, which costs SmolLM2-135M
 * 1 to 2% in perplexity. This form keeps it from doing so. */
junco_status jn_write_tflite_for_cpu(jn_bytes *out, const jn_graph *graph, junco_error *error);

/* The name of an operation that these files have, or NULL. */
const char *jn_tflite_operation_name(int code);

#endif
