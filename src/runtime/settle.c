/* How a device earns its place: it opens, takes the part, agrees with the CPU, and in auto is
 * faster. Remembered verdicts can turn it down without its being opened. */
#include "runtime/placer.h"

#include "base/error.h"
#include "runtime/devices.h"

#include <stdio.h>

typedef struct hearing {
    jn_placer *placer;
    const jn_model *model;
    jn_device_id id;
    jn_accelerator *a;
    jn_places places; /* all of the model's */
    jn_dossier dossier;
    jn_note verdicts;
} hearing;

static jn_places candidates(const hearing *h)
{
    return jn_placer_on(h->placer, h->id, h->places & h->placer->unsettled);
}

static jn_places where(const hearing *h, bool (*holds)(const hearing *, size_t spot))
{
    jn_places places = 0;
    for (size_t spot = 0; spot < JN_N_SPOTS; spot++) {
        places |= (jn_places)holds(h, spot) << spot;
    }
    return places & candidates(h);
}

static bool is_auto(const hearing *h, size_t spot)
{
    return h->placer->chains[spot].is_auto;
}

static bool is_unknown(const hearing *h, size_t spot)
{
    const jn_verdict *verdict = &h->a->verdicts[spot];
    return !verdict->is_known || (verdict->is_borrowed && !is_auto(h, spot));
}

static void recall(hearing *h)
{
    jn_verdict stored[JN_N_SPOTS];
    jn_note_read(&h->verdicts, stored, sizeof stored);
    for (size_t spot = 0; spot < JN_N_SPOTS; spot++) {
        if ((h->places & ~h->a->recalled) >> spot & 1 && !h->placer->resets_verdicts) {
            h->a->verdicts[spot] = stored[spot];
            h->a->verdicts[spot].objection[JN_REASON_BYTES - 1] = 0;
        }
    }
    h->a->recalled |= h->places;
}

static void turn_down_by_verdicts(hearing *h)
{
    const jn_verdict *verdicts = h->a->verdicts;
    for (size_t spot = 0; spot < JN_N_SPOTS; spot++) {
        if (candidates(h) >> spot & 1 && *verdicts[spot].objection) {
            jn_placer_pass_over(h->placer, h->id, 1U << spot, verdicts[spot].objection);
        }
    }
    const jn_places optional = where(h, is_unknown) ? 0 : where(h, is_auto);
    const jn_places slower =
        optional & ~jn_verdicts_faster(verdicts, h->model->info.n_layers, optional,
                                       jn_placer_on(h->placer, h->id, h->places) & ~optional);
    for (size_t spot = 0; spot < JN_N_SPOTS; spot++) {
        if (slower >> spot & 1) {
            char reason[JN_REASON_BYTES];
            const jn_verdict *v = &verdicts[spot];
            snprintf(reason, sizeof reason,
                     "it is slower, or gains too little: on a probe it took %.2f times the CPU's "
                     "time, and each wait for it takes %.2f ms",
                     v->device_seconds / v->cpu_seconds, v->wait_seconds * 1e3);
            jn_placer_pass_over(h->placer, h->id, 1U << spot, reason);
        }
    }
}

static uint64_t resident_bytes(void)
{
    junco_memory_usage usage;
    (void)jn_memory_read(&usage, NULL);
    return usage.rss_bytes;
}

/* A driver does not say what it takes. It is charged what the process grows by as it opens, and an
 * allowance for compiling shaders. On lavapipe those are about 70 and 25 MiB. */
static junco_status open_device(hearing *h, junco_error *error)
{
    enum { OPENING_BYTES = 96 << 20, COMPILING_BYTES = 40 << 20 };
    jn_placer *placer = h->placer;
    JN_TRY(jn_budget_claim(placer->budget, OPENING_BYTES, error));
    const uint64_t before = resident_bytes();
    const junco_status status =
        jn_accelerator_kind_of(h->id)->open(&h->a->device, &placer->options, error);
    placer->budget->claimed_bytes -= OPENING_BYTES;
    JN_TRY(status);
    h->a->driver_bytes =
        jn_larger(h->a->driver_bytes, jn_less(resident_bytes(), before) + COMPILING_BYTES);
    jn_ledger_name(&placer->ledger, h->id, h->a->device->name, false);
    return jn_placer_claim(placer, h->id, error);
}

static junco_status probe(hearing *h, junco_error *error)
{
    jn_placer *placer = h->placer;
    jn_device *device = h->a->device;
    const uint64_t bytes = jn_probe_bytes(h->model);
    JN_TRY(jn_budget_claim(placer->budget, bytes, error)); /* which may leave fewer candidates */
    const junco_status status = jn_probe(placer->cpu, h->id, device, h->model, where(h, is_unknown),
                                         where(h, is_auto), h->a->verdicts, error);
    device->table->forget(device, h->model);
    placer->budget->claimed_bytes -= bytes;
    (void)jn_budget_claim(placer->budget, 0, NULL);
    JN_TRY(status);
    jn_note_write(&h->verdicts, h->a->verdicts, sizeof h->a->verdicts);
    return JUNCO_OK;
}

static junco_status try_device(hearing *h, junco_error *error)
{
    jn_note marker;
    JN_TRY(jn_try_begin(&marker, &h->dossier, h->placer->resets_verdicts, error));
    junco_status status = h->a->device ? JUNCO_OK : open_device(h, error);
    status = status == JUNCO_OK && where(h, is_unknown) ? probe(h, error) : status;
    jn_try_end(&marker);
    return status;
}

static uint64_t count_weight_bytes(const jn_model *model, jn_place place)
{
    uint64_t bytes = place == JN_HEAD ? model->head.n_rows * jn_row_bytes(&model->head) : 0;
    for (size_t i = 0; i < JN_LAYER_UNITS * model->info.n_layers; i++) {
        bytes += jn_place_of_unit(i) == place ? jn_part_bytes(jn_part_of_unit(model, i)) : 0;
    }
    return bytes;
}

/* A copy takes the place of the mapped weights, unless the other phase uses those. */
static uint64_t count_doubled_bytes(const hearing *h)
{
    const jn_places on = jn_placer_on(h->placer, h->id, h->places & JN_WEIGHT_PLACES);
    uint64_t bytes = 0;
    for (jn_place place = JN_PROJECTIONS; place <= JN_HEAD; place++) {
        const unsigned n =
            (on >> jn_spot(JN_PREFILL, place) & 1) + (on >> jn_spot(JN_DECODE, place) & 1);
        if (n == 1 || (n == 2 && !jn_gguf_file(h->model->gguf, 0))) {
            bytes += count_weight_bytes(h->model, place);
        }
    }
    return h->a->device->loads_in_place ? 0 : bytes;
}

static void turn_down_if_cramped(hearing *h, uint64_t doubled_bytes)
{
    jn_placer *placer = h->placer;
    if (jn_placer_on(placer, h->id, h->places & JN_WEIGHT_PLACES) &&
        !jn_budget_plan_copies(placer->budget, doubled_bytes)) {
        jn_placer_pass_over(placer, h->id, JN_WEIGHT_PLACES, NULL);
    }
}

static void hear(hearing *h)
{
    jn_placer *placer = h->placer;
    const jn_accelerator_kind *kind = jn_accelerator_kind_of(h->id);
    junco_error fault = h->a->fault;
    if (fault.status == JUNCO_OK) {
        jn_placer_pass_over(placer, h->id, h->places & 1U << JN_AUDIO,
                            "the audio encoder runs only on the CPU");
        turn_down_if_cramped(h, 0);
    }
    if (fault.status == JUNCO_OK && candidates(h)) {
        const jn_device_options *o = &placer->options;
        h->dossier = (jn_dossier){jn_placer_folder(placer), h->id, kind->fingerprint(o)};
        h->verdicts = jn_verdicts_open(&h->dossier, h->model, placer->cpu, o->allows_fp16);
        recall(h);
        turn_down_by_verdicts(h);
    }
    if (fault.status != JUNCO_OK || (candidates(h) && try_device(h, &fault) != JUNCO_OK)) {
        jn_placer_dismiss(placer, h->id, &fault);
    } else if (candidates(h)) {
        turn_down_by_verdicts(h);
        turn_down_if_cramped(h, count_doubled_bytes(h));
    }
    jn_note_close(&h->verdicts);
    placer->unsettled &= ~candidates(h);
    if (placer->sharer == JN_ON_CPU && jn_placer_on(placer, h->id, h->places & JN_TEXT_PLACES)) {
        placer->sharer = h->id;
    }
    if (placer->sharer != h->id && !jn_placer_on(placer, h->id, ~placer->unsettled)) {
        jn_placer_close(placer, h->id);
    }
}

void jn_placer_settle(jn_placer *placer, const jn_model *model, jn_places places)
{
    while (places & placer->unsettled) {
        const jn_device_id id =
            jn_placer_device(placer, (size_t)__builtin_ctz(places & placer->unsettled));
        hear(&(hearing){placer, model, id, &placer->accelerators[id], places, {0}, {0}});
    }
}
