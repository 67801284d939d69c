/* A check on real numbers that, unlike cmocka's, no NaN passes. */
#ifndef TESTS_SUPPORT_BETWEEN_H
#define TESTS_SUPPORT_BETWEEN_H

#include "support/unit.h"

static inline void check_between(double value, double low, double high, const char *file, int line)
{
    if (!(value >= low && value <= high)) {
        print_error("%g is not from %g to %g\n", value, low, high);
        _fail(file, line);
    }
}

#define assert_between(value, low, high) check_between(value, low, high, __FILE__, __LINE__)
#define assert_about(value, expected) assert_between(value, (expected) - 1e-6, (expected) + 1e-6)

#endif
