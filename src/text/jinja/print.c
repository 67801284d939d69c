/* Values as text: Python's str() and repr(), its json.dumps(), and HTML escaping. */
#include "text/jinja/render.h"

#include "text/unicode.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef enum notation { PYTHON, JSON, ASCII_JSON, HTML } notation;

typedef struct printer {
    jn_render *r;
    jn_value out;
    notation notation;
    jn_value indent; /* a string, or none to keep to one line */
    jn_marked comma, colon;
    bool sorts_keys;
} printer;

static jn_marked trusted(const char *text)
{
    return (jn_marked){text, NULL, strlen(text)};
}

/* Writes the character's escape, or "" if it needs none. */
static void escape_char(char out[16], notation n, uint32_t code, char quote)
{
    static const char controls[] = "\n\r\t\b\f";
    const char *control =
        code && code < ' ' ? memchr(controls, (int)code, n == PYTHON ? 3 : 5) : NULL;
    out[0] = 0;
    if (n == HTML) {
        const char *name = code == '&' ? "amp" : (code == '<' ? "lt" : (code == '>' ? "gt" : NULL));
        if (name || code == '"' || code == '\'') {
            snprintf(out, 16, "&%s;", name ? name : (code == '"' ? "#34" : "#39"));
        }
    } else if (control || code == '\\' || code == (uint32_t)quote) {
        snprintf(out, 16, "\\%c", control ? "nrtbf"[control - controls] : (char)code);
    } else if (n == PYTHON && (code < ' ' || (code >= 0x7F && code <= 0xA0) || code == 0xAD)) {
        snprintf(out, 16, "\\x%02x", (unsigned)code);
    } else if (n == ASCII_JSON && code > 0xFFFF) {
        snprintf(out, 16, "\\u%04x\\u%04x", (unsigned)(0xD7C0 + (code >> 10)) & 0xFFFF,
                 (unsigned)(0xDC00 + (code & 0x3FF)));
    } else if (code < ' ' || (n == ASCII_JSON && code > 0x7E) ||
               (n == PYTHON && code > ' ' && jn_is_space(code))) {
        snprintf(out, 16, "\\u%04x", (unsigned)code);
    }
}

static void print_string(printer *p, const jn_value *string)
{
    const jn_str text = jn_value_str(string);
    if (!jn_spend(p->r, text.size / 4)) {
        return;
    }
    const bool is_single = p->notation == PYTHON && (!memchr(text.data, '\'', text.size) ||
                                                     memchr(text.data, '"', text.size));
    const char *quote = p->notation == HTML ? "" : (is_single ? "'" : "\"");
    jn_add_text(p->r, &p->out, quote);
    size_t n_done = 0;
    for (size_t at = 0; at < text.size && p->r->status == JUNCO_OK;) {
        const jn_char c = jn_char_at(text, at);
        char escape[16];
        escape_char(escape, p->notation, c.code, *quote);
        if (*escape) {
            jn_add_marked(p->r, &p->out, jn_substring(string, n_done, at).string);
            jn_add_text(p->r, &p->out, escape);
            n_done = at + c.size;
        }
        at += c.size;
    }
    jn_add_marked(p->r, &p->out, jn_substring(string, n_done, text.size).string);
    jn_add_text(p->r, &p->out, quote);
}

static void print_scalar(printer *p, const jn_value *value)
{
    const bool is_python = p->notation == PYTHON;
    char digits[32];
    const char *text = digits;
    if (value->kind == JN_VALUE_NONE) {
        text = is_python ? "None" : "null";
    } else if (value->kind == JN_VALUE_BOOL) {
        text = value->integer ? (is_python ? "True" : "true") : (is_python ? "False" : "false");
    } else if (value->kind == JN_VALUE_INT) {
        snprintf(digits, sizeof digits, "%" PRId64, value->integer);
    } else if (value->kind == JN_VALUE_FLOAT && (is_python || isfinite(value->real))) {
        (void)jn_spend(p->r, 200);
        jn_write_float(digits, value->real);
    } else if (value->kind == JN_VALUE_FLOAT) {
        text = isnan(value->real) ? "NaN" : (value->real < 0 ? "-Infinity" : "Infinity");
    } else if (value->kind == JN_VALUE_UNDEFINED && is_python) {
        text = "Undefined";
    } else {
        (void)jn_refuse(p->r, "print", value);
        return;
    }
    jn_add_text(p->r, &p->out, text);
}

static void start_line(printer *p, size_t level)
{
    if (p->indent.kind == JN_VALUE_STRING && jn_spend(p->r, level)) {
        jn_add_text(p->r, &p->out, "\n");
        for (size_t i = 0; i < level; i++) {
            jn_add_marked(p->r, &p->out, p->indent.string);
        }
    }
}

static void print_value(printer *p, const jn_value *value, size_t level);

static void print_key(printer *p, const jn_value *key)
{
    if (p->notation == PYTHON || key->kind == JN_VALUE_STRING) {
        print_value(p, key, 0);
    } else {
        jn_add_text(p->r, &p->out, "\"");
        print_scalar(p, key);
        jn_add_text(p->r, &p->out, "\"");
    }
    jn_add_marked(p->r, &p->out, p->colon);
}

/* A dict's members, as a list of pairs, in the order of their keys. */
static jn_value sorted_members(jn_render *r, const jn_value *dict)
{
    jn_arguments case_sensitive = {jn_value_list(), jn_value_dict()};
    jn_add_item(r, &case_sensitive.positional, jn_value_bool(true));
    const jn_value pairs = jn_apply_filter(r, jn_str_from("dictsort"), dict, &case_sensitive);
    return r->status == JUNCO_OK ? pairs : jn_value_list();
}

static void print_container(printer *p, const jn_value *value, size_t level)
{
    const bool is_dict = value->kind == JN_VALUE_DICT;
    const bool is_tuple = value->kind == JN_VALUE_TUPLE && p->notation == PYTHON;
    const size_t count = is_dict ? value->dict.count : value->list.count;
    const jn_value *pairs =
        is_dict && p->sorts_keys ? sorted_members(p->r, value).list.items : NULL;
    jn_add_text(p->r, &p->out, is_dict ? "{" : (is_tuple ? "(" : "["));
    for (size_t i = 0; i < count && p->r->status == JUNCO_OK; i++) {
        if (i > 0) {
            jn_add_marked(p->r, &p->out, p->comma);
        }
        start_line(p, level + 1);
        if (is_dict) {
            print_key(p, pairs ? &pairs[i].list.items[0] : &value->dict.members[i].key);
            print_value(p, pairs ? &pairs[i].list.items[1] : &value->dict.members[i].value,
                        level + 1);
        } else {
            print_value(p, &value->list.items[i], level + 1);
        }
    }
    if (count > 0) {
        start_line(p, level);
    }
    jn_add_text(p->r, &p->out, is_dict ? "}" : (is_tuple ? (count == 1 ? ",)" : ")") : "]"));
}

static void print_value(printer *p, const jn_value *value, size_t level)
{
    if (!jn_descend(p->r)) {
        return;
    }
    if (value->kind == JN_VALUE_STRING) {
        print_string(p, value);
    } else if (value->kind == JN_VALUE_DICT || value->kind == JN_VALUE_LIST ||
               value->kind == JN_VALUE_TUPLE) {
        print_container(p, value, level);
    } else {
        print_scalar(p, value);
    }
    p->r->depth--;
}

static printer start_printer(jn_render *r, notation n)
{
    return (printer){.r = r,
                     .out = jn_empty_string(),
                     .notation = n,
                     .comma = trusted(", "),
                     .colon = trusted(": ")};
}

/* Always a string, even after a failure. */
jn_value jn_to_string(jn_render *r, const jn_value *value)
{
    if (value->kind == JN_VALUE_STRING) {
        return *value;
    }
    printer p = start_printer(r, PYTHON);
    if (value->kind != JN_VALUE_UNDEFINED) {
        print_value(&p, value, 0);
    }
    return p.out;
}

jn_value jn_escape(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    const jn_value string = jn_to_string(r, self);
    if (string.is_markup) {
        return string;
    }
    printer p = start_printer(r, HTML);
    print_string(&p, &string);
    p.out.is_markup = true;
    return p.out;
}

/* With the parameters that transformers gives its own `tojson`. */
jn_value jn_to_json(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_value ensure_ascii = jn_argument(arguments, 0, "ensure_ascii");
    const jn_value separators = jn_argument(arguments, 2, "separators");
    const jn_value sort_keys = jn_argument(arguments, 3, "sort_keys");
    printer p = start_printer(r, jn_is_true(&ensure_ascii) ? ASCII_JSON : JSON);
    p.sorts_keys = jn_is_true(&sort_keys);
    p.indent = jn_argument(arguments, 1, "indent");
    if (jn_is_integer(&p.indent)) {
        const jn_value space = jn_value_string(jn_str_from(" "));
        p.indent = jn_calculate(r, jn_str_from("*"), &space, &p.indent);
    }
    if (jn_has_items(&separators) && separators.list.count == 2) {
        p.comma = jn_to_string(r, &separators.list.items[0]).string;
        p.colon = jn_to_string(r, &separators.list.items[1]).string;
    } else if (p.indent.kind == JN_VALUE_STRING) {
        p.comma = trusted(",");
    }
    print_value(&p, self, 0);
    return p.out;
}
