/* What an offloader holds. Private to this folder. */
#ifndef JN_RUNTIME_OFFLOAD_STATE_H
#define JN_RUNTIME_OFFLOAD_STATE_H

#include "runtime/devices.h"
#include "runtime/offload/offloader.h"

enum { JN_N_SHARES = 2, JN_TRIED_KINDS = 8 };

/* One route. It stays open, and its tasks stay, until the engine is closed. */
typedef struct jn_gateway {
    jn_npu *npu;
    junco_error fault; /* why it is out for good, if it is */
    bool has_compiled; /* and the process has lived */
    bool is_recalled;
    jn_dossier dossier;
    jn_verdict verdicts[JN_N_SPOTS];
    jn_tasks tasks[JN_N_SHARES];
} jn_gateway;

/* The projections, or the MLPs. */
typedef struct jn_share {
    jn_place place;
    const jn_chain *chain;
    size_t n_layers;  /* that it wants */
    unsigned refused; /* a bit for each route that will not have it */

    jn_device_id id; /* JN_ON_CPU if it has no route, and then the rest is zero */
    jn_tasks *tasks;
    size_t n_loaded; /* of their pieces, from the first on */
    uint64_t tried_kinds[JN_TRIED_KINDS];
    size_t n_tried_kinds;
    jn_verdict trial; /* so far */
} jn_share;

struct jn_offloader {
    jn_runtime *runtime;
    const jn_model *model;
    size_t n_tokens; /* of a graph */
    uint64_t shelf_bytes;

    jn_gateway gateways[JN_N_DEVICES];
    jn_share shares[JN_N_SHARES];
    jn_queue *queue;
    _Atomic uint64_t fixed_bytes;

    /* Of the shares' routes. */
    uint64_t *costs;                         /* [n_layers + 1]: of holding the first so many */
    uint64_t loading_bytes, compiling_bytes; /* the most that one graph takes on its way */

    size_t n_granted; /* layers that the budget allows */
    uint64_t held_bytes, working_bytes;
    bool is_claiming;     /* it is the offloader's own claim that the budget is weighing */
    size_t n_halted;      /* the layers before one that could not be prepared, */
    uint64_t halted_room; /* in this much room, */
    junco_error halt;     /* and why, if that has happened */
    junco_npu_stats stats;

    jn_thread *thread;
    jn_lock *preparing; /* one graph at a time; it is taken before the turn */
    atomic_bool is_busy, is_stopping;
    atomic_size_t n_waiting; /* for the memory that it is working in */
    _Atomic double progress;
};

/* Layers whose every piece is loaded. */
size_t jn_share_n_ready(const jn_offloader *o, const jn_share *share);

/* Takes the share off its route for good. The next is found by jn_offloader_settle(). */
void jn_share_pass_over(jn_offloader *o, jn_share *share, const char *reason);

/* Keeps the verdict that the share's trials have come to. */
void jn_share_conclude(jn_offloader *o, jn_share *share);

/* ---- grant.c ---- */

/* What the limit leaves for graphs, beside everyone else's claims. */
uint64_t jn_offload_room(const jn_offloader *o);

/* The first must follow any change of a share's route. */
void jn_offload_count_costs(jn_offloader *o);
void jn_offload_grant(jn_offloader *o);

/* Changes one of its own claims, for which nothing is unloaded and no limit is exceeded. */
bool jn_offload_claim(jn_offloader *o, uint64_t *held, uint64_t bytes);

/* Keeps the pieces of the first so many layers. */
void jn_share_unload(jn_offloader *o, jn_share *share, size_t n_layers);

/* The smallest budget that holds all that the shares want. */
uint64_t jn_offload_whole_budget(const jn_offloader *o, uint64_t conversation_bytes);

/* ---- trial.c ---- */

uint64_t jn_trial_bytes(const jn_piece *piece);

/* Runs a loaded piece beside the CPU, unless one like it has been, and adds to the share's trial.
 */
junco_status jn_share_try(jn_offloader *o, jn_share *share, const jn_piece *piece,
                          const jn_graph *graph, junco_error *error);

#endif
