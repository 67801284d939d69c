#include "generate/grammar/words.h"

#include "base/sort.h"
#include "text/jinja/strings.h"
#include "text/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool append(jn_bytes *out, const char *text)
{
    return jn_bytes_append(out, text, strlen(text));
}

static bool spell_string(jn_bytes *out, jn_str text, jn_spelling spelling)
{
    if (spelling == JN_SPELL_JSON) {
        return append(out, "\"") && jn_json_escape(out, text) && append(out, "\"");
    }
    bool is_bare = spelling == JN_SPELL_GEMMA_KEY && text.size > 0;
    for (size_t i = 0; is_bare && i < text.size; i++) {
        is_bare = jn_is_bare((uint8_t)text.data[i]);
    }
    const bool quotes = spelling == JN_SPELL_GEMMA || (spelling == JN_SPELL_GEMMA_KEY && !is_bare);
    const char quote[] = {(char)(quotes ? JN_SIGN_QUOTE : 0), 0};
    return append(out, spelling == JN_SPELL_XML_KEY ? JN_XML_KEY : quote) &&
           jn_bytes_append(out, text.data, text.size) && append(out, quote);
}

static bool spell(jn_bytes *out, const jn_value *value, jn_spelling spelling, bool as_python)
{
    char number[32];
    switch (value->kind) {
    case JN_VALUE_STRING:
        return spell_string(out, jn_value_str(value), spelling);
    case JN_VALUE_INT:
        snprintf(number, sizeof number, "%" PRId64, value->integer);
        return append(out, number);
    case JN_VALUE_FLOAT:
        jn_write_float(number, value->real);
        return append(out, number);
    case JN_VALUE_BOOL:
        return as_python ? append(out, value->integer ? "True" : "False")
                         : append(out, value->integer ? "true" : "false");
    default:
        return append(out, as_python ? "None" : "null");
    }
}

static size_t count_spellings(const jn_value *value, jn_spelling spelling)
{
    const bool is_string = value->kind == JN_VALUE_STRING;
    if (spelling == JN_SPELL_OTHERS) {
        return value->kind == JN_VALUE_BOOL || value->kind == JN_VALUE_NONE ? 2 : !is_string;
    }
    return is_string || spelling != JN_SPELL_STRINGS;
}

static bool is_before(void *words, size_t a, size_t b)
{
    return jn_str_compare(((jn_word *)words)[a].text, ((jn_word *)words)[b].text) < 0;
}

static bool sort(jn_arena *arena, jn_word *words, size_t count, jn_words *out)
{
    size_t *order = jn_sorted_order(count, is_before, words);
    out->items = order ? jn_arena_alloc(arena, count, sizeof *out->items) : NULL;
    for (; out->items && out->count < count; out->count++) {
        out->items[out->count] = words[order[out->count]];
    }
    free(order);
    return out->items != NULL;
}

bool jn_words_spell(jn_arena *arena, const jn_value *list, jn_spelling spelling, jn_words *out)
{
    *out = (jn_words){0};
    jn_word *words = calloc(2 * list->list.count + 1, sizeof *words);
    jn_bytes text = {0};
    size_t count = 0;
    bool ok = words != NULL;
    for (size_t i = 0; ok && i < list->list.count; i++) {
        const jn_value *value = &list->list.items[i];
        for (size_t j = 0; ok && j < count_spellings(value, spelling); j++) {
            text.count = 0;
            char *copy = spell(&text, value, spelling, j == 1)
                             ? jn_arena_alloc(arena, text.count + 1, 1)
                             : NULL;
            ok = copy != NULL;
            if (ok) {
                memcpy(copy, text.items, text.count);
                words[count++] = (jn_word){{copy, text.count}, i};
            }
        }
    }
    ok = ok && (count == 0 || sort(arena, words, count, out));
    free(text.items);
    free(words);
    return ok;
}

/* The first word of the span whose next byte is at least `byte`. */
static uint32_t search(const jn_words *words, jn_span span, unsigned byte)
{
    while (span.first < span.end) {
        const uint32_t middle = span.first + (span.end - span.first) / 2;
        const jn_str text = words->items[middle].text;
        if (text.size > span.at && (uint8_t)text.data[span.at] >= byte) {
            span.end = middle;
        } else {
            span.first = middle + 1;
        }
    }
    return span.first;
}

bool jn_words_narrow(const jn_words *words, jn_span *span, uint8_t byte)
{
    *span = (jn_span){search(words, *span, byte), search(words, *span, byte + 1U), span->at + 1};
    return span->first < span->end;
}

const jn_word *jn_words_whole(const jn_words *words, jn_span span)
{
    return span.first < span.end && words->items[span.first].text.size == span.at
               ? &words->items[span.first]
               : NULL;
}

size_t jn_find_text(jn_str text, const char *part)
{
    const size_t size = strlen(part);
    for (size_t at = 0; at + size <= text.size; at++) {
        if (text.data[at] == part[0] && memcmp(text.data + at, part, size) == 0) {
            return at;
        }
    }
    return text.size;
}
