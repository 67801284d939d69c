/* The scalars and shapes that fit a plain list of terms. */
#include "generate/grammar/schema.h"

#include "generate/grammar/quotation.h"
#include "text/jinja/strings.h"

#include <math.h>

static const jn_value NOTHING = {.kind = JN_VALUE_BOOL};

static const jn_term *end_of(const jn_terms *terms)
{
    return terms->items + terms->count;
}

static double real_of(const jn_value *number)
{
    return number->kind == JN_VALUE_INT ? (double)number->integer : number->real;
}

static bool is_true(const jn_value *value)
{
    return value && value->kind == JN_VALUE_BOOL && value->integer;
}

static unsigned type_of(const jn_value *value)
{
    switch (value->kind) {
    case JN_VALUE_NONE:
        return JN_TYPE_NULL;
    case JN_VALUE_BOOL:
        return JN_TYPE_BOOLEAN;
    case JN_VALUE_INT:
    case JN_VALUE_FLOAT:
        return real_of(value) == floor(real_of(value)) ? JN_TYPE_INTEGER : JN_TYPE_FRACTION;
    case JN_VALUE_STRING:
        return JN_TYPE_STRING;
    case JN_VALUE_LIST:
        return JN_TYPE_ARRAY;
    default:
        return JN_TYPE_OBJECT;
    }
}

static unsigned types_of(jn_term term)
{
    if (term.kind == JN_TERM_CONSTANT) {
        return type_of(term.value);
    }
    const jn_value *type = jn_keyword(term, "type");
    if (type) {
        return jn_types_named(type) | (is_true(jn_keyword(term, "nullable")) ? JN_TYPE_NULL : 0U);
    }
    return term.value->kind == JN_VALUE_DICT || term.value->integer ? JN_TYPE_ANY : 0;
}

static void narrow_counts(jn_shape *shape, double min, double max)
{
    shape->min = min > shape->min ? (min < UINT32_MAX ? (uint32_t)min : UINT32_MAX) : shape->min;
    shape->max = max < shape->max ? (uint32_t)max : shape->max;
}

static jn_shape counted(const jn_compiler *c, jn_shape_kind kind, const char *min_name,
                        const char *max_name)
{
    jn_shape shape = {.kind = kind, .max = UINT32_MAX};
    for (const jn_term *t = c->held.items; t < end_of(&c->held); t++) {
        const jn_value *min = jn_keyword(*t, min_name);
        const jn_value *max = jn_keyword(*t, max_name);
        narrow_counts(&shape, min ? real_of(min) : 0, max ? real_of(max) : INFINITY);
        if (t->kind == JN_TERM_CONSTANT && t->value->kind == JN_VALUE_LIST) {
            narrow_counts(&shape, (double)t->value->list.count, (double)t->value->list.count);
        }
    }
    return shape;
}

/* Raises a floor. An upper bound is a floor on the negated number, with a `sign` of -1. */
static void raise_floor(const jn_value *bound, int sign, bool is_exclusive, int64_t *least,
                        double *low)
{
    if (!bound || bound->kind == JN_VALUE_BOOL) {
        return;
    }
    const double real = sign * real_of(bound);
    int64_t whole = real > 0 ? INT64_MAX : -INT64_MAX;
    bool is_outside = false;
    if (bound->kind == JN_VALUE_INT && bound->integer != INT64_MIN) {
        whole = sign * bound->integer;
        is_outside = is_exclusive;
    } else if (fabs(real) < 0x1p63) {
        whole = (int64_t)floor(real);
        is_outside = is_exclusive || floor(real) < real;
    }
    whole += is_outside && whole < INT64_MAX;
    *least = whole > *least ? whole : *least;
    const double inside = is_exclusive ? nextafter(real, INFINITY) : real;
    *low = inside > *low ? inside : *low;
}

static junco_status find_range(const jn_compiler *c, unsigned types, jn_bounds *out)
{
    static const char *const names[2][2] = {{"minimum", "exclusiveMinimum"},
                                            {"maximum", "exclusiveMaximum"}};
    int64_t least[2] = {-INT64_MAX, -INT64_MAX};
    double low[2] = {-INFINITY, -INFINITY};
    int64_t step = 0;
    for (const jn_term *t = c->held.items; t < end_of(&c->held); t++) {
        for (int i = 0; i < 2; i++) {
            const jn_value *exclusive = jn_keyword(*t, names[i][1]);
            raise_floor(jn_keyword(*t, names[i][0]), 1 - 2 * i, is_true(exclusive), &least[i],
                        &low[i]);
            raise_floor(exclusive, 1 - 2 * i, true, &least[i], &low[i]);
        }
        const jn_value *factor = jn_keyword(*t, "multipleOf");
        const int64_t own = !factor                        ? step
                            : factor->kind == JN_VALUE_INT ? factor->integer
                                                           : (int64_t)factor->real;
        if (step && own != step) {
            return jn_fail(c->error, JUNCO_ERR_UNSUPPORTED,
                           "%s gives one value two \"multipleOf\"; join them into one", c->what);
        }
        step = own;
    }
    *out = (jn_bounds){
        step || !(types & JN_TYPE_FRACTION), least[0], -least[1], step, low[0], -low[1]};
    return JUNCO_OK;
}

/* Of one type. */
static bool are_equal(const jn_value *a, const jn_value *b)
{
    if (a->kind == JN_VALUE_FLOAT || b->kind == JN_VALUE_FLOAT) {
        return real_of(a) == real_of(b);
    }
    return a->kind == JN_VALUE_STRING ? jn_str_equal(jn_value_str(a), jn_value_str(b))
                                      : a->kind == JN_VALUE_NONE || a->integer == b->integer;
}

static bool is_in_range(const jn_value *number, const jn_bounds *range)
{
    const double real = real_of(number);
    if (real < range->low || real > range->high) {
        return false;
    }
    if (type_of(number) == JN_TYPE_FRACTION || fabs(real) >= 0x1p63) {
        return range->step == 0;
    }
    const int64_t whole = number->kind == JN_VALUE_INT ? number->integer : (int64_t)real;
    return whole >= range->least && whole <= range->most &&
           (range->step == 0 || whole % range->step == 0);
}

static junco_status add_scalar(jn_compiler *c, jn_value value)
{
    return jn_list_append(&c->grammar->arena, &c->current->scalars, value)
               ? JUNCO_OK
               : jn_schema_fail_memory(c);
}

static bool matches(const jn_pattern *pattern, jn_str text)
{
    uint16_t state = 0;
    for (size_t i = 0; i < text.size; i++) {
        const uint8_t byte = (uint8_t)text.data[i];
        if ((byte & 0xC0) != 0x80 && !jn_pattern_step(pattern, &state, byte, UINT32_MAX)) {
            return false;
        }
    }
    return pattern[state].shortest == 0;
}

static junco_status add_constant(jn_compiler *c, const jn_value *value, const jn_bounds *range)
{
    bool fits = true;
    if (value->kind == JN_VALUE_STRING) {
        JN_TRY(jn_schema_spend(c, value->string.size));
        const jn_shape string = counted(c, JN_SHAPE_STRING, "minLength", "maxLength");
        const size_t length = jn_count_chars(jn_value_str(value));
        const jn_pattern *pattern = NULL;
        JN_TRY(jn_pattern_compile(c, 0, false, &pattern));
        fits = length >= string.min && length <= string.max &&
               (!pattern || matches(pattern, jn_value_str(value)));
    } else if (value->kind == JN_VALUE_INT || value->kind == JN_VALUE_FLOAT) {
        fits = is_in_range(value, range);
    }
    for (const jn_term *t = c->held.items; t < end_of(&c->held); t++) {
        fits = fits && (t->kind != JN_TERM_CONSTANT || are_equal(value, t->value));
    }
    return fits ? add_scalar(c, *value) : JUNCO_OK;
}

static junco_status add_shape(jn_compiler *c, const jn_shape *shape)
{
    if (shape->min > shape->max) {
        return JUNCO_OK;
    }
    if (++c->current->n_shapes > JN_MAX_BRANCHES) {
        return jn_fail(c->error, JUNCO_ERR_LIMIT,
                       "%s has more than %d alternatives for one value; give it fewer", c->what,
                       JN_MAX_BRANCHES);
    }
    jn_shape *copy = jn_arena_alloc(&c->grammar->arena, 1, sizeof *copy);
    if (!copy) {
        return jn_schema_fail_memory(c);
    }
    *copy = *shape;
    copy->next = c->current->node.shapes;
    c->current->node.shapes = copy;
    return JUNCO_OK;
}

static junco_status add_number(jn_compiler *c, const jn_bounds *range)
{
    const bool is_huge = range->low >= 0x1p63 || range->high <= -0x1p63;
    if (!is_huge && jn_bounds_are_writable(range)) {
        return add_shape(c, &(jn_shape){.kind = JN_SHAPE_NUMBER, .range = *range});
    }
    return range->low > range->high || (range->is_integer && !is_huge)
               ? JUNCO_OK
               : jn_fail(c->error, JUNCO_ERR_LIMIT,
                         "%s bounds a number so that it needs more than %d digits; widen the "
                         "bounds, or use a string",
                         c->what, JN_BOUNDED_DIGITS);
}

static junco_status add_string(jn_compiler *c)
{
    jn_shape shape = counted(c, JN_SHAPE_STRING, "minLength", "maxLength");
    JN_TRY(jn_pattern_compile(c, shape.min, true, &shape.pattern));
    const uint32_t shortest = shape.pattern ? shape.pattern->shortest : 0;
    shape.min = shortest > shape.min ? shortest : shape.min;
    return shortest == JN_NO_MATCH ? JUNCO_OK : add_shape(c, &shape);
}

static void want(jn_compiler *c, const jn_value *value, jn_term_kind kind)
{
    if (value) {
        c->wanted.items[c->wanted.count++] = (jn_term){value, kind};
    }
}

/* The list that a term has for an array's first items, if any, and its schema for the rest. Before
 * 2020 those were "items" and "additionalItems". */
static const jn_value *find_items(jn_term term, const jn_value **rest)
{
    const jn_value *items = jn_keyword(term, "items");
    const bool is_old = items && items->kind == JN_VALUE_LIST;
    *rest = is_old ? jn_keyword(term, "additionalItems") : items;
    return term.kind == JN_TERM_CONSTANT ? term.value
           : is_old                      ? items
                                         : jn_keyword(term, "prefixItems");
}

static junco_status find_item(jn_compiler *c, size_t index, const jn_node **out)
{
    c->wanted.count = 0;
    for (const jn_term *t = c->held.items; t < end_of(&c->held); t++) {
        const jn_value *rest = NULL;
        const jn_value *list = find_items(*t, &rest);
        JN_TRY(jn_schema_spend(c, t->value->kind == JN_VALUE_DICT ? t->value->dict.count : 1));
        want(c, list && index < list->list.count ? &list->list.items[index] : rest,
             t->kind == JN_TERM_CONSTANT ? t->kind : JN_TERM_SCHEMA);
    }
    return jn_schema_node(c, out);
}

static junco_status add_array(jn_compiler *c)
{
    jn_shape shape = counted(c, JN_SHAPE_ARRAY, "minItems", "maxItems");
    for (const jn_term *t = c->held.items; t < end_of(&c->held); t++) {
        const jn_value *rest = NULL;
        const jn_value *list = find_items(*t, &rest);
        if (list && list->list.count > shape.n_members) {
            shape.n_members = list->list.count;
        }
    }
    shape.members = jn_arena_alloc(&c->grammar->arena, shape.n_members + 1, sizeof *shape.members);
    if (!shape.members) {
        return jn_schema_fail_memory(c);
    }
    for (size_t i = 0; i < shape.n_members; i++) {
        shape.members[i] = (jn_property){.is_required = i < shape.min};
        JN_TRY(find_item(c, i, &shape.members[i].node));
    }
    JN_TRY(find_item(c, shape.n_members, &shape.rest));
    return add_shape(c, &shape);
}

static const jn_value *properties_of(jn_term term)
{
    return term.kind == JN_TERM_CONSTANT ? term.value : jn_keyword(term, "properties");
}

/* The node of the property with that name or, for NULL, of any that no term names. */
static junco_status find_property(jn_compiler *c, const jn_str *name, const jn_node **out)
{
    c->wanted.count = 0;
    for (const jn_term *t = c->held.items; t < end_of(&c->held); t++) {
        JN_TRY(jn_schema_spend(c, t->value->kind == JN_VALUE_DICT ? t->value->dict.count : 1));
        const jn_value *properties = properties_of(*t);
        const jn_value *own = properties && name ? jn_dict_find(properties, *name) : NULL;
        JN_TRY(jn_schema_spend(c, properties ? properties->dict.count : 0));
        if (t->kind == JN_TERM_CONSTANT) {
            want(c, own ? own : &NOTHING, own ? JN_TERM_CONSTANT : JN_TERM_SCHEMA);
        } else {
            want(c, own ? own : jn_keyword(*t, "additionalProperties"), JN_TERM_SCHEMA);
        }
    }
    return jn_schema_node(c, out);
}

/* `names` is a list, and `required` has a flag for each of its items. */
static junco_status add_name(jn_compiler *c, jn_value *names, bool *required, const jn_value *name,
                             bool is_required)
{
    size_t i = 0;
    while (i < names->list.count &&
           !jn_str_equal(jn_value_str(&names->list.items[i]), jn_value_str(name))) {
        i++;
    }
    if (i == JN_MAX_PROPERTIES) {
        return jn_fail(c->error, JUNCO_ERR_LIMIT,
                       "%s has an object with more than %d properties; nest some of them", c->what,
                       JN_MAX_PROPERTIES);
    }
    if (i == names->list.count && !jn_list_append(&c->grammar->arena, names, *name)) {
        return jn_schema_fail_memory(c);
    }
    required[i] = required[i] || is_required;
    return jn_schema_spend(c, (i + 1) * (1 + name->string.size / 32));
}

/* A discriminator's property is required, as OpenAPI has it. That keeps branches apart where
 * pydantic gives it a default. */
static junco_status gather_names(jn_compiler *c, jn_value *names, bool *required)
{
    for (const jn_term *t = c->held.items; t < end_of(&c->held); t++) {
        const jn_value *properties = properties_of(*t);
        for (size_t i = 0; properties && i < properties->dict.count; i++) {
            JN_TRY(add_name(c, names, required, &properties->dict.members[i].key,
                            t->kind == JN_TERM_CONSTANT));
        }
    }
    for (const jn_term *t = c->held.items; t < end_of(&c->held); t++) {
        const jn_value *list = jn_keyword(*t, "required");
        for (size_t i = 0; list && i < list->list.count; i++) {
            JN_TRY(add_name(c, names, required, &list->list.items[i], true));
        }
        const jn_value *tag = jn_keyword(*t, "discriminator");
        tag = tag ? jn_keyword((jn_term){tag, JN_TERM_LOCAL}, "propertyName") : NULL;
        if (tag && tag->kind == JN_VALUE_STRING) {
            JN_TRY(add_name(c, names, required, tag, true));
        }
    }
    return JUNCO_OK;
}

/* Where properties are listed, a model makes up no others unless the schema asks for them. */
static bool is_open(const jn_compiler *c)
{
    bool has_list = false;
    for (const jn_term *t = c->held.items; t < end_of(&c->held); t++) {
        if (jn_keyword(*t, "additionalProperties")) {
            return true;
        }
        has_list = has_list || properties_of(*t);
    }
    return !has_list;
}

static junco_status add_object(jn_compiler *c)
{
    jn_arena *arena = &c->grammar->arena;
    jn_value names = jn_value_list();
    bool required[JN_MAX_PROPERTIES] = {0};
    JN_TRY(gather_names(c, &names, required));
    jn_shape shape = {.kind = JN_SHAPE_OBJECT, .n_members = names.list.count};
    shape.members = jn_arena_alloc(arena, shape.n_members + 1, sizeof *shape.members);
    const bool has_tags = c->syntax == JN_SYNTAX_XML && c->current == c->first;
    const jn_spelling spelling = c->syntax == JN_SYNTAX_GEMMA ? JN_SPELL_GEMMA_KEY : JN_SPELL_JSON;
    if (!shape.members || !jn_words_spell(arena, &names, spelling, &shape.keys) ||
        (has_tags && !jn_words_spell(arena, &names, JN_SPELL_XML_KEY, &shape.tags))) {
        return jn_schema_fail_memory(c);
    }
    for (size_t i = 0; i < shape.n_members; i++) {
        const jn_str name = jn_value_str(&names.list.items[i]);
        if (has_tags && jn_find_text(name, ">") < name.size) {
            return jn_fail(
                c->error, JUNCO_ERR_UNSUPPORTED,
                "%s has the property \"%.*s\", whose > this model cannot write; rename it", c->what,
                JN_STR_ARGS(name));
        }
        shape.members[i] = (jn_property){name, jn_quotation_hash(name), NULL, required[i]};
        JN_TRY(find_property(c, &name, &shape.members[i].node));
    }
    JN_TRY(is_open(c) ? find_property(c, NULL, &shape.rest) : JUNCO_OK);
    return add_shape(c, &shape);
}

junco_status jn_shapes_add(jn_compiler *c)
{
    unsigned types = JN_TYPE_ANY;
    const jn_value *constant = NULL;
    for (const jn_term *t = c->held.items; t < end_of(&c->held); t++) {
        types &= types_of(*t);
        constant = t->kind == JN_TERM_CONSTANT ? t->value : constant;
    }
    jn_bounds range = {0};
    JN_TRY(types & (JN_TYPE_INTEGER | JN_TYPE_FRACTION) ? find_range(c, types, &range) : JUNCO_OK);
    JN_TRY(types & JN_TYPE_ARRAY ? add_array(c) : JUNCO_OK);
    JN_TRY(types & JN_TYPE_OBJECT ? add_object(c) : JUNCO_OK);
    if (constant) {
        return types & ~(unsigned)(JN_TYPE_ARRAY | JN_TYPE_OBJECT)
                   ? add_constant(c, constant, &range)
                   : JUNCO_OK;
    }
    JN_TRY(types & JN_TYPE_NULL ? add_scalar(c, jn_value_none()) : JUNCO_OK);
    JN_TRY(types & JN_TYPE_BOOLEAN ? add_scalar(c, jn_value_bool(false)) : JUNCO_OK);
    JN_TRY(types & JN_TYPE_BOOLEAN ? add_scalar(c, jn_value_bool(true)) : JUNCO_OK);
    JN_TRY(types & JN_TYPE_INTEGER ? add_number(c, &range) : JUNCO_OK);
    return types & JN_TYPE_STRING ? add_string(c) : JUNCO_OK;
}
