/* Every tensor type, read from binding 1 in the file's layout.
 *
 * A row is read in units of 32 values: two runs of 16, GAP columns apart, which are those that
 * share their bytes. */
layout(constant_id = 0) const uint TYPE = 0;
layout(constant_id = 1) const uint ALIGNMENT = 2; /* of rows and blocks: 2, 4 or 16 */

const uint F32 = 0, F16 = 1, Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q5_1 = 7, Q8_0 = 8, Q2_K = 10, Q3_K = 11,
           Q4_K = 12, Q5_K = 13, Q6_K = 14, IQ4_NL = 20, IQ4_XS = 23, BF16 = 30;
const uint GAP = TYPE == Q6_K ? 64 : TYPE >= Q2_K && TYPE <= Q5_K ? 32 : 16;
const uint ONES = 0x01010101u, NIBBLES = 15 * ONES;

READS(1, uint, words);
READS(1, uvec4, quads);

uint first_column(uint unit)
{
    return unit / (GAP / 16) * 2 * GAP + unit % (GAP / 16) * 16;
}

uint byte_at(uint at)
{
    return words[at / 4] >> at % 4 * 8 & 255u;
}

uint short_at(uint at)
{
    return words[at / 4] >> at % 4 * 8 & 65535u;
}

float half_at(uint at)
{
    return unpackHalf2x16(short_at(at)).x;
}

/* 16 bytes. With an alignment of 2 it reads no word past the one that holds the byte `last`. */
uvec4 load(uint at, uint last)
{
    if (ALIGNMENT == 16) {
        return quads[at / 16];
    }
    uvec4 i = at / 4 + uvec4(0, 1, 2, 3);
    i = ALIGNMENT == 4 ? i : min(i, last / 4);
    const uvec4 low = uvec4(words[i.x], words[i.y], words[i.z], words[i.w]);
    if (ALIGNMENT == 4) {
        return low;
    }
    const uvec4 high = uvec4(low.yzw, words[min(at + 15, last) / 4]);
    return at % 4 == 0 ? low : low >> 16 | high << 16;
}

uvec4 load(uint at)
{
    return load(at, at + 15);
}

/* Each run's codes, a byte each. A value is scale * code + offset. */
struct Codes {
    uvec4 runs[2];
    vec2 scale, offset;
};

Codes nibbles_at(uint at)
{
    const uvec4 both = load(at);
    return Codes(uvec4[2](both & NIBBLES, both >> 4 & NIBBLES), vec2(0), vec2(0));
}

Codes pairs_at(uint at, uint i)
{
    const uvec4 all = load(at + i / 128 * 32 + i % 32) >> i % 128 / 32 * 2;
    return Codes(uvec4[2](all & 3 * ONES, all >> 2 & 3 * ONES), vec2(0), vec2(0));
}

/* The lowest 16 bits, one to a byte. */
uvec4 spread_bits(uint bits)
{
    return (uvec4(bits) >> uvec4(0, 4, 8, 12) & 15u) * 0x00204081u & ONES;
}

Codes narrow_codes(uint row, uint unit)
{
    const bool has_min = TYPE == Q4_1 || TYPE == Q5_1;
    const bool has_fifth = TYPE == Q5_0 || TYPE == Q5_1;
    const uint header = (has_min ? 4 : 2) + (has_fifth ? 4 : 0);
    const uint b = row + unit * (TYPE == Q8_0 ? 34 : header + 16);
    Codes c;
    if (TYPE == Q8_0) {
        c.runs = uvec4[2](load(b + 2) ^ 128 * ONES, load(b + 18) ^ 128 * ONES);
    } else {
        c = nibbles_at(b + header);
    }
    if (has_fifth) {
        c.runs[0] |= spread_bits(short_at(b + header - 4)) << 4;
        c.runs[1] |= spread_bits(short_at(b + header - 2)) << 4;
    }
    c.scale = vec2(half_at(b));
    c.offset = c.scale * (TYPE == Q4_0 ? -8.0 : TYPE == Q5_0 ? -16.0 : -128.0);
    if (has_min) {
        c.offset = vec2(half_at(b + 2));
    }
    return c;
}

/* In these, `b` is the block and `i` the unit's first column in it. */
Codes q2_k_codes(uint b, uint i)
{
    Codes c = pairs_at(b + 16, i);
    const uvec2 both = uvec2(byte_at(b + i / 16), byte_at(b + i / 16 + 2));
    c.scale = half_at(b + 80) * vec2(both & 15u);
    c.offset = -half_at(b + 82) * vec2(both >> 4);
    return c;
}

Codes q3_k_codes(uint b, uint i)
{
    Codes c = pairs_at(b + 32, i);
    const uvec4 tops = load(b + i % 32) >> i / 32;
    c.runs[0] |= (tops & ONES) << 2;
    c.runs[1] |= (tops & 2 * ONES) << 1;
    const uvec2 g = i / 16 + uvec2(0, 2);
    const uvec2 low = uvec2(byte_at(b + 96 + g.x % 8), byte_at(b + 96 + g.y % 8)) >> g / 8 * 4;
    const uvec2 high = uvec2(byte_at(b + 104 + g.x % 4), byte_at(b + 104 + g.y % 4)) >> g / 4 * 2;
    c.scale = half_at(b + 108) * (vec2(low & 15u | (high & 3u) << 4) - 32.0);
    c.offset = -4.0 * c.scale;
    return c;
}

Codes q4_k_or_q5_k_codes(uint b, uint i)
{
    Codes c = nibbles_at(b + (TYPE == Q5_K ? 48 : 16) + i / 64 * 32 + i % 32);
    if (TYPE == Q5_K) {
        const uvec4 tops = load(b + 16 + i % 32) >> i / 32;
        c.runs[0] |= (tops & ONES) << 4;
        c.runs[1] |= (tops & 2 * ONES) << 3;
    }
    const uvec4 header = load(b);
    const uvec2 later = uvec2(header.w, header.w >> 4) & NIBBLES | header.yz >> 2 & 48 * ONES;
    const uvec2 sixes = (i < 128 ? header.yz : later) >> i % 128 / 32 * 8; /* scales, minimums */
    const vec2 d = unpackHalf2x16(header.x);
    c.scale = d.x * vec2(uvec2(sixes.x, sixes.x >> 8) & 63u);
    c.offset = -d.y * vec2(uvec2(sixes.y, sixes.y >> 8) & 63u);
    return c;
}

Codes q6_k_codes(uint b, uint i)
{
    Codes c = nibbles_at(b + i / 128 * 64 + i % 64);
    const uvec4 tops = load(b + 128 + i / 128 * 32 + i % 32) >> i % 128 / 32 * 2;
    c.runs[0] |= (tops & 3 * ONES) << 4;
    c.runs[1] |= tops & 48 * ONES;
    const uvec2 scales = uvec2(byte_at(b + 192 + i / 16), byte_at(b + 196 + i / 16));
    c.scale = half_at(b + 208) * (vec2(scales ^ 128u) - 128.0);
    c.offset = -32.0 * c.scale;
    return c;
}

Codes iq4_xs_codes(uint b, uint i)
{
    const uint j = i / 32;
    Codes c = nibbles_at(b + 8 + j * 16);
    const uint low = byte_at(b + 4 + j / 2) >> j % 2 * 4 & 15u;
    c.scale = vec2(half_at(b) * (float(low | (short_at(b + 2) >> 2 * j & 3u) << 4) - 32.0));
    c.offset = -128.0 * c.scale;
    return c;
}

/* JN_IQ4_VALUES plus 128, from four words, so that the table stays in registers. */
uvec4 iq4_values(uvec4 codes)
{
    const bvec4 is_odd = notEqual(codes & 4u, uvec4(0));
    const uvec4 low = mix(uvec4(0x3F2D1801u), uvec4(0x766A5D4Fu), is_odd);
    const uvec4 high = mix(uvec4(0xA6998D81u), uvec4(0xF1D9C5B5u), is_odd);
    return mix(low, high, greaterThan(codes, uvec4(7))) >> (codes & 3u) * 8 & 255u;
}

/* Only these types can end within a unit. Such rows take an alignment of 2, and end in zeros. */
void unpack_floats(uint row, uint unit, uint n_columns, out vec4 values[8])
{
    const uint size = TYPE == F32 ? 4 : 2;
    const uint last = row + n_columns * size - 1;
    [[unroll]] for (uint i = 0; i < 8; i += 2) {
        const uint at = row + (unit * 32 + i * 4) * size;
        const uvec4 w = load(at, last);
        if (TYPE == F32) {
            values[i] = uintBitsToFloat(w);
            values[i + 1] = uintBitsToFloat(load(at + 16, last));
        } else if (TYPE == F16) {
            values[i] = from_halves(w.xy);
            values[i + 1] = from_halves(w.zw);
        } else {
            values[i] = uintBitsToFloat(w.xxyy << uvec4(16, 0, 16, 0) & 0xFFFF0000u);
            values[i + 1] = uintBitsToFloat(w.zzww << uvec4(16, 0, 16, 0) & 0xFFFF0000u);
        }
    }
    if (ALIGNMENT == 2) {
        [[unroll]] for (uint i = 0; i < 8; i++) {
            const uvec4 columns = unit * 32 + i * 4 + uvec4(0, 1, 2, 3);
            values[i] = mix(vec4(0), values[i], lessThan(columns, uvec4(n_columns)));
        }
    }
}

/* `row` is the byte at which it starts. */
void unpack(uint row, uint unit, uint n_columns, out vec4 values[8])
{
    if (TYPE == F32 || TYPE == F16 || TYPE == BF16) {
        unpack_floats(row, unit, n_columns, values);
        return;
    }
    const uint block = unit / 8;
    const uint column = first_column(unit % 8);
    Codes c;
    if (TYPE == Q2_K) {
        c = q2_k_codes(row + block * 84, column);
    } else if (TYPE == Q3_K) {
        c = q3_k_codes(row + block * 110, column);
    } else if (TYPE == Q4_K || TYPE == Q5_K) {
        c = q4_k_or_q5_k_codes(row + block * (TYPE == Q4_K ? 144 : 176), column);
    } else if (TYPE == Q6_K) {
        c = q6_k_codes(row + block * 210, column);
    } else if (TYPE == IQ4_XS) {
        c = iq4_xs_codes(row + block * 136, column);
    } else {
        c = narrow_codes(row, unit);
    }
    [[unroll]] for (uint i = 0; i < 8; i++) {
        uvec4 codes = bytes_of(c.runs[i / 4][i % 4]);
        if (TYPE == IQ4_NL || TYPE == IQ4_XS) {
            codes = iq4_values(codes);
        }
        values[i] = vec4(codes) * c.scale[i / 4] + c.offset[i / 4];
    }
}
