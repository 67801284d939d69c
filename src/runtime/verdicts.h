/* What is remembered of a device between starts, and what follows from it. Private to src/runtime.
 */
#ifndef JN_RUNTIME_VERDICTS_H
#define JN_RUNTIME_VERDICTS_H

#include "platform/note.h"
#include "runtime/probe.h"

/* Whose memories they are. */
typedef struct jn_dossier {
    const char *folder; /* NULL if nothing is remembered */
    jn_device_id id;
    uint64_t fingerprint; /* of the device and its driver */
} jn_dossier;

/* The note that holds [JN_N_SPOTS] verdicts on a model, for this version and this CPU. */
jn_note jn_verdicts_open(const jn_dossier *dossier, const jn_model *model, const jn_cpu *cpu,
                         bool allows_fp16);

/* Of `places`, on which the device has no objection, those that make their phase faster by being
 * there together. `fixed` are there in any case. */
jn_places jn_verdicts_faster(const jn_verdict verdicts[JN_N_SPOTS], size_t n_layers,
                             jn_places places, jn_places fixed);

/* Whether the device would make that part faster on its own. */
bool jn_verdict_gains(const jn_verdict *verdict);

/* Notes that the device is about to be tried, until jn_try_end(), so that the next start knows if
 * the process died of it. Fails, with the reason, if it is to be skipped this time for having done
 * so. */
junco_status jn_try_begin(jn_note *out, const jn_dossier *dossier, bool forgives,
                          junco_error *error);
void jn_try_end(jn_note *note);

/* Ends a try that has more to come, so that earlier deaths are not yet forgotten. */
void jn_try_pause(jn_note *note);

#endif
