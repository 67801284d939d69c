/* Rounding activations to int8, with the same result as the plain C. */
#ifndef JN_BACKENDS_CPU_SIMD_QUANTIZE_H
#define JN_BACKENDS_CPU_SIMD_QUANTIZE_H

#include <math.h>

/* Sizes order as their bits do, and a NaN comes above them all, so it reaches the result. */
INLINE float largest_size(const float *x, size_t n)
{
    vint bits = {0};
    UNROLL
    for (size_t i = 0; i < n; i += WORDS) {
        bits = larger_ints(bits, (vint)load(x + i) & INT32_MAX);
    }
    const int32_t largest = largest_int(bits);
    float size = 0;
    memcpy(&size, &largest, sizeof size);
    return size;
}

INLINE vint round_to_ints(vfloat v)
{
    return (vint)((vuint)(v + ROUNDER) - 0x4B400000U);
}

/* The sum of each 16 of a slab's bytes. */
INLINE void sum_pieces(int32_t sums[16], const int8_t *bytes)
{
    for (size_t piece = 0; piece < 16; piece += WORDS) {
        vint four[4];
        UNROLL
        for (size_t j = 0; j < 4; j++) {
            four[j] = sum_bytes(load_lanes(bytes + 16 * (piece + j), 64));
        }
        const vint all = sum_lanes(four);
        memcpy(sums + piece, &all, sizeof all);
    }
}

#ifdef HAS_VNNI
INLINE void find_reaches(jn_codes *out, const int32_t sums[16])
{
    int8_t sizes[JN_SLAB];
    for (size_t i = 0; i < JN_SLAB; i++) {
        sizes[i] = (int8_t)(out->codes[i] < 0 ? -out->codes[i] : out->codes[i]);
    }
    int32_t masses[16];
    sum_pieces(masses, sizes);
    static const uint8_t neighbours[16] = {4, 5, 6, 7, 0, 1, 2, 3, 12, 13, 14, 15, 8, 9, 10, 11};
    vint mass = load_bytes(masses);
    vint sum = load_bytes(sums);
    out->wide.reach16 = (int16_t)largest_int(mass);
    mass += look_up(mass, splat_lane(neighbours));
    sum += look_up(sum, splat_lane(neighbours));
    out->wide.reach32 = (int16_t)(largest_int(mass + larger_ints(sum, -sum)) / 2);
}
#endif

INLINE void quantize_slab(jn_codes *out, const float *x, size_t run)
{
    float factors[8];
    float scales[8];
    UNROLL
    for (size_t g = 0; g < JN_SLAB / run; g++) {
        const float largest = largest_size(x + g * run, run);
        factors[g] = largest > 0x1p-100F && isfinite(largest) ? 127.0F / largest : 0;
        scales[g] = largest / 127.0F;
    }
    for (size_t i = 0; i < JN_SLAB; i += VECTOR_BYTES) {
        vint codes[4];
        UNROLL
        for (size_t j = 0; j < 4; j++) {
            const float factor = factors[(i + j * WORDS) / run];
            codes[j] = round_to_ints(load(x + i + j * WORDS) * factor) & (splat(factor) > 0.0F);
        }
        store_narrowed(out->codes + i, codes);
    }
    int32_t sums[16];
    sum_pieces(sums, out->codes);
#ifdef HAS_VNNI
    if (run == JN_SLAB) {
        find_reaches(out, sums);
    }
#endif
    for (size_t g = 0; g < 8; g++) {
        if (run == JN_SLAB) {
            out->wide.sums16[2 * g] = (int16_t)sums[2 * g];
            out->wide.sums16[2 * g + 1] = (int16_t)sums[2 * g + 1];
            out->wide.sums32[g] = (int16_t)(sums[2 * g] + sums[2 * g + 1]);
            out->wide.scale = scales[0];
        } else {
            out->narrow.sums[g] = sums[2 * g] + sums[2 * g + 1];
            out->narrow.scales[g] = jn_narrow_scale(scales[g]);
        }
    }
}

static void quantize(jn_codes *out, size_t stride, const float *x, size_t n, jn_input_form form)
{
    float padded[JN_SLAB];
    for (size_t done = 0; done < n; done += JN_SLAB, out += stride) {
        const float *slab = x + done;
        if (n - done < JN_SLAB) {
            memset(padded, 0, sizeof padded);
            slab = memcpy(padded, slab, (n - done) * sizeof *x);
        }
        if (form == JN_INPUT_WIDE) {
            quantize_slab(out, slab, JN_SLAB);
        } else {
            quantize_slab(out, slab, 32);
        }
    }
}

#endif
