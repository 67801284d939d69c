/* Which route each part has. */
#include "runtime/offload/state.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_TOKENS = 64 };

static const uint64_t DEFAULT_SHELF_BYTES = UINT64_C(8) << 30;

junco_status jn_offloader_create(jn_offloader **out, jn_runtime *runtime,
                                 const junco_engine_options *options, junco_error *error)
{
    jn_offloader *o = *out = calloc(1, sizeof *o);
    if (o) {
        o->runtime = runtime;
        o->n_tokens = options->npu_chunk_tokens ? options->npu_chunk_tokens : DEFAULT_TOKENS;
        o->shelf_bytes = options->npu_cache_bytes ? options->npu_cache_bytes : DEFAULT_SHELF_BYTES;
        o->model = runtime->budget.model;
        o->costs = calloc(o->model->info.n_layers + 1, sizeof *o->costs);
        o->preparing = jn_lock_create();
    }
    if (!o || !o->costs || !o->preparing) {
        return jn_fail_memory(error, "the engine");
    }
    for (size_t i = 0; i < JN_N_SHARES; i++) {
        const jn_place place = i ? JN_MLP : JN_PROJECTIONS;
        const jn_chain *chain = &runtime->placer.chains[place];
        /* The layers that borrow caches see only a prompt's last token, which no NPU speeds up. */
        o->shares[i] = (jn_share){.place = place,
                                  .chain = chain,
                                  .n_layers = chain->is_auto ? o->model->n_caching_layers
                                                             : o->model->info.n_layers};
    }
    return JUNCO_OK;
}

void jn_offloader_destroy(jn_offloader *offloader)
{
    jn_offloader *o = offloader;
    if (!o) {
        return;
    }
    o->is_stopping = true;
    jn_thread_join(o->thread);
    jn_queue_destroy(o->queue);
    for (size_t i = 0; i < JN_N_SHARES; i++) {
        jn_share_unload(o, &o->shares[i], 0);
    }
    for (jn_gateway *g = o->gateways; g < o->gateways + JN_N_DEVICES; g++) {
        if (g->npu) {
            g->npu->table->close(g->npu);
        }
        for (size_t i = 0; i < JN_N_SHARES; i++) {
            jn_tasks_free(&g->tasks[i]);
        }
    }
    jn_lock_destroy(o->preparing);
    free(o->costs);
    free(o);
}

size_t jn_share_n_ready(const jn_offloader *o, const jn_share *share)
{
    return !share->tasks ? 0
           : share->n_loaded < share->tasks->n_pieces
               ? jn_piece_layer(&share->tasks->pieces[share->n_loaded])
               : o->model->info.n_layers;
}

static void note(jn_offloader *o, const jn_share *share, jn_device_id id, const char *reason)
{
    jn_ledger_pass_over(&o->runtime->placer.ledger, share->place, id, reason);
}

static void refuse(jn_offloader *o, jn_share *share, jn_device_id id, const char *reason)
{
    note(o, share, id, reason);
    share->refused |= 1U << id;
}

void jn_share_pass_over(jn_offloader *o, jn_share *share, const char *reason)
{
    refuse(o, share, share->id, reason);
    jn_share_unload(o, share, 0);
    *share = (jn_share){.place = share->place,
                        .chain = share->chain,
                        .n_layers = share->n_layers,
                        .refused = share->refused};
    o->halt.status = JUNCO_OK;
    jn_offload_count_costs(o);
}

void jn_offloader_dismiss(jn_offloader *offloader, jn_device_id id, const junco_error *fault)
{
    offloader->gateways[id].fault = *fault;
    for (size_t i = 0; i < JN_N_SHARES; i++) {
        if (offloader->shares[i].id == id) {
            jn_share_pass_over(offloader, &offloader->shares[i], fault->message);
        }
    }
}

static jn_note open_verdicts(const jn_offloader *o, const jn_gateway *g)
{
    const jn_placer *placer = &o->runtime->placer;
    return jn_verdicts_open(&g->dossier, o->model, placer->cpu, placer->options.allows_fp16);
}

/* True if the verdict rules the route out. */
static bool objects(const jn_share *share, const jn_verdict *v, char reason[JN_REASON_BYTES])
{
    jn_copy_text(reason, JN_REASON_BYTES, v->objection);
    if (!*reason && v->is_known && share->chain->is_auto && !jn_verdict_gains(v)) {
        snprintf(reason, JN_REASON_BYTES,
                 "it is slower, or gains too little: on a probe it took %.2f times the CPU's time",
                 v->device_seconds / v->cpu_seconds);
    }
    return *reason;
}

void jn_share_conclude(jn_offloader *o, jn_share *share)
{
    jn_gateway *g = &o->gateways[share->id];
    jn_note verdicts = open_verdicts(o, g);
    char reason[JN_REASON_BYTES];
    share->trial.is_known = true;
    g->verdicts[share->place] = share->trial;
    jn_note_write(&verdicts, g->verdicts, sizeof g->verdicts);
    jn_note_close(&verdicts);
    if (objects(share, &share->trial, reason)) {
        jn_share_pass_over(o, share, reason);
    }
}

static void recall(jn_offloader *o, jn_device_id id)
{
    jn_gateway *g = &o->gateways[id];
    jn_placer *placer = &o->runtime->placer;
    const uint64_t fingerprint = jn_npu_kind_of(id)->fingerprint(&placer->options);
    g->dossier = (jn_dossier){jn_placer_folder(placer), id, fingerprint + o->n_tokens};
    g->is_recalled = true;
    if (!placer->resets_verdicts) {
        jn_note verdicts = open_verdicts(o, g);
        jn_note_read(&verdicts, g->verdicts, sizeof g->verdicts);
        jn_note_close(&verdicts);
    }
    for (size_t i = 0; i < JN_N_SPOTS; i++) {
        g->verdicts[i].objection[JN_REASON_BYTES - 1] = 0;
    }
}

static junco_status open_npu(jn_offloader *o, jn_device_id id, bool is_named, junco_error *error)
{
    jn_gateway *g = &o->gateways[id];
    jn_placer *placer = &o->runtime->placer;
    jn_note marker;
    JN_TRY(jn_try_begin(&marker, &g->dossier, placer->resets_verdicts, error));
    const junco_status status =
        jn_npu_kind_of(id)->open(&g->npu, &placer->options, is_named, error);
    (status == JUNCO_OK ? jn_try_pause : jn_try_end)(&marker);
    JN_TRY(status);
    jn_ledger_name(&placer->ledger, id, g->npu->name, g->npu->is_emulated);
    return o->queue ? JUNCO_OK
                    : jn_queue_create(&o->queue, placer->cpu->kernels->name, o->n_tokens,
                                      o->model->longest_row, error);
}

/* False if it is out, or has no room for now. */
static bool open_gateway(jn_offloader *o, const jn_share *share, jn_device_id id)
{
    jn_gateway *g = &o->gateways[id];
    const uint64_t bytes = jn_npu_kind_of(id)->fixed_bytes +
                           (o->queue ? 0 : jn_queue_bytes(o->n_tokens, o->model->longest_row));
    uint64_t claimed = 0;
    if (!jn_offload_claim(o, &claimed, bytes)) {
        char reason[JN_REASON_BYTES];
        snprintf(reason, sizeof reason,
                 "the memory budget has no room for the %" PRIu64 "M that its libraries take",
                 bytes >> 20);
        note(o, share, id, reason);
        return false;
    }
    if (open_npu(o, id, share->chain->named >> id & 1, &g->fault) != JUNCO_OK) {
        (void)jn_offload_claim(o, &claimed, 0);
        return false;
    }
    o->fixed_bytes += claimed;
    return true;
}

static void try_route(jn_offloader *o, jn_share *share, jn_device_id id)
{
    jn_gateway *g = &o->gateways[id];
    jn_tasks *tasks = &g->tasks[share - o->shares];
    char reason[JN_REASON_BYTES];
    if (!g->is_recalled) {
        recall(o, id);
    }
    if (objects(share, &g->verdicts[share->place], reason)) {
        refuse(o, share, id, reason);
    } else if (g->fault.status != JUNCO_OK || (!g->npu && !open_gateway(o, share, id))) {
        if (g->fault.status != JUNCO_OK) {
            refuse(o, share, id, g->fault.message);
        }
    } else if (g->npu->is_emulated && share->chain->is_auto) {
        refuse(o, share, id, "it is an emulator, which is slower than the CPU that it runs on");
    } else if (!jn_tasks_list(tasks, o->model, share->place, o->n_tokens, jn_npu_graph_bytes())) {
        refuse(o, share, id, "memory ran out while its graphs were being listed");
    } else {
        share->id = id;
        share->tasks = tasks;
        o->halt.status = JUNCO_OK;
        jn_offload_count_costs(o);
    }
}

/* The routes that count are those before the placer's own device in the chain. */
void jn_offloader_settle(jn_offloader *offloader)
{
    jn_offloader *o = offloader;
    for (size_t i = 0; o && i < JN_N_SHARES; i++) {
        jn_share *share = &o->shares[i];
        const size_t n_before = o->runtime->placer.steps[share->place];
        for (size_t step = 0; share->id == JN_ON_CPU && step < n_before; step++) {
            const jn_device_id id = share->chain->ids[step];
            if (jn_is_npu(id) && !(share->refused >> id & 1)) {
                try_route(o, share, id);
            }
        }
    }
    if (o) {
        jn_offload_grant(o);
    }
}

/* Notes why the layers from the `n`th on are elsewhere. */
static void explain(jn_offloader *o, const jn_share *share, size_t n)
{
    char reason[JN_REASON_BYTES];
    const size_t n_layers = o->model->info.n_layers;
    if (n >= share->n_layers) {
        snprintf(reason, sizeof reason, "the last %zu layers see only a prompt's last token",
                 n_layers - n);
    } else if (n < o->n_granted) {
        snprintf(reason, sizeof reason,
                 "its graphs were still being prepared: %zu of %zu layers were ready", n, n_layers);
    } else if (o->halt.status != JUNCO_OK && n >= o->n_halted) {
        jn_copy_text(reason, sizeof reason, o->halt.message);
    } else {
        snprintf(reason, sizeof reason,
                 "the memory budget has room for its copies of %zu of %zu layers; all of them need "
                 "a budget of %" PRIu64 "M",
                 n, n_layers, (jn_offload_whole_budget(o, 0) >> 20) + 1);
    }
    note(o, share, share->id, reason);
}

bool jn_offloader_has_all(jn_offloader *offloader, jn_place place, jn_device_id *blamed)
{
    const jn_share *share = &offloader->shares[place == JN_MLP];
    const bool is_first = jn_chain_step(share->chain, share->id) < share->chain->n_first;
    *blamed = is_first ? share->id : share->chain->ids[0];
    if (is_first && offloader->n_granted < share->n_layers) {
        explain(offloader, share, offloader->n_granted);
    }
    return is_first && offloader->n_granted >= share->n_layers;
}

/* A pass never gains layers on its way, so each side's are all in a row. */
junco_status jn_offloader_begin(jn_offloader *offloader, jn_route *route, junco_error *error)
{
    jn_offloader *o = offloader;
    for (size_t i = 0; o && i < JN_N_SHARES; i++) {
        const jn_share *share = &o->shares[i];
        const jn_placer *placer = &o->runtime->placer;
        jn_offload *offload = &route->offloads[share->place];
        const bool is_same = !route->queue || offload->id == share->id;
        const size_t n = jn_min(is_same ? jn_share_n_ready(o, share) : 0,
                                route->queue ? offload->n_layers : SIZE_MAX);
        if (share->id != JN_ON_CPU && n < o->model->info.n_layers) {
            explain(o, share, n);
            if (placer->is_strict && !share->chain->is_auto) {
                return jn_fail_strict(error, share->place, share->id,
                                      placer->ledger.entries.reasons[share->place][share->id]);
            }
        }
        *offload = (jn_offload){.id = share->id,
                                .npu = o->gateways[share->id].npu,
                                .tasks = share->tasks,
                                .n_layers = n,
                                .n_counted = offload->n_counted};
    }
    route->queue = o ? o->queue : NULL;
    route->graph_tokens = o ? o->n_tokens : 0;
    return JUNCO_OK;
}
