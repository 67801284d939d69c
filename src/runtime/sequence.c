#include "runtime/sequence.h"

#include "base/error.h"
#include "base/sizes.h"
#include "runtime/chunk.h"

#include <stdlib.h>

enum {
    DEFAULT_CHUNK_TOKENS = 256, /* unpacking the weights is then about 2% of a product */
    LOGIT_ROWS = 32,            /* the most that are held at once */
};

struct jn_sequence {
    jn_runtime *runtime;
    const jn_model *model;
    size_t max_tokens;
    size_t chunk_tokens;
    size_t length;
    size_t reached; /* the greatest length that has left its mark on the ring of sliding caches */
    const float *logits; /* within memory.logits, or NULL */
    jn_run_memory memory;
};

struct jn_snapshot {
    size_t length;
    size_t reached;
    jn_pages states;
    jn_segments ring;
};

junco_status jn_sequence_create(jn_sequence **out, jn_runtime *runtime, const jn_model *model,
                                const jn_sequence_options *options, junco_error *error)
{
    *out = calloc(1, sizeof **out);
    if (!*out) {
        return jn_fail_memory(error, "the conversation");
    }
    const size_t chunk_tokens = jn_min(
        options->chunk_tokens ? options->chunk_tokens : DEFAULT_CHUNK_TOKENS, options->max_tokens);
    /* A chunk is cached before it attends, and must not overwrite what its first token sees. */
    const size_t ring_tokens = model->attention[JN_SLIDING].shape.window + chunk_tokens;
    **out =
        (jn_sequence){.runtime = runtime,
                      .model = model,
                      .max_tokens = options->max_tokens,
                      .chunk_tokens = chunk_tokens,
                      .memory = {.kv_type = options->kv_type,
                                 .n_ring_segments = jn_divide_up(ring_tokens, JN_SEGMENT_TOKENS)}};
    return JUNCO_OK;
}

void jn_sequence_destroy(jn_sequence *sequence)
{
    if (sequence) {
        jn_run_memory_free(&sequence->memory);
        free(sequence);
    }
}

size_t jn_sequence_length(const jn_sequence *sequence)
{
    return sequence->length;
}

size_t jn_sequence_chunk_tokens(const jn_sequence *sequence)
{
    return sequence->chunk_tokens;
}

const float *jn_sequence_logits(const jn_sequence *sequence)
{
    return sequence->logits;
}

junco_status jn_check_ids(const junco_token *tokens, size_t n_tokens, size_t n_vocab,
                          junco_error *error)
{
    for (size_t i = 0; i < n_tokens; i++) {
        if (tokens[i] < 0 || (size_t)tokens[i] >= n_vocab) {
            return jn_fail(error, JUNCO_ERR_ARGUMENT,
                           "token id %d is outside the vocabulary; use ids from 0 to %zu",
                           (int)tokens[i], n_vocab - 1);
        }
    }
    return JUNCO_OK;
}

junco_status jn_sequence_check(const jn_sequence *sequence, size_t n_before,
                               const junco_token *tokens, size_t n_tokens, junco_error *error)
{
    if (n_tokens > sequence->max_tokens - n_before) {
        return jn_fail(error, JUNCO_ERR_CONTEXT_FULL,
                       "%zu tokens do not fit a context of %zu; shorten the text, start afresh "
                       "or use a larger context",
                       n_before + n_tokens, sequence->max_tokens);
    }
    return tokens ? jn_check_ids(tokens, n_tokens, sequence->model->info.n_vocab, error) : JUNCO_OK;
}

/* Once a token has filled the last cache, it matters only to its own logits. So all but the
 * `n_wanted` last tokens stop there, which skips most of Gemma 4's weights. */
static void run_layers(jn_ops *ops, size_t n_wanted)
{
    const jn_model *model = ops->model;
    const jn_layer *layer = model->layers;
    for (; layer + 1 < model->layers + model->n_caching_layers; layer++) {
        jn_run_layer(ops, layer);
    }
    ops->end = ops->n_span - n_wanted;
    if (ops->end > 0) {
        layer->mixer.run(ops, layer->mixer.weights, JN_STAGE_CACHE);
    }
    ops->first = ops->end;
    ops->end = ops->n_span;
    for (; n_wanted > 0 && layer < model->layers + model->info.n_layers; layer++) {
        jn_run_layer(ops, layer);
    }
}

/* Everything that can fail comes before the caches change. */
static junco_status run_chunk(jn_sequence *s, jn_ops *ops, const jn_feed *feed, size_t n_done,
                              size_t n_wanted, junco_error *error)
{
    const size_t n = ops->n_span;
    const jn_run_needs needs = {n, n, jn_min(n_wanted, LOGIT_ROWS), s->length + n};
    s->logits = NULL;
    if (!jn_run_memory_reserve(&s->memory, s->model, needs)) {
        return jn_fail_memory(error, "the conversation's cache");
    }
    JN_TRY(jn_embed(ops, feed->tokens + n_done, feed->embeddings ? feed->embeddings + n_done : NULL,
                    error));
    jn_set_positions(ops, s->length);
    JN_TRY(jn_runtime_begin(s->runtime, ops, error));
    run_layers(ops, n_wanted);
    jn_runtime_release(s->runtime);
    s->length += n;
    s->reached = jn_max(s->reached, s->length);
    return JUNCO_OK;
}

static void give_logits(jn_sequence *s, jn_ops *ops, const jn_feed *feed, size_t n_done)
{
    const size_t n_tokens = ops->end;
    for (; ops->first < n_tokens; ops->first = ops->end) {
        ops->end = jn_min(ops->first + LOGIT_ROWS, n_tokens);
        float *logits = s->memory.logits.data;
        (void)jn_runtime_acquire(s->runtime);
        jn_head(ops, logits);
        jn_runtime_release(s->runtime);
        for (size_t t = ops->first; t < ops->end; t++, logits += s->model->info.n_vocab) {
            s->logits = logits;
            if (feed->on_logits) {
                feed->on_logits(feed->user, n_done + t, logits);
            }
        }
    }
}

junco_status jn_sequence_feed(jn_sequence *sequence, const jn_feed *feed, junco_error *error)
{
    JN_TRY(jn_sequence_check(sequence, sequence->length, feed->embeddings ? NULL : feed->tokens,
                             feed->n_tokens, error));
    for (size_t n_done = 0; n_done < feed->n_tokens;) {
        if (feed->cancel && atomic_load(feed->cancel)) {
            return jn_fail(error, JUNCO_ERR_CANCELLED, "cancelled after %zu of %zu tokens", n_done,
                           feed->n_tokens);
        }
        const size_t n = jn_min(sequence->chunk_tokens, feed->n_tokens - n_done);
        const size_t n_later = feed->n_tokens - n_done - n;
        const size_t n_wanted = feed->n_logits > n_later ? jn_min(n, feed->n_logits - n_later) : 0;
        jn_ops ops = {.model = sequence->model,
                      .memory = &sequence->memory,
                      .n_before = sequence->length,
                      .n_span = n,
                      .end = n};
        JN_TRY(run_chunk(sequence, &ops, feed, n_done, n_wanted, error));
        give_logits(sequence, &ops, feed, n_done);
        n_done += n;
    }
    return JUNCO_OK;
}

static void set_length(jn_sequence *sequence, size_t n_tokens, size_t reached)
{
    sequence->length = n_tokens;
    sequence->reached = reached;
    sequence->logits = NULL;
    jn_segments_trim(&sequence->memory.segments[JN_FULL],
                     jn_divide_up(n_tokens + 1, JN_SEGMENT_TOKENS));
}

/* Whether the ring still has all that a token at `position` would see. */
static bool ring_holds(const jn_sequence *sequence, size_t position)
{
    const size_t window = sequence->model->attention[JN_SLIDING].shape.window;
    const size_t room = sequence->memory.n_ring_segments * JN_SEGMENT_TOKENS;
    return window == 0 || sequence->reached <= room ||
           sequence->reached + window <= position + 1 + room;
}

bool jn_sequence_truncate(jn_sequence *sequence, size_t n_tokens)
{
    if (n_tokens >= sequence->length) {
        return n_tokens == sequence->length;
    }
    const jn_pages *states = &sequence->memory.states;
    if (n_tokens > 0 && (states->data || !ring_holds(sequence, n_tokens))) {
        return false;
    }
    if (states->data) {
        memset(states->data, 0, states->size_bytes);
    }
    set_length(sequence, n_tokens, n_tokens ? sequence->reached : 0);
    return true;
}

static void copy_pages(const jn_pages *to, const jn_pages *from)
{
    if (from->data) {
        jn_pages_expect_dense(to);
        memcpy(to->data, from->data, from->size_bytes);
    }
}

static void copy_segments(const jn_segments *to, const jn_segments *from)
{
    for (size_t i = 0; i < from->count; i++) {
        copy_pages(&to->items[i], &from->items[i]);
    }
}

junco_status jn_sequence_snapshot(const jn_sequence *sequence, jn_snapshot **snapshot,
                                  junco_error *error)
{
    const jn_pages *states = &sequence->memory.states;
    const jn_segments *ring = &sequence->memory.segments[JN_SLIDING];
    jn_snapshot *copy = *snapshot = *snapshot ? *snapshot : calloc(1, sizeof *copy);
    if (!copy || !jn_pages_reserve(&copy->states, states->size_bytes, 1) ||
        !jn_segments_reserve(&copy->ring, ring->count, ring->count ? ring->items->size_bytes : 0)) {
        return jn_fail_memory(error, "a copy of the conversation's state");
    }
    copy_pages(&copy->states, states);
    copy_segments(&copy->ring, ring);
    copy->length = sequence->length;
    copy->reached = sequence->reached;
    return JUNCO_OK;
}

void jn_sequence_restore(jn_sequence *sequence, const jn_snapshot *snapshot)
{
    if (snapshot->length == 0) {
        (void)jn_sequence_truncate(sequence, 0);
        return;
    }
    copy_pages(&sequence->memory.states, &snapshot->states);
    copy_segments(&sequence->memory.segments[JN_SLIDING], &snapshot->ring);
    set_length(sequence, snapshot->length, snapshot->reached);
}

void jn_snapshot_destroy(jn_snapshot *snapshot)
{
    if (snapshot) {
        jn_pages_free(&snapshot->states);
        jn_segments_free(&snapshot->ring);
        free(snapshot);
    }
}
