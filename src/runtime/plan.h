/* Working out beforehand what a conversation will take of a budget. */
#ifndef JN_RUNTIME_PLAN_H
#define JN_RUNTIME_PLAN_H

#include "runtime/sequence.h"

/* What an encoder takes while it runs. */
typedef struct jn_encoder_needs {
    const jn_model *model; /* NULL for none */
    size_t n_patches;      /* 0 for audio */
    uint64_t weight_bytes;
} jn_encoder_needs;

typedef struct jn_workload {
    jn_sequence_options sequence;
    size_t n_checkpoints; /* at most; all but one are spare */
    jn_encoder_needs encoders[2];
    bool speculates;
    bool counts_npu;      /* which opens the devices */
    uint64_t other_bytes; /* claimed above the runtime for the conversation */
} jn_workload;

/* Fills the sizes in `plan` for a budget of `limit`, as junco_engine_plan() describes them, but
 * does not refuse one that is too small. The runtime must have adopted a model. */
junco_status jn_runtime_plan(jn_runtime *runtime, const jn_workload *work, uint64_t limit,
                             junco_plan *plan, junco_error *error);

#endif
