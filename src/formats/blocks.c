#include "formats/blocks.h"

#include <math.h>
#include <string.h>

static const int8_t IQ4_VALUES[16] = JN_IQ4_VALUES;

static float float_from_bits(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float jn_half_to_float(uint16_t half)
{
    const uint32_t rest = half & 0x7FFFU;
    float size = (float)rest * 0x1p-24F;
    if (rest >= 0x400) {
        size = float_from_bits((rest << 13) + ((rest >= 0x7C00 ? 224U : 112U) << 23));
    }
    return half & 0x8000 ? -size : size;
}

uint16_t jn_float_to_half(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    const uint32_t sign = (bits >> 16) & 0x8000;
    const float size = fabsf(value);
    if (isnan(value) || size >= 65520.0F) {
        return (uint16_t)(sign | (isnan(value) ? 0x7E00 : 0x7C00));
    }
    if (size < 0x1p-14F) {
        return (uint16_t)(sign | (uint32_t)lrintf(size * 0x1p24F));
    }
    const uint32_t rebiased = (bits & 0x7FFFFFFF) - (112U << 23);
    return (uint16_t)(sign | (rebiased + 0xFFF + ((rebiased >> 13) & 1)) >> 13);
}

static uint16_t u16_at(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

static float half_at(const uint8_t *bytes)
{
    return jn_half_to_float(u16_at(bytes));
}

static int field(unsigned bits, unsigned first, unsigned width)
{
    return (int)((bits >> first) & ((1U << width) - 1));
}

/* The low nibbles of `run` bytes come first, then their high ones, then the next run's. */
static int nibble(const uint8_t *bytes, unsigned i, unsigned run)
{
    return field(bytes[i / (2 * run) * run + i % run], i / run % 2 * 4, 4);
}

static int two_bits(const uint8_t *bytes, unsigned i)
{
    return field(bytes[i / 128 * 32 + i % 32], i % 128 / 32 * 2, 2);
}

static int top_bit(const uint8_t *bytes, unsigned i)
{
    return field(bytes[i % 32], i / 32, 1);
}

static int narrow_code(jn_type type, const uint8_t *b, unsigned i)
{
    switch (type) {
    case JN_Q4_0:
        return nibble(b + 2, i, 16) - 8;
    case JN_Q4_1:
        return nibble(b + 4, i, 16);
    case JN_Q5_0:
        return nibble(b + 6, i, 16) + 16 * field(b[2 + i / 8], i % 8, 1) - 16;
    case JN_Q5_1:
        return nibble(b + 8, i, 16) + 16 * field(b[4 + i / 8], i % 8, 1);
    case JN_IQ4_NL:
        return IQ4_VALUES[nibble(b + 2, i, 16)];
    default:
        return (int8_t)b[2 + i];
    }
}

static void unpack_narrow(jn_block *out, jn_type type, const uint8_t *b)
{
    const bool has_min = type == JN_Q4_1 || type == JN_Q5_1;
    out->d = half_at(b);
    out->m = has_min ? half_at(b + 2) : 0;
    out->scales[0] = out->scales[1] = 1;
    out->mins[0] = out->mins[1] = (int8_t)has_min;
    for (unsigned i = 0; i < 32; i++) {
        out->codes[i] = (int8_t)narrow_code(type, b, i);
    }
}

static void unpack_q2_k(jn_block *out, const uint8_t *b)
{
    out->d = half_at(b + 80);
    out->m = -half_at(b + 82);
    for (unsigned g = 0; g < 16; g++) {
        out->scales[g] = (int8_t)field(b[g], 0, 4);
        out->mins[g] = (int8_t)field(b[g], 4, 4);
    }
    for (unsigned i = 0; i < 256; i++) {
        out->codes[i] = (int8_t)two_bits(b + 16, i);
    }
}

static void unpack_q3_k(jn_block *out, const uint8_t *b)
{
    out->d = half_at(b + 108);
    for (unsigned g = 0; g < 16; g++) {
        out->scales[g] =
            (int8_t)(nibble(b + 96, g, 8) + 16 * field(b[104 + g % 4], g / 4 * 2, 2) - 32);
    }
    for (unsigned i = 0; i < 256; i++) {
        out->codes[i] = (int8_t)(two_bits(b + 32, i) + 4 * top_bit(b, i) - 4);
    }
}

static void unpack_q4_k_or_q5_k(jn_block *out, bool five, const uint8_t *b)
{
    const uint8_t *packed = b + 4;
    out->d = half_at(b);
    out->m = -half_at(b + 2);
    for (unsigned g = 0; g < 16; g++) {
        const unsigned j = g / 2;
        out->scales[g] =
            (int8_t)(j < 4 ? field(packed[j], 0, 6)
                           : field(packed[j + 4], 0, 4) + 16 * field(packed[j - 4], 6, 2));
        out->mins[g] = (int8_t)(j < 4 ? field(packed[j + 4], 0, 6)
                                      : field(packed[j + 4], 4, 4) + 16 * field(packed[j], 6, 2));
    }
    for (unsigned i = 0; i < 256; i++) {
        out->codes[i] = (int8_t)(five ? nibble(b + 48, i, 32) + 16 * top_bit(b + 16, i)
                                      : nibble(b + 16, i, 32));
    }
}

static void unpack_q6_k(jn_block *out, const uint8_t *b)
{
    out->d = half_at(b + 208);
    memcpy(out->scales, b + 192, 16);
    for (unsigned i = 0; i < 256; i++) {
        out->codes[i] = (int8_t)(nibble(b, i, 64) + 16 * two_bits(b + 128, i) - 32);
    }
}

static void unpack_iq4_xs(jn_block *out, const uint8_t *b)
{
    out->d = half_at(b);
    for (unsigned g = 0; g < 16; g++) {
        out->scales[g] =
            (int8_t)(nibble(b + 4, g / 2, 1) + 16 * field(u16_at(b + 2), g / 2 * 2, 2) - 32);
    }
    for (unsigned i = 0; i < 256; i++) {
        out->codes[i] = IQ4_VALUES[nibble(b + 8, i, 16)];
    }
}

void jn_block_unpack(jn_block *out, jn_type type, const uint8_t *bytes)
{
    *out = (jn_block){0};
    switch (type) {
    case JN_Q2_K:
        unpack_q2_k(out, bytes);
        break;
    case JN_Q3_K:
        unpack_q3_k(out, bytes);
        break;
    case JN_Q4_K:
    case JN_Q5_K:
        unpack_q4_k_or_q5_k(out, type == JN_Q5_K, bytes);
        break;
    case JN_Q6_K:
        unpack_q6_k(out, bytes);
        break;
    case JN_IQ4_XS:
        unpack_iq4_xs(out, bytes);
        break;
    default:
        unpack_narrow(out, type, bytes);
    }
}

void jn_dequantize(float *out, jn_type type, const uint8_t *bytes, size_t n)
{
    const jn_type_info *info = jn_type_find(type);
    if (type == JN_F32) {
        memcpy(out, bytes, n * sizeof *out);
        return;
    }
    if (info->block_values == 1) {
        for (size_t i = 0; i < n; i++) {
            const uint16_t bits = u16_at(bytes + 2 * i);
            out[i] =
                type == JN_F16 ? jn_half_to_float(bits) : float_from_bits((uint32_t)bits << 16);
        }
        return;
    }
    for (size_t done = 0; done < n; done += info->block_values, bytes += info->block_bytes) {
        jn_block block;
        jn_block_unpack(&block, type, bytes);
        for (size_t i = 0; i < info->block_values; i++) {
            const size_t g = i / 16;
            out[done + i] = block.d * (float)block.scales[g] * (float)block.codes[i] +
                            block.m * (float)block.mins[g];
        }
    }
}
