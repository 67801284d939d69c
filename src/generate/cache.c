#include "generate/cache.h"

#include "base/error.h"

#include <stdlib.h>

junco_status jn_cache_init(jn_cache *cache, jn_runtime *runtime, const jn_model *model,
                           const jn_sequence_options *options, junco_error *error)
{
    const jn_model_info *info = jn_model_describe(model);
    cache->max_tokens = options->max_tokens;
    cache->forgets = info->forgets;
    return jn_sequence_create(&cache->sequence, runtime, model, options, error);
}

void jn_cache_free(jn_cache *cache)
{
    jn_snapshot_destroy(cache->snapshot);
    jn_sequence_destroy(cache->sequence);
    free(cache->tokens.items);
}

junco_status jn_cache_feed(jn_cache *cache, jn_feed feed, size_t n_to_save, junco_error *error)
{
    const size_t n_before = cache->tokens.count;
    JN_TRY(jn_sequence_check(cache->sequence, n_before, NULL, feed.n_tokens, error));
    if (n_to_save == n_before && n_before > 0 && cache->n_saved != n_before) {
        cache->n_saved = 0;
        JN_TRY(jn_sequence_snapshot(cache->sequence, &cache->snapshot, error));
        cache->n_saved = n_before;
    }
    if (!jn_tokens_append(&cache->tokens, feed.tokens, feed.n_tokens)) {
        return jn_fail_memory(error, "the conversation's tokens");
    }
    if (n_to_save > n_before && n_to_save <= cache->tokens.count) {
        feed.snapshot = &cache->snapshot;
        feed.n_saved = n_to_save - n_before;
    }
    const junco_status status = jn_sequence_feed(cache->sequence, &feed, error);
    cache->tokens.count = jn_sequence_length(cache->sequence);
    if (feed.snapshot || cache->n_saved > cache->tokens.count) {
        cache->n_saved = feed.snapshot && status == JUNCO_OK ? n_to_save : 0;
    }
    return status;
}

void jn_cache_clear(jn_cache *cache)
{
    (void)jn_sequence_truncate(cache->sequence, 0);
    cache->tokens.count = 0;
    cache->n_saved = 0;
}

void jn_cache_rewind(jn_cache *cache, const jn_tokens *prompt, bool needs_logits)
{
    const jn_tokens *held = &cache->tokens;
    size_t n = 0;
    while (n < held->count && n < prompt->count && held->items[n] == prompt->items[n]) {
        n++;
    }
    if (n == prompt->count && !needs_logits) {
        return;
    }
    if (n == prompt->count && (n < held->count || !jn_sequence_logits(cache->sequence))) {
        n--;
    }
    if (n == held->count) {
        return;
    }
    if (n > 0 && jn_sequence_truncate(cache->sequence, n)) {
        cache->tokens.count = n;
        cache->n_saved = cache->n_saved <= n ? cache->n_saved : 0;
    } else if (cache->n_saved > 0 && cache->n_saved <= n) {
        jn_sequence_restore(cache->sequence, cache->snapshot);
        cache->tokens.count = cache->n_saved;
    } else {
        jn_cache_clear(cache);
    }
}
