/* What may follow an "is", and the global functions. */
#include "text/jinja/render.h"

#include "platform/clock.h"

#define KIND(name) (1U << JN_VALUE_##name)

enum { MAX_RANGE = 100000 }; /* as in Jinja2's sandbox */
enum { MAX_SHARED = 1 << 14 };

static const struct {
    const char *name;
    unsigned kinds;
} KIND_TESTS[] = {
    {"defined", ~KIND(UNDEFINED)},
    {"undefined", KIND(UNDEFINED)},
    {"none", KIND(NONE)},
    {"string", KIND(STRING)},
    {"mapping", KIND(DICT)},
    {"boolean", KIND(BOOL)},
    {"integer", KIND(INT)},
    {"float", KIND(FLOAT)},
    {"number", KIND(BOOL) | KIND(INT) | KIND(FLOAT)},
    {"sequence", KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(DICT)},
    {"iterable",
     KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(DICT) | KIND(GENERATOR)},
    {"callable", KIND(UNDEFINED) | KIND(MACRO) | KIND(BUILTIN)},
};

/* The first name of each is its operator. */
static const char *const COMPARISONS[][3] = {
    {"==", "eq", "equalto"},    {"!=", "ne", "ne"}, {"<", "lt", "lessthan"}, {"<=", "le", "le"},
    {">", "gt", "greaterthan"}, {">=", "ge", "ge"}, {"in", "in", "in"},
};

bool jn_apply_test(jn_render *r, jn_str name, const jn_value *input, const jn_arguments *arguments)
{
    for (size_t i = 0; i < JN_COUNT(KIND_TESTS); i++) {
        if (jn_str_is(name, KIND_TESTS[i].name)) {
            return (KIND_TESTS[i].kinds >> input->kind) & 1;
        }
    }
    if (jn_str_is(name, "true") || jn_str_is(name, "false")) {
        return input->kind == JN_VALUE_BOOL && input->integer == (name.data[0] == 't');
    }
    (void)jn_spend(r, 4 + arguments->named.dict.count);
    const jn_value other = jn_argument(arguments, 0, "other");
    for (size_t i = 0; i < 3 * JN_COUNT(COMPARISONS); i++) {
        if (jn_str_is(name, COMPARISONS[i / 3][i % 3])) {
            return jn_compare(r, jn_str_from(COMPARISONS[i / 3][0]), input, &other);
        }
    }
    if (jn_str_is(name, "sameas")) {
        return input->kind == other.kind && jn_are_equal(r, input, &other);
    }
    if (jn_str_is(name, "odd") || jn_str_is(name, "even") || jn_str_is(name, "divisibleby")) {
        const jn_value divisor = name.data[0] == 'd' ? other : jn_value_int(2);
        const jn_value wanted = jn_value_int(name.data[0] == 'o');
        const jn_value rest = jn_calculate(r, jn_str_from("%"), input, &divisor);
        return jn_are_equal(r, &rest, &wanted);
    }
    (void)jn_render_fail(r, JUNCO_ERR_UNSUPPORTED, "junco does not have the test \"%.*s\"",
                         JN_STR_ARGS(name));
    return false;
}

/* The `count` numbers from `lowest` on, or down to it. Gemma 4's template takes a range over the
 * other messages for each message, and a list for each would take memory by the square. */
static jn_value share_range(jn_render *r, size_t lowest, size_t count, bool is_falling)
{
    jn_value *all = &r->counting[is_falling];
    jn_value part = jn_value_list();
    if (all->list.count < lowest + count) {
        const size_t n = 2 * (lowest + count);
        jn_value *items = jn_allocate(r, n, sizeof *items);
        if (!items) {
            return part;
        }
        for (size_t i = 0; i < n; i++) {
            items[i] = jn_value_int((int64_t)(is_falling ? n - 1 - i : i));
        }
        all->list.items = items;
        all->list.count = n;
    }
    if (jn_spend(r, count)) {
        part.list.items =
            all->list.items + (is_falling ? all->list.count - lowest - count : lowest);
        part.list.count = count;
    }
    return part;
}

static jn_value range(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)self;
    const size_t n = arguments->positional.list.count;
    int64_t bounds[3] = {0, 0, 1};
    for (size_t i = 0; i == 0 || (i < n && i < 3); i++) {
        const jn_value bound = jn_argument(arguments, i, "stop");
        if (!jn_is_integer(&bound)) {
            return jn_refuse(r, "make a range from", &bound);
        }
        bounds[n > 1 ? i : 1] = bound.integer;
    }
    if (bounds[2] == 0) {
        return jn_render_fail(r, JUNCO_ERR_TEMPLATE, "a range's step is 0");
    }
    const int64_t first = bounds[0];
    const int64_t stop = bounds[1];
    if (bounds[2] == 1 && first >= 0 && first < stop && stop <= MAX_SHARED) {
        return share_range(r, (size_t)first, (size_t)(stop - first), false);
    }
    if (bounds[2] == -1 && stop >= -1 && stop < first && first < MAX_SHARED) {
        return share_range(r, (size_t)(stop + 1), (size_t)(first - stop), true);
    }
    jn_value list = jn_value_list();
    for (int64_t i = bounds[0];
         (bounds[2] > 0 ? i < bounds[1] : i > bounds[1]) && jn_spend(r, 1);) {
        if (list.list.count == MAX_RANGE) {
            return jn_render_fail(r, JUNCO_ERR_LIMIT, "a range has more than %d numbers",
                                  MAX_RANGE);
        }
        jn_add_item(r, &list, jn_value_int(i));
        if (__builtin_add_overflow(i, bounds[2], &i)) {
            break;
        }
    }
    return list;
}

static jn_value dict(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)self;
    const jn_value sources[] = {
        arguments->positional.list.count ? arguments->positional.list.items[0] : jn_value_dict(),
        arguments->named};
    if (sources[0].kind != JN_VALUE_DICT) {
        return jn_refuse(r, "make a dict from", &sources[0]);
    }
    jn_value out = jn_value_dict();
    for (const jn_value *source = sources; source < sources + 2; source++) {
        for (size_t i = 0; i < source->dict.count && jn_spend(r, 1); i++) {
            jn_set_member(r, &out, source->dict.members[i].key, source->dict.members[i].value);
        }
    }
    return out;
}

static jn_value namespace_(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    jn_value *members = jn_allocate(r, 1, sizeof *members);
    if (members) {
        *members = dict(r, self, arguments);
    }
    return r->status == JUNCO_OK ? (jn_value){.kind = JN_VALUE_NAMESPACE, .object = {members, NULL}}
                                 : (jn_value){0};
}

static jn_value raise_exception(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)self;
    const jn_value given = jn_argument(arguments, 0, "message");
    const jn_marked message = jn_to_string(r, &given).string;
    return jn_render_fail(r, JUNCO_ERR_TEMPLATE, "it refuses these messages: %.*s",
                          (int)(message.size < 300 ? message.size : 300), message.data);
}

static jn_value strftime_now(jn_render *r, const jn_value *self, const jn_arguments *arguments)
{
    (void)self;
    const jn_value given = jn_argument(arguments, 0, "format");
    char format[64] = "";
    if (given.kind != JN_VALUE_STRING || given.string.size >= sizeof format) {
        return jn_render_fail(r, JUNCO_ERR_TEMPLATE,
                              "a date's format must be a string of under 64 bytes");
    }
    memcpy(format, given.string.data, given.string.size);
    char *date = jn_spend(r, 200) ? jn_allocate(r, 256, 1) : NULL;
    return date ? jn_value_string((jn_str){date, jn_clock_format(date, 256, format)})
                : (jn_value){0};
}

const jn_builtin jn_functions[] = {
    {"range", range},
    {"dict", dict},
    {"namespace", namespace_},
    {"raise_exception", raise_exception},
    {"strftime_now", strftime_now},
    {NULL, NULL},
};
