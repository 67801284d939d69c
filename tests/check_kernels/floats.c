#include "check_kernels/check.h"

#include "base/array.h"
#include "base/sizes.h"
#include "formats/blocks.h"
#include "support/random.h"

#include <math.h>
#include <string.h>

static const jn_kernels *const C = &jn_kernels_c;

static float *copy_of(const float *x, size_t n)
{
    return memcpy(guarded(n, sizeof *x), x, n * sizeof *x);
}

static void check_elementwise(const jn_kernels *k, size_t n, float gate_size)
{
    const float *x = guarded_floats(n, 3);
    const float *gate = guarded_floats(n, gate_size);
    float *actual = guarded_floats(n, 1);
    float *expected = copy_of(actual, n);
    expect_close("dot of a vector with itself", &(float){k->dot(x, x, n)},
                 &(float){C->dot(x, x, n)}, 1, 1e-6F);
    expect_close("dot", &(float){k->dot(x, actual, n)}, &(float){C->dot(x, actual, n)}, 1, 1e-5F);
    k->add_products(actual, x, x, n);
    C->add_products(expected, x, x, n);
    expect_close("add_products", actual, expected, n, 1e-6F);
    k->blend(actual, 0.3F, x, -1.5F, n);
    C->blend(expected, 0.3F, x, -1.5F, n);
    expect_close("blend", actual, expected, n, 1e-6F);
    for (size_t weighted = 0; weighted < 2; weighted++) {
        k->scale(actual, x, 0.7F, weighted ? gate : NULL, n);
        C->scale(expected, x, 0.7F, weighted ? gate : NULL, n);
        expect_same("scale", actual, expected, n * sizeof *x);
    }
    for (jn_curve curve = JN_LINEAR; curve <= JN_GELU; curve++) {
        for (size_t times = 0; times < 2; times++) {
            k->activate(actual, curve, gate, times ? x : NULL, n);
            C->activate(expected, curve, gate, times ? x : NULL, n);
            expect_close("activate", actual, expected, n, 1e-6F);
        }
        k->activate(expected, curve, gate + n - 1, x + n - 1, 1);
        expect_same("activate one value", expected, actual + n - 1, sizeof *x);
    }
    k->clamp(actual, gate, (jn_range){-2, 150}, n);
    C->clamp(expected, gate, (jn_range){-2, 150}, n);
    expect_same("clamp", actual, expected, n * sizeof *x);
    k->soft_cap(memcpy(actual, gate, n * sizeof *x), 30, n);
    C->soft_cap(memcpy(expected, gate, n * sizeof *x), 30, n);
    expect_close("soft_cap", actual, expected, n, 1e-5F);
    k->clamp(actual, &(float){NAN}, (jn_range){0, 1}, 1);
    expect_same("clamp of a NaN", &(bool){isnan(*actual)}, &(bool){true}, sizeof(bool));
    release_buffers();
}

static void check_convolve(const jn_kernels *k, size_t n)
{
    const float *rows[JN_CONVOLUTION_TAPS];
    for (size_t i = 0; i < JN_CONVOLUTION_TAPS; i++) {
        rows[i] = guarded_floats(n, 2);
    }
    const float *taps = guarded_floats(3 * (n + 5) + n, 1);
    float *actual = guarded_floats(n, 1);
    float *expected = guarded_floats(n, 1);
    k->convolve(actual, rows, taps, n + 5, n);
    C->convolve(expected, rows, taps, n + 5, n);
    expect_close("convolve", actual, expected, n, 2e-6F);
    release_buffers();
}

static void check_to_half(const jn_kernels *k)
{
    enum { N = 4096 };
    float *x = guarded_floats(N, 1);
    for (size_t i = 0; i < N; i++) { /* every exponent, with many ties among them */
        x[i] = ldexpf(i % 2 ? x[i] : roundf(x[i] * 4096) / 4096, (int)random_below(48) - 29);
    }
    uint16_t *actual = guarded(N, sizeof *actual);
    uint16_t *expected = guarded(N, sizeof *expected);
    k->to_half(actual, x, N);
    C->to_half(expected, x, N);
    expect_same("to_half", actual, expected, N * sizeof *actual);
    release_buffers();
}

static void check_strip_product(const jn_kernels *k, jn_type type, size_t n_rows, size_t depth)
{
    void *strip = guarded(depth * JN_STRIP, type == JN_F16 ? 2 : 4);
    random_weights(strip, type, depth * JN_STRIP, 1);
    jn_strip_product p = {guarded_floats(n_rows * depth, 1),    depth,    n_rows, strip, depth,
                          guarded_floats(n_rows * JN_STRIP, 1), JN_STRIP, NULL,   NULL};
    const float *actual = p.out;
    (type == JN_F16 ? k->strip_product_f16 : k->strip_product_f32)(&p);
    p.out = guarded_floats(n_rows * JN_STRIP, 1);
    (type == JN_F16 ? C->strip_product_f16 : C->strip_product_f32)(&p);
    expect_close("strip_product", actual, p.out, n_rows * JN_STRIP, 1e-5F);
    if (type == JN_F32 && k->strip_product_rounded) {
        const float *expected = p.out;
        jn_shorts *shorts = guarded(n_rows, sizeof *shorts);
        for (size_t row = 0; row < n_rows; row++) {
            k->shorten(shorts, 0, row, p.a + row * depth, depth);
        }
        p.shorts = shorts;
        p.tile = guarded(JN_TILE_BYTES, 1);
        p.out = guarded_floats(n_rows * JN_STRIP, 1);
        k->strip_product_rounded(&p);
        expect_close("strip_product_rounded", p.out, expected, n_rows * JN_STRIP,
                     2e-5F * (float)(depth + 2));
    }
    release_buffers();
}

static jn_square *random_squares(size_t n)
{
    jn_square *squares = guarded(n, sizeof *squares);
    for (jn_square *square = squares; square < squares + n; square++) {
        for (size_t i = 0; i < JN_STRIP; i++) {
            square->scales[i] = jn_float_to_half(fabsf(random_float()) / 127);
            for (size_t c = 0; c < JN_STRIP; c++) {
                square->codes[i][c] = (int8_t)((int)random_below(256) - 128);
            }
        }
    }
    return squares;
}

/* Values fill whole squares, whose lines past `n_lines` are stale. */
static void check_square_product(const jn_kernels *k, bool of_keys, size_t n_rows, size_t n_lines)
{
    const size_t depth = of_keys ? n_lines : jn_round_up(n_lines, JN_STRIP);
    const size_t n_out = n_rows * JN_STRIP;
    jn_square *squares = random_squares(jn_divide_up(depth, JN_STRIP));
    float *a = guarded_floats(n_rows * depth, 1);
    for (size_t i = n_lines; i < depth; i++) {
        squares[i / JN_STRIP].scales[i % JN_STRIP] = jn_float_to_half(i % 2 ? NAN : INFINITY);
        for (size_t row = 0; row < n_rows; row++) {
            a[row * depth + i] = 0;
        }
    }
    float *actual = guarded(n_out, sizeof *actual);
    float *expected = guarded(n_out, sizeof *expected);
    jn_strip_product p = {
        a, depth, n_rows, squares, depth, expected, JN_STRIP, NULL, guarded(JN_TILE_BYTES, 1)};
    (of_keys ? C->key_product_q8 : C->value_product_q8)(&p);
    p.out = actual;
    (of_keys ? k->key_product_q8 : k->value_product_q8)(&p);
    expect_close(of_keys ? "key_product_q8" : "value_product_q8", actual, expected, n_out, 1e-5F);
    p.n_rows = JN_TOKEN_TILE;
    p.out = guarded(p.n_rows * JN_STRIP, sizeof *p.out);
    (of_keys ? k->key_product_q8 : k->value_product_q8)(&p);
    expect_same("an 8-bit product with fewer rows", p.out, actual,
                p.n_rows * JN_STRIP * sizeof *p.out);
    release_buffers();
}

static void check_exponentiate(const jn_kernels *k, size_t n_visible, float size)
{
    enum { LONGEST = 256 };
    const size_t n = jn_round_up(n_visible, JN_STRIP);
    float *longer = guarded_floats(LONGEST, size);
    float *actual = copy_of(longer, n);
    float *expected = copy_of(longer, n);
    float results[3][2];
    results[0][0] = k->exponentiate(actual, n_visible, n, &results[0][1]);
    results[1][0] = k->exponentiate(longer, n_visible, LONGEST, &results[1][1]);
    results[2][0] = C->exponentiate(expected, n_visible, n, &results[2][1]);
    expect_close("exponentiate", actual, expected, n, 4e-7F);
    expect_close("exponentiate's sum and largest", results[0], results[2], 2, 2e-6F);
    expect_same("exponentiate with more masked", results[0], results[1], sizeof results[0]);
    release_buffers();
}

static void check_delta(const jn_kernels *k, size_t size, size_t n_tokens)
{
    const size_t n_state = size * JN_STRIP;
    const size_t n_values = (n_tokens - 1) * size + JN_STRIP;
    jn_delta_strip all = {.state = guarded_floats(n_state, 1),
                          .size = size,
                          .n_tokens = n_tokens,
                          .q = guarded_floats(n_tokens * size, 0.15F),
                          .k = guarded_floats(n_tokens * size, 0.15F),
                          .v = guarded_floats(n_values, 1),
                          .decay = guarded_floats(n_tokens, 1),
                          .beta = guarded_floats(n_tokens, 1),
                          .out = guarded_floats(n_values, 1)};
    jn_delta_strip expected = all;
    jn_delta_strip one = all;
    expected.state = copy_of(all.state, n_state);
    expected.out = copy_of(all.out, n_values);
    one.state = copy_of(all.state, n_state);
    float *singly = copy_of(all.out, n_values);
    k->delta(&all);
    C->delta(&expected);
    for (size_t t = 0; t < n_tokens; t++) {
        k->delta(&(jn_delta_strip){one.state, size, 1, one.q + t * size, one.k + t * size,
                                   one.v + t * size, one.decay + t, one.beta + t,
                                   singly + t * size});
    }
    expect_close("delta's result", all.out, expected.out, n_values, 1e-5F);
    expect_close("delta's state", all.state, expected.state, n_state, 1e-5F);
    expect_same("delta's result, a token at a time", singly, all.out, n_values * sizeof *singly);
    expect_same("delta's state, a token at a time", one.state, all.state, n_state * sizeof *singly);
    release_buffers();
}

/* The measure of bandwidth is right only if every word is read. */
static void check_read(const jn_kernels *k)
{
    enum { N = 128 };
    uint32_t *words = memset(guarded(N, sizeof *words), 0, N * sizeof *words);
    for (uint32_t i = 0; i < N; words[i++] = 0) {
        words[i] = i + 1;
        expect_same("read_flat_out",
                    &(uint32_t){k->read_flat_out((const uint8_t *)words, N * sizeof *words)},
                    &words[i], 4);
    }
    release_buffers();
}

void check_floats(const jn_kernels *k)
{
    static const size_t sizes[] = {1, 3, 4, 15, 16, 17, 33, 64, 100, 255, 256};
    for (size_t i = 0; i < JN_COUNT(sizes); i++) {
        check_elementwise(k, sizes[i], 5);
        check_elementwise(k, sizes[i], 200);
        check_exponentiate(k, sizes[i], 3);
        check_exponentiate(k, sizes[i], 200);
        check_strip_product(k, JN_F16, JN_TOKEN_TILE * (1 + i % 3), sizes[i]);
        check_strip_product(k, JN_F32, JN_TOKEN_TILE * (1 + i % 3), sizes[i]);
        for (size_t n_rows = JN_TOKEN_TILE; n_rows <= 32; n_rows *= 2) {
            check_square_product(k, true, n_rows, sizes[i]);
            check_square_product(k, false, n_rows, sizes[i]);
        }
    }
    for (size_t size = JN_STRIP; size <= 128; size *= 2) {
        check_convolve(k, size);
        check_delta(k, size, 1);
        check_delta(k, size, 7);
    }
    check_to_half(k);
    check_read(k);
}
