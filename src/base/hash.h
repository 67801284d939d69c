/* FNV-1a, for names and checksums of cached things. It is no defence against a forger. */
#ifndef JN_BASE_HASH_H
#define JN_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

#define JN_HASH_START UINT64_C(0xCBF29CE484222325)

static inline uint64_t jn_hash(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001B3);
    }
    return hash;
}

#endif
