/* The strings that match some regular expressions, as a deterministic automaton over characters.
 * All characters beyond ASCII are one symbol to it. */
#ifndef JN_GENERATE_GRAMMAR_PATTERN_H
#define JN_GENERATE_GRAMMAR_PATTERN_H

#include <stdbool.h>
#include <stdint.h>

enum { JN_BEYOND_ASCII = 128, JN_N_SYMBOLS = 129, JN_NO_MATCH = UINT16_MAX };

/* A pattern is an array of these, of which the first is the start. */
typedef struct jn_pattern {
    uint16_t next[JN_N_SYMBOLS];
    uint16_t shortest; /* the characters from here to a match, or JN_NO_MATCH */
} jn_pattern;

/* Of the control characters, only those three can be written under a pattern. */
static inline bool jn_pattern_takes(unsigned symbol)
{
    return symbol >= ' ' || symbol == '\n' || symbol == '\r' || symbol == '\t';
}

/* Moves past the character that starts with `byte`. False unless a match is then within reach. */
static inline bool jn_pattern_step(const jn_pattern *pattern, uint16_t *state, uint8_t byte,
                                   uint32_t n_characters_left)
{
    *state = pattern[*state].next[byte < JN_BEYOND_ASCII ? byte : JN_BEYOND_ASCII];
    return jn_pattern_takes(byte) && pattern[*state].shortest != JN_NO_MATCH &&
           pattern[*state].shortest <= n_characters_left;
}

#endif
