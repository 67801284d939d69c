/* Compiling graphs into the cache and loading them from it, one at a time and without the turn. */
#include "runtime/offload/state.h"

#include "base/error.h"
#include "runtime/offload/shelf.h"

#include <inttypes.h>

typedef struct work {
    jn_offloader *o;
    jn_share *share;
    jn_device_id id;
    jn_piece *piece;
    bool loads; /* or it is only put in the cache */
    jn_pages pages;
    jn_graph graph;
    jn_ranges ranges;
    jn_entry_state found;
    jn_program *program;
} work;

static junco_status claim(const work *w, uint64_t route_bytes, bool compiles, junco_error *error)
{
    jn_offloader *o = w->o;
    const uint64_t bytes = jn_piece_bytes(w->piece) + jn_trial_bytes(w->piece) + route_bytes;
    jn_take_turn(o->runtime);
    const bool ok = jn_offload_claim(o, &o->working_bytes, jn_larger(bytes, o->working_bytes));
    (void)jn_end_turn(o->runtime, JUNCO_OK);
    return ok ? JUNCO_OK
              : jn_fail(error, JUNCO_ERR_MEMORY,
                        "the memory budget has no room for the %" PRIu64
                        "M that %s layer %zu takes%s",
                        (bytes >> 20) + 1, compiles ? "compiling" : "loading",
                        jn_piece_layer(w->piece) + 1,
                        compiles ? "; run junco compile first, with a larger budget" : "");
}

static void set_gains(work *w)
{
    w->graph.gate_gain = w->ranges.gate_gain;
    w->graph.up_gain = w->ranges.up_gain;
}

static junco_status compile(work *w, const jn_entry *entry, junco_error *error)
{
    jn_offloader *o = w->o;
    JN_TRY(claim(w, jn_npu_kind_of(w->id)->costs(&w->graph).compiling_bytes, true, error));
    JN_TRY(jn_ranges_find(&w->ranges, &w->graph, w->piece->task->norm, error));
    set_gains(w);
    return jn_entry_make(entry, o->gateways[w->id].npu, &w->graph, w->ranges, o->shelf_bytes,
                         error);
}

static junco_status fetch(work *w, junco_error *error)
{
    jn_offloader *o = w->o;
    jn_npu *npu = o->gateways[w->id].npu;
    jn_entry entry;
    JN_TRY(claim(w, jn_npu_kind_of(w->id)->costs(&w->piece->shape).loading_bytes, false, error));
    JN_TRY(jn_piece_read(w->piece, o->model->gguf, jn_runtime_streams(o->runtime), &w->pages,
                         &w->graph, error));
    JN_TRY(jn_entry_locate(&entry, &o->runtime->placer.options, w->id, npu, &w->graph, error));
    w->found = jn_entry_check(&entry, &w->ranges);
    if (w->found == JN_ENTRY_WHOLE) {
        set_gains(w);
        if (!w->loads ||
            npu->table->load(npu, &w->graph, entry.path, &w->program, NULL) == JUNCO_OK) {
            return JUNCO_OK;
        }
        jn_folder_remove(entry.path);
        w->found = JN_ENTRY_DAMAGED;
    }
    JN_TRY(compile(w, &entry, error));
    return w->loads ? npu->table->load(npu, &w->graph, entry.path, &w->program, error) : JUNCO_OK;
}

/* With the turn. The share may have lost its route, or the layer its room, meanwhile. */
static junco_status put_to_use(work *w, junco_error *error)
{
    jn_offloader *o = w->o;
    jn_share *share = w->share;
    jn_gateway *g = &o->gateways[w->id];
    if (share->id != w->id || w->piece != &share->tasks->pieces[share->n_loaded] ||
        jn_piece_layer(w->piece) >= o->n_granted) {
        g->npu->table->unload(g->npu, w->program);
        return JUNCO_OK;
    }
    const uint64_t held = jn_npu_kind_of(w->id)->costs(&w->graph).held_bytes;
    o->held_bytes += held;
    o->working_bytes -= held;
    w->piece->ranges = w->ranges;
    w->piece->program = w->program;
    share->n_loaded++;
    if (g->verdicts[share->place].is_known) {
        return JUNCO_OK;
    }
    JN_TRY(jn_share_try(o, share, w->piece, &w->graph, error));
    const size_t n_ready = jn_share_n_ready(o, share);
    if (*share->trial.objection || n_ready >= jn_min(o->n_granted, share->n_layers) ||
        (n_ready > 0 && share->chain->is_auto && !jn_verdict_gains(&share->trial))) {
        jn_share_conclude(o, share);
    }
    return JUNCO_OK;
}

static void count(const work *w)
{
    jn_offloader *o = w->o;
    o->stats.n_compiled_graphs += w->found != JN_ENTRY_WHOLE;
    o->stats.n_cached_graphs += w->found == JN_ENTRY_WHOLE && !w->piece->is_shelved;
    o->stats.n_damaged_graphs += w->found == JN_ENTRY_DAMAGED;
    if (w->found == JN_ENTRY_DAMAGED) {
        jn_ledger_rebuilt(&o->runtime->placer.ledger, w->share->place, w->id);
    }
    w->piece->is_shelved = true;
}

/* The caller has `preparing` and the turn, and has both afterwards. Only a route's first graph is
 * marked as a try, since apps are often killed in the minutes that all of them take. */
static junco_status prepare(work *w, junco_error *error)
{
    jn_offloader *o = w->o;
    jn_gateway *g = &o->gateways[w->id];
    jn_note marker = {0};
    if (!g->has_compiled) {
        JN_TRY(jn_try_begin(&marker, &g->dossier, false, error));
    }
    (void)jn_end_turn(o->runtime, JUNCO_OK);
    junco_status status = fetch(w, error);
    jn_take_turn(o->runtime);
    if (status == JUNCO_OK) {
        count(w);
        g->has_compiled = true;
    }
    status = status == JUNCO_OK && w->loads ? put_to_use(w, error) : status;
    jn_try_end(&marker);
    jn_pages_free(&w->pages);
    jn_memory_trim();
    jn_runtime_yield(o->runtime, &o->working_bytes, 0);
    return status;
}

/* The piece of the lowest layer below `n_layers` that is not loaded, or not in the cache. Sets the
 * share of the pieces that are. */
static work find_next(jn_offloader *o, size_t n_layers, bool loads, double *progress)
{
    work w = {.o = o, .loads = loads};
    size_t n_pieces = 0;
    size_t n_done = 0;
    for (jn_share *s = o->shares; s < o->shares + JN_N_SHARES; s++) {
        for (size_t i = 0; s->tasks && i < s->tasks->n_pieces; i++) {
            jn_piece *piece = &s->tasks->pieces[i];
            const size_t layer = jn_piece_layer(piece);
            const bool is_wanted = layer < jn_min(n_layers, s->n_layers);
            const bool is_done = loads ? i < s->n_loaded : piece->is_shelved;
            n_pieces += is_wanted;
            n_done += is_wanted && is_done;
            if (is_wanted && !is_done && (!w.piece || layer < jn_piece_layer(w.piece))) {
                w = (work){.o = o, .share = s, .id = s->id, .piece = piece, .loads = loads};
            }
        }
    }
    *progress = n_pieces ? (double)n_done / (double)n_pieces : 1;
    return w;
}

/* Once loading would leave no room to compile, the rest are all compiled first. */
static work choose(jn_offloader *o)
{
    double progress = 0;
    const work compiling = find_next(o, o->n_granted, false, &progress);
    const work loading = find_next(o, o->n_granted, true, &progress);
    const bool is_tight =
        o->held_bytes + o->loading_bytes + o->compiling_bytes > jn_offload_room(o);
    o->progress = progress;
    return is_tight && compiling.piece ? compiling : loading;
}

/* Memory, storage or the NPU itself may fill up, and then the layers before stay. */
static void give_up(jn_offloader *o, const work *w, const junco_error *failure)
{
    if (failure->status == JUNCO_ERR_MEMORY ||
        (failure->status == JUNCO_ERR_IO && jn_piece_layer(w->piece) > 0)) {
        o->halt = *failure;
        o->n_halted = jn_piece_layer(w->piece);
        o->halted_room = jn_offload_room(o);
    } else if (w->share->id == w->id && failure->status == JUNCO_ERR_UNSUPPORTED) {
        jn_copy_text(w->share->trial.objection, JN_REASON_BYTES, failure->message);
        jn_share_conclude(o, w->share);
    } else {
        jn_offloader_dismiss(o, w->id, failure);
    }
}

static void run(void *argument)
{
    jn_offloader *o = argument;
    for (bool goes_on = true; goes_on;) {
        junco_error failure;
        jn_lock_acquire(o->preparing);
        jn_take_turn(o->runtime);
        goes_on = !o->is_stopping && o->n_waiting == 0;
        jn_offloader_settle(goes_on ? o : NULL);
        work w = choose(o);
        goes_on = goes_on && w.piece;
        if (goes_on && prepare(&w, &failure) != JUNCO_OK) {
            give_up(o, &w, &failure);
        }
        if (!goes_on) {
            (void)jn_budget_claim(&o->runtime->budget, 0, NULL); /* weights can use the room */
        }
        o->is_busy = goes_on;
        jn_lock_release(o->preparing);
        (void)jn_end_turn(o->runtime, JUNCO_OK);
    }
}

void jn_offloader_start(jn_offloader *offloader)
{
    jn_offloader *o = offloader;
    bool has_work = false;
    for (size_t i = 0; o && i < JN_N_SHARES; i++) {
        const jn_share *s = &o->shares[i];
        has_work |= s->tasks && jn_share_n_ready(o, s) < jn_min(o->n_granted, s->n_layers);
    }
    if (has_work && !o->is_busy && o->n_waiting == 0) {
        jn_thread_join(o->thread);
        o->thread = jn_thread_create(run, o);
        o->is_busy = o->thread != NULL;
    }
}

bool jn_offloader_is_busy(const jn_offloader *offloader)
{
    return offloader && offloader->is_busy;
}

double jn_offloader_progress(const jn_offloader *offloader)
{
    return offloader->progress;
}

static junco_status compile_next(jn_offloader *o, double *progress, junco_error *error)
{
    jn_offloader_settle(o);
    for (const jn_share *s = o->shares; s < o->shares + JN_N_SHARES; s++) {
        const jn_device_id first = s->chain->ids[0];
        if (jn_is_npu(first) && !s->tasks) {
            return jn_fail(error, JUNCO_ERR_PLACEMENT, "nothing can be compiled for %s, since %s",
                           jn_device_names[first],
                           o->runtime->placer.ledger.entries.reasons[s->place][first]);
        }
    }
    work w = find_next(o, SIZE_MAX, false, progress);
    JN_TRY(w.piece ? prepare(&w, error) : JUNCO_OK);
    (void)find_next(o, SIZE_MAX, false, progress);
    o->halt.status = JUNCO_OK;
    return JUNCO_OK;
}

junco_status jn_offloader_compile(jn_offloader *offloader, double *progress, junco_error *error)
{
    if (!offloader) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "the engine has no NPU to compile for; give npu as its device");
    }
    jn_lock_acquire(offloader->preparing);
    jn_take_turn(offloader->runtime);
    const junco_status status = compile_next(offloader, progress, error);
    jn_lock_release(offloader->preparing);
    return jn_end_turn(offloader->runtime, status);
}

junco_npu_stats jn_offloader_stats(const jn_offloader *offloader)
{
    const jn_offloader *o = offloader;
    junco_npu_stats stats = o ? o->stats : (junco_npu_stats){0};
    if (o) {
        stats.n_layers =
            jn_max(jn_share_n_ready(o, &o->shares[0]), jn_share_n_ready(o, &o->shares[1]));
        stats.held_bytes = o->held_bytes;
        stats.is_preparing = o->is_busy;
    }
    return stats;
}
