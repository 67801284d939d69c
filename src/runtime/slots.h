/* Copying a few tokens' slots out of all the caches of keys and values, and back. Private to
 * src/runtime. */
#ifndef JN_RUNTIME_SLOTS_H
#define JN_RUNTIME_SLOTS_H

#include "runtime/memory.h"

typedef struct jn_slots {
    const jn_model *model;
    const jn_run_memory *memory; /* which has their segments */
    size_t position;             /* of the first */
    size_t n_tokens;
    uint8_t *copy; /* [n_tokens, jn_slot_bytes()] */
} jn_slots;

size_t jn_slot_bytes(const jn_model *model, junco_kv_type kv_type);

void jn_slots_keep(jn_slots slots);

/* Those from number `first` on. */
void jn_slots_put_back(jn_slots slots, size_t first);

#endif
