/* Seeded random numbers and weights. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include "formats/tensor_type.h"

#include <stddef.h>

void random_seed(uint64_t seed);
uint32_t random_bits(void);
size_t random_below(size_t n);
float random_float(void); /* from -1 to 1 */
void random_floats(float *out, size_t n, float size);

/* `n` values of any type, of about the given size. */
void random_weights(void *out, jn_type type, size_t n, float size);

/* Gives each block of a quantised type finite F16 factors of about that size. */
void random_factors(void *blocks, jn_type type, size_t n, float size);

#endif
