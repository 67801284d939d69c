#include "generate/markers.h"

/* A file names one or two end tokens, and often not the one that its template uses. */
static const char *const END_SPELLINGS[] = {
    "<|im_end|>", "<|endoftext|>", "<|eot_id|>",       "<|eom_id|>",
    "<|end|>",    "<end_of_turn>", "<|end_of_text|>",  "<|end_of_turn|>",
    "<eos>",      "<turn|>",       "<|tool_response>",
};

static const struct {
    const char *open, *header, *close;
} THOUGHT_SPELLINGS[] = {
    {"<think>", "", "</think>"},
    {"<|channel>", "thought\n", "<channel|>"},
};

_Static_assert(JN_COUNT(END_SPELLINGS) + 2 <= JN_MAX_END_TOKENS, "room for every end token");

static junco_token find_special(const jn_tokenizer *tokenizer, const char *spelling)
{
    const junco_token token = jn_tokenizer_find(tokenizer, jn_str_from(spelling));
    const jn_token_kind kind = jn_tokenizer_kind(tokenizer, token);
    return kind == JN_TOKEN_CONTROL || kind == JN_TOKEN_USER_DEFINED ? token : JN_NO_TOKEN;
}

static void add_end(jn_markers *markers, junco_token token)
{
    if (token != JN_NO_TOKEN) {
        markers->ends[markers->n_ends++] = token;
    }
}

static void find_thought(jn_markers *markers, const jn_tokenizer *tokenizer)
{
    markers->think_open = markers->think_close = JN_NO_TOKEN;
    for (size_t i = 0; i < JN_COUNT(THOUGHT_SPELLINGS); i++) {
        const junco_token open = find_special(tokenizer, THOUGHT_SPELLINGS[i].open);
        const junco_token close = find_special(tokenizer, THOUGHT_SPELLINGS[i].close);
        if (open != JN_NO_TOKEN && close != JN_NO_TOKEN) {
            markers->think_open = open;
            markers->think_close = close;
            markers->thought_header = jn_str_from(THOUGHT_SPELLINGS[i].header);
            return;
        }
    }
}

static jn_media_markers find_media(const jn_tokenizer *tokenizer, const char *open,
                                   const char *placeholder, const char *close)
{
    const jn_media_markers found = {find_special(tokenizer, open),
                                    find_special(tokenizer, placeholder),
                                    find_special(tokenizer, close)};
    const bool has_all =
        found.open != JN_NO_TOKEN && found.placeholder != JN_NO_TOKEN && found.close != JN_NO_TOKEN;
    return has_all ? found : (jn_media_markers){JN_NO_TOKEN, JN_NO_TOKEN, JN_NO_TOKEN};
}

static jn_call_markers find_calls(const jn_tokenizer *tokenizer)
{
    const jn_call_markers gemma = {find_special(tokenizer, "<|tool_call>"),
                                   find_special(tokenizer, "<tool_call|>"),
                                   find_special(tokenizer, "<|\"|>")};
    return gemma.open != JN_NO_TOKEN
               ? gemma
               : (jn_call_markers){find_special(tokenizer, "<tool_call>"),
                                   find_special(tokenizer, "</tool_call>"), JN_NO_TOKEN};
}

jn_markers jn_markers_find(const jn_tokenizer *tokenizer)
{
    const jn_tokenizer_info *info = jn_tokenizer_describe(tokenizer);
    jn_markers markers = {.image = find_media(tokenizer, "<|image>", "<|image|>", "<image|>"),
                          .audio = find_media(tokenizer, "<|audio>", "<|audio|>", "<audio|>"),
                          .calls = find_calls(tokenizer)};
    find_thought(&markers, tokenizer);
    add_end(&markers, info->eos);
    add_end(&markers, info->eot);
    for (size_t i = 0; i < JN_COUNT(END_SPELLINGS); i++) {
        add_end(&markers, find_special(tokenizer, END_SPELLINGS[i]));
    }
    return markers;
}

bool jn_markers_end_turn(const jn_markers *markers, junco_token token)
{
    for (size_t i = 0; i < markers->n_ends; i++) {
        if (markers->ends[i] == token) {
            return true;
        }
    }
    return false;
}

jn_prompt_end jn_markers_read_end(const jn_markers *markers, const jn_tokenizer *tokenizer,
                                  const jn_tokens *prompt)
{
    junco_token last_tag = JN_NO_TOKEN;
    size_t n = prompt->count;
    for (; n > 0; n--) {
        const junco_token token = prompt->items[n - 1];
        const jn_token_kind kind = jn_tokenizer_kind(tokenizer, token);
        if (token == markers->think_open || token == markers->think_close) {
            last_tag = last_tag == JN_NO_TOKEN ? token : last_tag;
        } else if (kind == JN_TOKEN_CONTROL || kind == JN_TOKEN_USER_DEFINED) {
            break;
        }
    }
    const bool has_tag = last_tag != JN_NO_TOKEN;
    return (jn_prompt_end){n, has_tag && last_tag == markers->think_open,
                           has_tag && last_tag == markers->think_close};
}
