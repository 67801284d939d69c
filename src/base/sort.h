/* A stable sort that takes O(n log n) on any input, which qsort() does not promise. */
#ifndef JN_BASE_SORT_H
#define JN_BASE_SORT_H

#include <stdbool.h>
#include <stddef.h>

/* Whether item `a` belongs strictly before item `b`. */
typedef bool jn_before_fn(void *context, size_t a, size_t b);

/* Returns the numbers below `count` in sorted order, for the caller to free(), or NULL if memory
 * runs out. */
size_t *jn_sorted_order(size_t count, jn_before_fn *before, void *context);

#endif
