/* What may follow a "|". */
#include "text/jinja/render.h"

#include "base/sort.h"

#include <math.h>
#include <stdlib.h>

static const jn_arguments NO_ARGUMENTS = {{.kind = JN_VALUE_LIST}, {.kind = JN_VALUE_DICT}};

static jn_value call_method(jn_render *r, const char *name, const jn_value *self,
                            const jn_arguments *arguments)
{
    const jn_builtin *table = self->kind == JN_VALUE_DICT ? jn_dict_methods : jn_string_methods;
    return jn_find_builtin(table, jn_str_from(name))->call(r, self, arguments);
}

static bool flag(const jn_arguments *arguments, size_t index, const char *name)
{
    const jn_value value = jn_argument(arguments, index, name);
    return jn_is_true(&value);
}

/* The arguments that follow the first `n`. */
static jn_arguments after(const jn_arguments *arguments, size_t n)
{
    jn_arguments rest = {jn_value_list(), arguments->named};
    if (arguments->positional.list.count > n) {
        rest.positional.list.items = arguments->positional.list.items + n;
        rest.positional.list.count = arguments->positional.list.count - n;
    }
    return rest;
}

/* Follows a path such as "function.name". With no path it gives the item. */
static jn_value follow(jn_render *r, jn_value item, const jn_value *path)
{
    if (path->kind != JN_VALUE_STRING) {
        return jn_is_absent(path) ? item : jn_get_item(r, &item, path);
    }
    const jn_str text = jn_value_str(path);
    for (size_t at = 0; at <= text.size && jn_spend(r, 1);) {
        const size_t dot = jn_search(r, text, jn_str_from("."), at, false);
        const jn_value name = jn_substring(path, at, dot == SIZE_MAX ? text.size : dot);
        const jn_value index = jn_read_number(jn_value_str(&name));
        item = jn_get_item(r, &item, index.kind == JN_VALUE_INT ? &index : &name);
        at += name.string.size + 1;
    }
    return item;
}

static jn_value length(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    if (self->kind == JN_VALUE_STRING) {
        return jn_value_int(jn_length_of(r, self));
    }
    if (self->kind == JN_VALUE_GENERATOR) {
        return jn_refuse(r, "take the length of", self);
    }
    return jn_value_int((int64_t)(self->kind == JN_VALUE_DICT ? self->dict.count
                                                              : jn_items_of(r, self).list.count));
}

static jn_value string(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    return jn_to_string(r, self);
}

static jn_value safe(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    jn_value text = string(r, self, arguments);
    text.is_markup = true;
    return text;
}

static jn_value list(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    return jn_items_of(r, self);
}

static jn_value as_generator(jn_value items)
{
    items.kind = JN_VALUE_GENERATOR;
    return items;
}

static jn_value items(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    if (self->kind == JN_VALUE_DICT || self->kind == JN_VALUE_UNDEFINED) {
        return as_generator(self->kind == JN_VALUE_DICT ? call_method(r, "items", self, arguments)
                                                        : jn_value_list());
    }
    return jn_refuse(r, "take the items of", self);
}

static jn_value default_(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)r;
    if (self->kind != JN_VALUE_UNDEFINED && (!flag(arguments, 1, "boolean") || jn_is_true(self))) {
        return *self;
    }
    const bool is_given = arguments->positional.list.count ||
                          jn_dict_find(&arguments->named, jn_str_from("default_value"));
    return is_given ? jn_argument(arguments, 0, "default_value") : jn_empty_string();
}

static jn_value end_item(jn_render *r, const jn_value *self, int64_t index)
{
    const jn_value all = self->kind == JN_VALUE_STRING ? *self : jn_items_of(r, self);
    const jn_value key = jn_value_int(index);
    return jn_get_item(r, &all, &key);
}

static jn_value first(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    return end_item(r, self, 0);
}

static jn_value last(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    return end_item(r, self, -1);
}

static jn_value reverse(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    const jn_value all = self->kind == JN_VALUE_STRING ? *self : as_generator(jn_items_of(r, self));
    return jn_get_slice(r, &all, (jn_value[]){jn_value_none(), jn_value_none(), jn_value_int(-1)});
}

/* What lies at `path` in each item, in lower case unless `keeps_case`. */
static jn_value keys_of(jn_render *r, const jn_value *all, jn_value path, bool keeps_case)
{
    jn_value keys = jn_value_list();
    for (size_t i = 0; i < all->list.count && jn_spend(r, 1); i++) {
        const jn_value key = follow(r, all->list.items[i], &path);
        jn_add_item(r, &keys,
                    key.kind == JN_VALUE_STRING && !keeps_case ? call_method(r, "lower", &key, NULL)
                                                               : key);
    }
    return keys;
}

static jn_value join(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_value given = jn_argument(arguments, 0, "d");
    const jn_value separator = jn_to_string(r, &given);
    const jn_value all = jn_items_of(r, self);
    jn_value parts = keys_of(r, &all, jn_argument(arguments, 1, "attribute"), true);
    return call_method(
        r, "join", &separator,
        &(jn_arguments){{.kind = JN_VALUE_LIST, .list = {&parts, 1}}, jn_value_dict()});
}

/* Filters that make generators take anything false, none included, as empty. */
static jn_value items_if_any(jn_render *r, const jn_value *value)
{
    return jn_is_true(value) ? jn_items_of(r, value) : jn_value_list();
}

static jn_value map(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_value all = items_if_any(r, self);
    const jn_value path = jn_argument(arguments, SIZE_MAX, "attribute");
    const jn_value fallback = jn_argument(arguments, SIZE_MAX, "default");
    const jn_value given = jn_argument(arguments, 0, "filter");
    const jn_value name = jn_to_string(r, &given);
    const jn_arguments rest = after(arguments, 1);
    jn_value out = as_generator(jn_value_list());
    for (size_t i = 0; i < all.list.count && jn_spend(r, 1); i++) {
        const jn_value item =
            path.kind == JN_VALUE_UNDEFINED
                ? jn_apply_filter(r, jn_value_str(&name), &all.list.items[i], &rest)
                : follow(r, all.list.items[i], &path);
        jn_add_item(r, &out,
                    item.kind == JN_VALUE_UNDEFINED && !jn_is_absent(&fallback) ? fallback : item);
    }
    return out;
}

static jn_value sift(jn_render *r, const jn_value *self, const jn_arguments *arguments,
                     bool has_path, bool wanted)
{
    const jn_value all = items_if_any(r, self);
    const jn_value path = has_path ? jn_argument(arguments, 0, "attribute") : jn_value_none();
    const jn_value test = jn_argument(arguments, has_path, "test");
    const jn_arguments rest = after(arguments, 1U + has_path);
    jn_value out = as_generator(jn_value_list());
    for (size_t i = 0; i < all.list.count && jn_spend(r, 1); i++) {
        const jn_value key = follow(r, all.list.items[i], &path);
        if ((test.kind == JN_VALUE_STRING ? jn_apply_test(r, jn_value_str(&test), &key, &rest)
                                          : jn_is_true(&key)) == wanted) {
            jn_add_item(r, &out, all.list.items[i]);
        }
    }
    return out;
}

static jn_value select_(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return sift(r, self, arguments, false, true);
}

static jn_value reject(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return sift(r, self, arguments, false, false);
}

static jn_value selectattr(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return sift(r, self, arguments, true, true);
}

static jn_value rejectattr(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return sift(r, self, arguments, true, false);
}

typedef struct ordering {
    jn_render *r;
    const jn_value *keys;
    jn_str symbol;
} ordering;

static bool comes_before(void *context, size_t a, size_t b)
{
    const ordering *o = context;
    return jn_spend(o->r, 1) && jn_compare(o->r, o->symbol, &o->keys[a], &o->keys[b]);
}

static jn_value sorted(jn_render *r, const jn_value *iterable, jn_value path, bool keeps_case,
                       bool descending)
{
    const jn_value all = jn_items_of(r, iterable);
    ordering o = {r, keys_of(r, &all, path, keeps_case).list.items,
                  jn_str_from(descending ? ">" : "<")};
    jn_value out = jn_value_list();
    size_t *order =
        r->status == JUNCO_OK ? jn_sorted_order(all.list.count, comes_before, &o) : NULL;
    if (!order) {
        (void)jn_render_fail(r, JUNCO_ERR_MEMORY, "memory ran out");
    }
    for (size_t i = 0; order && i < all.list.count; i++) {
        jn_add_item(r, &out, all.list.items[order[i]]);
    }
    free(order);
    return out;
}

static jn_value sort(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return sorted(r, self, jn_argument(arguments, 2, "attribute"),
                  flag(arguments, 1, "case_sensitive"), flag(arguments, 0, "reverse"));
}

static jn_value dictsort(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    if (self->kind != JN_VALUE_DICT) {
        return jn_refuse(r, "take the items of", self);
    }
    const jn_value by = jn_argument(arguments, 1, "by");
    const jn_value pairs = call_method(r, "items", self, NULL);
    return sorted(r, &pairs,
                  jn_value_int(by.kind == JN_VALUE_STRING && jn_str_is(jn_value_str(&by), "value")),
                  flag(arguments, 0, "case_sensitive"), flag(arguments, 2, "reverse"));
}

static jn_value extreme(jn_render *r, const jn_value *self, const jn_arguments *arguments,
                        bool largest)
{
    const jn_value all = sorted(r, self, jn_argument(arguments, 1, "attribute"),
                                flag(arguments, 0, "case_sensitive"), largest);
    return end_item(r, &all, 0);
}

static jn_value min(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return extreme(r, self, arguments, false);
}

static jn_value max(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return extreme(r, self, arguments, true);
}

static jn_value unique(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_value all = jn_items_of(r, self);
    const jn_value keys = keys_of(r, &all, jn_argument(arguments, 1, "attribute"),
                                  flag(arguments, 0, "case_sensitive"));
    jn_value seen = jn_value_list();
    jn_value out = as_generator(jn_value_list());
    for (size_t i = 0; i < keys.list.count && jn_spend(r, 1); i++) {
        if (jn_compare(r, jn_str_from("not in"), &keys.list.items[i], &seen)) {
            jn_add_item(r, &seen, keys.list.items[i]);
            jn_add_item(r, &out, all.list.items[i]);
        }
    }
    return out;
}

static jn_value sum(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    const jn_value all = jn_items_of(r, self);
    const jn_value terms = keys_of(r, &all, jn_argument(arguments, 0, "attribute"), true);
    jn_value total = jn_argument(arguments, 1, "start");
    total = total.kind == JN_VALUE_UNDEFINED ? jn_value_int(0) : total;
    for (size_t i = 0; i < terms.list.count && jn_spend(r, 1); i++) {
        total = jn_calculate(r, jn_str_from("+"), &total, &terms.list.items[i]);
    }
    return total;
}

static jn_value number_from(jn_render *r, const jn_value *self, const jn_arguments *arguments,
                            bool wants_float)
{
    jn_value number = *self;
    if (self->kind == JN_VALUE_UNDEFINED) {
        return jn_refuse(r, "make a number of", self);
    }
    if (self->kind == JN_VALUE_STRING) {
        const jn_value digits = call_method(r, "strip", self, &NO_ARGUMENTS);
        number = jn_read_number(jn_value_str(&digits));
    }
    if (jn_is_integer(&number)) {
        return wants_float ? jn_value_float((double)number.integer) : jn_value_int(number.integer);
    }
    if (number.kind == JN_VALUE_FLOAT && (wants_float || fabs(number.real) < 0x1p63)) {
        return wants_float ? number : jn_value_int((int64_t)number.real);
    }
    const jn_value fallback = jn_argument(arguments, 0, "default");
    return fallback.kind != JN_VALUE_UNDEFINED
               ? fallback
               : (wants_float ? jn_value_float(0) : jn_value_int(0));
}

static jn_value int_(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return number_from(r, self, arguments, false);
}

static jn_value float_(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    return number_from(r, self, arguments, true);
}

static jn_value abs_(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)arguments;
    const jn_value zero = jn_value_int(0);
    return jn_calculate(r, jn_str_from(jn_compare(r, jn_str_from("<"), self, &zero) ? "-" : "+"),
                        &zero, self);
}

static jn_value indent(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    jn_value margin = jn_argument(arguments, 0, "width");
    if (margin.kind != JN_VALUE_STRING) {
        const jn_value space = jn_value_string(jn_str_from(" "));
        margin = jn_is_integer(&margin) ? margin : jn_value_int(4);
        margin = jn_calculate(r, jn_str_from("*"), &space, &margin);
    }
    jn_value text = jn_to_string(r, self);
    jn_add_text(r, &text, "\n");
    const jn_value lines = call_method(r, "splitlines", &text, NULL);
    const bool indents_blank = flag(arguments, 2, "blank");
    jn_value out = jn_empty_string();
    for (size_t i = 0; i < lines.list.count && jn_spend(r, 1); i++) {
        const jn_marked line = lines.list.items[i].string;
        jn_add_text(r, &out, i ? "\n" : "");
        if (i ? line.size || indents_blank : flag(arguments, 1, "first")) {
            jn_add_marked(r, &out, margin.string);
        }
        jn_add_marked(r, &out, line);
    }
    return out;
}

static const jn_builtin FILTERS[] = {
    {"tojson", jn_to_json},
    {"length", length},
    {"count", length},
    {"string", string},
    {"safe", safe},
    {"escape", jn_escape},
    {"e", jn_escape},
    {"list", list},
    {"items", items},
    {"default", default_},
    {"d", default_},
    {"first", first},
    {"last", last},
    {"reverse", reverse},
    {"join", join},
    {"map", map},
    {"select", select_},
    {"reject", reject},
    {"selectattr", selectattr},
    {"rejectattr", rejectattr},
    {"sort", sort},
    {"dictsort", dictsort},
    {"min", min},
    {"max", max},
    {"unique", unique},
    {"sum", sum},
    {"int", int_},
    {"float", float_},
    {"abs", abs_},
    {"indent", indent},
    {NULL, NULL},
};

jn_value jn_apply_filter(jn_render *r, jn_str name, const jn_value *input,
                         const jn_arguments *arguments)
{
    /* These filters are the string methods of the same name, but for the first. */
    static const char *const methods[] = {"trim",  "replace",    "lower",
                                          "upper", "capitalize", "title"};
    for (size_t i = 0; i < JN_COUNT(methods); i++) {
        if (jn_str_is(name, methods[i])) {
            const jn_value text = jn_to_string(r, input);
            return call_method(r, i ? methods[i] : "strip", &text, arguments);
        }
    }
    const jn_builtin *filter = jn_find_builtin(FILTERS, name);
    if (!filter) {
        return jn_render_fail(r, JUNCO_ERR_UNSUPPORTED, "junco does not have the filter \"%.*s\"",
                              JN_STR_ARGS(name));
    }
    if (!jn_spend(r, 4 + arguments->named.dict.count) ||
        !jn_descend(r)) { /* `map` may call `map` */
        return (jn_value){0};
    }
    const jn_value result = filter->call(r, input, arguments);
    r->depth--;
    return result;
}
