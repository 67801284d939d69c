/* Memory that its owners can do without. It is outside the budget's claims: it lies in what those
 * and all the weights leave, and is taken away, from any thread, when they need that. Private to
 * src/runtime. */
#ifndef JN_RUNTIME_SPARES_H
#define JN_RUNTIME_SPARES_H

#include "platform/thread.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct jn_spare {
    struct jn_spare *next;
    uint64_t size_bytes;
    void (*drop)(struct jn_spare *spare); /* frees the memory, but not this struct */
} jn_spare;

/* Start from a zeroed struct with the lock made. */
typedef struct jn_spares {
    jn_lock *lock;
    jn_spare *first;             /* the one that has been here longest */
    _Atomic uint64_t size_bytes; /* which may be read without the lock */
} jn_spares;

/* The owner must not touch the memory until it has taken it back. */
void jn_spares_offer(jn_spares *spares, jn_spare *spare);

/* Moves its bytes to `*claims`. False if it was dropped. */
bool jn_spares_take_back(jn_spares *spares, jn_spare *spare, _Atomic uint64_t *claims);

/* Drops the oldest until the rest fit beside `*claims` in `room`. */
void jn_spares_trim(jn_spares *spares, uint64_t room, const _Atomic uint64_t *claims);

#endif
