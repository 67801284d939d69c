/* The thread that feeds an NPU, so that the CPU or GPU can work on other tokens meanwhile. It does
 * its jobs in order. One caller at a time. Private to src/runtime. */
#ifndef JN_RUNTIME_OFFLOAD_QUEUE_H
#define JN_RUNTIME_OFFLOAD_QUEUE_H

#include "runtime/ledger.h"
#include "runtime/offload/tasks.h"

typedef struct jn_queue jn_queue;

/* Some of a span's tokens, and the first of the rows that they have in the buffers of a layer. */
typedef struct jn_chunk {
    size_t first, end, row;
} jn_chunk;

static inline bool jn_chunks_meet(jn_chunk a, jn_chunk b)
{
    return (a.first < b.end && b.first < a.end) ||
           (a.row < b.row + (b.end - b.first) && b.row < a.row + (a.end - a.first));
}

/* Where the products of one of a task's weights go. An MLP has only the first. */
typedef struct jn_outlet {
    jn_rows out; /* has no data if they are not wanted */
    const float *bias;
    jn_curve curve;
    jn_combine combine;
} jn_outlet;

/* Graphs, or one of the small operations between them, which the thread does itself. */
typedef enum jn_job_kind { JN_RUN_GRAPHS, JN_ADD_NORMED, JN_LOOK_UP } jn_job_kind;

typedef struct jn_job {
    jn_job_kind kind;
    jn_chunk chunk; /* all that it touches */
    jn_device_id id;
    jn_npu *npu;
    jn_usage *usage; /* is the thread's until the job is done */

    jn_rows x;
    jn_norm norm;
    const jn_piece *pieces;
    size_t n_pieces;
    jn_outlet outlets[JN_GRAPH_MATRICES];

    size_t width; /* these two, with x, norm and the first outlet, as in jn_cpu_add_normed() */
    float factor;
    jn_op_look_up look_up;
} jn_job;

/* For jobs of at most that many tokens and inputs. */
junco_status jn_queue_create(jn_queue **out, const char *tier, size_t n_tokens, size_t longest_row,
                             junco_error *error);
void jn_queue_destroy(jn_queue *queue);
uint64_t jn_queue_bytes(size_t n_tokens, size_t longest_row);

void jn_queue_add(jn_queue *queue, const jn_job *job);

/* Waits for the jobs that touch what `chunk` does, or with NULL, for all. If one has failed, those
 * after it are dropped, and this gives its failure and its device, once. Otherwise it gives
 * JN_ON_CPU. */
jn_device_id jn_queue_wait(jn_queue *queue, const jn_chunk *chunk, junco_error *failure);

#endif
