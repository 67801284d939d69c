/* Regular expressions in ECMAScript's syntax, as programs of Thompson's kind. */
#ifndef JN_GENERATE_GRAMMAR_REGEX_H
#define JN_GENERATE_GRAMMAR_REGEX_H

#include "generate/grammar/schema.h"

enum { JN_MAX_INSTRUCTIONS = 2048 };

typedef enum jn_opcode {
    JN_REGEX_TAKE, /* one of `symbols` */
    JN_REGEX_FORK, /* both to the next instruction and to `target` */
    JN_REGEX_JUMP,
    JN_REGEX_START,
    JN_REGEX_END,
    JN_REGEX_MATCH,
} jn_opcode;

typedef struct jn_symbols {
    uint64_t bits[(JN_N_SYMBOLS + 63) / 64];
} jn_symbols;

typedef struct jn_instruction {
    jn_opcode opcode;
    uint32_t target;
    jn_symbols symbols;
} jn_instruction;

typedef struct jn_regex {
    jn_instruction code[JN_MAX_INSTRUCTIONS];
    uint32_t count;
} jn_regex;

/* Appends a program that matches a text if `source` matches anywhere in it. */
junco_status jn_regex_add(jn_compiler *c, jn_regex *regex, jn_str source);

junco_status jn_regex_fail_size(const jn_compiler *c);

#endif
