/* The operations that a model's forward pass is written in. Each covers a chunk of tokens. A model
 * only names weights, activations and caches; the runtime knows where they are and what runs them.
 */
#ifndef JN_RUNTIME_OPS_H
#define JN_RUNTIME_OPS_H

#include "backends/shapes.h"
#include "formats/gguf.h"

typedef struct jn_ops jn_ops;

/* A handle on a matrix, with the bias that goes with it, if any. */
typedef struct jn_weight {
    const jn_gguf_tensor *tensor;
    const float *bias;
} jn_weight;

typedef enum jn_buffer {
    JN_BUFFER_STREAM, /* the residual stream, [d_model] */
    JN_BUFFER_WIDE,   /* a layer's projections, and then its MLP's hidden values */
    JN_BUFFER_MIXED,  /* the mixer's result */
    JN_N_BUFFERS,
} jn_buffer;

/* The values of each token that start at `offset` in its row of a buffer. */
typedef struct jn_activation {
    jn_buffer buffer;
    size_t offset;
} jn_activation;

#define JN_STREAM ((jn_activation){JN_BUFFER_STREAM, 0})

typedef struct jn_projection {
    const jn_weight *weight;
    jn_activation out;
} jn_projection;

enum { JN_MAX_PROJECTIONS = 4 };

/* Each out = W norm(x) + bias. */
void jn_project(jn_ops *ops, jn_activation x, jn_norm norm, const jn_projection *projections,
                size_t n_projections);

/* out = (up norm(x)) * silu(gate norm(x)) */
void jn_project_gated(jn_ops *ops, jn_activation out, jn_activation x, jn_norm norm,
                      const jn_weight *gate, const jn_weight *up);

/* out += W x + bias */
void jn_project_add(jn_ops *ops, jn_activation out, jn_activation x, const jn_weight *weight);

typedef struct jn_attention_inputs {
    jn_activation q, k, v;
} jn_attention_inputs;

/* Normalises and rotates each head of q and k, and attends over the cache number `cache`, to which
 * it adds k and v. */
void jn_attend(jn_ops *ops, jn_activation out, const jn_attention_inputs *inputs, jn_norm q_norm,
               jn_norm k_norm, size_t cache);

typedef struct jn_delta_inputs {
    jn_activation qkv, gate, alpha, beta;
} jn_delta_inputs;

/* Convolves qkv, runs the gated delta rule on the state number `state`, normalises and gates. */
void jn_delta_rule(jn_ops *ops, jn_activation out, const jn_delta_inputs *inputs,
                   const jn_delta_weights *weights, size_t state);

#endif
