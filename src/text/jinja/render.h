/* One rendering of a template. Private to src/text/jinja.
 *
 * The first failure is kept. A function that fails returns an undefined value, and every loop that
 * input can make long calls jn_spend(), so the rendering then winds up quickly. */
#ifndef JN_TEXT_JINJA_RENDER_H
#define JN_TEXT_JINJA_RENDER_H

#include "base/array.h"
#include "text/jinja/strings.h"
#include "text/jinja/syntax.h"

typedef struct jn_render {
    jn_arena *arena;
    junco_error *error;
    junco_status status;
    uint32_t line;
    uint64_t steps_left;
    size_t depth;
    jn_value counting[2]; /* lists of the numbers up from 0 and down to it, which ranges share */
} jn_render;

typedef struct jn_arguments {
    jn_value positional; /* a list */
    jn_value named;      /* a dict */
} jn_arguments;

/* A filter, method or function. `self` is the filter's input or the method's object. */
typedef jn_value jn_builtin_fn(jn_render *r, const jn_value *self, const jn_arguments *arguments);

typedef struct jn_builtin {
    const char *name;
    jn_builtin_fn *call;
} jn_builtin;

/* The state of a JN_VALUE_LOOP. */
typedef struct jn_loop {
    jn_value items;
    size_t index;
} jn_loop;

/* ---- limits.c ---- */

jn_value jn_render_fail(jn_render *r, junco_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* "cannot VERB a string", or that a name is undefined. */
jn_value jn_refuse(jn_render *r, const char *verb, const jn_value *value);

/* Takes from the rendering's time, and returns whether it may go on. */
bool jn_spend(jn_render *r, size_t n_steps);

/* Counts one more level of recursion, if it returns true; the caller takes it off `depth` again. */
bool jn_descend(jn_render *r);

/* These note in `r` when memory runs out. */
void *jn_allocate(jn_render *r, size_t count, size_t item_size);
void jn_add_item(jn_render *r, jn_value *list, jn_value item);
void jn_add_marked(jn_render *r, jn_value *string, jn_marked text);
void jn_add_text(jn_render *r, jn_value *string, const char *text);
void jn_set_member(jn_render *r, jn_value *dict, jn_value key, jn_value value);

static inline jn_value jn_empty_string(void)
{
    return jn_value_string((jn_str){0});
}

static inline bool jn_is_number(const jn_value *value)
{
    return value->kind == JN_VALUE_BOOL || value->kind == JN_VALUE_INT ||
           value->kind == JN_VALUE_FLOAT;
}

static inline bool jn_is_integer(const jn_value *value)
{
    return value->kind == JN_VALUE_BOOL || value->kind == JN_VALUE_INT;
}

static inline bool jn_has_items(const jn_value *value)
{
    return value->kind == JN_VALUE_LIST || value->kind == JN_VALUE_TUPLE ||
           value->kind == JN_VALUE_GENERATOR;
}

static inline bool jn_is_absent(const jn_value *value)
{
    return value->kind == JN_VALUE_UNDEFINED || value->kind == JN_VALUE_NONE;
}

/* ---- operators.c ---- */

bool jn_is_true(const jn_value *value);
bool jn_are_equal(jn_render *r, const jn_value *a, const jn_value *b);

/* `symbol` is ==, !=, <, <=, >, >=, "in" or "not in". */
bool jn_compare(jn_render *r, jn_str symbol, const jn_value *a, const jn_value *b);
jn_value jn_calculate(jn_render *r, jn_str symbol, const jn_value *a, const jn_value *b);

/* Where `wanted` first lies in `text` from `at` on, or last lies wholly before `at`, or SIZE_MAX.
 */
size_t jn_search(jn_render *r, jn_str text, jn_str wanted, size_t at, bool backwards);

/* ---- access.c ---- */

jn_value *jn_find_member(jn_render *r, const jn_value *dict, const jn_value *key);
jn_value jn_get_attribute(jn_render *r, const jn_value *object, jn_str name);
jn_value jn_get_item(jn_render *r, const jn_value *object, const jn_value *key);
jn_value jn_get_slice(jn_render *r, const jn_value *object, const jn_value bounds[3]);

/* Of a string, in characters, or of a value that has items. */
int64_t jn_length_of(jn_render *r, const jn_value *sequence);

/* What a loop over `value` would visit, as a list. */
jn_value jn_items_of(jn_render *r, const jn_value *value);

/* The argument at `index` or called `name`, or undefined. */
jn_value jn_argument(const jn_arguments *arguments, size_t index, const char *name);

const jn_builtin *jn_find_builtin(const jn_builtin *table, jn_str name); /* which ends in NULLs */

/* ---- print.c ---- */

jn_value jn_to_string(jn_render *r, const jn_value *value);
jn_builtin_fn jn_to_json, jn_escape;

/* ---- methods.c, filters.c and functions.c ---- */

extern const jn_builtin jn_string_methods[], jn_dict_methods[], jn_functions[];

jn_value jn_apply_filter(jn_render *r, jn_str name, const jn_value *input,
                         const jn_arguments *arguments);
bool jn_apply_test(jn_render *r, jn_str name, const jn_value *input, const jn_arguments *arguments);

#endif
