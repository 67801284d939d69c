/* cmocka, and checks on junco's statuses. */
#ifndef TESTS_SUPPORT_UNIT_H
#define TESTS_SUPPORT_UNIT_H

#include "junco.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* The `error` argument of the calls under test. */
static junco_error failure;

/* cmocka does not say that a failed check never returns, which analysers need to know. */
static inline void check_status(junco_status status, junco_status expected, const char *words,
                                const char *file, int line)
{
    if (status != expected ||
        (words && (failure.status != expected || !strstr(failure.message, words)))) {
        print_error("status %d, expected %d and \"%s\"; the message is: %s\n", status, expected,
                    words ? words : "", failure.message);
        _fail(file, line);
        abort();
    }
}

#define assert_ok(call) check_status(call, JUNCO_OK, NULL, __FILE__, __LINE__)
#define assert_refused(call, status, words) check_status(call, status, words, __FILE__, __LINE__)

static inline void *allocated(size_t count, size_t item_size)
{
    void *memory = calloc(count, item_size);
    if (!memory) {
        abort();
    }
    return memory;
}

#endif
