#include "text/unicode.h"

#include "base/sort.h"
#include "base/utf8.h"

#include <stdlib.h>

#include "text/unicode_tables.inc"

/* Hangul syllables are composed by arithmetic, from a leading, a vowel and a trailing letter. */
enum { SYLLABLES = 0xAC00, LEADS = 0x1100, VOWELS = 0x1161, TRAILS = 0x11A7 };
enum { N_LEADS = 19, N_VOWELS = 21, N_TRAILS = 28 };
enum { FIRST_DECOMPOSED = 0xC0, FIRST_COMBINING = 0x300, CODE_MASK = (1 << 21) - 1 };

jn_char jn_char_at(jn_str text, size_t at)
{
    uint32_t code = 0;
    const size_t size = jn_utf8_decode(text.data + at, text.size - at, &code);
    return size ? (jn_char){code, (uint32_t)size}
                : (jn_char){JN_STRAY_BYTE + (uint8_t)text.data[at], 1};
}

static uint8_t value_in_runs(const uint32_t *runs, size_t count, uint32_t code)
{
    while (count > 1) {
        const size_t half = count / 2;
        runs += runs[half] >> 8 <= code ? half : 0;
        count -= half;
    }
    return (uint8_t)*runs;
}

/* The entry whose bits from `shift` up are `key`, or 0. */
static uint64_t find_entry(const uint64_t *entries, size_t count, uint64_t key, unsigned shift)
{
    while (count > 1) {
        const size_t half = count / 2;
        entries += entries[half] >> shift <= key ? half : 0;
        count -= half;
    }
    return *entries >> shift == key ? *entries : 0;
}

jn_char_class jn_char_class_of(uint32_t code)
{
    if (code >= 'a' && code <= 'z') {
        return JN_CHAR_LOWER;
    }
    return (jn_char_class)value_in_runs(CLASS_RUNS, JN_COUNT(CLASS_RUNS), code);
}

static uint8_t combining_class(uint32_t code)
{
    return code < FIRST_COMBINING ? 0
                                  : value_in_runs(COMBINING_RUNS, JN_COUNT(COMBINING_RUNS), code);
}

/* Each item is a code point, with its combining class in the top byte. */
typedef struct code_list {
    uint32_t *items;
    size_t count;
    size_t capacity;
} code_list;

/* Syllables are left whole, since composing would only put them together again. */
static bool decompose(code_list *list, uint32_t code)
{
    const uint64_t entry = code < FIRST_DECOMPOSED
                               ? 0
                               : find_entry(DECOMPOSITIONS, JN_COUNT(DECOMPOSITIONS), code, 42);
    if (entry) {
        const uint32_t second = entry & CODE_MASK;
        return decompose(list, (entry >> 21) & CODE_MASK) && (!second || decompose(list, second));
    }
    uint32_t *items = jn_grow(list->items, &list->capacity, list->count + 1, sizeof *items);
    if (items) {
        list->items = items;
        items[list->count++] = (uint32_t)combining_class(code) << 24 | code;
    }
    return items != NULL;
}

static bool class_is_lower(void *items, size_t a, size_t b)
{
    return ((const uint32_t *)items)[a] >> 24 < ((const uint32_t *)items)[b] >> 24;
}

static bool sort_marks(uint32_t *marks, size_t count)
{
    size_t *order = jn_sorted_order(count, class_is_lower, marks);
    if (!order) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        order[i] = marks[order[i]];
    }
    for (size_t i = 0; i < count; i++) {
        marks[i] = (uint32_t)order[i];
    }
    free(order);
    return true;
}

static bool put_marks_in_order(code_list *list)
{
    for (size_t start = 0; start < list->count; start++) {
        size_t end = start;
        bool in_order = true;
        for (; end < list->count && list->items[end] >> 24; end++) {
            in_order = in_order && (end == start || !class_is_lower(list->items, end, end - 1));
        }
        if (!in_order && !sort_marks(list->items + start, end - start)) {
            return false;
        }
        start = end;
    }
    return true;
}

/* The character that the two make, or 0. */
static uint32_t compose_pair(uint32_t a, uint32_t b)
{
    if (b < FIRST_COMBINING) {
        return 0;
    }
    if (a - LEADS < N_LEADS && b - VOWELS < N_VOWELS) {
        return SYLLABLES + ((a - LEADS) * N_VOWELS + b - VOWELS) * N_TRAILS;
    }
    if (a - SYLLABLES < N_LEADS * N_VOWELS * N_TRAILS && (a - SYLLABLES) % N_TRAILS == 0 &&
        b - TRAILS - 1 < N_TRAILS - 1) {
        return a + b - TRAILS;
    }
    return find_entry(COMPOSITIONS, JN_COUNT(COMPOSITIONS), (uint64_t)a << 21 | b, 21) & CODE_MASK;
}

static void compose(code_list *list)
{
    uint32_t *items = list->items;
    size_t n_kept = 0;
    size_t starter = SIZE_MAX;
    for (size_t i = 0; i < list->count; i++) {
        const uint32_t item = items[i];
        const bool reaches =
            starter != SIZE_MAX && (starter == n_kept - 1 || items[n_kept - 1] >> 24 < item >> 24);
        const uint32_t composed = reaches ? compose_pair(items[starter], item & CODE_MASK) : 0;
        if (composed) {
            items[starter] = composed;
        } else {
            starter = item >> 24 ? starter : n_kept;
            items[n_kept++] = item;
        }
    }
    list->count = n_kept;
}

bool jn_normalize(jn_str text, jn_bytes *buffer, jn_str *out)
{
    size_t at = 0;
    while (at < text.size && (uint8_t)text.data[at] < 0xCC) { /* which starts U+0300 */
        at++;
    }
    *out = text;
    if (at == text.size) {
        return true;
    }
    code_list list = {0};
    bool ok = true;
    for (at = 0; ok && at < text.size;) {
        const jn_char c = jn_char_at(text, at);
        ok = decompose(&list, c.code);
        at += c.size;
    }
    ok = ok && put_marks_in_order(&list);
    compose(&list);
    buffer->count = 0;
    for (size_t i = 0; ok && i < list.count; i++) {
        const uint32_t code = list.items[i] & CODE_MASK;
        char bytes[4] = {(char)code};
        ok =
            jn_bytes_append(buffer, bytes, code >= JN_STRAY_BYTE ? 1 : jn_utf8_encode(code, bytes));
    }
    free(list.items);
    *out = (jn_str){buffer->items, buffer->count};
    return ok;
}
