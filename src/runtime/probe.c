/* Each stage gets the same seeded inputs on both devices, so that one part's error cannot hide in
 * another's. It runs twice: once to compare, and once, with everything compiled, to be timed. */
#include "runtime/probe.h"

#include "base/error.h"
#include "base/hash.h"
#include "platform/clock.h"
#include "runtime/devices.h"

#include <math.h>
#include <stdio.h>

enum { MAX_KINDS = 8, HOPELESS_RATIO = 10, GRID_SIDE = 8 };

/* The CPU rounds activations to 8 bits, which alone makes up to about 2%. */
static const double MOST_ERROR = 0.08;

typedef struct side {
    jn_run_memory memory;
    jn_ops ops;
} side;

typedef struct probe {
    const jn_model *model;
    side sides[2]; /* the CPU's, and the device's */
    jn_place place;
    const jn_part *part; /* NULL for the head, and for the image encoder */
    jn_stage stage;
    jn_verdict *verdict;
} probe;

static const jn_run_needs NEEDS = {JN_PROBE_TOKENS, JN_PROBE_TOKENS, 1, JN_PROBE_TOKENS + 1};

static jn_run_memory empty_memory(const jn_model *model, jn_device *device)
{
    const bool is_encoder = model->encoder.entry.run != NULL;
    return (jn_run_memory){.device = device,
                           .kv_type = is_encoder ? JUNCO_KV_F32 : JUNCO_KV_F16,
                           .n_ring_segments = 1};
}

uint64_t jn_probe_bytes(const jn_model *model)
{
    const jn_run_memory memory = empty_memory(model, NULL);
    return 2 * jn_sum(jn_run_memory_bytes(&memory, model, NEEDS));
}

float jn_probe_input(size_t buffer, size_t index)
{
    uint32_t bits = (uint32_t)(index * JN_N_BUFFERS + buffer + 1) * 2654435761U;
    bits = (bits ^ bits >> 15) * 2246822519U;
    return (float)(bits >> 8) / (1 << 23) - 1;
}

static void run_stage(const probe *p, jn_ops *ops)
{
    const jn_model *model = p->model;
    ops->place = p->place == JN_ATTENTION ? JN_PROJECTIONS : p->place;
    if (p->place == JN_HEAD) {
        jn_head(ops, &model->head, ops->memory->logits.data);
    } else if (p->place == JN_VISION) {
        model->layers->mixer.run(ops, model->layers->mixer.weights, JN_STAGE_CACHE);
        jn_run_layer(ops, model->layers);
    } else {
        p->part->run(ops, p->part->weights, p->stage);
    }
}

/* Gives the seconds on the wall. */
static junco_status run_once(const probe *p, side *s, double *seconds, junco_error *error)
{
    for (size_t b = 0; b < JN_N_BUFFERS; b++) {
        float *values = s->memory.buffers[b].data;
        for (size_t i = 0; i < s->ops.end * s->memory.strides[b]; i++) {
            values[i] = jn_probe_input(b, i);
        }
    }
    jn_route_start(&s->ops.route);
    const double start = jn_clock_seconds();
    run_stage(p, &s->ops);
    const bool ok = jn_route_finish(&s->ops.route);
    *seconds = jn_clock_seconds() - start;
    return ok ? JUNCO_OK : jn_fail(error, JUNCO_ERR_PLACEMENT, "%s", s->ops.route.failure.message);
}

/* The size of the difference, over that of what the stage changed. */
static double difference(const probe *p)
{
    const jn_run_memory *cpu = &p->sides[0].memory;
    const jn_run_memory *device = &p->sides[1].memory;
    const bool is_head = p->place == JN_HEAD;
    const jn_buffer b = p->stage == JN_STAGE_PROJECT ? JN_BUFFER_WIDE
                        : p->stage == JN_STAGE_MIX   ? JN_BUFFER_MIXED
                                                     : JN_BUFFER_STREAM;
    const float *expected = is_head ? cpu->logits.data : cpu->buffers[b].data;
    const float *found = is_head ? device->logits.data : device->buffers[b].data;
    const size_t n = is_head ? p->model->info.n_vocab : p->sides->ops.end * cpu->strides[b];
    double errors = 0;
    double changes = 0;
    for (size_t i = 0; i < n; i++) {
        const double change = expected[i] - (is_head ? 0 : jn_probe_input(b, i));
        errors += ((double)found[i] - expected[i]) * ((double)found[i] - expected[i]);
        changes += change * change;
    }
    return errors == 0 ? 0 : sqrt(errors / changes);
}

void jn_verdict_weigh(jn_verdict *verdict, double off)
{
    if (isnan(off)) {
        snprintf(verdict->objection, sizeof verdict->objection, "it gave NaN on a probe");
    } else if (off > MOST_ERROR) {
        snprintf(verdict->objection, sizeof verdict->objection,
                 "it disagreed with the CPU on a probe, by %.0f%%", fmin(100 * off, 1e6));
    }
}

static junco_status try_stage(probe *p, jn_stage stage, size_t n_alike, junco_error *error)
{
    jn_verdict *v = p->verdict;
    double seconds[4]; /* the CPU's, the device's, and both again */
    p->stage = stage;
    for (size_t i = 0; i < 4 && !*v->objection; i++) {
        JN_TRY(run_once(p, &p->sides[i % 2], &seconds[i], error));
        jn_verdict_weigh(v, i == 1 ? difference(p) : 0);
    }
    if (!*v->objection) {
        const double busy = p->sides[1].ops.route.usage[p->place].tally.seconds;
        v->cpu_seconds += fmin(seconds[0], seconds[2]) * (double)n_alike;
        v->device_seconds += busy * (double)n_alike;
        v->wait_seconds = fmin(v->wait_seconds, fmax(seconds[3] - busy, 0));
    }
    return JUNCO_OK;
}

/* Parts are alike if they run the same code, and the place sees the same matrices. */
static uint64_t kind_of(const jn_part *part, jn_place place)
{
    uint64_t kind = jn_hash(JN_HASH_START, &part->run, sizeof part->run);
    for (const jn_weight *w = part->matrices; w < part->matrices + part->n_matrices; w++) {
        const size_t facts[] = {w->n_rows, w->n_columns,
                                place == JN_ATTENTION ? 0 : w->tensor->type};
        kind = jn_hash(kind, facts, sizeof facts);
    }
    return kind;
}

static bool has_place(const jn_model *model, size_t unit, jn_place place)
{
    return jn_part_of_unit(model, unit)->run &&
           (place == JN_ATTENTION ? unit % JN_LAYER_UNITS == 0 : jn_place_of_unit(unit) == place);
}

/* How many units are of this one's kind, or 0 unless it is the first. */
static size_t count_alike(const jn_model *model, size_t unit, jn_place place)
{
    const uint64_t kind = kind_of(jn_part_of_unit(model, unit), place);
    size_t n = 0;
    for (size_t i = 0; i < JN_LAYER_UNITS * model->info.n_layers; i++) {
        if (has_place(model, i, place) && kind_of(jn_part_of_unit(model, i), place) == kind) {
            if (i < unit) {
                return 0;
            }
            n++;
        }
    }
    return n;
}

static junco_status try_place(probe *p, junco_error *error)
{
    const jn_model *model = p->model;
    if (p->place == JN_HEAD || p->place == JN_VISION) {
        return try_stage(p, JN_STAGE_WHOLE, p->place == JN_HEAD ? 1 : model->info.n_layers, error);
    }
    size_t n_kinds = 0;
    for (size_t i = 0; i < JN_LAYER_UNITS * model->info.n_layers && n_kinds < MAX_KINDS; i++) {
        const size_t n = has_place(model, i, p->place) ? count_alike(model, i, p->place) : 0;
        p->part = jn_part_of_unit(model, i);
        n_kinds += n > 0;
        if (n > 0 && p->place == JN_PROJECTIONS && i % JN_LAYER_UNITS == 0) {
            JN_TRY(try_stage(p, JN_STAGE_PROJECT, n, error));
            JN_TRY(try_stage(p, JN_STAGE_OUTPUT, n, error));
        } else if (n > 0) {
            JN_TRY(
                try_stage(p, p->place == JN_ATTENTION ? JN_STAGE_MIX : JN_STAGE_WHOLE, n, error));
        }
    }
    return JUNCO_OK;
}

/* Decode follows the cache that prefill's probe left, or else one of zeros. */
static junco_status set_up(probe *p, side *s, size_t spot, jn_device_id id, jn_cpu *cpu,
                           junco_error *error)
{
    const bool is_decode = spot / JN_N_PLACES == JN_DECODE;
    const size_t n = is_decode || p->place == JN_HEAD ? 1 : JN_PROBE_TOKENS;
    jn_device *device = s->memory.device;
    s->ops = (jn_ops){.cpu = cpu,
                      .model = p->model,
                      .memory = &s->memory,
                      .n_before = is_decode ? JN_PROBE_TOKENS : 0,
                      .n_span = n,
                      .end = n,
                      .route.is_probe = true};
    for (size_t i = 0; i < JN_N_PLACES; i++) {
        s->ops.route.ids[i] = id;
        s->ops.route.devices[i] = device;
    }
    JN_TRY(jn_reserve_operations(
        device, p->model,
        (jn_demands){.n_tokens = n, .n_positions = NEEDS.n_cached, .kv_type = s->memory.kv_type},
        p->place == JN_ATTENTION || p->place == JN_VISION, error));
    JN_TRY(jn_run_memory_reserve(&s->memory, p->model, NEEDS, error));
    if (p->place == JN_VISION) {
        jn_set_places(&s->ops, GRID_SIDE);
    } else {
        jn_set_positions(&s->ops, s->ops.n_before);
    }
    return JUNCO_OK;
}

static junco_status try_spot(probe *p, size_t spot, jn_device_id id, jn_cpu *cpu,
                             jn_verdict *verdict, junco_error *error)
{
    jn_verdict found = {.is_known = true, .wait_seconds = INFINITY};
    junco_error refusal;
    p->place = (jn_place)(spot % JN_N_PLACES);
    p->verdict = &found;
    JN_TRY(set_up(p, &p->sides[0], spot, JN_ON_CPU, cpu, error));
    const junco_status status = set_up(p, &p->sides[1], spot, id, cpu, &refusal);
    if (status == JUNCO_ERR_UNSUPPORTED) {
        jn_copy_text(found.objection, sizeof found.objection, refusal.message);
    } else if (status != JUNCO_OK) {
        return jn_fail(error, JUNCO_ERR_PLACEMENT, "%s", refusal.message);
    } else {
        JN_TRY(try_place(p, error));
    }
    *verdict = found;
    return JUNCO_OK;
}

junco_status jn_probe(jn_cpu *cpu, jn_device_id id, jn_device *device, const jn_model *model,
                      jn_places places, jn_places optional, jn_verdict verdicts[JN_N_SPOTS],
                      junco_error *error)
{
    probe p = {.model = model,
               .sides = {{.memory = empty_memory(model, &cpu->device)},
                         {.memory = empty_memory(model, device)}}};
    junco_status status = JUNCO_OK;
    for (size_t spot = 0; status == JUNCO_OK && spot < JN_N_SPOTS; spot++) {
        /* Prefill's matrices come first, and are where any device does best. */
        const jn_verdict *best = &verdicts[jn_spot(JN_PREFILL, JN_PROJECTIONS)];
        if ((places & optional & JN_TEXT_PLACES) >> spot & 1 && !*best->objection &&
            best->device_seconds > HOPELESS_RATIO * best->cpu_seconds) {
            verdicts[spot] = *best;
            verdicts[spot].is_borrowed = true;
        } else if (places >> spot & 1) {
            status = try_spot(&p, spot, id, cpu, &verdicts[spot], error);
        }
    }
    jn_run_memory_free(&p.sides[0].memory);
    jn_run_memory_free(&p.sides[1].memory);
    return status;
}
