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

/* Counts `token` towards the penalties. */
void jn_sampler_accept(jn_sampler *sampler, junco_token token);

#endif
