/* A walk through a grammar, for the targets that compile one. */
#ifndef TESTS_FUZZ_WALK_H
#define TESTS_FUZZ_WALK_H

#include "generate/grammar/matcher.h"
#include "text/json.h"

#include <stdlib.h>

/* Each byte of `route` gives the next that is allowed, from itself upwards. There must always be
 * one. Returns whether the reply came to its end, which `text` leaves out. */
static inline bool walk(const jn_grammar *grammar, jn_str route, jn_bytes *text)
{
    jn_matcher *matcher = jn_matcher_create(grammar);
    bool has_ended = false;
    for (size_t at = 0; !has_ended && at < 300; at++) {
        const uint8_t wanted = (uint8_t)route.data[at % route.size];
        char byte = (char)wanted;
        while (!jn_matcher_feed(matcher, (jn_str){&byte, 1})) {
            byte = (char)((uint8_t)byte + 1);
            if ((uint8_t)byte == wanted) {
                abort();
            }
        }
        has_ended = (uint8_t)byte == JN_SIGN_END;
        if (!jn_bytes_append(text, &byte, !has_ended)) {
            abort();
        }
    }
    jn_matcher_destroy(matcher);
    return has_ended;
}

static inline void require_json(jn_str text)
{
    jn_arena arena = {0};
    if (jn_json_read(&arena, text, "it", &(jn_value){0}, NULL) != JUNCO_OK) {
        abort();
    }
    jn_arena_free(&arena);
}

/* The input is JSON up to any NUL, and then the route, or else it is both. */
static inline char *split_input(const uint8_t *data, size_t size, jn_str *route)
{
    char *copy = calloc(size + 1, 1);
    if (!copy) {
        abort();
    }
    memcpy(copy, data, size);
    const size_t start = strlen(copy) + 1 < size ? strlen(copy) + 1 : 0;
    *route = (jn_str){copy + start, size - start};
    return copy;
}

#endif
