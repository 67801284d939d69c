/* A graph as a .tflite file. Numbers and the order of fields are those of TFLite's schema.fbs. */
#include "backends/npu/tflite.h"

#include "backends/npu/channels.h"
#include "base/error.h"
#include "formats/flat_writer.h"

#include <stdlib.h>
#include <string.h>

enum { FLOAT32 = 0, INT8 = 9, MAX_TENSORS = 24, SLOT = JN_FLAT_SLOT };

typedef enum kind { FULLY_CONNECTED, DEQUANTIZE, MUL, LOGISTIC, GELU, N_KINDS } kind;

static const struct {
    const char *name;
    uint32_t code, version;
    uint32_t options_type; /* 0 for none */
    uint32_t options[4];
} kinds[N_KINDS] = {
    /* It keeps its input's rank, and a CPU that rounds the input may give that a zero point. */
    [FULLY_CONNECTED] = {"FULLY_CONNECTED", 9, 12, 8, {0, 0, true, true}},
    [DEQUANTIZE] = {"DEQUANTIZE", 6, 5, 0, {0}},
    [MUL] = {"MUL", 18, 1, 21, {0}},
    [LOGISTIC] = {"LOGISTIC", 14, 1, 0, {0}},
    [GELU] = {"GELU", 150, 1, 116, {true}}, /* the tanh form */
};

static const char *const output_names[JN_GRAPH_MATRICES] = {"y0", "y1", "y2", "y3"};

typedef struct tensor {
    size_t rank;
    int32_t shape[3];
    const jn_matrix *weights; /* a constant has these, or `values` */
    const float *values;
} tensor;

typedef struct operation {
    kind kind;
    size_t n_inputs;
    int32_t inputs[3];
    int32_t output;
} operation;

/* Tensor 0 is the input. */
typedef struct network {
    const jn_graph *graph;
    bool dequantizes;
    tensor tensors[MAX_TENSORS];
    operation operations[MAX_TENSORS];
    int32_t outputs[JN_GRAPH_MATRICES];
    size_t n_tensors, n_operations, n_outputs;
} network;

const char *jn_tflite_operation_name(int code)
{
    for (size_t i = 0; i < N_KINDS; i++) {
        if (kinds[i].code == (uint32_t)code) {
            return kinds[i].name;
        }
    }
    return NULL;
}

static int32_t add_tensor(network *n, tensor t)
{
    n->tensors[n->n_tensors] = t;
    return (int32_t)n->n_tensors++;
}

static tensor activations(const network *n, size_t width)
{
    return (tensor){.rank = 3, .shape = {1, (int32_t)n->graph->n_tokens, (int32_t)width}};
}

static int32_t add_operation(network *n, operation op, tensor output)
{
    op.output = add_tensor(n, output);
    n->operations[n->n_operations++] = op;
    return op.output;
}

static int32_t product(network *n, int32_t x, const jn_matrix *m)
{
    const tensor floats = {.rank = 2, .shape = {(int32_t)m->n_rows, (int32_t)m->n_columns}};
    tensor codes = floats;
    codes.weights = m;
    int32_t weights = add_tensor(n, codes);
    if (n->dequantizes) {
        weights = add_operation(n, (operation){DEQUANTIZE, 1, {weights}, 0}, floats);
    }
    const int32_t bias =
        m->bias ? add_tensor(n, (tensor){1, {(int32_t)m->n_rows}, NULL, m->bias}) : -1;
    return add_operation(n, (operation){FULLY_CONNECTED, 3, {x, weights, bias}, 0},
                         activations(n, m->n_rows));
}

static int32_t times(network *n, int32_t x, int32_t y)
{
    return add_operation(n, (operation){MUL, 2, {x, y}, 0}, n->tensors[x]);
}

static int32_t scaled(network *n, int32_t x, const float *gain)
{
    return *gain == 1 ? x : times(n, x, add_tensor(n, (tensor){1, {1}, NULL, gain}));
}

static int32_t curved(network *n, int32_t x)
{
    const bool is_gelu = n->graph->curve == JN_GELU;
    const int32_t y =
        add_operation(n, (operation){is_gelu ? GELU : LOGISTIC, 1, {x}, 0}, n->tensors[x]);
    return is_gelu ? y : times(n, x, y);
}

static void describe(network *n)
{
    const jn_graph *graph = n->graph;
    const jn_matrix *m = graph->matrices;
    const int32_t x = add_tensor(n, activations(n, m[0].n_columns));
    n->n_outputs = jn_graph_n_outputs(graph);
    if (jn_graph_is_mlp(graph)) {
        const int32_t gate =
            curved(n, scaled(n, product(n, x, &m[JN_GRAPH_GATE]), &graph->gate_gain));
        const int32_t up = scaled(n, product(n, x, &m[JN_GRAPH_UP]), &graph->up_gain);
        n->outputs[0] = product(n, times(n, gate, up), &m[JN_GRAPH_DOWN]);
    } else {
        for (size_t i = 0; i < n->n_outputs; i++) {
            n->outputs[i] = product(n, x, &m[i]);
        }
    }
}

#define TABLE(flat, slot, ...)                                                                     \
    jn_flat_table(flat, slot, (const uint32_t[]){__VA_ARGS__},                                     \
                  JN_COUNT(((const uint32_t[]){__VA_ARGS__})))

static size_t put_tables(jn_flat *f, size_t slot, size_t count)
{
    return jn_flat_vector(f, slot, NULL, count, 4);
}

static junco_status put_weights(jn_flat *f, size_t data_slot, size_t quantization_slot,
                                const jn_matrix *m, junco_error *error)
{
    int8_t *codes = jn_flat_at(f, jn_flat_vector(f, data_slot, NULL, m->n_rows * m->n_columns, 1));
    float *scales = malloc(m->n_rows * sizeof *scales);
    const junco_status status = codes && scales ? jn_round_channels(m, codes, scales, error)
                                                : jn_fail_memory(error, "a graph's weights");
    if (status == JUNCO_OK) {
        /* QuantizationParameters: min, max, scale, zero_point */
        const size_t t = TABLE(f, quantization_slot, 0, 0, SLOT, SLOT);
        jn_flat_vector(f, jn_flat_slot(t, 2), scales, m->n_rows, sizeof *scales);
        jn_flat_vector(f, jn_flat_slot(t, 3), NULL, m->n_rows, sizeof(int64_t));
    }
    free(scales);
    return status;
}

static void put_name(jn_flat *f, size_t slot, const network *n, size_t index)
{
    const char inner[] = {'t', (char)('0' + index / 10), (char)('0' + index % 10), 0};
    const char *name = index == 0 ? "x" : inner;
    for (size_t i = 0; i < n->n_outputs; i++) {
        name = (size_t)n->outputs[i] == index ? output_names[i] : name;
    }
    jn_flat_string(f, slot, name);
}

/* Buffer 0 is empty by rule, and tensor i has buffer i + 1. */
static junco_status put_tensors(jn_flat *f, size_t tensors_slot, size_t buffers_slot,
                                const network *n, junco_error *error)
{
    const size_t tensors = put_tables(f, tensors_slot, n->n_tensors);
    const size_t buffers = put_tables(f, buffers_slot, n->n_tensors + 1);
    TABLE(f, buffers, 0);
    for (uint32_t i = 0; i < n->n_tensors; i++) {
        const tensor *x = &n->tensors[i];
        /* Tensor: shape, type, buffer, name, quantization */
        const size_t t = TABLE(f, jn_flat_slot(tensors, i), SLOT, x->weights ? INT8 : FLOAT32,
                               i + 1, SLOT, x->weights ? SLOT : 0);
        jn_flat_vector(f, t, x->shape, x->rank, sizeof *x->shape);
        put_name(f, jn_flat_slot(t, 3), n, i);
        const size_t data =
            TABLE(f, jn_flat_slot(buffers, i + 1), x->weights || x->values ? SLOT : 0);
        if (x->weights) {
            JN_TRY(put_weights(f, data, jn_flat_slot(t, 4), x->weights, error));
        } else if (x->values) {
            jn_flat_vector(f, data, x->values, (size_t)x->shape[0] * sizeof *x->values, 1);
        }
    }
    return JUNCO_OK;
}

static void put_operations(jn_flat *f, size_t operations_slot, size_t codes_slot, const network *n)
{
    kind used[N_KINDS];
    uint32_t n_used = 0;
    const size_t operations = put_tables(f, operations_slot, n->n_operations);
    for (size_t i = 0; i < n->n_operations; i++) {
        const operation *op = &n->operations[i];
        uint32_t index = 0;
        while (index < n_used && used[index] != op->kind) {
            index++;
        }
        used[index] = op->kind;
        n_used += index == n_used;
        /* Operator: opcode_index, inputs, outputs, the type of builtin_options, and those */
        const uint32_t type = kinds[op->kind].options_type;
        const size_t t =
            TABLE(f, jn_flat_slot(operations, i), index, SLOT, SLOT, type, type ? SLOT : 0);
        jn_flat_vector(f, jn_flat_slot(t, 1), op->inputs, op->n_inputs, sizeof *op->inputs);
        jn_flat_vector(f, jn_flat_slot(t, 2), &op->output, 1, sizeof op->output);
        if (type) {
            jn_flat_table(f, jn_flat_slot(t, 4), kinds[op->kind].options, 4);
        }
    }
    const size_t codes = put_tables(f, codes_slot, n_used);
    for (size_t i = 0; i < n_used; i++) {
        /* OperatorCode: the code in a signed byte, custom_code, version, builtin_code */
        const uint32_t code = kinds[used[i]].code;
        TABLE(f, jn_flat_slot(codes, i), code < 127 ? code : 127, 0, kinds[used[i]].version, code);
    }
}

static void put_ports(jn_flat *f, size_t slot, const network *n, const int32_t *ports, size_t count)
{
    const size_t maps = put_tables(f, slot, count);
    for (size_t i = 0; i < count; i++) { /* TensorMap: name, tensor_index */
        put_name(f, TABLE(f, jn_flat_slot(maps, i), SLOT, (uint32_t)ports[i]), n, (size_t)ports[i]);
    }
}

static junco_status write_file(jn_bytes *out, const jn_graph *graph, bool dequantizes,
                               junco_error *error)
{
    const jn_graph_sizes sizes = jn_graph_sizes_of(graph);
    if (sizes.n_weights + 16 * sizes.n_rows > INT32_MAX - (1 << 16)) {
        return jn_fail(error, JUNCO_ERR_LIMIT,
                       "a graph of %llu weights passes a .tflite file's 2 GiB; split it",
                       (unsigned long long)sizes.n_weights);
    }
    network n = {.graph = graph, .dequantizes = dequantizes};
    describe(&n);
    const int32_t input = 0;
    jn_flat flat = jn_flat_begin(out, "TFL3");
    jn_flat *f = &flat;
    /* Model: version, operator_codes, subgraphs, description, buffers, two of metadata, and
     * signature_defs */
    const size_t model = TABLE(f, JN_FLAT_ROOT, 3, SLOT, SLOT, SLOT, SLOT, 0, 0, SLOT);
    jn_flat_string(f, jn_flat_slot(model, 3), "junco");

    /* SignatureDef: inputs, outputs, signature_key */
    const size_t signature = TABLE(f, put_tables(f, jn_flat_slot(model, 7), 1), SLOT, SLOT, SLOT);
    put_ports(f, jn_flat_slot(signature, 0), &n, &input, 1);
    put_ports(f, jn_flat_slot(signature, 1), &n, n.outputs, n.n_outputs);
    jn_flat_string(f, jn_flat_slot(signature, 2), "serving_default");

    /* SubGraph: tensors, inputs, outputs, operators, name */
    const size_t body =
        TABLE(f, put_tables(f, jn_flat_slot(model, 2), 1), SLOT, SLOT, SLOT, SLOT, SLOT);
    jn_flat_vector(f, jn_flat_slot(body, 1), &input, 1, sizeof input);
    jn_flat_vector(f, jn_flat_slot(body, 2), n.outputs, n.n_outputs, sizeof *n.outputs);
    jn_flat_string(f, jn_flat_slot(body, 4), "main");
    put_operations(f, jn_flat_slot(body, 3), jn_flat_slot(model, 1), &n);
    JN_TRY(put_tensors(f, jn_flat_slot(body, 0), jn_flat_slot(model, 4), &n, error));
    return flat.has_failed ? jn_fail_memory(error, "a graph") : JUNCO_OK;
}

junco_status jn_write_tflite(jn_bytes *out, const jn_graph *graph, junco_error *error)
{
    return write_file(out, graph, false, error);
}

junco_status jn_write_tflite_for_cpu(jn_bytes *out, const jn_graph *graph, junco_error *error)
{
    return write_file(out, graph, true, error);
}
