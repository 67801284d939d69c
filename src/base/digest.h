/* A hash for gigabytes, at the speed of memory. It is no defence against a forger. */
#ifndef JN_BASE_DIGEST_H
#define JN_BASE_DIGEST_H

#include <stddef.h>
#include <stdint.h>

/* Mixes bytes into a digest, which starts as zeros. The result depends on how they are cut up. */
void jn_digest(uint64_t digest[4], const void *bytes, size_t size);

#endif
