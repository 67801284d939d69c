/* The descriptions of weights and operations that every device shares. */
#ifndef JN_BACKENDS_SHAPES_H
#define JN_BACKENDS_SHAPES_H

#include "formats/tensor_type.h"

#include <stddef.h>

enum {
    JN_SEGMENT_TOKENS = 256, /* the cache of keys and values grows by this many */
    JN_MAX_HEAD_SIZE = 512,
    JN_MAX_DELTA_HEAD_SIZE = 256,
    JN_CONVOLUTION_TAPS = 4, /* before the delta rule */
};

typedef struct jn_range {
    float low, high;
} jn_range;

/* What a matrix's input and output are clamped to. */
typedef struct jn_clips {
    jn_range input, output;
} jn_clips;

typedef struct jn_matrix {
    const uint8_t *data;
    jn_type type;
    size_t n_rows;    /* outputs */
    size_t n_columns; /* inputs */
    size_t row_bytes;
    const float *bias;     /* may be NULL */
    const jn_clips *clips; /* may be NULL */
} jn_matrix;

/* An activation function. GELU is the tanh form. */
typedef enum jn_curve { JN_LINEAR, JN_SIGMOID, JN_SILU, JN_GELU } jn_curve;

/* What a result does to the values that are already in its place. */
typedef enum jn_combine { JN_REPLACE, JN_ADD, JN_MULTIPLY } jn_combine;

/* An RMS norm; there is none if `weights` is NULL. */
typedef struct jn_norm {
    const float *weights;
    float epsilon;
} jn_norm;

typedef struct jn_attention_shape {
    size_t n_heads;
    size_t n_kv_heads; /* query head j reads number j / (n_heads / n_kv_heads) */
    size_t head_size;
    size_t rotary_size; /* the first so many values of a head are rotated */
    size_t rotary_run;  /* in runs of this many, whose first half turns with their second */
    float score_scale;
    size_t window;      /* a token sees this many, itself included; 0 for all */
    bool bidirectional; /* it sees later tokens too */
    bool gated;         /* each query is followed by head_size values that gate its result */
} jn_attention_shape;

typedef struct jn_delta_shape {
    size_t n_key_heads;
    size_t n_value_heads; /* value head j reads key head j % n_key_heads */
    size_t head_size;     /* a multiple of 32 */
} jn_delta_shape;

/* All the queries, then all the keys, then all the values. */
static inline size_t jn_delta_channels(const jn_delta_shape *shape)
{
    return (2 * shape->n_key_heads + shape->n_value_heads) * shape->head_size;
}

/* Each value head's matrix, and then the convolution's last inputs. */
static inline size_t jn_delta_state_floats(const jn_delta_shape *shape)
{
    return shape->n_value_heads * shape->head_size * shape->head_size +
           (JN_CONVOLUTION_TAPS - 1) * jn_delta_channels(shape);
}

/* A token's inputs to the convolution, and then its alpha and its beta. */
static inline size_t jn_journal_floats(const jn_delta_shape *shape)
{
    return jn_delta_channels(shape) + 2 * shape->n_value_heads;
}

typedef struct jn_delta_weights {
    const float *taps;       /* [4, channels], the oldest first */
    const float *decay_rate; /* [n_value_heads], negative */
    const float *decay_bias; /* [n_value_heads] */
    jn_norm norm;            /* [head_size] */
} jn_delta_weights;

/* The conformer's attention and convolution each see only the last few tokens. */
enum { JN_NEARBY_KEYS = 12, JN_NEARBY_TAPS = 5 };

typedef struct jn_nearby_weights {
    size_t n_heads;
    size_t head_size;
    const float *query_gains; /* [head_size] */
    float score_cap;
} jn_nearby_weights;

/* Two 3 x 3 convolutions of stride 2 over time and frequency, each followed by a layer norm over
 * its channels and ReLU. A token's input is the three windows of three frames that it rests on. */
enum {
    JN_SUBSAMPLE_BINS = 128,
    JN_SUBSAMPLE_INPUTS = 3 * 3 * JN_SUBSAMPLE_BINS,
    JN_SUBSAMPLE_FIRST = 128, /* channels */
    JN_SUBSAMPLE_SECOND = 32,
    JN_SUBSAMPLE_OUTPUTS = JN_SUBSAMPLE_BINS / 4 * JN_SUBSAMPLE_SECOND,
};

typedef struct jn_subsample_weights {
    const float *taps[2]; /* [out / 32, frequency tap, time tap, in, 32] */
    jn_norm norms[2];
} jn_subsample_weights;

#endif
