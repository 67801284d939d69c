/* The vector operations in arm64 NEON. The comments here hold for the x86 headers too. */
#ifndef JN_BACKENDS_CPU_SIMD_NEON_H
#define JN_BACKENDS_CPU_SIMD_NEON_H

#define VECTOR_BYTES 16
#include "backends/cpu/simd/vector.h"

#include <arm_neon.h>

/* What fits the registers beside four tokens: the vectors of rows in an integer product, the
 * vectors of columns in a strip product, and the rows in a float product. */
enum { TILE_VECTORS = 2, STRIP_VECTORS = 4, FLOAT_TILE_ROWS = 4 };

/* Makes the compiler finish a value here. It would otherwise regroup long sums, and spill. */
#define PIN(v) __asm__("" : "+w"(v))

/* As PIN, and loads stay on their side of it, so that the compiler cannot run ahead and spill. */
#define HOLD(v) __asm__ volatile("" : "+w"(v))

/* The same 16 bytes in every lane. */
INLINE vint splat_lane(const void *bytes)
{
    return load_bytes(bytes);
}

/* Lane i is the 16 bytes at i * stride. */
INLINE vint load_lanes(const void *bytes, size_t stride)
{
    (void)stride;
    return load_bytes(bytes);
}

/* Picks bytes within each lane. Index 128 gives 0. */
INLINE vint look_up(vint table, vint indices)
{
    return (vint)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices);
}

/* Interleave the low or high halves of each lane. */
INLINE vint zip32(vint a, vint b, bool high)
{
    return high ? vzip2q_s32(a, b) : vzip1q_s32(a, b);
}

INLINE vint zip64(vint a, vint b, bool high)
{
    vint low; /* of the intrinsic, Clang makes a copy and an insertion */
    __asm__("zip1 %0.2d, %1.2d, %2.2d" : "=w"(low) : "w"(a), "w"(b));
    return high ? (vint)vzip2q_s64((int64x2_t)a, (int64x2_t)b) : low;
}

/* a * b + c, rounded once. */
INLINE vfloat fma_(vfloat a, vfloat b, vfloat c)
{
    return vfmaq_f32(c, a, b);
}

/* A NaN in `v` stays one. */
INLINE vfloat at_least(vfloat v, vfloat bound)
{
    return vmaxq_f32(v, bound);
}

INLINE vfloat at_most(vfloat v, vfloat bound)
{
    return vminq_f32(v, bound);
}

INLINE vint larger_ints(vint a, vint b)
{
    return vmaxq_s32(a, b);
}

INLINE int32_t largest_int(vint v)
{
    return vmaxvq_s32(v);
}

INLINE float sum_floats(vfloat v)
{
    return vaddvq_f32(v);
}

INLINE vfloat load_halves(const void *bytes)
{
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(bytes)));
}

INLINE vfloat load_bfloats(const void *bytes)
{
    return (vfloat)vshll_n_u16(vreinterpret_u16_u8(vld1_u8(bytes)), 16);
}

/* The floats that make vector `index` of a run of signed bytes, which is whole lanes long. Here
 * each byte goes to the top of a word, and the conversion shifts it down for nothing. */
INLINE vfloat load_codes(const void *codes, size_t index)
{
    const vuint tops = ((vuint){0, 1, 2, 3} + (uint32_t)(index % 4 * WORDS)) << 24 | 0x808080;
    const vint lane = load_bytes((const int8_t *)codes + index / 4 * VECTOR_BYTES);
    return vcvtq_n_f32_s32(look_up(lane, (vint)tops), 24);
}

INLINE void store_halves(void *out, vfloat v)
{
    vst1_u8(out, vreinterpret_u8_f16(vcvt_f16_f32(v)));
}

/* The F16 number in the low or high half of each word. */
INLINE vfloat halves_of_words(vint words, bool high)
{
    return vcvt_f32_f16(vreinterpret_f16_s16(high ? vshrn_n_s32(words, 16) : vmovn_s32(words)));
}

/* Stores the words of four vectors, which are from -127 to 127, as bytes. */
INLINE void store_narrowed(void *out, const vint v[4])
{
    const int16x8_t low = vuzp1q_s16((int16x8_t)v[0], (int16x8_t)v[1]);
    const int16x8_t high = vuzp1q_s16((int16x8_t)v[2], (int16x8_t)v[3]);
    vst1q_s8(out, vuzp1q_s8((int8x16_t)low, (int8x16_t)high));
}

#include "backends/cpu/simd/dot_arm.h"

#endif
