/* What a runtime holds, and taking turns with it. Private to src/runtime. */
#ifndef JN_RUNTIME_DEVICES_H
#define JN_RUNTIME_DEVICES_H

#include "platform/thread.h"
#include "runtime/budget.h"
#include "runtime/chunk.h"
#include "runtime/pacer.h"
#include "runtime/sequence.h"

struct jn_runtime {
    /* These belong to whoever has the turn. */
    jn_cpu cpu;
    uint64_t cpu_claim;
    jn_budget budget;
    double began; /* the turn's work */

    uint64_t fixed_bytes; /* what is claimed whatever runs */
    jn_pacer *pacer;
    _Atomic double first_layer_time;
    jn_lock *lock;
    /* Tickets, since a mutex alone would let a long prompt keep another conversation waiting. */
    uint64_t n_tickets;
    uint64_t n_served;
};

/* Takes any rest that is owed, and waits for a turn, which callers get in the order that they
 * asked. It then makes room for the chunk's operations, or fails and gives up the turn. */
junco_status jn_runtime_begin(jn_runtime *runtime, jn_ops *ops, const atomic_bool *cancel,
                              junco_error *error);
void jn_runtime_end(jn_runtime *runtime, bool was_token);

/* The most that encoding so many patches takes, or with 0, any audio. */
jn_run_needs jn_encoding_needs(size_t n_patches);

/* The most that a full sequence takes, with so many snapshots. It keeps one of its own while
 * weights are streamed. A long span takes more, but only where there is room. */
jn_run_bytes jn_sequence_bytes(const jn_model *model, const jn_sequence_options *options,
                               size_t n_snapshots);
size_t jn_chunk_tokens(const jn_sequence_options *options);

/* Adds to the CPU's buffers what the model needs for such a chunk, without touching them. */
bool jn_reserve_operations(jn_cpu *cpu, const jn_model *model, size_t n_chunk, size_t n_positions);

#endif
