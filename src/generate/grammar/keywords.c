/* The keywords of JSON Schema that junco knows, and what their values must be. */
#include "generate/grammar/schema.h"

#include <math.h>

typedef enum form {
    ANYTHING,
    TYPES,
    COUNT,
    NUMBER,
    BOUND, /* a number, or a boolean as in draft 4 */
    STEP,
    TEXT,
    FLAG,
    OFF, /* supported only where it says nothing */
    NAMES,
    LIST,
    BRANCHES,
    OBJECT,
    ANY_KEY,
    ROOT_ONLY,
} form;

/* A value that is a schema is checked when it becomes a term. */
static const struct {
    const char *name;
    form form;
} KEYWORDS[] = {
    {"type", TYPES},
    {"properties", OBJECT},
    {"required", NAMES},
    {"additionalProperties", ANYTHING},
    {"propertyNames", ANY_KEY},
    {"items", ANYTHING},
    {"prefixItems", LIST},
    {"additionalItems", ANYTHING},
    {"minItems", COUNT},
    {"maxItems", COUNT},
    {"uniqueItems", OFF},
    {"minLength", COUNT},
    {"maxLength", COUNT},
    {"pattern", TEXT},
    {"format", ANYTHING},
    {"minimum", NUMBER},
    {"maximum", NUMBER},
    {"exclusiveMinimum", BOUND},
    {"exclusiveMaximum", BOUND},
    {"multipleOf", STEP},
    {"enum", LIST},
    {"const", ANYTHING},
    {"anyOf", BRANCHES},
    {"oneOf", BRANCHES},
    {"allOf", BRANCHES},
    {"$ref", TEXT},
    {"$defs", OBJECT},
    {"definitions", OBJECT},
    {"$id", ROOT_ONLY},
    {"nullable", FLAG},
    {"discriminator", ANYTHING},
    /* Annotations. */
    {"title", ANYTHING},
    {"description", ANYTHING},
    {"default", ANYTHING},
    {"examples", ANYTHING},
    {"example", ANYTHING},
    {"deprecated", ANYTHING},
    {"readOnly", ANYTHING},
    {"writeOnly", ANYTHING},
    {"contentEncoding", ANYTHING},
    {"contentMediaType", ANYTHING},
    {"$schema", ANYTHING},
    {"$comment", ANYTHING},
};

const jn_value *jn_keyword(jn_term term, const char *name)
{
    return term.kind != JN_TERM_CONSTANT && term.value->kind == JN_VALUE_DICT
               ? jn_dict_find(term.value, jn_str_from(name))
               : NULL;
}

static unsigned type_named(const jn_value *name)
{
    static const struct {
        const char *name;
        unsigned types;
    } names[] = {
        {"null", JN_TYPE_NULL},       {"boolean", JN_TYPE_BOOLEAN},
        {"integer", JN_TYPE_INTEGER}, {"number", JN_TYPE_INTEGER | JN_TYPE_FRACTION},
        {"string", JN_TYPE_STRING},   {"array", JN_TYPE_ARRAY},
        {"object", JN_TYPE_OBJECT},
    };
    for (size_t i = 0; name->kind == JN_VALUE_STRING && i < JN_COUNT(names); i++) {
        if (jn_str_is(jn_value_str(name), names[i].name)) {
            return names[i].types;
        }
    }
    return 0;
}

unsigned jn_types_named(const jn_value *type)
{
    if (type->kind != JN_VALUE_LIST) {
        return type_named(type);
    }
    unsigned types = 0;
    for (size_t i = 0; i < type->list.count; i++) {
        const unsigned named = type_named(&type->list.items[i]);
        if (!named || i == 7) { /* there are no more names */
            return 0;
        }
        types |= named;
    }
    return types;
}

static bool are_names(const jn_value *value)
{
    bool ok = value->kind == JN_VALUE_LIST;
    for (size_t i = 0; ok && i < value->list.count; i++) {
        ok = value->list.items[i].kind == JN_VALUE_STRING;
    }
    return ok;
}

/* What the value should have been, or NULL. */
static const char *find_fault(const jn_value *v, form wanted)
{
    const bool is_number = v->kind == JN_VALUE_INT || v->kind == JN_VALUE_FLOAT;
    const double number = v->kind == JN_VALUE_INT ? (double)v->integer : is_number ? v->real : -1;
    switch (wanted) {
    case TYPES:
        return jn_types_named(v) ? NULL
                                 : "null, boolean, integer, number, string, array or object, in "
                                   "quotes, or a list of those";
    case COUNT:
        return number >= 0 && number == floor(number) ? NULL : "a whole number, 0 or more";
    case NUMBER:
    case BOUND:
        return is_number || (wanted == BOUND && v->kind == JN_VALUE_BOOL) ? NULL : "a number";
    case STEP:
        return number > 0 ? NULL : "a number above 0";
    case TEXT:
        return v->kind == JN_VALUE_STRING ? NULL : "a string";
    case FLAG:
    case OFF:
        return v->kind == JN_VALUE_BOOL ? NULL : "true or false";
    case NAMES:
        return are_names(v) ? NULL : "an array of strings";
    case LIST:
        return v->kind == JN_VALUE_LIST ? NULL : "an array";
    case BRANCHES:
        return v->kind == JN_VALUE_LIST && v->list.count > 0 ? NULL : "an array of schemas";
    case OBJECT:
        return v->kind == JN_VALUE_DICT ? NULL : "an object";
    default:
        return NULL;
    }
}

static bool allows_any_key(const jn_value *v)
{
    if (v->kind != JN_VALUE_DICT) {
        return v->kind == JN_VALUE_BOOL && v->integer;
    }
    const jn_value *type = jn_dict_find(v, jn_str_from("type"));
    return v->dict.count == (type && type_named(type) == JN_TYPE_STRING);
}

/* How a well-formed value goes beyond what is supported, or NULL. */
static const char *find_excess(const jn_value *v, form wanted, bool is_root)
{
    switch (wanted) {
    case STEP:
        return v->kind == JN_VALUE_INT || (v->real == floor(v->real) && v->real < 0x1p53)
                   ? NULL
                   : " with a fraction";
    case OFF:
        return v->integer ? "" : NULL;
    case ANY_KEY:
        return allows_any_key(v) ? NULL : "";
    case ROOT_ONLY:
        return is_root ? NULL : " below its top";
    default:
        return NULL;
    }
}

static junco_status check(const jn_compiler *c, const jn_member *member, bool is_root)
{
    const jn_str name = jn_value_str(&member->key);
    const char *excess = name.size > 2 && memcmp(name.data, "x-", 2) == 0 ? NULL : "";
    for (size_t i = 0; i < JN_COUNT(KEYWORDS); i++) {
        if (jn_str_is(name, KEYWORDS[i].name)) {
            const char *fault = find_fault(&member->value, KEYWORDS[i].form);
            if (fault) {
                return jn_fail(c->error, JUNCO_ERR_ARGUMENT, "%s has a wrong \"%s\"; make it %s",
                               c->what, KEYWORDS[i].name, fault);
            }
            excess = find_excess(&member->value, KEYWORDS[i].form, is_root);
            break;
        }
    }
    return excess ? jn_fail(c->error, JUNCO_ERR_UNSUPPORTED,
                            "%s has the keyword \"%.*s\"%s, which junco cannot enforce; remove it, "
                            "and check that yourself",
                            c->what, JN_STR_ARGS(name), excess)
                  : JUNCO_OK;
}

junco_status jn_keywords_check(const jn_compiler *c, const jn_value *schema)
{
    if (schema->kind != JN_VALUE_DICT && schema->kind != JN_VALUE_BOOL) {
        return jn_fail(c->error, JUNCO_ERR_ARGUMENT,
                       "%s has something other than an object where a schema belongs; give one "
                       "such as {\"type\": \"string\"}",
                       c->what);
    }
    for (size_t i = 0; schema->kind == JN_VALUE_DICT && i < schema->dict.count; i++) {
        JN_TRY(check(c, &schema->dict.members[i], schema == c->root));
    }
    return JUNCO_OK;
}
