#include "runtime/devices.h"

#include "base/error.h"
#include "platform/clock.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MEASURING_BYTES = 512 << 20 /* which few caches hold */, LEAST_MEASURING_BYTES = 16 << 20 };

junco_status jn_runtime_create(jn_runtime **out, size_t n_threads, const char *tier,
                               junco_error *error)
{
    *out = NULL;
    jn_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime) {
        return jn_fail_memory(error, "the engine");
    }
    runtime->lock = jn_lock_create();
    junco_status status = runtime->lock ? jn_cpu_init(&runtime->cpu, n_threads, tier, error)
                                        : jn_fail_memory(error, "the engine");
    status =
        status == JUNCO_OK ? jn_pacer_create(&runtime->pacer, runtime->cpu.pool, error) : status;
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
        jn_budget_free(&runtime->budget);
        jn_pacer_destroy(runtime->pacer);
        jn_cpu_free(&runtime->cpu);
        jn_lock_destroy(runtime->lock);
        free(runtime);
    }
}

junco_status jn_runtime_adopt(jn_runtime *runtime, const jn_model *model, jn_read_options reads,
                              uint64_t other_bytes, junco_error *error)
{
    JN_TRY(jn_budget_init(&runtime->budget, model, reads, error));
    runtime->budget.claimed_bytes += other_bytes + runtime->cpu.scratch.size_bytes +
                                     model->arena.size_bytes + jn_gguf_header_bytes(model->gguf);
    runtime->fixed_bytes = runtime->budget.claimed_bytes;
    return JUNCO_OK;
}

size_t jn_runtime_n_threads(const jn_runtime *runtime)
{
    return jn_pool_size(runtime->cpu.pool);
}

const char *jn_runtime_tier(const jn_runtime *runtime)
{
    return runtime->cpu.kernels->name;
}

static void take_turn(jn_runtime *runtime)
{
    jn_lock_acquire(runtime->lock);
    const uint64_t ticket = runtime->n_tickets++;
    while (runtime->n_served != ticket) {
        jn_lock_wait(runtime->lock);
    }
    jn_lock_release(runtime->lock);
}

static junco_status end_turn(jn_runtime *runtime, junco_status status)
{
    jn_lock_acquire(runtime->lock);
    runtime->n_served++;
    jn_lock_wake_all(runtime->lock);
    jn_lock_release(runtime->lock);
    return status;
}

bool jn_reserve_operations(jn_cpu *cpu, const jn_model *model, size_t n_chunk, size_t n_positions)
{
    /* jn_attend_nearby() multiplies that many rows, however few the tokens. */
    bool ok = jn_cpu_reserve_products(cpu, jn_max(n_chunk, JN_NEARBY_KEYS), model->longest_row);
    for (size_t i = 0; ok && i < JN_N_REACHES; i++) {
        ok = jn_cpu_reserve_attention(cpu, &model->attention[i].shape, n_positions);
    }
    return ok;
}

junco_status jn_runtime_begin(jn_runtime *runtime, jn_ops *ops, const atomic_bool *cancel,
                              junco_error *error)
{
    jn_pacer_rest(runtime->pacer, cancel);
    take_turn(runtime);
    jn_cpu *cpu = &runtime->cpu;
    const junco_status status =
        jn_reserve_operations(cpu, ops->model, ops->end - ops->first, ops->n_before + ops->n_span)
            ? jn_budget_claim(&runtime->budget, jn_cpu_reserved_bytes(cpu) - runtime->cpu_claim,
                              error)
            : jn_fail_memory(error, "the model's activations");
    if (status != JUNCO_OK) {
        jn_cpu_unreserve(cpu);
        jn_runtime_yield(runtime, &runtime->cpu_claim, 0);
        return end_turn(runtime, status);
    }
    runtime->cpu_claim = jn_cpu_reserved_bytes(cpu);
    runtime->began = jn_clock_seconds();
    ops->cpu = cpu;
    return JUNCO_OK;
}

void jn_runtime_end(jn_runtime *runtime, bool was_token)
{
    jn_pacer_worked(runtime->pacer, jn_clock_seconds() - runtime->began, was_token);
    (void)end_turn(runtime, JUNCO_OK);
}

static junco_status measure(jn_runtime *runtime, junco_machine_limits *limits, size_t size,
                            junco_error *error)
{
    jn_budget *budget = &runtime->budget;
    JN_TRY(jn_cpu_measure(&runtime->cpu, size, limits, error));
    limits->storage_bytes_per_s = 0;
    if (!budget->model) {
        return JUNCO_OK;
    }
    jn_reader reader = {.gguf = budget->model->gguf, .options = budget->reads};
    const junco_status status =
        jn_reader_measure(&reader, &budget->layout, &limits->storage_bytes_per_s, error);
    jn_reader_close(&reader);
    return status;
}

junco_status jn_runtime_measure(jn_runtime *runtime, junco_machine_limits *limits,
                                junco_error *error)
{
    _Static_assert(LEAST_MEASURING_BYTES - JN_PIECE_BYTES >= 0, "the reader needs that much");
    take_turn(runtime);
    const jn_budget *b = &runtime->budget;
    const uint64_t spare =
        b->model ? jn_less(b->limit_bytes,
                           b->claimed_bytes + jn_split_bytes(jn_layout_fit(&b->layout, 0)))
                 : UINT64_MAX;
    const size_t size =
        spare < MEASURING_BYTES ? jn_max((size_t)spare, LEAST_MEASURING_BYTES) : MEASURING_BYTES;
    junco_status status = jn_budget_claim(&runtime->budget, size, error);
    if (status == JUNCO_OK) {
        status = measure(runtime, limits, size, error);
        runtime->budget.claimed_bytes -= size;
        (void)jn_budget_claim(&runtime->budget, 0, NULL);
    }
    return end_turn(runtime, status);
}

junco_status jn_runtime_set_memory(jn_runtime *runtime, uint64_t memory_bytes, junco_error *error)
{
    take_turn(runtime);
    return end_turn(runtime, jn_budget_set(&runtime->budget, memory_bytes, error));
}

junco_status jn_runtime_claim(jn_runtime *runtime, uint64_t *held, uint64_t bytes,
                              junco_error *error)
{
    if (bytes > *held) {
        take_turn(runtime);
        JN_TRY(end_turn(runtime, jn_budget_claim(&runtime->budget, bytes - *held, error)));
        *held = bytes;
    }
    jn_runtime_yield(runtime, held, bytes);
    return JUNCO_OK;
}

void jn_runtime_yield(jn_runtime *runtime, uint64_t *held, uint64_t bytes)
{
    if (bytes < *held) {
        runtime->budget.claimed_bytes -= *held - bytes;
        *held = bytes;
    }
}

uint64_t jn_runtime_firm_limit(const jn_runtime *runtime)
{
    return runtime->budget.is_firm ? runtime->budget.limit_bytes : JUNCO_MEMORY_UNLIMITED;
}

bool jn_runtime_streams(const jn_runtime *runtime)
{
    const jn_split *split = runtime->budget.split;
    return split && split->streamed_bytes > 0;
}

junco_weight_stats jn_runtime_weights(jn_runtime *runtime)
{
    const jn_split *split = runtime->budget.split;
    junco_weight_stats stats;
    jn_stream_report(runtime->budget.stream, &stats);
    stats.budget_bytes = runtime->budget.limit_bytes;
    stats.resident_bytes = split->resident_bytes;
    stats.streamed_bytes = split->streamed_bytes;
    stats.first_layer_seconds = runtime->first_layer_time;
    return stats;
}

void jn_runtime_set_sustained(jn_runtime *runtime, bool is_sustained)
{
    jn_pacer_enable(runtime->pacer, is_sustained);
}

junco_heat jn_runtime_heat(jn_runtime *runtime)
{
    return jn_pacer_heat(runtime->pacer);
}

junco_status jn_fail_budget(junco_error *error, uint64_t limit, uint64_t needed, const char *what,
                            const char *remedy)
{
    return jn_fail(error, JUNCO_ERR_MEMORY,
                   "a memory budget of %" PRIu64
                   "M is too small for %s: the smallest that would do "
                   "is %" PRIu64 "M; %s",
                   limit >> 20, what, (needed + (1 << 20) - 1) >> 20, remedy);
}
