#include "ring.h"

#include <stdbool.h>
#include <time.h>

static void put(ring *r, uint32_t at, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        r->data[(at + i) & (r->capacity - 1)] = ((const uint8_t *)bytes)[i];
    }
}

void ring_write(ring *r, unsigned kind, const void *payload, size_t size)
{
    const uint32_t word = kind | (uint32_t)size << 8;
    const uint32_t start = atomic_load_explicit(&r->n_written, memory_order_relaxed);
    const uint32_t end = start + (uint32_t)((sizeof word + size + 3) / 4 * 4);
    while (end - atomic_load_explicit(&r->n_read, memory_order_acquire) > r->capacity) {
        if (atomic_load(&r->is_abandoned)) {
            return;
        }
        (void)nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    put(r, start, &word, sizeof word);
    put(r, start + (uint32_t)sizeof word, payload, size);
    atomic_store_explicit(&r->n_written, end, memory_order_release);
}

static bool continues_a_character(char byte)
{
    return ((uint8_t)byte & 0xC0) == 0x80;
}

void ring_write_text(ring *r, unsigned kind, const char *text, size_t size)
{
    while (size > 0) {
        size_t n = size < RING_MAX_PAYLOAD_BYTES ? size : RING_MAX_PAYLOAD_BYTES;
        while (n < size && continues_a_character(text[n])) {
            n--;
        }
        ring_write(r, kind, text, n);
        text += n;
        size -= n;
    }
}
