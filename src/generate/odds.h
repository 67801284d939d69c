/* Whether drafts pay: how often each kind has been right, and what passes have cost. It reads no
 * clock. */
#ifndef JN_GENERATE_ODDS_H
#define JN_GENERATE_ODDS_H

#include "junco.h"

typedef enum jn_guesser { JN_FROM_LOOKUP, JN_FROM_MTP } jn_guesser;

enum { JN_N_GRADES = 9 };

/* Both fade, so that they follow the text. */
typedef struct jn_record {
    double n_guesses, n_right;
} jn_record;

/* A zeroed struct has seen nothing. Costs are in passes without drafts. */
typedef struct jn_odds {
    jn_record records[JN_N_GRADES];
    double token_seconds;                 /* of such a pass; 0 before the first */
    size_t n_passes_since;                /* with drafts */
    double costs[JUNCO_MAX_DRAFT_TOKENS]; /* of a pass with 1 draft and more; 0 if unknown */
    double step_cost;                     /* of making one with the MTP block; likewise */
    double balance;                       /* the passes that drafts have saved, less their cost */
} jn_odds;

/* A guess has a `standing`. For a lookup it is how many tokens match, and for the MTP block how
 * many drafts come before it. Either way the next guess's is one more. */
void jn_odds_score(jn_odds *odds, jn_guesser guesser, size_t standing, bool is_right);

void jn_odds_time_pass(jn_odds *odds, size_t n_drafts, double seconds);
void jn_odds_time_steps(jn_odds *odds, size_t n_steps, double seconds); /* of the MTP block */

/* A draft that was tried has been chosen. */
void jn_odds_accept(jn_odds *odds);

typedef struct jn_bet {
    size_t n_drafts; /* 0 if none would pay */
    double gain;     /* the speed expected, where 1 is that without drafts */
} jn_bet;

/* How many to try, of at most `n_most` whose first has that standing. */
jn_bet jn_odds_bet(const jn_odds *odds, jn_guesser guesser, size_t standing, size_t n_most);

#endif
