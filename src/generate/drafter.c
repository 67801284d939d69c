/* A guess is scored whether or not it is tried, so a guesser that has lost can win its way back
 * without a pass being spent on it. */
#include "generate/drafter.h"

#include "base/sizes.h"

#include <string.h>

enum {
    /* Following a prompt costs the model's last layer for each token, which is otherwise skipped.
     */
    FOLLOWED_PROMPT_TOKENS = 1024,
    COMMON_IDS = 32768, /* BPE gives the commonest tokens the lowest ids */
    PASSES_BETWEEN_PROBES = 16,
};

static const double MOST_RARE_SHARE = 0.25;

void jn_drafter_prepare(const jn_drafter *drafter, const jn_cache *cache, size_t n_after)
{
    if (drafter->odds && n_after < FOLLOWED_PROMPT_TOKENS) {
        (void)jn_sequence_start_mtp(cache->sequence);
    }
}

static void score(jn_drafter *d, junco_token latest)
{
    if (d->match.n_drafts > 0) {
        jn_odds_score(d->odds, JN_FROM_LOOKUP, d->match.n_matched, d->match.drafts[0] == latest);
    }
    if (d->n_scored < d->n_predicted) {
        const bool is_right = d->predicted[d->n_scored] == latest;
        jn_odds_score(d->odds, JN_FROM_MTP, d->n_scored, is_right);
        d->n_scored = is_right ? d->n_scored + 1 : d->n_predicted;
    }
    d->rare_share += ((latest >= COMMON_IDS) - d->rare_share) / 32;
}

/* Gives how many it made. */
static size_t predict(jn_drafter *d, jn_sequence *sequence, junco_token latest, size_t n_drafts)
{
    const size_t n_ids = d->rare_share > MOST_RARE_SHARE ? SIZE_MAX : COMMON_IDS;
    const jn_pass_cost cost = jn_sequence_predict(sequence, latest, n_ids, d->predicted, n_drafts);
    jn_odds_time_steps(d->odds, cost.n_drafts, cost.seconds);
    d->n_scored = 0;
    d->n_predicted = cost.n_drafts;
    return cost.n_drafts;
}

size_t jn_drafter_draft(jn_drafter *drafter, const jn_cache *cache, junco_token latest,
                        size_t n_most, junco_token drafts[JUNCO_MAX_DRAFT_TOKENS])
{
    jn_drafter *d = drafter;
    if (!d->odds) {
        return 0;
    }
    score(d, latest);
    d->match = jn_lookup(&cache->tokens, latest);
    const bool has_mtp = n_most > 0 && jn_sequence_start_mtp(cache->sequence);
    n_most = n_most > 0 ? jn_min(n_most, jn_sequence_draft_room(cache->sequence)) : 0;
    const jn_bet found =
        jn_odds_bet(d->odds, JN_FROM_LOOKUP, d->match.n_matched, jn_min(n_most, d->match.n_drafts));
    const jn_bet made = jn_odds_bet(d->odds, JN_FROM_MTP, 0, has_mtp ? n_most : 0);
    if (found.n_drafts > 0 && found.gain >= made.gain) {
        memcpy(drafts, d->match.drafts, found.n_drafts * sizeof *drafts);
        return found.n_drafts;
    }
    /* Now and then the block guesses one token further than pays, to be scored on it. */
    const bool probes =
        has_mtp && made.n_drafts < n_most && ++d->n_passes % PASSES_BETWEEN_PROBES == 0;
    if (made.n_drafts + probes == 0) {
        return 0;
    }
    const size_t n =
        jn_min(made.n_drafts, predict(d, cache->sequence, latest, made.n_drafts + probes));
    memcpy(drafts, d->predicted, n * sizeof *drafts);
    return n;
}
