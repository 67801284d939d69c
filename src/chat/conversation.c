#include "chat/conversation.h"

#include "base/error.h"
#include "base/sizes.h"
#include "chat/options.h"
#include "chat/plan.h"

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
    return jn_cache_init(&c->cache, runtime, c->engine->bundle.model, &sequence, error);
}

junco_status junco_conversation_create(junco_conversation **out, junco_engine *engine,
                                       const junco_conversation_options *options,
                                       junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    JN_REQUIRE(engine, error);
    JN_TRY(jn_engine_require_model(engine, error));
    junco_conversation *conversation = calloc(1, sizeof *conversation);
    if (!conversation) {
        return jn_fail_memory(error, "the conversation");
    }
    atomic_init(&conversation->n_users, 1);
    atomic_fetch_add(&engine->n_users, 1);
    conversation->engine = engine;
    const junco_status status = set_up(conversation, options, error);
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

junco_status junco_conversation_add(junco_conversation *conversation, const junco_message *message,
                                    junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_REQUIRE(message, error);
    JN_TRY(jn_conversation_require_idle(conversation, error));
    return jn_history_add(&conversation->history, message, true, error);
}

junco_status junco_conversation_reset(junco_conversation *conversation, junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_TRY(jn_conversation_require_idle(conversation, error));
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

junco_status junco_conversation_prefill(junco_conversation *conversation, const junco_token *tokens,
                                        size_t n_tokens, const junco_prefill_options *options,
                                        junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_TRY(jn_conversation_require_idle(conversation, error));
    junco_prefill_options o;
    junco_prefill_options_init(&o, sizeof o);
    JN_TRY(jn_options_take(&o, sizeof o, options, "junco_prefill_options", error));
    if (n_tokens == 0) {
        return JUNCO_OK;
    }
    JN_REQUIRE(tokens, error);
    const jn_feed feed = {.tokens = tokens,
                          .n_tokens = n_tokens,
                          .n_logits = jn_min(o.n_logits, n_tokens),
                          .on_logits = o.on_logits,
                          .user = o.user,
                          .cancel = &conversation->cancel};
    atomic_store(&conversation->cancel, false);
    conversation->is_busy = true;
    const junco_status status = jn_cache_feed(&conversation->cache, feed, 0, error);
    conversation->is_busy = false;
    return status;
}

junco_status junco_conversation_decode(junco_conversation *conversation, junco_token token,
                                       junco_error *error)
{
    return junco_conversation_prefill(conversation, &token, 1, NULL, error);
}

const float *junco_conversation_logits(const junco_conversation *conversation)
{
    return conversation ? jn_sequence_logits(conversation->cache.sequence) : NULL;
}

const junco_token *junco_conversation_tokens(const junco_conversation *conversation,
                                             size_t *n_tokens)
{
    if (n_tokens) {
        *n_tokens = conversation ? conversation->cache.tokens.count : 0;
    }
    return conversation ? conversation->cache.tokens.items : NULL;
}
