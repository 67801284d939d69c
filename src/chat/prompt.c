#include "chat/prompt.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

static jn_value plain_text(jn_arena *arena, const jn_bytes *text, size_t first, size_t end)
{
    return jn_value_user_string(arena, (jn_str){text->items + first, end - first});
}

static void add_part(jn_arena *arena, jn_value *parts, const char *type, jn_value text)
{
    jn_value part = jn_value_dict();
    (void)jn_dict_set(arena, &part, "type", jn_value_string(jn_str_from(type)));
    if (text.kind == JN_VALUE_STRING) {
        (void)jn_dict_set(arena, &part, "text", text);
    }
    (void)jn_list_append(arena, parts, part);
}

/* A string, or a list of parts if the turn has media. `*next` counts the exhibits. */
static jn_value content_of(jn_arena *arena, const jn_history *history, size_t turn, size_t *next)
{
    const jn_bytes *text = &history->items[turn].text;
    jn_value parts = jn_value_list();
    size_t at = 0;
    for (; *next < history->n_exhibits && history->exhibits[*next].turn == turn; ++*next) {
        const jn_exhibit *e = &history->exhibits[*next];
        if (e->at > at) {
            add_part(arena, &parts, "text", plain_text(arena, text, at, e->at));
        }
        add_part(arena, &parts, e->medium.encoder == JUNCO_ENCODER_VISION ? "image" : "audio",
                 jn_value_none());
        at = e->at;
    }
    if (parts.list.count == 0) {
        return text->count ? plain_text(arena, text, 0, text->count) : jn_value_string((jn_str){0});
    }
    if (text->count > at) {
        add_part(arena, &parts, "text", plain_text(arena, text, at, text->count));
    }
    return parts;
}

/* Templates match a result to its call by this. */
static jn_value call_id(jn_arena *arena, size_t index)
{
    enum { SIZE = 32 };
    char *text = jn_arena_alloc(arena, SIZE, 1);
    return jn_value_string(
        (jn_str){text, text ? (size_t)snprintf(text, SIZE, "call_%zu", index) : 0});
}

static junco_status add_calls(jn_arena *arena, jn_value *message, const jn_calls *calls,
                              junco_error *error)
{
    jn_value list = jn_value_list();
    for (size_t i = 0; i < calls->count; i++) {
        jn_value arguments;
        JN_TRY(jn_read_arguments(arena, calls->items[i].arguments, &arguments, error));
        jn_value function = jn_value_dict();
        (void)jn_dict_set(arena, &function, "name",
                          jn_value_user_string(arena, jn_str_from(calls->items[i].name)));
        (void)jn_dict_set(arena, &function, "arguments", arguments);
        jn_value call = jn_value_dict();
        (void)jn_dict_set(arena, &call, "id", call_id(arena, i));
        (void)jn_dict_set(arena, &call, "type", jn_value_string(jn_str_from("function")));
        (void)jn_dict_set(arena, &call, "function", function);
        (void)jn_list_append(arena, &list, call);
    }
    (void)jn_dict_set(arena, message, "tool_calls", list);
    return JUNCO_OK;
}

/* The result at `turn` answers the next call of the message before the results. */
static junco_status name_result(jn_arena *arena, jn_value *message, const jn_history *history,
                                size_t turn, junco_error *error)
{
    size_t first = turn;
    while (first > 0 && history->items[first - 1].role == JUNCO_ROLE_TOOL) {
        first--;
    }
    const size_t index = turn - first;
    if (first == 0 || index >= history->items[first - 1].calls.count) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "a tool's result answers no call; give one for each call, straight after "
                       "the assistant's message that made them");
    }
    const char *name = history->items[first - 1].calls.items[index].name;
    (void)jn_dict_set(arena, message, "tool_call_id", call_id(arena, index));
    (void)jn_dict_set(arena, message, "name", jn_value_user_string(arena, jn_str_from(name)));
    return JUNCO_OK;
}

static junco_status list_messages(const jn_bundle *b, jn_arena *arena, const jn_history *history,
                                  jn_value *list, junco_error *error)
{
    static const char *const roles[] = {[JUNCO_ROLE_SYSTEM] = "system",
                                        [JUNCO_ROLE_USER] = "user",
                                        [JUNCO_ROLE_ASSISTANT] = "assistant",
                                        [JUNCO_ROLE_TOOL] = "tool"};
    *list = jn_value_list();
    size_t n_exhibits = 0;
    for (size_t i = 0; i < history->count; i++) {
        const jn_turn *message = &history->items[i];
        jn_value dict = jn_value_dict();
        (void)jn_dict_set(arena, &dict, "role", jn_value_string(jn_str_from(roles[message->role])));
        (void)jn_dict_set(arena, &dict, "content", content_of(arena, history, i, &n_exhibits));
        if (message->thought.count) {
            (void)jn_dict_set(arena, &dict, "reasoning_content",
                              plain_text(arena, &message->thought, 0, message->thought.count));
        }
        const bool is_result = message->role == JUNCO_ROLE_TOOL;
        if ((is_result || message->calls.count) && b->call_syntax == JN_SYNTAX_NONE) {
            return jn_fail(error, JUNCO_ERR_UNSUPPORTED, JN_NO_TOOLS);
        }
        JN_TRY(message->calls.count ? add_calls(arena, &dict, &message->calls, error) : JUNCO_OK);
        JN_TRY(is_result ? name_result(arena, &dict, history, i, error) : JUNCO_OK);
        (void)jn_list_append(arena, list, dict);
    }
    return JUNCO_OK;
}

static void set_spelling(jn_arena *arena, jn_value *variables, const char *name,
                         const jn_tokenizer *tokenizer, junco_token token)
{
    if (token != JN_NO_TOKEN) {
        (void)jn_dict_set(arena, variables, name,
                          jn_value_string(jn_tokenizer_spelling(tokenizer, token)));
    }
}

/* The variables are those that transformers passes. */
static junco_status render(const jn_bundle *b, const jn_history *history, jn_prompt_request request,
                           jn_arena *arena, jn_tokens *out, junco_error *error)
{
    const jn_tokenizer_info *info = jn_tokenizer_describe(b->tokenizer);
    jn_value variables = jn_value_dict();
    jn_value messages;
    JN_TRY(list_messages(b, arena, history, &messages, error));
    (void)jn_dict_set(arena, &variables, "messages", messages);
    (void)jn_dict_set(arena, &variables, "add_generation_prompt", jn_value_bool(true));
    (void)jn_dict_set(arena, &variables, "tools", request.tools ? *request.tools : jn_value_none());
    (void)jn_dict_set(arena, &variables, "documents", jn_value_none());
    set_spelling(arena, &variables, "bos_token", b->tokenizer, info->bos);
    set_spelling(arena, &variables, "eos_token", b->tokenizer, info->eos);
    if (request.thinking != JUNCO_THINKING_DEFAULT) {
        (void)jn_dict_set(arena, &variables, "enable_thinking",
                          jn_value_bool(request.thinking == JUNCO_THINKING_ON));
    }
    if (arena->failed) {
        return jn_fail_memory(error, "the prompt");
    }
    jn_marked text;
    JN_TRY(jn_jinja_render(b->chat_template, &variables, arena, &text, error));
    return jn_tokenizer_encode(b->tokenizer, text, true, out, error);
}

static bool append_medium(jn_prompt *out, jn_exhibit *e, const jn_media_markers *markers)
{
    bool ok = jn_tokens_append(&out->tokens, &markers->open, 1);
    for (size_t i = 0; ok && i < e->medium.n_tokens; i++) {
        out->embeddings[out->tokens.count] = e->medium.embeddings + i * e->medium.width;
        ok = jn_tokens_append(&out->tokens, &e->key, 1);
    }
    out->media[out->n_media++] = &e->medium;
    return ok && jn_tokens_append(&out->tokens, &markers->close, 1);
}

/* Copies `tokens` to `out`, with each medium in place of the template's token for it. */
static junco_status insert_media(const jn_markers *markers, const jn_history *history,
                                 const jn_tokens *tokens, jn_prompt *out, junco_error *error)
{
    size_t n_tokens = tokens->count;
    for (size_t i = 0; i < history->n_exhibits; i++) {
        n_tokens += history->exhibits[i].medium.n_tokens + 2;
    }
    out->embeddings = calloc(n_tokens, sizeof *out->embeddings);
    out->media = calloc(history->n_exhibits, sizeof(jn_medium *));
    bool ok = out->embeddings && out->media;
    for (size_t i = 0; ok && i < tokens->count; i++) {
        jn_exhibit *e =
            out->n_media < history->n_exhibits ? &history->exhibits[out->n_media] : NULL;
        const jn_media_markers *own =
            e && e->medium.encoder == JUNCO_ENCODER_VISION ? &markers->image : &markers->audio;
        ok = e && tokens->items[i] == own->placeholder
                 ? append_medium(out, e, own)
                 : jn_tokens_append(&out->tokens, &tokens->items[i], 1);
    }
    if (!ok) {
        return jn_fail_memory(error, "the prompt");
    }
    return out->n_media == history->n_exhibits
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_TEMPLATE,
                         "the model's chat template leaves out an image or a clip; use a file with "
                         "the template that was published with the model");
}

junco_status jn_prompt_build(const jn_bundle *bundle, const jn_history *history,
                             jn_prompt_request request, jn_prompt *out, jn_prompt_end *end,
                             junco_error *error)
{
    const junco_thinking thinking = request.thinking;
    if (!bundle->chat_template) {
        return jn_fail(error, bundle->template_problem.status, "%s",
                       bundle->template_problem.message);
    }
    if (thinking == JUNCO_THINKING_ON && !bundle->info.can_think) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED, "this model cannot think; leave thinking off");
    }
    jn_arena arena = {0};
    const junco_status status = render(bundle, history, request, &arena, &out->tokens, error);
    jn_arena_free(&arena);
    JN_TRY(status);
    if (out->tokens.count == 0) {
        return jn_fail(error, JUNCO_ERR_TEMPLATE,
                       "the chat template made an empty prompt; send a message with some text");
    }
    *end = jn_markers_read_end(&bundle->markers, bundle->tokenizer, &out->tokens);
    if (thinking == JUNCO_THINKING_OFF && end->in_thought) { /* the template has no switch */
        static const char closing[] = "\n</think>\n\n";
        *end = (jn_prompt_end){.n_stable = end->n_stable, .after_thought = true};
        JN_TRY(jn_tokenizer_encode(bundle->tokenizer,
                                   (jn_marked){closing, NULL, sizeof closing - 1}, true,
                                   &out->tokens, error));
    }
    if (history->n_exhibits == 0) {
        return JUNCO_OK;
    }
    const jn_tokens text = out->tokens;
    out->tokens = (jn_tokens){0};
    const junco_status inserted = insert_media(&bundle->markers, history, &text, out, error);
    free(text.items);
    end->n_stable += out->tokens.count - text.count;
    return inserted;
}
