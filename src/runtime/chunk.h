/* Everything that the operations need to run one chunk. Private to src/runtime. */
#ifndef JN_RUNTIME_CHUNK_H
#define JN_RUNTIME_CHUNK_H

#include "backends/cpu/cpu.h"
#include "runtime/memory.h"
#include "runtime/runtime.h"

/* The stream holds a span of tokens, and operations cover a chunk of those. */
struct jn_ops {
    const jn_cpu *cpu;
    const jn_model *model;
    const jn_run_memory *memory;
    size_t n_before; /* tokens in the caches before the span */
    size_t n_span;
    size_t first; /* the chunk is the span's tokens from this one */
    size_t end;   /* up to this one */
};

/* The chunk's rows. */
jn_rows jn_rows_of(const jn_ops *ops, jn_activation activation);

/* The one place where a weight's bytes are found. */
jn_matrix jn_acquire(const jn_weight *weight);

/* Runs every stage of a layer, or of a part that is not a mixer. */
void jn_run_layer(jn_ops *ops, const jn_layer *layer);
void jn_run_part(jn_ops *ops, jn_part part);

/* Writes [end - first, n_vocab] logits. */
void jn_head(jn_ops *ops, float *logits);

/* Fills the span's stream from the model's tables, or from `embeddings` as in jn_feed. */
junco_status jn_embed(jn_ops *ops, const junco_token *tokens, const float *const *embeddings,
                      junco_error *error);

/* Fills the span's stream with the embeddings of places in a grid. */
junco_status jn_embed_places(jn_ops *ops, size_t n_columns, size_t n_rows, junco_error *error);

/* Gives the span's tokens the rotary positions from `position` on, or their places in a grid. */
void jn_set_positions(jn_ops *ops, size_t position);
void jn_set_places(jn_ops *ops, size_t n_columns);

/* Waits for the runtime's devices, which callers get in the order that they asked. */
jn_cpu *jn_runtime_acquire(jn_runtime *runtime);
void jn_runtime_release(jn_runtime *runtime);

/* Acquires them with room for the chunk's operations, or else fails and leaves them free. */
junco_status jn_runtime_begin(jn_runtime *runtime, jn_ops *ops, junco_error *error);

#endif
