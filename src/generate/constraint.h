/* Holds a reply's tokens to a grammar, and takes its calls out of them. */
#ifndef JN_GENERATE_CONSTRAINT_H
#define JN_GENERATE_CONSTRAINT_H

#include "generate/calls.h"
#include "generate/grammar/grammar.h"
#include "generate/lexicon.h"
#include "generate/output.h"
#include "generate/sampler.h"

typedef struct jn_constraint jn_constraint;

/* About what one takes beside its grammar and lexicon. */
uint64_t jn_constraint_bytes(size_t n_vocab);

/* `output` must have begun. It, the grammar and the lexicon must outlive the constraint. With
 * `may_think`, a thought may come before what the grammar demands. */
junco_status jn_constraint_create(jn_constraint **out, const jn_grammar *grammar,
                                  const jn_lexicon *lexicon, jn_output *output, bool may_think,
                                  junco_error *error);
void jn_constraint_destroy(jn_constraint *constraint);

/* Whether `token` may come next. */
bool jn_constraint_allows(jn_constraint *constraint, junco_token token);

/* Samples from those that may. */
junco_status jn_constraint_pick(jn_constraint *constraint, jn_sampler *sampler, const float *logits,
                                junco_token *out, junco_error *error);

/* Moves past an allowed token that does not end the turn. It goes to the output unless it is part
 * of a call, which is added to `calls` once it is whole. False if memory runs out. */
bool jn_constraint_push(jn_constraint *constraint, junco_token token, jn_calls *calls);

#endif
