/* The writing end of the ring through which a reply's events reach Kotlin. EventRing.kt owns the
 * memory and reads it.
 *
 * A record is a word, `kind | size << 8`, and `size` bytes padded to whole words. Records wrap
 * around the end of the data. The two counts are of bytes, and wrap at 2^32. */
#ifndef JUNCO_JNI_RING_H
#define JUNCO_JNI_RING_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { RING_MAX_PAYLOAD_BYTES = 240 };

typedef struct ring {
    _Atomic uint32_t n_written;
    uint32_t capacity; /* of `data`: a power of two, and at least 256 */
    _Atomic uint32_t n_read;
    _Atomic uint32_t is_abandoned; /* nothing will read it again */
    uint8_t data[];
} ring;

/* Waits for room, so that nothing is lost unless the ring is abandoned. */
void ring_write(ring *r, unsigned kind, const void *payload, size_t size);

/* The same for UTF-8 of any size, in as many records of whole characters as it takes. */
void ring_write_text(ring *r, unsigned kind, const char *text, size_t size);

#endif
