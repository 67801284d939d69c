/* It asks the same functions for their sizes as running does, so the two cannot drift apart. */
#include "runtime/plan.h"

#include "base/error.h"
#include "runtime/devices.h"

typedef struct encoding_bytes {
    uint64_t one_at_a_time;
    uint64_t all_loaded;
} encoding_bytes;

/* Reserving touches no page, so it can measure. */
static junco_status count_shared(const jn_model *model, const jn_workload *work,
                                 uint64_t *cpu_bytes, encoding_bytes *encoding, junco_error *error)
{
    jn_cpu cpu = {0};
    bool ok =
        jn_reserve_operations(&cpu, model, jn_max(jn_chunk_tokens(&work->sequence), JN_LOGIT_ROWS),
                              work->sequence.max_tokens);
    uint64_t largest_scratch = 0;
    for (const jn_encoder_needs *e = work->encoders; e < work->encoders + 2; e++) {
        if (e->model) {
            const jn_run_needs needs = jn_encoding_needs(e->n_patches);
            const jn_run_memory memory = {.kv_type = JUNCO_KV_F32};
            const uint64_t scratch = jn_sum(jn_run_memory_bytes(&memory, e->model, needs));
            ok = ok && jn_reserve_operations(&cpu, e->model, needs.n_chunk, needs.n_cached);
            largest_scratch = jn_larger(largest_scratch, scratch);
            encoding->one_at_a_time = jn_larger(encoding->one_at_a_time, e->weight_bytes + scratch);
            encoding->all_loaded += e->weight_bytes;
        }
    }
    encoding->all_loaded += largest_scratch;
    *cpu_bytes = jn_cpu_reserved_bytes(&cpu);
    jn_cpu_unreserve(&cpu);
    return ok ? JUNCO_OK : jn_fail_memory(error, "the plan");
}

static jn_run_bytes sequence_bytes(const jn_model *model, const jn_workload *work, bool streams)
{
    return jn_sequence_bytes(model, &work->sequence, (size_t)work->takes_snapshot + streams);
}

junco_status jn_runtime_plan(const jn_runtime *runtime, const jn_workload *work, uint64_t limit,
                             junco_plan *plan, junco_error *error)
{
    const jn_model *model = runtime->budget.model;
    const jn_layout *layout = &runtime->budget.layout;
    uint64_t cpu_bytes = 0;
    encoding_bytes encoding = {0};
    JN_TRY(count_shared(model, work, &cpu_bytes, &encoding, error));
    const uint64_t other = runtime->fixed_bytes + work->other_bytes;
    const uint64_t if_resident = other + cpu_bytes + layout->splits[0].streamed_bytes +
                                 jn_sum(sequence_bytes(model, work, false));
    const jn_split *leanest = jn_layout_fit(layout, 0);
    const uint64_t if_leanest = other + cpu_bytes + jn_split_bytes(leanest) +
                                jn_sum(sequence_bytes(model, work, leanest->streamed_bytes > 0));

    const bool streams = if_resident > limit;
    const jn_run_bytes own = sequence_bytes(model, work, streams);
    const jn_split *split = jn_layout_fit(layout, jn_less(limit, other + cpu_bytes + jn_sum(own)));
    *plan = (junco_plan){
        .budget_bytes = limit,
        .smallest_budget_bytes = jn_smaller(if_resident, if_leanest) + encoding.one_at_a_time,
        /* Where not everything fits, the weights fill whatever is left. */
        .peak_rss_bytes = jn_smaller(limit, if_resident + encoding.all_loaded),
        .resident_weight_bytes = split->resident_bytes,
        .cache_bytes = own.caches,
        .scratch_bytes = own.scratch + cpu_bytes + (uint64_t)JN_N_SLOTS * split->slot_bytes,
        .encoder_bytes = streams ? encoding.one_at_a_time : encoding.all_loaded,
        .other_bytes = other,
        .streamed_weight_bytes = split->streamed_bytes,
    };
    return JUNCO_OK;
}
