/* Cuts a template into text and the tokens of its tags, trimming white space as Jinja2 does with
 * trim_blocks and lstrip_blocks. */
#include "text/jinja/syntax.h"

#include "base/array.h"
#include "base/error.h"
#include "base/utf8.h"
#include "text/jinja/strings.h"

#include <stdlib.h>

typedef struct lexer {
    jn_str source;
    size_t at;
    uint32_t line;
    jn_lexeme *items;
    size_t count;
    size_t capacity;
    junco_error *error;
} lexer;

static char peek(const lexer *l, size_t ahead)
{
    return (char)(l->at + ahead < l->source.size ? l->source.data[l->at + ahead] : 0);
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
           (c & 0x80);
}

static void advance(lexer *l, size_t n)
{
    for (; n > 0; n--) {
        l->line += l->source.data[l->at++] == '\n';
    }
}

static bool accept(lexer *l, const char *text)
{
    const size_t size = strlen(text);
    const bool found =
        size <= l->source.size - l->at && memcmp(l->source.data + l->at, text, size) == 0;
    advance(l, found ? size : 0);
    return found;
}

static void skip_spaces(lexer *l)
{
    advance(l, jn_skip_spaces(l->source, l->at) - l->at);
}

static junco_status fail(const lexer *l, const char *problem)
{
    return jn_fail(l->error, JUNCO_ERR_TEMPLATE, "line %u of the chat template: %s",
                   (unsigned)l->line, problem);
}

static junco_status emit(lexer *l, jn_lexeme_kind kind, size_t start, size_t end)
{
    jn_lexeme *items = jn_grow(l->items, &l->capacity, l->count + 1, sizeof *items);
    if (!items) {
        return jn_fail_memory(l->error, "the chat template");
    }
    l->items = items;
    items[l->count++] = (jn_lexeme){kind, l->line, {l->source.data + start, end - start}};
    return JUNCO_OK;
}

/* Takes the end of a tag whose last but one character is `kind`, and what it trims after it. */
static bool accept_close(lexer *l, char kind, bool trims_newline)
{
    const char sign = peek(l, 0);
    const size_t n_signs = sign == '-' || (sign == '+' && kind != '}');
    if (peek(l, n_signs) != kind || peek(l, n_signs + 1) != '}') {
        return false;
    }
    advance(l, n_signs + 2);
    if (sign == '-') {
        skip_spaces(l);
    } else if (trims_newline && !n_signs) {
        (void)accept(l, "\n");
    }
    return true;
}

/* Emits the text from `start` up to the tag that begins here, less what that tag trims. */
static junco_status emit_text(lexer *l, size_t start)
{
    const jn_str text = {l->source.data + start, l->at - start};
    size_t size = text.size;
    if (peek(l, 2) == '-') {
        size = jn_trim_spaces(text);
    } else if (peek(l, 2) != '+' && is_one_of(peek(l, 1), "%#")) {
        size_t line_start = text.size;
        while (line_start > 0 && text.data[line_start - 1] != '\n') {
            line_start--;
        }
        const bool starts_line =
            start + line_start == 0 || l->source.data[start + line_start - 1] == '\n';
        size = starts_line && jn_skip_spaces(text, line_start) == text.size ? line_start : size;
    }
    return size ? emit(l, JN_LEX_TEXT, start, start + size) : JUNCO_OK;
}

/* Takes a whole "{% word %}", if that is what comes next. */
static bool accept_bare_tag(lexer *l, const char *word, bool trims_newline)
{
    lexer ahead = *l;
    if (!accept(&ahead, "{%")) {
        return false;
    }
    advance(&ahead, is_one_of(peek(&ahead, 0), "+-"));
    skip_spaces(&ahead);
    if (!accept(&ahead, word)) {
        return false;
    }
    skip_spaces(&ahead);
    const bool found = accept_close(&ahead, '%', trims_newline);
    *l = found ? ahead : *l;
    return found;
}

static junco_status lex_raw(lexer *l)
{
    for (const size_t start = l->at; l->at < l->source.size; advance(l, 1)) {
        lexer ahead = *l;
        if (accept_bare_tag(&ahead, "endraw", true)) {
            JN_TRY(emit_text(l, start));
            advance(l, ahead.at - l->at);
            return JUNCO_OK;
        }
    }
    return fail(l, "a raw block is never closed");
}

static void skip_digits(lexer *l)
{
    while (is_digit(peek(l, 0)) || (peek(l, 0) == '_' && is_digit(peek(l, 1)))) {
        advance(l, 1);
    }
}

static junco_status lex_number(lexer *l)
{
    const size_t start = l->at;
    const bool is_index = l->source.data[start - 1] == '.'; /* as in rows.0.1 */
    skip_digits(l);
    if (!is_index && peek(l, 0) == '.' && is_digit(peek(l, 1))) {
        advance(l, 1);
        skip_digits(l);
    }
    const size_t n_signs = is_one_of(peek(l, 1), "+-");
    if (!is_index && is_one_of(peek(l, 0), "eE") && is_digit(peek(l, 1 + n_signs))) {
        advance(l, 1 + n_signs);
        skip_digits(l);
    }
    return emit(l, JN_LEX_NUMBER, start, l->at);
}

static junco_status lex_string(lexer *l)
{
    const size_t start = l->at + 1;
    size_t end = start;
    while (end < l->source.size && l->source.data[end] != peek(l, 0)) {
        end += l->source.data[end] == '\\' ? 2 : 1;
    }
    if (end >= l->source.size) {
        return fail(l, "a string is never closed");
    }
    JN_TRY(emit(l, JN_LEX_STRING, start, end));
    advance(l, end + 1 - l->at);
    return JUNCO_OK;
}

static junco_status lex_tag(lexer *l, char kind)
{
    size_t n_open = 0; /* brackets, inside which "}}" ends nothing */
    for (skip_spaces(l); n_open > 0 || !accept_close(l, kind, kind == '%'); skip_spaces(l)) {
        const size_t start = l->at;
        const char c = peek(l, 0);
        if (is_digit(c)) {
            JN_TRY(lex_number(l));
        } else if (c == '"' || c == '\'') {
            JN_TRY(lex_string(l));
        } else if (is_word(c)) {
            while (is_word(peek(l, 0))) {
                advance(l, 1);
            }
            JN_TRY(emit(l, JN_LEX_NAME, start, l->at));
        } else if (is_one_of(c, "+-*/%~[](){}=!<>.:|,")) {
            n_open += is_one_of(c, "[({");
            n_open -= n_open > 0 && is_one_of(c, "])}");
            const bool is_double = (is_one_of(c, "*/") && peek(l, 1) == c) ||
                                   (is_one_of(c, "=!<>") && peek(l, 1) == '=');
            advance(l, is_double ? 2 : 1);
            JN_TRY(emit(l, JN_LEX_SYMBOL, start, l->at));
        } else {
            return fail(l, start == l->source.size ? "a tag is never closed"
                                                   : "a tag has a stray character");
        }
    }
    return emit(l, JN_LEX_CLOSE, l->at, l->at);
}

static junco_status lex_all(lexer *l)
{
    while (l->at < l->source.size) {
        const size_t start = l->at;
        while (l->at < l->source.size && !(peek(l, 0) == '{' && is_one_of(peek(l, 1), "{%#"))) {
            advance(l, 1);
        }
        JN_TRY(emit_text(l, start));
        const char kind = peek(l, 1);
        if (accept_bare_tag(l, "raw", false)) {
            JN_TRY(lex_raw(l));
            continue;
        }
        advance(l, kind ? 2U + is_one_of(peek(l, 2), "+-") : 0);
        while (kind == '#' && !accept_close(l, '#', true)) {
            if (l->at == l->source.size) {
                return fail(l, "a comment is never closed");
            }
            advance(l, 1);
        }
        if (kind == '{' || kind == '%') {
            JN_TRY(emit(l, kind == '{' ? JN_LEX_OPEN_OUTPUT : JN_LEX_OPEN_TAG, l->at, l->at));
            JN_TRY(lex_tag(l, kind == '{' ? '}' : '%'));
        }
    }
    return emit(l, JN_LEX_END, l->at, l->at);
}

junco_status jn_jinja_lex(jn_str source, jn_lexeme **out, junco_error *error)
{
    lexer l = {.source = source, .line = 1, .error = error};
    const junco_status status = lex_all(&l);
    *out = l.items;
    return status;
}

/* ---- Literals ---- */

/* Reads at most `n` digits, and returns how many there were. */
static size_t read_code(jn_str text, size_t at, size_t n, uint32_t base, uint32_t *code)
{
    static const char digits[] = "0123456789abcdef";
    size_t count = 0;
    for (*code = 0; count < n && at + count < text.size; count++) {
        const char c = text.data[at + count];
        const char *digit = memchr(digits, c >= 'A' && c <= 'F' ? c - 'A' + 'a' : c, base);
        if (!digit) {
            break;
        }
        *code = *code * base + (uint32_t)(digit - digits);
    }
    return count;
}

/* Python's escapes. None is shorter than what it stands for. */
static jn_value string_literal(jn_arena *arena, jn_str text)
{
    static const char letters[] = "abfnrtv\\'\"";
    static const char meanings[] = "\a\b\f\n\r\t\v\\'\"";
    char *out = jn_arena_alloc(arena, text.size, 1);
    size_t size = 0;
    for (size_t at = 0; out && at < text.size;) {
        const char c = (char)(text.data[at] == '\\' ? text.data[at + 1] : 0);
        uint32_t code = 0;
        if (is_one_of(c, letters)) {
            out[size++] = meanings[strchr(letters, c) - letters];
            at += 2;
        } else if (c == '\n') {
            at += 2;
        } else if (is_one_of(c, "01234567")) {
            at += 1 + read_code(text, at + 1, 3, 8, &code);
            size += jn_utf8_encode(code, out + size);
        } else if (is_one_of(c, "xuU")) {
            const size_t n = c == 'x' ? 2 : (c == 'u' ? 4 : 8);
            if (read_code(text, at + 2, n, 16, &code) != n || code > 0x10FFFF ||
                code >> 11 == 0x1B) {
                return (jn_value){0};
            }
            size += jn_utf8_encode(code, out + size);
            at += 2 + n;
        } else {
            out[size++] = text.data[at++];
        }
    }
    return out ? jn_value_string((jn_str){out, size}) : (jn_value){0};
}

jn_value jn_jinja_literal(jn_arena *arena, const jn_lexeme *lexeme)
{
    return lexeme->kind == JN_LEX_STRING ? string_literal(arena, lexeme->text)
                                         : jn_read_number(lexeme->text);
}
