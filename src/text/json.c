#include "text/json.h"

#include "base/error.h"
#include "base/sort.h"
#include "base/utf8.h"
#include "text/jinja/strings.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char ESCAPES[] = "\"\\bfnrt/";
static const char ESCAPED[] = "\"\\\b\f\n\r\t/";

typedef struct reader {
    jn_arena *arena;
    jn_str text;
    size_t at;
    const char *what;
    junco_error *error;
} reader;

static junco_status refuse(const reader *r, junco_status status, const char *problem)
{
    size_t line = 1;
    size_t column = 1;
    for (size_t i = 0; i < r->at; i++) {
        const bool breaks = r->text.data[i] == '\n';
        line += breaks;
        column = breaks ? 1 : column + ((r->text.data[i] & 0xC0) != 0x80);
    }
    return jn_fail(r->error, status, "%s cannot be read as JSON at line %zu, column %zu: %s",
                   r->what, line, column, problem);
}

static junco_status expected(const reader *r, const char *thing)
{
    char problem[96];
    snprintf(problem, sizeof problem, "%s %s",
             r->at == r->text.size ? "it ends before" : "there should be", thing);
    return refuse(r, JUNCO_ERR_ARGUMENT, problem);
}

/* 0 at the end. */
static char peek(const reader *r)
{
    return *(r->at < r->text.size ? r->text.data + r->at : "");
}

static bool take(reader *r, const char *word)
{
    const size_t size = strlen(word);
    const bool found = size <= r->text.size - r->at && !memcmp(r->text.data + r->at, word, size);
    r->at += found ? size : 0;
    return found;
}

static bool skip_all(reader *r, const char *set)
{
    const size_t start = r->at;
    while (peek(r) && strchr(set, peek(r))) {
        r->at++;
    }
    return r->at > start;
}

static void skip_space(reader *r)
{
    (void)skip_all(r, " \t\r\n");
}

/* Templates have no integers from the largest of 64 bits on, but schemas use those as bounds. */
static jn_value read_wide_integer(jn_str text)
{
    if (jn_str_is(text, "9223372036854775807") || jn_str_is(text, "-9223372036854775808")) {
        return jn_value_int(text.data[0] == '-' ? INT64_MIN : INT64_MAX);
    }
    char real[128];
    snprintf(real, sizeof real, "%.*se0", JN_STR_ARGS(text));
    return jn_read_number(jn_str_from(real));
}

static junco_status read_number(reader *r, jn_value *out)
{
    static const char digits[] = "0123456789";
    const size_t start = r->at;
    (void)take(r, "-");
    if (!take(r, "0") && !skip_all(r, digits)) {
        return expected(r, r->at > start ? "a digit" : "a value");
    }
    if (take(r, ".") && !skip_all(r, digits)) {
        return expected(r, "a digit");
    }
    if (take(r, "e") || take(r, "E")) {
        (void)(take(r, "+") || take(r, "-"));
        if (!skip_all(r, digits)) {
            return expected(r, "a digit");
        }
    }
    const jn_str text = {r->text.data + start, r->at - start};
    *out = jn_read_number(text);
    *out = out->kind == JN_VALUE_UNDEFINED ? read_wide_integer(text) : *out;
    if (out->kind == JN_VALUE_UNDEFINED || (out->kind == JN_VALUE_FLOAT && !isfinite(out->real))) {
        r->at = start;
        return refuse(r, JUNCO_ERR_LIMIT, "the number is too long or too large; use a string");
    }
    return JUNCO_OK;
}

static bool read_hex(reader *r, uint32_t *code)
{
    static const char digits[] = "0123456789abcdef";
    *code = 0;
    for (size_t i = 0; i < 4; i++, r->at++) {
        const char *digit = peek(r) >= '0' ? strchr(digits, peek(r) | 0x20) : NULL;
        if (!digit) {
            return false;
        }
        *code = *code << 4 | (uint32_t)(digit - digits);
    }
    return true;
}

/* What follows a backslash. */
static junco_status read_escape(reader *r, uint32_t *code)
{
    const char *letter = peek(r) ? strchr(ESCAPES, peek(r)) : NULL;
    if (letter) {
        r->at++;
        *code = (uint8_t)ESCAPED[letter - ESCAPES];
        return JUNCO_OK;
    }
    if (!take(r, "u") || !read_hex(r, code)) {
        return expected(r, "an escape such as \\n, \\\\ or \\u00e9");
    }
    if (*code >> 11 == 0xD800 >> 11) {
        uint32_t low = 0;
        if (*code >= 0xDC00 || !take(r, "\\u") || !read_hex(r, &low) || low >> 10 != 0xDC00 >> 10) {
            return expected(r, "both halves of a surrogate pair");
        }
        *code = 0x10000 + ((*code & 0x3FF) << 10) + (low & 0x3FF);
    }
    return JUNCO_OK;
}

/* What follows the opening quote. */
static junco_status read_string(reader *r, jn_value *out)
{
    size_t end = r->at;
    while (end < r->text.size && r->text.data[end] != '"') {
        end += r->text.data[end] == '\\' ? 2 : 1;
    }
    char *bytes = jn_arena_alloc(r->arena, end - r->at + 1, 1);
    if (!bytes) {
        return jn_fail_memory(r->error, r->what);
    }
    size_t size = 0;
    while (!take(r, "\"")) {
        uint32_t code = 0;
        const size_t length = jn_utf8_decode(r->text.data + r->at, r->text.size - r->at, &code);
        if (length == 0 || code < ' ') {
            return expected(r, length || r->at == r->text.size ? "a closing quote or an escape"
                                                               : "valid UTF-8");
        }
        r->at += length;
        JN_TRY(code == '\\' ? read_escape(r, &code) : JUNCO_OK);
        char encoded[4];
        const size_t n_bytes = jn_utf8_encode(code, encoded);
        memcpy(bytes + size, encoded, n_bytes);
        size += n_bytes;
    }
    bytes[size] = 0;
    *out = jn_value_user_string(r->arena, (jn_str){bytes, size});
    return r->arena->failed ? jn_fail_memory(r->error, r->what) : JUNCO_OK;
}

static bool key_is_before(void *members, size_t a, size_t b)
{
    return jn_str_compare(jn_value_str(&((jn_member *)members)[a].key),
                          jn_value_str(&((jn_member *)members)[b].key)) < 0;
}

/* A key that is repeated keeps its first place and its last value, as in Python. */
static bool merge_repeats(jn_value *dict)
{
    jn_member *members = dict->dict.members;
    const size_t count = dict->dict.count;
    size_t *order = jn_sorted_order(count, key_is_before, members);
    if (!order) {
        return false;
    }
    for (size_t i = count - 1; i > 0; i--) {
        if (!key_is_before(members, order[i - 1], order[i])) {
            members[order[i - 1]].value = members[order[i]].value;
            members[order[i]].value.kind = JN_VALUE_UNDEFINED;
        }
    }
    free(order);
    dict->dict.count = 0;
    dict->spare = NULL;
    for (size_t i = 0; i < count; i++) {
        if (members[i].value.kind != JN_VALUE_UNDEFINED) {
            members[dict->dict.count++] = members[i];
        }
    }
    return true;
}

static junco_status read_value(reader *r, size_t depth, jn_value *out);

static junco_status read_entry(reader *r, size_t depth, jn_value *container)
{
    const bool is_dict = container->kind == JN_VALUE_DICT;
    jn_value key = {0};
    jn_value value = {0};
    if (is_dict) {
        skip_space(r);
        JN_TRY(take(r, "\"") ? read_string(r, &key) : expected(r, "a key in double quotes"));
        skip_space(r);
        JN_TRY(take(r, ":") ? JUNCO_OK : expected(r, "a colon"));
    }
    JN_TRY(read_value(r, depth, &value));
    const bool added = is_dict ? jn_dict_append(r->arena, container, key, value)
                               : jn_list_append(r->arena, container, value);
    return added ? JUNCO_OK : jn_fail_memory(r->error, r->what);
}

static junco_status read_container(reader *r, size_t depth, jn_value *out)
{
    _Static_assert(JUNCO_MAX_JSON_DEPTH == 64, "the message has the limit");
    if (depth == JUNCO_MAX_JSON_DEPTH) {
        return refuse(r, JUNCO_ERR_LIMIT, "it is nested more than 64 deep; flatten it");
    }
    const bool is_dict = r->text.data[r->at++] == '{';
    const char *closing = is_dict ? "}" : "]";
    *out = is_dict ? jn_value_dict() : jn_value_list();
    skip_space(r);
    if (take(r, closing)) {
        return JUNCO_OK;
    }
    do {
        JN_TRY(read_entry(r, depth + 1, out));
        skip_space(r);
    } while (take(r, ","));
    if (!take(r, closing)) {
        return expected(r, is_dict ? "a comma or }" : "a comma or ]");
    }
    return !is_dict || merge_repeats(out) ? JUNCO_OK : jn_fail_memory(r->error, r->what);
}

static junco_status read_value(reader *r, size_t depth, jn_value *out)
{
    skip_space(r);
    const char first = peek(r);
    if (first == '{' || first == '[') {
        return read_container(r, depth, out);
    }
    if (take(r, "true") || take(r, "false") || take(r, "null")) {
        *out = first == 'n' ? jn_value_none() : jn_value_bool(first == 't');
        return JUNCO_OK;
    }
    return take(r, "\"") ? read_string(r, out) : read_number(r, out);
}

junco_status jn_json_read(jn_arena *arena, jn_str text, const char *what, jn_value *out,
                          junco_error *error)
{
    if (text.size > JUNCO_MAX_JSON_BYTES) {
        return jn_fail(error, JUNCO_ERR_LIMIT, "%s may have at most %d bytes; send less", what,
                       JUNCO_MAX_JSON_BYTES);
    }
    reader r = {.arena = arena, .text = text, .what = what, .error = error};
    if (take(&r, "\xEF\xBB\xBF")) {
        r.text = (jn_str){text.data + r.at, text.size - r.at};
        r.at = 0;
    }
    JN_TRY(read_value(&r, 0, out));
    skip_space(&r);
    return r.at == r.text.size ? JUNCO_OK : expected(&r, "nothing after the value");
}

bool jn_json_escape(jn_bytes *out, jn_str text)
{
    bool ok = true;
    for (size_t i = 0; ok && i < text.size; i++) {
        const char *plain =
            text.data[i] && text.data[i] != '/' ? strchr(ESCAPED, text.data[i]) : NULL;
        char escape[8] = {text.data[i]};
        if (plain) {
            snprintf(escape, sizeof escape, "\\%c", ESCAPES[plain - ESCAPED]);
        } else if ((uint8_t)text.data[i] < ' ') {
            snprintf(escape, sizeof escape, "\\u%04x", (unsigned)(uint8_t)text.data[i]);
        }
        ok = jn_bytes_append(out, escape, strlen(escape));
    }
    return ok;
}
