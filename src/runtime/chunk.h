/* Everything that the operations need to run one chunk. Private to src/runtime. */
#ifndef JN_RUNTIME_CHUNK_H
#define JN_RUNTIME_CHUNK_H

#include "backends/cpu/cpu.h"
#include "runtime/layout.h"
#include "runtime/memory.h"
#include "runtime/route.h"
#include "runtime/runtime.h"

enum { JN_LOGIT_ROWS = 32 }; /* the most that are held at once */

/* The stream holds a span of tokens, and operations cover a chunk of those. */
struct jn_ops {
    const jn_cpu *cpu;
    const jn_model *model;
    const jn_run_memory *memory;
    size_t n_before; /* tokens in the caches before the span */
    size_t n_span;
    size_t first;        /* the chunk is the span's tokens from this one */
    size_t end;          /* up to this one */
    size_t row;          /* where they start in the buffers of a layer */
    const jn_unit *unit; /* whose streamed matrices are in `slot`, if that is not NULL */
    const uint8_t *slot;
    size_t layer;
    jn_place place; /* of the operations, apart from the attention among JN_PROJECTIONS */
    jn_route route;
    jn_journal journal; /* whose rows are `journal_rows` for each recurrent layer in turn */
    size_t journal_rows;
    bool needs_cpu;      /* for every operation, wherever the placement has it */
    bool is_drafting;    /* with an MTP block, so its tokens are not the model's */
    double work_seconds; /* of its turns so far, without any wait or rest */
    jn_profile *profile; /* may be NULL */
    jn_tasks *listing;   /* if it is not NULL, it gets the products, and nothing runs */
};

/* The chunk's rows. */
jn_rows jn_rows_of(const jn_ops *ops, jn_activation activation);

/* The journal of the layer whose recurrent state is at that offset. */
jn_journal jn_journal_of(const jn_ops *ops, size_t state);

size_t jn_row_bytes(const jn_weight *weight);

/* The part that is a layout's unit of that number, which is not of the head. */
const jn_part *jn_part_of_unit(const jn_model *model, size_t unit);

jn_place jn_place_of_unit(size_t unit);
size_t jn_part_bytes(const jn_part *part); /* of its matrices */

/* Each runs every stage, unless there is no such part. */
void jn_run_mixer(jn_ops *ops, const jn_part *part);
void jn_run_part(jn_ops *ops, const jn_part *part);
void jn_run_layer(jn_ops *ops, const jn_layer *layer);

/* Writes those of the [end - first, n_vocab] logits that some rows of the head give. */
void jn_head(jn_ops *ops, const jn_weight *rows, float *logits);

/* Fills the span's stream from the model's tables, or from `embeddings` as in jn_feed. */
junco_status jn_embed(jn_ops *ops, const junco_token *tokens, const float *const *embeddings,
                      junco_error *error);

/* Fills the span's stream with the embeddings of places in a grid. */
junco_status jn_embed_places(jn_ops *ops, size_t n_columns, size_t n_rows, junco_error *error);

/* Gives the span's tokens the rotary positions from `position` on, or their places in a grid. */
void jn_set_positions(jn_ops *ops, size_t position);
void jn_set_places(jn_ops *ops, size_t n_columns);

#endif
