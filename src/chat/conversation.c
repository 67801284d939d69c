#include "chat/conversation.h"

#include "base/error.h"
#include "base/sizes.h"
#include "chat/buffer.h"
#include "chat/options.h"
#include "chat/plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { LEAST_DEFAULT_CONTEXT_TOKENS = 512 };

static junco_status set_up(junco_conversation *c, const junco_conversation_options *given,
                           junco_error *error)
{
    junco_conversation_options o;
    jn_sequence_options sequence;
    jn_runtime *runtime = c->engine->runtime;
    JN_TRY(jn_conversation_settings(c->engine, given, &o, &sequence, error));
    const uint64_t limit = jn_runtime_firm_limit(runtime);
    const bool may_shrink = o.context_tokens == 0;
    while (may_shrink && sequence.max_tokens > LEAST_DEFAULT_CONTEXT_TOKENS &&
           jn_plan_check(c->engine, limit, &o, NULL) != JUNCO_OK) {
        o.context_tokens = sequence.max_tokens /= 2;
    }
    JN_TRY(jn_plan_check(c->engine, limit, &o, error));
    JN_TRY(jn_runtime_claim(runtime, &c->claimed_bytes,
                            jn_conversation_overhead(c->engine, &sequence), error));
    c->history.runtime = runtime;
    c->history.encoders = c->engine->encoders;
    c->history.embedding_length = c->engine->bundle.info.embedding_length;
    if (o.system_prompt) {
        JN_TRY(jn_history_add_text(&c->history, JUNCO_ROLE_SYSTEM, o.system_prompt,
                                   strlen(o.system_prompt), error));
    }
    c->n_kept = c->history.count;
    c->single_turn = o.flags & JUNCO_CONVERSATION_SINGLE_TURN;
    c->options = o;
    c->options.context_tokens = sequence.max_tokens;
    c->options.system_prompt = NULL;
    return jn_cache_init(&c->cache, runtime, c->engine->bundle.model, &sequence,
                         c->single_turn ? NULL : &c->engine->bundle.markers, error);
}

junco_status junco_conversation_create(junco_conversation **out, junco_engine *engine,
                                       const junco_conversation_options *options,
                                       junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    JN_REQUIRE(engine, error);
    JN_TRY(engine->litertlm ? JUNCO_OK : jn_engine_require_model(engine, error));
    junco_conversation *conversation = calloc(1, sizeof *conversation);
    if (!conversation) {
        return jn_fail_memory(error, "the conversation");
    }
    atomic_init(&conversation->n_users, 1);
    atomic_fetch_add(&engine->n_users, 1);
    conversation->engine = engine;
    const junco_status status =
        engine->litertlm
            ? jn_lm_chat_create(&conversation->litertlm, engine->litertlm, options, error)
            : set_up(conversation, options, error);
    if (status != JUNCO_OK) {
        junco_conversation_close(conversation);
        return status;
    }
    *out = conversation;
    return JUNCO_OK;
}

void junco_conversation_close(junco_conversation *conversation)
{
    if (conversation && atomic_fetch_sub(&conversation->n_users, 1) == 1) {
        jn_lm_chat_close(conversation->litertlm);
        jn_cache_free(&conversation->cache);
        jn_history_free(&conversation->history);
        jn_runtime_yield(conversation->engine->runtime, &conversation->claimed_bytes, 0);
        junco_engine_close(conversation->engine);
        free(conversation);
    }
}

junco_status jn_conversation_require_idle(const junco_conversation *conversation,
                                          junco_error *error)
{
    return conversation->is_busy
               ? jn_fail(error, JUNCO_ERR_ARGUMENT,
                         "the conversation is busy; close its reply, or let its prefill end")
               : JUNCO_OK;
}

junco_status jn_conversation_require_own(const junco_conversation *conversation, const char *done,
                                         junco_error *error)
{
    return conversation->litertlm
               ? jn_fail(
                     error, JUNCO_ERR_UNSUPPORTED,
                     "a conversation with a .litertlm model cannot be %s, since LiteRT-LM holds "
                     "its cache; use a GGUF file of the model",
                     done)
               : jn_conversation_require_idle(conversation, error);
}

junco_status junco_conversation_add(junco_conversation *conversation, const junco_message *message,
                                    junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_REQUIRE(message, error);
    JN_TRY(jn_conversation_require_idle(conversation, error));
    return conversation->litertlm ? jn_lm_chat_add(conversation->litertlm, message, error)
                                  : jn_history_add(&conversation->history, message, true, error);
}

junco_status junco_conversation_reset(junco_conversation *conversation, junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_TRY(jn_conversation_require_idle(conversation, error));
    if (conversation->litertlm) {
        jn_lm_chat_truncate(conversation->litertlm, conversation->litertlm->n_kept);
        return JUNCO_OK;
    }
    jn_history_truncate(&conversation->history, conversation->n_kept);
    jn_history_tidy(&conversation->history);
    jn_cache_clear(&conversation->cache);
    return JUNCO_OK;
}

void junco_conversation_cancel(junco_conversation *conversation)
{
    if (conversation) {
        atomic_store(&conversation->cancel, true);
    }
}

static junco_status use_buffer(const junco_engine *engine, const junco_buffer *buffer,
                               jn_feed *feed, junco_error *error)
{
    const uint64_t size = (uint64_t)feed->n_logits * engine->bundle.info.n_vocab * sizeof(float);
    if (buffer->engine_serial != engine->serial || buffer->size_bytes < size) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "the logits' buffer is too small or another engine's; make one of %" PRIu64
                       " bytes with this engine",
                       size);
    }
    feed->logits = buffer->pages.data;
    feed->logits_sharer = buffer->sharer;
    return JUNCO_OK;
}

/* Gives each token's row, for the caller to free even after a failure. */
static junco_status find_rows(const float ***out, const junco_model_info *model,
                              const jn_feed *feed, const float *embeddings, junco_error *error)
{
    *out = calloc(feed->n_tokens, sizeof **out);
    if (!*out) {
        return jn_fail_memory(error, "the embeddings");
    }
    for (size_t i = 0; i < feed->n_tokens; i++) {
        const float *row = (*out)[i] = embeddings + i * model->embedding_length;
        const bool is_embedding = feed->tokens[i] == JUNCO_TOKEN_EMBEDDING;
        JN_TRY(jn_check_ids(feed->tokens + i, !is_embedding, model->n_vocab, error));
        for (size_t j = 0; is_embedding && j < model->embedding_length; j++) {
            if (!isfinite(row[j])) {
                return jn_fail(error, JUNCO_ERR_ARGUMENT,
                               "embedding %zu has a value that is not finite; check the buffer", i);
            }
        }
    }
    return JUNCO_OK;
}

static junco_status run_feed(junco_conversation *conversation, jn_feed feed, junco_error *error)
{
    feed.cancel = &conversation->cancel;
    atomic_store(&conversation->cancel, false);
    conversation->is_busy = true;
    const junco_status status = jn_cache_feed(&conversation->cache, feed, 0, error);
    conversation->is_busy = false;
    jn_engine_log_placement(conversation->engine);
    return status;
}

junco_status junco_conversation_prefill(junco_conversation *conversation, const junco_token *tokens,
                                        size_t n_tokens, const junco_prefill_options *options,
                                        junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_TRY(jn_conversation_require_idle(conversation, error));
    JN_TRY(jn_engine_require_model(conversation->engine, error));
    junco_prefill_options o;
    junco_prefill_options_init(&o, sizeof o);
    JN_TRY(jn_options_take(&o, sizeof o, options, "junco_prefill_options", error));
    if (n_tokens == 0) {
        return JUNCO_OK;
    }
    JN_REQUIRE(tokens, error);
    jn_feed feed = {.tokens = tokens,
                    .n_tokens = n_tokens,
                    .n_logits = jn_min(o.n_logits, n_tokens),
                    .on_logits = o.on_logits,
                    .user = o.user};
    junco_engine *engine = conversation->engine;
    JN_TRY(jn_sequence_check(conversation->cache.sequence, conversation->cache.tokens.count, NULL,
                             n_tokens, error));
    JN_TRY(o.logits ? use_buffer(engine, o.logits, &feed, error) : JUNCO_OK);
    const float **rows = NULL;
    junco_status status = o.embeddings
                              ? find_rows(&rows, &engine->bundle.info, &feed, o.embeddings, error)
                              : JUNCO_OK;
    feed.embeddings = rows;
    status = status == JUNCO_OK ? run_feed(conversation, feed, error) : status;
    free(rows);
    return status;
}

junco_status junco_conversation_decode(junco_conversation *conversation, junco_token token,
                                       junco_error *error)
{
    return junco_conversation_prefill(conversation, &token, 1, NULL, error);
}

junco_status junco_conversation_decode_ahead(junco_conversation *conversation, junco_token token,
                                             const junco_token *drafts, size_t n_drafts,
                                             size_t *n_tried, junco_error *error)
{
    size_t ignored = 0;
    n_tried = n_tried ? n_tried : &ignored;
    *n_tried = 0;
    JN_REQUIRE(conversation, error);
    JN_TRY(jn_conversation_require_idle(conversation, error));
    JN_TRY(jn_engine_require_model(conversation->engine, error));
    if (n_drafts > JUNCO_MAX_DRAFT_TOKENS) {
        return jn_fail(error, JUNCO_ERR_LIMIT,
                       "a pass tries at most %d drafts, not %zu; give fewer",
                       JUNCO_MAX_DRAFT_TOKENS, n_drafts);
    }
    if (n_drafts > 0) {
        JN_REQUIRE(drafts, error);
    }
    JN_TRY(jn_check_ids(drafts, n_drafts, conversation->engine->bundle.info.n_vocab, error));
    const jn_feed feed = {
        .tokens = &token, .n_tokens = 1, .n_logits = 1, .drafts = drafts, .n_drafts = n_drafts};
    JN_TRY(run_feed(conversation, feed, error));
    *n_tried = jn_sequence_last_pass(conversation->cache.sequence).n_drafts;
    return JUNCO_OK;
}

const float *junco_conversation_logits(const junco_conversation *conversation)
{
    return conversation && !conversation->litertlm
               ? jn_sequence_logits(conversation->cache.sequence)
               : NULL;
}

const junco_token *junco_conversation_tokens(const junco_conversation *conversation,
                                             size_t *n_tokens)
{
    if (n_tokens) {
        *n_tokens = conversation ? conversation->cache.tokens.count : 0;
    }
    return conversation ? conversation->cache.tokens.items : NULL;
}
