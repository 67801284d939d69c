#include "runtime/placer.h"

#include "base/error.h"

static const char CRAMPED[] = "the memory budget has no room for the weights that it needs";

/* The budget is about to move weights, which a device may have imported. */
static void release_weights(void *user, bool lacks_room)
{
    jn_placer *placer = user;
    jn_device *device = placer->accelerators[JN_ON_GPU].device;
    if (device) {
        device->table->forget(device, placer->budget->model);
    }
    if (lacks_room) {
        jn_placer_pass_over(placer, JN_ON_GPU, JN_WEIGHT_PLACES, NULL);
    }
}

static void shed_graphs(void *user, uint64_t limit, uint64_t more_bytes)
{
    jn_offloader_shed(((jn_placer *)user)->offloader, limit, more_bytes);
}

static void step_to(jn_placer *placer, size_t spot, uint8_t step)
{
    while (jn_is_npu(placer->chains[spot].ids[step])) {
        step++;
    }
    placer->steps[spot] = step;
}

/* A rule that has something for an NPU means only that. One that has nothing is a miss. */
static void rule_out_npus(jn_placer *placer, size_t spot)
{
    jn_chain *chain = &placer->chains[spot];
    if (chain->scope & JN_NPU_PLACES || chain->is_auto) {
        const bool has_gpu = chain->ids[jn_chain_step(chain, JN_ON_GPU)] == JN_ON_GPU;
        *chain = (jn_chain){.ids = {has_gpu ? JN_ON_GPU : JN_ON_CPU}, .is_auto = chain->is_auto};
    }
    for (const jn_device_id *id = chain->ids; *id != JN_ON_CPU; id++) {
        if (jn_is_npu(*id)) {
            jn_ledger_pass_over(&placer->ledger, spot, *id,
                                "an NPU takes only prefill's projections and MLPs");
        }
    }
}

junco_status jn_placer_configure(jn_placer *placer, const junco_engine_options *options,
                                 junco_error *error)
{
    JN_TRY(jn_chains_parse(placer->chains, options->devices, options->placement, error));
    for (size_t spot = 0; spot < JN_N_SPOTS; spot++) {
        if (!(JN_NPU_PLACES >> spot & 1)) {
            rule_out_npus(placer, spot);
        }
        step_to(placer, spot, 0);
    }
    placer->is_strict = options->flags & JUNCO_ENGINE_STRICT;
    placer->awaits_npu = options->flags & (JUNCO_ENGINE_STRICT | JUNCO_ENGINE_AWAIT_NPU);
    placer->resets_verdicts = options->flags & JUNCO_ENGINE_RESET_VERDICTS;
    placer->unsettled = ~jn_placer_on(placer, JN_ON_CPU, ~0U) & ((1U << JN_N_SPOTS) - 1);
    placer->budget->release = release_weights;
    placer->budget->shed = shed_graphs;
    placer->budget->user = placer;
    return jn_device_options_take(&placer->options, options, &placer->arena, error);
}

const char *jn_placer_folder(jn_placer *placer)
{
    const char *folder = placer->options.cache_folder;
    if (folder && !placer->has_folder && !jn_folder_make(folder)) {
        placer->options.cache_folder = NULL;
    }
    placer->has_folder = true;
    return placer->options.cache_folder;
}

void jn_placer_free(jn_placer *placer)
{
    jn_offloader_destroy(placer->offloader);
    jn_placer_close(placer, JN_ON_GPU);
    jn_arena_free(&placer->arena);
    jn_lock_destroy(placer->ledger.lock);
}

jn_places jn_placer_on(const jn_placer *placer, jn_device_id id, jn_places places)
{
    jn_places on = 0;
    for (size_t spot = 0; spot < JN_N_SPOTS; spot++) {
        on |= (jn_places)(jn_placer_device(placer, spot) == id) << spot;
    }
    return on & places;
}

void jn_placer_pass_over(jn_placer *placer, jn_device_id id, jn_places places, const char *reason)
{
    places = jn_placer_on(placer, id, places);
    for (size_t spot = 0; spot < JN_N_SPOTS; spot++) {
        if (places >> spot & 1) {
            jn_ledger_pass_over(&placer->ledger, spot, id, reason ? reason : CRAMPED);
            step_to(placer, spot, placer->steps[spot] + 1);
        }
    }
    placer->cramped |= reason ? 0 : places;
    placer->unsettled = (placer->unsettled | places) & ~jn_placer_on(placer, JN_ON_CPU, ~0U);
}

void jn_placer_close(jn_placer *placer, jn_device_id id)
{
    jn_accelerator *a = &placer->accelerators[id];
    if (a->device) {
        a->device->table->close(a->device);
        a->device = NULL;
    }
    const uint64_t scratch =
        jn_less(a->claimed_bytes, a->driver_bytes); /* the driver stays loaded */
    placer->budget->claimed_bytes -= scratch;
    a->claimed_bytes -= scratch;
}

void jn_placer_dismiss(jn_placer *placer, jn_device_id id, const junco_error *fault)
{
    placer->accelerators[id].fault = *fault;
    jn_placer_close(placer, id);
    if (placer->sharer == id) {
        jn_budget_drop_copies(placer->budget);
        placer->sharer = JN_ON_CPU;
    }
    jn_placer_pass_over(placer, id, ~0U, fault->message);
}

junco_status jn_placer_claim(jn_placer *placer, jn_device_id id, junco_error *error)
{
    jn_accelerator *a = &placer->accelerators[id];
    const uint64_t bytes = a->driver_bytes + a->device->table->scratch_bytes(a->device);
    if (bytes > a->claimed_bytes) {
        JN_TRY(jn_budget_claim(placer->budget, bytes - a->claimed_bytes, error));
        a->claimed_bytes = bytes;
    }
    return JUNCO_OK;
}

junco_status jn_fail_strict(junco_error *error, size_t spot, jn_device_id id, const char *reason)
{
    return jn_fail(error, JUNCO_ERR_PLACEMENT, "in strict mode %s.%s must run on %s%s, but %s",
                   jn_phase_names[spot / JN_N_PLACES], jn_place_names[spot % JN_N_PLACES],
                   jn_is_npu(id) ? "" : "the ", jn_device_names[id], reason);
}

junco_status jn_placer_check(jn_placer *placer, jn_places places, junco_error *error)
{
    for (size_t spot = 0; placer->is_strict && spot < JN_N_SPOTS; spot++) {
        const jn_chain *chain = &placer->chains[spot];
        jn_device_id id = chain->ids[0];
        if (places >> spot & 1 && !chain->is_auto && placer->steps[spot] > 0 &&
            !(JN_NPU_PLACES >> spot & 1 && jn_is_npu(id) &&
              jn_offloader_has_all(placer->offloader, (jn_place)spot, &id))) {
            return jn_fail_strict(error, spot, id, placer->ledger.entries.reasons[spot][id]);
        }
    }
    return JUNCO_OK;
}

void jn_placer_budget_changed(jn_placer *placer)
{
    for (size_t spot = 0; spot < JN_N_SPOTS; spot++) {
        step_to(placer, spot, placer->cramped >> spot & 1 ? 0 : placer->steps[spot]);
    }
    placer->unsettled |= placer->cramped;
    placer->cramped = 0;
}
