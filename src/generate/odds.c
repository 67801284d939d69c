#include "generate/odds.h"

#include <math.h>

enum {
    MTP_GRADE = JN_N_GRADES - 2, /* its first draft, and then the deeper ones */
    PASSES_BETWEEN_TIMINGS = 48, /* a deeper context or a hotter core changes the unit of cost */
};

/* Lookups are graded by the tokens that match: at least so many. */
static const size_t MATCHED[MTP_GRADE] = {1, 2, 3, 4, 6, 10, 20};

/* Where each grade's chance starts, and how many guesses that is worth. */
static const double PRIORS[JN_N_GRADES] = {0.15, 0.3, 0.45, 0.55, 0.7, 0.85, 0.92, 0.6, 0.5};
static const double PRIOR_GUESSES = 4;
static const double FADING = 0.97;

static const double FIRST_DRAFT_COST = 0.1; /* what each is taken to add until one is timed */
static const double FIRST_STEP_COST = 0.1;
static const double LEAST_GAIN = 1.08; /* the estimates are rough, and drafts burn more energy */

/* Where the estimates keep promising what does not come, each pass that has been lost raises the
 * gain that is asked for, until losses are no more than the allowance on each pass. */
static const double GAIN_PER_LOST_PASS = 0.1;
static const double ALLOWANCE = 0.01;
static const double MOST_CREDIT = 8;

/* A cost that is too high is never tried, so it has to fall by itself to be timed again. */
static const double FORGIVING = 0.998;

static size_t grade_of(jn_guesser guesser, size_t standing)
{
    if (guesser == JN_FROM_MTP) {
        return MTP_GRADE + (standing > 0);
    }
    size_t grade = 0;
    while (grade + 1 < MTP_GRADE && standing >= MATCHED[grade + 1]) {
        grade++;
    }
    return grade;
}

void jn_odds_score(jn_odds *odds, jn_guesser guesser, size_t standing, bool is_right)
{
    jn_record *r = &odds->records[grade_of(guesser, standing)];
    *r = (jn_record){r->n_guesses * FADING + 1, r->n_right * FADING + is_right};
}

static double chance_of(const jn_odds *odds, size_t grade)
{
    const jn_record *r = &odds->records[grade];
    return (r->n_right + PRIORS[grade] * PRIOR_GUESSES) / (r->n_guesses + PRIOR_GUESSES);
}

/* Interruptions and page faults only ever add time, so a fall is believed sooner than a rise. */
static double blend(double average, double sample)
{
    if (average <= 0) {
        return sample;
    }
    return sample < average ? (average + sample) / 2
                            : 0.7 * average + 0.3 * fmin(sample, 2 * average);
}

/* An unknown cost is guessed from the nearest smaller pass, or else the nearest larger one. The
 * guess is low, since only a pass that is tried gets timed, and no cost exceeds a larger pass's. */
static double cost_of(const jn_odds *odds, size_t n_drafts)
{
    double cost = 0;
    for (size_t n = 1; n <= JUNCO_MAX_DRAFT_TOKENS; n++) {
        const double known = odds->costs[n - 1];
        const double ratio = (double)n_drafts / (double)n;
        if (known > 0 && n <= n_drafts) {
            cost = 1 + (known - 1) * sqrt(ratio);
        } else if (known > 0) {
            cost = cost > 0 ? fmin(cost, known) : 1 + (known - 1) * ratio;
        }
    }
    return cost > 0 ? cost : 1 + FIRST_DRAFT_COST * (double)n_drafts;
}

static void book(jn_odds *odds, double n_passes)
{
    odds->balance = fmin(odds->balance + n_passes, MOST_CREDIT);
}

void jn_odds_time_pass(jn_odds *odds, size_t n_drafts, double seconds)
{
    if (n_drafts == 0) {
        odds->token_seconds = blend(odds->token_seconds, seconds);
        odds->n_passes_since = 0;
    } else if (odds->token_seconds > 0) {
        const double most = 1.5 * (double)(n_drafts + 1); /* more is an interruption */
        const double cost = fmin(fmax(seconds / odds->token_seconds, 1), most);
        odds->costs[n_drafts - 1] = blend(odds->costs[n_drafts - 1], cost);
        odds->n_passes_since++;
        book(odds, 1 - cost);
    }
    book(odds, ALLOWANCE);
    for (size_t i = 0; i < JUNCO_MAX_DRAFT_TOKENS; i++) {
        if (i + 1 != n_drafts && odds->costs[i] > 0) {
            odds->costs[i] = 1 + (odds->costs[i] - 1) * FORGIVING;
        }
    }
}

void jn_odds_time_steps(jn_odds *odds, size_t n_steps, double seconds)
{
    if (n_steps > 0 && odds->token_seconds > 0) {
        const double cost = seconds / odds->token_seconds / (double)n_steps;
        odds->step_cost = blend(odds->step_cost, cost);
        book(odds, -fmin(cost, 1) * (double)n_steps);
    }
}

void jn_odds_accept(jn_odds *odds)
{
    book(odds, 1);
}

jn_bet jn_odds_bet(const jn_odds *odds, jn_guesser guesser, size_t standing, size_t n_most)
{
    jn_bet best = {0, 1};
    if (odds->token_seconds <= 0 || odds->n_passes_since >= PASSES_BETWEEN_TIMINGS) {
        return best;
    }
    const double step_cost = odds->step_cost > 0 ? odds->step_cost : FIRST_STEP_COST;
    const double least_gain = LEAST_GAIN + GAIN_PER_LOST_PASS * fmax(-odds->balance, 0);
    double chance = 1;
    double n_expected = 1;
    for (size_t n = 1; n <= n_most; n++) {
        chance *= chance_of(odds, grade_of(guesser, standing + n - 1));
        n_expected += chance;
        const double gain =
            n_expected / (cost_of(odds, n) + (guesser == JN_FROM_MTP ? (double)n * step_cost : 0));
        if (gain > fmax(best.gain, least_gain)) {
            best = (jn_bet){n, gain};
        }
    }
    return best;
}
