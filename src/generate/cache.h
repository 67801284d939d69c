/* A sequence that knows which tokens it holds, so that a new prompt can reuse them. */
#ifndef JN_GENERATE_CACHE_H
#define JN_GENERATE_CACHE_H

#include "base/array.h"
#include "generate/checkpoints.h"
#include "generate/markers.h"
#include "runtime/drafts.h"

typedef struct jn_cache {
    jn_runtime *runtime;
    jn_sequence *sequence;
    size_t max_tokens;
    bool forgets;     /* the sequence can step back far only to a checkpoint */
    jn_tokens tokens; /* always as many as the sequence holds */
    jn_checkpoints checkpoints;
    const jn_markers *markers;
    /* While a reply runs, its prompt's, as in jn_feed, so that media can be read again. */
    const float *const *embeddings;
} jn_cache;

/* Fills a zeroed struct, which must be freed even after a failure. The markers tell where turns
 * end, and must outlive it. With NULL it keeps no checkpoints. */
junco_status jn_cache_init(jn_cache *cache, jn_runtime *runtime, const jn_model *model,
                           const jn_sequence_options *options, const jn_markers *markers,
                           junco_error *error);
void jn_cache_free(jn_cache *cache);

/* As jn_sequence_feed(). A prompt leaves checkpoints at the ends of turns and at intervals, up to
 * and at the length `n_to_save`, unless that is 0. If a device fails, the next one reads all the
 * tokens again. */
junco_status jn_cache_feed(jn_cache *cache, jn_feed feed, size_t n_to_save, junco_error *error);

void jn_cache_clear(jn_cache *cache);

/* As jn_sequence_make_blank(). The caller must fill in the tokens too. */
junco_status jn_cache_make_blank(jn_cache *cache, jn_mark mark, junco_error *error);

/* Fills an empty cache that has the same options, and gives it the last few checkpoints. */
junco_status jn_cache_copy(jn_cache *to, jn_cache *from, junco_error *error);

/* Cuts the cache back to the longest start of `prompt` that it can keep. That is the whole prompt,
 * which must not be empty, only if its logits are still at hand. Unless those are needed, a cache
 * that starts with the whole prompt is left alone. */
void jn_cache_rewind(jn_cache *cache, const jn_tokens *prompt, bool needs_logits);

#endif
