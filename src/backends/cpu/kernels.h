/* The kernels of one instruction-set tier. A kernel keeps no state, allocates nothing, starts no
 * thread and reads nothing outside its buffers. docs/kernels.md explains the arithmetic. */
#ifndef JN_BACKENDS_CPU_KERNELS_H
#define JN_BACKENDS_CPU_KERNELS_H

#include "backends/shapes.h"

#include <stddef.h>

enum {
    JN_SLAB = 256,         /* the columns that one jn_codes covers */
    JN_PANEL_ROWS = 64,    /* the most rows in one matrix product */
    JN_TOKEN_TILE = 4,     /* tiled products take tokens, and attention rows, this many at once */
    JN_TILE_BYTES = 28672, /* room for one unpacked slab of a panel */
    JN_STRIP = 32,         /* the width of a strip of keys, values or recurrent state */
};

/* How a matrix wants its input. */
typedef enum jn_input_form {
    JN_INPUT_WIDE,   /* jn_codes with one scale: for types with blocks of 256 */
    JN_INPUT_NARROW, /* jn_codes with a scale for each 32: for types with blocks of 32 */
    JN_INPUT_FLOATS,
    JN_INPUT_SHORTS, /* jn_shorts: for rounded products */
    JN_N_INPUT_FORMS,
} jn_input_form;

/* 256 activations of one token as int8, with the sums of each 16 or 32 codes. */
typedef struct jn_codes {
    int8_t codes[JN_SLAB];
    union {
        struct {
            int16_t sums16[16];
            int16_t sums32[8];
            float scale;
            /* Only with VNNI: the largest size of a dot product of a group of 16 codes with
             * weights from -1 to 1, and of a group of 32 with weights from 0 to 1. */
            int16_t reach16, reach32;
        } wide;
        struct {
            float scales[8];
            int32_t sums[8];
        } narrow;
    };
} jn_codes;

/* A narrow scale keeps 11 bits, as the F16 scale of a Q8_0 block would, but with a float's range.
 * That adds a thousandth to the variance of the rounding. In return the codes of later layers fall
 * as llama.cpp's do, so that comparing logits with it is a sharp test. */
static inline float jn_narrow_scale(float scale)
{
    const float lifted = scale * 8193.0F; /* Veltkamp's split, at 2^13 + 1 */
    return lifted - (lifted - scale);
}

/* 256 values as 16-bit integers, in an order of the tier's choosing, which may mix them with those
 * of the other token of a pair. */
typedef struct jn_shorts {
    _Alignas(16) int16_t codes[JN_SLAB];
    float scale;
} jn_shorts;

/* out[token][row] = the dot product of that row of weights with that token's input. */
typedef struct jn_product {
    const uint8_t *weights; /* in the file's layout */
    size_t row_bytes;
    size_t n_rows; /* 1 to JN_PANEL_ROWS */
    size_t n_columns;
    const jn_codes *codes;   /* [slab][input_stride], for quantised weights */
    const jn_shorts *shorts; /* likewise, for a rounded product */
    const float *floats;     /* [token][input_stride], for the others */
    size_t input_stride;
    size_t n_tokens; /* past one, codes are read and `out` is written up to a whole token tile */
    float *out;      /* [n_tokens, JN_PANEL_ROWS]; what lies past n_rows is left undefined */
    void *tile;      /* JN_TILE_BYTES of scratch, aligned to 64 */
} jn_product;

typedef void jn_product_fn(const jn_product *product);

/* 32 lines of a strip in the 8-bit cache. Each token has an F16 scale: among keys a token is a
 * column, and among values a line. */
typedef struct jn_square {
    uint16_t scales[JN_STRIP];
    int8_t codes[JN_STRIP][JN_STRIP];
} jn_square;

/* out[row][0..31] = a[row][0..depth-1] times a strip, which is [depth, JN_STRIP]. */
typedef struct jn_strip_product {
    const float *a;
    size_t a_stride;
    size_t n_rows; /* a multiple of JN_TOKEN_TILE */
    const void *strip;
    size_t depth;
    float *out;
    size_t out_stride;
    const jn_shorts *shorts; /* the rows of `a`, which the rounded product reads in their place */
    void *tile;              /* as in jn_product, for rounded and 8-bit products */
} jn_strip_product;

/* For each token in turn: S *= decay; e = beta (v - k S); S += k' e; out = q S. */
typedef struct jn_delta_strip {
    float *state; /* S: [size, JN_STRIP] */
    size_t size;
    size_t n_tokens;
    const float *q, *k;        /* [n_tokens, size] */
    const float *v;            /* JN_STRIP columns of [n_tokens, size] */
    const float *decay, *beta; /* [n_tokens] */
    float *out;                /* as `v`, and may be `v` */
} jn_delta_strip;

typedef struct jn_kernels {
    const char *name;

    /* Writes a jn_codes for each slab of `x`, `stride` apart; a short last slab ends in zeros. */
    void (*quantize)(jn_codes *out, size_t stride, const float *x, size_t n, jn_input_form form);
    /* If not NULL, tiled products need each even token and the next passed through this. */
    void (*interleave)(jn_codes pair[2]);
    /* The two give the same bits. `direct` reads the weights as they lie, and suits few tokens;
     * `tiled` unpacks them once for all the tokens. */
    jn_product_fn *direct[JN_TYPE_LIMIT];
    jn_product_fn *tiled[JN_TYPE_LIMIT];
    /* Tiled products that round both weights and input to 16-bit integers, which costs about as
     * much as rounding to F16. They are NULL unless they beat `tiled`, whose bits they do not give.
     */
    void (*shorten)(jn_shorts *out, size_t stride, size_t token, const float *x, size_t n);
    jn_product_fn *rounded[JN_TYPE_LIMIT];
    void (*strip_product_rounded)(const jn_strip_product *product); /* F32, at most a slab deep */

    /* In the functions that follow, `out` may be an input. */
    float (*dot)(const float *a, const float *b, size_t n);
    /* out = x * factor * weights; `weights` may be NULL. */
    void (*scale)(float *out, const float *x, float factor, const float *weights, size_t n);
    /* out = out * keep + x * factor */
    void (*blend)(float *out, float keep, const float *x, float factor, size_t n);
    /* out += a * b */
    void (*add_products)(float *out, const float *a, const float *b, size_t n);
    /* out = curve(gate) * x; `x` may be NULL. */
    void (*activate)(float *out, jn_curve curve, const float *gate, const float *x, size_t n);
    void (*clamp)(float *out, const float *x, jn_range range, size_t n); /* a NaN stays one */
    /* x = cap * tanh(x / cap) */
    void (*soft_cap)(float *x, float cap, size_t n);
    /* out = silu(the sum over j of rows[j] * taps[j * tap_stride ...]); n is whole strips. */
    void (*convolve)(float *out, const float *const rows[JN_CONVOLUTION_TAPS], const float *taps,
                     size_t tap_stride, size_t n);
    void (*delta)(const jn_delta_strip *strip);

    void (*to_half)(uint16_t *out, const float *x, size_t n); /* n is whole strips */
    void (*strip_product_f16)(const jn_strip_product *product);
    void (*strip_product_f32)(const jn_strip_product *product);
    /* These take a strip of jn_square, and a row's bits do not depend on n_rows. The depth of
     * values is whole squares, and a line whose factor in `a` is 0 may hold anything. */
    void (*key_product_q8)(const jn_strip_product *product);
    void (*value_product_q8)(const jn_strip_product *product);
    /* Replaces the first n_visible (at least 1) of n scores (whole strips) by exp(score - *largest)
     * and the rest by 0, and returns their sum, whose bits do not depend on n. */
    float (*exponentiate)(float *scores, size_t n_visible, size_t n, float *largest);

    /* For measuring the machine: int8 multiply-adds in registers, returning how many were done;
     * and reading whole multiples of 256 bytes, returning the OR of their 32-bit words. */
    uint64_t (*multiply_flat_out)(size_t n_rounds);
    uint32_t (*read_flat_out)(const uint8_t *data, size_t size);

    size_t most_direct_tokens; /* that suit quantised types, or 0 for the usual 2 */
} jn_kernels;

typedef struct jn_tier {
    const jn_kernels *kernels;
    unsigned needs; /* JN_CPU_* bits */
} jn_tier;

/* This architecture's tiers, from plain C upwards, or NULL past the last. */
const jn_tier *jn_tier_at(size_t index);

extern const jn_kernels jn_kernels_c;
extern const jn_kernels jn_kernels_avx2, jn_kernels_avx512, jn_kernels_vnni;
extern const jn_kernels jn_kernels_neon, jn_kernels_dotprod, jn_kernels_i8mm;

static inline jn_input_form jn_input_form_of(jn_type type)
{
    const uint32_t block_values = jn_type_find(type)->block_values;
    return block_values == 1 ? JN_INPUT_FLOATS
                             : (block_values == JN_SLAB ? JN_INPUT_WIDE : JN_INPUT_NARROW);
}

/* Every quantised type, and then every other, for the tables of kernels. */
#define JN_QUANTIZED_TYPES(X)                                                                      \
    X(Q4_0)                                                                                        \
    X(Q4_1) X(Q5_0) X(Q5_1) X(Q8_0) X(IQ4_NL) X(Q2_K) X(Q3_K) X(Q4_K) X(Q5_K) X(Q6_K) X(IQ4_XS)
#define JN_FLOAT_TYPES(X) X(F32) X(F16) X(BF16)

#endif
