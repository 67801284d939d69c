#include "generate/calls.h"

#include "base/array.h"
#include "base/error.h"
#include "text/json.h"

#include <stdlib.h>
#include <string.h>

/* A call's arguments follow its name, in one block. */
bool jn_calls_add(jn_calls *calls, const char *name, const char *arguments)
{
    const size_t name_size = strlen(name) + 1;
    const size_t arguments_size = strlen(arguments) + 1;
    junco_tool_call *items =
        jn_grow(calls->items, &calls->capacity, calls->count + 1, sizeof *items);
    char *block = items ? malloc(name_size + arguments_size) : NULL;
    calls->items = items ? items : calls->items;
    if (block) {
        memcpy(block, name, name_size);
        memcpy(block + name_size, arguments, arguments_size);
        items[calls->count++] = (junco_tool_call){block, block + name_size};
    }
    return block != NULL;
}

void jn_calls_free(jn_calls *calls)
{
    for (size_t i = 0; i < calls->count; i++) {
        free((char *)calls->items[i].name);
    }
    free(calls->items);
    *calls = (jn_calls){0};
}

junco_status jn_check_tool_name(jn_str name, junco_error *error)
{
    bool ok = name.size > 0 && name.size <= JN_MAX_TOOL_NAME_BYTES;
    for (size_t i = 0; ok && i < name.size; i++) {
        const char c = name.data[i];
        ok = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
             (c && strchr("_-.:/", c));
    }
    return ok ? JUNCO_OK
              : jn_fail(error, JUNCO_ERR_ARGUMENT,
                        "\"%.*s\" cannot name a tool; use 1 to %d ASCII letters, digits and _-.:/",
                        JN_STR_ARGS(name), JN_MAX_TOOL_NAME_BYTES);
}

junco_status jn_read_arguments(jn_arena *arena, const char *arguments, jn_value *out,
                               junco_error *error)
{
    JN_TRY(jn_json_read(arena, jn_str_from(arguments), "a tool call's arguments", out, error));
    return out->kind == JN_VALUE_DICT
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_ARGUMENT,
                         "a tool call's arguments are not a JSON object; give {} for none");
}
