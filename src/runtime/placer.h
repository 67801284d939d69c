/* Which device has each part now. All of it needs the turn. Private to src/runtime. */
#ifndef JN_RUNTIME_PLACER_H
#define JN_RUNTIME_PLACER_H

#include "runtime/accelerators.h"
#include "runtime/budget.h"
#include "runtime/offload/offloader.h"
#include "runtime/verdicts.h"

typedef struct jn_accelerator {
    jn_device *device; /* NULL until it is needed, and once it is out */
    junco_error fault; /* why it is out for good, if it is */
    jn_verdict verdicts[JN_N_SPOTS];
    jn_places recalled; /* whose verdicts have been looked for in the cache */
    uint64_t driver_bytes;
    _Atomic uint64_t
        claimed_bytes; /* for those, and for its scratch; a plan reads it at any time */
} jn_accelerator;

/* Start from a zeroed struct, which runs everything on the CPU, with the first three fields set. */
typedef struct jn_placer {
    jn_cpu *cpu;
    jn_budget *budget;
    jn_ledger ledger;

    jn_chain chains[JN_N_SPOTS];
    bool is_strict, awaits_npu, resets_verdicts;
    bool has_folder; /* or has found that it cannot */
    jn_device_options options;
    jn_arena arena;

    jn_accelerator accelerators[JN_ON_GPU + 1];
    jn_offloader *offloader; /* NULL unless a chain has an NPU */
    /* Along each chain, to the device that has the part or is next. That is never an NPU, which
     * takes what layers it can from in front of it. */
    uint8_t steps[JN_N_SPOTS];
    /* These two may be read without the turn. */
    _Atomic jn_places unsettled; /* whose device has yet to earn its place */
    _Atomic jn_device_id sharer; /* of the text model's caches and activations */
    jn_places cramped;           /* passed over for the budget, until that changes */
} jn_placer;

junco_status jn_placer_configure(jn_placer *placer, const junco_engine_options *options,
                                 junco_error *error);
void jn_placer_free(jn_placer *placer);

/* Makes the folder for devices' files, or gives NULL. */
const char *jn_placer_folder(jn_placer *placer);

static inline jn_device_id jn_placer_device(const jn_placer *placer, size_t spot)
{
    return placer->chains[spot].ids[placer->steps[spot]];
}

/* Those of `places` that are on the device, or are to try it next. */
jn_places jn_placer_on(const jn_placer *placer, jn_device_id id, jn_places places);

/* Moves those of `places` that are on the device one step along their chains. A NULL `reason`
 * is that the budget has no room for their weights. */
void jn_placer_pass_over(jn_placer *placer, jn_device_id id, jn_places places, const char *reason);

/* The first lets it be opened again. The second passes it over everywhere, for good. */
void jn_placer_close(jn_placer *placer, jn_device_id id);
void jn_placer_dismiss(jn_placer *placer, jn_device_id id, const junco_error *fault);

/* Brings the device's share of the budget up to date. */
junco_status jn_placer_claim(jn_placer *placer, jn_device_id id, junco_error *error);

/* In strict mode, fails if any of `places` has missed its first choice. */
junco_status jn_placer_check(jn_placer *placer, jn_places places, junco_error *error);

junco_status jn_fail_strict(junco_error *error, size_t spot, jn_device_id id, const char *reason);

/* Gives the parts that lacked room another try. */
void jn_placer_budget_changed(jn_placer *placer);

/* ---- settle.c ---- */

/* Finds a device for each of `places`, which are all of `model`'s. */
void jn_placer_settle(jn_placer *placer, const jn_model *model, jn_places places);

/* ---- turn.c ---- */

/* Dismisses a device that has failed, and gives JUNCO_ERR_PLACEMENT. `when` follows "it failed". */
junco_status jn_placer_hand_over(jn_placer *placer, jn_device_id id, const char *when,
                                 const junco_error *cause, junco_error *error);

/* Sets the route for a turn, and makes room on its devices. */
junco_status jn_placer_begin(jn_placer *placer, jn_ops *ops, junco_error *error);

/* Finishes the turn's work and books it. If a device has failed, it is dismissed, and the result is
 * JUNCO_ERR_PLACEMENT. */
junco_status jn_placer_end(jn_placer *placer, jn_ops *ops, junco_error *error);

#endif
