/* Failing, and the bounds on a rendering's time, memory and stack. */
#include "text/jinja/render.h"

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_DEPTH = 200 };

jn_value jn_render_fail(jn_render *r, junco_status status, const char *format, ...)
{
    if (r->status == JUNCO_OK) {
        char problem[400];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(problem, sizeof problem, format, arguments);
        va_end(arguments);
        r->status = jn_fail(r->error, status, "line %u of the chat template: %s", (unsigned)r->line,
                            problem);
    }
    return (jn_value){0};
}

jn_value jn_refuse(jn_render *r, const char *verb, const jn_value *value)
{
    static const char *const kinds[] = {
        [JN_VALUE_NONE] = "none",
        [JN_VALUE_BOOL] = "a boolean",
        [JN_VALUE_INT] = "an integer",
        [JN_VALUE_FLOAT] = "a float",
        [JN_VALUE_STRING] = "a string",
        [JN_VALUE_LIST] = "a list",
        [JN_VALUE_DICT] = "a dict",
        [JN_VALUE_TUPLE] = "a tuple",
        [JN_VALUE_GENERATOR] = "a generator",
        [JN_VALUE_NAMESPACE] = "a namespace",
        [JN_VALUE_LOOP] = "a loop",
        [JN_VALUE_MACRO] = "a macro",
        [JN_VALUE_BUILTIN] = "a function",
    };
    if (value->kind == JN_VALUE_UNDEFINED) {
        return jn_render_fail(r, JUNCO_ERR_TEMPLATE, "cannot %s \"%.*s\", which is undefined", verb,
                              JN_STR_ARGS(value->string));
    }
    return jn_render_fail(r, JUNCO_ERR_TEMPLATE, "cannot %s %s", verb, kinds[value->kind]);
}

bool jn_spend(jn_render *r, size_t n_steps)
{
    if (n_steps > r->steps_left) {
        (void)jn_render_fail(r, JUNCO_ERR_LIMIT, "it runs for too long; shorten the conversation");
        return false;
    }
    r->steps_left -= n_steps;
    return r->status == JUNCO_OK;
}

bool jn_descend(jn_render *r)
{
    if (r->depth == MAX_DEPTH) {
        (void)jn_render_fail(r, JUNCO_ERR_LIMIT, "its calls or values are nested too deeply");
    }
    const bool may = jn_spend(r, 1);
    r->depth += may;
    return may;
}

static void check_memory(jn_render *r, bool succeeded)
{
    if (!succeeded) {
        (void)jn_render_fail(r, r->arena->hit_limit ? JUNCO_ERR_LIMIT : JUNCO_ERR_MEMORY,
                             "it needs too much memory; shorten the conversation");
    }
}

void *jn_allocate(jn_render *r, size_t count, size_t item_size)
{
    void *memory = jn_arena_alloc(r->arena, count, item_size);
    check_memory(r, memory != NULL);
    return memory;
}

void jn_add_item(jn_render *r, jn_value *list, jn_value item)
{
    check_memory(r, jn_list_append(r->arena, list, item));
}

void jn_add_marked(jn_render *r, jn_value *string, jn_marked text)
{
    check_memory(r, jn_string_append(r->arena, string, text));
}

void jn_add_text(jn_render *r, jn_value *string, const char *text)
{
    const size_t size = strlen(text);
    /* An empty string would borrow `text`, which may be on the stack. */
    char *copy = string->string.size == 0 ? jn_allocate(r, size + 1, 1) : NULL;
    if (r->status == JUNCO_OK) {
        jn_add_marked(r, string,
                      (jn_marked){copy ? memcpy(copy, text, size + 1) : text, NULL, size});
    }
}

void jn_set_member(jn_render *r, jn_value *dict, jn_value key, jn_value value)
{
    jn_value *old = jn_find_member(r, dict, &key);
    if (old) {
        *old = value;
    } else {
        check_memory(r, jn_dict_append(r->arena, dict, key, value));
    }
}
