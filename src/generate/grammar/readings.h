/* What matcher.c and steps.c share.
 *
 * A reading is a stack of frames. Its top is held by value, and the frames below lie in a pool,
 * where readings share them and nothing changes them. So trying a token copies only the tops. A
 * frame that is complete stays until the next byte, which it hands to the one below. */
#ifndef JN_GENERATE_GRAMMAR_READINGS_H
#define JN_GENERATE_GRAMMAR_READINGS_H

#include "generate/grammar/matcher.h"
#include "generate/grammar/quotation.h"

typedef enum state {
    /* Of the reply. */
    OPENING,
    TEXT,
    NAME,
    CALLED,
    ENDING,
    ENDED,
    /* Before a value's first byte. */
    VALUE,
    PARAMETER, /* of XML, which has the next two readings */
    TYPED,
    UNQUOTED,
    PARAMETERS,
    /* Inside one. */
    WORD,
    NUMBER,
    STRING,
    FIRST_ITEM,
    AFTER_ITEM,
    FIRST_KEY,
    NEXT_KEY,
    KEY,       /* one that the schema names */
    OTHER_KEY, /* one that it does not */
    COLON,
    AFTER_MEMBER,
    COMPLETE,
} state;

typedef struct frame {
    state state;
    jn_syntax syntax;
    const char *due;       /* if not NULL, text that comes before all else */
    const jn_node *node;   /* of the value that is to come */
    const jn_shape *shape; /* of the one that it is inside */
    const jn_words *words;
    uint32_t below;
    uint32_t count; /* of items or calls; or the members that can no longer come */
    uint8_t room;   /* for nesting */
    uint8_t n_spaces;
    bool is_tagged; /* an object that is written as XML parameters */
    union {
        jn_span span;
        jn_numeral numeral;
        jn_quotation quotation;
    };
    uint64_t seen[JN_MAX_PROPERTIES / 64];
} frame;

typedef struct pooled {
    frame frame;
    uint64_t resumed_at; /* the latest step that came back to it, so that readings merge there */
} pooled;

typedef struct readings {
    size_t count;
    frame tops[JN_MAX_BRANCHES];
} readings;

struct jn_matcher {
    const jn_grammar *grammar;
    pooled *pool;
    size_t n_pooled, capacity;
    uint64_t n_steps;
    bool has_failed;
    uint8_t byte; /* of this step */
    readings *now, *next;
    readings sets[3]; /* the present ones, and two that a text takes in turn */
};

/* Puts a frame in the pool, or marks the matcher as failed. */
bool jn_matcher_push(jn_matcher *m, const frame *f, uint32_t *index);

/* Makes `next` the readings that `from` has with `byte`. */
void jn_matcher_step(jn_matcher *m, const readings *from, readings *next, uint8_t byte);

#endif
