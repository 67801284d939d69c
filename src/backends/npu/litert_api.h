/* The part of LiteRT's C API that junco uses, as it has been since release 2.1.6. */
#ifndef JN_BACKENDS_NPU_LITERT_API_H
#define JN_BACKENDS_NPU_LITERT_API_H

#include "junco.h"

typedef struct LiteRtEnvironmentT jn_lrt_environment;
typedef struct LiteRtModelT jn_lrt_model;
typedef struct LiteRtSubgraphT jn_lrt_subgraph;
typedef struct LiteRtOpT jn_lrt_operation;
typedef struct LiteRtOptionsT jn_lrt_options;
typedef struct LiteRtOpaqueOptionsT jn_lrt_section;
typedef struct LiteRtCompiledModelT jn_lrt_compiled;
typedef struct LiteRtTensorBufferRequirementsT jn_lrt_needs;
typedef struct LiteRtTensorBufferT jn_lrt_buffer;

typedef enum jn_lrt_hardware { JN_LRT_NOTHING = 0, JN_LRT_CPU = 1, JN_LRT_NPU = 4 } jn_lrt_hardware;

typedef struct jn_lrt_setting {
    int32_t tag;
    struct {
        int32_t type;
        union {
            int64_t number;
            const char *text;
        };
    } value;
} jn_lrt_setting;

typedef struct jn_lrt_tensor_type {
    int32_t element;
    uint32_t rank; /* in seven bits; the eighth says that there are strides */
    int32_t dimensions[8];
    uint32_t strides[8];
} jn_lrt_tensor_type;

/* Each function's name after "LiteRt", its result and its parameters. */
#define JN_LRT_FUNCTIONS(X)                                                                        \
    X(CreateEnvironment, create_environment, int,                                                  \
      (int, const jn_lrt_setting *, jn_lrt_environment **))                                        \
    X(DestroyEnvironment, destroy_environment, void, (jn_lrt_environment *))                       \
    X(CreateModelFromBuffer, create_model, int,                                                    \
      (jn_lrt_environment *, const void *, size_t, jn_lrt_model **))                               \
    X(GetModelSubgraph, get_subgraph, int, (jn_lrt_model *, size_t, jn_lrt_subgraph **))           \
    X(GetNumSubgraphOps, count_operations, int, (jn_lrt_subgraph *, size_t *))                     \
    X(GetSubgraphOp, get_operation, int, (jn_lrt_subgraph *, size_t, jn_lrt_operation **))         \
    X(GetOpCode, get_code, int, (jn_lrt_operation *, int *))                                       \
    X(DestroyModel, destroy_model, void, (jn_lrt_model *))                                         \
    X(CreateOptions, create_options, int, (jn_lrt_options **))                                     \
    X(SetOptionsHardwareAccelerators, set_hardware, int, (jn_lrt_options *, int))                  \
    X(CreateOpaqueOptions, create_section, int,                                                    \
      (const char *, void *, void (*)(void *), jn_lrt_section **))                                 \
    X(AddOpaqueOptions, add_section, int, (jn_lrt_options *, jn_lrt_section *))                    \
    X(DestroyOptions, destroy_options, void, (jn_lrt_options *))                                   \
    X(CreateCompiledModel, create_compiled, int,                                                   \
      (jn_lrt_environment *, jn_lrt_model *, jn_lrt_options *, jn_lrt_compiled **))                \
    X(GetCompiledModelInputBufferRequirements, get_input_needs, int,                               \
      (jn_lrt_compiled *, size_t, size_t, jn_lrt_needs **))                                        \
    X(GetCompiledModelOutputBufferRequirements, get_output_needs, int,                             \
      (jn_lrt_compiled *, size_t, size_t, jn_lrt_needs **))                                        \
    X(RunCompiledModel, run, int,                                                                  \
      (jn_lrt_compiled *, size_t, size_t, jn_lrt_buffer **, size_t, jn_lrt_buffer **))             \
    X(DestroyCompiledModel, destroy_compiled, void, (jn_lrt_compiled *))                           \
    X(GetTensorBufferRequirementsBufferSize, get_size, int, (jn_lrt_needs *, size_t *))            \
    X(GetTensorBufferRequirementsStrides, get_strides, int,                                        \
      (jn_lrt_needs *, int *, const uint32_t **))                                                  \
    X(CreateManagedTensorBufferFromRequirements, create_buffer, int,                               \
      (jn_lrt_environment *, const jn_lrt_tensor_type *, jn_lrt_needs *, jn_lrt_buffer **))        \
    X(LockTensorBuffer, lock, int, (jn_lrt_buffer *, void **, int))                                \
    X(UnlockTensorBuffer, unlock, int, (jn_lrt_buffer *))                                          \
    X(DestroyTensorBuffer, destroy_buffer, void, (jn_lrt_buffer *))

typedef struct jn_lrt_api {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it makes declarations */
#define JN_LRT_FIELD(name, field, result, parameters) result(*field) parameters;
    JN_LRT_FUNCTIONS(JN_LRT_FIELD)
#undef JN_LRT_FIELD
} jn_lrt_api;

junco_status jn_lrt_load(jn_lrt_api *api, const char *library, junco_error *error);

/* Turns a result into a status. `what` completes "LiteRT could not ...". */
junco_status jn_lrt_check(int result, const char *what, junco_error *error);

/* Folders that are NULL are not given. */
typedef struct jn_lrt_places {
    const char *plugin, *dispatch, *cache;
} jn_lrt_places;

/* An environment that logs nothing, and has back ends for only that hardware. */
junco_status jn_lrt_make_environment(const jn_lrt_api *api, jn_lrt_hardware hardware,
                                     jn_lrt_places places, jn_lrt_environment **out,
                                     junco_error *error);

/* A model and what LiteRT makes of it. A zeroed struct holds none. */
typedef struct jn_lrt_graph {
    jn_lrt_model *model;
    jn_lrt_options *options;
    jn_lrt_compiled *compiled;
} jn_lrt_graph;

/* Compiles the graph's model for that hardware and no other, and gives LiteRT's result. */
int jn_lrt_compile(const jn_lrt_api *api, jn_lrt_environment *environment, jn_lrt_graph *graph,
                   jn_lrt_hardware hardware, bool is_sustained);
void jn_lrt_clear(const jn_lrt_api *api, jn_lrt_graph *graph);

#endif
