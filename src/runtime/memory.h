/* The activations and caches of one sequence. Private to src/runtime. */
#ifndef JN_RUNTIME_MEMORY_H
#define JN_RUNTIME_MEMORY_H

#include "platform/memory.h"
#include "runtime/model.h"

/* Start from a zeroed struct with `kv_type` set. */
typedef struct jn_run_memory {
    junco_kv_type kv_type;
    jn_pages buffers[JN_N_BUFFERS]; /* [n_tokens, strides[i]] */
    size_t strides[JN_N_BUFFERS];
    jn_pages rotations;     /* [n_tokens, rotary_size] */
    jn_pages embedding_row; /* as the file has it */
    jn_pages logits;        /* [n_logits, n_vocab] */
    jn_pages states;        /* of every recurrent layer */
    jn_pages *segments;     /* each holds JN_SEGMENT_TOKENS of every attention layer's cache */
    size_t n_segments;
    size_t segment_capacity;
} jn_run_memory;

/* Makes room to run `n_tokens` at once, to hold `n_logits` rows of logits and to cache `n_cached`
 * tokens in all. The caches and states are kept, and nothing is allocated if there is room. */
bool jn_run_memory_reserve(jn_run_memory *memory, const jn_model *model, size_t n_tokens,
                           size_t n_logits, size_t n_cached);

/* Releases the segments that `n_cached` tokens do not need. */
void jn_run_memory_trim(jn_run_memory *memory, size_t n_cached);

void jn_run_memory_free(jn_run_memory *memory);

#endif
