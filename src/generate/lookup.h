/* Drafts from n-grams: what came after the latest tokens when they last occurred. */
#ifndef JN_GENERATE_LOOKUP_H
#define JN_GENERATE_LOOKUP_H

#include "base/array.h"

enum { JN_LONGEST_MATCH = 32 };

typedef struct jn_match {
    size_t n_matched; /* tokens, up to JN_LONGEST_MATCH */
    size_t n_drafts;
    junco_token drafts[JUNCO_MAX_DRAFT_TOKENS];
} jn_match;

/* For a text of `held` and then `latest`, from the longest match and of those the last. The drafts
 * stop before a medium's tokens. */
jn_match jn_lookup(const jn_tokens *held, junco_token latest);

#endif
