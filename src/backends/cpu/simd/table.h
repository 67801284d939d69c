/* Makes a tier's table from the shared kernels. The including file has already included its
 * instruction set's header, and defined TIER_TABLE and TIER_NAME. */
#ifndef JN_BACKENDS_CPU_SIMD_TABLE_H
#define JN_BACKENDS_CPU_SIMD_TABLE_H

#include "backends/cpu/simd/elementwise.h"
#include "backends/cpu/simd/floats.h"
#include "backends/cpu/simd/quantize.h"
#include "backends/cpu/simd/squares.h"
#ifdef HAS_DOTPROD
#include "backends/cpu/simd/tiled_arm.h"
#else
#include "backends/cpu/simd/tiled.h"
#ifdef HAS_VNNI
#include "backends/cpu/simd/few.h"
#else
#include "backends/cpu/simd/direct.h"
#endif
#endif
#ifdef ROUNDED_TYPES
#include "backends/cpu/simd/rounded.h"
#endif

static uint64_t multiply_flat_out(size_t n_rounds)
{
    enum { N_SUMS = 12 }; /* enough to hide the latency, and few enough for 16 registers */
    vint sums[N_SUMS] = {{0}};
    vint a = splat_int(0x01020304);
    const vint b = splat_int(0x04030201);
    for (size_t round = 0; round < n_rounds; round++) {
        UNROLL
        for (size_t i = 0; i < N_SUMS; i++) {
            PIN(a); /* so that no product is reused */
            vint sum = fastest_step(sums[i], a, b);
            PIN(sum);
            sums[i] = sum;
        }
    }
    volatile int32_t used = 0;
    UNROLL
    for (size_t i = 0; i < N_SUMS; i++) {
        used |= sums[i][0];
    }
    return (uint64_t)n_rounds * N_SUMS * STEP_MACS;
}

static uint32_t read_flat_out(const uint8_t *data, size_t size)
{
    vint all = {0};
    for (size_t at = 0; at < size; at += 256) {
        prefetch(data, at + 4096, 256);
        vint some = {0};
        UNROLL
        for (size_t i = 0; i < 256; i += VECTOR_BYTES) {
            some |= load_bytes(data + at + i);
        }
        all |= some;
    }
    uint32_t word = 0;
    for (size_t i = 0; i < WORDS; i++) {
        word |= (uint32_t)all[i];
    }
    return word;
}

#define DEFINE_QUANTIZED(type)                                                                     \
    static void direct_##type(const jn_product *product)                                           \
    {                                                                                              \
        direct_product(product, layout_of(JN_##type));                                             \
    }                                                                                              \
    static void tiled_##type(const jn_product *product)                                            \
    {                                                                                              \
        tiled_product(product, layout_of(JN_##type));                                              \
    }
#define DEFINE_FLOAT(type)                                                                         \
    static void direct_##type(const jn_product *product)                                           \
    {                                                                                              \
        float_product(product, JN_##type, 1);                                                      \
    }                                                                                              \
    static void tiled_##type(const jn_product *product)                                            \
    {                                                                                              \
        float_product(product, JN_##type, JN_TOKEN_TILE);                                          \
    }
#define DEFINE_ROUNDED(type)                                                                       \
    static void rounded_##type(const jn_product *product)                                          \
    {                                                                                              \
        rounded_product(product, JN_##type);                                                       \
    }
#define ROUNDED_ENTRY(type) [JN_##type] = rounded_##type,
#define DIRECT_ENTRY(type) [JN_##type] = direct_##type,
#define TILED_ENTRY(type) [JN_##type] = tiled_##type,

JN_QUANTIZED_TYPES(DEFINE_QUANTIZED)
JN_FLOAT_TYPES(DEFINE_FLOAT)
#ifdef ROUNDED_TYPES
ROUNDED_TYPES(DEFINE_ROUNDED)
#endif

const jn_kernels TIER_TABLE = {
    .name = TIER_NAME,
    .quantize = quantize,
    .interleave = INTERLEAVE,
#if defined(HAS_VNNI) || defined(HAS_DOTPROD)
    .most_direct_tokens = MOST_DIRECT_TOKENS,
#endif
    .direct = {JN_QUANTIZED_TYPES(DIRECT_ENTRY) JN_FLOAT_TYPES(DIRECT_ENTRY)},
    .tiled = {JN_QUANTIZED_TYPES(TILED_ENTRY) JN_FLOAT_TYPES(TILED_ENTRY)},
#ifdef ROUNDED_TYPES
    .shorten = shorten,
    .strip_product_rounded = strip_product_rounded,
    .rounded = {ROUNDED_TYPES(ROUNDED_ENTRY)},
#endif
    .dot = dot,
    .scale = scale,
    .blend = blend,
    .add_products = add_products,
    .activate = activate,
    .clamp = clamp,
    .soft_cap = soft_cap,
    .convolve = convolve,
    .delta = delta,
    .to_half = to_half,
    .strip_product_f16 = strip_product_f16,
    .strip_product_f32 = strip_product_f32,
    .key_product_q8 = key_product_q8,
    .value_product_q8 = value_product_q8,
    .exponentiate = exponentiate,
    .multiply_flat_out = multiply_flat_out,
    .read_flat_out = read_flat_out,
};

#endif
