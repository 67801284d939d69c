/* The methods of strings and dicts. Pieces of a string keep their marks. */
#include "text/jinja/render.h"

#include "text/unicode.h"

static jn_str string_argument(jn_render *r, const jn_arguments *arguments, size_t index,
                              const char *name)
{
    const jn_value value = jn_argument(arguments, index, name);
    if (value.kind != JN_VALUE_STRING) {
        (void)jn_refuse(r, "take a string argument from", &value);
        return jn_str_from("");
    }
    return jn_value_str(&value);
}

/* A count that is missing or negative is no limit. */
static size_t limit_argument(const jn_arguments *arguments, size_t index, const char *name)
{
    const jn_value value = jn_argument(arguments, index, name);
    return jn_is_integer(&value) && value.integer >= 0 ? (size_t)value.integer : SIZE_MAX;
}

static bool is_stripped(jn_render *r, jn_str text, size_t at, const jn_value *chars)
{
    const jn_char c = jn_char_at(text, at);
    return jn_spend(r, 1) &&
           (chars->kind == JN_VALUE_STRING
                ? jn_search(r, jn_value_str(chars), (jn_str){text.data + at, c.size}, 0, false) !=
                      SIZE_MAX
                : jn_is_space(c.code));
}

static jn_value strip_ends(jn_render *r, const jn_value *self, const jn_arguments *arguments,
                           bool left, bool right)
{
    const jn_value chars = jn_argument(arguments, 0, "chars");
    jn_str text = jn_value_str(self);
    size_t start = 0;
    while (right && text.size > 0 &&
           is_stripped(r, text, jn_char_before(text, text.size), &chars)) {
        text.size = jn_char_before(text, text.size);
    }
    while (left && start < text.size && is_stripped(r, text, start, &chars)) {
        start += jn_char_at(text, start).size;
    }
    return jn_substring(self, start, text.size);
}

static jn_value strip(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return strip_ends(r, self, arguments, true, true);
}

static jn_value lstrip(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return strip_ends(r, self, arguments, true, false);
}

static jn_value rstrip(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return strip_ends(r, self, arguments, false, true);
}

static jn_value split_words(jn_render *r, const jn_value *self, size_t limit)
{
    const jn_str text = jn_value_str(self);
    jn_value words = jn_value_list();
    size_t at = jn_spend(r, text.size / 2) ? jn_skip_spaces(text, 0) : text.size;
    for (; at < text.size && r->status == JUNCO_OK; at = jn_skip_spaces(text, at)) {
        const size_t start = at;
        while (at < text.size &&
               (words.list.count == limit || !jn_is_space(jn_char_at(text, at).code))) {
            at += jn_char_at(text, at).size;
        }
        jn_add_item(r, &words, jn_substring(self, start, at));
    }
    return words;
}

/* Splitting backwards gives the pieces backwards too. */
static jn_value split_at(jn_render *r, const jn_value *self, jn_str separator, size_t limit,
                         bool backwards)
{
    if (separator.size == 0) {
        return jn_render_fail(r, JUNCO_ERR_TEMPLATE, "a separator is empty");
    }
    const jn_str text = jn_value_str(self);
    jn_value pieces = jn_value_list();
    size_t start = 0;
    size_t end = text.size;
    while (pieces.list.count < limit && r->status == JUNCO_OK) {
        const size_t at = jn_search(r, text, separator, backwards ? end : start, backwards);
        if (at == SIZE_MAX) {
            break;
        }
        jn_add_item(r, &pieces,
                    backwards ? jn_substring(self, at + separator.size, end)
                              : jn_substring(self, start, at));
        start = backwards ? start : at + separator.size;
        end = backwards ? at : end;
    }
    jn_add_item(r, &pieces, jn_substring(self, start, end));
    return pieces;
}

static jn_value split(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_value separator = jn_argument(arguments, 0, "sep");
    const size_t limit = limit_argument(arguments, 1, "maxsplit");
    return jn_is_absent(&separator)
               ? split_words(r, self, limit)
               : split_at(r, self, string_argument(r, arguments, 0, "sep"), limit, false);
}

static jn_value rsplit(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_value pieces = split_at(r, self, string_argument(r, arguments, 0, "sep"),
                                     limit_argument(arguments, 1, "maxsplit"), true);
    return jn_get_slice(r, &pieces,
                        (jn_value[]){jn_value_none(), jn_value_none(), jn_value_int(-1)});
}

static jn_value splitlines(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    const jn_str text = jn_value_str(self);
    jn_value lines = jn_value_list();
    size_t start = 0;
    for (size_t at = 0; at < text.size && jn_spend(r, at % 4 == 0);) {
        const jn_char c = jn_char_at(text, at);
        const size_t end = at;
        at += c.size + (c.code == '\r' && at + 1 < text.size && text.data[at + 1] == '\n');
        if ((c.code >= '\n' && c.code <= '\r') || (c.code >= 0x1C && c.code <= 0x1E) ||
            c.code == 0x85 || c.code == 0x2028 || c.code == 0x2029) {
            jn_add_item(r, &lines, jn_substring(self, start, end));
            start = at;
        }
    }
    if (start < text.size) {
        jn_add_item(r, &lines, jn_substring(self, start, text.size));
    }
    return lines;
}

static jn_value join_items(jn_render *r, const jn_value *separator, const jn_value *iterable)
{
    const jn_value items = jn_items_of(r, iterable);
    jn_value whole = jn_empty_string();
    for (size_t i = 0; i < items.list.count && jn_spend(r, 1); i++) {
        jn_add_marked(r, &whole, i ? separator->string : (jn_marked){0});
        jn_add_marked(r, &whole, jn_to_string(r, &items.list.items[i]).string);
    }
    return whole;
}

static jn_value join(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_value iterable = jn_argument(arguments, 0, "iterable");
    return join_items(r, self, &iterable);
}

static jn_value replace(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_value given = jn_argument(arguments, 1, "new");
    const jn_value replacement = jn_to_string(r, &given);
    const jn_value pieces = split_at(r, self, string_argument(r, arguments, 0, "old"),
                                     limit_argument(arguments, 2, "count"), false);
    return join_items(r, &replacement, &pieces);
}

static jn_value count(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_value pieces =
        split_at(r, self, string_argument(r, arguments, 0, "sub"), SIZE_MAX, false);
    return jn_value_int((int64_t)pieces.list.count - 1);
}

static jn_value locate(jn_render *r, const jn_value *self, const jn_arguments *arguments,
                       bool backwards)
{
    if (arguments->positional.list.count > 1) {
        return jn_render_fail(r, JUNCO_ERR_UNSUPPORTED, "junco does not search part of a string");
    }
    const jn_str text = jn_value_str(self);
    const size_t at = jn_search(r, text, string_argument(r, arguments, 0, "sub"),
                                backwards ? text.size : 0, backwards);
    return jn_value_int(at != SIZE_MAX && jn_spend(r, at / 8)
                            ? (int64_t)jn_count_chars((jn_str){text.data, at})
                            : -1);
}

static jn_value find(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return locate(r, self, arguments, false);
}

static jn_value rfind(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return locate(r, self, arguments, true);
}

static jn_value has_end(jn_render *r, const jn_value *self, const jn_arguments *arguments,
                        bool at_start)
{
    const jn_value given = jn_argument(arguments, 0, "prefix");
    const bool is_tuple = given.kind == JN_VALUE_TUPLE;
    for (size_t i = 0; i < (is_tuple ? given.list.count : 1) && jn_spend(r, 1); i++) {
        const jn_value *wanted = is_tuple ? &given.list.items[i] : &given;
        if (wanted->kind != JN_VALUE_STRING) {
            return jn_refuse(r, "search a string for", wanted);
        }
        if (wanted->string.size <= self->string.size) {
            const size_t start = at_start ? 0 : self->string.size - wanted->string.size;
            const jn_value end = jn_substring(self, start, start + wanted->string.size);
            if (jn_are_equal(r, &end, wanted)) {
                return jn_value_bool(true);
            }
        }
    }
    return jn_value_bool(false);
}

static jn_value startswith(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return has_end(r, self, arguments, true);
}

static jn_value endswith(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return has_end(r, self, arguments, false);
}

typedef enum capitals { NONE, FIRST, EACH_WORD, ALL } capitals;

/* Only ASCII letters change. Templates do this to the names of roles and types. */
static jn_value change_case(jn_render *r, const jn_value *self, capitals which)
{
    char *data = jn_spend(r, self->string.size / 16) ? jn_allocate(r, self->string.size, 1) : NULL;
    if (!data) {
        return jn_empty_string();
    }
    bool in_word = false;
    for (size_t i = 0; i < self->string.size; i++) {
        const char c = self->string.data[i];
        const bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
        const bool is_capital =
            which == ALL || (which == FIRST && i == 0) || (which == EACH_WORD && !in_word);
        data[i] = (char)(is_letter ? (is_capital ? c & ~0x20 : c | 0x20) : c);
        in_word = is_letter || (c & 0x80);
    }
    jn_value changed = jn_substring(self, 0, self->string.size);
    changed.string.data = data;
    return changed;
}

static jn_value lower(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    return change_case(r, self, NONE);
}

static jn_value capitalize(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    return change_case(r, self, FIRST);
}

static jn_value title(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    return change_case(r, self, EACH_WORD);
}

static jn_value upper(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    return change_case(r, self, ALL);
}

/* Takes "{}" alone, and doubled braces. */
static jn_value format(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_str text = jn_value_str(self);
    jn_value whole = jn_empty_string();
    size_t n_used = 0;
    for (size_t at = 0; at < text.size && jn_spend(r, 1); at++) {
        const char c = text.data[at];
        const char next = (char)(at + 1 < text.size ? text.data[at + 1] : 0);
        const bool is_brace = c == '{' || c == '}';
        if (c == '{' && next == '}' && n_used < arguments->positional.list.count) {
            jn_add_marked(r, &whole,
                          jn_to_string(r, &arguments->positional.list.items[n_used++]).string);
        } else if (is_brace && next != c) {
            return jn_render_fail(r, JUNCO_ERR_UNSUPPORTED,
                                  "junco's format() takes only {}, with an argument for each");
        } else {
            jn_add_marked(r, &whole, jn_substring(self, at, at + 1).string);
        }
        at += is_brace;
    }
    return whole;
}

const jn_builtin jn_string_methods[] = {
    {"strip", strip},       {"lstrip", lstrip},
    {"rstrip", rstrip},     {"split", split},
    {"rsplit", rsplit},     {"splitlines", splitlines},
    {"join", join},         {"replace", replace},
    {"count", count},       {"find", find},
    {"rfind", rfind},       {"startswith", startswith},
    {"endswith", endswith}, {"lower", lower},
    {"upper", upper},       {"capitalize", capitalize},
    {"title", title},       {"format", format},
    {NULL, NULL},
};

static jn_value get(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_value key = jn_argument(arguments, 0, "key");
    const jn_value *member = jn_find_member(r, self, &key);
    if (member) {
        return *member;
    }
    return arguments->positional.list.count > 1 ? arguments->positional.list.items[1]
                                                : jn_value_none();
}

static jn_value keys(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    return jn_items_of(r, self);
}

static jn_value values(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    jn_value list = jn_value_list();
    for (size_t i = 0; i < self->dict.count && jn_spend(r, 1); i++) {
        jn_add_item(r, &list, self->dict.members[i].value);
    }
    return list;
}

static jn_value items(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    jn_value list = jn_value_list();
    jn_value *pair = jn_allocate(r, self->dict.count, 2 * sizeof *pair);
    for (size_t i = 0; pair && i < self->dict.count && jn_spend(r, 1); i++, pair += 2) {
        pair[0] = self->dict.members[i].key;
        pair[1] = self->dict.members[i].value;
        jn_add_item(r, &list, (jn_value){.kind = JN_VALUE_TUPLE, .list = {pair, 2}});
    }
    return list;
}

const jn_builtin jn_dict_methods[] = {
    {"get", get}, {"keys", keys}, {"values", values}, {"items", items}, {NULL, NULL},
};
