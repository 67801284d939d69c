/* What a runtime holds, and taking turns with it. Private to src/runtime. */
#ifndef JN_RUNTIME_DEVICES_H
#define JN_RUNTIME_DEVICES_H

#include "platform/thread.h"
#include "runtime/budget.h"
#include "runtime/chunk.h"
#include "runtime/pacer.h"
#include "runtime/placer.h"
#include "runtime/sequence.h"

struct jn_runtime {
    /* These belong to whoever has the turn. */
    jn_cpu cpu;
    uint64_t cpu_claim;
    jn_budget budget;
    jn_placer placer;
    double began; /* the turn's work */

    uint64_t fixed_bytes; /* what is claimed whatever runs */
    jn_pacer *pacer;
    jn_profile *profile;
    _Atomic double first_layer_time;
    jn_lock *lock;
    /* Tickets, since a mutex alone would let a long prompt keep another conversation waiting. */
    uint64_t n_tickets;
    uint64_t n_served;
};

/* Callers get turns in the order that they asked. The second gives its `status` back. */
void jn_take_turn(jn_runtime *runtime);
junco_status jn_end_turn(jn_runtime *runtime, junco_status status);

/* Takes any rest that is owed, and waits for a turn. It then routes and makes room for
 * the chunk's operations, or fails and gives up the turn. */
junco_status jn_runtime_begin(jn_runtime *runtime, jn_ops *ops, const atomic_bool *cancel,
                              junco_error *error);

/* Waits for the turn's work, and gives the turn up. It fails if a device has. */
junco_status jn_runtime_end(jn_runtime *runtime, jn_ops *ops, junco_error *error);

/* Tries devices for those of a model's `places` that have none yet, and gives the one that must
 * share its memory. */
junco_status jn_runtime_settle(jn_runtime *runtime, const jn_model *model, jn_places places,
                               jn_device_id *sharer, junco_error *error);

/* Whether the CPU has all of decode, for a sequence whose memory that device sees. */
bool jn_runtime_decodes_on_cpu(jn_runtime *runtime, jn_device_id sharer);

/* Lets the weights have at once what has been yielded. */
void jn_runtime_rebalance(jn_runtime *runtime);

/* Whether work is to wait for graphs that are being prepared. If so, it has slept a little. */
bool jn_runtime_awaits(const jn_runtime *runtime);

/* The most that encoding so many patches takes, or with 0, any audio. */
jn_run_needs jn_encoding_needs(size_t n_patches);

/* The most that a full sequence takes, with so many snapshots. It keeps one of its own while
 * weights are streamed. A long span takes more, but only where there is room. */
jn_run_bytes jn_sequence_bytes(const jn_model *model, const jn_sequence_options *options,
                               size_t n_snapshots);
size_t jn_chunk_tokens(const jn_sequence_options *options);

/* Those of a chunk, without the model's shapes. */
jn_demands jn_demands_of(const jn_ops *ops);

/* Takes a device's scratch for such demands of the model, and for its mixers if it `attends`. The
 * CPU does not touch it. */
junco_status jn_reserve_operations(jn_device *device, const jn_model *model, jn_demands demands,
                                   bool attends, junco_error *error);

#endif
