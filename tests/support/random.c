#include "support/random.h"

#include "formats/blocks.h"

#include <string.h>

static uint64_t state = 1;

void random_seed(uint64_t seed)
{
    state = seed;
}

uint32_t random_bits(void)
{
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(state >> 32);
}

size_t random_below(size_t n)
{
    return (size_t)(((uint64_t)random_bits() * n) >> 32);
}

float random_float(void)
{
    return (float)(random_bits() >> 8) * 0x1p-23F - 1.0F;
}

void random_floats(float *out, size_t n, float size)
{
    for (size_t i = 0; i < n; i++) {
        out[i] = size * random_float();
    }
}

void random_factors(void *blocks, jn_type type, size_t n, float size)
{
    /* Where the factors are, how many there are, and about how large they multiply. */
    static const struct {
        size_t at, count;
        float typical;
    } factors[JN_TYPE_LIMIT] = {
        [JN_Q4_0] = {0, 1, 8},    [JN_Q4_1] = {0, 2, 15},     [JN_Q5_0] = {0, 1, 16},
        [JN_Q5_1] = {0, 2, 31},   [JN_Q8_0] = {0, 1, 127},    [JN_IQ4_NL] = {0, 1, 100},
        [JN_Q2_K] = {80, 2, 30},  [JN_Q3_K] = {108, 1, 80},   [JN_Q4_K] = {0, 2, 500},
        [JN_Q5_K] = {0, 2, 1000}, [JN_Q6_K] = {208, 1, 2400}, [JN_IQ4_XS] = {0, 1, 2000},
    };
    const jn_type_info *info = jn_type_find(type);
    for (size_t block = 0; block < n / info->block_values; block++) {
        for (size_t i = 0; i < factors[type].count; i++) {
            const uint16_t half = jn_float_to_half(random_float() * size / factors[type].typical);
            memcpy((uint8_t *)blocks + block * info->block_bytes + factors[type].at + 2 * i, &half,
                   2);
        }
    }
}

void random_weights(void *out, jn_type type, size_t n, float size)
{
    const jn_type_info *info = jn_type_find(type);
    uint8_t *bytes = out;
    if (info->block_values > 1) {
        for (size_t i = 0; i < n / info->block_values * info->block_bytes; i++) {
            bytes[i] = (uint8_t)(random_bits() >> 24);
        }
        random_factors(out, type, n, size);
        return;
    }
    for (size_t i = 0; i < n; i++, bytes += info->block_bytes) {
        const float value = size * random_float();
        const uint16_t half = jn_float_to_half(value);
        memcpy(bytes,
               type == JN_F16 ? (const void *)&half
                              : (const uint8_t *)&value + 4 - info->block_bytes,
               info->block_bytes);
    }
}
