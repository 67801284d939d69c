#include "runtime/devices.h"

#include "base/error.h"
#include "platform/clock.h"

#include <inttypes.h>
#include <math.h>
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
    runtime->placer.cpu = &runtime->cpu;
    runtime->placer.budget = &runtime->budget;
    runtime->placer.ledger.lock = jn_lock_create();
    runtime->budget.spares.lock = jn_lock_create();
    runtime->profile = jn_profile_create();
    junco_status status = runtime->profile && runtime->lock && runtime->placer.ledger.lock &&
                                  runtime->budget.spares.lock
                              ? jn_cpu_init(&runtime->cpu, n_threads, tier, error)
                              : jn_fail_memory(error, "the engine");
    status =
        status == JUNCO_OK ? jn_pacer_create(&runtime->pacer, runtime->cpu.pool, error) : status;
    if (status != JUNCO_OK) {
        jn_runtime_destroy(runtime);
        return status;
    }
    jn_ledger_name(&runtime->placer.ledger, JN_ON_CPU, runtime->cpu.device.driver, false);
    *out = runtime;
    return JUNCO_OK;
}

void jn_runtime_destroy(jn_runtime *runtime)
{
    if (runtime) {
        jn_placer_free(&runtime->placer);
        jn_budget_free(&runtime->budget);
        jn_pacer_destroy(runtime->pacer);
        jn_profile_destroy(runtime->profile);
        jn_cpu_free(&runtime->cpu);
        jn_lock_destroy(runtime->budget.spares.lock);
        jn_lock_destroy(runtime->lock);
        free(runtime);
    }
}

junco_status jn_runtime_adopt(jn_runtime *runtime, const jn_model *model, jn_read_options reads,
                              uint64_t other_bytes, junco_error *error)
{
    JN_TRY(jn_budget_init(&runtime->budget, model, reads, error));
    runtime->budget.claimed_bytes += other_bytes + runtime->cpu.scratch.size_bytes +
                                     model->arena.size_bytes + jn_gguf_header_bytes(model->gguf) +
                                     (model->mtp ? model->mtp->arena.size_bytes : 0);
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

jn_profile *jn_runtime_profile(const jn_runtime *runtime)
{
    return runtime->profile;
}

void jn_take_turn(jn_runtime *runtime)
{
    jn_lock_acquire(runtime->lock);
    const uint64_t ticket = runtime->n_tickets++;
    while (runtime->n_served != ticket) {
        jn_lock_wait(runtime->lock);
    }
    jn_lock_release(runtime->lock);
}

junco_status jn_end_turn(jn_runtime *runtime, junco_status status)
{
    jn_lock_acquire(runtime->lock);
    runtime->n_served++;
    jn_lock_wake_all(runtime->lock);
    jn_lock_release(runtime->lock);
    return status;
}

/* Ends the turn. True if it lacked memory that a graph was being prepared in, which is now free. */
static bool ends_turn_to_retry(jn_runtime *runtime, junco_status status)
{
    jn_offloader *offloader = runtime->placer.offloader;
    const bool retries = status == JUNCO_ERR_MEMORY && jn_offloader_is_busy(offloader);
    (void)jn_end_turn(runtime, status);
    if (retries) {
        jn_offloader_make_way(offloader);
    }
    return retries;
}

jn_demands jn_demands_of(const jn_ops *ops)
{
    return (jn_demands){.n_tokens = ops->end - ops->first,
                        .n_positions = ops->n_before + ops->n_span,
                        .kv_type = ops->memory->kv_type};
}

junco_status jn_reserve_operations(jn_device *device, const jn_model *model, jn_demands demands,
                                   bool attends, junco_error *error)
{
    demands.longest_row = model->longest_row;
    demands.delta = attends && model->delta.n_key_heads ? &model->delta : NULL;
    for (size_t i = 0; i < JN_N_REACHES; i++) {
        demands.attention =
            attends && model->attention[i].n_caches ? &model->attention[i].shape : NULL;
        JN_TRY(device->table->reserve(device, &demands, error));
    }
    return JUNCO_OK;
}

static junco_status reserve_cpu(jn_runtime *runtime, const jn_ops *ops, junco_error *error)
{
    jn_cpu *cpu = &runtime->cpu;
    junco_status status =
        jn_reserve_operations(&cpu->device, ops->model, jn_demands_of(ops), true, error);
    if (status == JUNCO_OK) {
        status = jn_budget_claim(&runtime->budget, jn_cpu_reserved_bytes(cpu) - runtime->cpu_claim,
                                 error);
    }
    if (status != JUNCO_OK) {
        jn_cpu_unreserve(cpu);
        jn_runtime_yield(runtime, &runtime->cpu_claim, 0);
    }
    runtime->cpu_claim = jn_cpu_reserved_bytes(cpu);
    return status;
}

junco_status jn_runtime_begin(jn_runtime *runtime, jn_ops *ops, const atomic_bool *cancel,
                              junco_error *error)
{
    jn_pacer_rest(runtime->pacer, cancel);
    junco_status status = JUNCO_OK;
    do {
        jn_take_turn(runtime);
        status = reserve_cpu(runtime, ops, error);
        status = status == JUNCO_OK ? jn_placer_begin(&runtime->placer, ops, error) : status;
    } while (status != JUNCO_OK && ends_turn_to_retry(runtime, status));
    JN_TRY(status);
    runtime->began = jn_clock_seconds();
    ops->cpu = &runtime->cpu;
    ops->profile = runtime->profile;
    return JUNCO_OK;
}

junco_status jn_runtime_end(jn_runtime *runtime, jn_ops *ops, junco_error *error)
{
    const junco_status status = jn_placer_end(&runtime->placer, ops, error);
    const double seconds = jn_clock_seconds() - runtime->began;
    const bool decodes = ops->route.phase == JN_DECODE && !ops->is_drafting;
    ops->work_seconds += seconds;
    jn_pacer_worked(runtime->pacer, seconds, decodes ? ops->n_span : 0);
    return jn_end_turn(runtime, status);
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
    jn_take_turn(runtime);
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
    return jn_end_turn(runtime, status);
}

junco_status jn_runtime_set_memory(jn_runtime *runtime, uint64_t memory_bytes, junco_error *error)
{
    junco_status status = JUNCO_OK;
    do {
        jn_take_turn(runtime);
        const uint64_t before = runtime->budget.limit_bytes;
        status = jn_budget_set(&runtime->budget, memory_bytes, error);
        if (runtime->budget.limit_bytes > before) {
            jn_placer_budget_changed(&runtime->placer);
        }
    } while (ends_turn_to_retry(runtime, status));
    return status;
}

junco_status jn_runtime_preload(jn_runtime *runtime, double *progress, junco_error *error)
{
    JN_TRY(jn_runtime_settle(runtime, runtime->budget.model, JN_TEXT_PLACES, &(jn_device_id){0},
                             error));
    /* Graphs that are waited for are the first half. */
    const double start = runtime->placer.awaits_npu && runtime->placer.offloader ? 0.5 : 0;
    if (jn_runtime_awaits(runtime)) {
        *progress = fmax(*progress, start * jn_offloader_progress(runtime->placer.offloader));
        return JUNCO_OK;
    }
    jn_take_turn(runtime);
    const double done = fmax(*progress - start, 0) / (1 - start);
    /* The nudge undoes any rounding, by which a matrix would be read for ever. */
    *progress = start + (1 - start) * jn_budget_preload(&runtime->budget, done + start * 1e-12);
    return jn_end_turn(runtime, JUNCO_OK);
}

junco_status jn_runtime_claim(jn_runtime *runtime, uint64_t *held, uint64_t bytes,
                              junco_error *error)
{
    if (bytes > *held) {
        junco_status status = JUNCO_OK;
        do {
            jn_take_turn(runtime);
            status = jn_budget_claim(&runtime->budget, bytes - *held, error);
        } while (ends_turn_to_retry(runtime, status));
        JN_TRY(status);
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

void jn_runtime_rebalance(jn_runtime *runtime)
{
    jn_take_turn(runtime);
    (void)jn_end_turn(runtime, jn_budget_claim(&runtime->budget, 0, NULL));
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
