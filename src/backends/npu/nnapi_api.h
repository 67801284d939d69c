/* The part of Android's Neural Networks API that junco uses, all of which Android 10 has. */
#ifndef JN_BACKENDS_NPU_NNAPI_API_H
#define JN_BACKENDS_NPU_NNAPI_API_H

#include "junco.h"

typedef struct ANeuralNetworksDevice jn_nn_device;
typedef struct ANeuralNetworksMemory jn_nn_memory;
typedef struct ANeuralNetworksModel jn_nn_model;
typedef struct ANeuralNetworksCompilation jn_nn_compilation;
typedef struct ANeuralNetworksExecution jn_nn_execution;

typedef struct ANeuralNetworksOperandType {
    int32_t type;
    uint32_t rank;
    const uint32_t *dimensions;
    float scale;
    int32_t zero_point;
} jn_nn_operand;

typedef struct ANeuralNetworksSymmPerChannelQuantParams {
    uint32_t dimension;
    uint32_t n_scales;
    const float *scales;
} jn_nn_channels;

/* Each function's name after "ANeuralNetworks", its result and its parameters. */
#define JN_NN_FUNCTIONS(X)                                                                         \
    X(_getDeviceCount, get_device_count, int, (uint32_t *))                                        \
    X(_getDevice, get_device, int, (uint32_t, jn_nn_device **))                                    \
    X(Device_getName, get_name, int, (const jn_nn_device *, const char **))                        \
    X(Device_getType, get_type, int, (const jn_nn_device *, int32_t *))                            \
    X(Device_getVersion, get_version, int, (const jn_nn_device *, const char **))                  \
    X(Memory_createFromFd, create_memory, int, (size_t, int, int, size_t, jn_nn_memory **))        \
    X(Memory_free, free_memory, void, (jn_nn_memory *))                                            \
    X(Model_create, create_model, int, (jn_nn_model **))                                           \
    X(Model_addOperand, add_operand, int, (jn_nn_model *, const jn_nn_operand *))                  \
    X(Model_setOperandValue, set_value, int, (jn_nn_model *, int32_t, const void *, size_t))       \
    X(Model_setOperandValueFromMemory, set_value_from_memory, int,                                 \
      (jn_nn_model *, int32_t, const jn_nn_memory *, size_t, size_t))                              \
    X(Model_setOperandSymmPerChannelQuantParams, set_channels, int,                                \
      (jn_nn_model *, int32_t, const jn_nn_channels *))                                            \
    X(Model_addOperation, add_operation, int,                                                      \
      (jn_nn_model *, int32_t, uint32_t, const uint32_t *, uint32_t, const uint32_t *))            \
    X(Model_identifyInputsAndOutputs, identify, int,                                               \
      (jn_nn_model *, uint32_t, const uint32_t *, uint32_t, const uint32_t *))                     \
    X(Model_relaxComputationFloat32toFloat16, relax, int, (jn_nn_model *, bool))                   \
    X(Model_finish, finish_model, int, (jn_nn_model *))                                            \
    X(Model_getSupportedOperationsForDevices, get_supported, int,                                  \
      (const jn_nn_model *, const jn_nn_device *const *, uint32_t, bool *))                        \
    X(Model_free, free_model, void, (jn_nn_model *))                                               \
    X(Compilation_createForDevices, create_compilation, int,                                       \
      (jn_nn_model *, const jn_nn_device *const *, uint32_t, jn_nn_compilation **))                \
    X(Compilation_setPreference, set_preference, int, (jn_nn_compilation *, int32_t))              \
    X(Compilation_setCaching, set_caching, int,                                                    \
      (jn_nn_compilation *, const char *, const uint8_t *))                                        \
    X(Compilation_finish, finish_compilation, int, (jn_nn_compilation *))                          \
    X(Compilation_free, free_compilation, void, (jn_nn_compilation *))                             \
    X(Execution_create, create_execution, int, (jn_nn_compilation *, jn_nn_execution **))          \
    X(Execution_setInputFromMemory, set_input, int,                                                \
      (jn_nn_execution *, int32_t, const jn_nn_operand *, const jn_nn_memory *, size_t, size_t))   \
    X(Execution_setOutputFromMemory, set_output, int,                                              \
      (jn_nn_execution *, int32_t, const jn_nn_operand *, const jn_nn_memory *, size_t, size_t))   \
    X(Execution_compute, compute, int, (jn_nn_execution *))                                        \
    X(Execution_free, free_execution, void, (jn_nn_execution *))

typedef struct jn_nn_api {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it makes declarations */
#define JN_NN_FIELD(name, field, result, parameters) result(*field) parameters;
    JN_NN_FUNCTIONS(JN_NN_FIELD)
#undef JN_NN_FIELD
} jn_nn_api;

junco_status jn_nn_load(jn_nn_api *api, const char *library, junco_error *error);

/* Turns a result into a status. `what` completes "NNAPI could not ...". */
junco_status jn_nn_check(int result, const char *what, junco_error *error);

#endif
