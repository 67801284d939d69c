#include "runtime/ledger.h"

#include "base/error.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void jn_ledger_name(jn_ledger *ledger, jn_device_id id, const char *name, bool is_emulated)
{
    jn_lock_acquire(ledger->lock);
    jn_copy_text(ledger->entries.names[id], JN_DEVICE_NAME_BYTES, name);
    ledger->entries.is_emulated[id] = is_emulated;
    jn_lock_release(ledger->lock);
}

void jn_ledger_rebuilt(jn_ledger *ledger, size_t spot, jn_device_id id)
{
    jn_lock_acquire(ledger->lock);
    ledger->entries.n_rebuilt[spot][id]++;
    jn_lock_release(ledger->lock);
}

void jn_ledger_pass_over(jn_ledger *ledger, size_t spot, jn_device_id id, const char *reason)
{
    jn_lock_acquire(ledger->lock);
    jn_copy_text(ledger->entries.reasons[spot][id], JN_REASON_BYTES, reason);
    jn_lock_release(ledger->lock);
}

void jn_ledger_add(jn_ledger *ledger, size_t spot, jn_device_id id, const jn_usage *more)
{
    jn_usage *sum = &ledger->entries.usage[spot][id];
    jn_lock_acquire(ledger->lock);
    sum->n_layers = jn_max(sum->n_layers, more->n_layers);
    sum->n_tokens += more->n_tokens;
    sum->largest_input = fmaxf(sum->largest_input, more->largest_input);
    sum->tally.seconds += more->tally.seconds;
    sum->tally.n_submissions += more->tally.n_submissions;
    sum->tally.copied_bytes += more->tally.copied_bytes;
    sum->tally.copied_cache_bytes += more->tally.copied_cache_bytes;
    jn_lock_release(ledger->lock);
}

static void write_note(char note[JN_REASON_BYTES], const jn_usage *usage, uint32_t n_rebuilt)
{
    size_t used = 0;
    *note = 0;
    if (n_rebuilt > 0) {
        used = (size_t)snprintf(note, JN_REASON_BYTES, "%" PRIu32 " damaged cache %s rebuilt",
                                n_rebuilt, n_rebuilt == 1 ? "entry was" : "entries were");
    }
    if (usage->largest_input > 0) {
        snprintf(note + used, JN_REASON_BYTES - used,
                 "%sinputs of up to %.1e were scaled into fp16's range", used ? "; " : "",
                 (double)usage->largest_input);
    }
}

static void give_row(const jn_entries *e, size_t spot, jn_device_id id, const jn_chain *chain,
                     junco_placement_fn on_row, void *user)
{
    const jn_usage *u = &e->usage[spot][id];
    junco_passed_over passed[JN_N_DEVICES];
    char summary[256 + (JN_N_DEVICES + 1) * JN_REASON_BYTES];
    char note[JN_REASON_BYTES];
    write_note(note, u, e->n_rebuilt[spot][id]);
    junco_placement_row row = {.phase = jn_phase_names[spot / JN_N_PLACES],
                               .part = jn_place_names[spot % JN_N_PLACES],
                               .device = jn_device_names[id],
                               .device_name = e->names[id],
                               .is_fallback = !chain->is_auto &&
                                              jn_chain_step(chain, id) >= jn_max(chain->n_first, 1),
                               .n_layers = u->n_layers,
                               .n_tokens = u->n_tokens,
                               .seconds = u->tally.seconds,
                               .n_submissions = u->tally.n_submissions,
                               .copied_bytes = u->tally.copied_bytes,
                               .copied_cache_bytes = u->tally.copied_cache_bytes,
                               .passed_over = passed,
                               .summary = summary,
                               .is_emulated = e->is_emulated[id],
                               .note = note};
    snprintf(summary, sizeof summary,
             "%s.%s ran on %s (%s): %zu layers, %" PRIu64 " tokens, %.0f ms, %" PRIu64
             " bytes copied%s%s",
             row.phase, row.part, row.device, row.device_name, row.n_layers, row.n_tokens,
             row.seconds * 1e3, row.copied_bytes, *note ? "; " : "", note);
    for (const jn_device_id *earlier = chain->ids; *earlier != id; earlier++) {
        const junco_passed_over p = {jn_device_names[*earlier], e->reasons[spot][*earlier]};
        const size_t used = strlen(summary);
        if (*p.reason) { /* a route is not tried while one before it has some of the layers */
            snprintf(summary + used, sizeof summary - used, "; not on %s: %s", p.device, p.reason);
            passed[row.n_passed_over++] = p;
        }
    }
    on_row(user, &row);
}

static bool is_due(const jn_entries *e, size_t spot, size_t id, bool only_new)
{
    return e->usage[spot][id].n_layers > 0 && !(only_new && e->is_logged[spot][id]);
}

/* The callback gets a copy, so that it runs with no lock held. */
junco_status jn_ledger_report(jn_ledger *ledger, const jn_chain chains[JN_N_SPOTS], bool only_new,
                              junco_placement_fn on_row, void *user, junco_error *error)
{
    static const jn_device_id ORDER[] = {JN_ON_QNN, JN_ON_LITERT, JN_ON_NNAPI, JN_ON_GPU,
                                         JN_ON_CPU};
    enum { N_ROWS = JN_N_SPOTS * JN_N_DEVICES };
    jn_entries *e = &ledger->entries;
    jn_lock_acquire(ledger->lock);
    bool has_rows = false;
    for (size_t i = 0; i < N_ROWS; i++) {
        has_rows = has_rows || is_due(e, i / JN_N_DEVICES, i % JN_N_DEVICES, only_new);
    }
    jn_entries *copy = has_rows ? malloc(sizeof *copy) : NULL;
    if (copy) {
        *copy = *e;
    }
    for (size_t i = 0; copy && only_new && i < N_ROWS; i++) {
        e->is_logged[i / JN_N_DEVICES][i % JN_N_DEVICES] =
            is_due(e, i / JN_N_DEVICES, i % JN_N_DEVICES, false);
    }
    jn_lock_release(ledger->lock);
    for (size_t i = 0; copy && i < N_ROWS; i++) {
        const size_t spot = i / JN_N_DEVICES;
        const jn_device_id id = ORDER[i % JN_N_DEVICES];
        if (is_due(copy, spot, id, only_new)) {
            give_row(copy, spot, id, &chains[spot], on_row, user);
        }
    }
    const bool has_failed = has_rows && !copy;
    free(copy);
    return has_failed ? jn_fail_memory(error, "the report") : JUNCO_OK;
}
