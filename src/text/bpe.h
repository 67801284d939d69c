/* Merging a word's characters into tokens, in O(n log n). Private to src/text. */
#ifndef JN_TEXT_BPE_H
#define JN_TEXT_BPE_H

#include "text/vocabulary.h"

/* A run of the word. Its index is the byte that it starts at. */
typedef struct jn_symbol {
    uint32_t size;     /* 0 once it has joined the one before */
    uint32_t previous; /* where that one starts */
    junco_token token; /* JN_NO_TOKEN for a character outside the vocabulary */
} jn_symbol;

/* Memory that is kept from word to word. A zeroed struct is ready for use. */
typedef struct jn_bpe {
    jn_symbol *symbols;
    size_t symbol_capacity;
    struct jn_candidate *heap;
    size_t heap_size;
    size_t heap_capacity;
} jn_bpe;

/* Keeps joining the neighbours of lowest rank, the leftmost first. The result starts at
 * `symbols[0]`. `word` has 1 to 2^31 bytes. False if memory runs out. */
bool jn_bpe_merge(jn_bpe *bpe, const jn_vocabulary *vocabulary, jn_str word);

void jn_bpe_free(jn_bpe *bpe);

#endif
