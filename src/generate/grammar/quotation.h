/* The inside of a string, read byte by byte. It is always on its way to valid UTF-8. */
#ifndef JN_GENERATE_GRAMMAR_QUOTATION_H
#define JN_GENERATE_GRAMMAR_QUOTATION_H

#include "base/str.h"
#include "generate/grammar/pattern.h"

/* None of them takes the byte that ends it. */
typedef enum jn_quoting {
    JN_QUOTING_JSON,
    JN_QUOTING_JSON_KEY, /* without escapes, so that equal keys have equal bytes */
    JN_QUOTING_GEMMA,
    JN_QUOTING_XML,
    JN_QUOTING_BARE_KEY,
} jn_quoting;

/* Start from a zeroed struct with `quoting` set. */
typedef struct jn_quotation {
    jn_quoting quoting;
    uint32_t n_characters; /* that have been begun */
    uint64_t hash;         /* of the bytes */
    uint16_t state;        /* of its pattern */
    uint16_t code;         /* of a \u escape */
    uint8_t n_escaped;     /* the bytes of an escape so far, or of a pair of them */
    uint8_t n_missing;     /* the bytes that a character still needs */
    uint8_t least, most;   /* of the next of those */
    uint8_t n_closing;     /* the bytes of JN_XML_VALUE_END that the text ends in */
} jn_quotation;

/* False, and then the quotation is spoilt, if it cannot go on with `byte`. `pattern` may be NULL.
 */
bool jn_quotation_step(jn_quotation *quotation, uint32_t max_characters, const jn_pattern *pattern,
                       uint8_t byte);

static inline bool jn_quotation_is_whole(const jn_quotation *quotation)
{
    return !quotation->n_escaped && !quotation->n_missing;
}

uint64_t jn_quotation_hash(jn_str text);

#endif
