#include "runtime/chunk.h"

#include "base/error.h"
#include "platform/thread.h"

#include <stdlib.h>

struct jn_runtime {
    jn_cpu cpu;
    jn_lock *lock;
    /* Tickets, since a mutex alone would let a long prompt keep another conversation waiting. */
    uint64_t n_tickets;
    uint64_t n_served;
};

junco_status jn_runtime_create(jn_runtime **out, size_t n_threads, const char *tier,
                               junco_error *error)
{
    *out = NULL;
    jn_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime) {
        return jn_fail_memory(error, "the engine");
    }
    runtime->lock = jn_lock_create();
    const junco_status status = runtime->lock ? jn_cpu_init(&runtime->cpu, n_threads, tier, error)
                                              : jn_fail_memory(error, "the engine");
    if (status != JUNCO_OK) {
        jn_runtime_destroy(runtime);
        return status;
    }
    *out = runtime;
    return JUNCO_OK;
}

void jn_runtime_destroy(jn_runtime *runtime)
{
    if (runtime) {
        jn_cpu_free(&runtime->cpu);
        jn_lock_destroy(runtime->lock);
        free(runtime);
    }
}

size_t jn_runtime_n_threads(const jn_runtime *runtime)
{
    return jn_pool_size(runtime->cpu.pool);
}

const char *jn_runtime_tier(const jn_runtime *runtime)
{
    return runtime->cpu.kernels->name;
}

jn_cpu *jn_runtime_acquire(jn_runtime *runtime)
{
    jn_lock_acquire(runtime->lock);
    const uint64_t ticket = runtime->n_tickets++;
    while (runtime->n_served != ticket) {
        jn_lock_wait(runtime->lock);
    }
    jn_lock_release(runtime->lock);
    return &runtime->cpu;
}

void jn_runtime_release(jn_runtime *runtime)
{
    jn_lock_acquire(runtime->lock);
    runtime->n_served++;
    jn_lock_wake_all(runtime->lock);
    jn_lock_release(runtime->lock);
}

junco_status jn_runtime_begin(jn_runtime *runtime, jn_ops *ops, junco_error *error)
{
    jn_cpu *cpu = jn_runtime_acquire(runtime);
    const size_t n_rows = jn_max(ops->end - ops->first, JN_NEARBY_KEYS); /* as jn_attend_nearby() */
    bool has_room = jn_cpu_reserve_products(cpu, n_rows, ops->model->longest_row);
    for (size_t i = 0; has_room && i < JN_N_REACHES; i++) {
        has_room = jn_cpu_reserve_attention(cpu, &ops->model->attention[i].shape,
                                            ops->n_before + ops->n_span);
    }
    if (!has_room) {
        jn_runtime_release(runtime);
        return jn_fail_memory(error, "the model's activations");
    }
    ops->cpu = cpu;
    return JUNCO_OK;
}

junco_status jn_runtime_measure(jn_runtime *runtime, junco_machine_limits *limits,
                                junco_error *error)
{
    const junco_status status = jn_cpu_measure(jn_runtime_acquire(runtime), limits, error);
    jn_runtime_release(runtime);
    return status;
}
