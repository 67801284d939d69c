/* An NPU computes in fp16, and overflows without a sign. These bounds hold for every input, since a
 * product is at most the length of its row times that of the input, and a norm fixes the latter. */
#include "runtime/offload/tasks.h"

#include "base/error.h"
#include "formats/blocks.h"

#include <math.h>
#include <stdlib.h>

enum { GROUP = 32 }; /* a route may add up this many inputs */

static const float LEAST_GAIN = 0x1p-12F; /* well clear of fp16's subnormal numbers */

typedef struct scratch {
    float *sizes, *scales, *offsets;
    int8_t *codes;
    double *hidden; /* bounds of an MLP's hidden values */
} scratch;

float jn_gain_for(double value)
{
    float gain = 1;
    for (int i = 0; i < 60 && value * gain > JN_FP16_BOUND; i++) {
        gain /= 2;
    }
    for (int i = 0; i < 60 && value > 0 && 2 * value * gain <= JN_FP16_BOUND; i++) {
        gain *= 2;
    }
    return gain;
}

/* A route may multiply by the codes and by the offsets apart. */
static void find_sizes(const scratch *s, const jn_matrix *m, size_t row)
{
    const size_t group = jn_coding_of(m->type).group;
    if (group == 0) {
        jn_dequantize(s->sizes, m->type, m->data + row * m->row_bytes, m->n_columns);
    } else {
        jn_row_codes(m, row, s->codes, s->scales, s->offsets);
    }
    for (size_t i = 0; i < m->n_columns; i++) {
        s->sizes[i] = group == 0 ? fabsf(s->sizes[i])
                                 : fabsf(s->scales[i / group] * (float)s->codes[i]) +
                                       fabsf(s->offsets[i / group]);
    }
}

/* Of the row times `factors`, which may be NULL. */
static double length_of(const scratch *s, const jn_matrix *m, size_t row, const float *factors)
{
    double squares = 0;
    find_sizes(s, m, row);
    for (size_t i = 0; i < m->n_columns; i++) {
        const double size = (double)s->sizes[i] * (factors ? factors[i] : 1);
        squares += size * size;
    }
    return sqrt(squares);
}

static junco_status bound_projections(jn_ranges *out, const jn_graph *graph, const scratch *s)
{
    double reach = sqrt(GROUP);
    for (const jn_matrix *m = graph->matrices; m < graph->matrices + graph->n_matrices; m++) {
        for (size_t row = 0; row < m->n_rows; row++) {
            reach = fmax(reach, length_of(s, m, row, NULL));
        }
    }
    *out = (jn_ranges){(float)reach, 1, 1, 1};
    return JUNCO_OK;
}

/* The curve needs the gate at its true size. All else is linear, and is scaled down. */
static junco_status bound_mlp(jn_ranges *out, const jn_graph *graph, jn_norm norm, const scratch *s,
                              junco_error *error)
{
    const jn_matrix *down = &graph->matrices[JN_GRAPH_DOWN];
    const double length = sqrt((double)down->n_rows);
    double gate = 0;
    double early = 0; /* the largest value before the hidden ones */
    double late = 0;  /* and from those on */
    for (size_t i = 0; i < down->n_rows; i++) {
        const double size = sqrt(GROUP) * length * fabsf(norm.weights[i]);
        early = size > early ? size : early; /* GCC 12 for Arm crashes on fmax() here */
    }
    for (size_t i = 0; i < down->n_columns; i++) {
        const double g = length * length_of(s, &graph->matrices[JN_GRAPH_GATE], i, norm.weights);
        const double u = length * length_of(s, &graph->matrices[JN_GRAPH_UP], i, norm.weights);
        s->hidden[i] = g * u;
        gate = fmax(gate, g);
        early = fmax(early, u);
        late = fmax(late, GROUP * g * u);
    }
    for (size_t row = 0; row < down->n_rows; row++) {
        double sum = 0;
        find_sizes(s, down, row);
        for (size_t i = 0; i < down->n_columns; i++) {
            sum += s->sizes[i] * s->hidden[i];
        }
        late = fmax(late, sum);
    }
    const float whole = jn_gain_for(fmax(fmax(early, late), JN_FP16_BOUND));
    const float input =
        (float)fmin((double)jn_gain_for(fmax(early, JN_FP16_BOUND)), whole / LEAST_GAIN);
    *out = (jn_ranges){0, input, 1 / input, whole / input};
    return gate <= JN_FP16_BOUND && input >= LEAST_GAIN
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                         "an MLP's values could reach %.1e, which no scaling brings within fp16's "
                         "range",
                         gate > JN_FP16_BOUND ? gate : fmax(early, late));
}

junco_status jn_ranges_find(jn_ranges *out, const jn_graph *graph, jn_norm norm, junco_error *error)
{
    const size_t n =
        jn_max(graph->matrices->n_columns, graph->matrices[graph->n_matrices - 1].n_columns);
    double *memory = calloc(n, sizeof(double) + 3 * sizeof(float) + 1);
    if (!memory) {
        return jn_fail_memory(error, "a graph's weights");
    }
    float *floats = (float *)(memory + n);
    const scratch s = {floats, floats + n, floats + 2 * n, (int8_t *)(floats + 3 * n), memory};
    const junco_status status = jn_graph_is_mlp(graph) ? bound_mlp(out, graph, norm, &s, error)
                                                       : bound_projections(out, graph, &s);
    free(memory);
    return status;
}
