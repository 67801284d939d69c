/* What the fake NNAPI's files share. It declares the API for itself, so as to check junco's. */
#ifndef TESTS_NPU_NNAPI_PARTS_H
#define TESTS_NPU_NNAPI_PARTS_H

#include "npu/fake_nnapi.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>

enum { NO_ERROR = 0, UNEXPECTED_NULL = 3, BAD_DATA = 4, OP_FAILED = 5, BAD_STATE = 6 };
enum { INT32 = 1, TENSOR_FLOAT32 = 3, TENSOR_QUANT8_SYMM_PER_CHANNEL = 11 };
enum { ADD = 0, DEQUANTIZE = 6, FULLY_CONNECTED = 9, LOGISTIC = 14, MUL = 18 };
enum { FUSED_NONE, FUSED_RELU, FUSED_RELU1, FUSED_RELU6 };
enum { MAX_OPERANDS = 96, MAX_OPERATIONS = 32, MAX_ENDS = 8, COPIED_BYTES = 128 };

typedef struct ANeuralNetworksOperandType {
    int32_t type;
    uint32_t dimensionCount;
    const uint32_t *dimensions;
    float scale;
    int32_t zeroPoint;
} operand_type;

typedef struct ANeuralNetworksSymmPerChannelQuantParams {
    uint32_t channelDim;
    uint32_t scaleCount;
    const float *scales;
} channel_parameters;

typedef struct ANeuralNetworksMemory {
    uint8_t *data;
    size_t size;
    bool is_writable;
    atomic_int n_users;
} memory;

typedef enum role { UNDEFINED, INPUT, CONSTANT, COMPUTED } role;

/* A tensor of rank 1 has one row, and a scalar one value. */
typedef struct operand {
    int32_t type;
    uint32_t rank;
    size_t n_rows, width;
    role role;
    bool is_output;
    const void *value;
    memory *memory; /* that holds it, or NULL */
    uint32_t copied[COPIED_BYTES / 4];
    float *scales;
    uint32_t channel_dimension;
    const struct operand *codes; /* from which DEQUANTIZE makes it, or NULL */
} operand;

typedef struct operation {
    int32_t code;
    uint32_t n_inputs;
    uint32_t inputs[4];
    uint32_t output;
} operation;

typedef struct ANeuralNetworksModel {
    operand operands[MAX_OPERANDS];
    operation operations[MAX_OPERATIONS];
    uint32_t inputs[MAX_ENDS], outputs[MAX_ENDS];
    uint32_t n_operands, n_operations, n_inputs, n_outputs;
    bool is_relaxed, is_finished;
    atomic_int n_users;
} model;

/* Prints the rule that was broken. */
void complain(const char *rule);

static inline void require(bool holds, const char *rule)
{
    if (!holds) {
        complain(rule);
        abort();
    }
}

#define CHECK(holds, code, rule)                                                                   \
    do {                                                                                           \
        if (!(holds)) {                                                                            \
            complain(rule);                                                                        \
            return code;                                                                           \
        }                                                                                          \
    } while (0)

/* Zeroed, and counted among the live objects. */
void *object_create(size_t size);
void object_free(void *object);

size_t operand_bytes(const operand *o);

/* Runs a finished model, where `values` has the memory of its inputs and outputs, by operand.
 * Returns whether any value saturated. */
bool model_evaluate(const model *m, float **values);

typedef struct ANeuralNetworksDevice device;
typedef struct ANeuralNetworksCompilation compilation;
typedef struct ANeuralNetworksExecution execution;

#pragma GCC visibility push(default)
int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       memory **out);
void ANeuralNetworksMemory_free(memory *m);
int ANeuralNetworksModel_create(model **out);
void ANeuralNetworksModel_free(model *m);
int ANeuralNetworksModel_addOperand(model *m, const operand_type *t);
int ANeuralNetworksModel_setOperandValue(model *m, int32_t index, const void *value, size_t length);
int ANeuralNetworksModel_setOperandValueFromMemory(model *m, int32_t index, const memory *from,
                                                   size_t offset, size_t length);
int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model *m, int32_t index,
                                                             const channel_parameters *p);
int ANeuralNetworksModel_addOperation(model *m, int32_t code, uint32_t n_inputs,
                                      const uint32_t *inputs, uint32_t n_outputs,
                                      const uint32_t *outputs);
int ANeuralNetworksModel_identifyInputsAndOutputs(model *m, uint32_t n_inputs,
                                                  const uint32_t *inputs, uint32_t n_outputs,
                                                  const uint32_t *outputs);
int ANeuralNetworksModel_relaxComputationFloat32toFloat16(model *m, bool allow);
int ANeuralNetworksModel_finish(model *m);
int ANeuralNetworks_getDeviceCount(uint32_t *n);
int ANeuralNetworks_getDevice(uint32_t index, device **out);
int ANeuralNetworksDevice_getName(const device *d, const char **name);
int ANeuralNetworksDevice_getType(const device *d, int32_t *type);
int ANeuralNetworksDevice_getVersion(const device *d, const char **version);
int ANeuralNetworksModel_getSupportedOperationsForDevices(const model *m,
                                                          const device *const *chosen,
                                                          uint32_t n_chosen, bool *supported);
int ANeuralNetworksCompilation_createForDevices(model *m, const device *const *chosen,
                                                uint32_t n_chosen, compilation **out);
int ANeuralNetworksCompilation_setPreference(compilation *c, int32_t preference);
int ANeuralNetworksCompilation_setCaching(compilation *c, const char *folder, const uint8_t *token);
int ANeuralNetworksCompilation_finish(compilation *c);
void ANeuralNetworksCompilation_free(compilation *c);
int ANeuralNetworksExecution_create(compilation *c, execution **out);
int ANeuralNetworksExecution_setInputFromMemory(execution *e, int32_t index,
                                                const operand_type *type, const memory *from,
                                                size_t offset, size_t length);
int ANeuralNetworksExecution_setOutputFromMemory(execution *e, int32_t index,
                                                 const operand_type *type, const memory *from,
                                                 size_t offset, size_t length);
int ANeuralNetworksExecution_compute(execution *e);
void ANeuralNetworksExecution_free(execution *e);
#pragma GCC visibility pop

#endif
