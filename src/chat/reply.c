#include "chat/conversation.h"

#include "base/error.h"
#include "base/sizes.h"
#include "chat/fitting.h"
#include "chat/litertlm/reply.h"
#include "chat/options.h"
#include "chat/prompt.h"
#include "chat/sampling.h"
#include "generate/generation.h"
#include "platform/clock.h"
#include "text/json.h"

#include <stdlib.h>

struct junco_reply {
    junco_conversation *conversation;
    jn_generation generation;
    jn_lm_reply *litertlm; /* in its place */
    jn_grammar grammar;
    uint64_t claimed_bytes; /* for that and its constraint */
    /* The history's length before this reply. A chat's message and a place for its answer are added
     * at the start, so that closing needs no memory. */
    size_t n_messages;
    bool is_chat;
    junco_error failure;
};

/* Tokens to continue, or else a chat with the message, if it has one. */
typedef struct request {
    const junco_token *tokens;
    size_t n_tokens;
    const junco_message *message;
    bool is_partial; /* the message is still being made */
} request;

/* Under 2^53, so that it survives JSON and JavaScript. */
static uint64_t random_seed(const void *address)
{
    const uint64_t noise = (uint64_t)(jn_clock_seconds() * 1e9) ^ (uint64_t)(uintptr_t)address
                                                                      << 16;
    return noise * UINT64_C(0x9E3779B97F4A7C15) >> 11;
}

static junco_status build_chat_prompt(junco_reply *reply, const request *asked,
                                      const junco_reply_options *o, jn_prompt_end *end,
                                      junco_error *error)
{
    junco_conversation *c = reply->conversation;
    if (asked->message) {
        JN_TRY(jn_history_add(&c->history, asked->message, !asked->is_partial, error));
    }
    const jn_prompt_request wanted = {.thinking = o->thinking,
                                      .tools = reply->grammar.tools ? &reply->grammar.declarations
                                                                    : NULL,
                                      .tools_bytes = o->tools ? strlen(o->tools) : 0};
    JN_TRY(jn_conversation_prompt(c, wanted, &reply->generation, end, error));
    return jn_history_add_text(&c->history, JUNCO_ROLE_ASSISTANT, "", 0, error);
}

/* What follows the last medium's tokens may yet change. */
static void stop_after_media(jn_generation *g)
{
    jn_tokens *tokens = &g->prompt.tokens;
    while (tokens->count > 1 && tokens->items[tokens->count - 1] >= 0) {
        tokens->count--;
    }
    g->is_partial = true;
    g->max_tokens = 0;
    g->n_to_save = 0;
}

static junco_status compile_grammar(junco_reply *reply, const junco_reply_options *o,
                                    junco_error *error)
{
    const junco_engine *engine = reply->conversation->engine;
    jn_grammar *grammar = &reply->grammar;
    if (!o->schema && !o->tools) {
        return jn_grammar_compile(grammar, o, JN_SYNTAX_NONE, error);
    }
    if (reply->conversation->litertlm) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "junco passes no tools or schema to a .litertlm model; use a GGUF file of "
                       "the model");
    }
    if (o->tools && !reply->is_chat) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "tools are declared by the chat template; send a message instead of tokens");
    }
    if (o->flags & JUNCO_REPLY_IGNORE_EOS) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "nothing can follow a schema's value or a call; do not ignore the end of "
                       "the turn");
    }
    const size_t size = (o->schema ? strlen(o->schema) : 0) + (o->tools ? strlen(o->tools) : 0);
    const size_t reading_bytes =
        jn_min(size, JN_MAX_GRAMMAR_BYTES / JN_JSON_BYTES_PER_BYTE) * JN_JSON_BYTES_PER_BYTE;
    JN_TRY(jn_runtime_claim(engine->runtime, &reply->claimed_bytes, reading_bytes, error));
    JN_TRY(jn_grammar_compile(grammar, o, engine->bundle.call_syntax, error));
    return jn_runtime_claim(
        engine->runtime, &reply->claimed_bytes,
        grammar->arena.size_bytes + jn_constraint_bytes(engine->bundle.info.n_vocab), error);
}

/* The output has begun. Gemma 4, whose thoughts have a header, thinks only when asked to. */
static junco_status constrain(junco_reply *reply, const junco_reply_options *o, junco_error *error)
{
    const jn_bundle *bundle = &reply->conversation->engine->bundle;
    jn_generation *g = &reply->generation;
    if (!reply->grammar.answer && !reply->grammar.tools) {
        return JUNCO_OK;
    }
    const bool may_think =
        o->thinking == JUNCO_THINKING_ON ||
        (o->thinking == JUNCO_THINKING_DEFAULT && bundle->markers.thought_header.size == 0);
    g->ends_at_call = o->flags & JUNCO_REPLY_ONE_TOOL_CALL;
    const jn_lexicon *lexicon = NULL;
    JN_TRY(jn_engine_lexicon(reply->conversation->engine, &lexicon, error));
    return jn_constraint_create(&g->constraint, &reply->grammar, lexicon, &g->output, may_think,
                                error);
}

static junco_status set_up(junco_reply *reply, const request *asked,
                           const junco_reply_options *given, junco_error *error)
{
    const double start = jn_clock_seconds();
    junco_conversation *c = reply->conversation;
    const jn_bundle *bundle = &c->engine->bundle;
    jn_generation *g = &reply->generation;
    junco_reply_options o;
    junco_reply_options_init(&o, sizeof o);
    JN_TRY(jn_options_take(&o, sizeof o, given, "junco_reply_options", error));
    JN_TRY(jn_flags_check(o.flags, JUNCO_REPLY_IGNORE_EOS | JUNCO_REPLY_ONE_TOOL_CALL, error));
    if ((unsigned)o.thinking > JUNCO_THINKING_ON) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "%d is not a JUNCO_THINKING_ value",
                       (int)o.thinking);
    }
    JN_TRY(compile_grammar(reply, &o, error));
    if (c->litertlm) {
        return jn_lm_reply_create(&reply->litertlm, c->litertlm, bundle, asked->message, &o,
                                  random_seed(reply), error);
    }
    JN_TRY(jn_stops_init(&g->output.stops, o.stop_strings, o.n_stop_strings, error));

    g->max_tokens = o.max_tokens;
    jn_prompt_end end = {.after_thought = true};
    if (reply->is_chat) {
        JN_TRY(build_chat_prompt(reply, asked, &o, &end, error));
        JN_TRY(jn_sequence_check(c->cache.sequence, 0, NULL, g->prompt.tokens.count, error));
    } else {
        JN_TRY(jn_sequence_check(c->cache.sequence, 0, asked->tokens, asked->n_tokens, error));
        if (!jn_tokens_append(&g->prompt.tokens, asked->tokens, asked->n_tokens)) {
            return jn_fail_memory(error, "the prompt");
        }
    }
    /* A model with a switch that the prompt has not turned off opens its thought itself. */
    const bool thinks = end.in_thought || (bundle->info.can_think && bundle->has_thinking_switch &&
                                           !end.after_thought);
    jn_sampling sampling;
    JN_TRY(jn_sampling_choose(bundle, &o, thinks, &sampling, error));
    g->stats.seed = o.seed == JUNCO_SEED_RANDOM ? random_seed(reply) : o.seed;
    JN_TRY(jn_sampler_create(&g->sampler, bundle->info.n_vocab, &sampling, g->stats.seed, error));

    g->cache = &c->cache;
    g->runtime = c->engine->runtime;
    g->encoders = c->engine->encoders;
    g->cancel = &c->cancel;
    g->drafter.odds = c->options.flags & JUNCO_CONVERSATION_NO_SPECULATION ? NULL : &c->odds;
    g->ignore_eos = o.flags & JUNCO_REPLY_IGNORE_EOS;
    g->n_to_save = c->cache.forgets && !c->single_turn ? end.n_stable : 0;
    if (asked->is_partial) {
        stop_after_media(g);
    }
    g->output.tokenizer = bundle->tokenizer;
    g->output.markers = &bundle->markers;
    jn_output_begin(&g->output, end.in_thought
                                    ? JN_SECTION_THOUGHT
                                    : (end.after_thought ? JN_SECTION_ANSWER : JN_SECTION_OPENING));
    JN_TRY(constrain(reply, &o, error));
    jn_generation_begin(g);
    g->stats.first_token_seconds = jn_clock_seconds() - start;
    return JUNCO_OK;
}

static junco_status start(junco_reply **out, junco_conversation *conversation, const request *asked,
                          const junco_reply_options *options, junco_error *error)
{
    JN_TRY(jn_conversation_require_idle(conversation, error));
    junco_reply *reply = calloc(1, sizeof *reply);
    if (!reply) {
        return jn_fail_memory(error, "the reply");
    }
    atomic_store(&conversation->cancel, false);
    atomic_fetch_add(&conversation->n_users, 1);
    conversation->is_busy = true;
    reply->conversation = conversation;
    reply->n_messages = conversation->history.count;
    reply->is_chat = asked->tokens == NULL;
    const junco_status status = set_up(reply, asked, options, error);
    if (status != JUNCO_OK) {
        junco_reply_close(reply);
        return status;
    }
    *out = reply;
    return JUNCO_OK;
}

junco_status junco_conversation_send(junco_reply **out, junco_conversation *conversation,
                                     const junco_message *message,
                                     const junco_reply_options *options, junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    JN_REQUIRE(conversation, error);
    return start(out, conversation, &(request){.message = message}, options, error);
}

junco_status junco_conversation_send_text(junco_reply **out, junco_conversation *conversation,
                                          const char *text, const junco_reply_options *options,
                                          junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    JN_REQUIRE(conversation, error);
    JN_REQUIRE(text, error);
    const junco_message message = {.role = JUNCO_ROLE_USER,
                                   .text = {.items = (char *)text, .count = strlen(text)}};
    return start(out, conversation, &(request){.message = &message}, options, error);
}

junco_status junco_conversation_read_ahead(junco_conversation *conversation,
                                           const junco_message *message,
                                           const junco_reply_options *options, junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_REQUIRE(message, error);
    if (conversation->litertlm) { /* which cannot take a part of a message */
        JN_TRY(jn_conversation_require_idle(conversation, error));
        return jn_lm_chat_check(conversation->litertlm, message, error);
    }
    junco_reply *reply = NULL;
    JN_TRY(start(&reply, conversation, &(request){.message = message, .is_partial = true}, options,
                 error));
    jn_generation *g = &reply->generation;
    junco_status status = JUNCO_OK;
    while (status == JUNCO_OK && g->finish == JUNCO_FINISH_NONE) {
        status = jn_generation_next(g, error);
    }
    if (status == JUNCO_OK && g->finish == JUNCO_FINISH_CANCELLED) {
        status = jn_fail(error, JUNCO_ERR_CANCELLED, "cancelled while reading ahead");
    }
    junco_reply_close(reply);
    return status;
}

junco_status junco_conversation_complete(junco_reply **out, junco_conversation *conversation,
                                         const junco_token *tokens, size_t n_tokens,
                                         const junco_reply_options *options, junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    JN_REQUIRE(conversation, error);
    JN_TRY(jn_engine_require_model(conversation->engine, error));
    if (!tokens || n_tokens == 0) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "the prompt is empty; give at least one token");
    }
    return start(out, conversation, &(request){.tokens = tokens, .n_tokens = n_tokens}, options,
                 error);
}

static junco_status advance(junco_reply *reply, const junco_event **event)
{
    if (reply->litertlm) {
        return jn_lm_reply_next(reply->litertlm, &reply->conversation->cancel, event,
                                &reply->failure);
    }
    JN_TRY(jn_generation_next(&reply->generation, &reply->failure));
    *event = &reply->generation.event;
    return JUNCO_OK;
}

junco_status junco_reply_next(junco_reply *reply, const junco_event **event, junco_error *error)
{
    JN_REQUIRE(event, error);
    *event = NULL;
    JN_REQUIRE(reply, error);
    if (reply->failure.status != JUNCO_OK || advance(reply, event) != JUNCO_OK) {
        if (error) {
            *error = reply->failure;
        }
        return reply->failure.status;
    }
    reply->failure.status = JUNCO_OK; /* it may hold one that was overcome */
    if ((*event)->kind == JUNCO_EVENT_END ||
        ((*event)->kind == JUNCO_EVENT_TOKEN && (*event)->stats->n_generated_tokens == 1)) {
        jn_engine_sample_memory(reply->conversation->engine);
    }
    return JUNCO_OK;
}

void junco_reply_cancel(junco_reply *reply)
{
    if (reply) {
        junco_conversation_cancel(reply->conversation);
    }
}

static void swap(jn_bytes *a, jn_bytes *b)
{
    const jn_bytes first = *a;
    *a = *b;
    *b = first;
}

void junco_reply_close(junco_reply *reply)
{
    if (!reply) {
        return;
    }
    junco_conversation *c = reply->conversation;
    jn_generation *g = &reply->generation;
    if (c->litertlm) {
        jn_lm_reply_close(reply->litertlm, reply->failure.status != JUNCO_OK);
    } else if (reply->is_chat && reply->failure.status == JUNCO_OK &&
               g->stats.n_generated_tokens > 0) {
        jn_turn *answer = &c->history.items[c->history.count - 1];
        swap(&answer->text, &g->output.answer);
        swap(&answer->thought, &g->output.thought);
        answer->calls = g->calls;
        g->calls = (jn_calls){0};
    } else {
        jn_history_truncate(&c->history, reply->n_messages);
    }
    jn_generation_free(g);
    jn_grammar_free(&reply->grammar);
    if (reply->claimed_bytes > 0) {
        jn_runtime_yield(c->engine->runtime, &reply->claimed_bytes, 0);
    }
    free(reply);
    c->is_busy = false;
    jn_engine_log_placement(c->engine);
    junco_conversation_close(c);
}
