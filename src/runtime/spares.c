#include "runtime/spares.h"

#include <stddef.h>

void jn_spares_offer(jn_spares *spares, jn_spare *spare)
{
    jn_lock_acquire(spares->lock);
    jn_spare **link = &spares->first;
    while (*link) {
        link = &(*link)->next;
    }
    *link = spare;
    spare->next = NULL;
    spares->size_bytes += spare->size_bytes;
    jn_lock_release(spares->lock);
}

bool jn_spares_take_back(jn_spares *spares, jn_spare *spare, _Atomic uint64_t *claims)
{
    jn_lock_acquire(spares->lock);
    jn_spare **link = &spares->first;
    while (*link && *link != spare) {
        link = &(*link)->next;
    }
    const bool is_there = *link != NULL;
    if (is_there) {
        *link = spare->next;
        spares->size_bytes -= spare->size_bytes;
        *claims += spare->size_bytes;
    }
    jn_lock_release(spares->lock);
    return is_there;
}

void jn_spares_trim(jn_spares *spares, uint64_t room, const _Atomic uint64_t *claims)
{
    jn_lock_acquire(spares->lock);
    while (spares->first && *claims + spares->size_bytes > room) {
        jn_spare *oldest = spares->first;
        spares->first = oldest->next;
        spares->size_bytes -= oldest->size_bytes;
        oldest->drop(oldest);
    }
    jn_lock_release(spares->lock);
}
