/* One run of tokens through a model: its caches, and the loops over chunks and layers. */
#ifndef JN_RUNTIME_SEQUENCE_H
#define JN_RUNTIME_SEQUENCE_H

#include "runtime/model_info.h"
#include "runtime/runtime.h"

#include <stdatomic.h>

typedef struct jn_sequence jn_sequence;
typedef struct jn_snapshot jn_snapshot;

typedef struct jn_sequence_options {
    size_t max_tokens;   /* at least 1; memory is taken only as tokens arrive */
    size_t chunk_tokens; /* 0 for the default */
    junco_kv_type kv_type;
} jn_sequence_options;

typedef struct jn_feed {
    const junco_token *tokens; /* [n_tokens] */
    /* Optional. With it a token may be negative, and its entry is then its [d_model] embedding. */
    const float *const *embeddings;
    size_t n_tokens;
    size_t n_logits; /* how many of the last tokens get logits: 0 to n_tokens */
    /* Optional. Called in order for each of those tokens, by its index in `tokens`. */
    void (*on_logits)(void *user, size_t index, const float *logits);
    void *user;
    bool is_prompt; /* it counts as prefill, as it does anyway with more than one token */
    /* Optional: gets the [n_logits, n_vocab] logits, in place of the sequence. */
    float *logits;
    jn_device_id logits_sharer; /* the device that sees those */
    const atomic_bool *cancel;  /* optional; read before each chunk */
    /* Optional: as jn_sequence_snapshot() after the first `n_saved` tokens, which is at least 1,
     * but with no second pass over the weights for the rest. It is good only if the feed succeeds.
     */
    jn_snapshot **snapshot;
    size_t n_saved;
    /* Optional, and only for one token that gets its logits and nothing else: guesses at those that
     * follow, as runtime/drafts.h describes. Their ids must be in the vocabulary. */
    const junco_token *drafts;
    size_t n_drafts;
} jn_feed;

/* The runtime and the model must outlive the sequence, which belongs to one thread at a time. */
junco_status jn_sequence_create(jn_sequence **out, jn_runtime *runtime, const jn_model *model,
                                const jn_sequence_options *options, junco_error *error);
void jn_sequence_destroy(jn_sequence *sequence);

size_t jn_sequence_length(const jn_sequence *sequence);

/* The most tokens that go through the layers together: a chunk, or while weights are streamed, a
 * span of many. */
size_t jn_sequence_span_tokens(const jn_sequence *sequence);

/* Refuses an id that is not below `n_vocab`. */
junco_status jn_check_ids(const junco_token *tokens, size_t n_tokens, size_t n_vocab,
                          junco_error *error);

/* Refuses tokens (NULL if the ids need no check) that are outside the vocabulary, or too many to
 * follow `n_before` others. */
junco_status jn_sequence_check(const jn_sequence *sequence, size_t n_before,
                               const junco_token *tokens, size_t n_tokens, junco_error *error);

/* Appends tokens. What jn_sequence_check() refuses is refused before anything changes, though ids
 * are trusted if there are embeddings. After any other failure, a cancel included, the sequence is
 * whole and holds the spans that were finished. After JUNCO_ERR_PLACEMENT it may be empty
 * instead, since a device that has failed or arrived needs it made again. Callbacks run on the
 * caller's thread with no lock held. */
junco_status jn_sequence_feed(jn_sequence *sequence, const jn_feed *feed, junco_error *error);

/* The [n_vocab] logits after the last token, or NULL unless the last feed computed them. They are
 * valid until the sequence changes. */
const float *jn_sequence_logits(const jn_sequence *sequence);

/* Keeps the first `n_tokens` tokens, or returns false and changes nothing if the model has
 * forgotten too much: recurrent state steps back only to 0, and sliding caches by about a chunk. */
bool jn_sequence_truncate(jn_sequence *sequence, size_t n_tokens);

/* Saves the length and all that the model would forget, in `*snapshot` if that is not NULL (it must
 * come from this sequence) and otherwise in a new one. Full caches are not copied, so a snapshot is
 * good only while the sequence has not been cut shorter than it. */
junco_status jn_sequence_snapshot(const jn_sequence *sequence, jn_snapshot **snapshot,
                                  junco_error *error);
void jn_sequence_restore(jn_sequence *sequence, const jn_snapshot *snapshot);
void jn_snapshot_destroy(jn_snapshot *snapshot);

/* What a snapshot of such a sequence takes: 0 unless the model forgets. */
uint64_t jn_checkpoint_bytes(const jn_model *model, const jn_sequence_options *options);

/* The first lets the budget take a snapshot's memory away before it gives up anything else. Until
 * the second, which says whether it still holds its state, a snapshot may only be destroyed. One
 * that is gone may be taken anew. Repeating either is harmless. */
void jn_snapshot_offer(jn_snapshot *snapshot);
bool jn_snapshot_take_back(jn_snapshot *snapshot);
bool jn_snapshot_is_gone(const jn_snapshot *snapshot);

/* The rest move state between sequences of one model and one shape, and through files. With a NULL
 * `snapshot`, they are about the sequence itself. */

typedef struct jn_state_shape {
    uint64_t kv_type;
    uint64_t state_bytes;
    uint64_t sliding_segment_bytes;
    uint64_t n_ring_segments;
    uint64_t full_segment_bytes;
} jn_state_shape;

typedef struct jn_mark {
    size_t length;
    size_t reached; /* the greatest length that the sliding caches have had */
} jn_mark;

typedef struct jn_stretch {
    void *data;
    size_t size_bytes;
} jn_stretch;

jn_state_shape jn_sequence_shape(const jn_sequence *sequence);
jn_mark jn_sequence_mark(const jn_sequence *sequence, const jn_snapshot *snapshot);

/* The recurrent state, the segments of the ring, and then, unless it is a snapshot, those of the
 * full caches. False past the last. */
bool jn_sequence_block(const jn_sequence *sequence, const jn_snapshot *snapshot, size_t index,
                       jn_stretch *block);

/* Both make room for a state, whose blocks the caller must then fill. The first needs an empty
 * sequence, which stays so after a failure, and the second one that is at least as long. */
junco_status jn_sequence_make_blank(jn_sequence *sequence, jn_mark mark, junco_error *error);
junco_status jn_snapshot_make_blank(const jn_sequence *sequence, jn_mark mark,
                                    jn_snapshot **snapshot, junco_error *error);

junco_status jn_sequence_copy_logits(jn_sequence *to, const jn_sequence *from, junco_error *error);

#endif
