#include "support/unit.h"

#include "generate/sampler.h"
#include "support/random.h"

#include <math.h>

enum { N_VOCAB = 150, N_DRAWS = 4000 };

static const jn_sampling PLAIN = {.temperature = 1, .top_p = 1, .repetition_penalty = 1};

static jn_sampler *create(jn_sampling sampling, uint64_t seed)
{
    jn_sampler *sampler = NULL;
    assert_ok(jn_sampler_create(&sampler, N_VOCAB, &sampling, seed, &failure));
    return sampler;
}

/* The filters by their definitions, token by token. */
static void expected_shares(const float *logits, jn_sampling s, double *shares)
{
    double weights[N_VOCAB];
    double total = 0;
    double largest = 0;
    for (size_t i = 0; i < N_VOCAB; i++) {
        int n_above = 0;
        for (size_t j = 0; j < N_VOCAB; j++) {
            n_above += logits[j] > logits[i];
        }
        weights[i] = s.top_k == 0 || n_above < s.top_k ? exp((double)logits[i] / s.temperature) : 0;
        total += weights[i];
        largest = fmax(largest, weights[i]);
    }
    double kept = 0;
    for (size_t i = 0; i < N_VOCAB; i++) {
        double above = 0;
        for (size_t j = 0; j < N_VOCAB; j++) {
            above += logits[j] > logits[i] ? weights[j] : 0;
        }
        shares[i] = above < s.top_p * total && weights[i] >= s.min_p * largest ? weights[i] : 0;
        kept += shares[i];
    }
    for (size_t i = 0; i < N_VOCAB; i++) {
        shares[i] /= kept;
    }
}

TEST(draws_follow_the_filtered_distribution)
{
    /* temperature, top_k, top_p, min_p */
    static const jn_sampling cases[] = {
        {1, 0, 1, 0, 0, 0, 1},    {0.5F, 5, 1, 0, 0, 0, 1},        {1, 0, 0.6F, 0, 0, 0, 1},
        {2, 0, 1, 0.3F, 0, 0, 1}, {0.7F, 20, 0.8F, 0.1F, 0, 0, 1},
    };
    for (size_t c = 0; c < sizeof cases / sizeof *cases; c++) {
        float logits[N_VOCAB];
        double shares[N_VOCAB];
        int counts[N_VOCAB] = {0};
        random_floats(logits, N_VOCAB, 6);
        expected_shares(logits, cases[c], shares);
        jn_sampler *sampler = create(cases[c], c);
        for (size_t i = 0; i < N_DRAWS; i++) {
            counts[jn_sampler_pick(sampler, logits)]++;
        }
        for (size_t i = 0; i < N_VOCAB; i++) {
            const double mean = shares[i] * N_DRAWS;
            assert_true(fabs(counts[i] - mean) <= (mean > 0 ? 4 * sqrt(mean) + 2 : 0));
        }
        jn_sampler_destroy(sampler);
    }
}

static uint64_t fingerprint(uint64_t seed)
{
    const float logits[N_VOCAB] = {0};
    jn_sampler *sampler = create(PLAIN, seed);
    uint64_t all = 0;
    for (size_t i = 0; i < 8; i++) {
        all = all << 8 | (uint64_t)jn_sampler_pick(sampler, logits);
    }
    jn_sampler_destroy(sampler);
    return all;
}

TEST(the_seed_decides_the_draws)
{
    assert_int_equal(fingerprint(7), fingerprint(7));
    assert_int_not_equal(fingerprint(7), fingerprint(8));
}

static void check_greedy_order(jn_sampling sampling, const junco_token expected[4])
{
    float logits[N_VOCAB] = {[3] = 4, [70] = 3, [149] = 2.2F};
    sampling.temperature = 0;
    jn_sampler *sampler = create(sampling, 0);
    for (size_t i = 0; i < 4; i++) {
        const junco_token token = jn_sampler_pick(sampler, logits);
        assert_int_equal(token, expected[i]);
        jn_sampler_accept(sampler, token);
    }
    jn_sampler_destroy(sampler);
}

TEST(penalties_count_accepted_tokens)
{
    check_greedy_order(PLAIN, (junco_token[]){3, 3, 3, 3});
    check_greedy_order((jn_sampling){.presence_penalty = 1.5F, .repetition_penalty = 1},
                       (junco_token[]){3, 70, 3, 3});
    check_greedy_order((jn_sampling){.frequency_penalty = 1.5F, .repetition_penalty = 1},
                       (junco_token[]){3, 70, 3, 149});
    check_greedy_order((jn_sampling){.repetition_penalty = 2}, (junco_token[]){3, 70, 149, 3});
}

TEST(any_logits_and_settings_give_a_valid_token)
{
    static const float odd[] = {NAN, INFINITY, -INFINITY, 3e38F, -3e38F, 1e-45F, 0, 1e9F};
    static const float temperatures[] = {0, 1e-5F, 1, 100};
    for (size_t round = 0; round < 2000; round++) {
        float logits[N_VOCAB];
        const size_t n_kinds = 1 + random_below(8);
        const size_t first = random_below(8);
        for (size_t i = 0; i < N_VOCAB; i++) {
            logits[i] = odd[(first + random_below(n_kinds)) % 8];
        }
        jn_sampler *sampler = create(
            (jn_sampling){temperatures[round % 4], (int32_t)random_below(3) * 80,
                          (float)random_below(3) / 2, (float)random_below(3) / 2, 100, -100, 0.01F},
            round);
        for (size_t i = 0; i < 3; i++) {
            const junco_token token = jn_sampler_pick(sampler, logits);
            assert_in_range(token, 0, N_VOCAB - 1);
            jn_sampler_accept(sampler, token);
        }
        jn_sampler_destroy(sampler);
    }
}

static uint64_t test_flags(void *flags, size_t block, uint64_t asked)
{
    uint64_t passed = 0;
    for (size_t i = 0; i < 64; i++) {
        passed |= (uint64_t)((asked >> i & 1) && ((bool *)flags)[block * 64 + i]) << i;
    }
    return passed;
}

static junco_token pick_flagged(jn_sampler *sampler, const float *logits, void *flags)
{
    static const uint64_t all[] = {UINT64_MAX, UINT64_MAX, (UINT64_C(1) << N_VOCAB % 64) - 1};
    return jn_sampler_pick_among(sampler, logits, (jn_filter){all, test_flags, flags});
}

TEST(a_filter_gives_what_masking_first_would)
{
    static const float temperatures[] = {0, 0.05F, 1, 30};
    random_seed(2);
    for (size_t round = 0; round < 400; round++) {
        const jn_sampling settings = {temperatures[round % 4],
                                      (int32_t)random_below(4) * 5,
                                      random_below(2) ? 1 : 0.7F,
                                      (float)random_below(2) / 10,
                                      (float)random_below(2),
                                      0,
                                      1};
        jn_sampler *lazy = create(settings, round);
        jn_sampler *eager = create(settings, round);
        for (size_t n = 0; n < 10; n++) {
            float logits[N_VOCAB];
            float masked[N_VOCAB];
            bool flags[N_VOCAB];
            const size_t sure = random_below(N_VOCAB);
            for (size_t i = 0; i < N_VOCAB; i++) {
                logits[i] = (float)random_below(60) / 4; /* with many ties */
                flags[i] = i == sure || random_below(1 + n * n) == 0;
                masked[i] = flags[i] ? logits[i] : -INFINITY;
            }
            const junco_token token = jn_sampler_pick(eager, masked);
            assert_int_equal(pick_flagged(lazy, logits, flags), token);
            jn_sampler_accept(lazy, token);
            jn_sampler_accept(eager, token);
        }
        jn_sampler_destroy(lazy);
        jn_sampler_destroy(eager);
    }
    jn_sampler *sampler = create(PLAIN, 0);
    bool flags[N_VOCAB] = {0};
    const float logits[N_VOCAB] = {[70] = NAN};
    assert_int_equal(pick_flagged(sampler, logits, flags), -1);
    flags[70] = true;
    assert_int_equal(pick_flagged(sampler, logits, flags), 70);
    jn_sampler_destroy(sampler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_follow_the_filtered_distribution),
        cmocka_unit_test(the_seed_decides_the_draws),
        cmocka_unit_test(penalties_count_accepted_tokens),
        cmocka_unit_test(any_logits_and_settings_give_a_valid_token),
        cmocka_unit_test(a_filter_gives_what_masking_first_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
