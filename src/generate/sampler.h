/* Chooses each token of one reply from the model's logits. */
#ifndef JN_GENERATE_SAMPLER_H
#define JN_GENERATE_SAMPLER_H

#include "junco.h"

/* As in junco_reply_options, with every default filled in and every range checked. */
typedef struct jn_sampling {
    float temperature;
    int32_t top_k;
    float top_p;
    float min_p;
    float presence_penalty;
    float frequency_penalty;
    float repetition_penalty;
} jn_sampling;

typedef struct jn_sampler jn_sampler;

/* The same seed and logits give the same tokens on every platform. */
junco_status jn_sampler_create(jn_sampler **out, size_t n_vocab, const jn_sampling *sampling,
                               uint64_t seed, junco_error *error);
void jn_sampler_destroy(jn_sampler *sampler);

/* Always an id below n_vocab: NaN counts as minus infinity, and if the largest logit is not finite
 * its first token wins. Tokens that tie at the edge of top-k or top-p are all kept. It allocates
 * nothing. */
junco_token jn_sampler_pick(jn_sampler *sampler, const float *logits);

/* Block b has tokens 64 b to 64 b + 63, as bits from the lowest. */
typedef struct jn_filter {
    const uint64_t *candidates; /* of each block: no other token passes, and none is past n_vocab */
    uint64_t (*test)(void *context, size_t block, uint64_t asked); /* gives those that pass */
    void *context;
} jn_filter;

/* The token that jn_sampler_pick() would give if only those that pass the filter existed, or -1 if
 * none does. It tests few candidates besides those that could be chosen. */
junco_token jn_sampler_pick_among(jn_sampler *sampler, const float *logits, jn_filter filter);

/* Counts `token` towards the penalties. */
void jn_sampler_accept(jn_sampler *sampler, junco_token token);

#endif
