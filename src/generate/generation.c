#include "generate/generation.h"

#include "base/error.h"
#include "platform/clock.h"

#include <stdlib.h>

void jn_generation_begin(jn_generation *generation)
{
    generation->cache->embeddings = generation->prompt.embeddings;
    jn_cache_rewind(generation->cache, &generation->prompt.tokens, !generation->is_partial);
    generation->stats.n_prompt_tokens = generation->prompt.tokens.count;
    generation->stats.n_cached_tokens = generation->cache->tokens.count;
}

void jn_generation_free(jn_generation *generation)
{
    if (generation->cache) {
        jn_sequence_settle(generation->cache->sequence);
        generation->cache->embeddings = NULL;
    }
    free(generation->prompt.tokens.items);
    free(generation->prompt.embeddings);
    free(generation->prompt.media);
    jn_sampler_destroy(generation->sampler);
    jn_constraint_destroy(generation->constraint);
    jn_output_free(&generation->output);
    jn_calls_free(&generation->calls);
}

static junco_status finish(jn_generation *g, junco_finish reason, junco_error *error)
{
    if (!jn_output_flush(&g->output)) {
        return jn_fail_memory(error, "the reply");
    }
    const bool has_called = reason == JUNCO_FINISH_END_OF_TURN && g->calls.count > 0;
    g->finish = g->output.stops.found ? JUNCO_FINISH_STOP_STRING
                : has_called          ? JUNCO_FINISH_TOOL_CALLS
                                      : reason;
    return JUNCO_OK;
}

static jn_medium *next_to_encode(jn_generation *g)
{
    for (; g->n_encoded < g->prompt.n_media; g->n_encoded++) {
        jn_medium *medium = g->prompt.media[g->n_encoded];
        if (medium->progress.n_tokens < medium->n_tokens) {
            return medium;
        }
    }
    return NULL;
}

static junco_status encode(jn_generation *g, jn_medium *medium, junco_error *error)
{
    const double start = jn_clock_seconds();
    const size_t n_before = medium->progress.n_tokens;
    JN_TRY(jn_medium_encode(medium, g->encoders, g->runtime, g->cancel, error));

    const double seconds = jn_clock_seconds() - start;
    const bool is_image = medium->encoder == JUNCO_ENCODER_VISION;
    *(is_image ? &g->stats.n_image_tokens : &g->stats.n_audio_tokens) +=
        medium->n_tokens - n_before;
    *(is_image ? &g->stats.image_seconds : &g->stats.audio_seconds) += seconds;
    g->stats.first_token_seconds += seconds;
    g->event.kind = JUNCO_EVENT_ENCODE;
    return JUNCO_OK;
}

/* Reads the prompt's next chunk or span. */
static junco_status read_chunk(jn_generation *g, junco_error *error)
{
    const double start = jn_clock_seconds();
    const size_t n_read = g->cache->tokens.count;
    /* A clip that is still growing will need its encoder again at once. */
    if (!g->is_partial && jn_runtime_streams(g->runtime)) {
        jn_encoders_release(g->encoders, UINT32_MAX);
    }
    const size_t n_left = g->prompt.tokens.count - n_read;
    const size_t n_chunk = jn_sequence_span_tokens(g->cache->sequence);
    const size_t n = n_left < n_chunk ? n_left : n_chunk;
    if (g->max_tokens > 2) { /* the first draft is of the second token, and the last is never fed */
        jn_drafter_prepare(&g->drafter, g->cache, n_left - n);
    }
    const jn_feed feed = {.tokens = g->prompt.tokens.items + n_read,
                          .embeddings = g->prompt.embeddings ? g->prompt.embeddings + n_read : NULL,
                          .n_tokens = n,
                          .n_logits = !g->is_partial && n_read + n == g->prompt.tokens.count,
                          .is_prompt = true,
                          .cancel = g->cancel};
    JN_TRY(jn_cache_feed(g->cache, feed, g->n_to_save, error));

    const double seconds = jn_clock_seconds() - start;
    g->stats.n_prefilled_tokens += n;
    g->stats.prefill_seconds += seconds;
    g->stats.first_token_seconds += seconds;
    g->event.kind = JUNCO_EVENT_PREFILL;
    return JUNCO_OK;
}

static junco_status feed_latest(jn_generation *g, junco_error *error)
{
    jn_sequence *sequence = g->cache->sequence;
    const bool was_tried = jn_sequence_has_tried(sequence, g->latest);
    junco_token drafts[JUNCO_MAX_DRAFT_TOKENS];
    jn_feed feed = {
        .tokens = &g->latest, .n_tokens = 1, .n_logits = 1, .cancel = g->cancel, .drafts = drafts};
    const size_t n_most = was_tried ? 0 : g->max_tokens - g->stats.n_generated_tokens - 1;
    const size_t n_drafts = jn_drafter_draft(&g->drafter, g->cache, g->latest, n_most, drafts);
    while (feed.n_drafts < n_drafts &&
           (g->ignore_eos || !jn_markers_end_turn(g->output.markers, drafts[feed.n_drafts]))) {
        feed.n_drafts++;
    }
    JN_TRY(jn_cache_feed(g->cache, feed, 0, error));
    const jn_pass_cost pass = jn_sequence_last_pass(sequence);
    if (was_tried) {
        jn_odds_accept(g->drafter.odds);
    } else if (g->drafter.odds) {
        jn_odds_time_pass(g->drafter.odds, pass.n_drafts, pass.seconds);
    }
    g->stats.n_drafted_tokens += pass.n_drafts;
    g->stats.n_accepted_tokens += was_tried;
    return JUNCO_OK;
}

/* Feeds the latest token only now, so that it was given out first and the last is never fed. */
static junco_status choose_token(jn_generation *g, junco_error *error)
{
    const double start = jn_clock_seconds();
    const bool is_first = g->stats.n_generated_tokens == 0;
    JN_TRY(is_first ? JUNCO_OK : feed_latest(g, error));
    const float *logits = jn_sequence_logits(g->cache->sequence);
    jn_profile *profile = jn_runtime_profile(g->runtime);
    const double sampling_start = jn_profile_now(profile);
    if (g->constraint) {
        JN_TRY(jn_constraint_pick(g->constraint, g->sampler, logits, &g->latest, error));
    } else {
        g->latest = jn_sampler_pick(g->sampler, logits);
    }
    jn_sampler_accept(g->sampler, g->latest);
    jn_profile_add(profile, sampling_start, JN_DECODE, "sampling");
    const bool ends_turn = !g->ignore_eos && jn_markers_end_turn(g->output.markers, g->latest);
    if (!ends_turn && !(g->constraint ? jn_constraint_push(g->constraint, g->latest, &g->calls)
                                      : jn_output_push(&g->output, g->latest))) {
        return jn_fail_memory(error, "the reply");
    }

    *(is_first ? &g->stats.first_token_seconds : &g->stats.decode_seconds) +=
        jn_clock_seconds() - start;
    g->stats.n_generated_tokens++;
    g->event.kind = JUNCO_EVENT_TOKEN;
    g->event.token = g->latest;
    g->event.logits = logits;
    return ends_turn || (g->ends_at_call && g->calls.count > 0)
               ? finish(g, JUNCO_FINISH_END_OF_TURN, error)
               : JUNCO_OK;
}

static junco_finish reason_to_stop(const jn_generation *g)
{
    const size_t n_read = g->cache->tokens.count;
    const size_t n_generated = g->stats.n_generated_tokens;
    if (g->output.stops.found) {
        return JUNCO_FINISH_STOP_STRING;
    }
    if (n_read >= g->prompt.tokens.count && n_generated == g->max_tokens) {
        return JUNCO_FINISH_MAX_TOKENS;
    }
    if (n_generated > 0 && n_read == g->cache->max_tokens) {
        return JUNCO_FINISH_CONTEXT_FULL;
    }
    return atomic_load(g->cancel) ? JUNCO_FINISH_CANCELLED : JUNCO_FINISH_NONE;
}

/* Makes an ENCODE, PREFILL or TOKEN event, or else finishes the reply. */
static junco_status advance(jn_generation *g, junco_error *error)
{
    const junco_finish reason = reason_to_stop(g);
    if (reason != JUNCO_FINISH_NONE) {
        return finish(g, reason, error);
    }
    jn_medium *medium = next_to_encode(g);
    const junco_status status = medium ? encode(g, medium, error)
                                : g->cache->tokens.count < g->prompt.tokens.count
                                    ? read_chunk(g, error)
                                    : choose_token(g, error);
    return status == JUNCO_ERR_CANCELLED ? finish(g, JUNCO_FINISH_CANCELLED, error) : status;
}

static bool give(jn_generation *g, junco_event_kind kind, const jn_bytes *text, size_t *n_given)
{
    if (*n_given == text->count) {
        return false;
    }
    g->event.kind = kind;
    g->event.text = text->items + *n_given;
    g->event.text_size = text->count - *n_given;
    *n_given = text->count;
    return true;
}

static bool give_call(jn_generation *g)
{
    if (g->n_calls_given == g->calls.count) {
        return false;
    }
    const junco_tool_call *call = &g->calls.items[g->n_calls_given++];
    g->event.kind = JUNCO_EVENT_TOOL_CALL;
    g->event.tool_name = call->name;
    g->event.text = call->arguments;
    g->event.text_size = strlen(call->arguments);
    return true;
}

junco_status jn_generation_next(jn_generation *generation, junco_error *error)
{
    jn_generation *g = generation;
    g->event = (junco_event){
        .kind = JUNCO_EVENT_END, .token = JN_NO_TOKEN, .text = "", .stats = &g->stats};
    while (g->event.kind == JUNCO_EVENT_END &&
           !give(g, JUNCO_EVENT_THOUGHT, &g->output.thought, &g->n_thought_given) &&
           !give(g, JUNCO_EVENT_TEXT, &g->output.answer, &g->n_answer_given) && !give_call(g)) {
        if (g->finish != JUNCO_FINISH_NONE) {
            jn_sequence_settle(g->cache->sequence);
            g->stats.finish = g->finish;
            break;
        }
        JN_TRY(advance(g, error));
    }
    return JUNCO_OK;
}
