/* The operations that a model's forward pass is written in. Each covers a chunk of tokens. A model
 * only names weights, activations and caches; the runtime knows where they are and what runs them.
 */
#ifndef JN_RUNTIME_OPS_H
#define JN_RUNTIME_OPS_H

#include "backends/shapes.h"
#include "formats/gguf.h"

typedef struct jn_ops jn_ops;

/* A handle on a matrix, which is some or all of a tensor's rows, with its bias and clips if any. */
typedef struct jn_weight {
    const jn_gguf_tensor *tensor;
    size_t n_columns;
    size_t first_row;
    size_t n_rows;
    const float *bias;
    const jn_clips *clips;
} jn_weight;

typedef enum jn_buffer {
    /* These two last from layer to layer. */
    JN_BUFFER_STREAM, /* the residual stream, [d_model] */
    JN_BUFFER_INPUT,  /* the stream as it began, for a model with a table for each layer */
    /* These hold values only within a layer. */
    JN_BUFFER_WIDE,  /* a layer's projections, and then its MLP's hidden values */
    JN_BUFFER_MIXED, /* the mixer's result */
    JN_N_BUFFERS,
} jn_buffer;

/* `width` values of each token, which start at `offset` in its row of a buffer. */
typedef struct jn_activation {
    jn_buffer buffer;
    size_t offset;
    size_t width;
} jn_activation;

/* As an operand, a whole buffer needs no width. */
#define JN_STREAM ((jn_activation){JN_BUFFER_STREAM, 0, 0})
#define JN_INPUT ((jn_activation){JN_BUFFER_INPUT, 0, 0})
#define JN_NO_NORM ((jn_norm){0})

/* curve(W x) * (U x), combined with `out`. */
typedef struct jn_projection {
    const jn_weight *weight;
    jn_activation out;
    jn_combine combine;
    jn_curve curve;
    const jn_weight *times; /* U; may be NULL, and must be unless `combine` is JN_REPLACE */
} jn_projection;

enum { JN_MAX_PROJECTIONS = 4 };

/* Projections of norm(x). */
void jn_project(jn_ops *ops, jn_activation x, jn_norm norm, const jn_projection *projections,
                size_t n_projections);

static inline void jn_project_one(jn_ops *ops, jn_activation x, jn_norm norm,
                                  jn_projection projection)
{
    jn_project(ops, x, norm, &projection, 1);
}

/* `hidden` of norm(stream), and then `down` of that. An NPU takes both as one, so the hidden values
 * may never be written. */
void jn_feed_forward(jn_ops *ops, jn_norm norm, jn_projection hidden, jn_projection down);

/* x = norm(x), and the same for the stream. */
void jn_norm_in_place(jn_ops *ops, jn_activation x, jn_norm norm);
void jn_norm_stream(jn_ops *ops, jn_norm norm);

/* out = (out + norm(x)) * factor, which overwrites x. */
void jn_add_normed(jn_ops *ops, jn_activation out, jn_activation x, jn_norm norm, float factor);

/* out = factor * that slice of each token's row in the model's table for the layers. */
void jn_look_up(jn_ops *ops, jn_activation out, size_t slice, float factor);

/* A model has an attention shape, and a list of caches, for each of these. */
typedef enum jn_reach { JN_FULL, JN_SLIDING, JN_N_REACHES } jn_reach;

typedef struct jn_attention {
    jn_activation q, k, v;
    jn_norm q_norm, k_norm, v_norm; /* of each head */
    jn_reach reach;
    size_t cache;
} jn_attention;

enum { JN_STORE = 1, JN_ATTEND = 2 };

/* `steps` has either or both. JN_STORE normalises k and v, rotates k and adds them to the cache.
 * JN_ATTEND normalises and rotates q, and attends over the cache. */
void jn_attend(jn_ops *ops, jn_activation out, const jn_attention *attention, unsigned steps);

typedef struct jn_delta_inputs {
    jn_activation qkv, gate, alpha, beta;
} jn_delta_inputs;

/* In the operations that follow, `state` is an offset in the model's recurrent state. */

/* Convolves qkv, runs the gated delta rule, normalises and gates. */
void jn_delta_rule(jn_ops *ops, jn_activation out, const jn_delta_inputs *inputs,
                   const jn_delta_weights *weights, size_t state);

typedef struct jn_nearby_attention {
    jn_activation q, k, v;
    jn_nearby_weights weights;
    const float *waves;  /* [JN_NEARBY_KEYS, width]: a code for each distance */
    jn_weight distances; /* makes from those what is added to a key */
    size_t state;        /* of JN_NEARBY_STATE_ROWS * width */
} jn_nearby_attention;

/* What the distances add, and the keys and values that later tokens still need. */
enum { JN_NEARBY_STATE_ROWS = JN_NEARBY_KEYS + 2 * (JN_NEARBY_KEYS - 1) };

/* Attends over the last JN_NEARBY_KEYS tokens. */
void jn_attend_nearby(jn_ops *ops, jn_activation out, const jn_nearby_attention *attention);

/* out = silu(norm(each channel of x convolved over the last JN_NEARBY_TAPS tokens)) */
void jn_convolve(jn_ops *ops, jn_activation out, jn_activation x, const float *taps, jn_norm norm,
                 size_t state);

void jn_subsample(jn_ops *ops, jn_activation out, jn_activation x,
                  const jn_subsample_weights *weights);

#endif
