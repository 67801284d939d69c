/* Structs that carry their size, so that a program and a library of different versions agree. */
#ifndef JN_CHAT_OPTIONS_H
#define JN_CHAT_OPTIONS_H

#include "junco.h"

/* Copies the `size` bytes at `from` into the caller's struct, or as many as it has room for, and
 * zeroes any fields that this version does not know. */
void jn_struct_give(void *to, size_t struct_size, const void *from, size_t size);

/* Overlays `options`, which holds the defaults, with those given, if any. `name` is the struct's.
 */
junco_status jn_options_take(void *options, size_t size, const void *given, const char *name,
                             junco_error *error);

/* Refuses `flags` if it has bits outside `known`. */
junco_status jn_flags_check(uint64_t flags, uint64_t known, junco_error *error);

/* 0 stands for the default. */
junco_status jn_check_image_tokens(size_t n_tokens, junco_error *error);

#define JN_REQUIRE(pointer, error)                                                                 \
    do {                                                                                           \
        if (!(pointer)) {                                                                          \
            return jn_fail(error, JUNCO_ERR_ARGUMENT, "%s() needs `%s`, which is NULL", __func__,  \
                           #pointer);                                                              \
        }                                                                                          \
    } while (0)

#endif
