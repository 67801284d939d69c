/* What a sequence and its snapshots hold. Private to src/runtime. */
#ifndef JN_RUNTIME_SEQUENCE_STATE_H
#define JN_RUNTIME_SEQUENCE_STATE_H

#include "runtime/drafts.h"
#include "runtime/mtp.h"
#include "runtime/pass.h"
#include "runtime/spares.h"

/* What the latest pass computed beyond its first token. A zeroed struct holds nothing. */
typedef struct jn_ahead {
    jn_pages pages;  /* the logits, then each layer's journal, then what the caches had before */
    size_t capacity; /* drafts */
    uint64_t claimed_bytes;
    junco_token tokens[1 + JUNCO_MAX_DRAFT_TOKENS];
    size_t position;        /* of the first draft */
    size_t n_ring_segments; /* before the pass, since a snapshot copies all that there are */
    size_t n_drafts;
    size_t n_taken; /* which count in the length, but are not yet in the recurrent state */
} jn_ahead;

struct jn_sequence {
    jn_runtime *runtime;
    const jn_model *model;
    size_t max_tokens;
    size_t chunk_tokens;
    size_t length;
    size_t reached; /* the greatest length that has left its mark on the ring of sliding caches */
    const float *logits; /* within memory.logits or ahead.pages, or NULL */
    jn_run_memory memory;
    jn_snapshot *backup; /* from before a span that can fail on its way, or NULL */
    jn_ahead ahead;
    jn_mtp *mtp;             /* NULL unless it follows the tokens */
    uint64_t drafting_bytes; /* what those two claim */
    jn_pass_cost last_pass;
};

struct jn_snapshot {
    jn_spare spare;
    bool is_offered;
    atomic_bool is_gone;
    jn_runtime *runtime;
    uint64_t claimed_bytes;
    size_t length;
    size_t reached;
    jn_pages states;
    jn_segments ring;
};

/* Drops the logits, and the segments that the new length does not need. */
void jn_sequence_set_length(jn_sequence *sequence, size_t n_tokens, size_t reached);

/* Makes its memory that of the device in use. If that empties it, it fails. */
junco_status jn_sequence_follow_devices(jn_sequence *s, junco_error *error);

/* Before and after a pass that may fail when some layers have taken its tokens in. */
junco_status jn_sequence_back_up(jn_sequence *s, size_t n_span, junco_error *error);
void jn_sequence_roll_back(jn_sequence *s, size_t length);

/* Does a feed if it is a draft that was tried, or has drafts that can be, and says so. Otherwise it
 * leaves the sequence ready for an ordinary pass. */
junco_status jn_ahead_feed(jn_sequence *s, const jn_feed *feed, bool *is_done, junco_error *error);

uint64_t jn_snapshot_bytes(const jn_model *model, const jn_run_memory *memory);

/* The halves of jn_sequence_snapshot(), between which the snapshot must get the recurrent state. At
 * the second the ring must still hold all that a token at `length` would see. */
junco_status jn_snapshot_reserve(const jn_sequence *s, jn_snapshot **snapshot, junco_error *error);
void jn_snapshot_finish(const jn_sequence *s, jn_snapshot *snapshot, size_t length);

#endif
