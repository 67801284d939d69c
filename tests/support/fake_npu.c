#include "support/fake_npu.h"

#include "base/error.h"
#include "formats/blocks.h"
#include "platform/clock.h"
#include "platform/folder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

fake_npu fake_npus[JN_N_DEVICES];
size_t fake_graph_bytes;

typedef struct route {
    jn_npu npu;
    fake_npu *fake;
} route;

/* Its weights come from the compiled file alone, so a damaged one would show. */
struct jn_program {
    jn_graph graph;
    jn_bytes weights; /* each matrix's, as floats */
};

static fake_npu *fake_of(jn_npu *npu)
{
    return ((route *)npu)->fake;
}

static size_t count_weights(const jn_graph *graph, size_t n_matrices)
{
    size_t n = 0;
    for (size_t i = 0; i < n_matrices; i++) {
        n += graph->matrices[i].n_rows * graph->matrices[i].n_columns;
    }
    return n;
}

static junco_status compile(jn_npu *npu, const jn_graph *graph, const char *folder,
                            junco_error *error)
{
    fake_npu *fake = fake_of(npu);
    while (fake->stalls) {
        jn_clock_sleep(0.001);
    }
    if (fake->refuses_mlps && jn_graph_is_mlp(graph)) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED, "it does not take FakeMul");
    }
    const size_t n = count_weights(graph, graph->n_matrices);
    float *weights = calloc(n + 1, sizeof *weights);
    for (size_t i = 0; weights && i < graph->n_matrices; i++) {
        const jn_matrix *m = &graph->matrices[i];
        jn_dequantize(weights + count_weights(graph, i), m->type, m->data,
                      m->n_rows * m->n_columns);
    }
    fake->n_compiles++;
    const junco_status status =
        weights ? jn_folder_write(folder, "graph", weights, n * sizeof *weights, error)
                : jn_fail_memory(error, "the fake");
    free(weights);
    return status;
}

static void unload(jn_npu *npu, jn_program *program)
{
    fake_of(npu)->n_programs--;
    free(program->weights.items);
    free(program);
}

static junco_status load(jn_npu *npu, const jn_graph *graph, const char *folder, jn_program **out,
                         junco_error *error)
{
    const fake_npu *fake = fake_of(npu);
    if (fake->n_most_programs && fake->n_programs == fake->n_most_programs) {
        return jn_fail(error, JUNCO_ERR_IO, "the fake DSP is full");
    }
    jn_program *program = calloc(1, sizeof *program);
    if (!program) {
        return jn_fail_memory(error, "the fake");
    }
    program->graph = *graph;
    fake_of(npu)->n_programs++;
    const junco_status status = jn_folder_read(folder, "graph", &program->weights, error);
    *out = status == JUNCO_OK ? program : NULL;
    if (status != JUNCO_OK) {
        unload(npu, program);
    }
    return status;
}

static float narrow(fake_npu *fake, float value)
{
    if (fabsf(value) > 65504) {
        fake->n_overflows++;
        return 65504;
    }
    return jn_half_to_float(jn_float_to_half(value));
}

/* The sums are in eight lanes, for the compiler to vectorise. */
static void multiply(fake_npu *fake, float *out, const jn_program *program, size_t index,
                     const float *x)
{
    const jn_matrix *m = &program->graph.matrices[index];
    const void *weights = program->weights.items;
    const float *row = (const float *)weights + count_weights(&program->graph, index);
    /* NOLINTBEGIN(clang-analyzer-security.ArrayBound): run() makes room for the widest matrix. */
    for (size_t r = 0; r < m->n_rows; r++, row += m->n_columns) {
        float lanes[8] = {0};
        for (size_t i = 0; i < m->n_columns; i += 8) {
            for (size_t j = 0; j < 8; j++) {
                lanes[j] += row[i + j] * x[i + j];
            }
        }
        out[r] = narrow(fake, lanes[0] + lanes[1] + lanes[2] + lanes[3] + lanes[4] + lanes[5] +
                                  lanes[6] + lanes[7]);
    }
    /* NOLINTEND(clang-analyzer-security.ArrayBound) */
}

static void feed_forward(fake_npu *fake, float *out, const jn_program *program, const float *x,
                         float *scratch)
{
    const jn_graph *graph = &program->graph;
    const size_t width = graph->matrices->n_rows;
    multiply(fake, scratch, program, JN_GRAPH_GATE, x);
    multiply(fake, scratch + width, program, JN_GRAPH_UP, x);
    for (size_t i = 0; i < width; i++) {
        const float g = narrow(fake, scratch[i] * graph->gate_gain);
        const float z = graph->curve == JN_SILU ? g : 1.5957691F * (g + 0.044715F * g * g * g);
        scratch[i] =
            narrow(fake, g / (1 + expf(-z)) * narrow(fake, scratch[width + i] * graph->up_gain));
    }
    multiply(fake, out, program, JN_GRAPH_DOWN, scratch);
}

static junco_status run(jn_npu *npu, jn_program *program, const jn_exchange *exchange,
                        junco_error *error)
{
    fake_npu *fake = fake_of(npu);
    const jn_graph *graph = &program->graph;
    const size_t n_inputs = graph->matrices->n_columns;
    const size_t index = ++fake->n_runs;
    const bool fails = index == fake->failing_run;
    if (fake->on_run) {
        fake->on_run(index);
    }
    size_t widest = 0;
    for (size_t i = 0; i < graph->n_matrices; i++) {
        widest = jn_max(widest, graph->matrices[i].n_rows);
    }
    float *x = fails && !fake->gives_nan
                   ? NULL
                   : calloc(graph->n_tokens * (n_inputs + widest) + 2 * widest + 1, sizeof *x);
    if (!x) {
        return jn_fail(error, JUNCO_ERR_PLACEMENT, "the fake DSP was reset");
    }
    float *y = x + graph->n_tokens * n_inputs;
    exchange->fill(exchange->user, x);
    for (size_t i = 0; i < graph->n_tokens * n_inputs; i++) {
        x[i] = narrow(fake, fake->is_wrong ? x[i] / 2 : x[i]);
    }
    for (size_t i = 0; i < jn_graph_n_outputs(graph); i++) {
        for (size_t t = 0; t < graph->n_tokens; t++) {
            float *out = y + t * jn_graph_output_width(graph, i);
            if (jn_graph_is_mlp(graph)) {
                feed_forward(fake, out, program, x + t * n_inputs, y + graph->n_tokens * widest);
            } else {
                multiply(fake, out, program, i, x + t * n_inputs);
            }
        }
        *y = fails ? NAN : *y;
        exchange->take(exchange->user, i, y);
    }
    free(x);
    return JUNCO_OK;
}

static void close_route(jn_npu *npu)
{
    fake_of(npu)->n_closes++;
    free(npu);
}

static junco_status open_as(fake_npu *fake, jn_npu **out, junco_error *error)
{
    static const jn_npu_table table = {compile, load, run, unload, close_route};
    route *r = fake->is_present ? malloc(sizeof *r) : NULL;
    if (!r) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED, "the fake's library is missing");
    }
    *r = (route){{&table, "fake", fake->version ? fake->version : "1", fake->is_emulated, true},
                 fake};
    fake->n_opens++;
    *out = &r->npu;
    return JUNCO_OK;
}

#define OPENER(name, id)                                                                           \
    static junco_status name(jn_npu **out, const jn_device_options *options, bool is_named,        \
                             junco_error *error)                                                   \
    {                                                                                              \
        (void)options;                                                                             \
        (void)is_named;                                                                            \
        return open_as(&fake_npus[id], out, error);                                                \
    }

OPENER(open_qnn, JN_ON_QNN)
OPENER(open_litert, JN_ON_LITERT)
OPENER(open_nnapi, JN_ON_NNAPI)

static uint64_t fingerprint(const jn_device_options *options)
{
    (void)options;
    return 0;
}

static jn_npu_costs costs(const jn_graph *graph)
{
    const uint64_t bytes = count_weights(graph, graph->n_matrices) * sizeof(float);
    return (jn_npu_costs){bytes, bytes, FAKE_COMPILING_FACTOR * bytes};
}

/* The linker finds these before the library's. */
const jn_npu_kind *jn_npu_kind_of(jn_device_id id)
{
    static const jn_npu_kind kinds[] = {{open_qnn, fingerprint, costs, 1 << 20},
                                        {open_litert, fingerprint, costs, 1 << 20},
                                        {open_nnapi, fingerprint, costs, 1 << 20}};
    return &kinds[id - JN_ON_QNN];
}

size_t jn_npu_graph_bytes(void)
{
    return fake_graph_bytes;
}
