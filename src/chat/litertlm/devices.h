/* Which back end each modality of a .litertlm model gets, and the report of that. */
#ifndef JN_CHAT_LITERTLM_DEVICES_H
#define JN_CHAT_LITERTLM_DEVICES_H

#include "backends/device.h"
#include "formats/litertlm.h"
#include "platform/folder.h"
#include "platform/thread.h"
#include "runtime/places.h"

extern const char *const jn_modality_names[JN_N_MODALITIES];

/* A modality's way along its chain. */
typedef struct jn_lm_choice {
    jn_backend backends[JN_N_BACKENDS]; /* the last is the CPU */
    jn_device_id ids[JN_N_BACKENDS];
    size_t count;
    bool is_auto;
    size_t at; /* `count` once all were passed over */
    char reasons[JN_N_BACKENDS][320];
    char device_name[128];
    const char *doubt; /* why a run there cannot be confirmed, or NULL */
} jn_lm_choice;

typedef struct jn_lm_devices {
    const jn_litertlm *file;
    jn_device_options options;
    bool is_strict;
    jn_lm_choice choices[JN_N_MODALITIES];
    char dispatch_folder[JN_PATH_BYTES]; /* with the NPU's libraries, once they were found */
} jn_lm_devices;

/* Fills the chains from those of the engine's options. */
junco_status jn_lm_read_chains(jn_lm_devices *devices, const junco_engine_options *options,
                               junco_error *error);

/* Moves on to the first back end, from the present one, that is safe and worth trying. */
void jn_lm_choose(jn_lm_devices *devices, jn_modality modality);
void jn_lm_pass_over(jn_lm_choice *choice, const char *reason);

/* Fails if there is no back end left, or if strict mode does not allow the present one. */
junco_status jn_lm_check_choice(const jn_lm_devices *devices, jn_modality modality,
                                junco_error *error);

/* ---- report.c ---- */

typedef struct jn_lm_usage {
    jn_lm_choice choice; /* zeroed until something has run */
    uint64_t n_tokens;
    double seconds;
    bool is_logged;
} jn_lm_usage;

typedef struct jn_lm_report {
    jn_lock *lock;
    const char *library_name;
    jn_lm_usage usage[JN_N_PHASES][JN_N_MODALITIES][JN_N_BACKENDS];
} jn_lm_report;

void jn_lm_report_add(jn_lm_report *report, jn_phase phase, jn_modality modality,
                      const jn_lm_choice *choice, uint64_t n_tokens, double seconds);
void jn_lm_report_give(jn_lm_report *report, bool only_new, junco_placement_fn on_row, void *user);

#endif
