/* The vocabulary is cut into blocks of 64 tokens. One pass finds each block's largest logit, and
 * every later step skips the blocks that cannot matter. Nothing is sorted: each filter is a floor
 * on the logit. That of top-p is found by rejection: draw a token, weigh the likelier ones, and if
 * they already fill the nucleus, draw again from those alone. */
#include "generate/sampler.h"

#include "base/error.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LANES = 4, BLOCK = 64 };

typedef float floats __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t words __attribute__((vector_size(LANES * sizeof(uint32_t))));

/* Tokens under 2^-40 of the likeliest are left out: a million of them weigh under 1e-6. */
static const float NEGLIGIBLE_BITS = 40.0F;
static const float LOG2_E = 1.44269504F;
static const float GREEDY_BELOW = 1e-6F;

struct jn_sampler {
    jn_sampling settings;
    uint64_t random_state;
    size_t n_vocab;
    size_t n_blocks;
    uint64_t *seen;   /* [n_blocks]: a bit for each token to penalise */
    uint64_t *passed; /* [n_blocks]: a bit for each that a filter lets through */
    uint32_t *counts; /* [n_vocab]; NULL unless there is a frequency penalty */
    float *maxima;    /* [n_blocks] */
    float *masses;    /* [n_blocks]: the weight at or above the latest floor */
    float *heap;      /* [top_k], smallest first; NULL if top-k is off */
    const float *logits;
    bool is_filtered;
    float largest;
    float scale; /* a token weighs 2^((logit - largest) * scale) */
};

junco_status jn_sampler_create(jn_sampler **out, size_t n_vocab, const jn_sampling *sampling,
                               uint64_t seed, junco_error *error)
{
    *out = NULL;
    jn_sampler *s = calloc(1, sizeof *s);
    if (!s) {
        return jn_fail_memory(error, "the sampler");
    }
    const bool cuts = sampling->top_k > 0 && (size_t)sampling->top_k < n_vocab;
    const bool counts = sampling->frequency_penalty != 0.0F;
    s->settings = *sampling;
    s->random_state = seed;
    s->n_vocab = n_vocab;
    s->n_blocks = (n_vocab + BLOCK - 1) / BLOCK;
    s->seen = calloc(s->n_blocks, sizeof *s->seen);
    s->passed = calloc(s->n_blocks, sizeof *s->passed);
    s->counts = counts ? calloc(n_vocab, sizeof *s->counts) : NULL;
    s->maxima = calloc(s->n_blocks, sizeof *s->maxima);
    s->masses = calloc(s->n_blocks, sizeof *s->masses);
    s->heap = cuts ? calloc((size_t)sampling->top_k, sizeof *s->heap) : NULL;
    if (!s->seen || !s->passed || !s->maxima || !s->masses || (counts && !s->counts) ||
        (cuts && !s->heap)) {
        jn_sampler_destroy(s);
        return jn_fail_memory(error, "the sampler");
    }
    *out = s;
    return JUNCO_OK;
}

void jn_sampler_destroy(jn_sampler *sampler)
{
    if (sampler) {
        free(sampler->seen);
        free(sampler->passed);
        free(sampler->counts);
        free(sampler->maxima);
        free(sampler->masses);
        free(sampler->heap);
        free(sampler);
    }
}

void jn_sampler_accept(jn_sampler *sampler, junco_token token)
{
    const jn_sampling *settings = &sampler->settings;
    if (settings->presence_penalty != 0.0F || settings->repetition_penalty != 1.0F ||
        sampler->counts) {
        sampler->seen[token / BLOCK] |= UINT64_C(1) << (token % BLOCK);
    }
    if (sampler->counts) {
        sampler->counts[token]++;
    }
}

/* SplitMix64 (Steele, Lea and Flood, 2014), as a number in [0, 1). */
static double next_random(jn_sampler *s)
{
    s->random_state += UINT64_C(0x9E3779B97F4A7C15);
    uint64_t z = s->random_state;
    z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB);
    return (double)((z ^ (z >> 31)) >> 11) * 0x1p-53;
}

static float penalise(const jn_sampler *s, size_t token)
{
    const jn_sampling *settings = &s->settings;
    float logit = s->logits[token];
    logit = logit > 0 ? logit / settings->repetition_penalty : logit * settings->repetition_penalty;
    if (s->counts) {
        logit -= settings->frequency_penalty * (float)s->counts[token];
    }
    return logit - settings->presence_penalty;
}

/* A block's logits after penalties and any filter: in place, or in `copy` if they differ or the
 * block is short. */
static const float *load_block(const jn_sampler *s, size_t block, float copy[BLOCK])
{
    const size_t first = block * BLOCK;
    const size_t left = s->n_vocab - first;
    const uint64_t refused = s->is_filtered ? ~s->passed[block] : 0;
    if (left >= BLOCK && !s->seen[block] && !refused) {
        return s->logits + first;
    }
    if (left >= BLOCK) {
        memcpy(copy, s->logits + first, BLOCK * sizeof *copy);
    } else {
        for (size_t i = 0; i < BLOCK; i++) {
            copy[i] = i < left ? s->logits[first + i] : -INFINITY;
        }
    }
    for (uint64_t bits = s->seen[block]; bits; bits &= bits - 1) {
        const size_t i = (size_t)__builtin_ctzll(bits);
        copy[i] = penalise(s, first + i);
    }
    for (uint64_t bits = refused; bits; bits &= bits - 1) {
        copy[__builtin_ctzll(bits)] = -INFINITY;
    }
    return copy;
}

static floats load(const float *values)
{
    floats vector;
    memcpy(&vector, values, sizeof vector);
    return vector;
}

/* `best` wherever `value` is NaN. */
static floats larger(floats value, floats best)
{
    const words wins = (words)(value > best);
    return (floats)(((words)value & wins) | ((words)best & ~wins));
}

static float block_maximum(const float *values)
{
    const floats lowest = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    floats best[4] = {lowest, lowest, lowest, lowest};
    for (size_t i = 0; i < BLOCK; i += (size_t)4 * LANES) {
        for (size_t j = 0; j < 4; j++) {
            best[j] = larger(load(values + i + (j * LANES)), best[j]);
        }
    }
    const floats all = larger(larger(best[0], best[1]), larger(best[2], best[3]));
    const float low = all[0] > all[1] ? all[0] : all[1];
    const float high = all[2] > all[3] ? all[2] : all[3];
    return low > high ? low : high;
}

/* Fills `maxima` and `largest`, and returns the first token that has the largest logit. */
static junco_token find_maxima(jn_sampler *s)
{
    float copy[BLOCK];
    float largest = -INFINITY;
    size_t best = 0;
    for (size_t block = 0; block < s->n_blocks; block++) {
        const float maximum = s->is_filtered && !s->passed[block]
                                  ? -INFINITY
                                  : block_maximum(load_block(s, block, copy));
        s->maxima[block] = maximum;
        if (maximum > largest) {
            largest = maximum;
            best = block;
        }
    }
    s->largest = largest;
    const float *values = load_block(s, best, copy);
    for (size_t i = 0; i < BLOCK && largest > -INFINITY; i++) {
        if (values[i] == largest) {
            return (junco_token)((best * BLOCK) + i);
        }
    }
    return 0;
}

static void replace_smallest(float *heap, size_t size, float value)
{
    size_t at = 0;
    for (size_t child = 1; child < size; child = (2 * at) + 1) {
        child += child + 1 < size && heap[child + 1] < heap[child];
        if (heap[child] >= value) {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = value;
}

/* The top_k-th largest logit, or `lowest` if that is larger. */
static float top_k_floor(jn_sampler *s, float lowest)
{
    const size_t k = (size_t)s->settings.top_k;
    float copy[BLOCK];
    for (size_t i = 0; i < k; i++) {
        s->heap[i] = lowest;
    }
    for (size_t block = 0; block < s->n_blocks; block++) {
        if (s->maxima[block] <= s->heap[0]) {
            continue;
        }
        const float *values = load_block(s, block, copy);
        for (size_t i = 0; i < BLOCK; i++) {
            if (values[i] > s->heap[0]) {
                replace_smallest(s->heap, k, values[i]);
            }
        }
    }
    return s->heap[0];
}

/* The weights of logits at or above `lowest`, and 0 for the rest. This power of two is good to
 * 1e-5, and unlike expf() it gives the same bits with every C library. Adding 1.5 * 2^23 rounds
 * the exponent to an integer, which is left in the low bits of the sum. */
static floats weigh(const jn_sampler *s, floats logits, float lowest)
{
    const floats exponent = (logits - s->largest) * s->scale;
    const floats rounded = exponent + 0x1.8p23F;
    const floats f = exponent - (rounded - 0x1.8p23F);
    const floats power =
        1.0F + (f * (0.69312420F + (f * (0.24022649F + (f * (0.05590642F + (f * 0.00966637F)))))));
    return (floats)(((words)power + ((words)rounded << 23)) & (words)(logits >= lowest));
}

/* Fills `masses` with the weight at or above `lowest`, and returns their sum. */
static double weigh_blocks(jn_sampler *s, float lowest)
{
    float copy[BLOCK];
    double total = 0;
    for (size_t block = 0; block < s->n_blocks; block++) {
        s->masses[block] = 0;
        if (s->maxima[block] < lowest) {
            continue;
        }
        const float *values = load_block(s, block, copy);
        floats sum = {0};
        for (size_t i = 0; i < BLOCK; i += LANES) {
            sum += weigh(s, load(values + i), lowest);
        }
        s->masses[block] = (sum[0] + sum[1]) + (sum[2] + sum[3]);
        total += s->masses[block];
    }
    return total;
}

/* The index where `*point` falls along the weights, at least one of which is positive. What is
 * left of the point stays in `*point`. */
static size_t locate(const float *weights, size_t count, double *point)
{
    size_t last = 0;
    for (size_t i = 0; i < count; i++) {
        if (weights[i] > 0) {
            if (*point < weights[i]) {
                return i;
            }
            *point -= weights[i];
            last = i;
        }
    }
    return last; /* rounding carried the point past the end */
}

typedef struct candidate {
    junco_token token;
    float logit;
    float weight;
} candidate;

/* Draws from what weigh_blocks() last weighed. */
static candidate draw(jn_sampler *s, float lowest, double mass)
{
    float copy[BLOCK];
    float weights[BLOCK];
    double point = next_random(s) * mass;
    const size_t block = locate(s->masses, s->n_blocks, &point);
    const float *values = load_block(s, block, copy);
    for (size_t i = 0; i < BLOCK; i += LANES) {
        const floats vector = weigh(s, load(values + i), lowest);
        memcpy(weights + i, &vector, sizeof vector);
    }
    const size_t i = locate(weights, BLOCK, &point);
    return (candidate){(junco_token)((block * BLOCK) + i), values[i], weights[i]};
}

static bool is_greedy(const jn_sampling *settings)
{
    return settings->temperature < GREEDY_BELOW || settings->top_k == 1;
}

static junco_token pick(jn_sampler *s)
{
    const jn_sampling *settings = &s->settings;
    const junco_token best = find_maxima(s);
    if (is_greedy(settings) || !isfinite(s->largest)) {
        return best;
    }
    s->scale = LOG2_E / settings->temperature;
    float lowest = s->largest - (NEGLIGIBLE_BITS / s->scale);
    if (s->heap) {
        lowest = top_k_floor(s, lowest);
    }
    double mass = weigh_blocks(s, lowest);
    const double nucleus = mass * settings->top_p;
    for (;;) {
        const candidate drawn = draw(s, lowest, mass);
        const bool likely = drawn.weight >= settings->min_p;
        if (drawn.logit == s->largest || (likely && settings->top_p >= 1.0F)) {
            return drawn.token;
        }
        lowest = nextafterf(drawn.logit, INFINITY);
        mass = weigh_blocks(s, lowest);
        if (likely && mass < nucleus) {
            return drawn.token;
        }
    }
}

junco_token jn_sampler_pick(jn_sampler *sampler, const float *logits)
{
    sampler->logits = logits;
    sampler->is_filtered = false;
    return pick(sampler);
}

static uint64_t find_at_least(const float *values, float lowest)
{
    uint64_t bits = 0;
    for (size_t half = 0; half < BLOCK; half += 32) {
        words found = {0};
        words places = {1, 2, 4, 8};
        for (size_t i = half; i < half + 32; i += LANES, places <<= LANES) {
            found |= places & (words)(load(values + i) >= lowest);
        }
        bits |= (uint64_t)(found[0] | found[1] | found[2] | found[3]) << half;
    }
    return bits;
}

/* Fills `passed` for every token that is not below the floors which those that pass set. Returns
 * whether any did. */
static bool apply_filter(jn_sampler *s, jn_filter filter)
{
    const size_t k = s->heap ? (size_t)s->settings.top_k : 0;
    const float reach =
        is_greedy(&s->settings) ? 0 : NEGLIGIBLE_BITS / (LOG2_E / s->settings.temperature);
    for (size_t i = 0; i < k; i++) {
        s->heap[i] = -INFINITY;
    }
    float lowest = -FLT_MAX;
    bool has_any = false;
    for (size_t block = 0; block < s->n_blocks; block++) {
        float copy[BLOCK];
        const float *values = filter.candidates[block] ? load_block(s, block, copy) : NULL;
        const uint64_t asked =
            values ? filter.candidates[block] & find_at_least(values, lowest) : 0;
        s->passed[block] = asked ? filter.test(filter.context, block, asked) : 0;
        has_any = has_any || s->passed[block];
        for (uint64_t bits = asked & s->passed[block]; bits; bits &= bits - 1) {
            const float value = values[__builtin_ctzll(bits)];
            if (value - reach > lowest) {
                lowest = value - reach;
            }
            if (k > 0 && value > s->heap[0]) {
                replace_smallest(s->heap, k, value);
                lowest = s->heap[0] > lowest ? s->heap[0] : lowest;
            }
            if (k == 0 && reach > 0) {
                break; /* such a floor spares too few to be worth a look at each */
            }
        }
    }
    return has_any;
}

junco_token jn_sampler_pick_among(jn_sampler *sampler, const float *logits, jn_filter filter)
{
    sampler->logits = logits;
    sampler->is_filtered = false;
    if (apply_filter(sampler, filter)) {
        sampler->is_filtered = true;
        return pick(sampler);
    }
    for (size_t block = 0; block < sampler->n_blocks; block++) {
        const uint64_t passed = filter.test(filter.context, block, filter.candidates[block]);
        if (passed) {
            return (junco_token)(block * BLOCK) + __builtin_ctzll(passed);
        }
    }
    return -1;
}
