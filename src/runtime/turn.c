/* A turn with the devices: where its operations go, and what is done when one of them fails. */
#include "runtime/placer.h"

#include "base/error.h"
#include "runtime/devices.h"

/* The places that such a pass has. */
static jn_places places_of(const jn_ops *ops)
{
    const unsigned places = ops->place >= JN_VISION ? 1U << ops->place : (1U << JN_VISION) - 1;
    return places << jn_spot(ops->route.phase, JN_PROJECTIONS);
}

junco_status jn_placer_hand_over(jn_placer *placer, jn_device_id id, const char *when,
                                 const junco_error *cause, junco_error *error)
{
    junco_error fault;
    jn_set_error(&fault, JUNCO_ERR_PLACEMENT, "it failed %s: %s", when, cause->message);
    if (jn_is_npu(id)) {
        jn_offloader_dismiss(placer->offloader, id, &fault);
    } else {
        jn_placer_dismiss(placer, id, &fault);
    }
    return jn_fail(error, JUNCO_ERR_PLACEMENT, "%s%s cannot go on, since %s",
                   jn_is_npu(id) ? "" : "the ", jn_device_names[id], fault.message);
}

/* A conversation's cache may be of a type that the device refuses. That is no reason to deny its
 * attention to the others, so it is left out of `*places` for this turn only. */
static junco_status make_room(jn_placer *placer, const jn_ops *ops, jn_places *places,
                              junco_error *error)
{
    const jn_device_id id = ops->memory->sharer;
    jn_device *device = placer->accelerators[id].device;
    const size_t attention = jn_spot(ops->route.phase, JN_ATTENTION);
    const bool attends = *places & (1U << attention | 1U << JN_VISION);
    const jn_demands demands = jn_demands_of(ops);
    junco_error cause;
    junco_status status = jn_reserve_operations(device, ops->model, demands, attends, &cause);
    if (status == JUNCO_ERR_UNSUPPORTED && *places >> attention & 1) {
        if (placer->is_strict && !placer->chains[attention].is_auto) {
            return jn_fail_strict(error, attention, id, cause.message);
        }
        jn_ledger_pass_over(&placer->ledger, attention, id, cause.message);
        *places &= ~(1U << attention);
        status = jn_reserve_operations(device, ops->model, demands, false, &cause);
    }
    status = status == JUNCO_OK ? jn_placer_claim(placer, id, &cause) : status;
    return status == JUNCO_OK ? JUNCO_OK
                              : jn_placer_hand_over(placer, id, "to make room", &cause, error);
}

junco_status jn_placer_begin(jn_placer *placer, jn_ops *ops, junco_error *error)
{
    jn_route *route = &ops->route;
    const jn_device_id id = ops->memory->sharer;
    const jn_places settled = id == JN_ON_CPU || ops->needs_cpu ? 0 : ~placer->unsettled;
    jn_places places = jn_placer_on(placer, id, places_of(ops) & settled);
    JN_TRY(places ? make_room(placer, ops, &places, error) : JUNCO_OK);
    JN_TRY(jn_placer_check(placer, places_of(ops), error));
    const jn_places all = jn_placer_on(placer, id, settled); /* its claim may have cost it some */
    for (jn_place place = JN_PROJECTIONS; place < JN_N_PLACES; place++) {
        const bool is_there = (places & all) >> jn_spot(route->phase, place) & 1;
        route->ids[place] = is_there ? id : JN_ON_CPU;
        route->devices[place] = is_there ? placer->accelerators[id].device : &placer->cpu->device;
    }
    route->alone = all & (all >> JN_N_PLACES | 1U << JN_VISION);
    jn_route_start(route);
    return places_of(ops) & JN_NPU_PLACES ? jn_offloader_begin(placer->offloader, route, error)
                                          : JUNCO_OK;
}

junco_status jn_placer_end(jn_placer *placer, jn_ops *ops, junco_error *error)
{
    jn_route *route = &ops->route;
    if (!jn_route_finish(route)) {
        return jn_placer_hand_over(placer, route->accelerator,
                                   route->phase == JN_DECODE ? "during decode" : "during prefill",
                                   &route->failure, error);
    }
    for (jn_place place = JN_PROJECTIONS; place < JN_N_PLACES; place++) {
        const size_t spot = jn_spot(route->phase, place);
        jn_ledger_add(&placer->ledger, spot, route->ids[place], &route->usage[place]);
        if (jn_route_offloads(route, place, 0)) {
            const jn_offload *offload = &route->offloads[place];
            jn_ledger_add(&placer->ledger, spot, offload->id, &offload->usage);
        }
    }
    if (ops->place < JN_VISION) {
        jn_budget_note_copies(placer->budget, route->doubled_bytes, route->has_dropped);
    }
    return JUNCO_OK;
}
