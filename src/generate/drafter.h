/* Chooses the drafts for each pass of one reply, and keeps score of its guesses. */
#ifndef JN_GENERATE_DRAFTER_H
#define JN_GENERATE_DRAFTER_H

#include "generate/cache.h"
#include "generate/lookup.h"
#include "generate/odds.h"

/* Start from a zeroed struct with `odds` set. */
typedef struct jn_drafter {
    jn_odds *odds;  /* NULL to make no drafts */
    jn_match match; /* for the token before the latest */
    /* The MTP block's last guesses, which are scored up to the first that is wrong. */
    junco_token predicted[JUNCO_MAX_DRAFT_TOKENS];
    size_t n_predicted, n_scored;
    size_t n_passes;
    double rare_share; /* of the recent tokens, those past the trimmed head */
} jn_drafter;

/* Comes before each part of the prompt is read, which `n_after` more tokens follow. */
void jn_drafter_prepare(const jn_drafter *drafter, const jn_cache *cache, size_t n_after);

/* Comes before each chosen token is fed. It writes up to `n_most` drafts, and gives their number.
 */
size_t jn_drafter_draft(jn_drafter *drafter, const jn_cache *cache, junco_token latest,
                        size_t n_most, junco_token drafts[JUNCO_MAX_DRAFT_TOKENS]);

#endif
