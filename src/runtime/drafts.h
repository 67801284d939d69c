/* Trying drafts, guesses at the next tokens, in the pass that decodes one.
 *
 * The sequence grows by that one token only. Feeding the drafts next, one at a time and in order,
 * then runs nothing and gives the bits that a pass would. Feeding anything else takes the rest back
 * and leaves no trace of them. Drafts are left out where they find no room, and where a part of
 * decode is not on the CPU. */
#ifndef JN_RUNTIME_DRAFTS_H
#define JN_RUNTIME_DRAFTS_H

#include "runtime/sequence.h"

typedef struct jn_pass_cost {
    size_t n_drafts; /* that it tried */
    double seconds;  /* without any wait for a turn, or rest */
} jn_pass_cost;

/* Of the latest feed; all 0 if it ran nothing. */
jn_pass_cost jn_sequence_last_pass(const jn_sequence *sequence);

/* Whether `token` is the next of the drafts that were tried. */
bool jn_sequence_has_tried(const jn_sequence *sequence, junco_token token);

/* The most drafts that are worth making for the next token, and that can be tried. */
size_t jn_sequence_draft_room(jn_sequence *sequence);

/* The most that trying those takes of a budget. */
uint64_t jn_ahead_bytes(const jn_model *model, const jn_sequence_options *options, bool streams);

/* Takes back the drafts that were not fed, brings the recurrent state up to date, and frees all
 * that drafting holds. It must come before a snapshot is taken or a block is read. */
void jn_sequence_settle(jn_sequence *sequence);

/* Makes the model's MTP block follow the tokens that are fed from now until the sequence settles.
 * False if there is no such block, or no room for it. Repeating it is harmless. */
bool jn_sequence_start_mtp(jn_sequence *sequence);

/* Writes the block's guesses at the `n_drafts` tokens after `next`, which is to be fed next, from
 * among the first `n_ids` ids. It gives how many it could make, and what they took. */
jn_pass_cost jn_sequence_predict(jn_sequence *sequence, junco_token next, size_t n_ids,
                                 junco_token *drafts, size_t n_drafts);

#endif
