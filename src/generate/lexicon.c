#include "generate/lexicon.h"

#include "base/utf8.h"
#include "generate/grammar/words.h"

#include <stdlib.h>

uint64_t jn_lexicon_bytes(size_t n_vocab)
{
    return sizeof(jn_lexicon) + n_vocab * (sizeof(junco_token) + 1) + n_vocab / 4;
}

jn_str jn_lexicon_text(const jn_tokenizer *tokenizer, junco_token token, char *out)
{
    const size_t size = jn_tokenizer_bytes(tokenizer, token, out);
    for (size_t i = 0; i < size; i++) {
        out[i] = (char)((uint8_t)out[i] >= JN_SIGN_END ? JN_NOT_TEXT : out[i]);
    }
    return (jn_str){out, size};
}

/* 0 unless they are all plain, and few enough to count. */
static uint8_t count_plain(jn_str text)
{
    size_t n = 0;
    for (size_t at = 0; at < text.size; n++) {
        uint32_t code = 0;
        const size_t size = jn_utf8_decode(text.data + at, text.size - at, &code);
        if (size == 0 || !jn_is_plain(code) || n == UINT8_MAX) {
            return 0;
        }
        at += size;
    }
    return (uint8_t)n;
}

static void add(jn_lexicon *lexicon, junco_token token, jn_str text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    junco_token *list =
        text.size == 1 ? &lexicon->singles[bytes[0]] : &lexicon->pairs[bytes[0]][bytes[1]];
    lexicon->next[token] = *list;
    *list = token;
    lexicon->n_characters[token] = count_plain(text);
    lexicon->plain_bits[token / 64] |= (uint64_t)(lexicon->n_characters[token] > 0) << (token % 64);
}

jn_lexicon *jn_lexicon_create(const jn_tokenizer *tokenizer, const jn_markers *markers,
                              size_t n_vocab)
{
    jn_lexicon *lexicon = malloc(sizeof *lexicon);
    if (!lexicon) {
        return NULL;
    }
    _Static_assert(JN_NO_TOKEN == -1, "every list starts empty");
    memset(lexicon, 0xFF, sizeof *lexicon);
    lexicon->n_vocab = n_vocab;
    lexicon->n_blocks = (n_vocab + 63) / 64;
    lexicon->special_bits = calloc(lexicon->n_blocks, sizeof *lexicon->special_bits);
    lexicon->plain_bits = calloc(lexicon->n_blocks, sizeof *lexicon->plain_bits);
    lexicon->n_characters = calloc(n_vocab, sizeof *lexicon->n_characters);
    lexicon->next = calloc(n_vocab, sizeof *lexicon->next);
    if (!lexicon->special_bits || !lexicon->plain_bits || !lexicon->n_characters ||
        !lexicon->next) {
        jn_lexicon_destroy(lexicon);
        return NULL;
    }
    for (junco_token token = 0; (size_t)token < n_vocab; token++) {
        char buffer[JN_MAX_TOKEN_BYTES];
        const jn_token_kind kind = jn_tokenizer_kind(tokenizer, token);
        const jn_str text = jn_lexicon_text(tokenizer, token, buffer);
        if (kind == JN_TOKEN_CONTROL || kind == JN_TOKEN_USER_DEFINED ||
            jn_markers_end_turn(markers, token)) {
            lexicon->special_bits[token / 64] |= UINT64_C(1) << (token % 64);
        } else if (text.size > 0) {
            add(lexicon, token, text);
        }
    }
    return lexicon;
}

void jn_lexicon_destroy(jn_lexicon *lexicon)
{
    if (lexicon) {
        free(lexicon->special_bits);
        free(lexicon->plain_bits);
        free(lexicon->n_characters);
        free(lexicon->next);
        free(lexicon);
    }
}
