/* What a sequence and its snapshots hold. Private to src/runtime. */
#ifndef JN_RUNTIME_SEQUENCE_STATE_H
#define JN_RUNTIME_SEQUENCE_STATE_H

#include "runtime/memory.h"
#include "runtime/sequence.h"

struct jn_sequence {
    jn_runtime *runtime;
    const jn_model *model;
    size_t max_tokens;
    size_t chunk_tokens;
    size_t length;
    size_t reached; /* the greatest length that has left its mark on the ring of sliding caches */
    const float *logits; /* within memory.logits, or NULL */
    jn_run_memory memory;
    jn_snapshot *backup; /* from before a span that can fail on its way, or NULL */
};

struct jn_snapshot {
    jn_runtime *runtime;
    uint64_t claimed_bytes;
    size_t length;
    size_t reached;
    jn_pages states;
    jn_segments ring;
};

/* Drops the logits, and the segments that the new length does not need. */
void jn_sequence_set_length(jn_sequence *sequence, size_t n_tokens, size_t reached);

uint64_t jn_snapshot_bytes(const jn_model *model, const jn_run_memory *memory);

/* The halves of jn_sequence_snapshot(), between which the snapshot must get the recurrent state. At
 * the second the ring must still hold all that a token at `length` would see. */
junco_status jn_snapshot_reserve(const jn_sequence *s, jn_snapshot **snapshot, junco_error *error);
void jn_snapshot_finish(const jn_sequence *s, jn_snapshot *snapshot, size_t length);

#endif
