/* An engine's memory budget. Everything else claims its share first, and the weights get what is
 * left: as claims grow, weights leave memory and are streamed. Private to src/runtime. */
#ifndef JN_RUNTIME_BUDGET_H
#define JN_RUNTIME_BUDGET_H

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
    const jn_split *_Atomic split; /* the one in force */
    bool is_fenced;                /* only the resident extents can be touched */
} jn_budget;

/* The struct must be freed even after a failure. */
junco_status jn_budget_init(jn_budget *budget, const jn_model *model, jn_read_options reads,
                            junco_error *error);
void jn_budget_free(jn_budget *budget);

/* As junco_engine_set_memory(). */
junco_status jn_budget_set(jn_budget *budget, uint64_t memory_bytes, junco_error *error);

/* Adds to the claims, and brings the resident weights into line with them either way. */
junco_status jn_budget_claim(jn_budget *budget, uint64_t more_bytes, junco_error *error);

#endif
