/* JSON (RFC 8259) as the values of templates. */
#ifndef JN_TEXT_JSON_H
#define JN_TEXT_JSON_H

#include "base/array.h"
#include "text/value.h"

enum { JN_JSON_BYTES_PER_BYTE = 96 }; /* the most that a text takes while it is read */

/* Reads one value, after any byte-order mark, into `arena`. Every string is marked as a user's. Of
 * members with the same key the last counts, and an integer beyond 64 bits becomes a float. `what`
 * names the text in a message, as in "the schema". Fails with JUNCO_ERR_ARGUMENT or, past
 * JUNCO_MAX_JSON_BYTES or JUNCO_MAX_JSON_DEPTH, with JUNCO_ERR_LIMIT. */
junco_status jn_json_read(jn_arena *arena, jn_str text, const char *what, jn_value *out,
                          junco_error *error);

/* Appends `text` with its quotes, backslashes and control characters escaped. False if memory runs
 * out. */
bool jn_json_escape(jn_bytes *out, jn_str text);

#endif
