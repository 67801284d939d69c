#include "base/digest.h"

#include <string.h>

/* One to one in each argument, so no change of a single word goes unseen. */
static uint64_t mix(uint64_t lane, uint64_t word)
{
    lane = (lane ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return (lane ^ lane >> 32) * UINT64_C(0xD6E8FEB86659FD93) + 1;
}

void jn_digest(uint64_t digest[4], const void *bytes, size_t size)
{
    uint64_t lanes[4];
    memcpy(lanes, digest, sizeof lanes);
    for (size_t at = 0; at < size; at += sizeof lanes) {
        uint64_t words[4] = {0};
        if (size - at >= sizeof words) {
            memcpy(words, (const uint8_t *)bytes + at, sizeof words);
        } else {
            memcpy(words, (const uint8_t *)bytes + at, size - at);
        }
        for (size_t i = 0; i < 4; i++) {
            lanes[i] = mix(lanes[i], words[i]);
        }
    }
    for (size_t i = 0; i < 8; i++) {
        lanes[i % 4] = mix(lanes[i % 4], (lanes[(i + 3) % 4] >> 1) + size);
    }
    memcpy(digest, lanes, sizeof lanes);
}
