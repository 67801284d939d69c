/* The integer dot products on x86, at either width. dot_arm.h says what each does.
 *
 * x86 multiplies unsigned bytes by signed ones, so codes keep their offset and the kernels take it
 * out afterwards. Without VNNI, products gather in 16 bits for as long as they cannot overflow. */
#ifndef JN_BACKENDS_CPU_SIMD_DOT_X86_H
#define JN_BACKENDS_CPU_SIMD_DOT_X86_H

enum { STEP_MACS = VECTOR_BYTES };

INLINE vint move_bits(vint bytes, int from, int width, int to)
{
    const vushort moved = from > to ? (vushort)bytes >> (from - to) : (vushort)bytes << (to - from);
    return (vint)((vuint)moved & (((1U << width) - 1) << to) * 0x01010101U);
}

INLINE vint sum_lanes(const vint v[4])
{
    const vint low = zip32(v[0], v[1], false) + zip32(v[0], v[1], true);
    const vint high = zip32(v[2], v[3], false) + zip32(v[2], v[3], true);
    return zip64(low, high, false) + zip64(low, high, true);
}

INLINE vint add_shorts(vint a, vint b)
{
    return (vint)((vushort)a + (vushort)b);
}

INLINE vint splat_short_of(vint shorts, size_t index)
{
    return look_up(shorts, splat_int((int32_t)(0x01000100 + 0x02020202 * index)));
}

INLINE vint add_dot32(vint sum, const vint codes[2], const int8_t *x, vint factors, bool is_signed)
{
    const vint first = byte_pairs(codes[0], splat_lane(x), is_signed);
    const vint second = byte_pairs(codes[1], splat_lane(x + 16), is_signed);
    return is_signed ? add_short_pairs(add_short_pairs(sum, first, factors), second, factors)
                     : add_short_pairs(sum, add_shorts(first, second), factors);
}

INLINE vint sum_bytes(vint bytes)
{
    const vint pairs = byte_pairs(splat_int(0x01010101), bytes, false);
    return add_short_pairs((vint){0}, pairs, splat_int(0x00010001));
}

INLINE vint dot32(const vint codes[2], const int8_t *x, bool is_signed)
{
    return add_dot32((vint){0}, codes, x, splat_int(0x00010001), is_signed);
}

INLINE vint add_scaled32(vint sum, const vint codes[2], const int8_t *x, vint scales, size_t index,
                         bool is_signed)
{
    return add_dot32(sum, codes, x, splat_short_of(scales, index), is_signed);
}

INLINE vint add_scaled16(vint sum, vint codes, const int8_t *x, vint scales, size_t index)
{
    return add_short_pairs(sum, byte_pairs(codes, splat_lane(x), false),
                           splat_short_of(scales, index));
}

INLINE vint add_dot_shorts(vint sum, vint shorts, const int16_t *x)
{
    return add_short_pairs(sum, shorts, splat_lane(x));
}

INLINE vint tile_pairs(vint pairs)
{
    return pairs;
}

INLINE vint add_pair(vint sum, vint pairs, const int16_t *x, size_t pair)
{
    return add_short_pairs(sum, pairs, splat_word_at(x + 2 * pair));
}

#ifdef HAS_VNNI

#define ROUNDED_TYPES(X) X(F16) X(BF16)

INLINE int tile_offset(layout l)
{
    return l.largest_code ? l.offset : 128;
}

INLINE vint tile_codes(vint codes, layout l)
{
    return l.largest_code ? codes : (vint)((vbyte)codes ^ 0x80);
}

INLINE vint tile_scales(vint pairs, bool second)
{
    return (second ? pairs : (vint)((vuint)pairs << 16)) >> 16;
}

INLINE vint add_scaled_part(vint sum, vint part, vint scales)
{
    return sum + part * scales;
}

INLINE vint fastest_step(vint sum, vint a, vint b)
{
    return add_byte_quads(sum, a, b);
}

#else

/* Signed bytes take as many multiplications here as 16-bit numbers do, and more float steps. */
#define ROUNDED_TYPES(X) X(F16) X(BF16) X(Q8_0)

INLINE int tile_offset(layout l)
{
    return l.offset;
}

INLINE vint tile_codes(vint codes, layout l)
{
    (void)l;
    return codes;
}

INLINE vint tile_scales(vint pairs, bool second)
{
    const vuint one = second ? (vuint)pairs >> 16 : (vuint)pairs & 0xFFFF;
    return (vint)(one | one << 16);
}

INLINE size_t steps_per_part(layout l)
{
    const int largest_step = 2 * 127 * (l.largest_code ? l.largest_code : 128);
    return jn_min(l.group / 4, (size_t)(INT16_MAX / largest_step));
}

INLINE vint step(vint part, vint codes, const int8_t *x, size_t quad, layout l)
{
    return add_shorts(part, byte_pairs(codes, splat_word_at(x + 4 * quad), !l.largest_code));
}

INLINE vint add_part(vint sum, vint part)
{
    return add_short_pairs(sum, part, splat_int(0x00010001));
}

INLINE vint add_scaled_part(vint sum, vint part, vint scales)
{
    return add_short_pairs(sum, part, scales);
}

INLINE vint fastest_step(vint sum, vint a, vint b)
{
    return add_shorts(sum, byte_pairs(a, b, false));
}

#endif
#endif
