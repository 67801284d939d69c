/* The devices other than the CPU that this build knows, and where they keep their files. */
#ifndef JN_RUNTIME_ACCELERATORS_H
#define JN_RUNTIME_ACCELERATORS_H

#include "backends/npu/npu.h"
#include "base/arena.h"
#include "runtime/places.h"

typedef struct jn_accelerator_kind {
    junco_status (*open)(jn_device **out, const jn_device_options *options, junco_error *error);
    uint64_t (*fingerprint)(const jn_device_options *options);
    void (*describe)(const jn_device *device, char *out, size_t size);
} jn_accelerator_kind;

/* The first is for JN_ON_GPU, and the second for an NPU's routes. */
const jn_accelerator_kind *jn_accelerator_kind_of(jn_device_id id);
const jn_npu_kind *jn_npu_kind_of(jn_device_id id);

/* The most weights in one graph, since compiling takes many times as much memory. */
size_t jn_npu_graph_bytes(void);

junco_status jn_check_graph_tokens(size_t n_tokens, junco_error *error);

/* Copies what devices need of the options into `arena`. The cache's folder is not yet made. */
junco_status jn_device_options_take(jn_device_options *out, const junco_engine_options *options,
                                    jn_arena *arena, junco_error *error);

#endif
