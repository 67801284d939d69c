/* The little of ONNX Runtime's C interface that junco calls. Its functions come as one table that
 * only ever grows, so each is known by its place there. test_qnn.py checks the places, the types
 * and the constants against the real header. */
#ifndef JN_BACKENDS_NPU_QNN_API_H
#define JN_BACKENDS_NPU_QNN_API_H

#include <stddef.h>
#include <stdint.h>

typedef struct OrtAllocator jn_ort_allocator;
typedef struct OrtEnv jn_ort_env;
typedef struct OrtEpAssignedNode jn_ort_node;
typedef struct OrtEpAssignedSubgraph jn_ort_piece; /* of a graph, which one provider runs */
typedef struct OrtEpDevice jn_ort_device;
typedef struct OrtHardwareDevice jn_ort_hardware;
typedef struct OrtMemoryInfo jn_ort_memory;
typedef struct OrtRunOptions jn_ort_run_options;
typedef struct OrtSession jn_ort_session;
typedef struct OrtSessionOptions jn_ort_options;
typedef struct OrtStatus *jn_ort_status; /* NULL, or a failure that the caller releases */
typedef struct OrtValue jn_ort_tensor;

typedef void jn_ort_logger(void *user, unsigned level, const char *category, const char *id,
                           const char *place, const char *message);

enum {
    JN_ORT_VERSION = 24, /* of the table: release 1.24 */
    JN_ORT_LOG_ERRORS = 3,
    JN_ORT_NO_REWRITING = 0,
    JN_ORT_FLOAT = 1,
    JN_ORT_HARDWARE_CPU = 0,
    JN_ORT_HARDWARE_NPU = 2,
    JN_ORT_HOST_ACCESSIBLE = 5,
};

/* Place, name, result and parameters. An `unsigned` is an enumeration. */
#define JN_ORT_FUNCTIONS(X)                                                                        \
    X(2, GetErrorMessage, const char *, const struct OrtStatus *)                                  \
    X(4, CreateEnvWithCustomLogger, jn_ort_status, jn_ort_logger *, void *, unsigned,              \
      const char *, jn_ort_env **)                                                                 \
    X(6, DisableTelemetryEvents, jn_ort_status, const jn_ort_env *)                                \
    X(7, CreateSession, jn_ort_status, const jn_ort_env *, const char *, const jn_ort_options *,   \
      jn_ort_session **)                                                                           \
    X(8, CreateSessionFromArray, jn_ort_status, const jn_ort_env *, const void *, size_t,          \
      const jn_ort_options *, jn_ort_session **)                                                   \
    X(9, Run, jn_ort_status, jn_ort_session *, const jn_ort_run_options *, const char *const *,    \
      const jn_ort_tensor *const *, size_t, const char *const *, size_t, jn_ort_tensor **)         \
    X(10, CreateSessionOptions, jn_ort_status, jn_ort_options **)                                  \
    X(17, DisableMemPattern, jn_ort_status, jn_ort_options *)                                      \
    X(19, DisableCpuMemArena, jn_ort_status, jn_ort_options *)                                     \
    X(22, SetSessionLogSeverityLevel, jn_ort_status, jn_ort_options *, int)                        \
    X(23, SetSessionGraphOptimizationLevel, jn_ort_status, jn_ort_options *, unsigned)             \
    X(24, SetIntraOpNumThreads, jn_ort_status, jn_ort_options *, int)                              \
    X(48, CreateTensorAsOrtValue, jn_ort_status, jn_ort_allocator *, const int64_t *, size_t,      \
      unsigned, jn_ort_tensor **)                                                                  \
    X(51, GetTensorMutableData, jn_ort_status, jn_ort_tensor *, void **)                           \
    X(78, GetAllocatorWithDefaultOptions, jn_ort_status, jn_ort_allocator **)                      \
    X(93, ReleaseStatus, void, jn_ort_status)                                                      \
    X(95, ReleaseSession, void, jn_ort_session *)                                                  \
    X(96, ReleaseValue, void, jn_ort_tensor *)                                                     \
    X(100, ReleaseSessionOptions, void, jn_ort_options *)                                          \
    X(130, AddSessionConfigEntry, jn_ort_status, jn_ort_options *, const char *, const char *)     \
    X(131, CreateAllocator, jn_ort_status, const jn_ort_session *, const jn_ort_memory *,          \
      jn_ort_allocator **)                                                                         \
    X(132, ReleaseAllocator, void, jn_ort_allocator *)                                             \
    X(301, RegisterExecutionProviderLibrary, jn_ort_status, jn_ort_env *, const char *,            \
      const char *)                                                                                \
    X(303, GetEpDevices, jn_ort_status, const jn_ort_env *, const jn_ort_device *const **,         \
      size_t *)                                                                                    \
    X(304, SessionOptionsAppendExecutionProvider_V2, jn_ort_status, jn_ort_options *,              \
      jn_ort_env *, const jn_ort_device *const *, size_t, const char *const *,                     \
      const char *const *, size_t)                                                                 \
    X(307, HardwareDevice_Type, unsigned, const jn_ort_hardware *)                                 \
    X(312, EpDevice_EpName, const char *, const jn_ort_device *)                                   \
    X(316, EpDevice_Device, const jn_ort_hardware *, const jn_ort_device *)                        \
    X(374, EpDevice_MemoryInfo, const jn_ort_memory *, const jn_ort_device *, unsigned)            \
    X(407, Session_GetEpGraphAssignmentInfo, jn_ort_status, const jn_ort_session *,                \
      const jn_ort_piece *const **, size_t *)                                                      \
    X(408, EpAssignedSubgraph_GetEpName, jn_ort_status, const jn_ort_piece *, const char **)       \
    X(409, EpAssignedSubgraph_GetNodes, jn_ort_status, const jn_ort_piece *,                       \
      const jn_ort_node *const **, size_t *)                                                       \
    X(412, EpAssignedNode_GetOperatorType, jn_ort_status, const jn_ort_node *, const char **)

typedef struct jn_ort_api {
#define JN_ORT_MEMBER(place, name, result, ...) result (*name)(__VA_ARGS__);
    JN_ORT_FUNCTIONS(JN_ORT_MEMBER)
#undef JN_ORT_MEMBER
} jn_ort_api;

/* What OrtGetApiBase() points to. */
typedef struct jn_ort_base {
    void (*const *(*table)(uint32_t version))(void);
    const char *(*release)(void);
} jn_ort_base;

#endif
