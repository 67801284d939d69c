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

typedef struct jn_matrix {
    const uint8_t *data;
    jn_type type;
    size_t n_rows;    /* outputs */
    size_t n_columns; /* inputs */
    size_t row_bytes;
} jn_matrix;

/* An RMS norm; there is none if `weights` is NULL. */
typedef struct jn_norm {
    const float *weights;
    float epsilon;
} jn_norm;

typedef struct jn_attention_shape {
    size_t n_heads;
    size_t n_kv_heads; /* query head j reads number j / (n_heads / n_kv_heads) */
    size_t head_size;
    size_t rotary_size;      /* the first so many values of a head are rotated */
    bool rotates_neighbours; /* value 2i turns with 2i + 1, not i with i + rotary_size / 2 */
    bool gated;              /* each query is followed by head_size values that gate its result */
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

typedef struct jn_delta_weights {
    const float *taps;       /* [4, channels], the oldest first */
    const float *decay_rate; /* [n_value_heads], negative */
    const float *decay_bias; /* [n_value_heads] */
    jn_norm norm;            /* [head_size] */
} jn_delta_weights;

#endif
