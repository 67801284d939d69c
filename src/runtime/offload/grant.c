/* How many layers the budget allows. An NPU holds a second copy of its weights. One that the user
 * named comes before the CPU's own weights, which are then streamed; in auto it comes after. */
#include "runtime/offload/state.h"

#include "platform/clock.h"

enum { USUAL_TOKENS = 2048, OTHER_BYTES_PER_ID = 64 /* the sampler, and the CPU's scratch */ };

/* What is left to the weights that the CPU reads. */
static uint64_t floor_bytes(const jn_offloader *o)
{
    const jn_layout *layout = &o->runtime->budget.layout;
    bool is_named = false;
    for (const jn_share *s = o->shares; s < o->shares + JN_N_SHARES; s++) {
        is_named = is_named || (jn_chain_has_npu(s->chain) && !s->chain->is_auto);
    }
    return is_named ? jn_split_bytes(jn_layout_fit(layout, 0)) : layout->splits[0].streamed_bytes;
}

uint64_t jn_offloader_fixed_bytes(const jn_offloader *offloader)
{
    return offloader ? offloader->fixed_bytes : 0;
}

/* Everything but graphs. Room is kept for a usual conversation, so that one does not unload them.
 */
static uint64_t others_bytes(const jn_offloader *o, uint64_t conversation_bytes)
{
    const jn_model *model = o->model;
    const jn_sequence_options usual = {.max_tokens = USUAL_TOKENS};
    const uint64_t span = (uint64_t)USUAL_TOKENS * 3 * model->info.d_model * sizeof(float);
    const uint64_t usual_bytes = jn_sum(jn_sequence_bytes(model, &usual, 2)) + span +
                                 (uint64_t)model->info.n_vocab * OTHER_BYTES_PER_ID;
    return o->runtime->fixed_bytes + o->runtime->placer.accelerators[JN_ON_GPU].claimed_bytes +
           o->fixed_bytes + floor_bytes(o) + jn_larger(usual_bytes, conversation_bytes);
}

uint64_t jn_offload_room(const jn_offloader *o)
{
    const jn_budget *budget = &o->runtime->budget;
    const uint64_t claimed = budget->claimed_bytes - o->held_bytes - o->working_bytes;
    return jn_less(budget->limit_bytes, jn_larger(others_bytes(o, 0), claimed + floor_bytes(o)));
}

void jn_offload_count_costs(jn_offloader *o)
{
    const size_t n_layers = o->model->info.n_layers;
    memset(o->costs, 0, (n_layers + 1) * sizeof *o->costs);
    o->loading_bytes = o->compiling_bytes = 0;
    for (const jn_share *s = o->shares; s < o->shares + JN_N_SHARES; s++) {
        for (size_t i = 0; s->tasks && i < s->tasks->n_pieces; i++) {
            const jn_piece *piece = &s->tasks->pieces[i];
            const jn_npu_costs costs = jn_npu_kind_of(s->id)->costs(&piece->shape);
            const uint64_t own = jn_piece_bytes(piece) + jn_trial_bytes(piece);
            if (jn_piece_layer(piece) < s->n_layers) {
                o->costs[jn_piece_layer(piece) + 1] += costs.held_bytes;
                o->loading_bytes = jn_larger(o->loading_bytes, own + costs.loading_bytes);
                o->compiling_bytes = jn_larger(o->compiling_bytes, own + costs.compiling_bytes);
            }
        }
    }
    o->compiling_bytes = jn_larger(o->compiling_bytes, o->loading_bytes);
    for (size_t i = 0; i < n_layers; i++) {
        o->costs[i + 1] += o->costs[i];
    }
}

static size_t count_wanted(const jn_offloader *o)
{
    return jn_max(o->shares[0].tasks ? o->shares[0].n_layers : 0,
                  o->shares[1].tasks ? o->shares[1].n_layers : 0);
}

static size_t count_fitting(const jn_offloader *o, uint64_t room)
{
    size_t n = count_wanted(o);
    while (n > 0 && o->costs[n] + o->loading_bytes > room) {
        n--;
    }
    return n;
}

/* Layers that are loaded stay until a claim needs their room. */
void jn_offload_grant(jn_offloader *o)
{
    const uint64_t room = jn_offload_room(o);
    if (room > o->halted_room) {
        o->halt.status = JUNCO_OK;
    }
    size_t n_ready = count_wanted(o);
    for (const jn_share *s = o->shares; s < o->shares + JN_N_SHARES; s++) {
        const size_t n = jn_share_n_ready(o, s);
        n_ready = s->tasks && n < s->n_layers ? jn_min(n_ready, n) : n_ready;
    }
    const size_t n = count_fitting(o, room);
    o->n_granted = jn_max(n_ready, o->halt.status == JUNCO_OK ? n : jn_min(n, o->n_halted));
    for (jn_share *s = o->shares; s < o->shares + JN_N_SHARES; s++) {
        jn_share_unload(o, s, o->n_granted);
    }
}

bool jn_offload_claim(jn_offloader *o, uint64_t *held, uint64_t bytes)
{
    jn_budget *budget = &o->runtime->budget;
    const uint64_t more = jn_less(bytes, *held);
    jn_runtime_yield(o->runtime, held, bytes);
    o->is_claiming = true;
    const bool ok = (!more || o->held_bytes + o->working_bytes + more <= jn_offload_room(o)) &&
                    jn_budget_claim(budget, more, NULL) == JUNCO_OK;
    o->is_claiming = false;
    *held += ok ? more : 0;
    return ok;
}

void jn_share_unload(jn_offloader *o, jn_share *share, size_t n_layers)
{
    const size_t before = share->n_loaded;
    while (share->n_loaded > 0 &&
           jn_piece_layer(&share->tasks->pieces[share->n_loaded - 1]) >= n_layers) {
        jn_piece *piece = &share->tasks->pieces[--share->n_loaded];
        jn_npu *npu = o->gateways[share->id].npu;
        npu->table->unload(npu, piece->program);
        piece->program = NULL;
        jn_runtime_yield(o->runtime, &o->held_bytes,
                         o->held_bytes -
                             jn_npu_kind_of(share->id)->costs(&piece->shape).held_bytes);
    }
    if (share->n_loaded < before) {
        jn_memory_trim();
    }
}

void jn_offloader_shed(jn_offloader *offloader, uint64_t limit, uint64_t more_bytes)
{
    jn_offloader *o = offloader;
    if (!o || o->is_claiming || o->held_bytes == 0) {
        return;
    }
    const jn_budget *budget = &o->runtime->budget;
    const uint64_t least = budget->claimed_bytes - o->held_bytes - o->working_bytes +
                           jn_split_bytes(jn_layout_fit(&budget->layout, 0));
    while (least + more_bytes <= limit && o->n_granted > 0 &&
           budget->claimed_bytes + more_bytes + floor_bytes(o) > limit) {
        o->n_granted--;
        for (jn_share *s = o->shares; s < o->shares + JN_N_SHARES; s++) {
            jn_share_unload(o, s, o->n_granted);
        }
    }
}

void jn_offloader_make_way(jn_offloader *offloader)
{
    offloader->n_waiting++;
    while (offloader->is_busy) {
        jn_clock_sleep(0.002);
    }
    offloader->n_waiting--;
}

uint64_t jn_offload_whole_budget(const jn_offloader *o, uint64_t conversation_bytes)
{
    return others_bytes(o, conversation_bytes) +
           jn_larger(o->costs[count_wanted(o)] + o->loading_bytes, o->compiling_bytes);
}

void jn_offloader_plan(const jn_offloader *offloader, uint64_t limit, uint64_t conversation_bytes,
                       junco_plan *plan)
{
    const jn_offloader *o = offloader;
    if (o && count_wanted(o) > 0) {
        const uint64_t others = others_bytes(o, conversation_bytes);
        plan->npu_layers = count_fitting(o, jn_less(limit, others));
        plan->npu_wanted_layers = count_wanted(o);
        plan->npu_bytes = o->costs[plan->npu_layers];
        plan->npu_compiling_bytes = o->compiling_bytes;
        plan->npu_compiling_budget_bytes = others + o->compiling_bytes;
        plan->npu_whole_budget_bytes = jn_offload_whole_budget(o, conversation_bytes);
    }
}
