/* Expressions, by recursive descent with Jinja2's precedence. */
#include "text/jinja/syntax.h"

#include "base/array.h"
#include "base/error.h"

#include <stdio.h>

enum { MAX_NESTING = 64 };

void jn_parse_fail(jn_parser *p, junco_status status, const char *problem)
{
    static const jn_lexeme end = {JN_LEX_END, 0, {"", 0}};
    if (p->status == JUNCO_OK) {
        const char *place =
            p->at->kind == JN_LEX_END ? "the end" : (p->at->text.size ? "" : "the edge of a tag");
        p->status = jn_fail(p->error, status, "line %u of the chat template: %s, at %s%.*s",
                            (unsigned)p->at->line, problem, place, JN_STR_ARGS(p->at->text));
    }
    p->at = &end;
}

jn_node *jn_parse_node(jn_parser *p, jn_node_kind kind, jn_node *a, jn_node *b)
{
    jn_node *node = jn_arena_alloc(p->arena, 1, sizeof *node);
    if (!node) {
        jn_parse_fail(p, JUNCO_ERR_MEMORY, "memory ran out");
        node = &p->spare;
    }
    *node = (jn_node){.kind = kind, .line = p->at->line, .a = a, .b = b};
    return node;
}

void jn_parse_descend(jn_parser *p)
{
    if (++p->depth > MAX_NESTING) {
        jn_parse_fail(p, JUNCO_ERR_LIMIT, "it is nested more than 64 deep");
    }
}

static bool is_word(const jn_lexeme *lexeme, const char *word)
{
    return (lexeme->kind == JN_LEX_NAME || lexeme->kind == JN_LEX_SYMBOL) &&
           jn_str_is(lexeme->text, word);
}

bool jn_parse_accept(jn_parser *p, const char *word)
{
    const bool found = is_word(p->at, word);
    p->at += found;
    return found;
}

void jn_parse_expect(jn_parser *p, const char *word)
{
    if (!jn_parse_accept(p, word)) {
        char problem[40];
        snprintf(problem, sizeof problem, "expected \"%s\"", word);
        jn_parse_fail(p, JUNCO_ERR_TEMPLATE, problem);
    }
}

jn_str jn_parse_name(jn_parser *p)
{
    if (p->at->kind != JN_LEX_NAME) {
        jn_parse_fail(p, JUNCO_ERR_TEMPLATE, "expected a name");
        return p->at->text;
    }
    return p->at++->text;
}

/* Whether a list in brackets has another item. It takes the comma or the closing bracket. */
static bool has_item(jn_parser *p, const jn_node *first, const char *close)
{
    if (first && !is_word(p->at, close)) {
        jn_parse_expect(p, ",");
    }
    return p->status == JUNCO_OK && !jn_parse_accept(p, close);
}

static jn_node *parse_items(jn_parser *p, const char *close)
{
    jn_node *first = NULL;
    for (jn_node **link = &first; has_item(p, first, close); link = &(*link)->next) {
        if (*close == '}') {
            *link = jn_parse_expression(p);
            link = &(*link)->next;
            jn_parse_expect(p, ":");
        }
        jn_str keyword = {0};
        if (*close == ')' && p->at->kind == JN_LEX_NAME && is_word(p->at + 1, "=")) {
            keyword = p->at->text;
            p->at += 2;
        }
        *link = jn_parse_expression(p);
        (*link)->keyword = keyword;
    }
    return first;
}

static jn_node *parse_literal(jn_parser *p)
{
    jn_node *node = jn_parse_node(p, JN_NODE_CONSTANT, NULL, NULL);
    const bool is_string = p->at->kind == JN_LEX_STRING;
    node->constant = jn_value_string((jn_str){0});
    do { /* strings that follow each other are joined */
        const jn_value value = jn_jinja_literal(p->arena, p->at);
        if (value.kind == JN_VALUE_UNDEFINED ||
            (is_string && !jn_string_append(p->arena, &node->constant, value.string))) {
            jn_parse_fail(p, p->arena->failed ? JUNCO_ERR_MEMORY : JUNCO_ERR_TEMPLATE,
                          "cannot read this string or number");
            return node;
        }
        node->constant = is_string ? node->constant : value;
        p->at++;
    } while (is_string && p->at->kind == JN_LEX_STRING);
    node->constant.spare = NULL; /* renders share it, so none may grow it in place */
    return node;
}

static jn_node *parse_primary(jn_parser *p)
{
    if (p->at->kind == JN_LEX_STRING || p->at->kind == JN_LEX_NUMBER) {
        return parse_literal(p);
    }
    if (jn_parse_accept(p, "(")) {
        jn_node *inner = is_word(p->at, ")") ? jn_parse_node(p, JN_NODE_TUPLE, NULL, NULL)
                                             : jn_parse_tuple(p, true);
        jn_parse_expect(p, ")");
        return inner;
    }
    jn_node *node = jn_parse_node(p, JN_NODE_CONSTANT, NULL, NULL);
    if (jn_parse_accept(p, "[")) {
        node->kind = JN_NODE_LIST;
        node->a = parse_items(p, "]");
    } else if (jn_parse_accept(p, "{")) {
        node->kind = JN_NODE_DICT;
        node->a = parse_items(p, "}");
    } else if (jn_parse_accept(p, "true") || jn_parse_accept(p, "True")) {
        node->constant = jn_value_bool(true);
    } else if (jn_parse_accept(p, "false") || jn_parse_accept(p, "False")) {
        node->constant = jn_value_bool(false);
    } else if (jn_parse_accept(p, "none") || jn_parse_accept(p, "None")) {
        node->constant = jn_value_none();
    } else if (p->at->kind == JN_LEX_NAME) {
        node->kind = JN_NODE_NAME;
        node->name = jn_parse_name(p);
    } else {
        jn_parse_fail(p, JUNCO_ERR_TEMPLATE, "expected a value");
    }
    return node;
}

static jn_node *parse_bound(jn_parser *p)
{
    return is_word(p->at, ":") || is_word(p->at, "]") ? NULL : jn_parse_expression(p);
}

static jn_node *parse_subscript(jn_parser *p, jn_node *object)
{
    jn_node *node = jn_parse_node(p, JN_NODE_ITEM, object, NULL);
    node->b = is_word(p->at, ":") ? NULL : jn_parse_expression(p);
    if (jn_parse_accept(p, ":")) {
        node->kind = JN_NODE_SLICE;
        node->c = parse_bound(p);
        node->d = jn_parse_accept(p, ":") ? parse_bound(p) : NULL;
    }
    jn_parse_expect(p, "]");
    return node;
}

static jn_node *parse_postfix(jn_parser *p, jn_node *node)
{
    for (;;) {
        if (is_word(p->at, ".") && p->at[1].kind == JN_LEX_NUMBER) {
            p->at++;
            node = jn_parse_node(p, JN_NODE_ITEM, node, parse_literal(p));
        } else if (jn_parse_accept(p, ".")) {
            node = jn_parse_node(p, JN_NODE_ATTRIBUTE, node, NULL);
            node->name = jn_parse_name(p);
        } else if (jn_parse_accept(p, "[")) {
            node = parse_subscript(p, node);
        } else if (jn_parse_accept(p, "(")) {
            node = jn_parse_node(p, JN_NODE_CALL, node, parse_items(p, ")"));
        } else {
            return node;
        }
    }
}

jn_node *jn_parse_filter(jn_parser *p, jn_node *input)
{
    jn_node *node = jn_parse_node(p, JN_NODE_FILTER, input, NULL);
    node->name = jn_parse_name(p);
    node->b = jn_parse_accept(p, "(") ? parse_items(p, ")") : NULL;
    return node;
}

/* A test may take one argument without brackets, as in "x is divisibleby 3". */
static jn_node *parse_test(jn_parser *p, jn_node *input)
{
    const bool negated = jn_parse_accept(p, "not");
    jn_node *node = jn_parse_filter(p, input);
    node->kind = JN_NODE_TEST;
    const jn_lexeme *next = p->at;
    const bool is_name = next->kind == JN_LEX_NAME && !is_word(next, "else") &&
                         !is_word(next, "or") && !is_word(next, "and");
    if (p->status == JUNCO_OK && next[-1].kind == JN_LEX_NAME &&
        (is_name || next->kind == JN_LEX_STRING || next->kind == JN_LEX_NUMBER ||
         is_word(next, "[") || is_word(next, "{"))) {
        node->b = parse_postfix(p, parse_primary(p));
    }
    return negated ? jn_parse_node(p, JN_NODE_NOT, node, NULL) : node;
}

static jn_node *parse_signed(jn_parser *p)
{
    const jn_str sign = p->at->text;
    if (!jn_parse_accept(p, "-") && !jn_parse_accept(p, "+")) {
        return parse_postfix(p, parse_primary(p));
    }
    jn_parse_descend(p);
    jn_node *node = jn_parse_node(p, JN_NODE_SIGN, parse_signed(p), NULL);
    node->name = sign;
    p->depth--;
    return node;
}

static jn_node *parse_filtered(jn_parser *p)
{
    jn_node *node = parse_signed(p);
    for (;;) {
        if (jn_parse_accept(p, "|")) {
            node = jn_parse_filter(p, node);
        } else if (jn_parse_accept(p, "is")) {
            node = parse_test(p, node);
        } else {
            return node;
        }
    }
}

static bool accept_any(jn_parser *p, const char *const *words)
{
    while (*words && !jn_parse_accept(p, *words)) {
        words++;
    }
    return *words != NULL;
}

static jn_node *parse_binary(jn_parser *p, size_t level)
{
    static const char *const levels[][5] = {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}};
    if (level == JN_COUNT(levels)) {
        return parse_filtered(p);
    }
    jn_node *node = parse_binary(p, level + 1);
    for (jn_str symbol = p->at->text; accept_any(p, levels[level]); symbol = p->at->text) {
        node = jn_parse_node(p, JN_NODE_BINARY, node, parse_binary(p, level + 1));
        node->name = symbol;
    }
    return node;
}

static jn_node *parse_comparison(jn_parser *p)
{
    static const char *const symbols[] = {"==", "!=", "<", "<=", ">", ">=", "in", NULL};
    jn_node *first = parse_binary(p, 0);
    jn_node *rest = NULL;
    for (jn_node **link = &rest;; link = &(*link)->next) {
        jn_str symbol = p->at->text;
        if (is_word(p->at, "not") && is_word(p->at + 1, "in")) {
            symbol = jn_str_from("not in");
            p->at += 2;
        } else if (!accept_any(p, symbols)) {
            return rest ? jn_parse_node(p, JN_NODE_COMPARE, first, rest) : first;
        }
        *link = parse_binary(p, 0);
        (*link)->keyword = symbol;
    }
}

static jn_node *parse_not(jn_parser *p)
{
    if (!jn_parse_accept(p, "not")) {
        return parse_comparison(p);
    }
    jn_parse_descend(p);
    jn_node *node = jn_parse_node(p, JN_NODE_NOT, parse_not(p), NULL);
    p->depth--;
    return node;
}

static jn_node *parse_and(jn_parser *p)
{
    jn_node *node = parse_not(p);
    while (jn_parse_accept(p, "and")) {
        node = jn_parse_node(p, JN_NODE_AND, node, parse_not(p));
    }
    return node;
}

static jn_node *parse_or(jn_parser *p)
{
    jn_parse_descend(p);
    jn_node *node = parse_and(p);
    while (jn_parse_accept(p, "or")) {
        node = jn_parse_node(p, JN_NODE_OR, node, parse_and(p));
    }
    p->depth--;
    return node;
}

jn_node *jn_parse_expression(jn_parser *p)
{
    jn_node *node = parse_or(p);
    while (jn_parse_accept(p, "if")) {
        node = jn_parse_node(p, JN_NODE_CHOICE, parse_or(p), node);
        jn_parse_descend(p);
        node->c = jn_parse_accept(p, "else") ? jn_parse_expression(p) : NULL;
        p->depth--;
    }
    return node;
}

jn_node *jn_parse_tuple(jn_parser *p, bool with_choice)
{
    jn_node *first = with_choice ? jn_parse_expression(p) : parse_or(p);
    if (!is_word(p->at, ",")) {
        return first;
    }
    for (jn_node *last = first;
         jn_parse_accept(p, ",") && p->at->kind != JN_LEX_CLOSE && !is_word(p->at, ")");
         last = last->next) {
        last->next = with_choice ? jn_parse_expression(p) : parse_or(p);
    }
    return jn_parse_node(p, JN_NODE_TUPLE, first, NULL);
}
