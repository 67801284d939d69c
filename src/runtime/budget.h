/* An engine's memory budget. Everything else claims its share first, and the weights get what is
 * left: as claims grow, weights leave memory and are streamed. Private to src/runtime. */
#ifndef JN_RUNTIME_BUDGET_H
#define JN_RUNTIME_BUDGET_H

#include "runtime/spares.h"
#include "runtime/stream.h"

/* A zeroed struct has no limit and no weights. The atomics may be read at any time, and `claimed`
 * lowered; all else needs the runtime's devices. */
typedef struct jn_budget {
    const jn_model *model;
    jn_layout layout;
    jn_stream *stream;
    jn_read_options reads;
    _Atomic uint64_t limit_bytes;
    atomic_bool is_firm; /* the caller set it, so a claim that does not fit is refused */
    _Atomic uint64_t claimed_bytes;
    _Atomic uint64_t drafting_bytes; /* of those, what gives way at its owner's next pass */
    jn_spares spares;                /* which has its own lock */
    const jn_split *_Atomic split;   /* the one in force */
    bool is_fenced;                  /* only the resident extents can be touched */
    /* Optional. Makes devices let go of the weights; with `lacks_room`, until the budget changes.
     */
    void (*release)(void *user, bool lacks_room);
    /* Optional. Gives up what claims it can spare, so that so many more fit in a limit. */
    void (*shed)(void *user, uint64_t limit, uint64_t more_bytes);
    void *user;
    _Atomic uint64_t planned_copy_bytes,
        copied_bytes; /* of weights that devices hold beside the mapped ones */
    bool has_dropped; /* devices hold others in place of the mapped ones */
    /* An MTP block is never streamed. Once it is wanted, it is resident whenever it fits the slack.
     */
    atomic_bool wants_mtp;
    bool has_mtp;
} jn_budget;

/* The struct must be freed even after a failure. */
junco_status jn_budget_init(jn_budget *budget, const jn_model *model, jn_read_options reads,
                            junco_error *error);
void jn_budget_free(jn_budget *budget);

/* As junco_engine_set_memory(). */
junco_status jn_budget_set(jn_budget *budget, uint64_t memory_bytes, junco_error *error);

/* As junco_engine_preload(); returns the new progress. */
double jn_budget_preload(const jn_budget *budget, double progress);

/* Sets room aside for devices' copies of weights. False unless all the weights fit beside them. */
bool jn_budget_plan_copies(jn_budget *budget, uint64_t bytes);
void jn_budget_note_copies(jn_budget *budget, uint64_t more_bytes, bool has_dropped);
void jn_budget_drop_copies(jn_budget *budget);

/* What drafting may take of the `room` that the claims leave: only what no weight or spare could
 * use, unless weights are streamed anyway. Those `with_mtp` leave room for the block, and for the
 * head that it needs. Safe from any thread. */
uint64_t jn_budget_slack(const jn_budget *budget, uint64_t room, bool with_mtp);

/* Adds to the claims, and brings the resident weights into line with them either way. */
junco_status jn_budget_claim(jn_budget *budget, uint64_t more_bytes, junco_error *error);

#endif
