/* Cutting text into the words within which byte-level BPE merges. Each rule does what a family's
 * regular expression does, in linear time and without recursion. docs/text.md lists them. */
#ifndef JN_TEXT_SPLIT_H
#define JN_TEXT_SPLIT_H

#include "base/str.h"

typedef enum jn_split_rule {
    JN_SPLIT_GPT2,
    JN_SPLIT_SMOLLM,
    JN_SPLIT_LLAMA3,
    JN_SPLIT_QWEN2,
    JN_SPLIT_QWEN35,
    JN_SPLIT_TEKKEN,
} jn_split_rule;

/* Where the word that starts at `at`, which is before the end, ends. */
size_t jn_split_word(jn_split_rule rule, jn_str text, size_t at);

#endif
