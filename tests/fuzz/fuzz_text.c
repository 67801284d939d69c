/* Any bytes as text. Every rule must split them, and decoding must give back their normal form. */
#include "fuzz/target.h"

#include "support/tiny_model.h"
#include "text/split.h"
#include "text/tokenizer.h"
#include "text/unicode.h"

#include <stdlib.h>

#define SPACE_MARK "▁"

static void require(bool holds)
{
    if (!holds) {
        abort();
    }
}

/* Merges that compete, make phrases and would make a marker. Markers have all three types. */
static void write_gemma_tokenizer(gguf_writer *writer)
{
    static const char *const words[] = {"<|a>", "<a|>", "<eos>", "<a>", "▁▁", "\n\n", "▁",
                                        "\n",   "a",    "é",     "<",   ">",  "|",    "aa",
                                        "aaa",  "▁a",   "aé",    "<a",  "|>"};
    static const char *const merges[] = {"▁ ▁",  "\n \n", "a é", "a a", "a aa",
                                         "aa a", "▁ a",   "< a", "| >", "<a |>"};
    static const int32_t kinds[JN_COUNT(words)] = {JN_TOKEN_CONTROL,      JN_TOKEN_NORMAL,
                                                   JN_TOKEN_USER_DEFINED, JN_TOKEN_USER_DEFINED,
                                                   JN_TOKEN_USER_DEFINED, JN_TOKEN_USER_DEFINED};
    gemma_tokenizer_write(writer,
                          (gemma_words){words, kinds, JN_COUNT(words), merges, JN_COUNT(merges)});
}

/* What Gemma's tokens give back: U+2581 stands for a space, even where the text had it. */
static jn_str with_marks_as_spaces(jn_str text, jn_bytes *buffer)
{
    buffer->count = 0;
    for (size_t at = 0; at < text.size;) {
        const jn_str c = {text.data + at, jn_char_at(text, at).size};
        require(jn_str_is(c, SPACE_MARK) ? jn_bytes_append(buffer, " ", 1)
                                         : jn_bytes_append(buffer, c.data, c.size));
        at += c.size;
    }
    return (jn_str){buffer->items, buffer->count};
}

static void check_round_trip(const jn_tokenizer *tokenizer, jn_str text, jn_str expected)
{
    const jn_marked marked = {text.data, NULL, text.size};
    jn_tokens tokens = {0};
    jn_bytes decoded = {0};
    require(jn_tokenizer_encode(tokenizer, marked, false, &tokens, NULL) == JUNCO_OK);
    for (size_t i = 0; i < tokens.count; i++) {
        const jn_token_kind kind = jn_tokenizer_kind(tokenizer, tokens.items[i]);
        require(kind == JN_TOKEN_NORMAL || kind == JN_TOKEN_BYTE || kind == JN_TOKEN_PHRASE);
        require(jn_tokenizer_decode(tokenizer, tokens.items[i], &decoded));
    }
    require(jn_str_equal(expected, (jn_str){decoded.items, decoded.count}));
    require(jn_tokenizer_encode(tokenizer, marked, true, &tokens, NULL) == JUNCO_OK);
    free(tokens.items);
    free(decoded.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { QWEN, GEMMA, N_TOKENIZERS };
    static gguf_writer writers[N_TOKENIZERS];
    static jn_gguf *files[N_TOKENIZERS];
    static jn_tokenizer *tokenizers[N_TOKENIZERS];
    if (!tokenizers[QWEN]) {
        tiny_tokenizer_write(&writers[QWEN], NULL);
        write_gemma_tokenizer(&writers[GEMMA]);
        for (size_t i = 0; i < N_TOKENIZERS; i++) {
            files[i] = gguf_writer_open(&writers[i]);
            require(jn_tokenizer_create(&tokenizers[i], files[i], NULL) == JUNCO_OK);
        }
    }
    const jn_str text = {(const char *)data, size};
    for (int rule = JN_SPLIT_GPT2; rule <= JN_SPLIT_TEKKEN; rule++) {
        for (size_t at = 0, end = 0; at < size; at = end) {
            end = jn_split_word((jn_split_rule)rule, text, at);
            require(end > at && end <= size);
        }
    }
    jn_bytes buffer = {0};
    jn_str normal;
    require(jn_normalize(text, &buffer, &normal));
    check_round_trip(tokenizers[QWEN], text, normal);
    check_round_trip(tokenizers[GEMMA], text, with_marks_as_spaces(text, &buffer));
    free(buffer.items);
    return 0;
}
