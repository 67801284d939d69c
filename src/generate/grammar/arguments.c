#include "generate/grammar/arguments.h"

#include "text/json.h"

#include <stdlib.h>

static const char QUOTE[] = {(char)JN_SIGN_QUOTE, 0};

static bool append(jn_bytes *out, const char *text)
{
    return jn_bytes_append(out, text, strlen(text));
}

static bool append_string(jn_bytes *out, jn_str text)
{
    return append(out, "\"") && jn_json_escape(out, text) && append(out, "\"");
}

static jn_str after(jn_str text, size_t size)
{
    return (jn_str){text.data + size, text.size - size};
}

/* Takes what comes before `end` off the text, and `end` too. */
static jn_str take_until(jn_str *text, const char *end)
{
    const jn_str taken = {text->data, jn_find_text(*text, end)};
    *text = after(*text, taken.size + strlen(end));
    return taken;
}

/* With its quotes. */
static size_t json_string_size(jn_str text)
{
    size_t size = 1;
    while (text.data[size] != '"') {
        size += text.data[size] == '\\' ? 2 : 1;
    }
    return size + 1;
}

/* Copies a value as JSON on one line, with a space after each comma and colon. */
static bool copy_value(jn_bytes *out, jn_str text, bool has_bare_keys)
{
    _Static_assert(JUNCO_MAX_JSON_DEPTH <= 64, "a bit for each level");
    uint64_t objects = 0; /* the innermost level is the lowest bit */
    bool is_key_next = false;
    bool ok = true;
    while (ok && text.size > 0) {
        const char c = text.data[0];
        if (c == QUOTE[0]) {
            text = after(text, 1);
            ok = append_string(out, take_until(&text, QUOTE));
        } else if (has_bare_keys && is_key_next && c != '}') {
            ok = append_string(out, take_until(&text, ":")) && append(out, ": ");
        } else {
            const size_t size = c == '"' ? json_string_size(text) : 1;
            ok = (uint8_t)c <= ' ' || (jn_bytes_append(out, text.data, size) &&
                                       append(out, c == ',' || c == ':' ? " " : ""));
            text = after(text, size);
            objects = c == '{' || c == '[' ? objects << 1 | (c == '{')
                                           : objects >> (c == '}' || c == ']');
            is_key_next = (c == '{' || c == ',') && (objects & 1);
            continue;
        }
        is_key_next = false;
    }
    return ok;
}

static const jn_node *node_of(const jn_shape *object, jn_str key)
{
    for (size_t i = 0; i < object->n_members; i++) {
        if (jn_str_equal(object->members[i].name, key)) {
            return object->members[i].node;
        }
    }
    return object->rest;
}

/* A value is a string unless its schema lets it be something else. */
static bool copy_parameter(jn_bytes *out, jn_matcher *matcher, const jn_node *node, jn_str value)
{
    if (!jn_matcher_fits(matcher, node, JN_XML_TYPED, value)) {
        return append_string(out, value);
    }
    const char *word = jn_str_is(value, "True")    ? "true"
                       : jn_str_is(value, "False") ? "false"
                       : jn_str_is(value, "None")  ? "null"
                                                   : NULL;
    return word ? append(out, word) : copy_value(out, value, false);
}

static bool copy_parameters(jn_bytes *out, jn_matcher *matcher, const jn_node *node, jn_str text)
{
    const jn_shape *object = node->shapes;
    for (; object->next; object = object->next) {
        jn_shape alone = *object;
        alone.next = NULL;
        if (jn_matcher_fits(matcher, &(jn_node){.shapes = &alone}, JN_XML_PARAMETERS, text)) {
            break;
        }
    }
    bool ok = !jn_matcher_has_failed(matcher) && append(out, "{");
    for (const char *comma = ""; ok && !jn_str_is(text, JN_XML_END); comma = ", ") {
        text = after(text, strlen(JN_XML_KEY));
        const jn_str key = take_until(&text, ">");
        const jn_str lines = take_until(&text, JN_XML_VALUE_END "\n");
        const jn_str value = after(lines, lines.size > 0);
        const jn_node *own = node_of(object, key);
        ok = own && append(out, comma) && append_string(out, key) && append(out, ": ") &&
             copy_parameter(out, matcher, own, value);
    }
    return ok && !jn_matcher_has_failed(matcher) && append(out, "}");
}

bool jn_call_convert(const jn_grammar *grammar, jn_str text, jn_calls *calls)
{
    const jn_call_form form = jn_call_form_of(grammar->syntax);
    text = after(text, 1 + strlen(form.before));
    text.size -= strlen(form.after);
    const jn_str name = {text.data, jn_find_text(text, *form.between ? form.between : "{")};
    text = after(text, name.size + strlen(form.between));
    const jn_tool *tool = grammar->tools;
    while (!jn_str_equal(tool->name, name)) {
        tool++;
    }
    jn_bytes arguments = {0};
    bool ok = false;
    if (grammar->syntax == JN_SYNTAX_XML) {
        jn_matcher *matcher = jn_matcher_create(grammar);
        ok = matcher && copy_parameters(&arguments, matcher, tool->arguments, text);
        jn_matcher_destroy(matcher);
    } else {
        ok = copy_value(&arguments, text, grammar->syntax == JN_SYNTAX_GEMMA);
    }
    /* The JSON reader put a NUL after the name. */
    ok = ok && jn_calls_add(calls, tool->name.data, arguments.items);
    free(arguments.items);
    return ok;
}
