#include "generate/stops.h"

#include "base/error.h"
#include "base/utf8.h"

#include <stdlib.h>

junco_status jn_stops_init(jn_stops *stops, const char *const *strings, size_t n_strings,
                           junco_error *error)
{
    if (n_strings > JUNCO_MAX_STOP_STRINGS) {
        return jn_fail(error, JUNCO_ERR_LIMIT, "there are %zu stop strings; give at most %d",
                       n_strings, JUNCO_MAX_STOP_STRINGS);
    }
    for (size_t i = 0; i < n_strings; i++) {
        const size_t size = strings && strings[i] ? strlen(strings[i]) : 0;
        if (size == 0 || jn_utf8_valid_size(strings[i], size) != size) {
            return jn_fail(error, JUNCO_ERR_ARGUMENT,
                           "stop string %zu is %s; give at least one whole character", i + 1,
                           size ? "not valid UTF-8" : "empty");
        }
        if (size > JUNCO_MAX_STOP_BYTES) {
            return jn_fail(error, JUNCO_ERR_LIMIT,
                           "stop string %zu has %zu bytes; shorten it to at most %d", i + 1, size,
                           JUNCO_MAX_STOP_BYTES);
        }
        if (!jn_bytes_append(&stops->strings, strings[i], size + 1)) {
            return jn_fail_memory(error, "the stop strings");
        }
    }
    return JUNCO_OK;
}

void jn_stops_free(jn_stops *stops)
{
    free(stops->strings.items);
    free(stops->held.items);
}

/* Sets `found`, and returns how many held bytes come before any whole or begun stop string. */
static size_t scan(jn_stops *stops)
{
    const jn_bytes *held = &stops->held;
    size_t begun = held->count;
    size_t match_start = 0;
    size_t match_end = SIZE_MAX;
    for (size_t offset = 0; offset < stops->strings.count;) {
        const jn_str stop = jn_str_from(stops->strings.items + offset);
        offset += stop.size + 1;
        for (size_t at = 0; at < held->count; at++) {
            const size_t left = held->count - at;
            if (memcmp(held->items + at, stop.data, left < stop.size ? left : stop.size) != 0) {
                continue;
            }
            const size_t end = at + stop.size;
            if (left < stop.size) {
                begun = at < begun ? at : begun;
            } else if (end < match_end || (end == match_end && at < match_start)) {
                match_start = at;
                match_end = end;
            }
            break;
        }
    }
    stops->found = match_end != SIZE_MAX;
    return stops->found ? match_start : begun;
}

bool jn_stops_push(jn_stops *stops, jn_str text, jn_bytes *out)
{
    jn_bytes *held = &stops->held;
    if (stops->found) {
        return true;
    }
    if (!jn_bytes_append(held, text.data, text.size)) {
        return false;
    }
    const size_t safe = scan(stops);
    if (!jn_bytes_append(out, held->items, safe)) {
        return false;
    }
    held->count = stops->found ? 0 : held->count - safe;
    memmove(held->items, held->items + safe, held->count);
    return true;
}

bool jn_stops_flush(jn_stops *stops, jn_bytes *out)
{
    const size_t size = stops->held.count;
    stops->held.count = 0;
    return jn_bytes_append(out, stops->held.items, size);
}
