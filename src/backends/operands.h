/* What each operation works on, as addresses in this process. Every device takes the same. */
#ifndef JN_BACKENDS_OPERANDS_H
#define JN_BACKENDS_OPERANDS_H

#include "backends/shapes.h"
#include "base/sizes.h"
#include "platform/memory.h"

/* A row of floats for each token. */
typedef struct jn_rows {
    float *data;
    size_t stride;
} jn_rows;

/* An odd number of cache lines, so that one column of many rows spreads over the cache's sets. */
static inline size_t jn_padded_stride(size_t width)
{
    return jn_round_up(width, 32) + 16;
}

static inline float *jn_row(jn_rows rows, size_t token)
{
    return rows.data + token * rows.stride;
}

/* curve(W x) * (U x), which is capped and then combined with `out`. */
typedef struct jn_op_product {
    const jn_matrix *weights;
    const jn_matrix *times; /* U; may be NULL */
    jn_curve curve;
    float cap; /* of a soft cap; 0 for none */
    jn_combine combine;
    jn_rows out;
} jn_op_product;

typedef struct jn_op_input {
    jn_rows x;
    size_t n_tokens;
    jn_norm norm;
    bool may_round; /* allows the kernels' rounded products */
} jn_op_input;

typedef struct jn_op_attention {
    const jn_attention_shape *shape;
    jn_rows q, k, v; /* all are overwritten; either q, or k and v, may have no data */
    jn_norm q_norm, k_norm, v_norm;
    jn_rows rotations; /* [rotary_size]: the cosines, then the sines */
    jn_rows out;
    size_t n_tokens;
    size_t n_before;          /* the position of the first token */
    size_t n_positions;       /* all that bidirectional attention sees */
    const jn_pages *segments; /* of JN_SEGMENT_TOKENS each, and used as a ring */
    size_t n_segments;
    size_t offset; /* of this layer's keys and values in each of those, in bytes */
    junco_kv_type kv_type;
    bool may_round; /* as in jn_op_input; only for bidirectional attention */
} jn_op_attention;

/* The inputs of tokens that the recurrent state has not taken in. Only the CPU keeps one. */
typedef struct jn_journal {
    float *rows;      /* of jn_journal_floats() each */
    size_t n_pending; /* the first so many rows, which come before the operation's tokens */
    size_t n_drafts;  /* its last so many tokens, which replace those and leave the state alone */
} jn_journal;

typedef struct jn_op_delta {
    const jn_delta_shape *shape;
    const jn_delta_weights *weights;
    jn_rows qkv, gate, alpha, beta;
    jn_rows out;
    size_t n_tokens;
    float *state; /* [jn_delta_state_floats()], zero at the start of a sequence */
    jn_journal journal;
} jn_op_delta;

/* out = factor * the `width` values of `type` that start each token's bytes. */
typedef struct jn_op_look_up {
    const uint8_t *bytes;
    size_t stride_bytes;
    jn_type type;
    size_t width;
    float factor;
    jn_rows out;
    size_t n_tokens;
} jn_op_look_up;

#endif
