#include "check_kernels/check.h"

#include "base/array.h"
#include "base/sizes.h"
#include "formats/blocks.h"
#include "platform/clock.h"
#include "support/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TYPE(name) JN_##name,
static const jn_type TYPES[] = {JN_QUANTIZED_TYPES(TYPE) JN_FLOAT_TYPES(TYPE)};

typedef struct shape {
    size_t n_rows, n_blocks, n_tokens;
    int byte;    /* of every code and scale, to reach the largest sums; or -1 for random ones */
    float level; /* then of the inputs */
} shape;

static size_t count_held(const jn_product *p, bool tiled)
{
    return tiled || p->n_tokens > 1 ? jn_round_up(p->n_tokens, JN_TOKEN_TILE) : 1;
}

static jn_codes *quantized(const jn_kernels *k, const jn_product *p, jn_type type, bool tiled)
{
    const size_t n_slabs = jn_divide_up(p->n_columns, JN_SLAB);
    const size_t stride = count_held(p, tiled);
    jn_codes *codes =
        memset(guarded(n_slabs * stride, sizeof *codes), 0, n_slabs * stride * sizeof *codes);
    for (size_t t = 0; t < p->n_tokens; t++) {
        k->quantize(codes + t, stride, p->floats + t * p->n_columns, p->n_columns,
                    jn_input_form_of(type));
    }
    for (size_t i = 0; tiled && k->interleave && i < n_slabs * stride; i += 2) {
        k->interleave(codes + i);
    }
    return codes;
}

static jn_product prepare(const jn_kernels *k, jn_product p, jn_type type, bool tiled)
{
    const size_t n_held = count_held(&p, tiled);
    p.input_stride = p.n_columns;
    if (jn_input_form_of(type) != JN_INPUT_FLOATS) {
        p.codes = quantized(k, &p, type, tiled);
        p.input_stride = n_held;
    }
    p.out = guarded(n_held * JN_PANEL_ROWS, sizeof *p.out);
    p.tile = guarded(JN_TILE_BYTES, 1);
    return p;
}

static const float *run(const jn_kernels *k, jn_product p, jn_type type, bool tiled)
{
    p = prepare(k, p, type, tiled);
    (tiled ? k->tiled : k->direct)[type](&p);
    return p.out;
}

static jn_product prepare_rounded(const jn_kernels *k, jn_product p)
{
    p.input_stride = jn_round_up(p.n_tokens, JN_TOKEN_TILE);
    jn_shorts *shorts =
        guarded(jn_divide_up(p.n_columns, JN_SLAB) * p.input_stride, sizeof *shorts);
    for (size_t t = 0; t < p.input_stride; t++) {
        k->shorten(shorts, p.input_stride, t, p.floats + jn_min(t, p.n_tokens - 1) * p.n_columns,
                   p.n_columns);
    }
    p.shorts = shorts;
    p.out = guarded(p.input_stride * JN_PANEL_ROWS, sizeof *p.out);
    p.tile = guarded(JN_TILE_BYTES, 1);
    return p;
}

/* Inputs of size 1 reach the largest sums. Smaller ones probe the sizes at which a kernel may take
 * a group's sum for 16 bits: a lone 1 sets each slab's scale, and only the last token is at full
 * size. */
static float level_input(shape s, size_t token, size_t column)
{
    if (fabsf(s.level) == 1) {
        return s.level;
    }
    if (column % JN_SLAB < 32) {
        return column % JN_SLAB ? 0.0F : 1.0F;
    }
    return token + 1 == s.n_tokens ? s.level : 0;
}

static jn_product make_product(jn_type type, shape s)
{
    const jn_type_info *info = jn_type_find(type);
    const size_t n_columns = s.n_blocks * (info->block_values == 1 ? 37 : info->block_values);
    const size_t row_bytes = n_columns / info->block_values * info->block_bytes;
    uint8_t *weights = guarded(s.n_rows, row_bytes);
    float *x = guarded_floats(s.n_tokens * n_columns, 1);
    random_weights(weights, type, s.n_rows * n_columns, 1);
    if (s.byte >= 0 && info->block_values > 1) {
        random_factors(memset(weights, s.byte, s.n_rows * row_bytes), type, s.n_rows * n_columns,
                       1);
        for (size_t i = 0; i < s.n_tokens * n_columns; i++) {
            x[i] = level_input(s, i / n_columns, i % n_columns);
        }
    }
    return (jn_product){.weights = weights,
                        .row_bytes = row_bytes,
                        .n_rows = s.n_rows,
                        .n_columns = n_columns,
                        .floats = x,
                        .n_tokens = s.n_tokens};
}

/* In doubles, from the dequantised weights and the unrounded input, whose size is at most 1.
 * Rounding moves each by about `step`. */
static void check_against_doubles(const char *name, const jn_product *p, jn_type type,
                                  const float *out, double step)
{
    float *weights = guarded(p->n_columns, sizeof *weights);
    for (size_t row = 0; row < p->n_rows; row++) {
        const size_t token = row % p->n_tokens;
        jn_dequantize(weights, type, p->weights + row * p->row_bytes, p->n_columns);
        double sum = 0;
        double squares = 0;
        for (size_t i = 0; i < p->n_columns; i++) {
            sum += (double)weights[i] * p->floats[token * p->n_columns + i];
            squares += (double)weights[i] * weights[i];
        }
        const float error = (float)((out[token * JN_PANEL_ROWS + row] - sum) /
                                    (4 * step * sqrt(squares) + 1e-6 * fabs(sum) + 1e-30));
        expect_close(name, &error, &(float){0}, 1, 1);
    }
}

static void check_product(const jn_kernels *k, jn_type type, shape s)
{
    char name[80];
    snprintf(name, sizeof name, "%s, %zu rows, %zu blocks, %zu tokens, bytes of %d",
             jn_type_find(type)->name, s.n_rows, s.n_blocks, s.n_tokens, s.byte);
    const jn_product p = make_product(type, s);
    const float *expected = run(&jn_kernels_c, p, type, false);
    const float *direct = run(k, p, type, false);
    const float *tiled = run(k, p, type, true);
    for (size_t at = 0; at < s.n_tokens * JN_PANEL_ROWS; at += JN_PANEL_ROWS) {
        expect_same(name, tiled + at, direct + at, s.n_rows * sizeof *tiled);
        if (jn_input_form_of(type) == JN_INPUT_FLOATS) {
            const float length = fmaxf(1, (float)s.n_blocks / 8); /* rounding grows with it */
            expect_close(name, direct + at, expected + at, s.n_rows, 1e-5F * length);
        } else {
            expect_same(name, direct + at, expected + at, s.n_rows * sizeof *direct);
        }
    }
    check_against_doubles(name, &p, type, direct,
                          jn_input_form_of(type) == JN_INPUT_FLOATS ? 1e-5 : 1.0 / 254);
    if (k->rounded[type]) {
        const jn_product rounded = prepare_rounded(k, p);
        k->rounded[type](&rounded);
        /* Equal values all round the same way, so that their errors add up. */
        check_against_doubles(name, &p, type, rounded.out, s.byte < 0 ? 1.5e-4 : 1e-3);
    }
    release_buffers();
}

/* A tier that finds no reaches leaves them 0. */
static void check_and_clear_reaches(jn_codes *x)
{
    int16_t expected[2] = {0, 0};
    for (size_t g = 0; g < JN_SLAB / 32; g++) {
        int by_half[2] = {0, 0};
        int by_sign[2] = {0, 0};
        for (size_t i = 0; i < 32; i++) {
            by_half[i / 16] += abs(x->codes[32 * g + i]);
            by_sign[x->codes[32 * g + i] < 0] += abs(x->codes[32 * g + i]);
        }
        for (size_t i = 0; i < 2; i++) {
            expected[0] = (int16_t)jn_max((size_t)expected[0], (size_t)by_half[i]);
            expected[1] = (int16_t)jn_max((size_t)expected[1], (size_t)by_sign[i]);
        }
    }
    if (x->wide.reach16 || x->wide.reach32) {
        expect_same("reaches", (int16_t[]){x->wide.reach16, x->wide.reach32}, expected,
                    sizeof expected);
    }
    x->wide.reach16 = x->wide.reach32 = 0;
}

static void check_quantize(const jn_kernels *k, jn_type type, float size, float odd_one)
{
    float *x = guarded_floats(type == JN_Q8_0 ? 608 : 512, size);
    x[300] = odd_one;
    const jn_product p = {.floats = x, .n_tokens = 1, .n_columns = type == JN_Q8_0 ? 608 : 512};
    const size_t n_slabs = jn_divide_up(p.n_columns, JN_SLAB);
    jn_codes *codes = quantized(k, &p, type, false);
    for (size_t i = 0; jn_input_form_of(type) == JN_INPUT_WIDE && i < n_slabs; i++) {
        check_and_clear_reaches(codes + i);
    }
    expect_same("quantize", codes, quantized(&jn_kernels_c, &p, type, false),
                n_slabs * sizeof *codes);
    release_buffers();
}

void check_products(const jn_kernels *k)
{
    static const shape shapes[] = {
        {64, 2, 8, -1, 0},   {1, 1, 1, -1, 0},     {7, 3, 2, -1, 0},     {17, 9, 5, -1, 0},
        {40, 8, 3, -1, 0},   {63, 1, 13, -1, 0},   {16, 2, 4, 0xFF, 1},  {16, 2, 4, 0xFF, -1},
        {16, 2, 4, 0x00, 1}, {16, 2, 4, 0x00, -1}, {16, 2, 4, 0x80, 1},  {16, 2, 4, 0x80, -1},
        {16, 2, 4, 0x7F, 1}, {16, 2, 4, 0x7F, -1}, {35, 9, 1, -1, 0},    {16, 2, 1, 0xFF, -1},
        {9, 2, 10, 0xFF, 1}, {9, 2, 10, 0x00, -1}, {9, 2, 10, 0x80, -1}, {9, 2, 10, 0x7F, 1},
        {64, 9, 3, -1, 0},   {64, 3, 17, -1, 0},   {64, 2, 29, -1, 0},   {19, 19, 4, -1, 0},
        {17, 17, 2, -1, 0},  {16, 10, 51, -1, 0},  {16, 8, 4, 0xFF, -1}, {16, 8, 6, 0x80, 1},
    };
    for (size_t i = 0; i < JN_COUNT(TYPES); i++) {
        for (size_t j = 0; j < JN_COUNT(shapes); j++) {
            check_product(k, TYPES[i], shapes[j]);
        }
        /* Either side of 2^15 for Q5_K, Q6_K and Q4_K. */
        static const float codes[] = {33, 34, -63, -64, 68, 69};
        for (size_t j = 0; j < 2 * JN_COUNT(codes) && jn_input_form_of(TYPES[i]) == JN_INPUT_WIDE;
             j++) {
            check_product(k, TYPES[i], (shape){16, 1, 4, j % 2 ? 0x80 : 0xFF, codes[j / 2] / 127});
        }
    }
    static const float sizes[] = {1, 0, 1e-38F, 1e-20F, 1e30F};
    static const float odd_ones[] = {0, -300, INFINITY, NAN};
    for (size_t i = 0; i < JN_COUNT(sizes) * JN_COUNT(odd_ones); i++) {
        check_quantize(k, JN_Q8_0, sizes[i / JN_COUNT(odd_ones)], odd_ones[i % JN_COUNT(odd_ones)]);
        check_quantize(k, JN_Q4_K, sizes[i / JN_COUNT(odd_ones)], odd_ones[i % JN_COUNT(odd_ones)]);
    }
}

static double best_seconds(jn_product_fn *kernel, const jn_product *p)
{
    double best = INFINITY;
    for (const double start = jn_clock_seconds(); jn_clock_seconds() - start < 0.1;) {
        const double before = jn_clock_seconds();
        kernel(p);
        best = fmin(best, jn_clock_seconds() - before);
    }
    return best;
}

void time_products(const jn_kernels *k)
{
    double peak = 0;
    for (size_t i = 0; i < 100; i++) {
        const double before = jn_clock_seconds();
        const double n_macs = (double)k->multiply_flat_out(10000);
        peak = fmax(peak, n_macs / (jn_clock_seconds() - before));
    }
    printf("  int8 peak: %.0f G multiply-adds/s\n", peak / 1e9);
    for (size_t i = 0; i < JN_COUNT(TYPES); i++) {
        const jn_type type = TYPES[i];
        const size_t block_values = jn_type_find(type)->block_values;
        jn_product p = make_product(
            type, (shape){JN_PANEL_ROWS, block_values == 1 ? 28 : 1024 / block_values, 256, -1, 0});
        const jn_product many = prepare(k, p, type, true);
        p.n_tokens = 1;
        const jn_product one = prepare(k, p, type, false);
        const double rate = (double)(many.n_rows * many.n_columns * many.n_tokens) /
                            best_seconds(k->tiled[type], &many);
        printf("  %-7s one token %5.1f GB/s; 256 tokens %5.1f G multiply-adds/s, %2.0f%% of the "
               "peak",
               jn_type_find(type)->name,
               (double)(p.n_rows * p.row_bytes) / best_seconds(k->direct[type], &one) / 1e9,
               rate / 1e9, 100 * rate / peak);
        if (k->rounded[type]) {
            p.n_tokens = many.n_tokens;
            const jn_product rounded = prepare_rounded(k, p);
            printf("; rounded %5.1f", (double)(p.n_rows * p.n_columns * p.n_tokens) /
                                          best_seconds(k->rounded[type], &rounded) / 1e9);
        }
        printf("\n");
        release_buffers();
    }
}
