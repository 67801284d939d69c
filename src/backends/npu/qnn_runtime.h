/* ONNX Runtime with Qualcomm's plugin. It allows a process one environment, so every engine shares
 * what the first has loaded, and that stays until the process ends. */
#ifndef JN_BACKENDS_NPU_QNN_RUNTIME_H
#define JN_BACKENDS_NPU_QNN_RUNTIME_H

#include "backends/device.h"
#include "backends/npu/qnn_api.h"
#include "base/array.h"

/* Qualcomm's libraries for x86 are an emulator. */
#ifdef __x86_64__
#define JN_QNN_IS_EMULATED true
#else
#define JN_QNN_IS_EMULATED false
#endif

typedef struct jn_qnn_runtime {
    jn_ort_api api;
    const jn_ort_device *device;
    char version[64];   /* of Qualcomm's back end */
    bool shares_memory; /* the driver has buffers that the NPU reads where they lie */
} jn_qnn_runtime;

/* Checks that the libraries are there. It loads none, and neither does the next. */
junco_status jn_qnn_find(const jn_device_options *options, junco_error *error);
uint64_t jn_qnn_libraries_hash(const jn_device_options *options);

junco_status jn_qnn_runtime_get(const jn_qnn_runtime **out, const jn_device_options *options,
                                junco_error *error);

/* Turns the result of a call into junco's, and releases it. `doing` completes "could not ...". */
junco_status jn_qnn_check(jn_ort_status status, const char *doing, junco_error *error);

typedef struct jn_qnn_target {
    char model[16]; /* the chip's number, or "" for the one at hand */
    bool is_sustained;
} jn_qnn_target;

/* Compiles an ONNX file, all of it for the NPU, into `path` and one more file beside that. */
junco_status jn_qnn_compile(const jn_qnn_target *target, const jn_bytes *onnx, const char *path,
                            junco_error *error);

junco_status jn_qnn_load(const jn_qnn_target *target, const char *path, jn_ort_session **out,
                         junco_error *error);

#endif
