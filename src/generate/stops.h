/* Finds the first stop string in text that arrives in pieces. */
#ifndef JN_GENERATE_STOPS_H
#define JN_GENERATE_STOPS_H

#include "base/array.h"
#include "base/str.h"

/* A zeroed struct has no strings, and passes all text through. */
typedef struct jn_stops {
    jn_bytes strings; /* each followed by a NUL */
    jn_bytes held;    /* text that may turn out to begin one of them */
    bool found;
} jn_stops;

/* Checks and copies the strings into a zeroed struct, which must be freed even after a failure. */
junco_status jn_stops_init(jn_stops *stops, const char *const *strings, size_t n_strings,
                           junco_error *error);
void jn_stops_free(jn_stops *stops);

/* Appends to `out` the text that is now known to come before any stop string. The string that ends
 * first wins, and the longest of those that end together, so the cuts between pieces do not matter.
 * Pieces of valid UTF-8 give valid UTF-8. Both functions return false if memory runs out. */
bool jn_stops_push(jn_stops *stops, jn_str text, jn_bytes *out);

/* Ends the text, and appends what was held back. */
bool jn_stops_flush(jn_stops *stops, jn_bytes *out);

#endif
