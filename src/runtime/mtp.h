/* Drafting with a model's block for multi-token prediction. Private to src/runtime.
 *
 * The block reads pairs, the model's last state at a position and the token after it, and predicts
 * the token after that. Its cache is apart from the sequence's, and may start anywhere or have
 * gaps: that makes its guesses worse, and changes nothing else. So none of this reports a failure.
 */
#ifndef JN_RUNTIME_MTP_H
#define JN_RUNTIME_MTP_H

#include "runtime/drafts.h"
#include "runtime/memory.h"

typedef struct jn_mtp jn_mtp;

/* These take the model that has the block. The first gives NULL past the last matrix. The third is
 * all that it claims, which is without its weights. */
const jn_weight *jn_mtp_matrix(const jn_model *model, size_t index);
uint64_t jn_mtp_weight_bytes(const jn_model *model);
uint64_t jn_mtp_bytes(const jn_model *model, junco_kv_type kv_type);

/* NULL if there is no room. */
jn_mtp *jn_mtp_create(jn_runtime *runtime, const jn_model *model, junco_kv_type kv_type);
void jn_mtp_destroy(jn_mtp *mtp);

uint64_t jn_mtp_held(const jn_mtp *mtp); /* 0 for NULL */

/* Takes a span's `tokens` from `first` up to `end`, whose last states are in the stream. */
void jn_mtp_follow(jn_mtp *mtp, const jn_run_memory *memory, const junco_token *tokens,
                   size_t first, size_t end);

/* As jn_sequence_predict(). */
jn_pass_cost jn_mtp_predict(jn_mtp *mtp, junco_token next, size_t n_ids, junco_token *drafts,
                            size_t n_drafts);

/* Those behind the latest draft, for the ids that it was chosen from. */
const float *jn_mtp_logits(const jn_mtp *mtp);

#endif
