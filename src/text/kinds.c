#include "text/kinds.h"

static bool is_blank(jn_str text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != ' ' && text.data[i] != '\n' && text.data[i] != '\t') {
            return false;
        }
    }
    return true;
}

jn_token_kind jn_kind_by_type(jn_str spelling, jn_token_kind typed)
{
    return typed == JN_TOKEN_USER_DEFINED && is_blank(spelling) ? JN_TOKEN_PHRASE : typed;
}

/* `tag` is in angle brackets. All but the oldest markers have a bar just inside one of them. */
static bool is_gemma_marker(jn_str tag)
{
    static const char *const oldest[] = {"<pad>", "<eos>", "<bos>", "<unk>", "<mask>"};
    for (size_t i = 0; i < JN_COUNT(oldest); i++) {
        if (jn_str_is(tag, oldest[i])) {
            return true;
        }
    }
    return tag.data[1] == '|' || tag.data[tag.size - 2] == '|';
}

jn_token_kind jn_kind_by_gemma_spelling(jn_str spelling, jn_token_kind typed)
{
    const bool is_tag =
        spelling.size > 3 && spelling.data[0] == '<' && spelling.data[spelling.size - 1] == '>';
    if (is_tag && is_gemma_marker(spelling)) {
        return typed == JN_TOKEN_USER_DEFINED ? typed : JN_TOKEN_CONTROL;
    }
    if (is_tag && spelling.size == strlen("<0x00>") && memcmp(spelling.data, "<0x", 3) == 0) {
        return JN_TOKEN_BYTE;
    }
    return typed == JN_TOKEN_USER_DEFINED ? JN_TOKEN_PHRASE : typed;
}
