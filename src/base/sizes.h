/* Arithmetic on sizes. */
#ifndef JN_BASE_SIZES_H
#define JN_BASE_SIZES_H

#include <stddef.h>
#include <stdint.h>

static inline size_t jn_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t jn_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* Counts of bytes in files and budgets have 64 bits everywhere. */
static inline uint64_t jn_smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t jn_larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 */
static inline uint64_t jn_less(uint64_t a, uint64_t b)
{
    return a - jn_smaller(a, b);
}

static inline size_t jn_divide_up(size_t n, size_t unit)
{
    return (n + unit - 1) / unit;
}

static inline size_t jn_round_up(size_t n, size_t unit)
{
    return jn_divide_up(n, unit) * unit;
}

#endif
