#include "backends/npu/nnapi_model.h"

#include "backends/npu/channels.h"
#include "base/error.h"
#include "base/sizes.h"

#include <string.h>

/* NNAPI's codes for operands, operations and fused activations. */
enum { SCALAR_INT32 = 1, FLOAT32 = 3, INT8_PER_CHANNEL = 11 };
enum { ADD = 0, DEQUANTIZE = 6, FULLY_CONNECTED = 9, LOGISTIC = 14, MUL = 18 };
enum { AS_IT_IS = 0, CLAMPED_TO_ONE = 2 };

typedef struct offsets {
    size_t codes, scales, bias, end;
} offsets;

static offsets offsets_of(const jn_graph *graph, size_t matrix)
{
    offsets at = {0};
    for (size_t i = 0; i <= matrix; i++) {
        const jn_matrix *m = &graph->matrices[i];
        const size_t vector_bytes = jn_round_up(m->n_rows * sizeof(float), JN_NN_ALIGNMENT);
        at.codes = at.end;
        at.scales = at.codes + jn_round_up(m->n_rows * m->n_columns, JN_NN_ALIGNMENT);
        at.bias = at.scales + vector_bytes;
        at.end = at.bias + vector_bytes;
    }
    return at;
}

size_t jn_nn_constants_bytes(const jn_graph *graph)
{
    return offsets_of(graph, graph->n_matrices - 1).end;
}

junco_status jn_nn_pack(const jn_graph *graph, uint8_t *zeroed, junco_error *error)
{
    for (size_t i = 0; i < graph->n_matrices; i++) {
        const jn_matrix *m = &graph->matrices[i];
        const offsets at = offsets_of(graph, i);
        JN_TRY(jn_round_channels(m, (int8_t *)(zeroed + at.codes), (float *)(zeroed + at.scales),
                                 error));
        if (m->bias) {
            memcpy(zeroed + at.bias, m->bias, m->n_rows * sizeof(float));
        }
    }
    return JUNCO_OK;
}

/* It keeps the first failure, so that a model reads as its formula. */
typedef struct builder {
    const jn_nn_api *api;
    const jn_graph *graph;
    const uint8_t *constants;
    const jn_nn_memory *memory;
    jn_nn_graph *out;
    uint32_t n_operands;
    int result;
} builder;

static void keep(builder *b, int result)
{
    b->result = b->result ? b->result : result;
}

static uint32_t operand(builder *b, int32_t type, uint32_t rank, size_t first, size_t second)
{
    const uint32_t dimensions[] = {(uint32_t)first, (uint32_t)second};
    const jn_nn_operand shape = {
        .type = type, .rank = rank, .dimensions = rank ? dimensions : NULL};
    keep(b, b->api->add_operand(b->out->model, &shape));
    return b->n_operands++;
}

static uint32_t number(builder *b, float value)
{
    const uint32_t index = operand(b, FLOAT32, 1, 1, 0);
    keep(b, b->api->set_value(b->out->model, (int32_t)index, &value, sizeof value));
    return index;
}

static uint32_t activation(builder *b, int32_t code)
{
    const uint32_t index = operand(b, SCALAR_INT32, 0, 0, 0);
    keep(b, b->api->set_value(b->out->model, (int32_t)index, &code, sizeof code));
    return index;
}

static uint32_t operation(builder *b, int32_t code, const uint32_t *inputs, uint32_t n_inputs,
                          size_t n_rows, size_t width)
{
    static const char *const names[] = {[ADD] = "ADD",
                                        [DEQUANTIZE] = "DEQUANTIZE",
                                        [FULLY_CONNECTED] = "FULLY_CONNECTED",
                                        [LOGISTIC] = "LOGISTIC",
                                        [MUL] = "MUL"};
    const uint32_t output = operand(b, FLOAT32, 2, n_rows, width);
    keep(b, b->api->add_operation(b->out->model, code, n_inputs, inputs, 1, &output));
    b->out->operations[b->out->n_operations++] = names[code];
    return output;
}

static uint32_t product(builder *b, uint32_t x, size_t matrix)
{
    const jn_matrix *m = &b->graph->matrices[matrix];
    const offsets at = offsets_of(b->graph, matrix);
    const jn_nn_channels channels = {0, (uint32_t)m->n_rows,
                                     (const float *)(b->constants + at.scales)};
    jn_nn_model *model = b->out->model;

    const uint32_t codes = operand(b, INT8_PER_CHANNEL, 2, m->n_rows, m->n_columns);
    keep(b, b->api->set_channels(model, (int32_t)codes, &channels));
    keep(b, b->api->set_value_from_memory(model, (int32_t)codes, b->memory, at.codes,
                                          m->n_rows * m->n_columns));
    const uint32_t bias = operand(b, FLOAT32, 1, m->n_rows, 0);
    keep(b, b->api->set_value_from_memory(model, (int32_t)bias, b->memory, at.bias,
                                          m->n_rows * sizeof(float)));
    const uint32_t weights = operation(b, DEQUANTIZE, &codes, 1, m->n_rows, m->n_columns);
    const uint32_t inputs[] = {x, weights, bias, activation(b, AS_IT_IS)};
    return operation(b, FULLY_CONNECTED, inputs, 4, b->graph->n_tokens, m->n_rows);
}

/* This and the next three work on values of an MLP's inner width. */
static uint32_t combine(builder *b, int32_t code, uint32_t x, uint32_t y, int32_t then)
{
    const uint32_t inputs[] = {x, y, activation(b, then)};
    return operation(b, code, inputs, 3, b->graph->n_tokens,
                     b->graph->matrices[JN_GRAPH_GATE].n_rows);
}

static uint32_t times(builder *b, uint32_t x, uint32_t y)
{
    return combine(b, MUL, x, y, AS_IT_IS);
}

static uint32_t scaled(builder *b, uint32_t x, float gain)
{
    return gain == 1 ? x : times(b, x, number(b, gain));
}

/* SiLU is g sigmoid(g), and GELU is g sigmoid(k (g + 0.044715 g^3)) with k = sqrt(8 / pi). The cube
 * would pass fp16's range at g = 40, so it is taken of c = g / 8, clamped to 1 in size. Beyond that
 * the sigmoid is within 1e-21 of its limit. */
static uint32_t curved(builder *b, uint32_t g)
{
    uint32_t z = g;
    if (b->graph->curve == JN_GELU) {
        const float k = 1.5957691f;
        const uint32_t c = combine(b, MUL, g, number(b, 0.125f), CLAMPED_TO_ONE);
        const uint32_t square = scaled(b, times(b, c, c), k * 0.044715f * 512);
        z = times(b, c, combine(b, ADD, square, number(b, k * 8), AS_IT_IS));
    }
    return times(b, g,
                 operation(b, LOGISTIC, &z, 1, b->graph->n_tokens,
                           b->graph->matrices[JN_GRAPH_GATE].n_rows));
}

junco_status jn_nn_build(jn_nn_graph *out, const jn_nn_api *api, const jn_graph *graph,
                         const uint8_t *constants, const jn_nn_memory *memory, bool allows_fp16,
                         junco_error *error)
{
    *out = (jn_nn_graph){0};
    JN_TRY(jn_nn_check(api->create_model(&out->model), "create a model", error));
    builder b = {api, graph, constants, memory, out, 0, 0};
    const uint32_t x = operand(&b, FLOAT32, 2, graph->n_tokens, graph->matrices[0].n_columns);
    uint32_t outputs[JN_GRAPH_MATRICES] = {0};
    if (jn_graph_is_mlp(graph)) {
        const uint32_t gate =
            curved(&b, scaled(&b, product(&b, x, JN_GRAPH_GATE), graph->gate_gain));
        const uint32_t up = scaled(&b, product(&b, x, JN_GRAPH_UP), graph->up_gain);
        outputs[0] = product(&b, times(&b, gate, up), JN_GRAPH_DOWN);
    } else {
        for (size_t i = 0; i < graph->n_matrices; i++) {
            outputs[i] = product(&b, x, i);
        }
    }
    keep(&b, api->identify(out->model, 1, &x, (uint32_t)jn_graph_n_outputs(graph), outputs));
    keep(&b, api->relax(out->model, allows_fp16));
    return jn_nn_check(b.result ? b.result : api->finish_model(out->model), "build a graph", error);
}
