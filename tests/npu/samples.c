#include "npu/samples.h"

#include "base/error.h"
#include "formats/blocks.h"
#include "platform/folder.h"
#include "support/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void *zeroed(size_t count, size_t item_size)
{
    void *memory = calloc(count * item_size + 1, 1);
    if (!memory) {
        abort();
    }
    return memory;
}

static jn_matrix random_matrix(jn_type type, size_t n_rows, size_t n_columns, bool has_bias)
{
    const jn_type_info *info = jn_type_find(type);
    const size_t row_bytes = n_columns / info->block_values * info->block_bytes;
    uint8_t *data = zeroed(n_rows, row_bytes);
    float *bias = has_bias ? zeroed(n_rows, sizeof *bias) : NULL;
    random_weights(data, type, n_rows * n_columns, 3 / sqrtf((float)n_columns));
    memset(data + row_bytes, 0, row_bytes); /* a row without a scale of its own */
    random_floats(bias, has_bias ? n_rows : 0, 1);
    return (jn_matrix){data, type, n_rows, n_columns, row_bytes, bias, NULL};
}

size_t sample_output_count(const sample *s, size_t output)
{
    return s->graph.n_tokens * jn_graph_output_width(&s->graph, output);
}

sample sample_create(sample_shape shape)
{
    sample s = {.graph = {.n_tokens = shape.n_tokens,
                          .curve = shape.curve,
                          .gate_gain = shape.gate_gain != 0 ? shape.gate_gain : 1,
                          .up_gain = shape.up_gain != 0 ? shape.up_gain : 1,
                          .digest = {random_bits(), random_bits(), random_bits(), random_bits()}}};
    jn_graph *g = &s.graph;
    if (jn_graph_is_mlp(g)) {
        g->matrices[g->n_matrices++] = random_matrix(shape.type, shape.rows[0], shape.width, false);
        g->matrices[g->n_matrices++] = random_matrix(shape.type, shape.rows[0], shape.width, false);
        g->matrices[g->n_matrices++] = random_matrix(shape.type, shape.width, shape.rows[0], false);
    }
    for (size_t i = 0; !jn_graph_is_mlp(g) && i < JN_GRAPH_MATRICES && shape.rows[i]; i++) {
        g->matrices[g->n_matrices++] = random_matrix(shape.type, shape.rows[i], shape.width, i % 2);
    }
    s.input = zeroed(shape.n_tokens * shape.width, sizeof(float));
    random_floats(s.input, shape.n_tokens * shape.width, 1);
    for (size_t i = 0; i < jn_graph_n_outputs(g); i++) {
        s.outputs[i] = zeroed(sample_output_count(&s, i), sizeof(float));
    }
    return s;
}

void sample_free(sample *s)
{
    for (size_t i = 0; i < JN_GRAPH_MATRICES; i++) {
        free((void *)s->graph.matrices[i].data);
        free((void *)s->graph.matrices[i].bias);
        free(s->outputs[i]);
    }
    free(s->input);
}

static double *product(const jn_matrix *m, const double *x, size_t n_tokens)
{
    double *out = zeroed(n_tokens * m->n_rows, sizeof *out);
    float *weights = zeroed(m->n_columns, sizeof *weights);
    for (size_t row = 0; row < m->n_rows; row++) {
        jn_dequantize(weights, m->type, m->data + row * m->row_bytes, m->n_columns);
        for (size_t t = 0; t < n_tokens; t++) {
            double sum = m->bias ? m->bias[row] : 0;
            for (size_t i = 0; i < m->n_columns; i++) {
                /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the widths agree */
                sum += weights[i] * x[t * m->n_columns + i];
            }
            out[t * m->n_rows + row] = sum;
        }
    }
    free(weights);
    return out;
}

static double curved(jn_curve curve, double g)
{
    return curve == JN_SILU ? g / (1 + exp(-g))
                            : g / 2 * (1 + tanh(sqrt(2 / M_PI) * (g + 0.044715 * g * g * g)));
}

double *sample_expected(const sample *s, size_t output)
{
    const jn_graph *g = &s->graph;
    const size_t n_inputs = g->n_tokens * g->matrices[0].n_columns;
    double *x = zeroed(n_inputs, sizeof *x);
    for (size_t i = 0; i < n_inputs; i++) {
        x[i] = s->input[i];
    }
    if (jn_graph_is_mlp(g)) {
        double *gate = product(&g->matrices[JN_GRAPH_GATE], x, g->n_tokens);
        double *up = product(&g->matrices[JN_GRAPH_UP], x, g->n_tokens);
        for (size_t i = 0; i < g->n_tokens * g->matrices[JN_GRAPH_GATE].n_rows; i++) {
            gate[i] = curved(g->curve, g->gate_gain * gate[i]) * g->up_gain * up[i];
        }
        free(up);
        free(x);
        x = gate;
    }
    double *y = product(&g->matrices[jn_graph_is_mlp(g) ? JN_GRAPH_DOWN : output], x, g->n_tokens);
    free(x);
    return y;
}

double sample_error(const sample *s)
{
    double worst = 0;
    for (size_t output = 0; output < jn_graph_n_outputs(&s->graph); output++) {
        double *expected = sample_expected(s, output);
        double difference = 0;
        double size = 0;
        for (size_t i = 0; i < sample_output_count(s, output); i++) {
            difference += pow(s->outputs[output][i] - expected[i], 2);
            size += pow(expected[i], 2);
        }
        free(expected);
        worst = isnan(difference / size) ? INFINITY : fmax(worst, sqrt(difference / size));
    }
    return worst;
}

static void require_file(void *user, const jn_folder_entry *entry)
{
    (void)user;
    if (entry->is_folder) {
        abort(); /* the folder must stay flat */
    }
}

junco_status sample_load(const sample *s, jn_npu *npu, jn_program **out, junco_error *error)
{
    char folder[] = "/tmp/junco-graph-XXXXXX";
    if (!mkdtemp(folder)) {
        abort();
    }
    jn_graph shapes = s->graph;
    for (size_t i = 0; i < shapes.n_matrices; i++) {
        shapes.matrices[i].data = NULL;
    }
    junco_status status = npu->table->compile(npu, &s->graph, folder, error);
    jn_folder_list(folder, require_file, NULL);
    if (status == JUNCO_OK) {
        status = npu->table->load(npu, &shapes, folder, out, error);
    }
    jn_folder_remove(folder);
    return status;
}

static void fill(void *user, float *input)
{
    const sample *s = user;
    memcpy(input, s->input, s->graph.n_tokens * s->graph.matrices[0].n_columns * sizeof *input);
}

static void take(void *user, size_t output, const float *values)
{
    const sample *s = user;
    memcpy(s->outputs[output], values, sample_output_count(s, output) * sizeof *values);
}

junco_status sample_run(sample *s, jn_npu *npu, jn_program *program, junco_error *error)
{
    for (size_t i = 0; i < jn_graph_n_outputs(&s->graph); i++) {
        memset(s->outputs[i], 0, sample_output_count(s, i) * sizeof(float));
    }
    return npu->table->run(npu, program, &(jn_exchange){fill, take, s}, error);
}

junco_status sample_try(sample *s, jn_npu *npu, junco_error *error)
{
    jn_program *program = NULL;
    JN_TRY(sample_load(s, npu, &program, error));
    const junco_status status = sample_run(s, npu, program, error);
    npu->table->unload(npu, program);
    return status;
}
