#include "chat/prompt.h"

#include "base/error.h"

static jn_value plain_text(jn_arena *arena, const jn_bytes *text)
{
    return jn_value_user_string(arena, (jn_str){text->items, text->count});
}

static jn_value message_list(jn_arena *arena, const jn_history *history)
{
    static const char *const roles[] = {[JUNCO_ROLE_SYSTEM] = "system",
                                        [JUNCO_ROLE_USER] = "user",
                                        [JUNCO_ROLE_ASSISTANT] = "assistant"};
    jn_value list = jn_value_list();
    for (size_t i = 0; i < history->count; i++) {
        const junco_message *message = &history->items[i];
        jn_value dict = jn_value_dict();
        (void)jn_dict_set(arena, &dict, "role", jn_value_string(jn_str_from(roles[message->role])));
        (void)jn_dict_set(arena, &dict, "content", plain_text(arena, &message->text));
        if (message->thought.count) {
            (void)jn_dict_set(arena, &dict, "reasoning_content",
                              plain_text(arena, &message->thought));
        }
        (void)jn_list_append(arena, &list, dict);
    }
    return list;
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
static junco_status render(const jn_bundle *b, const jn_history *history, junco_thinking thinking,
                           jn_arena *arena, jn_tokens *out, junco_error *error)
{
    const jn_tokenizer_info *info = jn_tokenizer_describe(b->tokenizer);
    jn_value variables = jn_value_dict();
    (void)jn_dict_set(arena, &variables, "messages", message_list(arena, history));
    (void)jn_dict_set(arena, &variables, "add_generation_prompt", jn_value_bool(true));
    (void)jn_dict_set(arena, &variables, "tools", jn_value_none());
    (void)jn_dict_set(arena, &variables, "documents", jn_value_none());
    set_spelling(arena, &variables, "bos_token", b->tokenizer, info->bos);
    set_spelling(arena, &variables, "eos_token", b->tokenizer, info->eos);
    if (thinking != JUNCO_THINKING_DEFAULT) {
        (void)jn_dict_set(arena, &variables, "enable_thinking",
                          jn_value_bool(thinking == JUNCO_THINKING_ON));
    }
    if (arena->failed) {
        return jn_fail_memory(error, "the prompt");
    }
    jn_marked text;
    JN_TRY(jn_jinja_render(b->chat_template, &variables, arena, &text, error));
    return jn_tokenizer_encode(b->tokenizer, text, true, out, error);
}

junco_status jn_prompt_build(const jn_bundle *bundle, const jn_history *history,
                             junco_thinking thinking, jn_tokens *out, jn_prompt_end *end,
                             junco_error *error)
{
    if (!bundle->chat_template) {
        return jn_fail(error, bundle->template_problem.status, "%s",
                       bundle->template_problem.message);
    }
    if (thinking == JUNCO_THINKING_ON && !bundle->info.can_think) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED, "this model cannot think; leave thinking off");
    }
    jn_arena arena = {0};
    const junco_status status = render(bundle, history, thinking, &arena, out, error);
    jn_arena_free(&arena);
    JN_TRY(status);
    if (out->count == 0) {
        return jn_fail(error, JUNCO_ERR_TEMPLATE,
                       "the chat template made an empty prompt; send a message with some text");
    }
    *end = jn_markers_read_end(&bundle->markers, bundle->tokenizer, out);
    if (thinking == JUNCO_THINKING_OFF && end->in_thought) { /* the template has no switch */
        static const char closing[] = "\n</think>\n\n";
        *end = (jn_prompt_end){.n_stable = end->n_stable, .after_thought = true};
        return jn_tokenizer_encode(
            bundle->tokenizer, (jn_marked){closing, NULL, sizeof closing - 1}, true, out, error);
    }
    return JUNCO_OK;
}
