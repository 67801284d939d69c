#include "runtime/sequence_state.h"

#include "base/error.h"
#include "base/sizes.h"
#include "runtime/devices.h"
#include "runtime/pass.h"

#include <stdlib.h>

enum {
    DEFAULT_CHUNK_TOKENS = 256, /* unpacking the weights is then about 2% of a product */
    STREAMED_SPAN_TOKENS = 2048,
};

size_t jn_chunk_tokens(const jn_sequence_options *options)
{
    return jn_min(options->chunk_tokens ? options->chunk_tokens : DEFAULT_CHUNK_TOKENS,
                  options->max_tokens);
}

static jn_run_memory empty_memory(jn_runtime *runtime, const jn_model *model,
                                  const jn_sequence_options *options)
{
    /* A chunk is cached before it attends, and must not overwrite what its first token sees. */
    const size_t ring_tokens = model->attention[JN_SLIDING].shape.window + jn_chunk_tokens(options);
    return (jn_run_memory){.runtime = runtime,
                           .kv_type = options->kv_type,
                           .n_ring_segments = jn_divide_up(ring_tokens, JN_SEGMENT_TOKENS)};
}

jn_run_bytes jn_sequence_bytes(const jn_model *model, const jn_sequence_options *options,
                               size_t n_snapshots)
{
    const jn_run_memory memory = empty_memory(NULL, model, options);
    const size_t n_chunk = jn_chunk_tokens(options);
    jn_run_bytes bytes = jn_run_memory_bytes(
        &memory, model, (jn_run_needs){n_chunk, n_chunk, 1, options->max_tokens});
    bytes.caches += n_snapshots * jn_snapshot_bytes(model, &memory);
    return bytes;
}

uint64_t jn_checkpoint_bytes(const jn_model *model, const jn_sequence_options *options)
{
    const jn_run_memory memory = empty_memory(NULL, model, options);
    return jn_snapshot_bytes(model, &memory);
}

junco_status jn_sequence_create(jn_sequence **out, jn_runtime *runtime, const jn_model *model,
                                const jn_sequence_options *options, junco_error *error)
{
    *out = calloc(1, sizeof **out);
    if (!*out) {
        return jn_fail_memory(error, "the conversation");
    }
    **out = (jn_sequence){.runtime = runtime,
                          .model = model,
                          .max_tokens = options->max_tokens,
                          .chunk_tokens = jn_chunk_tokens(options),
                          .memory = empty_memory(runtime, model, options)};
    return JUNCO_OK;
}

void jn_sequence_destroy(jn_sequence *sequence)
{
    if (sequence) {
        sequence->ahead.n_drafts = sequence->ahead.n_taken = 0;
        jn_sequence_settle(sequence);
        jn_snapshot_destroy(sequence->backup);
        jn_run_memory_free(&sequence->memory);
        free(sequence);
    }
}

size_t jn_sequence_length(const jn_sequence *sequence)
{
    return sequence->length;
}

size_t jn_sequence_span_tokens(const jn_sequence *sequence)
{
    return jn_max(sequence->chunk_tokens,
                  jn_runtime_streams(sequence->runtime) ? STREAMED_SPAN_TOKENS : 0);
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

/* The pass for at most `n` of the feed's tokens after the first `n_done`. */
static jn_pass pass_for(jn_sequence *s, const jn_feed *feed, size_t n_done, size_t n)
{
    const size_t n_unwanted = jn_less(feed->n_tokens - feed->n_logits, n_done);
    /* Layers that borrow a ring come when it holds only what the span's last chunk sees. */
    n = s->model->n_caching_layers < s->model->info.n_layers
            ? jn_min(n, n_unwanted + s->chunk_tokens)
            : n;
    const size_t n_saved = feed->snapshot ? jn_less(feed->n_saved, n_done) : 0;
    n = n_saved ? jn_min(n, n_saved + s->chunk_tokens) : n; /* a ring steps back that far */
    return (jn_pass){
        .runtime = s->runtime,
        .ops = {.model = s->model,
                .memory = &s->memory,
                .n_before = s->length,
                .n_span = n,
                .end = n,
                .route.phase = feed->is_prompt || feed->n_tokens > 1 ? JN_PREFILL : JN_DECODE},
        .n_chunk = s->chunk_tokens,
        .n_wanted = jn_less(n, n_unwanted),
        /* An accelerator's bits may depend on how many tokens come together. */
        .keeps_stream = s->mtp && s->memory.sharer == JN_ON_CPU && !s->runtime->placer.offloader,
        .cancel = feed->cancel,
        .n_saved = n_saved <= n ? n_saved : 0};
}

/* It takes the turn with the devices only if it succeeds. */
static junco_status prepare(jn_sequence *s, jn_pass *pass, const jn_feed *feed, size_t n_done,
                            junco_error *error)
{
    const size_t n = pass->ops.n_span;
    const jn_run_needs needs = {n, jn_min(n, s->chunk_tokens),
                                jn_min(pass->n_wanted, JN_LOGIT_ROWS), s->length + n};
    JN_TRY(jn_run_memory_reserve(&s->memory, s->model, needs, error));
    JN_TRY(jn_sequence_back_up(s, n, error));
    if (pass->n_saved) {
        JN_TRY(jn_snapshot_reserve(s, feed->snapshot, error));
        pass->saved_states = (*feed->snapshot)->states.data;
    }
    JN_TRY(jn_embed(&pass->ops, feed->tokens + n_done,
                    feed->embeddings ? feed->embeddings + n_done : NULL, error));
    jn_set_positions(&pass->ops, s->length);
    return jn_pass_resume(pass, error);
}

static junco_status give_logits(jn_sequence *s, jn_pass *pass, const jn_feed *feed, size_t n_done,
                                junco_error *error)
{
    const size_t n = pass->ops.n_span;
    for (size_t first = n - pass->n_wanted; first < n; first += JN_LOGIT_ROWS) {
        const size_t end = jn_min(first + JN_LOGIT_ROWS, n);
        const size_t n_vocab = s->model->info.n_vocab;
        float *given =
            feed->logits
                ? feed->logits + (n_done + first - (feed->n_tokens - feed->n_logits)) * n_vocab
                : NULL;
        /* A buffer from before the device came is not shared with it. */
        const bool is_seen =
            s->memory.sharer == JN_ON_CPU || s->memory.sharer == feed->logits_sharer;
        float *logits = given && is_seen ? given : s->memory.logits.data;
        s->logits = NULL;
        JN_TRY(jn_pass_head(pass, first, end, logits, error));
        if (given && !is_seen) {
            memcpy(given, logits, (end - first) * n_vocab * sizeof *logits);
        }
        for (size_t t = first; t < end; t++, logits += n_vocab) {
            s->logits = given ? NULL : logits;
            if (feed->on_logits) {
                feed->on_logits(feed->user, n_done + t, logits);
            }
        }
    }
    return JUNCO_OK;
}

/* Takes the longest span that the budget has room for. */
static junco_status run_span(jn_sequence *s, const jn_feed *feed, size_t n_done, junco_error *error)
{
    const size_t length = s->length;
    jn_pass pass =
        pass_for(s, feed, n_done, jn_min(jn_sequence_span_tokens(s), feed->n_tokens - n_done));
    s->logits = NULL;
    junco_status status = prepare(s, &pass, feed, n_done, error);
    while (status == JUNCO_ERR_MEMORY && pass.ops.n_span > s->chunk_tokens) {
        jn_sequence_set_length(s, length, s->reached);
        jn_run_memory_shed(&s->memory, s->model);
        pass = pass_for(s, feed, n_done, jn_max(s->chunk_tokens, pass.ops.n_span / 2));
        status = prepare(s, &pass, feed, n_done, error);
    }
    JN_TRY(status);
    status = jn_pass_layers(&pass, error);
    s->length += pass.ops.n_span;
    s->reached = jn_max(s->reached, s->length);
    if (pass.n_saved) {
        jn_snapshot_finish(s, *feed->snapshot, length + pass.n_saved);
    }
    status = status == JUNCO_OK ? give_logits(s, &pass, feed, n_done, error) : status;
    const junco_status paused = jn_pass_pause(&pass, error);
    status = paused == JUNCO_OK ? status : paused;
    if (status != JUNCO_OK) {
        jn_sequence_roll_back(s, length);
    }
    if (s->mtp) {
        const size_t first = pass.keeps_stream ? 0 : pass.ops.n_span - pass.n_wanted;
        jn_mtp_follow(s->mtp, &s->memory, feed->tokens + n_done, first, pass.ops.n_span);
    }
    s->last_pass = (jn_pass_cost){0, pass.ops.work_seconds};
    if (pass.ops.n_span > 1 && jn_runtime_streams(s->runtime)) {
        jn_run_memory_shed(&s->memory, s->model); /* weights can use the room */
    }
    return status;
}

/* What a failed device has had a hand in cannot be trusted, and a new one cannot see the old pages.
 */
junco_status jn_sequence_follow_devices(jn_sequence *s, junco_error *error)
{
    jn_device_id sharer = JN_ON_CPU;
    const junco_status status =
        jn_runtime_settle(s->runtime, s->model, JN_TEXT_PLACES, &sharer, error);
    if (sharer == s->memory.sharer) {
        return status;
    }
    const bool loses_tokens = s->length > 0;
    jn_sequence_settle(s);
    jn_run_memory_free(&s->memory);
    jn_sequence_set_length(s, 0, 0);
    s->memory.sharer = sharer;
    return status == JUNCO_OK && loses_tokens
               ? jn_fail(error, JUNCO_ERR_PLACEMENT, "the conversation has moved to another device")
               : status;
}

/* What drafting holds is never the reason that memory runs out. */
static junco_status step(jn_sequence *s, const jn_feed *feed, size_t n_done, junco_error *error)
{
    const size_t length = s->length;
    bool is_done = false;
    junco_status status = jn_ahead_feed(s, feed, &is_done, error);
    status = status == JUNCO_OK && !is_done ? run_span(s, feed, n_done, error) : status;
    if (status == JUNCO_ERR_MEMORY && s->length == length && s->drafting_bytes > 0) {
        jn_sequence_settle(s);
        return run_span(s, feed, n_done, error);
    }
    return status;
}

junco_status jn_sequence_feed(jn_sequence *sequence, const jn_feed *feed, junco_error *error)
{
    JN_TRY(jn_sequence_check(sequence, sequence->length, feed->embeddings ? NULL : feed->tokens,
                             feed->n_tokens, error));
    for (const size_t start = sequence->length; sequence->length - start < feed->n_tokens;) {
        const size_t n_done = sequence->length - start;
        if (feed->cancel && atomic_load(feed->cancel)) {
            return jn_fail(error, JUNCO_ERR_CANCELLED, "cancelled after %zu of %zu tokens", n_done,
                           feed->n_tokens);
        }
        JN_TRY(jn_sequence_follow_devices(sequence, error));
        if (jn_runtime_awaits(sequence->runtime)) {
            continue;
        }
        const junco_status status = step(sequence, feed, n_done, error);
        if (status == JUNCO_ERR_PLACEMENT) {
            (void)jn_sequence_follow_devices(sequence, NULL);
        }
        JN_TRY(status);
    }
    return JUNCO_OK;
}
