#include "backends/npu/graph.h"

#include "formats/blocks.h"

jn_coding jn_coding_of(jn_type type)
{
    static const jn_coding codings[JN_TYPE_LIMIT] = {
        [JN_Q4_0] = {4, 32, false}, [JN_Q4_1] = {4, 32, true},    [JN_Q5_0] = {8, 32, false},
        [JN_Q5_1] = {8, 32, true},  [JN_Q8_0] = {8, 32, false},   [JN_Q2_K] = {4, 16, true},
        [JN_Q3_K] = {4, 16, false}, [JN_Q4_K] = {4, 32, true},    [JN_Q5_K] = {8, 32, true},
        [JN_Q6_K] = {8, 16, false}, [JN_IQ4_NL] = {8, 32, false}, [JN_IQ4_XS] = {8, 32, false}};
    return codings[type];
}

void jn_row_codes(const jn_matrix *matrix, size_t row, int8_t *codes, float *scales, float *offsets)
{
    static const int8_t middles[JN_TYPE_LIMIT] = {
        [JN_Q4_1] = 8, [JN_Q5_1] = 16, [JN_Q2_K] = 2, [JN_Q4_K] = 8, [JN_Q5_K] = 16};
    const jn_type_info *type = jn_type_find(matrix->type);
    const size_t group = jn_coding_of(matrix->type).group;
    const int8_t middle = middles[matrix->type];
    const uint8_t *bytes = matrix->data + row * matrix->row_bytes;
    for (size_t at = 0; at < matrix->n_columns; at += type->block_values) {
        jn_block b;
        jn_block_unpack(&b, matrix->type, bytes);
        bytes += type->block_bytes;
        for (size_t i = 0; i < type->block_values; i++) {
            codes[at + i] = (int8_t)(b.codes[i] - middle);
        }
        for (size_t i = 0; i < type->block_values / 16; i += group / 16) {
            const float scale = b.d * (float)b.scales[i];
            *scales++ = scale;
            *offsets++ = scale * (float)middle + b.m * (float)b.mins[i];
        }
    }
}
