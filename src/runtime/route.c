#include "runtime/route.h"

#include "base/error.h"
#include "platform/clock.h"

#include <math.h>
#include <string.h>

#define LABELS(phase)                                                                              \
    {phase " projections", phase " attention", phase " mlp",                                       \
     phase " head",        phase " vision",    phase " audio"}

static const char *const PHASE_LABELS[][JN_N_PLACES] = {LABELS("prefill"), LABELS("decode"),
                                                        LABELS("probe")};

void jn_route_start(jn_route *route)
{
    memset(route->usage, 0, sizeof route->usage);
    route->device = NULL;
    route->accelerator = JN_ON_CPU;
    route->doubled_bytes = 0;
    route->has_dropped = false;
    route->failure.status = JUNCO_OK;
}

static void finish_device(jn_route *route)
{
    jn_device *device = route->device;
    if (device && route->ids[route->place] == JN_ON_CPU) {
        route->usage[route->place].tally.seconds += jn_clock_seconds() - route->since;
    } else if (device) {
        (void)device->table->finish(device, route->failure.status ? NULL : &route->failure);
    }
    route->device = NULL;
}

static void await_npu(jn_route *route, const jn_chunk *chunk)
{
    junco_error failure;
    const jn_device_id culprit =
        route->queue ? jn_queue_wait(route->queue, chunk, &failure) : JN_ON_CPU;
    if (culprit != JN_ON_CPU && route->failure.status == JUNCO_OK) {
        route->failure = failure;
        route->accelerator = culprit;
    }
}

bool jn_route_finish(jn_route *route)
{
    finish_device(route);
    await_npu(route, NULL);
    return route->failure.status == JUNCO_OK;
}

/* Tokens are counted at the first layer that a device has. */
static void count(jn_usage *usage, size_t *n_counted, size_t n_layers_before, jn_chunk chunk)
{
    usage->n_layers = jn_max(usage->n_layers, n_layers_before + 1);
    if (n_layers_before == 0 && chunk.end > *n_counted) {
        usage->n_tokens += chunk.end - jn_max(chunk.first, *n_counted);
        *n_counted = chunk.end;
    }
}

void jn_route_queue(jn_route *route, jn_place place, size_t layer, jn_job *job)
{
    jn_offload *offload = &route->offloads[place];
    finish_device(route);
    if (route->failure.status == JUNCO_OK) {
        job->id = offload->id;
        job->npu = offload->npu;
        job->usage = &offload->usage;
        count(&offload->usage, &offload->n_counted, layer, job->chunk);
        jn_queue_add(route->queue, job);
    }
}

jn_device *jn_route_enter(jn_route *route, const jn_model *model, jn_place place, size_t layer,
                          jn_chunk chunk)
{
    jn_device *device = route->devices[place];
    jn_usage *usage = &route->usage[place];
    const bool is_cpu = route->ids[place] == JN_ON_CPU;
    const bool changes = device != route->device || place != route->place;
    if (device != route->device || (is_cpu && changes)) {
        finish_device(route);
    }
    if (route->queue) {
        const double before = jn_clock_seconds();
        await_npu(route, &chunk);
        route->since += jn_clock_seconds() - before;
    }
    if (route->failure.status != JUNCO_OK) {
        return NULL;
    }
    if (changes && is_cpu) {
        route->since = jn_clock_seconds();
    } else if (changes) {
        route->accelerator = route->ids[place];
        device->table->mark(device, model,
                            PHASE_LABELS[route->is_probe ? JN_N_PHASES : route->phase][place],
                            &usage->tally);
    }
    route->device = device;
    route->place = place;
    count(usage, &route->n_counted[place],
          layer - (place < JN_VISION ? route->offloads[place].n_layers : 0), chunk);
    return device;
}

void jn_route_load(jn_route *route, const jn_model *model, const jn_gguf_tensor *tensor,
                   const jn_matrix *matrix)
{
    jn_device *device = route->device;
    uint64_t copied = 0;
    if (route->ids[route->place] == JN_ON_CPU || route->failure.status != JUNCO_OK ||
        device->table->load(device, model, matrix, &copied, &route->failure) != JUNCO_OK ||
        copied == 0) {
        return;
    }
    route->usage[route->place].tally.copied_bytes += copied;
    if (route->alone >> route->place & 1 && jn_gguf_file(model->gguf, 0)) {
        jn_gguf_drop(model->gguf, tensor);
        route->has_dropped = true;
    } else {
        route->doubled_bytes += copied;
    }
}

bool jn_route_check(jn_route *route, const float *values, size_t count)
{
    if (!jn_route_finish(route) || route->accelerator == JN_ON_CPU) {
        return route->failure.status == JUNCO_OK;
    }
    int n_bad = 0;
    int n_set = 0;
    for (size_t i = 0; i < count; i++) {
        n_bad |= !(fabsf(values[i]) < INFINITY);
        n_set |= values[i] != 0;
    }
    if (n_bad || !n_set) {
        jn_set_error(&route->failure, JUNCO_ERR_PLACEMENT, "its results were %s",
                     n_bad ? "NaN or infinite" : "all zeros");
    }
    return route->failure.status == JUNCO_OK;
}
