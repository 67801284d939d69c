#include "backends/npu/channels.h"

#include "base/error.h"
#include "formats/blocks.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

/* Sizes are ordered as their bits are, with NaN above them all. */
static float largest_size(const float *values, size_t n)
{
    int32_t largest = 0;
    for (size_t i = 0; i < n; i++) {
        int32_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        bits &= INT32_MAX;
        largest = bits > largest ? bits : largest;
    }
    float size = 0;
    memcpy(&size, &largest, sizeof size);
    return size;
}

junco_status jn_round_channels(const jn_matrix *matrix, int8_t *codes, float *scales,
                               junco_error *error)
{
    const size_t n = matrix->n_columns;
    float *values = malloc(n * sizeof *values);
    if (!values) {
        return jn_fail_memory(error, "a row of weights");
    }
    for (size_t row = 0; row < matrix->n_rows; row++) {
        jn_dequantize(values, matrix->type, matrix->data + row * matrix->row_bytes, n);
        const float largest = largest_size(values, n);
        if (!(largest <= FLT_MAX)) {
            free(values);
            return jn_fail(error, JUNCO_ERR_FORMAT,
                           "row %zu of a matrix has a weight that is not finite; the model file "
                           "is damaged, so fetch it again",
                           row);
        }
        scales[row] = largest > 127 * FLT_MIN ? largest / 127 : 1;
        const float inverse = 1 / scales[row];
        for (size_t i = 0; i < n; i++) { /* rounds by truncating a positive number */
            codes[row * n + i] = (int8_t)((int32_t)(values[i] * inverse + 128.5f) - 128);
        }
    }
    free(values);
    return JUNCO_OK;
}

jn_graph_sizes jn_graph_sizes_of(const jn_graph *graph)
{
    jn_graph_sizes sizes = {0};
    for (size_t i = 0; i < graph->n_matrices; i++) {
        sizes.n_weights += (uint64_t)graph->matrices[i].n_rows * graph->matrices[i].n_columns;
        sizes.n_rows += graph->matrices[i].n_rows;
    }
    return sizes;
}
