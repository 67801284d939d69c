/* The fake NNAPI's arithmetic, a row at a time. */
#include "npu/nnapi_parts.h"

#include <math.h>
#include <string.h>

/* These loops touch only rows that checked code has filled, and would be most of a test's time. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))

typedef struct machine {
    const model *model;
    float **values;
    bool has_saturated;
} machine;

static float *floats(size_t n)
{
    float *values = calloc(n + 1, sizeof *values);
    require(values != NULL, "it has run out of memory");
    return values;
}

UNCHECKED static bool round_to_fp16(float *values, size_t n)
{
    enum { LARGEST = 0x477FE000, SMALLEST_NORMAL = 0x38800000 };
    int has_saturated = 0;
    for (size_t i = 0; i < n; i++) {
        union {
            float value;
            int32_t bits;
        } x = {values[i]}, tiny = {(values[i] + 0.75f) - 0.75f}; /* in steps of 2^-24 */
        const int32_t size = x.bits & INT32_MAX;
        const int32_t kept = size < LARGEST ? size : LARGEST;
        const int32_t rounded = (kept + 0xFFF + (kept >> 13 & 1)) & ~0x1FFF;
        const int32_t is_tiny = -(int32_t)(size < SMALLEST_NORMAL);
        has_saturated |= size > LARGEST;
        x.bits = (tiny.bits & is_tiny) | (((x.bits & INT32_MIN) | rounded) & ~is_tiny);
        values[i] = x.value;
    }
    return has_saturated;
}

UNCHECKED static void dequantize(float *out, const int8_t *codes, float scale, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        out[i] = scale * (float)codes[i];
    }
}

UNCHECKED static float dot(const float *a, const float *b, size_t n)
{
    float sums[16] = {0};
    size_t i = 0;
    for (; i + 16 <= n; i += 16) {
        for (size_t k = 0; k < 16; k++) {
            sums[k] += a[i + k] * b[i + k];
        }
    }
    float sum = 0;
    for (; i < n; i++) {
        sum += a[i] * b[i];
    }
    for (size_t k = 0; k < 16; k++) {
        sum += sums[k];
    }
    return sum;
}

static void settle(machine *m, float *values, size_t n)
{
    m->has_saturated |= m->model->is_relaxed && round_to_fp16(values, n);
}

static void read_row(machine *m, uint32_t index, size_t row, float *out)
{
    const operand *o = &m->model->operands[index];
    const size_t at = o->n_rows == 1 ? 0 : row;
    if (o->codes) {
        dequantize(out, (const int8_t *)o->codes->value + at * o->width, o->codes->scales[at],
                   o->width);
    } else {
        const float *values = o->role == CONSTANT ? o->value : m->values[index];
        memcpy(out, values + at * o->width, o->width * sizeof *out);
    }
    settle(m, out, o->width);
}

static void fully_connected(machine *m, const operation *op, float *out)
{
    const operand *input = &m->model->operands[op->inputs[0]];
    const size_t n = input->width;
    const size_t n_units = m->model->operands[op->output].width;
    float *x = floats(input->n_rows * n);
    float *weights = floats(n);
    float *bias = floats(n_units);
    read_row(m, op->inputs[2], 0, bias);
    for (size_t row = 0; row < input->n_rows; row++) {
        read_row(m, op->inputs[0], row, x + row * n);
    }
    for (size_t unit = 0; unit < n_units; unit++) {
        read_row(m, op->inputs[1], unit, weights);
        for (size_t row = 0; row < input->n_rows; row++) {
            out[row * n_units + unit] = dot(x + row * n, weights, n) + bias[unit];
        }
    }
    free(x);
    free(weights);
    free(bias);
}

static void each_value(machine *m, const operation *op, float *out)
{
    const operand *shape = &m->model->operands[op->output];
    const uint32_t second = op->inputs[op->code == LOGISTIC ? 0 : 1];
    const size_t a_step = m->model->operands[op->inputs[0]].width > 1;
    const size_t b_step = m->model->operands[second].width > 1;
    float *a = floats(shape->width);
    float *b = floats(shape->width);
    for (size_t row = 0; row < shape->n_rows; row++) {
        read_row(m, op->inputs[0], row, a);
        read_row(m, second, row, b);
        for (size_t i = 0; i < shape->width; i++) {
            const float x = a[i * a_step];
            const float y = b[i * b_step];
            *out++ = op->code == ADD ? x + y : op->code == MUL ? x * y : 1 / (1 + expf(-x));
        }
    }
    free(a);
    free(b);
}

static void activate(float *values, size_t n, uint32_t fused)
{
    const float low = fused == FUSED_RELU1 ? -1 : 0;
    const float high = fused == FUSED_RELU1 ? 1 : fused == FUSED_RELU6 ? 6 : INFINITY;
    for (size_t i = 0; fused != FUSED_NONE && i < n; i++) {
        values[i] = values[i] < low ? low : values[i] > high ? high : values[i];
    }
}

bool model_evaluate(const model *m, float **values)
{
    machine state = {m, values, false};
    for (const operation *op = m->operations; op < m->operations + m->n_operations; op++) {
        const operand *output = &m->operands[op->output];
        const size_t n = output->n_rows * output->width;
        if (op->code == DEQUANTIZE) {
            continue; /* read_row() does it */
        }
        float *out = values[op->output] = output->is_output ? values[op->output] : floats(n);
        (op->code == FULLY_CONNECTED ? fully_connected : each_value)(&state, op, out);
        settle(&state, out, n);
        if (op->code != LOGISTIC) {
            activate(out, n, m->operands[op->inputs[op->n_inputs - 1]].copied[0]);
        }
    }
    for (uint32_t i = 0; i < m->n_operands; i++) {
        if (m->operands[i].role == COMPUTED && !m->operands[i].is_output) {
            free(values[i]);
        }
    }
    return state.has_saturated;
}
