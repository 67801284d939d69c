/* The integer dot products on arm64, with `sdot` if HAS_DOTPROD is defined. Only the `neon` tier
 * takes direct.h and tiled.h. The comments here hold for dot_x86.h too. */
#ifndef JN_BACKENDS_CPU_SIMD_DOT_ARM_H
#define JN_BACKENDS_CPU_SIMD_DOT_ARM_H

/* An intrinsic's lane must be a literal. `index` is a constant once its loop is unrolled. */
#define BY_LANE(intrinsic, index, ...)                                                             \
    ((index) == 0   ? intrinsic(__VA_ARGS__, 0)                                                    \
     : (index) == 1 ? intrinsic(__VA_ARGS__, 1)                                                    \
     : (index) == 2 ? intrinsic(__VA_ARGS__, 2)                                                    \
                    : intrinsic(__VA_ARGS__, 3))

/* In each byte, moves `width` bits from bit `from` to bit `to`, and clears the rest. */
INLINE vint move_bits(vint bytes, int from, int width, int to)
{
    const vbyte moved = from > to ? (vbyte)bytes >> (from - to) : (vbyte)bytes << (to - from);
    const bool is_clear = to == 0 && from + width == 8;
    return (vint)(is_clear ? moved : moved & (uint8_t)(((1U << width) - 1) << to));
}

/* Word j of each lane is the sum of that lane's words in v[j]. */
INLINE vint sum_lanes(const vint v[4])
{
    return vpaddq_s32(vpaddq_s32(v[0], v[1]), vpaddq_s32(v[2], v[3]));
}

#ifdef HAS_DOTPROD
INLINE vint add_byte_quads(vint sum, vint codes, vint x)
{
    return vdotq_s32(sum, (int8x16_t)codes, (int8x16_t)x);
}
#else
INLINE vint add_byte_quads(vint sum, vint codes, vint x)
{
    const int16x8_t low = vmull_s8(vget_low_s8((int8x16_t)codes), vget_low_s8((int8x16_t)x));
    return vpadalq_s16(sum, vpaddq_s16(low, vmull_high_s8((int8x16_t)codes, (int8x16_t)x)));
}
#endif

/* ---- For direct products, where a lane is a row and its four words add up to the result ---- */

INLINE vint sum_bytes(vint bytes)
{
    return vpaddlq_s16(vpaddlq_s8((int8x16_t)bytes));
}

/* 32 codes times 32 inputs. Unless they are signed, codes are below 64. */
INLINE vint dot32(const vint codes[2], const int8_t *x, bool is_signed)
{
    (void)is_signed;
    const int8x16_t a = (int8x16_t)codes[0];
    const int8x16_t b = (int8x16_t)codes[1];
    const int8x16_t x_a = vld1q_s8(x);
    const int8x16_t x_b = vld1q_s8(x + 16);
    const int16x8_t first = vmlal_high_s8(vmull_s8(vget_low_s8(a), vget_low_s8(x_a)), a, x_a);
    const int16x8_t second = vmlal_high_s8(vmull_s8(vget_low_s8(b), vget_low_s8(x_b)), b, x_b);
    return vpadalq_s16(vpaddlq_s16(first), second);
}

INLINE vint add_times_short(vint sum, vint dot, vint shorts, size_t index)
{
    const int16x8_t all = (int16x8_t)shorts;
    int32x4_t four = index < 4 ? vmovl_s16(vget_low_s16(all)) : vmovl_high_s16(all);
    PIN(four); /* or Clang widens each scale by itself */
    return BY_LANE(vmlaq_laneq_s32, index % 4, sum, dot, four);
}

/* Add the dot product of 32 or 16 codes, times one of the lane's eight 16-bit scales. */
INLINE vint add_scaled32(vint sum, const vint codes[2], const int8_t *x, vint scales, size_t index,
                         bool is_signed)
{
    return add_times_short(sum, dot32(codes, x, is_signed), scales, index);
}

INLINE vint add_scaled16(vint sum, vint codes, const int8_t *x, vint scales, size_t index)
{
    return add_times_short(sum, add_byte_quads((vint){0}, codes, load_bytes(x)), scales, index);
}

/* Adds the dot product of eight 16-bit numbers. */
INLINE vint add_dot_shorts(vint sum, vint shorts, const int16_t *x)
{
    const int16x8_t a = (int16x8_t)shorts;
    const int16x8_t b = vld1q_s16(x);
    return vmlal_high_s16(vmlal_s16(sum, vget_low_s16(a), vget_low_s16(b)), a, b);
}

/* ---- For tiled products, where each word is a row ---- */

/* The offset that is still in the codes that tile_codes() makes. */
INLINE int tile_offset(layout l)
{
    (void)l;
    return 0;
}

INLINE vint tile_codes(vint codes, layout l)
{
    return (vint)((vbyte)codes - (uint8_t)l.offset);
}

/* From a pair of 16-bit numbers in each word: one of them for add_scaled_part(), and both for
 * add_pair(). */
INLINE vint tile_scales(vint pairs, bool second)
{
    return (second ? pairs : (vint)((vuint)pairs << 16)) >> 16;
}

INLINE vint tile_pairs(vint pairs)
{
    return (vint)vcombine_s16(vmovn_s32(pairs), vshrn_n_s32(pairs, 16));
}

/* Adds each row's pair times x[2 * pair] and x[2 * pair + 1]. */
INLINE vint add_pair(vint sum, vint pairs, const int16_t *x, size_t pair)
{
    const int16x4_t four = vld1_s16(x + pair / 2 * 4);
    const int16x8_t both = (int16x8_t)pairs;
    sum = BY_LANE(vmlal_lane_s16, pair % 2 * 2, sum, vget_low_s16(both), four);
    return BY_LANE(vmlal_high_lane_s16, pair % 2 * 2 + 1, sum, both, four);
}

/* A PART starts as zero and takes this many steps before it must be added to a sum. */
INLINE size_t steps_per_part(layout l)
{
    return l.group / 4;
}

/* Adds each row's four codes times x[4 * quad] to x[4 * quad + 3]. */
INLINE vint step(vint part, vint codes, const int8_t *x, size_t quad, layout l)
{
    (void)l;
    return add_byte_quads(part, codes, splat_word_at(x + 4 * quad));
}

INLINE vint add_part(vint sum, vint part)
{
    return sum + part;
}

INLINE vint add_scaled_part(vint sum, vint part, vint scales)
{
    return vmlaq_s32(sum, part, scales);
}

/* The types for which rounded.h is quickest. */
#ifdef HAS_I8MM
#define ROUNDED_TYPES(X) X(F16) X(BF16)
#endif

/* The quickest way that this tier has of doing STEP_MACS int8 multiply-adds. */
#if defined(HAS_I8MM)
enum { STEP_MACS = 32 };
#elif defined(HAS_DOTPROD)
enum { STEP_MACS = 16 };
#else
enum { STEP_MACS = 8 };
#endif

INLINE vint fastest_step(vint sum, vint a, vint b)
{
#if defined(HAS_I8MM)
    return vmmlaq_s32(sum, (int8x16_t)a, (int8x16_t)b);
#elif defined(HAS_DOTPROD)
    return add_byte_quads(sum, a, b);
#else
    return (vint)vmlal_high_s8((int16x8_t)sum, (int8x16_t)a, (int8x16_t)b);
#endif
}

#endif
