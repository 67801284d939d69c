/* What a reply may say, compiled from its schema and its tools. */
#ifndef JN_GENERATE_GRAMMAR_GRAMMAR_H
#define JN_GENERATE_GRAMMAR_GRAMMAR_H

#include "generate/grammar/numbers.h"
#include "generate/grammar/pattern.h"
#include "generate/grammar/words.h"

enum {
    JN_MAX_PROPERTIES = 256, /* of one object */
    JN_MAX_BRANCHES = 256,   /* the shapes of one value, and the readings of a text at one time */
    JN_MAX_GRAMMAR_BYTES = 32 << 20,
    JN_ENDLESS = INT32_MAX, /* the depth of what no value fits */
};

#define JN_NO_TOOLS                                                                                \
    "the model's chat template has no tools in a syntax that junco knows; use Qwen or Gemma 4"

typedef enum jn_shape_kind {
    JN_SHAPE_STRING,
    JN_SHAPE_NUMBER,
    JN_SHAPE_ARRAY,
    JN_SHAPE_OBJECT,
} jn_shape_kind;

typedef struct jn_node jn_node;

typedef struct jn_property {
    jn_str name;
    uint64_t hash; /* of the name, as jn_quotation has it */
    const jn_node *node;
    bool is_required;
} jn_property;

/* One way for a value to be. */
typedef struct jn_shape {
    jn_shape_kind kind;
    uint32_t depth;    /* the least nesting of such a value */
    uint32_t min, max; /* characters or items */
    jn_bounds range;
    const jn_pattern *pattern; /* of a string; may be NULL */
    jn_property *members;      /* an object's properties, or an array's first items */
    size_t n_members;
    const jn_node *rest; /* of any further items or properties; NULL if there may be none */
    jn_words keys;       /* indexed by member */
    jn_words tags;       /* likewise, for the parameters of JN_SYNTAX_XML */
    struct jn_shape *next;
} jn_shape;

/* The values that fit a schema: some fixed scalars, and some shapes. */
struct jn_node {
    uint32_t depth;
    jn_words words;
    jn_words bare_words, bare_strings; /* the same, as a parameter of JN_SYNTAX_XML spells them */
    jn_shape *shapes;
};

typedef struct jn_tool {
    jn_str name;
    const jn_node *arguments; /* which are objects */
} jn_tool;

/* A zeroed struct is empty. */
typedef struct jn_grammar {
    jn_arena arena;
    size_t n_steps;        /* that compiling has taken */
    const jn_node *answer; /* NULL for any text */
    jn_value declarations; /* the tools as templates take them; undefined if there are none */
    jn_syntax syntax;
    jn_tool *tools;
    jn_words names; /* of the tools that may be called, indexed by tool */
    size_t max_calls;
    bool must_call;
} jn_grammar;

/* Compiles the options' schema, tools and choice of tools, for a model that writes calls in
 * `syntax`. The grammar must be freed even after a failure. */
junco_status jn_grammar_compile(jn_grammar *grammar, const junco_reply_options *options,
                                jn_syntax syntax, junco_error *error);
void jn_grammar_free(jn_grammar *grammar);

/* Of an array's item, or NULL if it cannot have so many. */
static inline const jn_node *jn_shape_item(const jn_shape *array, size_t index)
{
    return index >= array->max        ? NULL
           : index < array->n_members ? array->members[index].node
                                      : array->rest;
}

#endif
