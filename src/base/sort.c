#include "base/sort.h"

#include <stdlib.h>
#include <string.h>

/* Merges the sorted runs [0, middle) and [middle, count) of `order`. */
static void merge(size_t *order, size_t middle, size_t count, size_t *scratch, jn_before_fn *before,
                  void *context)
{
    memcpy(scratch, order, middle * sizeof *order);
    size_t left = 0;
    size_t right = middle;
    for (size_t to = 0; left < middle; to++) {
        const bool take_right = right < count && before(context, order[right], scratch[left]);
        order[to] = take_right ? order[right++] : scratch[left++];
    }
}

size_t *jn_sorted_order(size_t count, jn_before_fn *before, void *context)
{
    size_t *order = calloc(count + 1, 2 * sizeof *order); /* the second half is scratch */
    if (!order) {
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        order[i] = i;
    }
    for (size_t run = 1; run < count; run *= 2) {
        for (size_t at = 0; at + run < count; at += 2 * run) {
            const size_t both = count - at < 2 * run ? count - at : 2 * run;
            merge(order + at, run, both, order + count, before, context);
        }
    }
    return order;
}
