/* The values inside a tensor, in plain C. */
#ifndef JN_FORMATS_BLOCKS_H
#define JN_FORMATS_BLOCKS_H

#include "formats/tensor_type.h"

#include <stddef.h>

/* Any quantised block, of 32 or 256 values:
 * value i = d * scales[i / 16] * codes[i] + m * mins[i / 16]. */
typedef struct jn_block {
    float d;
    float m;
    int8_t scales[16];
    int8_t mins[16];
    int8_t codes[256];
} jn_block;

/* The 16 values that the codes of IQ4_NL and IQ4_XS stand for. */
#define JN_IQ4_VALUES {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}

void jn_block_unpack(jn_block *out, jn_type type, const uint8_t *bytes);

/* Converts `n` values, which are whole blocks, of any type. `bytes` need not be aligned. */
void jn_dequantize(float *out, jn_type type, const uint8_t *bytes, size_t n);

float jn_half_to_float(uint16_t half);
uint16_t jn_float_to_half(float value); /* to nearest, ties to even */

#endif
