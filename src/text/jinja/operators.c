/* Truth, comparison and arithmetic, as Python has them. Integers stop at 64 bits. */
#include "text/jinja/render.h"

#include "base/sizes.h"

#include <math.h>

enum { BYTES_PER_STEP = 64, UNORDERED = 2 };

static double real_of(const jn_value *number)
{
    return number->kind == JN_VALUE_FLOAT ? number->real : (double)number->integer;
}

bool jn_is_true(const jn_value *value)
{
    if (jn_is_number(value)) {
        return real_of(value) != 0;
    }
    switch (value->kind) {
    case JN_VALUE_STRING:
        return value->string.size > 0;
    case JN_VALUE_LIST:
    case JN_VALUE_TUPLE:
        return value->list.count > 0;
    case JN_VALUE_DICT:
        return value->dict.count > 0;
    default:
        return !jn_is_absent(value);
    }
}

static int order_of_numbers(const jn_value *a, const jn_value *b)
{
    if (jn_is_integer(a) && jn_is_integer(b)) {
        return (a->integer > b->integer) - (a->integer < b->integer);
    }
    const double x = real_of(a);
    const double y = real_of(b);
    return isnan(x) || isnan(y) ? UNORDERED : (x > y) - (x < y);
}

static bool have_equal_contents(jn_render *r, const jn_value *a, const jn_value *b)
{
    const bool is_dict = a->kind == JN_VALUE_DICT;
    const size_t count = is_dict ? a->dict.count : a->list.count;
    bool equal = count == (is_dict ? b->dict.count : b->list.count);
    for (size_t i = 0; equal && i < count; i++) {
        const jn_value *other =
            is_dict ? jn_find_member(r, b, &a->dict.members[i].key) : &b->list.items[i];
        equal = other &&
                jn_are_equal(r, is_dict ? &a->dict.members[i].value : &a->list.items[i], other);
    }
    return equal;
}

bool jn_are_equal(jn_render *r, const jn_value *a, const jn_value *b)
{
    if (!jn_descend(r)) {
        return false;
    }
    bool equal = a->kind == b->kind;
    if (jn_is_number(a) && jn_is_number(b)) {
        equal = order_of_numbers(a, b) == 0;
    } else if (equal && a->kind == JN_VALUE_STRING) {
        equal = a->string.size == b->string.size && jn_spend(r, a->string.size / BYTES_PER_STEP) &&
                jn_str_equal(jn_value_str(a), jn_value_str(b));
    } else if (equal && (jn_has_items(a) || a->kind == JN_VALUE_DICT)) {
        equal = have_equal_contents(r, a, b);
    } else if (equal && !jn_is_absent(a)) {
        equal = a->object.state == b->object.state && a->object.code == b->object.code;
    }
    r->depth--;
    return equal;
}

static int order_of(jn_render *r, const jn_value *a, const jn_value *b)
{
    while (a->kind == b->kind && jn_has_items(a)) { /* the first items that differ decide */
        const size_t count = jn_min(a->list.count, b->list.count);
        size_t i = 0;
        while (i < count && jn_are_equal(r, &a->list.items[i], &b->list.items[i])) {
            i++;
        }
        if (i == count) {
            return (a->list.count > count) - (b->list.count > count);
        }
        a = &a->list.items[i];
        b = &b->list.items[i];
    }
    if (jn_is_number(a) && jn_is_number(b)) {
        return order_of_numbers(a, b);
    }
    if (a->kind != JN_VALUE_STRING || b->kind != JN_VALUE_STRING) {
        (void)jn_refuse(r, "order", jn_is_number(a) || a->kind == JN_VALUE_STRING ? b : a);
        return UNORDERED;
    }
    const size_t size = jn_min(a->string.size, b->string.size);
    const int order =
        jn_spend(r, 1 + size / BYTES_PER_STEP) ? memcmp(a->string.data, b->string.data, size) : 0;
    return order ? (order > 0) - (order < 0) : (a->string.size > size) - (b->string.size > size);
}

size_t jn_search(jn_render *r, jn_str text, jn_str wanted, size_t at, bool backwards)
{
    const size_t room = backwards ? at : text.size - at;
    for (size_t i = 0; i + wanted.size <= room; i++) {
        const size_t start = backwards ? at - wanted.size - i : at + i;
        const bool may_match = wanted.size == 0 || text.data[start] == wanted.data[0];
        if ((may_match || i % 16 == 0) &&
            !jn_spend(r, 1 + (may_match ? wanted.size / BYTES_PER_STEP : 0))) {
            break;
        }
        if (may_match && jn_str_equal((jn_str){text.data + start, wanted.size}, wanted)) {
            return start;
        }
    }
    return SIZE_MAX;
}

static bool contains(jn_render *r, const jn_value *container, const jn_value *item)
{
    if (container->kind == JN_VALUE_DICT) {
        return jn_find_member(r, container, item) != NULL;
    }
    if (container->kind == JN_VALUE_STRING && item->kind != JN_VALUE_STRING) {
        (void)jn_refuse(r, "search a string for", item);
        return false;
    }
    if (container->kind == JN_VALUE_STRING) {
        return jn_search(r, jn_value_str(container), jn_value_str(item), 0, false) != SIZE_MAX;
    }
    const jn_value items = jn_items_of(r, container);
    for (size_t i = 0; i < items.list.count && r->status == JUNCO_OK; i++) {
        if (jn_are_equal(r, &items.list.items[i], item)) {
            return true;
        }
    }
    return false;
}

bool jn_compare(jn_render *r, jn_str symbol, const jn_value *a, const jn_value *b)
{
    const char c = symbol.data[0];
    if (c == '=' || c == '!') {
        return jn_are_equal(r, a, b) == (c == '=');
    }
    if (c == 'i' || c == 'n') {
        return contains(r, b, a) == (c == 'i');
    }
    const int order = order_of(r, a, b);
    return order == (c == '<' ? -1 : 1) || (order == 0 && symbol.size == 2);
}

static bool raise_to(int64_t base, int64_t power, int64_t *out)
{
    for (*out = 1; power > 0; power /= 2) {
        if ((power % 2 && __builtin_mul_overflow(*out, base, out)) ||
            (power > 1 && __builtin_mul_overflow(base, base, &base))) {
            return false;
        }
    }
    return true;
}

/* `operation` is a symbol's character, or F for // and P for **. */
static jn_value calculate_integers(jn_render *r, char operation, int64_t a, int64_t b)
{
    int64_t result = 0;
    bool fits = true;
    if (operation == '+') {
        fits = !__builtin_add_overflow(a, b, &result);
    } else if (operation == '-') {
        fits = !__builtin_sub_overflow(a, b, &result);
    } else if (operation == '*' || (operation == 'F' && b == -1)) {
        fits = !__builtin_mul_overflow(a, b, &result);
    } else if (operation == 'P') {
        fits = raise_to(a, b, &result);
    } else if (b != -1 && b != 0) {
        const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
        result = operation == 'F' ? a / b - rounds_down : a % b + (rounds_down ? b : 0);
    }
    return fits ? jn_value_int(result)
                : jn_render_fail(r, JUNCO_ERR_LIMIT, "an integer does not fit 64 bits");
}

static double calculate_reals(char operation, double a, double b)
{
    if (operation == '%' || operation == 'F') {
        double rest = fmod(a, b);
        rest = rest == 0 ? copysign(0, b) : rest + ((rest < 0) != (b < 0) ? b : 0);
        return operation == '%' ? rest : round((a - rest) / b);
    }
    if (operation == 'P' || operation == '/') {
        return operation == 'P' ? pow(a, b) : a / b;
    }
    return operation == '*' ? a * b : (operation == '+' ? a + b : a - b);
}

static void extend(jn_render *r, jn_value *whole, const jn_value *more)
{
    if (whole->kind == JN_VALUE_STRING) {
        jn_add_marked(r, whole, more->string);
        return;
    }
    for (size_t i = 0; i < more->list.count && jn_spend(r, 1); i++) {
        jn_add_item(r, whole, more->list.items[i]);
    }
}

static bool can_join(const jn_value *value)
{
    return value->kind == JN_VALUE_STRING || value->kind == JN_VALUE_LIST ||
           value->kind == JN_VALUE_TUPLE;
}

static jn_value repeat(jn_render *r, const jn_value *value, int64_t times)
{
    jn_value whole = value->kind == JN_VALUE_STRING ? jn_substring(value, 0, 0)
                                                    : (jn_value){.kind = value->kind};
    for (int64_t i = 0; i < times && jn_spend(r, 1); i++) {
        extend(r, &whole, value);
    }
    return whole;
}

jn_value jn_calculate(jn_render *r, jn_str symbol, const jn_value *a, const jn_value *b)
{
    const char operation =
        (char)(symbol.size == 1 ? symbol.data[0] : (symbol.data[0] == '/' ? 'F' : 'P'));
    if (operation == '~') {
        jn_value whole = jn_to_string(r, a);
        whole.is_markup = false;
        jn_add_marked(r, &whole, jn_to_string(r, b).string);
        return whole;
    }
    if (jn_is_number(a) && jn_is_number(b)) {
        if (strchr("/%F", operation) && real_of(b) == 0) {
            return jn_render_fail(r, JUNCO_ERR_TEMPLATE, "division by zero");
        }
        const bool is_exact = jn_is_integer(a) && jn_is_integer(b) && operation != '/' &&
                              (operation != 'P' || b->integer >= 0);
        return is_exact ? calculate_integers(r, operation, a->integer, b->integer)
                        : jn_value_float(calculate_reals(operation, real_of(a), real_of(b)));
    }
    if (operation == '+' && a->kind == b->kind && can_join(a)) {
        const bool escapes = a->is_markup || b->is_markup;
        jn_value whole = escapes ? jn_escape(r, a, NULL) : *a;
        const jn_value more = escapes ? jn_escape(r, b, NULL) : *b;
        extend(r, &whole, &more);
        return whole;
    }
    if (operation == '*' &&
        ((can_join(a) && jn_is_integer(b)) || (jn_is_integer(a) && can_join(b)))) {
        return can_join(a) ? repeat(r, a, b->integer) : repeat(r, b, a->integer);
    }
    if (operation == '%' && a->kind == JN_VALUE_STRING) {
        return jn_render_fail(r, JUNCO_ERR_UNSUPPORTED, "junco does not format strings with %%");
    }
    return jn_refuse(r, "calculate with", jn_is_number(a) || can_join(a) ? b : a);
}
