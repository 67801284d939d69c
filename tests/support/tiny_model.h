/* Small models with random weights, made in memory. A token's id is its byte, up to the special
 * ones, and the template is ChatML with a thinking switch. "gemma4" has byte tokens after markers
 * of its own, and "mmproj" is its encoders; "mmproj-other" fits a model of another width. */
#ifndef TESTS_SUPPORT_TINY_MODEL_H
#define TESTS_SUPPORT_TINY_MODEL_H

#include "support/gguf_writer.h"

enum {
    TINY_START = 256, /* <|im_start|> */
    TINY_END,         /* <|im_end|> */
    TINY_THINK,       /* <think> */
    TINY_THOUGHT,     /* </think> */
    TINY_AB,          /* "ab", the one merge */
    TINY_VOCAB,
};

/* With tools, those are followed by the tags of calls and results. */
enum { TINY_CALL = TINY_VOCAB, TINY_VALUE_END = TINY_CALL + 2, TINY_TOOLS_VOCAB = TINY_CALL + 5 };

enum { TINY_GEMMA_VOCAB = 272, TINY_WINDOW = 40 };

/* A zeroed struct gives a quantised qwen35. */
typedef struct tiny_options {
    const char *architecture;
    bool is_small;             /* F16, and a few kilobytes in all */
    bool has_tools;            /* "qwen35" or "gemma4" as docs/development.md describes them */
    bool has_mtp;              /* "qwen35" with a block that predicts a further token */
    size_t n_layers;           /* an even number, by default 2; not for "gemma4" */
    size_t head_size;          /* of attention */
    const char *chat_template; /* "" for none */
    const char *left_out;      /* a key or tensor, so that the test can write its own */
} tiny_options;

static inline size_t tiny_width(tiny_options options)
{
    return options.is_small ? 8 : 256;
}

/* A Gemma vocabulary, whose byte tokens follow the words. Kinds that are not given are normal. */
typedef struct gemma_words {
    const char *const *words;
    const int32_t *kinds;
    size_t n_words;
    const char *const *merges;
    size_t n_merges;
} gemma_words;

void gemma_tokenizer_write(gguf_writer *writer, gemma_words words);
void tiny_model_write(gguf_writer *writer, tiny_options options);
void tiny_tokenizer_write(gguf_writer *writer, const char *left_out);

/* Finishes the file and opens it on two threads. */
junco_status tiny_engine_open(junco_engine **out, gguf_writer *writer, junco_error *error);

#endif
