/* The vector operations in AVX2, with FMA and F16C. neon.h says what each does. */
#ifndef JN_BACKENDS_CPU_SIMD_AVX2_H
#define JN_BACKENDS_CPU_SIMD_AVX2_H

#define VECTOR_BYTES 32
#include "backends/cpu/simd/vector.h"

#include <immintrin.h>

enum { TILE_VECTORS = 2, STRIP_VECTORS = 2, FLOAT_TILE_ROWS = 3 };

#define PIN(v) __asm__("" : "+x"(v))

INLINE vint splat_lane(const void *bytes)
{
    return (vint)_mm256_broadcastsi128_si256(_mm_loadu_si128(bytes));
}

INLINE vint load_lanes(const void *bytes, size_t stride)
{
    const void *second = (const uint8_t *)bytes + stride;
    return (vint)_mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(bytes)),
                                         _mm_loadu_si128(second), 1);
}

INLINE vint look_up(vint table, vint indices)
{
    return (vint)_mm256_shuffle_epi8((__m256i)table, (__m256i)indices);
}

INLINE vint zip32(vint a, vint b, bool high)
{
    return (vint)(high ? _mm256_unpackhi_epi32((__m256i)a, (__m256i)b)
                       : _mm256_unpacklo_epi32((__m256i)a, (__m256i)b));
}

INLINE vint zip64(vint a, vint b, bool high)
{
    return (vint)(high ? _mm256_unpackhi_epi64((__m256i)a, (__m256i)b)
                       : _mm256_unpacklo_epi64((__m256i)a, (__m256i)b));
}

INLINE vfloat fma_(vfloat a, vfloat b, vfloat c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vfloat at_least(vfloat v, vfloat bound)
{
    return _mm256_max_ps(bound, v);
}

INLINE vfloat at_most(vfloat v, vfloat bound)
{
    return _mm256_min_ps(bound, v);
}

INLINE vint larger_ints(vint a, vint b)
{
    return (vint)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

INLINE int32_t largest_int(vint v)
{
    v = larger_ints(v, (vint)_mm256_permute2x128_si256((__m256i)v, (__m256i)v, 1));
    v = larger_ints(v, zip64(v, v, true));
    return v[0] > v[1] ? v[0] : v[1];
}

INLINE float sum_floats(vfloat v)
{
    __m128 half = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    half = _mm_add_ps(half, _mm_movehl_ps(half, half));
    return half[0] + half[1];
}

INLINE vfloat load_halves(const void *bytes)
{
    return _mm256_cvtph_ps(_mm_loadu_si128(bytes));
}

INLINE vfloat load_bfloats(const void *bytes)
{
    return (vfloat)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(bytes)), 16);
}

INLINE vfloat square_roots(vfloat v)
{
    return _mm256_sqrt_ps(v);
}

INLINE vfloat load_codes(const void *codes, size_t index)
{
    const void *own = (const int8_t *)codes + index * WORDS;
    return to_floats((vint)_mm256_cvtepi8_epi32(_mm_loadl_epi64(own)));
}

INLINE void store_halves(void *out, vfloat v)
{
    _mm_storeu_si128(out, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vfloat halves_of_words(vint words, bool high)
{
    static const uint8_t sort[16] = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    const __m256i both = _mm256_permute4x64_epi64((__m256i)look_up(words, splat_lane(sort)), 0xD8);
    return _mm256_cvtph_ps(high ? _mm256_extracti128_si256(both, 1) : _mm256_castsi256_si128(both));
}

INLINE void store_narrowed(void *out, const vint v[4])
{
    const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)v[0], (__m256i)v[1]),
                                             _mm256_packs_epi32((__m256i)v[2], (__m256i)v[3]));
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256(out, _mm256_permutevar8x32_epi32(bytes, order));
}

/* What dot_x86.h builds on: neighbouring products of bytes summed to 16 bits, with `codes` unsigned
 * or signed, and of 16-bit numbers to 32. */
INLINE vint byte_pairs(vint codes, vint x, bool is_signed)
{
    const __m256i w = (__m256i)codes;
    return (vint)(is_signed
                      ? _mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8((__m256i)x, w))
                      : _mm256_maddubs_epi16(w, (__m256i)x));
}

INLINE vint add_short_pairs(vint sum, vint a, vint b)
{
    return sum + (vint)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

#include "backends/cpu/simd/dot_x86.h"

#endif
