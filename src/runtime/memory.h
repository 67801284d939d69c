/* The activations and caches of one run through a model. Private to src/runtime. */
#ifndef JN_RUNTIME_MEMORY_H
#define JN_RUNTIME_MEMORY_H

#include "backends/device.h"
#include "runtime/model.h"
#include "runtime/runtime.h"

/* Each holds JN_SEGMENT_TOKENS of all the caches of one reach. A zeroed struct is empty. */
typedef struct jn_segments {
    jn_pages *items;
    size_t count;
    size_t capacity;
} jn_segments;

/* Start from a zeroed struct with the fields up to n_ring_segments set. */
typedef struct jn_run_memory {
    jn_runtime *runtime; /* whose budget it claims from */
    jn_device_id sharer; /* the device that sees it too */
    jn_device *device; /* in place of those two, for one who has the turn and has made the claim */
    junco_kv_type kv_type;
    size_t n_ring_segments;         /* the most that the sliding caches take */
    jn_pages buffers[JN_N_BUFFERS]; /* [n_tokens, strides[i]] */
    size_t strides[JN_N_BUFFERS];
    jn_pages rotations[JN_N_REACHES]; /* [n_tokens, rotary_size] */
    jn_pages embedding_row;           /* as the file has it */
    jn_pages layer_rows;              /* [n_tokens] of the layers' table, likewise */
    jn_pages logits;                  /* [n_logits, n_vocab] */
    jn_pages states;                  /* of every recurrent layer */
    jn_segments segments[JN_N_REACHES];
    uint64_t claimed_bytes;
} jn_run_memory;

/* Counts of tokens. */
typedef struct jn_run_needs {
    size_t n_span;   /* in the stream together */
    size_t n_chunk;  /* in an operation together */
    size_t n_logits; /* whose logits are held together */
    size_t n_cached; /* in all */
} jn_run_needs;

typedef struct jn_run_bytes {
    uint64_t caches; /* and states */
    uint64_t scratch;
} jn_run_bytes;

static inline uint64_t jn_sum(jn_run_bytes bytes)
{
    return bytes.caches + bytes.scratch;
}

/* All that it would hold after jn_run_memory_reserve(). */
jn_run_bytes jn_run_memory_bytes(const jn_run_memory *memory, const jn_model *model,
                                 jn_run_needs needs);

/* The caches and states are kept, and nothing is allocated if there is room. */
junco_status jn_run_memory_reserve(jn_run_memory *memory, const jn_model *model, jn_run_needs needs,
                                   junco_error *error);

/* Frees the activations, and gives up the claim on those and on any segments that were trimmed. */
void jn_run_memory_shed(jn_run_memory *memory, const jn_model *model);
void jn_run_memory_free(jn_run_memory *memory);

/* Adds segments of that size until there are `count`, which are shared as `owner` is, if any. */
junco_status jn_segments_reserve(jn_segments *segments, size_t count, size_t size_bytes,
                                 const jn_run_memory *owner, junco_error *error);

/* Releases those past `count`. */
void jn_segments_trim(jn_segments *segments, size_t count);
void jn_segments_free(jn_segments *segments);

#endif
