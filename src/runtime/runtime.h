/* The devices, threads and memory budget that run one engine's model. */
#ifndef JN_RUNTIME_RUNTIME_H
#define JN_RUNTIME_RUNTIME_H

#include "junco.h"
#include "platform/memory.h"
#include "runtime/model_info.h"
#include "runtime/places.h"
#include "runtime/profile.h"

#include <stdatomic.h>

typedef struct jn_runtime jn_runtime;

/* With `n_threads` 0 it takes one thread for each core that is not a small one. `tier` names the
 * highest kernel tier to use; if it is NULL, the environment variable JUNCO_CPU may. Sequences on
 * different threads may share a runtime: they take turns, a chunk or a layer at a time. */
junco_status jn_runtime_create(jn_runtime **out, size_t n_threads, const char *tier,
                               junco_error *error);
void jn_runtime_destroy(jn_runtime *runtime);

size_t jn_runtime_n_threads(const jn_runtime *runtime);
const char *jn_runtime_tier(const jn_runtime *runtime); /* such as "i8mm" or "avx2" */

jn_profile *jn_runtime_profile(const jn_runtime *runtime);

/* Takes about a second. */
junco_status jn_runtime_measure(jn_runtime *runtime, junco_machine_limits *limits,
                                junco_error *error);

typedef struct jn_read_options {
    bool buffered;
    uint64_t max_bytes_per_s; /* 0 for any */
} jn_read_options;

/* Puts the weights of the one model that its sequences will run under a budget, at first unlimited,
 * and claims `other_bytes` for good. The model must outlive the runtime. Until this is called, any
 * claim succeeds. */
junco_status jn_runtime_adopt(jn_runtime *runtime, const jn_model *model, jn_read_options reads,
                              uint64_t other_bytes, junco_error *error);

/* Then takes the options that are about devices. Without it, everything runs on the CPU. */
junco_status jn_runtime_place(jn_runtime *runtime, const junco_engine_options *options,
                              junco_error *error);

/* The rest are safe from any thread. */

junco_status jn_runtime_set_memory(jn_runtime *runtime, uint64_t memory_bytes, junco_error *error);

/* As junco_engine_preload(). */
junco_status jn_runtime_preload(jn_runtime *runtime, double *progress, junco_error *error);

/* As junco_engine_compile() and junco_engine_npu(). */
junco_status jn_runtime_compile(jn_runtime *runtime, double *progress, junco_error *error);
junco_npu_stats jn_runtime_npu(jn_runtime *runtime);

/* Whether JUNCO_ERR_PLACEMENT means that a device has failed, and the work is to be done again. */
bool jn_runtime_hands_over(const jn_runtime *runtime);

/* Replaces `pages` with some that the device sees too. If it cannot, it has failed. */
junco_status jn_runtime_share(jn_runtime *runtime, jn_device_id id, size_t size_bytes,
                              jn_pages *pages, junco_error *error);

/* As junco_buffer_create(). It gives the device that sees them. */
junco_status jn_runtime_lend(jn_runtime *runtime, size_t size_bytes, jn_pages *pages,
                             jn_device_id *sharer, junco_error *error);

/* Makes every device let go of an encoder's weights. */
void jn_runtime_forget(jn_runtime *runtime, const jn_model *model);

/* As jn_ledger_report(). */
junco_status jn_runtime_report(jn_runtime *runtime, bool only_new, junco_placement_fn on_row,
                               void *user, junco_error *error);

/* Changes a share of the budget from `*held` to `bytes`, which must come before the memory is
 * touched. */
junco_status jn_runtime_claim(jn_runtime *runtime, uint64_t *held, uint64_t bytes,
                              junco_error *error);

/* Lowers it to at most `bytes`, without waiting. */
void jn_runtime_yield(jn_runtime *runtime, uint64_t *held, uint64_t bytes);

/* The limit if the caller set one, or else JUNCO_MEMORY_UNLIMITED. */
uint64_t jn_runtime_firm_limit(const jn_runtime *runtime);
bool jn_runtime_streams(const jn_runtime *runtime);

/* first_layer_seconds is on the clock of jn_clock_seconds(). */
junco_weight_stats jn_runtime_weights(jn_runtime *runtime);

void jn_runtime_set_sustained(jn_runtime *runtime, bool is_sustained);
junco_heat jn_runtime_heat(jn_runtime *runtime);

/* Sets the error for a budget of `limit` bytes, where `what` needs more. */
junco_status jn_fail_budget(junco_error *error, uint64_t limit, uint64_t needed, const char *what,
                            const char *remedy);

#endif
