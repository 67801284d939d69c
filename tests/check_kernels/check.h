/* Checks a tier's kernels against the plain C ones. */
#ifndef TESTS_CHECK_KERNELS_CHECK_H
#define TESTS_CHECK_KERNELS_CHECK_H

#include "backends/cpu/kernels.h"

/* Memory that ends just before a page which cannot be touched, so that a kernel which reads or
 * writes too far crashes. It is filled with a pattern, and lasts until release_buffers(). */
void *guarded(size_t count, size_t item_size);
float *guarded_floats(size_t n, float size); /* random ones */
void release_buffers(void);

/* Each counts a check, and reports it by that name if it fails. */
void expect_same(const char *name, const void *actual, const void *expected, size_t size);

/* Within `tolerance` times the larger of 1 and the expected value's size. */
void expect_close(const char *name, const float *actual, const float *expected, size_t n,
                  float tolerance);

void check_products(const jn_kernels *k);
void check_floats(const jn_kernels *k);

/* Prints each matrix kernel's speed on one thread, with the weights in the cache. */
void time_products(const jn_kernels *k);

#endif
