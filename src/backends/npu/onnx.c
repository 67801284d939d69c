/* A graph as an ONNX file, in the forms that Qualcomm's compiler takes whole. */
#include "backends/npu/npu.h"

#include "base/error.h"
#include "base/sizes.h"
#include "formats/blocks.h"
#include "formats/protobuf.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The numbers of the fields and types in onnx.proto. */
enum { MODEL_IR_VERSION = 1, MODEL_PRODUCER = 2, MODEL_GRAPH = 7, MODEL_OPSET = 8 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_CONSTANT = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP = 4,
    NODE_ATTR = 5,
    NODE_DOMAIN = 7
};
enum { ATTR_NAME = 1, ATTR_NUMBER = 3, ATTR_KIND = 20, IS_NUMBER = 2 };
enum { TENSOR_SIZE = 1, TENSOR_ELEMENT = 2, TENSOR_NAME = 8, TENSOR_BYTES = 9 };
enum { PORT_NAME = 1, PORT_TYPE = 2, TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE = 2 };
enum { SHAPE_AXIS = 1, AXIS_SIZE = 1 };
enum { FLOAT = 1, UINT8 = 2, INT64 = 7 };

#define MICROSOFT "com.microsoft" /* the domain of MatMulNBits */

/* A tensor, by its name. */
typedef struct value {
    char name[16];
} value;

typedef struct attribute {
    const char *name;
    uint64_t number;
} attribute;

/* Both lists end at the first entry without a name. */
typedef struct node {
    const char *op;
    value inputs[3];
    attribute attributes[4];
    const char *domain;
} node;

/* A tensor that matrices multiply, and its sums by groups of 16 and of 32 once one needs them. */
typedef struct source {
    value x;
    value sums[2];
} source;

typedef struct writer {
    jn_proto proto;
    size_t n_tokens;
    unsigned n_values;
    int8_t *codes; /* these three hold one row */
    float *floats, *offsets;
} writer;

static value new_value(writer *w)
{
    value v;
    snprintf(v.name, sizeof v.name, "t%u", w->n_values++);
    return v;
}

static void put_node(writer *w, const node *n, const value *result)
{
    jn_proto *p = &w->proto;
    const size_t begun = jn_proto_begin(p, GRAPH_NODE);
    for (size_t i = 0; i < JN_COUNT(n->inputs) && n->inputs[i].name[0]; i++) {
        jn_proto_text(p, NODE_INPUT, n->inputs[i].name);
    }
    jn_proto_text(p, NODE_OUTPUT, result->name);
    jn_proto_text(p, NODE_NAME, result->name);
    jn_proto_text(p, NODE_OP, n->op);
    for (size_t i = 0; i < JN_COUNT(n->attributes) && n->attributes[i].name; i++) {
        const attribute *a = &n->attributes[i];
        const size_t inner = jn_proto_begin(p, NODE_ATTR);
        jn_proto_text(p, ATTR_NAME, a->name);
        jn_proto_number(p, ATTR_NUMBER, a->number);
        jn_proto_number(p, ATTR_KIND, IS_NUMBER);
        jn_proto_end(p, inner);
    }
    jn_proto_text(p, NODE_DOMAIN, n->domain ? n->domain : "");
    jn_proto_end(p, begun);
}

static value apply(writer *w, node n)
{
    const value result = new_value(w);
    put_node(w, &n, &result);
    return result;
}

/* A constant of zeros, whose bytes lie at offset `*at`. Its shape ends at the first 0. */
static value blank(writer *w, unsigned element, const size_t shape[3], size_t *at)
{
    static const uint8_t element_bytes[] = {[FLOAT] = 4, [UINT8] = 1, [INT64] = 8};
    jn_proto *p = &w->proto;
    const value v = new_value(w);
    const size_t begun = jn_proto_begin(p, GRAPH_CONSTANT);
    uint64_t size = element_bytes[element];
    for (size_t i = 0; i < 3 && shape[i]; i++) {
        jn_proto_number(p, TENSOR_SIZE, shape[i]);
        size *= shape[i];
    }
    jn_proto_number(p, TENSOR_ELEMENT, element);
    jn_proto_text(p, TENSOR_NAME, v.name);
    *at = jn_proto_blank(p, TENSOR_BYTES, size);
    jn_proto_end(p, begun);
    return v;
}

static value vector(writer *w, unsigned element, const void *items, size_t n)
{
    size_t at = 0;
    const value v = blank(w, element, (size_t[3]){n}, &at);
    if (w->proto.status == JUNCO_OK) {
        memcpy(w->proto.out->items + at, items, n * (element == FLOAT ? 4 : 8));
    }
    return v;
}

static void put_floats(writer *w, size_t at, size_t stride, const float *values, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        memcpy(w->proto.out->items + at + i * stride * sizeof *values, &values[i], sizeof *values);
    }
}

static value combine(writer *w, const char *op, value a, value b)
{
    return apply(w, (node){.op = op, .inputs = {a, b}});
}

static value with_number(writer *w, const char *op, value x, float number)
{
    return combine(w, op, x, vector(w, FLOAT, &number, 1));
}

/* A factor that fp16 cannot hold takes several steps. */
static value scale(writer *w, value x, float factor)
{
    while (factor != 0 && fabsf(factor) < 0x1p-14f) {
        x = with_number(w, "Mul", x, 0x1p-14f);
        factor *= 0x1p14f;
    }
    while (fabsf(factor) > 0x1p15f && fabsf(factor) < INFINITY) {
        x = with_number(w, "Mul", x, 0x1p15f);
        factor *= 0x1p-15f;
    }
    return factor == 1 ? x : with_number(w, "Mul", x, factor);
}

static value group_sums(writer *w, source *s, size_t width, size_t group)
{
    value *sums = &s->sums[group == 32];
    if (!sums->name[0]) {
        const int64_t sizes[] = {1, (int64_t)w->n_tokens, (int64_t)(width / group), (int64_t)group};
        const value shape = vector(w, INT64, sizes, 4);
        const value axis = vector(w, INT64, &(int64_t){3}, 1);
        const value groups = combine(w, "Reshape", s->x, shape);
        *sums = apply(w, (node){"ReduceSum", {groups, axis}, .attributes = {{"keepdims", 0}}});
    }
    return *sums;
}

static node multiply_floats(writer *w, value x, const jn_matrix *m)
{
    size_t at = 0;
    const value weights = blank(w, FLOAT, (size_t[3]){m->n_columns, m->n_rows}, &at);
    for (size_t row = 0; w->proto.status == JUNCO_OK && row < m->n_rows; row++) {
        jn_dequantize(w->floats, m->type, m->data + row * m->row_bytes, m->n_columns);
        put_floats(w, at + row * sizeof(float), m->n_rows, w->floats, m->n_columns);
    }
    return (node){.op = "MatMul", .inputs = {x, weights}};
}

/* MatMulNBits has unsigned codes around the middle of their range, the first in the low bits. */
static void put_codes(writer *w, size_t at, size_t n, size_t bits)
{
    uint8_t *out = (uint8_t *)w->proto.out->items + at;
    for (size_t i = 0; bits == 4 && i < n / 2; i++) {
        out[i] = (uint8_t)((w->codes[2 * i] + 8) | (w->codes[2 * i + 1] + 8) << 4);
    }
    for (size_t i = 0; bits == 8 && i < n; i++) {
        out[i] = (uint8_t)(w->codes[i] + 128);
    }
}

/* The NPU refuses float zero points, so offsets are a second, small product: that of the sums of
 * the input's groups with a matrix of floats. Scales below fp16's normal range lose nothing,
 * since each is a whole multiple of an fp16 number in the file. */
static node multiply_codes(writer *w, source *s, const jn_matrix *m)
{
    const jn_coding c = jn_coding_of(m->type);
    const size_t n_groups = m->n_columns / c.group;
    const size_t group_bytes = c.group * c.bits / 8;
    size_t codes_at = 0;
    size_t scales_at = 0;
    size_t offsets_at = 0;
    const value codes = blank(w, UINT8, (size_t[3]){m->n_rows, n_groups, group_bytes}, &codes_at);
    const value scales = blank(w, FLOAT, (size_t[3]){m->n_rows, n_groups}, &scales_at);
    const value offsets = c.has_offsets
                              ? blank(w, FLOAT, (size_t[3]){n_groups, m->n_rows}, &offsets_at)
                              : (value){""};
    for (size_t row = 0; w->proto.status == JUNCO_OK && row < m->n_rows; row++) {
        jn_row_codes(m, row, w->codes, w->floats, w->offsets);
        put_codes(w, codes_at + row * n_groups * group_bytes, m->n_columns, c.bits);
        put_floats(w, scales_at + row * n_groups * sizeof(float), 1, w->floats, n_groups);
        if (c.has_offsets) {
            put_floats(w, offsets_at + row * sizeof(float), m->n_rows, w->offsets, n_groups);
        }
    }
    const node product = {
        "MatMulNBits",
        {s->x, codes, scales},
        {{"K", m->n_columns}, {"N", m->n_rows}, {"bits", c.bits}, {"block_size", c.group}},
        MICROSOFT};
    if (!c.has_offsets) {
        return product;
    }
    const value centred = apply(w, product);
    const value sums = group_sums(w, s, m->n_columns, c.group);
    const value rest = combine(w, "MatMul", sums, offsets);
    return (node){.op = "Add", .inputs = {centred, rest}};
}

/* Writes all of W x + bias but the last node, which the caller gives its name. */
static node multiply(writer *w, source *s, const jn_matrix *m)
{
    /* Qualcomm's compiler makes zeros of a matrix that has only one scale. */
    const jn_coding c = jn_coding_of(m->type);
    const node product = c.bits && m->n_rows * m->n_columns > c.group ? multiply_codes(w, s, m)
                                                                      : multiply_floats(w, s->x, m);
    if (!m->bias) {
        return product;
    }
    const value bias = vector(w, FLOAT, m->bias, m->n_rows);
    return (node){.op = "Add", .inputs = {apply(w, product), bias}};
}

/* Both curves are x/2 (1 + tanh u). The NPU's own Sigmoid and Gelu are coarse: they gave an MLP an
 * error of 5e-3 where this gives 7e-4. Both are flat beyond 16, and the cube stays in range. */
static value bend(writer *w, value x, jn_curve curve)
{
    x = with_number(w, "Max", x, -16);
    const value half = with_number(w, "Mul", x, 0.5f);
    value u = half;
    if (curve == JN_GELU) {
        const float root = 0.7978845608f; /* of 2 / pi */
        x = with_number(w, "Min", x, 16);
        u = with_number(w, "Mul", combine(w, "Mul", x, x), root * 0.044715f);
        u = combine(w, "Mul", with_number(w, "Add", u, root), x);
    }
    const value sign = apply(w, (node){.op = "Tanh", .inputs = {u}});
    return combine(w, "Add", half, combine(w, "Mul", half, sign));
}

static node gated_mlp(writer *w, source *s, const jn_graph *graph)
{
    const jn_matrix *m = graph->matrices;
    const value gate = scale(w, apply(w, multiply(w, s, &m[JN_GRAPH_GATE])), graph->gate_gain);
    const value up = scale(w, apply(w, multiply(w, s, &m[JN_GRAPH_UP])), graph->up_gain);
    const value bent = bend(w, gate, graph->curve);
    source hidden = {.x = combine(w, "Mul", bent, up)};
    return multiply(w, &hidden, &m[JN_GRAPH_DOWN]);
}

static void put_port(writer *w, unsigned field, const value *v, size_t width)
{
    jn_proto *p = &w->proto;
    const size_t sizes[] = {1, w->n_tokens, width};
    const size_t port = jn_proto_begin(p, field);
    jn_proto_text(p, PORT_NAME, v->name);
    const size_t type = jn_proto_begin(p, PORT_TYPE);
    const size_t tensor = jn_proto_begin(p, TYPE_TENSOR);
    jn_proto_number(p, TYPE_ELEMENT, FLOAT);
    const size_t shape = jn_proto_begin(p, TYPE_SHAPE);
    for (size_t i = 0; i < JN_COUNT(sizes); i++) {
        const size_t axis = jn_proto_begin(p, SHAPE_AXIS);
        jn_proto_number(p, AXIS_SIZE, sizes[i]);
        jn_proto_end(p, axis);
    }
    jn_proto_end(p, shape);
    jn_proto_end(p, tensor);
    jn_proto_end(p, type);
    jn_proto_end(p, port);
}

static void put_opset(jn_proto *p, const char *domain, uint64_t version)
{
    const size_t begun = jn_proto_begin(p, MODEL_OPSET);
    jn_proto_text(p, OPSET_DOMAIN, domain);
    jn_proto_number(p, OPSET_VERSION, version);
    jn_proto_end(p, begun);
}

static void put_model(writer *w, const jn_graph *graph)
{
    jn_proto *p = &w->proto;
    jn_proto_number(p, MODEL_IR_VERSION, 10);
    jn_proto_text(p, MODEL_PRODUCER, "junco");
    put_opset(p, "", 21);
    put_opset(p, MICROSOFT, 1);
    const size_t begun = jn_proto_begin(p, MODEL_GRAPH);
    jn_proto_text(p, GRAPH_NAME, jn_graph_is_mlp(graph) ? "mlp" : "projections");
    source input = {.x = {"x"}};
    put_port(w, GRAPH_INPUT, &input.x, graph->matrices[0].n_columns);
    for (size_t i = 0; i < jn_graph_n_outputs(graph); i++) {
        const value y = {{'y', (char)('0' + i)}};
        const node last = jn_graph_is_mlp(graph) ? gated_mlp(w, &input, graph)
                                                 : multiply(w, &input, &graph->matrices[i]);
        put_node(w, &last, &y);
        put_port(w, GRAPH_OUTPUT, &y, jn_graph_output_width(graph, i));
    }
    jn_proto_end(p, begun);
}

junco_status jn_write_onnx(jn_bytes *out, const jn_graph *graph, junco_error *error)
{
    size_t longest = 1;
    for (size_t i = 0; i < graph->n_matrices; i++) {
        longest = jn_max(longest, graph->matrices[i].n_columns);
    }
    writer w = {.proto = {out, JUNCO_OK},
                .n_tokens = graph->n_tokens,
                .codes = calloc(longest, 1),
                .floats = calloc(longest, sizeof(float)),
                .offsets = calloc(longest, sizeof(float))};
    if (w.codes && w.floats && w.offsets) {
        put_model(&w, graph);
    } else {
        w.proto.status = JUNCO_ERR_MEMORY;
    }
    free(w.codes);
    free(w.floats);
    free(w.offsets);
    if (w.proto.status == JUNCO_ERR_LIMIT) {
        return jn_fail(error, JUNCO_ERR_LIMIT,
                       "the graph is past ONNX's limit of 2 GiB; use a quantised model");
    }
    return w.proto.status == JUNCO_OK ? JUNCO_OK : jn_fail_memory(error, "an ONNX graph");
}
