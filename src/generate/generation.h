/* The loop that reads a prompt and then decodes, one event at a time. */
#ifndef JN_GENERATE_GENERATION_H
#define JN_GENERATE_GENERATION_H

#include "generate/cache.h"
#include "generate/constraint.h"
#include "generate/drafter.h"
#include "generate/medium.h"
#include "generate/output.h"
#include "generate/sampler.h"

/* A zeroed struct is empty. It owns its arrays, but not the media. */
typedef struct jn_prompt {
    jn_tokens tokens;
    const float **embeddings; /* as in jn_feed; NULL if there are no media */
    jn_medium **media;        /* that those lie in, and that may still have to make them */
    size_t n_media;
} jn_prompt;

/* Start from a zeroed struct, set the first group of fields, and call jn_generation_begin(). */
typedef struct jn_generation {
    jn_cache *cache;
    jn_runtime *runtime;
    jn_encoders *encoders;
    const atomic_bool *cancel;
    jn_prompt prompt;          /* owned; it fits the context, and is not empty */
    jn_sampler *sampler;       /* owned */
    jn_output output;          /* owned */
    jn_constraint *constraint; /* owned; NULL for none */
    jn_drafter drafter;
    size_t max_tokens;
    size_t n_to_save; /* take a snapshot after this many of the prompt's tokens; 0 for none */
    bool ignore_eos;
    bool ends_at_call;
    bool is_partial; /* the prompt will go on, so it needs no logits and max_tokens is 0 */

    junco_reply_stats stats;
    junco_event event;
    junco_finish finish; /* shown in `stats` once all the text has been given out */
    size_t n_encoded;    /* of the prompt's media */
    junco_token latest;  /* chosen, but not yet fed */
    size_t n_thought_given, n_answer_given; /* bytes */
    jn_calls calls;
    size_t n_calls_given;
} jn_generation;

/* Cuts the cache back to what the prompt can reuse. */
void jn_generation_begin(jn_generation *generation);
void jn_generation_free(jn_generation *generation);

/* Fills `event`, as junco_reply_next() describes. It must not be called after a failure. */
junco_status jn_generation_next(jn_generation *generation, junco_error *error);

#endif
