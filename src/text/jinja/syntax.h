/* A template's tokens and its tree. Private to src/text/jinja. */
#ifndef JN_TEXT_JINJA_SYNTAX_H
#define JN_TEXT_JINJA_SYNTAX_H

#include "text/jinja/jinja.h"

typedef enum jn_lexeme_kind {
    JN_LEX_END,
    JN_LEX_TEXT,
    JN_LEX_OPEN_OUTPUT,
    JN_LEX_OPEN_TAG,
    JN_LEX_CLOSE,
    JN_LEX_NAME,
    JN_LEX_SYMBOL,
    JN_LEX_NUMBER,
    JN_LEX_STRING, /* without its quotes, and with its escapes as they were written */
} jn_lexeme_kind;

typedef struct jn_lexeme {
    jn_lexeme_kind kind;
    uint32_t line;
    jn_str text;
} jn_lexeme;

/* `source` has only \n for line ends. `*out` ends in JN_LEX_END, and is the caller's to free() even
 * after a failure. */
junco_status jn_jinja_lex(jn_str source, jn_lexeme **out, junco_error *error);

/* The value of a string or number; undefined if it is malformed or memory runs out. */
jn_value jn_jinja_literal(jn_arena *arena, const jn_lexeme *lexeme);

typedef enum jn_node_kind {
    JN_NODE_CONSTANT,
    JN_NODE_NAME,
    JN_NODE_LIST,      /* a... */
    JN_NODE_TUPLE,     /* a... */
    JN_NODE_DICT,      /* a... as key, value, key, value */
    JN_NODE_ATTRIBUTE, /* a.name */
    JN_NODE_ITEM,      /* a[b] */
    JN_NODE_SLICE,     /* a[b:c:d] */
    JN_NODE_CALL,      /* a(b...) */
    JN_NODE_FILTER,    /* a|name(b...) */
    JN_NODE_TEST,      /* a is name(b...) */
    JN_NODE_NOT,
    JN_NODE_SIGN,    /* name a */
    JN_NODE_BINARY,  /* a name b */
    JN_NODE_COMPARE, /* a, then b..., each with its operator as `keyword` */
    JN_NODE_AND,
    JN_NODE_OR,
    JN_NODE_CHOICE,  /* b if a else c */
    JN_NODE_CAPTURE, /* the output of the statements a... */

    JN_NODE_OUTPUT, /* a */
    JN_NODE_IF,     /* if a: b... else: c... */
    JN_NODE_FOR,    /* for a in b if e: c... else: d... */
    JN_NODE_SET,    /* a = b */
    JN_NODE_MACRO,  /* name(a...): b...; a parameter is a name, with its default as its `a` */
    JN_NODE_BREAK,
    JN_NODE_CONTINUE,
} jn_node_kind;

typedef struct jn_node {
    jn_node_kind kind;
    uint32_t line;
    jn_str name;
    jn_str keyword; /* of an argument that is passed by name */
    jn_value constant;
    struct jn_node *a, *b, *c, *d, *e;
    struct jn_node *next; /* in a list, written "a..." above */
} jn_node;

struct jn_jinja {
    jn_arena arena;
    const jn_node *statements;
};

/* The first failure is kept, and from then on the parser sees only JN_LEX_END. */
typedef struct jn_parser {
    const jn_lexeme *at;
    jn_arena *arena;
    junco_error *error;
    junco_status status;
    size_t depth;
    jn_node spare; /* stands in for a node that could not be allocated */
} jn_parser;

void jn_parse_fail(jn_parser *p, junco_status status, const char *problem);
jn_node *jn_parse_node(jn_parser *p, jn_node_kind kind, jn_node *a, jn_node *b);

/* Counts one more level of nesting, which the caller takes off `depth` again. */
void jn_parse_descend(jn_parser *p);

/* `word` is a name or a symbol. */
bool jn_parse_accept(jn_parser *p, const char *word);
void jn_parse_expect(jn_parser *p, const char *word);
jn_str jn_parse_name(jn_parser *p);

jn_node *jn_parse_expression(jn_parser *p);

/* Expressions with commas between them make a tuple. A `for` or an `if` takes no "x if y". */
jn_node *jn_parse_tuple(jn_parser *p, bool with_choice);

/* "name(arguments)", applied to `input`. */
jn_node *jn_parse_filter(jn_parser *p, jn_node *input);

#endif
