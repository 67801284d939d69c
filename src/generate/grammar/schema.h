/* From a JSON Schema to nodes and shapes. Private to this folder.
 *
 * A node stands for several terms that a value must fit at once. Its $ref and allOf add more terms,
 * and each way of choosing among their anyOf, oneOf and enum gives a plain list, from which shapes
 * are made. A shape's members are again nodes, found by their terms, which closes any recursion. */
#ifndef JN_GENERATE_GRAMMAR_SCHEMA_H
#define JN_GENERATE_GRAMMAR_SCHEMA_H

#include "base/error.h"
#include "generate/grammar/grammar.h"

enum { JN_MAX_TERMS = 64, JN_NODE_BUCKETS = 1024 };

enum {
    JN_TYPE_NULL = 1,
    JN_TYPE_BOOLEAN = 2,
    JN_TYPE_INTEGER = 4,
    JN_TYPE_FRACTION = 8,
    JN_TYPE_STRING = 16,
    JN_TYPE_ARRAY = 32,
    JN_TYPE_OBJECT = 64,
    JN_TYPE_ANY = 127,
};

typedef enum jn_term_kind {
    JN_TERM_SCHEMA,
    JN_TERM_LOCAL, /* a schema without the keywords that add terms */
    JN_TERM_CONSTANT,
} jn_term_kind;

typedef struct jn_term {
    const jn_value *value;
    jn_term_kind kind;
} jn_term;

typedef struct jn_terms {
    jn_term items[JN_MAX_TERMS];
    size_t count;
} jn_terms;

/* A node while it is compiled. */
typedef struct jn_draft {
    jn_node node;
    jn_term *terms;
    size_t n_terms;
    size_t n_shapes;
    jn_value scalars; /* a list */
    bool is_overlap;  /* of two branches of a oneOf, so nothing may fit it */
    struct jn_draft *next, *previous, *next_in_bucket;
} jn_draft;

/* All that a pattern is made from. */
typedef struct jn_pattern_key {
    jn_str sources[8];
    size_t n_sources;
    uint32_t min_characters;
} jn_pattern_key;

typedef struct jn_compiler {
    jn_grammar *grammar;
    jn_syntax syntax;
    const jn_value *root;
    const char *what; /* as in "the schema" */
    junco_error *error;
    jn_draft *first, *last, *current;
    jn_draft *buckets[JN_NODE_BUCKETS];
    jn_terms held;             /* for the current node */
    jn_terms wanted;           /* of a node that is being asked for */
    jn_pattern_key latest_key; /* kept, as each item of an enum asks for the same */
    const jn_pattern *latest_pattern;
} jn_compiler;

/* With a `syntax`, the schema is of a call's arguments, and only objects fit it. */
junco_status jn_schema_compile(jn_grammar *grammar, const jn_value *schema, jn_syntax syntax,
                               const char *what, const jn_node **out, junco_error *error);

/* Counts work towards the limit on it. */
junco_status jn_schema_spend(jn_compiler *c, size_t n_steps);
junco_status jn_schema_fail_memory(const jn_compiler *c);

/* The node for the `wanted` terms. */
junco_status jn_schema_node(jn_compiler *c, const jn_node **out);

/* Adds what fits the `held` terms to the current node. */
junco_status jn_shapes_add(jn_compiler *c);

/* The automaton for the "pattern" keywords of the `held` terms, or NULL if they have none. */
junco_status jn_pattern_compile(jn_compiler *c, uint32_t min_characters, bool with_formats,
                                const jn_pattern **out);

/* Refuses a schema whose own keywords are unsupported or ill-formed. */
junco_status jn_keywords_check(const jn_compiler *c, const jn_value *schema);

/* NULL if the term is not a schema with that keyword. */
const jn_value *jn_keyword(jn_term term, const char *name);

/* The JN_TYPE_ values that the "type" keyword's value names, or 0 if it is ill-formed. */
unsigned jn_types_named(const jn_value *type);

#endif
