#include "runtime/verdicts.h"

#include "base/error.h"
#include "base/hash.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* A probe's times are rough, and a GPU has the screen to draw. */
static const double MOST_SHARE_OF_TIME = 0.9;

static jn_note open_note(const jn_dossier *dossier, uint64_t key, const char *kind)
{
    char name[64];
    key = jn_hash(jn_hash(key, JN_VERSION, sizeof JN_VERSION), &dossier->fingerprint, sizeof key);
    snprintf(name, sizeof name, "%s-%016" PRIx64 ".%s", jn_device_names[dossier->id], key, kind);
    return jn_note_open(dossier->folder, name);
}

/* Its tensors, and a little of one layer's weights: the whole header would take milliseconds. */
static uint64_t identify(const jn_model *model)
{
    uint64_t key = JN_HASH_START;
    for (size_t i = 0; i < jn_gguf_n_tensors(model->gguf); i++) {
        const jn_gguf_tensor *t = jn_gguf_tensor_at(model->gguf, i);
        key = jn_hash(jn_hash(key, t->name.data, t->name.size), t->dims, sizeof t->dims);
        key = jn_hash(key, &t->type, sizeof t->type);
    }
    uint8_t sample[256] = {0};
    const jn_gguf_tensor *t = model->layers->mlp.matrices->tensor;
    (void)jn_gguf_read(model->gguf, t, 0, jn_min(t->size_bytes, sizeof sample), sample, NULL);
    return jn_hash(key, sample, sizeof sample);
}

jn_note jn_verdicts_open(const jn_dossier *dossier, const jn_model *model, const jn_cpu *cpu,
                         bool allows_fp16)
{
    const uint64_t facts[] = {identify(model), jn_pool_size(cpu->pool), allows_fp16};
    const char *tier = cpu->kernels->name;
    return open_note(dossier,
                     jn_hash(jn_hash(JN_HASH_START, facts, sizeof facts), tier, strlen(tier)),
                     "verdicts");
}

/* `on` has a bit for each of one phase's places that is on the device. */
static double time_with(const jn_verdict *verdicts, size_t n_layers, unsigned on)
{
    static const jn_place layer[] = {JN_PROJECTIONS, JN_ATTENTION, JN_PROJECTIONS, JN_MLP};
    size_t n_waits = on != 0;
    for (size_t i = 0; i < 4; i++) {
        n_waits += (on >> layer[i] & 1) && !(on >> layer[(i + 1) % 4] & 1) ? n_layers : 0;
    }
    double seconds = 0;
    double wait = INFINITY;
    for (size_t i = 0; i < JN_N_PLACES; i++) {
        seconds +=
            on >> i & 1 ? verdicts[i].device_seconds / MOST_SHARE_OF_TIME : verdicts[i].cpu_seconds;
        wait = on >> i & 1 ? fmin(wait, verdicts[i].wait_seconds) : wait;
    }
    return seconds + (on ? (double)n_waits * wait : 0);
}

jn_places jn_verdicts_faster(const jn_verdict verdicts[JN_N_SPOTS], size_t n_layers,
                             jn_places places, jn_places fixed)
{
    enum { ALL = (1 << JN_N_PLACES) - 1 };
    jn_places faster = 0;
    for (size_t first = 0; first < JN_N_SPOTS; first += JN_N_PLACES) {
        const unsigned there = fixed >> first & ALL;
        unsigned best = 0;
        for (unsigned on = 1; on <= ALL; on++) {
            if (!(on & ~(places >> first)) &&
                time_with(verdicts + first, n_layers, on | there) <
                    time_with(verdicts + first, n_layers, best | there)) {
                best = on;
            }
        }
        faster |= best << first;
    }
    return faster;
}

bool jn_verdict_gains(const jn_verdict *verdict)
{
    return verdict->device_seconds / MOST_SHARE_OF_TIME < verdict->cpu_seconds;
}

typedef struct record {
    uint32_t is_trying;
    uint32_t n_deaths; /* in a row */
    uint32_t n_skips_left;
} record;

/* A process is also killed for reasons that are not the driver's, so only the third death is final.
 * The note's lock tells a try that is running elsewhere from one that died. */
junco_status jn_try_begin(jn_note *out, const jn_dossier *dossier, bool forgives,
                          junco_error *error)
{
    static const uint32_t skips[] = {1, 8, UINT32_MAX};
    *out = open_note(dossier, JN_HASH_START, "tries");
    if (!jn_note_lock(out)) {
        jn_note_close(out);
        return JUNCO_OK;
    }
    record r = {0};
    if (!forgives) {
        jn_note_read(out, &r, sizeof r);
    }
    if (r.is_trying) {
        r.n_skips_left = skips[jn_min(r.n_deaths++, 2)];
    }
    r.is_trying = r.n_skips_left == 0;
    r.n_skips_left -= !r.is_trying;
    jn_note_write(out, &r, sizeof r);
    if (r.is_trying) {
        return JUNCO_OK;
    }
    jn_note_close(out);
    return jn_fail(error, JUNCO_ERR_PLACEMENT,
                   "the process died while trying it, %" PRIu32
                   " time%s in a row, so it is skipped "
                   "%s; reset the verdicts to try it now",
                   r.n_deaths, r.n_deaths == 1 ? "" : "s",
                   r.n_deaths > 2   ? "until its driver or junco changes"
                   : r.n_skips_left ? "for a few starts"
                                    : "this once");
}

void jn_try_end(jn_note *note)
{
    jn_note_write(note, &(record){0}, sizeof(record));
    jn_note_close(note);
}

void jn_try_pause(jn_note *note)
{
    record r;
    jn_note_read(note, &r, sizeof r);
    r.is_trying = false;
    jn_note_write(note, &r, sizeof r);
    jn_note_close(note);
}
