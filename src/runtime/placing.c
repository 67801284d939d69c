/* What a runtime offers of its placer, to callers that do not have the turn. */
#include "runtime/devices.h"

#include "base/error.h"
#include "platform/clock.h"
#include "platform/hardware_buffer.h"

junco_status jn_runtime_place(jn_runtime *runtime, const junco_engine_options *options,
                              junco_error *error)
{
    jn_placer *placer = &runtime->placer;
    JN_TRY(jn_placer_configure(placer, options, error));
    return jn_chain_has_npu(&placer->chains[JN_PROJECTIONS]) ||
                   jn_chain_has_npu(&placer->chains[JN_MLP])
               ? jn_offloader_create(&placer->offloader, runtime, options, error)
               : JUNCO_OK;
}

bool jn_runtime_hands_over(const jn_runtime *runtime)
{
    return !runtime->placer.is_strict;
}

junco_status jn_runtime_settle(jn_runtime *runtime, const jn_model *model, jn_places places,
                               jn_device_id *sharer, junco_error *error)
{
    jn_placer *placer = &runtime->placer;
    *sharer = placer->sharer;
    if (places == JN_TEXT_PLACES && !(placer->unsettled & places) && !placer->is_strict &&
        !placer->offloader) {
        return JUNCO_OK;
    }
    jn_take_turn(runtime);
    jn_placer_settle(placer, model, places);
    if (places == JN_TEXT_PLACES) {
        jn_offloader_settle(placer->offloader);
        jn_offloader_start(placer->offloader);
    }
    *sharer = places == JN_TEXT_PLACES ? placer->sharer
                                       : jn_placer_device(placer, (size_t)__builtin_ctz(places));
    return jn_end_turn(runtime, jn_placer_check(placer, places, error));
}

bool jn_runtime_decodes_on_cpu(jn_runtime *runtime, jn_device_id sharer)
{
    if (sharer == JN_ON_CPU) {
        return true;
    }
    jn_take_turn(runtime);
    const jn_places decode = JN_TEXT_PLACES >> JN_N_PLACES << JN_N_PLACES;
    const bool is_on_cpu = !jn_placer_on(&runtime->placer, sharer, decode);
    (void)jn_end_turn(runtime, JUNCO_OK);
    return is_on_cpu;
}

bool jn_runtime_awaits(const jn_runtime *runtime)
{
    const bool awaits =
        runtime->placer.awaits_npu && jn_offloader_is_busy(runtime->placer.offloader);
    if (awaits) {
        jn_clock_sleep(0.005);
    }
    return awaits;
}

junco_status jn_runtime_compile(jn_runtime *runtime, double *progress, junco_error *error)
{
    return jn_offloader_compile(runtime->placer.offloader, progress, error);
}

junco_npu_stats jn_runtime_npu(jn_runtime *runtime)
{
    jn_take_turn(runtime);
    const junco_npu_stats stats = jn_offloader_stats(runtime->placer.offloader);
    (void)jn_end_turn(runtime, JUNCO_OK);
    return stats;
}

junco_status jn_runtime_share(jn_runtime *runtime, jn_device_id id, size_t size_bytes,
                              jn_pages *pages, junco_error *error)
{
    jn_take_turn(runtime);
    jn_accelerator *a = &runtime->placer.accelerators[id];
    junco_error cause;
    junco_status status = JUNCO_OK;
    if (!a->device) {
        status = jn_fail(error, JUNCO_ERR_PLACEMENT, "the %s cannot go on, since %s",
                         jn_device_names[id], a->fault.message);
    } else if (a->device->table->share(a->device, size_bytes, pages, &cause) != JUNCO_OK) {
        status = jn_placer_hand_over(&runtime->placer, id, "to share memory", &cause, error);
    }
    return jn_end_turn(runtime, status);
}

/* The size is the caller's, so a device that refuses it has not failed. */
junco_status jn_runtime_lend(jn_runtime *runtime, size_t size_bytes, jn_pages *pages,
                             jn_device_id *sharer, junco_error *error)
{
    JN_TRY(jn_runtime_settle(runtime, runtime->budget.model, JN_TEXT_PLACES, sharer, error));
    jn_take_turn(runtime);
    *sharer = runtime->placer.sharer;
    jn_device *device =
        *sharer == JN_ON_CPU ? &runtime->cpu.device : runtime->placer.accelerators[*sharer].device;
    return jn_end_turn(runtime, *sharer == JN_ON_CPU && jn_hardware_buffer_share(size_bytes, pages)
                                    ? JUNCO_OK
                                    : device->table->share(device, size_bytes, pages, error));
}

void jn_runtime_forget(jn_runtime *runtime, const jn_model *model)
{
    if (runtime->placer.chains[JN_VISION].ids[0] == JN_ON_CPU) {
        return;
    }
    jn_take_turn(runtime);
    jn_device *device = runtime->placer.accelerators[JN_ON_GPU].device;
    if (device) {
        device->table->forget(device, model);
    }
    (void)jn_end_turn(runtime, JUNCO_OK);
}

junco_status jn_runtime_report(jn_runtime *runtime, bool only_new, junco_placement_fn on_row,
                               void *user, junco_error *error)
{
    jn_placer *placer = &runtime->placer;
    return jn_ledger_report(&placer->ledger, placer->chains, only_new, on_row, user, error);
}
