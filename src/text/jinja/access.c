/* Attributes, items, slices and iteration. */
#include "text/jinja/render.h"

#include "text/unicode.h"

static jn_value missing(jn_str name)
{
    return (jn_value){.string = {name.data, NULL, name.size}};
}

jn_value *jn_find_member(jn_render *r, const jn_value *dict, const jn_value *key)
{
    for (size_t i = 0; i < dict->dict.count && r->status == JUNCO_OK; i++) {
        if (jn_are_equal(r, &dict->dict.members[i].key, key)) {
            return &dict->dict.members[i].value;
        }
    }
    return NULL;
}

const jn_builtin *jn_find_builtin(const jn_builtin *table, jn_str name)
{
    while (table->name && !jn_str_is(name, table->name)) {
        table++;
    }
    return table->name ? table : NULL;
}

jn_value jn_argument(const jn_arguments *arguments, size_t index, const char *name)
{
    if (index < arguments->positional.list.count) {
        return arguments->positional.list.items[index];
    }
    const jn_value *named = jn_dict_find(&arguments->named, jn_str_from(name));
    return named ? *named : missing(jn_str_from(name));
}

static jn_value loop_attribute(const jn_loop *loop, jn_str name)
{
    const int64_t i = (int64_t)loop->index;
    const int64_t n = (int64_t)loop->items.list.count;
    const struct {
        const char *name;
        int64_t value;
    } numbers[] = {{"index0", i},       {"index", i + 1}, {"revindex0", n - i - 1},
                   {"revindex", n - i}, {"length", n},    {"depth0", 0},
                   {"depth", 1}};
    for (size_t j = 0; j < JN_COUNT(numbers); j++) {
        if (jn_str_is(name, numbers[j].name)) {
            return jn_value_int(numbers[j].value);
        }
    }
    if (jn_str_is(name, "first") || jn_str_is(name, "last")) {
        return jn_value_bool(i == (name.data[0] == 'f' ? 0 : n - 1));
    }
    const int64_t other =
        jn_str_is(name, "previtem") ? i - 1 : (jn_str_is(name, "nextitem") ? i + 1 : -1);
    return other >= 0 && other < n ? loop->items.list.items[other] : missing(name);
}

/* As in Jinja2, x.name prefers a method to a member, and x["name"] the other way round. */
jn_value jn_get_attribute(jn_render *r, const jn_value *object, jn_str name)
{
    const jn_builtin *method = NULL;
    if (object->kind == JN_VALUE_UNDEFINED) {
        return jn_refuse(r, "look into", object);
    }
    if (object->kind == JN_VALUE_LOOP) {
        return loop_attribute(object->object.state, name);
    }
    if (object->kind == JN_VALUE_STRING || object->kind == JN_VALUE_DICT) {
        method = jn_find_builtin(
            object->kind == JN_VALUE_DICT ? jn_dict_methods : jn_string_methods, name);
    }
    jn_value *self = method ? jn_allocate(r, 1, sizeof *self) : NULL;
    if (self) {
        *self = *object;
        return (jn_value){.kind = JN_VALUE_BUILTIN, .object = {self, method}};
    }
    const jn_value *dict = object->kind == JN_VALUE_NAMESPACE ? object->object.state : object;
    const jn_value key = jn_value_string(name);
    const jn_value *member = dict->kind == JN_VALUE_DICT ? jn_find_member(r, dict, &key) : NULL;
    return member ? *member : missing(name);
}

int64_t jn_length_of(jn_render *r, const jn_value *sequence)
{
    if (sequence->kind != JN_VALUE_STRING) {
        return (int64_t)sequence->list.count;
    }
    return jn_spend(r, sequence->string.size / 8) ? (int64_t)jn_count_chars(jn_value_str(sequence))
                                                  : 0;
}

static size_t skip_chars(jn_str text, size_t at, int64_t n)
{
    for (; n > 0 && at < text.size; n--) {
        at += jn_char_at(text, at).size;
    }
    for (; n < 0 && at > 0; n++) {
        at = jn_char_before(text, at);
    }
    return at;
}

jn_value jn_get_item(jn_render *r, const jn_value *object, const jn_value *key)
{
    const jn_value *member = object->kind == JN_VALUE_DICT ? jn_find_member(r, object, key) : NULL;
    if (member) {
        return *member;
    }
    if (key->kind == JN_VALUE_STRING || object->kind == JN_VALUE_UNDEFINED) {
        return jn_get_attribute(r, object,
                                key->kind == JN_VALUE_STRING ? jn_value_str(key) : (jn_str){0});
    }
    const bool is_string = object->kind == JN_VALUE_STRING;
    const int64_t n =
        jn_is_integer(key) && (is_string || jn_has_items(object)) ? jn_length_of(r, object) : 0;
    if (n == 0 || key->integer < -n || key->integer >= n) {
        return missing(jn_str_from("the item"));
    }
    const int64_t index = key->integer < 0 ? key->integer + n : key->integer;
    if (!is_string) {
        return object->list.items[index];
    }
    const size_t start = skip_chars(jn_value_str(object), 0, index);
    return jn_substring(object, start, skip_chars(jn_value_str(object), start, 1));
}

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : (value > high ? high : value);
}

static int64_t slice_bound(const jn_value *bound, int64_t n, int64_t step, int64_t fallback)
{
    if (!jn_is_integer(bound)) {
        return fallback;
    }
    return clamp(bound->integer < 0 ? bound->integer + n : bound->integer, step < 0 ? -1 : 0,
                 step < 0 ? n - 1 : n);
}

static jn_value slice_string(jn_render *r, const jn_value *string, int64_t start, int64_t count,
                             int64_t step)
{
    const jn_str text = jn_value_str(string);
    size_t at = skip_chars(text, 0, start);
    if (step == 1) {
        return jn_substring(string, at, skip_chars(text, at, count));
    }
    jn_value part = jn_substring(string, 0, 0);
    for (; count > 0 && jn_spend(r, 1); count--, at = skip_chars(text, at, step)) {
        jn_add_marked(r, &part, jn_substring(string, at, skip_chars(text, at, 1)).string);
    }
    return part;
}

jn_value jn_get_slice(jn_render *r, const jn_value *object, const jn_value bounds[3])
{
    if (object->kind != JN_VALUE_STRING && !jn_has_items(object)) {
        return jn_refuse(r, "slice", object);
    }
    for (size_t i = 0; i < 3; i++) {
        if (bounds[i].kind != JN_VALUE_NONE && !jn_is_integer(&bounds[i])) {
            return jn_refuse(r, "slice by", &bounds[i]);
        }
    }
    const int64_t n = jn_length_of(r, object);
    const int64_t step = jn_is_integer(&bounds[2]) ? clamp(bounds[2].integer, -n - 1, n + 1) : 1;
    if (step == 0) {
        return jn_render_fail(r, JUNCO_ERR_TEMPLATE, "a slice's step is 0");
    }
    const int64_t start = slice_bound(&bounds[0], n, step, step < 0 ? n - 1 : 0);
    const int64_t end = slice_bound(&bounds[1], n, step, step < 0 ? -1 : n);
    const int64_t count = clamp((end - start + step - (step < 0 ? -1 : 1)) / step, 0, n);
    if (object->kind == JN_VALUE_STRING) {
        return slice_string(r, object, start, count, step);
    }
    jn_value part = {.kind = object->kind};
    if (step == 1 && count > 0) {
        part.list.items = object->list.items + start;
        part.list.count = (size_t)count;
    }
    for (int64_t i = 0; step != 1 && i < count && jn_spend(r, 1); i++) {
        jn_add_item(r, &part, object->list.items[start + i * step]);
    }
    return part;
}

jn_value jn_items_of(jn_render *r, const jn_value *value)
{
    jn_value items = jn_value_list();
    if (jn_has_items(value)) {
        items.list = value->list;
    } else if (value->kind == JN_VALUE_DICT) {
        for (size_t i = 0; i < value->dict.count && jn_spend(r, 1); i++) {
            jn_add_item(r, &items, value->dict.members[i].key);
        }
    } else if (value->kind == JN_VALUE_STRING) {
        for (size_t at = 0, end = 0; at < value->string.size && jn_spend(r, 1); at = end) {
            end = skip_chars(jn_value_str(value), at, 1);
            jn_add_item(r, &items, jn_substring(value, at, end));
        }
    } else if (value->kind != JN_VALUE_UNDEFINED) {
        (void)jn_refuse(r, "loop over", value);
    }
    return items;
}
