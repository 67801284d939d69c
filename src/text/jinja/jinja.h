/* A bounded interpreter for chat templates, which renders them as Jinja2 does when Hugging Face
 * transformers sets it up. docs/text.md lists the constructs and the limits. */
#ifndef JN_TEXT_JINJA_JINJA_H
#define JN_TEXT_JINJA_JINJA_H

#include "junco.h"
#include "text/value.h"

/* A parsed template. It never changes, so threads may share it. */
typedef struct jn_jinja jn_jinja;

/* Parses a copy of `source`. Fails with JUNCO_ERR_TEMPLATE, JUNCO_ERR_UNSUPPORTED, JUNCO_ERR_LIMIT
 * or JUNCO_ERR_MEMORY, and a message that gives the line. */
junco_status jn_jinja_parse(jn_jinja **out, jn_str source, junco_error *error);

void jn_jinja_free(jn_jinja *jinja);

/* Renders with the members of the dict `variables`, which it does not change. `*out` lives as long
 * as `arena`, the template and the variables; its marks say which bytes came from marked strings.
 * Fails as jn_jinja_parse() does; raise_exception() is JUNCO_ERR_TEMPLATE. */
junco_status jn_jinja_render(const jn_jinja *jinja, const jn_value *variables, jn_arena *arena,
                             jn_marked *out, junco_error *error);

#endif
