/* Finding drafts and betting on them, with made-up texts and times. */
#include "support/between.h"

#include "generate/lookup.h"
#include "generate/odds.h"
#include "support/random.h"

enum { MOST = JUNCO_MAX_DRAFT_TOKENS };

/* A letter is a token, and # a medium's. */
static void check_lookup(const char *text, size_t n_matched, const char *drafts)
{
    junco_token ids[128];
    const size_t count = strlen(text);
    for (size_t i = 0; i < count; i++) {
        ids[i] = text[i] == '#' ? -1 : text[i];
    }
    const jn_match match = jn_lookup(&(jn_tokens){ids, count - 1, count}, text[count - 1]);
    char found[MOST + 1] = "";
    for (size_t i = 0; i < match.n_drafts; i++) {
        found[i] = (char)match.drafts[i];
    }
    assert_int_equal(match.n_matched, n_matched);
    assert_string_equal(found, drafts);
}

TEST(a_lookup_continues_the_longest_match_and_of_those_the_last)
{
    check_lookup("a", 0, "");
    check_lookup("abc", 0, "");
    check_lookup("abc1#bc2#abc", 3, "1");
    check_lookup("xa1#ya2#za", 1, "2");
    check_lookup("a#a", 1, "");
    check_lookup("a0123456789ABCDEFGa", 1, "0123456789ABCDE");
    check_lookup("abcab", 2, "cabcabcabcabcab");
    check_lookup("zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz", JN_LONGEST_MATCH, "zzzzzzzzzzzzzzz");
}

typedef struct world {
    jn_guesser guesser;
    double chance;     /* that a guess is right */
    double draft_cost; /* what each adds to a pass */
    double jump;       /* and what having any adds */
    double seconds;    /* of a pass with none */
} world;

/* Decodes about so many tokens, and gives the speed as a multiple of plain decoding's. Times are
 * a fifth off at random, and one in fifty is interrupted. */
static double live(jn_odds *odds, world w, size_t n_tokens)
{
    const size_t standing = w.guesser == JN_FROM_LOOKUP ? JN_LONGEST_MATCH : 0;
    const double step_cost = w.guesser == JN_FROM_MTP ? 0.08 : 0;
    double spent = 0;
    size_t n_done = 0;
    while (n_done < n_tokens) {
        const size_t n = jn_odds_bet(odds, w.guesser, standing, MOST).n_drafts;
        const double cost = 1 + (n ? w.jump : 0) + w.draft_cost * (double)n;
        const double noise = random_below(50) ? 1 + 0.2 * random_float() : 5;
        jn_odds_time_pass(odds, n, cost * w.seconds * noise);
        jn_odds_time_steps(odds, step_cost > 0 ? n : 0, step_cost * (double)n * w.seconds);
        spent += cost + step_cost * (double)n;
        bool is_right = true;
        for (size_t i = 0; is_right && i <= n; i++, n_done++) {
            if (i > 0) {
                jn_odds_accept(odds);
            }
            is_right = (double)random_below(1000) < 1000 * w.chance;
            jn_odds_score(odds, w.guesser, standing + i, is_right);
        }
    }
    return (double)n_done / spent;
}

/* What always drafting the best number would give. */
static double best_speed(world w)
{
    double best = 1;
    double n_expected = 1;
    double chance = 1;
    for (size_t n = 1; n <= MOST; n++) {
        n_expected += chance *= w.chance;
        const double each = w.draft_cost + (w.guesser == JN_FROM_MTP ? 0.08 : 0);
        const double speed = n_expected / (1 + w.jump + each * (double)n);
        best = speed > best ? speed : best;
    }
    return best;
}

TEST(it_loses_little_where_drafts_cannot_pay_and_gains_most_of_what_they_can)
{
    static const double chances[] = {0.02, 0.3, 0.6, 0.8, 0.97};
    static const double costs[][2] = {{0.005, 0}, {0.1, 0}, {0.3, 0}, {0.08, 1.5}, {1, 0}};
    for (size_t i = 0; i < 2 * JN_COUNT(chances) * JN_COUNT(costs); i++) {
        const double *cost = costs[i / 2 % JN_COUNT(costs)];
        const world w = {(jn_guesser)(i % 2), chances[i / 2 / JN_COUNT(costs)], cost[0], cost[1],
                         0.02};
        jn_odds odds = {0};
        random_seed(i);
        const double speed = live(&odds, w, 4000);
        assert_between(speed, 0.96, 16);
        assert_between(speed / best_speed(w), 0.75, 1.1);
    }
}

TEST(it_follows_the_text_and_the_machine)
{
    jn_odds odds = {0};
    random_seed(1);
    world w = {JN_FROM_LOOKUP, 0.95, 0.1, 0, 0.02};
    assert_between(live(&odds, w, 300), 3, 16);
    w.seconds = 0.06; /* it is throttled */
    assert_between(live(&odds, w, 2000), 3, 16);
    w.chance = 0;
    (void)live(&odds, w, 100);
    assert_int_equal(jn_odds_bet(&odds, w.guesser, JN_LONGEST_MATCH, MOST).n_drafts, 0);
    w.chance = 0.95;
    assert_between(live(&odds, w, 500), 2.5, 16);
}

TEST(it_drafts_deeper_where_a_pass_waits_for_storage)
{
    jn_odds resident = {0};
    jn_odds streamed = {0};
    random_seed(1);
    for (size_t i = 0; i < 20; i++) {
        jn_odds_time_pass(&resident, i % 16, 0.1 + 0.02 * (double)(i % 16));
        jn_odds_time_pass(&streamed, i % 16, 1);
    }
    resident.balance = 0;
    assert_int_equal(jn_odds_bet(&resident, JN_FROM_LOOKUP, 1, MOST).n_drafts, 0);
    assert_in_range(jn_odds_bet(&resident, JN_FROM_LOOKUP, 3, MOST).n_drafts, 1, 4);
    assert_int_equal(jn_odds_bet(&streamed, JN_FROM_LOOKUP, 1, MOST).n_drafts, MOST);
    assert_int_equal(jn_odds_bet(&streamed, JN_FROM_LOOKUP, 3, 6).n_drafts, 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lookup_continues_the_longest_match_and_of_those_the_last),
        cmocka_unit_test(it_loses_little_where_drafts_cannot_pay_and_gains_most_of_what_they_can),
        cmocka_unit_test(it_follows_the_text_and_the_machine),
        cmocka_unit_test(it_drafts_deeper_where_a_pass_waits_for_storage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
