/* The fake NNAPI's memories and models, and their rules. */
#include "npu/nnapi_parts.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       memory **out)
{
    struct stat file;
    CHECK(out, UNEXPECTED_NULL, "there is no place for the memory");
    *out = NULL;
    CHECK(size > 0 && fstat(fd, &file) == 0 && offset + size <= (size_t)file.st_size, BAD_DATA,
          "a memory must lie within an open file");
    CHECK(offset % (size_t)sysconf(_SC_PAGESIZE) == 0, BAD_DATA, "an offset must be a page's");
    CHECK(!(protect & ~(PROT_READ | PROT_WRITE)), BAD_DATA, "that is no protection");
    void *data = mmap(NULL, size, protect, MAP_SHARED, fd, (off_t)offset);
    CHECK(data != MAP_FAILED, BAD_DATA, "the descriptor cannot be mapped");
    *out = object_create(sizeof **out);
    (*out)->data = data;
    (*out)->size = size;
    (*out)->is_writable = protect & PROT_WRITE;
    return NO_ERROR;
}

void ANeuralNetworksMemory_free(memory *m)
{
    if (m) {
        require(m->n_users == 0, "a memory must outlive its models and executions");
        munmap(m->data, m->size);
        object_free(m);
    }
}

int ANeuralNetworksModel_create(model **out)
{
    CHECK(out, UNEXPECTED_NULL, "there is no place for the model");
    *out = object_create(sizeof **out);
    return NO_ERROR;
}

void ANeuralNetworksModel_free(model *m)
{
    if (!m) {
        return;
    }
    require(m->n_users == 0, "a model must outlive its compilations");
    for (uint32_t i = 0; i < m->n_operands; i++) {
        free(m->operands[i].scales);
        if (m->operands[i].memory) {
            m->operands[i].memory->n_users--;
        }
    }
    object_free(m);
}

#define CHECK_OPEN(m, argument)                                                                    \
    CHECK((m) && (argument), UNEXPECTED_NULL, "a model and its arguments may not be NULL");        \
    CHECK(!(m)->is_finished, BAD_STATE, "a finished model cannot be changed")

size_t operand_bytes(const operand *o)
{
    return o->n_rows * o->width * (o->type == TENSOR_QUANT8_SYMM_PER_CHANNEL ? 1 : 4);
}

int ANeuralNetworksModel_addOperand(model *m, const operand_type *t)
{
    CHECK_OPEN(m, t);
    const uint32_t rank = t->dimensionCount;
    require(m->n_operands < MAX_OPERANDS && rank <= 2 &&
                (t->type == INT32 || t->type == TENSOR_FLOAT32 ||
                 t->type == TENSOR_QUANT8_SYMM_PER_CHANNEL),
            "the fake has no such operand");
    CHECK((rank == 0) == (t->dimensions == NULL), BAD_DATA, "dimensions must come with a count");
    CHECK((rank == 0) == (t->type == INT32), BAD_DATA, "only tensors have dimensions");
    CHECK(t->scale == 0 && t->zeroPoint == 0, BAD_DATA, "that type has no scale or zero point");
    const operand o = {.type = t->type,
                       .rank = rank,
                       .n_rows = rank == 2 ? t->dimensions[0] : 1,
                       .width = rank ? t->dimensions[rank - 1] : 1};
    require(operand_bytes(&o) > 0, "the fake has no unspecified dimensions");
    m->operands[m->n_operands++] = o;
    return NO_ERROR;
}

static int define(model *m, uint32_t index, role as)
{
    CHECK(index < m->n_operands, BAD_DATA, "there is no such operand");
    CHECK(m->operands[index].role == UNDEFINED, BAD_DATA,
          "an operand is exactly one of an input, a constant and an operation's output");
    m->operands[index].role = as;
    return NO_ERROR;
}

int ANeuralNetworksModel_setOperandValue(model *m, int32_t index, const void *value, size_t length)
{
    CHECK_OPEN(m, value);
    CHECK(define(m, (uint32_t)index, CONSTANT) == NO_ERROR, BAD_DATA, "so it gets no value");
    operand *o = &m->operands[index];
    CHECK(length == operand_bytes(o), BAD_DATA, "a value must have its operand's size");
    o->value = length > COPIED_BYTES ? value : memcpy(o->copied, value, length);
    return NO_ERROR;
}

int ANeuralNetworksModel_setOperandValueFromMemory(model *m, int32_t index, const memory *from,
                                                   size_t offset, size_t length)
{
    CHECK_OPEN(m, from);
    CHECK(define(m, (uint32_t)index, CONSTANT) == NO_ERROR, BAD_DATA, "so it gets no value");
    operand *o = &m->operands[index];
    CHECK(length == operand_bytes(o), BAD_DATA, "a value must have its operand's size");
    CHECK(offset + length <= from->size, BAD_DATA, "a value must lie within its memory");
    require(o->type == TENSOR_QUANT8_SYMM_PER_CHANNEL || offset % 4 == 0, "a value is misaligned");
    o->value = from->data + offset;
    o->memory = (memory *)from;
    o->memory->n_users++;
    return NO_ERROR;
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model *m, int32_t index,
                                                             const channel_parameters *p)
{
    CHECK_OPEN(m, p && p->scales);
    CHECK((uint32_t)index < m->n_operands, BAD_DATA, "there is no such operand");
    operand *o = &m->operands[index];
    CHECK(o->type == TENSOR_QUANT8_SYMM_PER_CHANNEL, BAD_DATA, "that type has no channels");
    CHECK(p->channelDim < o->rank &&
              p->scaleCount == (p->channelDim + 1 == o->rank ? o->width : o->n_rows),
          BAD_DATA, "there must be a scale for each channel");
    for (uint32_t i = 0; i < p->scaleCount; i++) {
        CHECK(p->scales[i] > 0, BAD_DATA, "scales must be positive");
    }
    require(o->rank == 2 && p->channelDim == 0 && p->scaleCount, "the fake's channels are rows");
    free(o->scales);
    o->scales = malloc(p->scaleCount * sizeof(float));
    require(o->scales != NULL, "it has run out of memory");
    memcpy(o->scales, p->scales, p->scaleCount * sizeof(float));
    return NO_ERROR;
}

static bool is_shaped(const operand *o, size_t n_rows, size_t width)
{
    return o->type == TENSOR_FLOAT32 && o->n_rows == n_rows && o->width == width;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static bool broadcasts(const operand *o, const operand *to)
{
    return o->type == TENSOR_FLOAT32 && (o->n_rows == 1 || o->n_rows == to->n_rows) &&
           (o->width == 1 || o->width == to->width);
}

static bool fits(const model *m, const operation *op)
{
    const operand *a = &m->operands[op->inputs[0]];
    const operand *b = &m->operands[op->inputs[1]];
    const operand *c = &m->operands[op->inputs[2]];
    const operand *out = &m->operands[op->output];
    switch (op->code) {
    case DEQUANTIZE:
    case LOGISTIC:
        return op->n_inputs == 1 && out->rank == a->rank && is_shaped(out, a->n_rows, a->width) &&
               a->type == (op->code == LOGISTIC ? TENSOR_FLOAT32 : TENSOR_QUANT8_SYMM_PER_CHANNEL);
    case FULLY_CONNECTED:
        return op->n_inputs == 4 && a->rank == 2 && b->rank == 2 && c->rank == 1 &&
               out->rank == 2 && is_shaped(a, out->n_rows, b->width) &&
               is_shaped(b, out->width, a->width) && is_shaped(c, 1, out->width) &&
               out->type == TENSOR_FLOAT32 && m->operands[op->inputs[3]].type == INT32;
    default:
        require(op->code == ADD || op->code == MUL, "the fake has no such operation");
        return op->n_inputs == 3 && broadcasts(a, out) && broadcasts(b, out) && c->type == INT32 &&
               out->rank == larger(a->rank, b->rank) &&
               is_shaped(out, larger(a->n_rows, b->n_rows), larger(a->width, b->width));
    }
}

int ANeuralNetworksModel_addOperation(model *m, int32_t code, uint32_t n_inputs,
                                      const uint32_t *inputs, uint32_t n_outputs,
                                      const uint32_t *outputs)
{
    CHECK_OPEN(m, inputs && outputs);
    require(m->n_operations < MAX_OPERATIONS, "the fake has no room for more operations");
    CHECK(n_inputs <= 4 && n_outputs == 1, BAD_DATA, "an operation has too many operands");
    operation op = {.code = code, .n_inputs = n_inputs, .output = outputs[0]};
    for (uint32_t i = 0; i < n_inputs; i++) {
        CHECK(inputs[i] < m->n_operands, BAD_DATA, "there is no such operand");
        op.inputs[i] = inputs[i];
    }
    CHECK(define(m, op.output, COMPUTED) == NO_ERROR, BAD_DATA, "so it cannot be computed");
    CHECK(fits(m, &op), BAD_DATA, "an operation's operands have the wrong types or shapes");
    if (code == DEQUANTIZE) {
        m->operands[op.output].codes = &m->operands[inputs[0]];
    }
    m->operations[m->n_operations++] = op;
    return NO_ERROR;
}

int ANeuralNetworksModel_identifyInputsAndOutputs(model *m, uint32_t n_inputs,
                                                  const uint32_t *inputs, uint32_t n_outputs,
                                                  const uint32_t *outputs)
{
    CHECK_OPEN(m, inputs && outputs);
    require(n_inputs <= MAX_ENDS && n_outputs <= MAX_ENDS, "the fake has no room for so many");
    for (m->n_inputs = 0; m->n_inputs < n_inputs; m->n_inputs++) {
        m->inputs[m->n_inputs] = inputs[m->n_inputs];
        CHECK(define(m, inputs[m->n_inputs], INPUT) == NO_ERROR, BAD_DATA, "so it is no input");
    }
    for (m->n_outputs = 0; m->n_outputs < n_outputs; m->n_outputs++) {
        const uint32_t index = m->outputs[m->n_outputs] = outputs[m->n_outputs];
        CHECK(index < m->n_operands && !m->operands[index].is_output, BAD_DATA,
              "an output must exist, and be named once");
        m->operands[index].is_output = true;
    }
    return NO_ERROR;
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(model *m, bool allow)
{
    CHECK_OPEN(m, true);
    m->is_relaxed = allow;
    return NO_ERROR;
}

int ANeuralNetworksModel_finish(model *m)
{
    CHECK_OPEN(m, true);
    CHECK(m->n_inputs && m->n_outputs, BAD_DATA, "a model needs an input and an output");
    bool is_ready[MAX_OPERANDS] = {0};
    for (uint32_t i = 0; i < m->n_operands; i++) {
        const operand *o = &m->operands[i];
        CHECK(o->role != UNDEFINED, BAD_DATA, "an operand is never given a value");
        CHECK(o->role == COMPUTED || !o->is_output, BAD_DATA, "an output must be computed");
        CHECK(o->type != TENSOR_QUANT8_SYMM_PER_CHANNEL || o->scales, BAD_DATA,
              "a per-channel tensor needs its scales");
        require(o->type == TENSOR_FLOAT32 || o->role == CONSTANT, "the fake's inputs are floats");
        require(!o->codes || !o->is_output, "the fake gives out no dequantised tensor");
        CHECK(o->type != INT32 || o->copied[0] <= FUSED_RELU6, BAD_DATA, "that is no activation");
        is_ready[i] = o->role != COMPUTED;
    }
    for (const operation *op = m->operations; op < m->operations + m->n_operations; op++) {
        for (uint32_t i = 0; i < op->n_inputs; i++) {
            require(is_ready[op->inputs[i]], "the fake does not sort operations");
        }
        is_ready[op->output] = true;
    }
    m->is_finished = true;
    return NO_ERROR;
}
