/* What every shader starts with. None uses subgroups, or types of fewer than 32 bits. */
#extension GL_EXT_control_flow_attributes : require

#define READS(index, type, name) \
    layout(binding = index, std430) readonly buffer name##_block { type name[]; }
#define WRITES(index, type, name) \
    layout(binding = index, std430) buffer name##_block { type name[]; }

/* The first push constants: for each binding, the byte at which its operand starts, and the bytes
 * from one of its rows to the next. The rest are jn_vk_work's arguments, in order. */
#define VIEWS uint start[8]; uint stride[8]
#define HAS(index) (start[index] != ~0u)
#define ROW(index, row) ((start[index] + (row) * stride[index]) / 4) /* in words */

#define THREAD gl_LocalInvocationID.x

uint round_up(uint n, uint unit)
{
    return (n + unit - 1) / unit * unit;
}

float sigmoid(float x)
{
    return x < -80.0 ? 0.0 : 1.0 / (1.0 + exp(-x));
}

/* Unlike clamp(), it keeps a NaN. */
float clip(float x, float low, float high)
{
    return x < low ? low : x > high ? high : x;
}

/* A driver may pack by truncation, so the bits that it drops are rounded away first. */
uint to_halves(vec2 x)
{
    const uvec2 bits = floatBitsToUint(x);
    const vec2 rounded = uintBitsToFloat((bits + 0xFFFu + (bits >> 13 & 1u)) & ~0x1FFFu);
    return packHalf2x16(mix(rounded, x, isnan(x)));
}

vec4 from_halves(uvec2 words)
{
    return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
}

uvec4 bytes_of(uint word)
{
    return uvec4(word, word >> 8, word >> 16, word >> 24) & 255u;
}
