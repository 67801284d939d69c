/* The vector operations in AVX-512 (F and BW), and VNNI if HAS_VNNI is defined. neon.h says what
 * each does. */
#ifndef JN_BACKENDS_CPU_SIMD_AVX512_H
#define JN_BACKENDS_CPU_SIMD_AVX512_H

#define VECTOR_BYTES 64
#include "backends/cpu/simd/vector.h"

#ifndef JN_EMULATED_AVX512 /* the kernel checker can bring its own intrinsics */
#include <immintrin.h>
#define PIN(v) __asm__("" : "+v"(v))
/* Prefetches an address, neither before the vector `v` is made nor after it is used. */
#define ASK_AFTER(v, address)                                                                      \
    __asm__ volatile("prefetcht0 %1" : "+v"(v) : "m"(*(const char *)(address)))
#endif

enum { TILE_VECTORS = 4, STRIP_VECTORS = 2, FLOAT_TILE_ROWS = 4 };

INLINE vint splat_lane(const void *bytes)
{
    return (vint)_mm512_broadcast_i32x4(_mm_loadu_si128(bytes));
}

INLINE vint load_lanes(const void *bytes, size_t stride)
{
    const uint8_t *at = bytes;
    __m512i v = _mm512_castsi128_si512(_mm_loadu_si128(bytes));
    v = _mm512_inserti32x4(v, _mm_loadu_si128((const void *)(at + stride)), 1);
    v = _mm512_inserti32x4(v, _mm_loadu_si128((const void *)(at + 2 * stride)), 2);
    return (vint)_mm512_inserti32x4(v, _mm_loadu_si128((const void *)(at + 3 * stride)), 3);
}

/* As load_lanes(), of the first or second half of 32 bytes. The two together take four shuffles,
 * not six. */
#define LOAD_HALF_LANES load_half_lanes
INLINE vint load_half_lanes(const uint8_t *bytes, size_t stride, bool second)
{
    __m512i two[2];
    UNROLL
    for (size_t i = 0; i < 2; i++) {
        two[i] = _mm512_inserti64x4(
            _mm512_castsi256_si512(_mm256_loadu_si256((const void *)(bytes + 2 * i * stride))),
            _mm256_loadu_si256((const void *)(bytes + (2 * i + 1) * stride)), 1);
    }
    return (vint)(second ? _mm512_shuffle_i32x4(two[0], two[1], 0xDD)
                         : _mm512_shuffle_i32x4(two[0], two[1], 0x88));
}

INLINE vint look_up(vint table, vint indices)
{
    return (vint)_mm512_shuffle_epi8((__m512i)table, (__m512i)indices);
}

INLINE vint zip32(vint a, vint b, bool high)
{
    return (vint)(high ? _mm512_unpackhi_epi32((__m512i)a, (__m512i)b)
                       : _mm512_unpacklo_epi32((__m512i)a, (__m512i)b));
}

INLINE vint zip64(vint a, vint b, bool high)
{
    return (vint)(high ? _mm512_unpackhi_epi64((__m512i)a, (__m512i)b)
                       : _mm512_unpacklo_epi64((__m512i)a, (__m512i)b));
}

INLINE vfloat fma_(vfloat a, vfloat b, vfloat c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vfloat at_least(vfloat v, vfloat bound)
{
    return _mm512_max_ps(bound, v);
}

INLINE vfloat at_most(vfloat v, vfloat bound)
{
    return _mm512_min_ps(bound, v);
}

INLINE vint larger_ints(vint a, vint b)
{
    return (vint)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

INLINE int32_t largest_int(vint v)
{
    return _mm512_reduce_max_epi32((__m512i)v);
}

INLINE float sum_floats(vfloat v)
{
    return _mm512_reduce_add_ps(v);
}

INLINE vfloat load_halves(const void *bytes)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256(bytes));
}

INLINE vfloat load_bfloats(const void *bytes)
{
    return (vfloat)((vuint)_mm512_cvtepu16_epi32(_mm256_loadu_si256(bytes)) << 16);
}

INLINE vfloat square_roots(vfloat v)
{
    return _mm512_sqrt_ps(v);
}

INLINE vfloat load_codes(const void *codes, size_t index)
{
    const void *own = (const int8_t *)codes + index * WORDS;
    return to_floats((vint)_mm512_cvtepi8_epi32(_mm_loadu_si128(own)));
}

INLINE void store_halves(void *out, vfloat v)
{
    _mm256_storeu_si256(out, _mm512_maskz_cvtps_ph(0xFFFF, v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vfloat halves_of_words(vint words, bool high)
{
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)(high ? words >> 16 : words)));
}

INLINE void store_narrowed(void *out, const vint v[4])
{
    UNROLL
    for (size_t i = 0; i < 4; i++) {
        _mm_storeu_si128((void *)((uint8_t *)out + 16 * i), _mm512_cvtsepi32_epi8((__m512i)v[i]));
    }
}

INLINE vint byte_pairs(vint codes, vint x, bool is_signed)
{
    const __m512i w = (__m512i)codes;
    if (!is_signed) {
        return (vint)_mm512_maddubs_epi16(w, (__m512i)x);
    }
    const __m512i flipped = _mm512_mask_sub_epi8((__m512i)x, _mm512_movepi8_mask(w),
                                                 _mm512_setzero_si512(), (__m512i)x);
    return (vint)_mm512_maddubs_epi16(_mm512_abs_epi8(w), flipped);
}

#if defined(HAS_VNNI) && defined(JN_EMULATED_AVX512)
INLINE vint add_short_pairs(vint sum, vint a, vint b)
{
    return (vint)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}

INLINE vint add_byte_quads(vint sum, vint unsigned_codes, vint x)
{
    return (vint)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)unsigned_codes, (__m512i)x);
}

INLINE vint add_byte_quads_at(vint sum, vint unsigned_codes, const int8_t *x)
{
    return add_byte_quads(sum, unsigned_codes, splat_word_at(x));
}

INLINE vint new_zero(void)
{
    return (vint){0};
}

INLINE void add_byte_quads_to_four(vint sums[4], const vint unsigned_codes[4], vint x)
{
    for (size_t i = 0; i < 4; i++) {
        sums[i] = add_byte_quads(sums[i], unsigned_codes[i], x);
    }
}
#elif defined(HAS_VNNI)
/* With the intrinsics, GCC copies each sum to another register and back, and never folds the
 * broadcast. That doubles the instructions. */
INLINE vint add_short_pairs(vint sum, vint a, vint b)
{
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

INLINE vint add_byte_quads(vint sum, vint unsigned_codes, vint x)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(unsigned_codes), "v"(x));
    return sum;
}

/* The same four bytes of `x` for every word. */
INLINE vint add_byte_quads_at(vint sum, vint unsigned_codes, const int8_t *x)
{
    __asm__("vpdpbusd %2%{1to16%}, %1, %0"
            : "+v"(sum)
            : "v"(unsigned_codes), "m"(*(const int8_t (*)[4])x));
    return sum;
}

/* Or GCC gives up a register to keep a zero, and copies that. */
INLINE vint new_zero(void)
{
    vint zero;
    __asm__ volatile("vpxord %0, %0, %0" : "=v"(zero));
    return zero;
}

/* In one statement, or GCC still copies sums once registers are scarce. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the statement writes to them. */
INLINE void add_byte_quads_to_four(vint sums[4], const vint unsigned_codes[4], vint x)
{
    __asm__("vpdpbusd %8, %4, %0; vpdpbusd %8, %5, %1; vpdpbusd %8, %6, %2; vpdpbusd %8, %7, %3"
            : "+&v"(sums[0]), "+&v"(sums[1]), "+&v"(sums[2]), "+&v"(sums[3])
            : "v"(unsigned_codes[0]), "v"(unsigned_codes[1]), "v"(unsigned_codes[2]),
              "v"(unsigned_codes[3]), "v"(x));
}
#else
INLINE vint add_short_pairs(vint sum, vint a, vint b)
{
    return sum + (vint)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}
#endif

#include "backends/cpu/simd/dot_x86.h"

#endif
