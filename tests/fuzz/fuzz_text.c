/* Any bytes as text. Every rule must split them, and decoding must give back their normal form. */
#include "fuzz/target.h"

#include "support/tiny_model.h"
#include "text/split.h"
#include "text/tokenizer.h"
#include "text/unicode.h"

#include <stdlib.h>

static void require(bool holds)
{
    if (!holds) {
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static gguf_writer writer;
    static jn_gguf *gguf;
    static jn_tokenizer *tokenizer;
    if (!tokenizer) {
        tiny_tokenizer_write(&writer, NULL);
        gguf = gguf_writer_open(&writer);
        require(jn_tokenizer_create(&tokenizer, gguf, NULL) == JUNCO_OK);
    }
    const jn_str text = {(const char *)data, size};
    for (int rule = JN_SPLIT_GPT2; rule <= JN_SPLIT_TEKKEN; rule++) {
        for (size_t at = 0, end = 0; at < size; at = end) {
            end = jn_split_word((jn_split_rule)rule, text, at);
            require(end > at && end <= size);
        }
    }
    jn_tokens tokens = {0};
    jn_bytes decoded = {0};
    jn_bytes buffer = {0};
    jn_str normal;
    require(jn_tokenizer_encode(tokenizer, (jn_marked){text.data, NULL, size}, false, &tokens,
                                NULL) == JUNCO_OK);
    for (size_t i = 0; i < tokens.count; i++) {
        require(jn_tokenizer_kind(tokenizer, tokens.items[i]) == JN_TOKEN_NORMAL &&
                jn_tokenizer_decode(tokenizer, tokens.items[i], &decoded));
    }
    require(jn_normalize(text, &buffer, &normal) &&
            jn_str_equal(normal, (jn_str){decoded.items, decoded.count}));
    require(jn_tokenizer_encode(tokenizer, (jn_marked){text.data, NULL, size}, true, &tokens,
                                NULL) == JUNCO_OK);
    free(tokens.items);
    free(decoded.items);
    free(buffer.items);
    return 0;
}
