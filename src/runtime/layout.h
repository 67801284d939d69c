/* A model's matrices as stretches of its file, and the order in which they earn a place in memory.
 * Private to src/runtime. */
#ifndef JN_RUNTIME_LAYOUT_H
#define JN_RUNTIME_LAYOUT_H

#include "runtime/model.h"

enum {
    JN_READ_ALIGNMENT = 16384, /* of direct reads: enough for any storage's blocks */
    JN_N_SLOTS = 2,            /* the buffers for streaming: one in use, and one being filled */
    JN_LAYER_UNITS = 3,
};

/* A matrix, or a slice of the head. */
typedef struct jn_extent {
    const jn_gguf_tensor *tensor;
    size_t offset; /* in the tensor */
    size_t size;
    size_t
        place; /* of its first byte in a slot, which is as far past an alignment as in the file */
    bool is_resident;
} jn_extent;

/* What is needed at once, and so is streamed into one slot. */
typedef struct jn_unit {
    jn_extent *extents;
    size_t n_extents;
    size_t slot_bytes;
} jn_unit;

/* What follows from keeping the first so many extents. */
typedef struct jn_split {
    size_t n_resident;
    uint64_t resident_bytes;
    uint64_t streamed_bytes;
    size_t slot_bytes;
} jn_split;

typedef struct jn_layout {
    /* In the order of use: each layer's mixer, MLP and tail, and then the slices of the head. */
    jn_unit *units;
    size_t n_units;
    size_t first_head_unit;
    jn_extent **by_merit; /* [n_extents] */
    size_t n_extents;
    jn_split *splits; /* [n_extents + 1] */
    size_t leanest;   /* the split that needs least memory */
    jn_arena arena;
} jn_layout;

/* Fills a zeroed struct, which must be freed even after a failure. A model that has no file gets
 * no extents. */
bool jn_layout_init(jn_layout *layout, const jn_model *model);
void jn_layout_free(jn_layout *layout);

static inline uint64_t jn_split_bytes(const jn_split *split)
{
    return split->resident_bytes + (uint64_t)JN_N_SLOTS * split->slot_bytes;
}

/* The leanest split that keeps the head. */
const jn_split *jn_layout_with_head(const jn_layout *layout);

/* The split that keeps most within `room`, or the leanest if none fits. */
const jn_split *jn_layout_fit(const jn_layout *layout, uint64_t room);

#endif
