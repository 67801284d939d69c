/* A borrowed run of bytes, with no terminator. */
#ifndef JN_BASE_STR_H
#define JN_BASE_STR_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct jn_str {
    const char *data;
    size_t size;
} jn_str;

/* The arguments of "%.*s" for at most the first 100 bytes of `s`. */
#define JN_STR_ARGS(s) (int)((s).size < 100 ? (s).size : 100), ((s).size ? (s).data : "")

static inline jn_str jn_str_from(const char *text)
{
    return (jn_str){text, strlen(text)};
}

static inline bool jn_str_equal(jn_str a, jn_str b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* As memcmp(), with the shorter first where one begins the other. */
static inline int jn_str_compare(jn_str a, jn_str b)
{
    const size_t size = a.size < b.size ? a.size : b.size;
    const int order = size ? memcmp(a.data, b.data, size) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool jn_str_is(jn_str a, const char *text)
{
    return jn_str_equal(a, jn_str_from(text));
}

#endif
