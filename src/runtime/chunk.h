/* Everything that the operations need to run one chunk. Private to src/runtime. */
#ifndef JN_RUNTIME_CHUNK_H
#define JN_RUNTIME_CHUNK_H

#include "backends/cpu/cpu.h"
#include "runtime/memory.h"
#include "runtime/runtime.h"

struct jn_ops {
    const jn_cpu *cpu;
    const jn_model *model;
    const jn_run_memory *memory;
    size_t n_before; /* tokens in the caches before the chunk */
    size_t first;    /* operations cover the chunk's tokens from this one */
    size_t end;      /* up to this one */
};

/* Fills the stream's rows, from the table or from `embeddings` if that is not NULL. */
junco_status jn_embed(jn_ops *ops, const junco_token *tokens, const float *embeddings,
                      junco_error *error);

/* Gives the chunk's tokens the rotary positions from `position` on. */
void jn_set_positions(jn_ops *ops, size_t position);

/* Writes [end - first, n_vocab] logits. */
void jn_head(jn_ops *ops, float *logits);

/* Waits for the runtime's devices, which callers get in the order that they asked. */
jn_cpu *jn_runtime_acquire(jn_runtime *runtime);
void jn_runtime_release(jn_runtime *runtime);

#endif
