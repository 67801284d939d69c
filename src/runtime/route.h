/* Where one turn's operations go, and what they have used. Private to src/runtime. */
#ifndef JN_RUNTIME_ROUTE_H
#define JN_RUNTIME_ROUTE_H

#include "runtime/offload/queue.h"

/* What an NPU has of a place. */
typedef struct jn_offload {
    jn_device_id id;
    jn_npu *npu;
    const jn_tasks *tasks;
    size_t n_layers; /* the first so many */
    size_t n_counted;
    jn_usage usage;
} jn_offload;

typedef struct jn_route {
    /* Set for the whole pass. */
    jn_phase phase;
    bool is_probe;
    size_t n_counted[JN_N_PLACES]; /* of the span's tokens, which start at 0 */

    /* Set for each turn, which starts with the rest zeroed by jn_route_start(). */
    jn_device_id ids[JN_N_PLACES];
    jn_device *devices[JN_N_PLACES];
    unsigned alone; /* a bit for each place whose weights the CPU never needs */
    jn_offload offloads[JN_VISION];
    jn_queue *queue;     /* NULL unless an NPU is open */
    size_t graph_tokens; /* that it takes at a time */

    jn_usage usage[JN_N_PLACES];
    jn_device *device; /* that has work unfinished or is being timed, or NULL */
    jn_place place;    /* of that work */
    double since;
    jn_device_id accelerator; /* the GPU if it was used, or an NPU that failed */
    uint64_t doubled_bytes;   /* of weights that were copied, and stay mapped too */
    bool has_dropped;         /* others were copied, and left memory */
    junco_error failure;      /* of that accelerator */
} jn_route;

void jn_route_start(jn_route *route);

/* Keeps so many of the pass's tokens out of the report, which has only those that are kept. */
static inline void jn_route_leave_uncounted(jn_route *route, size_t n_tokens)
{
    for (jn_place place = JN_PROJECTIONS; place < JN_N_PLACES; place++) {
        route->n_counted[place] = n_tokens;
    }
}

static inline bool jn_route_offloads(const jn_route *route, jn_place place, size_t layer)
{
    return place < JN_VISION && layer < route->offloads[place].n_layers;
}

/* The device for an operation of `place` on some tokens of a layer, once the one before has
 * finished if it is another, and an NPU has finished with those tokens. NULL after a failure. */
jn_device *jn_route_enter(jn_route *route, const jn_model *model, jn_place place, size_t layer,
                          jn_chunk chunk);

/* Gives an offloaded layer's job to its NPU, and does not wait. It fills in where that is. */
void jn_route_queue(jn_route *route, jn_place place, size_t layer, jn_job *job);

/* Gives the device that was just entered a matrix of `tensor`, unless it has it. */
void jn_route_load(jn_route *route, const jn_model *model, const jn_gguf_tensor *tensor,
                   const jn_matrix *matrix);

/* Waits for the work so far, which the CPU may then touch. False after any failure. */
bool jn_route_finish(jn_route *route);

/* The same, and if an accelerator had a hand in `values`, fails unless they look like results. */
bool jn_route_check(jn_route *route, const float *values, size_t count);

#endif
