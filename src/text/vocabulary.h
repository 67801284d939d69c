/* The tokens and merges of a GGUF file, indexed where they lie. Private to src/text. */
#ifndef JN_TEXT_VOCABULARY_H
#define JN_TEXT_VOCABULARY_H

#include "text/kinds.h"

enum { JN_MAX_SPECIAL_BYTES = 255 };

/* A merge is found through the token that it makes, so one hash table serves for everything. */
typedef struct jn_merge {
    uint32_t next; /* 1 + the rank of another merge that makes the same token, or 0 */
    uint32_t left_size;
} jn_merge;

typedef struct jn_vocabulary {
    size_t n_tokens;
    const uint8_t *spellings; /* the file's array of strings */
    uint32_t *offsets;        /* [n_tokens] into it */
    uint8_t *kinds;           /* [n_tokens] of jn_token_kind */
    uint32_t *slots;          /* 0, or some bits of a spelling's hash above 1 + its id */
    size_t n_slots;           /* a power of two */
    uint64_t seed;
    size_t size_bytes; /* of all its arrays */

    const jn_gguf_value *scores; /* of SentencePiece, which has no list of merges */
    uint32_t *first_merges;      /* [n_tokens], numbered as jn_merge.next is */
    jn_merge *merges;            /* by rank */
} jn_vocabulary;

/* Fills a zeroed struct, which must be freed even after a failure. */
junco_status jn_vocabulary_load(jn_vocabulary *vocabulary, const jn_gguf *gguf, bool has_merges,
                                jn_kind_rule *kind_rule, junco_error *error);
void jn_vocabulary_free(jn_vocabulary *vocabulary);

jn_str jn_vocabulary_spelling(const jn_vocabulary *vocabulary, junco_token token);

/* Looks among the normal tokens and phrases, or among all the others. */
junco_token jn_vocabulary_find(const jn_vocabulary *vocabulary, jn_str spelling, bool normal);

/* The token that `text` makes from its first `left_size` bytes and the rest, or JN_NO_TOKEN. Merges
 * of lower rank come first. */
junco_token jn_vocabulary_merge(const jn_vocabulary *vocabulary, jn_str text, size_t left_size,
                                uint32_t *rank);

#endif
