/* AVX-512 on a CPU that has only AVX2: SIMDe's intrinsics, and those that its 0.7.4 lacks. */
#ifndef TESTS_CHECK_KERNELS_EMULATED_AVX512_H
#define TESTS_CHECK_KERNELS_EMULATED_AVX512_H
#pragma GCC system_header

#include <immintrin.h>
#include <stdint.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define PIN(v) (void)(v)
#define ASK_AFTER(v, address) (void)(address)

typedef int32_t emulated_ints __attribute__((vector_size(64)));
typedef int8_t emulated_bytes __attribute__((vector_size(16)));
typedef uint16_t emulated_shorts __attribute__((vector_size(32)));

typedef union emulated_floats {
    __m512 all;
    __m256 halves[2];
    float each[16];
} emulated_floats;

static inline __m512 emulated_from_halves(__m256i v)
{
    return (emulated_floats){.halves = {_mm256_cvtph_ps(_mm256_castsi256_si128(v)),
                                        _mm256_cvtph_ps(_mm256_extracti128_si256(v, 1))}}
        .all;
}

static inline __m256i emulated_to_halves(__m512 v)
{
    const emulated_floats u = {v};
    return _mm256_set_m128i(_mm256_cvtps_ph(u.halves[1], 0), _mm256_cvtps_ph(u.halves[0], 0));
}

static inline float emulated_sum(__m512 v)
{
    emulated_floats u = {v};
    for (int n = 8; n > 0; n /= 2) {
        for (int i = 0; i < n; i++) {
            u.each[i] += u.each[i + n];
        }
    }
    return u.each[0];
}

static inline int32_t emulated_largest(emulated_ints v)
{
    int32_t largest = v[0];
    for (int i = 1; i < 16; i++) {
        largest = v[i] > largest ? v[i] : largest;
    }
    return largest;
}

#undef _mm512_madd_epi16 /* its alias has the wrong parameters */
#define _mm512_madd_epi16(a, b) simde_mm512_madd_epi16(a, b)
#undef _mm512_maskz_cvtps_ph
#define _mm512_cvtph_ps(v) emulated_from_halves(v)
#define _mm512_maskz_cvtps_ph(all, v, to_nearest) emulated_to_halves(v)
#define _mm512_reduce_add_ps(v) emulated_sum(v)
#define _mm512_reduce_max_epi32(v) emulated_largest((emulated_ints)(v))
#define _mm512_cvtepi32_epi16(v)                                                                   \
    ((__m256i) __builtin_convertvector((emulated_ints)(v), emulated_shorts))
#define _mm512_cvtepi8_epi32(v)                                                                    \
    ((__m512i) __builtin_convertvector((emulated_bytes)(v), emulated_ints))
#define _mm512_cvtepu16_epi32(v)                                                                   \
    ((__m512i) __builtin_convertvector((emulated_shorts)(v), emulated_ints))

#endif
