/* It asks the same functions for their sizes as running does, so the two cannot drift apart. */
#include "runtime/plan.h"

#include "base/error.h"
#include "runtime/devices.h"
#include "runtime/drafts.h"
#include "runtime/mtp.h"

typedef struct encoding_bytes {
    uint64_t one_at_a_time;
    uint64_t all_loaded;
} encoding_bytes;

static bool reserve(jn_cpu *cpu, const jn_model *model, size_t n_tokens, size_t n_positions)
{
    const jn_demands demands = {.n_tokens = n_tokens, .n_positions = n_positions};
    return jn_reserve_operations(&cpu->device, model, demands, true, NULL) == JUNCO_OK;
}

/* Reserving touches no page, so it can measure. */
static junco_status count_shared(const jn_model *model, const jn_workload *work,
                                 uint64_t *cpu_bytes, encoding_bytes *encoding, junco_error *error)
{
    jn_cpu cpu = {.device.table = &jn_cpu_table};
    bool ok = reserve(&cpu, model, jn_max(jn_chunk_tokens(&work->sequence), JN_LOGIT_ROWS),
                      work->sequence.max_tokens);
    uint64_t largest_scratch = 0;
    for (const jn_encoder_needs *e = work->encoders; e < work->encoders + 2; e++) {
        if (e->model) {
            const jn_run_needs needs = jn_encoding_needs(e->n_patches);
            const jn_run_memory memory = {.kv_type = JUNCO_KV_F32};
            const uint64_t scratch = jn_sum(jn_run_memory_bytes(&memory, e->model, needs));
            ok = ok && reserve(&cpu, e->model, needs.n_chunk, needs.n_cached);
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
    return jn_sequence_bytes(model, &work->sequence, (size_t)(work->n_checkpoints > 0) + streams);
}

/* The checkpoints, after the first, that there is room for. */
static uint64_t spare_bytes(const jn_model *model, const jn_workload *work, uint64_t room)
{
    const uint64_t bytes = jn_checkpoint_bytes(model, &work->sequence);
    return bytes ? bytes * jn_smaller(jn_less(work->n_checkpoints, 1), room / bytes) : 0;
}

/* Drafts take what they can of `room`, and an MTP block all that it needs of `mtp_room` or none. */
static uint64_t drafting_bytes(const jn_model *model, const jn_workload *work, bool streams,
                               uint64_t room, uint64_t mtp_room)
{
    if (!work->speculates) {
        return 0;
    }
    const uint64_t ahead = jn_ahead_bytes(model, &work->sequence, streams);
    const uint64_t mtp =
        model->mtp ? jn_mtp_bytes(model, work->sequence.kv_type) + jn_mtp_weight_bytes(model) : 0;
    return jn_smaller(room, ahead + (mtp < mtp_room ? mtp : 0));
}

junco_status jn_runtime_plan(jn_runtime *runtime, const jn_workload *work, uint64_t limit,
                             junco_plan *plan, junco_error *error)
{
    const jn_model *model = runtime->budget.model;
    const jn_layout *layout = &runtime->budget.layout;
    uint64_t cpu_bytes = 0;
    encoding_bytes encoding = {0};
    JN_TRY(count_shared(model, work, &cpu_bytes, &encoding, error));
    *plan = (junco_plan){0};
    if (work->counts_npu && runtime->placer.offloader) {
        jn_take_turn(runtime);
        jn_placer_settle(&runtime->placer, model, JN_TEXT_PLACES);
        jn_offloader_settle(runtime->placer.offloader);
        jn_offloader_plan(runtime->placer.offloader, limit,
                          work->other_bytes + cpu_bytes + jn_sum(sequence_bytes(model, work, true)),
                          plan);
        (void)jn_end_turn(runtime, JUNCO_OK);
    }
    const uint64_t other = runtime->fixed_bytes + work->other_bytes +
                           runtime->placer.accelerators[JN_ON_GPU].claimed_bytes +
                           jn_offloader_fixed_bytes(runtime->placer.offloader);
    const uint64_t if_resident = other + cpu_bytes + layout->splits[0].streamed_bytes +
                                 jn_sum(sequence_bytes(model, work, false));
    const jn_split *leanest = jn_layout_fit(layout, 0);
    const uint64_t if_leanest = other + cpu_bytes + jn_split_bytes(leanest) +
                                jn_sum(sequence_bytes(model, work, leanest->streamed_bytes > 0));

    const bool streams = if_resident + plan->npu_bytes > limit;
    const jn_run_bytes own = sequence_bytes(model, work, streams);
    const uint64_t npu_peak = plan->npu_layers ? plan->npu_bytes + plan->npu_compiling_bytes : 0;
    const uint64_t needed = if_resident + encoding.all_loaded + npu_peak;
    const uint64_t spare = spare_bytes(model, work, jn_less(limit, needed));
    const uint64_t room = jn_less(limit, other + cpu_bytes + jn_sum(own) + plan->npu_bytes);
    const uint64_t left = jn_less(limit, needed + spare);
    const uint64_t drafting =
        streams ? drafting_bytes(model, work, true, jn_less(room, jn_split_bytes(leanest)),
                                 jn_less(room, jn_split_bytes(jn_layout_with_head(layout))))
                : drafting_bytes(model, work, false, left, left);
    const jn_split *split = jn_layout_fit(layout, room - drafting);
    plan->budget_bytes = limit;
    plan->smallest_budget_bytes = jn_smaller(if_resident, if_leanest) + encoding.one_at_a_time;
    /* Where not everything fits, the weights fill whatever is left. */
    plan->peak_rss_bytes = jn_smaller(limit, needed + spare + drafting);
    plan->resident_weight_bytes = split->resident_bytes;
    plan->cache_bytes = own.caches + spare;
    plan->scratch_bytes =
        own.scratch + cpu_bytes + drafting + (uint64_t)JN_N_SLOTS * split->slot_bytes;
    plan->encoder_bytes = streams ? encoding.one_at_a_time : encoding.all_loaded;
    plan->other_bytes = other;
    plan->streamed_weight_bytes = split->streamed_bytes;
    return JUNCO_OK;
}
