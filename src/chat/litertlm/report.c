/* The rows of junco_engine_placement() for a .litertlm model. */
#include "chat/litertlm/devices.h"

#include <inttypes.h>
#include <stdio.h>

void jn_lm_report_add(jn_lm_report *report, jn_phase phase, jn_modality modality,
                      const jn_lm_choice *choice, uint64_t n_tokens, double seconds)
{
    jn_lock_acquire(report->lock);
    jn_lm_usage *usage = &report->usage[phase][modality][choice->backends[choice->at]];
    usage->choice = *choice;
    usage->n_tokens += n_tokens;
    usage->seconds += seconds;
    jn_lock_release(report->lock);
}

static void give_row(junco_placement_row row, const jn_lm_usage *usage, const char *library_name,
                     junco_placement_fn on_row, void *user)
{
    const jn_lm_choice *c = &usage->choice;
    junco_passed_over passed[JN_N_BACKENDS];
    char name[sizeof c->device_name + 32];
    char summary[512 + sizeof c->reasons];
    snprintf(name, sizeof name, "%s%s%s", c->device_name, *c->device_name ? ", " : "",
             library_name);
    row.device = jn_backend_names[c->backends[c->at]];
    row.device_name = name;
    row.is_fallback = !c->is_auto && c->at > 0;
    row.n_tokens = usage->n_tokens;
    row.seconds = usage->seconds;
    row.passed_over = passed;
    row.summary = summary;
    row.note = "";
    row.unverified = c->doubt;
    snprintf(summary, sizeof summary, "%s.%s %s %s (%s): %" PRIu64 " tokens, %.0f ms%s%s",
             row.phase, row.part, c->doubt ? "was given to" : "ran on", row.device, name,
             row.n_tokens, row.seconds * 1e3, c->doubt ? "; unverified: " : "",
             c->doubt ? c->doubt : "");
    for (size_t i = 0; i < c->at; i++) {
        const junco_passed_over p = {jn_backend_names[c->backends[i]], c->reasons[i]};
        const size_t used = strlen(summary);
        snprintf(summary + used, sizeof summary - used, "; not on %s: %s", p.device, p.reason);
        passed[row.n_passed_over++] = p;
    }
    on_row(user, &row);
}

/* The callback gets a copy, so that it runs with no lock held. */
void jn_lm_report_give(jn_lm_report *report, bool only_new, junco_placement_fn on_row, void *user)
{
    for (size_t i = 0; i < (size_t)JN_N_PHASES * JN_N_MODALITIES * JN_N_BACKENDS; i++) {
        const size_t phase = i / JN_N_BACKENDS / JN_N_MODALITIES;
        const size_t modality = i / JN_N_BACKENDS % JN_N_MODALITIES;
        jn_lm_usage *usage = &report->usage[phase][modality][i % JN_N_BACKENDS];
        jn_lock_acquire(report->lock);
        const jn_lm_usage copy = *usage;
        usage->is_logged |= only_new && copy.choice.count > 0;
        jn_lock_release(report->lock);
        if (copy.choice.count > 0 && !(only_new && copy.is_logged)) {
            const junco_placement_row row = {.phase = jn_phase_names[phase],
                                             .part = jn_modality_names[modality]};
            give_row(row, &copy, report->library_name, on_row, user);
        }
    }
}
