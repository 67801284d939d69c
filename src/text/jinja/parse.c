/* Statements, and the whole template. */
#include "text/jinja/syntax.h"

#include "base/array.h"
#include "base/error.h"
#include "base/utf8.h"

#include <stdlib.h>

enum { MAX_SOURCE_BYTES = 256 * 1024 };

static jn_node *parse_body(jn_parser *p);

static void expect_close(jn_parser *p)
{
    if (p->at->kind == JN_LEX_CLOSE) {
        p->at++;
    } else {
        jn_parse_fail(p, JUNCO_ERR_TEMPLATE, "expected the end of the tag");
    }
}

/* The rest of a tag, and the statements after it. */
static jn_node *parse_block(jn_parser *p)
{
    (void)jn_parse_accept(p, ":");
    expect_close(p);
    jn_node *body = parse_body(p);
    p->at += p->at->kind == JN_LEX_OPEN_TAG;
    return body;
}

static jn_node *parse_target(jn_parser *p)
{
    const bool bracketed = jn_parse_accept(p, "(");
    jn_node *first = NULL;
    jn_node **link = &first;
    do {
        *link = jn_parse_node(p, JN_NODE_NAME, NULL, NULL);
        (*link)->name = jn_parse_name(p);
        link = &(*link)->next;
    } while (jn_parse_accept(p, ","));
    if (bracketed) {
        jn_parse_expect(p, ")");
    }
    return first->next ? jn_parse_node(p, JN_NODE_TUPLE, first, NULL) : first;
}

static jn_node *parse_if(jn_parser *p)
{
    jn_node *first = NULL;
    jn_node **link = &first;
    do {
        *link = jn_parse_node(p, JN_NODE_IF, jn_parse_tuple(p, false), NULL);
        (*link)->b = parse_block(p);
        link = &(*link)->c;
    } while (jn_parse_accept(p, "elif"));
    *link = jn_parse_accept(p, "else") ? parse_block(p) : NULL;
    jn_parse_expect(p, "endif");
    return first;
}

static jn_node *parse_for(jn_parser *p)
{
    jn_node *node = jn_parse_node(p, JN_NODE_FOR, parse_target(p), NULL);
    jn_parse_expect(p, "in");
    node->b = jn_parse_tuple(p, false);
    node->e = jn_parse_accept(p, "if") ? jn_parse_expression(p) : NULL;
    node->c = parse_block(p);
    node->d = jn_parse_accept(p, "else") ? parse_block(p) : NULL;
    jn_parse_expect(p, "endfor");
    return node;
}

/* A block's output, passed through the filters that its tag names. */
static jn_node *parse_capture(jn_parser *p, bool starts_with_filter, const char *end)
{
    jn_node *capture = jn_parse_node(p, JN_NODE_CAPTURE, NULL, NULL);
    jn_node *node = starts_with_filter ? jn_parse_filter(p, capture) : capture;
    while (jn_parse_accept(p, "|")) {
        node = jn_parse_filter(p, node);
    }
    capture->a = parse_block(p);
    jn_parse_expect(p, end);
    return node;
}

static jn_node *parse_set(jn_parser *p)
{
    jn_node *node = jn_parse_node(p, JN_NODE_SET, parse_target(p), NULL);
    if (jn_parse_accept(p, ".")) {
        node->a = jn_parse_node(p, JN_NODE_ATTRIBUTE, node->a, NULL);
        node->a->name = jn_parse_name(p);
    }
    node->b = jn_parse_accept(p, "=") ? jn_parse_tuple(p, true) : parse_capture(p, false, "endset");
    return node;
}

static jn_node *parse_macro(jn_parser *p)
{
    jn_node *node = jn_parse_node(p, JN_NODE_MACRO, NULL, NULL);
    node->name = jn_parse_name(p);
    jn_parse_expect(p, "(");
    for (jn_node **link = &node->a; p->status == JUNCO_OK && !jn_parse_accept(p, ")");
         link = &(*link)->next) {
        if (node->a) {
            jn_parse_expect(p, ",");
        }
        *link = jn_parse_node(p, JN_NODE_NAME, NULL, NULL);
        (*link)->name = jn_parse_name(p);
        (*link)->a = jn_parse_accept(p, "=") ? jn_parse_expression(p) : NULL;
    }
    node->b = parse_block(p);
    jn_parse_expect(p, "endmacro");
    return node;
}

/* Leaves the last tag's end to the caller. */
static jn_node *parse_statement(jn_parser *p)
{
    if (jn_parse_accept(p, "if")) {
        return parse_if(p);
    }
    if (jn_parse_accept(p, "for")) {
        return parse_for(p);
    }
    if (jn_parse_accept(p, "set")) {
        return parse_set(p);
    }
    if (jn_parse_accept(p, "macro")) {
        return parse_macro(p);
    }
    if (jn_parse_accept(p, "filter")) {
        return jn_parse_node(p, JN_NODE_OUTPUT, parse_capture(p, true, "endfilter"), NULL);
    }
    if (jn_parse_accept(p,
                        "generation")) { /* transformers marks the model's turns so, for training */
        return jn_parse_node(p, JN_NODE_OUTPUT, parse_capture(p, false, "endgeneration"), NULL);
    }
    if (jn_parse_accept(p, "break")) {
        return jn_parse_node(p, JN_NODE_BREAK, NULL, NULL);
    }
    if (!jn_parse_accept(p, "continue")) {
        jn_parse_fail(p, JUNCO_ERR_UNSUPPORTED, "junco does not have this tag");
    }
    return jn_parse_node(p, JN_NODE_CONTINUE, NULL, NULL);
}

static bool ends_body(const jn_lexeme *at)
{
    if (at->kind != JN_LEX_OPEN_TAG) {
        return at->kind == JN_LEX_END;
    }
    const jn_str word = at[1].text;
    return jn_str_is(word, "else") || jn_str_is(word, "elif") ||
           (word.size > 3 && memcmp(word.data, "end", 3) == 0);
}

static jn_node *parse_body(jn_parser *p)
{
    jn_node *first = NULL;
    jn_parse_descend(p);
    for (jn_node **link = &first; !ends_body(p->at); link = &(*link)->next) {
        const jn_lexeme *lexeme = p->at++;
        if (lexeme->kind == JN_LEX_TEXT) {
            jn_node *text = jn_parse_node(p, JN_NODE_CONSTANT, NULL, NULL);
            text->constant = jn_value_string(lexeme->text);
            *link = jn_parse_node(p, JN_NODE_OUTPUT, text, NULL);
        } else {
            *link = lexeme->kind == JN_LEX_OPEN_TAG
                        ? parse_statement(p)
                        : jn_parse_node(p, JN_NODE_OUTPUT, jn_parse_tuple(p, true), NULL);
            expect_close(p);
        }
        (*link)->line = lexeme->line;
    }
    p->depth--;
    return first;
}

/* Jinja2 reads every line end as \n, and drops the last. */
static jn_str copy_source(char *copy, jn_str source)
{
    size_t size = 0;
    for (size_t i = 0; i < source.size; i++) {
        const bool is_return = source.data[i] == '\r';
        copy[size++] = (char)(is_return ? '\n' : source.data[i]);
        i += is_return && i + 1 < source.size && source.data[i + 1] == '\n';
    }
    return (jn_str){copy, size - (size > 0 && copy[size - 1] == '\n')};
}

static junco_status parse(jn_jinja *jinja, jn_str source, junco_error *error)
{
    if (source.size > MAX_SOURCE_BYTES) {
        return jn_fail(error, JUNCO_ERR_LIMIT,
                       "the chat template has %zu bytes, and the limit is %d", source.size,
                       MAX_SOURCE_BYTES);
    }
    if (jn_utf8_valid_size(source.data, source.size) != source.size) {
        return jn_fail(error, JUNCO_ERR_TEMPLATE, "the chat template is not valid UTF-8");
    }
    char *copy = jn_arena_alloc(&jinja->arena, source.size, 1);
    if (!copy) {
        return jn_fail_memory(error, "the chat template");
    }
    jn_lexeme *lexemes = NULL;
    jn_parser p = {.arena = &jinja->arena, .error = error};
    p.status = jn_jinja_lex(copy_source(copy, source), &lexemes, error);
    if (p.status == JUNCO_OK) {
        p.at = lexemes;
        jinja->statements = parse_body(&p);
        if (p.at->kind != JN_LEX_END) {
            p.at++;
            jn_parse_fail(&p, JUNCO_ERR_TEMPLATE, "no block is open that this belongs to");
        }
    }
    free(lexemes);
    return p.status;
}

junco_status jn_jinja_parse(jn_jinja **out, jn_str source, junco_error *error)
{
    *out = NULL;
    jn_jinja *jinja = calloc(1, sizeof *jinja);
    const junco_status status =
        jinja ? parse(jinja, source, error) : jn_fail_memory(error, "the chat template");
    if (status != JUNCO_OK) {
        jn_jinja_free(jinja);
        return status;
    }
    *out = jinja;
    return JUNCO_OK;
}

void jn_jinja_free(jn_jinja *jinja)
{
    if (jinja) {
        jn_arena_free(&jinja->arena);
        free(jinja);
    }
}
