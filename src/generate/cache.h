/* A sequence that knows which tokens it holds, so that a new prompt can reuse them. */
#ifndef JN_GENERATE_CACHE_H
#define JN_GENERATE_CACHE_H

#include "base/array.h"
#include "runtime/sequence.h"

typedef struct jn_cache {
    jn_sequence *sequence;
    size_t max_tokens;
    bool forgets;          /* the sequence can step back far only to a snapshot */
    jn_tokens tokens;      /* always as many as the sequence holds */
    jn_snapshot *snapshot; /* NULL until first needed */
    size_t n_saved;        /* the snapshot's length, or 0 if it is no longer good */
} jn_cache;

/* Fills a zeroed struct, which must be freed even after a failure. */
junco_status jn_cache_init(jn_cache *cache, jn_runtime *runtime, const jn_model *model,
                           const jn_sequence_options *options, junco_error *error);
void jn_cache_free(jn_cache *cache);

/* As jn_sequence_feed(). If the cache has or reaches the length `n_to_save`, that becomes the one
 * that a model that forgets can step back to; 0 is none. */
junco_status jn_cache_feed(jn_cache *cache, jn_feed feed, size_t n_to_save, junco_error *error);

void jn_cache_clear(jn_cache *cache);

/* Cuts the cache back to the longest start of `prompt` that it can keep. That is the whole prompt,
 * which must not be empty, only if its logits are still at hand. Unless those are needed, a cache
 * that starts with the whole prompt is left alone. */
void jn_cache_rewind(jn_cache *cache, const jn_tokens *prompt, bool needs_logits);

#endif
