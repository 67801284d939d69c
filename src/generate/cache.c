#include "generate/cache.h"

#include "base/error.h"
#include "base/sizes.h"

#include <stdlib.h>
#include <string.h>

/* The fewest tokens from one checkpoint to the next, at the end of a turn and within one. */
enum { TURN_GAP_TOKENS = 128, INTERVAL_TOKENS = 512 };

junco_status jn_cache_init(jn_cache *cache, jn_runtime *runtime, const jn_model *model,
                           const jn_sequence_options *options, const jn_markers *markers,
                           junco_error *error)
{
    const jn_model_info *info = jn_model_describe(model);
    cache->runtime = runtime;
    cache->max_tokens = options->max_tokens;
    cache->forgets = info->forgets;
    cache->markers = markers;
    JN_TRY(jn_sequence_create(&cache->sequence, runtime, model, options, error));
    cache->checkpoints.sequence = cache->sequence;
    cache->checkpoints.limit = markers ? jn_checkpoints_limit(model, options) : 0;
    return JUNCO_OK;
}

void jn_cache_free(jn_cache *cache)
{
    jn_checkpoints_cut(&cache->checkpoints, 0);
    jn_sequence_destroy(cache->sequence);
    free(cache->tokens.items);
}

/* It takes a checkpoint if it has or reaches the length `n_to_save`. */
static junco_status feed_once(jn_cache *cache, jn_feed feed, size_t n_to_save, junco_error *error)
{
    jn_checkpoints *list = &cache->checkpoints;
    const size_t n_before = cache->tokens.count;
    JN_TRY(jn_sequence_check(cache->sequence, n_before, NULL, feed.n_tokens, error));
    if (!jn_tokens_append(&cache->tokens, feed.tokens, feed.n_tokens)) {
        return jn_fail_memory(error, "the conversation's tokens");
    }
    feed.tokens = cache->tokens.items + n_before; /* the caller's may be where logits are written */
    const bool saves = list->limit > 0 && n_to_save > jn_checkpoints_latest(list) &&
                       n_to_save >= n_before && n_to_save <= cache->tokens.count;
    junco_status status = JUNCO_OK;
    if (saves && n_to_save == n_before) {
        status = jn_sequence_snapshot(cache->sequence, jn_checkpoints_add(list, n_to_save), error);
    } else if (saves) {
        feed.snapshot = jn_checkpoints_add(list, n_to_save);
        feed.n_saved = n_to_save - n_before;
    }
    status = status == JUNCO_OK ? jn_sequence_feed(cache->sequence, &feed, error) : status;
    cache->tokens.count = jn_sequence_length(cache->sequence);
    if (status != JUNCO_OK) {
        jn_checkpoints_cut(list, jn_min(cache->tokens.count, saves ? n_to_save - 1 : SIZE_MAX));
    }
    return status;
}

/* Passes on the logits that the caller has not had, by their index in its own feed. */
typedef struct relay {
    const jn_feed *feed;
    size_t n_before; /* the caller's tokens, in the feed that is running */
    size_t n_given;
} relay;

static void pass_on(void *user, size_t index, const float *logits)
{
    relay *r = user;
    if (index - r->n_before >= r->n_given) {
        r->n_given = index - r->n_before + 1;
        r->feed->on_logits(r->feed->user, index - r->n_before, logits);
    }
}

/* Feeds an empty cache the `r->n_before` tokens that it had and the caller's, all of which its
 * array still holds. */
static junco_status feed_again(jn_cache *cache, jn_feed all, relay *r, size_t n_to_save,
                               junco_error *error)
{
    const jn_feed *feed = r->feed;
    all.n_tokens += r->n_before;
    junco_token *tokens = calloc(all.n_tokens, sizeof *tokens);
    const float **embeddings = calloc(all.n_tokens, sizeof *embeddings);
    junco_status status =
        tokens && embeddings ? JUNCO_ERR_PLACEMENT : jn_fail_memory(error, "the conversation");
    bool is_whole = true;
    for (size_t i = 0; status == JUNCO_ERR_PLACEMENT && i < all.n_tokens; i++) {
        const bool is_old = i < r->n_before;
        const float *const *rows = is_old ? cache->embeddings : feed->embeddings;
        tokens[i] = cache->tokens.items[i];
        embeddings[i] = tokens[i] < 0 && rows ? rows[is_old ? i : i - r->n_before] : NULL;
        is_whole = is_whole && (tokens[i] >= 0 || embeddings[i]);
    }
    all.tokens = tokens;
    all.embeddings = embeddings;
    while (is_whole && status == JUNCO_ERR_PLACEMENT) {
        jn_cache_clear(cache);
        status = feed_once(cache, all, n_to_save, error);
    }
    free(embeddings);
    free(tokens);
    return is_whole ? status
                    : jn_fail(error, JUNCO_ERR_PLACEMENT,
                              "the conversation has moved to another device, and its cache, which "
                              "held embeddings, is empty; feed it again");
}

static junco_status feed_somewhere(jn_cache *cache, jn_feed feed, size_t n_to_save,
                                   junco_error *error)
{
    const size_t n_before = cache->tokens.count;
    const size_t n_saved = jn_checkpoints_latest(&cache->checkpoints);
    relay r = {.feed = &feed};
    jn_feed relayed = feed;
    relayed.on_logits = feed.on_logits ? pass_on : NULL;
    relayed.user = &r;
    const junco_status status = feed_once(cache, relayed, n_to_save, error);
    if (status != JUNCO_ERR_PLACEMENT || !jn_runtime_hands_over(cache->runtime)) {
        return status;
    }
    r.n_before = n_before;
    return feed_again(cache, relayed, &r, n_to_save ? n_to_save : n_saved, error);
}

/* The first length before the end of a prompt's feed, and before `n_to_save`, that earns a
 * checkpoint, or 0. While weights are streamed there is no room to keep it. */
static size_t find_stop(const jn_cache *cache, const jn_feed *feed, size_t n_to_save)
{
    if (!feed->is_prompt || feed->n_logits > 1 || feed->on_logits || feed->logits ||
        cache->checkpoints.limit == 0 || jn_runtime_streams(cache->runtime)) {
        return 0;
    }
    const size_t n_before = cache->tokens.count;
    const size_t latest = jn_checkpoints_latest(&cache->checkpoints);
    const size_t end = n_to_save ? n_to_save : SIZE_MAX;
    for (size_t i = 0; i < feed->n_tokens && n_before + i < end; i++) {
        const size_t gap = n_before + i - latest;
        if (gap >= INTERVAL_TOKENS ||
            (gap >= TURN_GAP_TOKENS && jn_markers_end_turn(cache->markers, feed->tokens[i]))) {
            return n_before + i;
        }
    }
    return 0;
}

/* A feed takes one checkpoint on its way. Cutting it costs a pass over the weights, so that is done
 * only for `n_to_save`, or where a whole interval would go without. */
junco_status jn_cache_feed(jn_cache *cache, jn_feed feed, size_t n_to_save, junco_error *error)
{
    const size_t end = cache->tokens.count + feed.n_tokens;
    const size_t n_reached = n_to_save <= end ? n_to_save : 0;
    for (size_t stop = find_stop(cache, &feed, n_to_save); stop > 0;
         stop = find_stop(cache, &feed, n_to_save)) {
        if (n_reached == 0 && end - stop <= INTERVAL_TOKENS) {
            return feed_somewhere(cache, feed, stop, error);
        }
        jn_feed first = feed;
        first.n_tokens = stop - cache->tokens.count;
        first.n_logits = 0;
        JN_TRY(feed_somewhere(cache, first, stop, error));
        feed.tokens += first.n_tokens;
        feed.embeddings = feed.embeddings ? feed.embeddings + first.n_tokens : NULL;
        feed.n_tokens -= first.n_tokens;
    }
    return feed_somewhere(cache, feed, n_reached, error);
}

void jn_cache_clear(jn_cache *cache)
{
    (void)jn_sequence_truncate(cache->sequence, 0);
    cache->tokens.count = 0;
    jn_checkpoints_cut(&cache->checkpoints, 0);
}

junco_status jn_cache_make_blank(jn_cache *cache, jn_mark mark, junco_error *error)
{
    jn_tokens *tokens = &cache->tokens;
    junco_token *items = jn_grow(tokens->items, &tokens->capacity, mark.length, sizeof *items);
    if (!items) {
        return jn_fail_memory(error, "the conversation's tokens");
    }
    tokens->items = items;
    JN_TRY(jn_sequence_make_blank(cache->sequence, mark, error));
    tokens->count = mark.length;
    return JUNCO_OK;
}

static void copy_blocks(const jn_cache *to, const jn_snapshot *blank, const jn_cache *from,
                        const jn_snapshot *snapshot)
{
    jn_stretch out;
    jn_stretch in;
    for (size_t i = 0; jn_sequence_block(to->sequence, blank, i, &out) &&
                       jn_sequence_block(from->sequence, snapshot, i, &in);
         i++) {
        memcpy(out.data, in.data, in.size_bytes);
    }
}

junco_status jn_cache_copy(jn_cache *to, jn_cache *from, junco_error *error)
{
    if (from->tokens.count == 0) {
        return JUNCO_OK;
    }
    jn_sequence_settle(from->sequence);
    JN_TRY(jn_cache_make_blank(to, jn_sequence_mark(from->sequence, NULL), error));
    memcpy(to->tokens.items, from->tokens.items, from->tokens.count * sizeof *to->tokens.items);
    copy_blocks(to, NULL, from, NULL);
    const jn_snapshot *held[JN_MAX_CHECKPOINTS];
    const size_t n_held = jn_checkpoints_hold(&from->checkpoints, held);
    to->checkpoints.anchor = from->checkpoints.anchor;
    for (size_t i = 0; i < n_held; i++) {
        const jn_snapshot *blank =
            jn_checkpoints_add_blank(&to->checkpoints, jn_sequence_mark(from->sequence, held[i]));
        if (blank) {
            copy_blocks(to, blank, from, held[i]);
        }
    }
    jn_checkpoints_let_go(&from->checkpoints);
    return jn_sequence_copy_logits(to->sequence, from->sequence, error);
}

void jn_cache_rewind(jn_cache *cache, const jn_tokens *prompt, bool needs_logits)
{
    const jn_tokens *held = &cache->tokens;
    jn_sequence_settle(cache->sequence);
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
    jn_checkpoints *list = &cache->checkpoints;
    jn_checkpoints_cut(list, n);
    if (n > 0 && jn_sequence_truncate(cache->sequence, n)) {
        cache->tokens.count = n;
    } else if (list->count > 0) {
        jn_sequence_restore(cache->sequence, list->items[list->count - 1].snapshot);
        cache->tokens.count = jn_checkpoints_latest(list);
    } else {
        jn_cache_clear(cache);
    }
}
