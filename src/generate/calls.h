/* The tools that one message calls. */
#ifndef JN_GENERATE_CALLS_H
#define JN_GENERATE_CALLS_H

#include "junco.h"
#include "text/value.h"

enum { JN_MAX_TOOL_NAME_BYTES = 128 };

/* It owns its strings. A zeroed struct is empty. */
typedef struct jn_calls {
    junco_tool_call *items;
    size_t count;
    size_t capacity;
} jn_calls;

/* Copies both strings, unchecked. False, with nothing changed, if memory runs out. */
bool jn_calls_add(jn_calls *calls, const char *name, const char *arguments);
void jn_calls_free(jn_calls *calls);

/* Refuses a name that some family's syntax could not carry. */
junco_status jn_check_tool_name(jn_str name, junco_error *error);

/* Reads a call's arguments, which must be a JSON object. */
junco_status jn_read_arguments(jn_arena *arena, const char *arguments, jn_value *out,
                               junco_error *error);

#endif
