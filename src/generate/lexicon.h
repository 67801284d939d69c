/* An index of a vocabulary by the bytes of its tokens, so that a constraint need try few of them.
 * It never changes, so threads may share it. */
#ifndef JN_GENERATE_LEXICON_H
#define JN_GENERATE_LEXICON_H

#include "generate/markers.h"

typedef struct jn_lexicon {
    size_t n_vocab;
    size_t n_blocks;        /* of 64 tokens, each with a bit in these two */
    uint64_t *special_bits; /* markers, and whatever ends a turn */
    uint64_t *plain_bits;   /* those whose characters are all jn_is_plain() */
    uint8_t *n_characters;  /* [n_vocab], of those */
    /* The others that have any bytes form lists, which JN_NO_TOKEN ends. */
    junco_token *next;           /* [n_vocab] */
    junco_token singles[256];    /* by their only byte */
    junco_token pairs[256][256]; /* by their first two */
} jn_lexicon;

uint64_t jn_lexicon_bytes(size_t n_vocab);

/* NULL if memory runs out. */
jn_lexicon *jn_lexicon_create(const jn_tokenizer *tokenizer, const jn_markers *markers,
                              size_t n_vocab);
void jn_lexicon_destroy(jn_lexicon *lexicon);

/* A token's bytes as a matcher reads them, in `out`, which has room for JN_MAX_TOKEN_BYTES. */
jn_str jn_lexicon_text(const jn_tokenizer *tokenizer, junco_token token, char *out);

#endif
