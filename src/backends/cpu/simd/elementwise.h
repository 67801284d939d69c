/* Norms, activations and the convolution. A tail is padded to a whole vector, so a value gets the
 * same bits wherever it lies. */
#ifndef JN_BACKENDS_CPU_SIMD_ELEMENTWISE_H
#define JN_BACKENDS_CPU_SIMD_ELEMENTWISE_H

#include <math.h>

/* The `n` values that are left, and zeros after them. */
INLINE vfloat load_up_to(const float *x, size_t n)
{
    if (__builtin_expect(n >= WORDS, 1)) {
        return load(x);
    }
    float padded[WORDS] = {0};
    return load(memcpy(padded, x, n * sizeof *x));
}

INLINE void store_up_to(float *out, vfloat v, size_t n)
{
    if (__builtin_expect(n >= WORDS, 1)) {
        store(out, v);
    } else {
        float padded[WORDS];
        store(padded, v);
        memcpy(out, padded, n * sizeof *out);
    }
}

/* e^x to 3e-7, as 2^n times a Taylor series on at most half of ln 2. It gives 0 below -87 and stops
 * growing at 88, so it makes neither subnormal numbers nor infinity. */
INLINE vfloat exponential(vfloat x)
{
    static const float terms[] = {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F};
    const vint vanishes = x < -87.0F;
    x = at_most(x, splat(88.0F));
    const vfloat rounded = fma_(x, splat(1.44269504F), ROUNDER);
    const vfloat n = rounded - ROUNDER;
    const vfloat r = fma_(n, splat(-1.42860677e-6F), fma_(n, splat(-0x1.62e4p-1F), x));
    vfloat series = splat(1.0F / 720);
    UNROLL
    for (size_t i = 0; i < sizeof terms / sizeof *terms; i++) {
        series = fma_(series, r, splat(terms[i]));
    }
    const vfloat power = (vfloat)(((vuint)rounded << 23) + 0x3F800000U);
    return (vfloat)((vint)(series * power) & ~vanishes);
}

static float dot(const float *a, const float *b, size_t n)
{
    vfloat sums[4] = {{0}};
    size_t i = 0;
    for (; i + VECTOR_BYTES <= n; i += VECTOR_BYTES) {
        UNROLL
        for (size_t j = 0; j < 4; j++) {
            sums[j] = fma_(load(a + i + j * WORDS), load(b + i + j * WORDS), sums[j]);
        }
    }
    vfloat sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; i < n; i += WORDS) {
        sum = fma_(load_up_to(a + i, n - i), load_up_to(b + i, n - i), sum);
    }
    return sum_floats(sum);
}

static void scale(float *out, const float *x, float factor, const float *weights, size_t n)
{
    for (size_t i = 0; i < n; i += WORDS) {
        const vfloat v = load_up_to(x + i, n - i) * factor;
        store_up_to(out + i, weights ? v * load_up_to(weights + i, n - i) : v, n - i);
    }
}

static void blend(float *out, float keep, const float *x, float factor, size_t n)
{
    for (size_t i = 0; i < n; i += WORDS) {
        const vfloat added = load_up_to(x + i, n - i) * factor;
        store_up_to(out + i, fma_(load_up_to(out + i, n - i), splat(keep), added), n - i);
    }
}

static void add_products(float *out, const float *a, const float *b, size_t n)
{
    for (size_t i = 0; i < n; i += WORDS) {
        const vfloat sum =
            fma_(load_up_to(a + i, n - i), load_up_to(b + i, n - i), load_up_to(out + i, n - i));
        store_up_to(out + i, sum, n - i);
    }
}

/* Every curve is a multiple of a sigmoid, since (1 + tanh(u)) / 2 is that of 2u. */
INLINE void activate_with(float *out, jn_curve curve, const float *gate, const float *x, size_t n)
{
    for (size_t i = 0; i < n; i += WORDS) {
        const vfloat g = load_up_to(gate + i, n - i);
        const vfloat factor = x ? load_up_to(x + i, n - i) : splat(1);
        const vfloat top = curve == JN_SIGMOID ? factor : factor * g;
        const vfloat power =
            curve == JN_GELU ? g * fma_(g * g, splat(-0.07135481627F), splat(-1.595769122F)) : -g;
        store_up_to(out + i, curve == JN_LINEAR ? top : top / (1.0F + exponential(power)), n - i);
    }
}

static void activate(float *out, jn_curve curve, const float *gate, const float *x, size_t n)
{
    switch (curve) {
    case JN_SIGMOID:
        activate_with(out, JN_SIGMOID, gate, x, n);
        break;
    case JN_SILU:
        activate_with(out, JN_SILU, gate, x, n);
        break;
    case JN_GELU:
        activate_with(out, JN_GELU, gate, x, n);
        break;
    default:
        activate_with(out, JN_LINEAR, gate, x, n);
    }
}

static void clamp(float *out, const float *x, jn_range range, size_t n)
{
    for (size_t i = 0; i < n; i += WORDS) {
        const vfloat raised = at_least(load_up_to(x + i, n - i), splat(range.low));
        store_up_to(out + i, at_most(raised, splat(range.high)), n - i);
    }
}

static void soft_cap(float *x, float cap, size_t n)
{
    for (size_t i = 0; i < n; i += WORDS) {
        const vfloat e = exponential(load_up_to(x + i, n - i) * (-2.0F / cap));
        store_up_to(x + i, (1.0F - e) / (1.0F + e) * cap, n - i);
    }
}

static void convolve(float *out, const float *const rows[JN_CONVOLUTION_TAPS], const float *taps,
                     size_t tap_stride, size_t n)
{
    for (size_t i = 0; i < n; i += WORDS) {
        vfloat sum = {0};
        UNROLL
        for (size_t j = 0; j < JN_CONVOLUTION_TAPS; j++) {
            sum = fma_(load(rows[j] + i), load(taps + j * tap_stride + i), sum);
        }
        store(out + i, sum / (1.0F + exponential(-sum)));
    }
}

static void to_half(uint16_t *out, const float *x, size_t n)
{
    for (size_t i = 0; i < n; i += WORDS) {
        store_halves(out + i, load(x + i));
    }
}

static float exponentiate(float *scores, size_t n_visible, size_t n, float *largest)
{
    const size_t n_used = jn_round_up(n_visible, WORDS);
    for (size_t i = n_visible; i < n_used; i++) {
        scores[i] = -INFINITY;
    }
    vfloat best = splat(-INFINITY);
    for (size_t i = 0; i < n_used; i += WORDS) {
        best = at_least(best, load(scores + i));
    }
    float top = best[0];
    UNROLL
    for (size_t i = 1; i < WORDS; i++) {
        top = best[i] > top ? best[i] : top;
    }
    vfloat sum = {0};
    for (size_t i = 0; i < n_used; i += WORDS) {
        const vfloat weights = exponential(load(scores + i) - top);
        store(scores + i, weights);
        sum += weights;
    }
    memset(scores + n_used, 0, (n - n_used) * sizeof *scores);
    *largest = top;
    return sum_floats(sum);
}

#endif
