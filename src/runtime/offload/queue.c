#include "runtime/offload/queue.h"

#include "base/error.h"
#include "runtime/offload/feeder.h"

#include <stdlib.h>

enum { N_JOBS = 32 };

struct jn_queue {
    jn_feeder feeder; /* the thread's */
    jn_thread *thread;
    jn_lock *lock; /* over the rest */
    jn_job jobs[N_JOBS];
    uint64_t n_added, n_done;
    bool is_closing;
    jn_device_id culprit;
    junco_error failure;
};

static void run(void *argument)
{
    jn_queue *q = argument;
    jn_lock_acquire(q->lock);
    while (!q->is_closing) {
        if (q->n_done == q->n_added) {
            jn_lock_wait(q->lock);
            continue;
        }
        const jn_job *job = &q->jobs[q->n_done % N_JOBS];
        if (q->culprit == JN_ON_CPU) {
            jn_lock_release(q->lock);
            const junco_status status = jn_feeder_do(&q->feeder, job, &q->failure);
            jn_lock_acquire(q->lock);
            q->culprit = status == JUNCO_OK ? JN_ON_CPU : job->id;
        }
        q->n_done++;
        jn_lock_wake_all(q->lock);
    }
    jn_lock_release(q->lock);
}

uint64_t jn_queue_bytes(size_t n_tokens, size_t longest_row)
{
    return sizeof(jn_queue) + jn_feeder_floats(n_tokens, longest_row) * sizeof(float);
}

junco_status jn_queue_create(jn_queue **out, const char *tier, size_t n_tokens, size_t longest_row,
                             junco_error *error)
{
    jn_queue *q = calloc(1, sizeof *q);
    *out = NULL;
    if (q && jn_feeder_init(&q->feeder, tier, n_tokens, longest_row)) {
        q->lock = jn_lock_create();
        q->thread = q->lock ? jn_thread_create(run, q) : NULL;
    }
    if (!q || !q->thread) {
        jn_queue_destroy(q);
        return jn_fail_memory(error, "the thread that feeds the NPU");
    }
    *out = q;
    return JUNCO_OK;
}

void jn_queue_destroy(jn_queue *queue)
{
    if (queue && queue->thread) {
        jn_lock_acquire(queue->lock);
        queue->is_closing = true;
        jn_lock_wake_all(queue->lock);
        jn_lock_release(queue->lock);
        jn_thread_join(queue->thread);
    }
    if (queue) {
        jn_lock_destroy(queue->lock);
        jn_feeder_free(&queue->feeder);
        free(queue);
    }
}

void jn_queue_add(jn_queue *queue, const jn_job *job)
{
    jn_lock_acquire(queue->lock);
    while (queue->n_added - queue->n_done == N_JOBS) {
        jn_lock_wait(queue->lock);
    }
    queue->jobs[queue->n_added++ % N_JOBS] = *job;
    jn_lock_wake_all(queue->lock);
    jn_lock_release(queue->lock);
}

jn_device_id jn_queue_wait(jn_queue *queue, const jn_chunk *chunk, junco_error *failure)
{
    jn_lock_acquire(queue->lock);
    uint64_t n = queue->n_added;
    while (chunk && n > queue->n_done &&
           !jn_chunks_meet(*chunk, queue->jobs[(n - 1) % N_JOBS].chunk)) {
        n--;
    }
    while (queue->n_done < (queue->culprit == JN_ON_CPU ? n : queue->n_added)) {
        jn_lock_wait(queue->lock);
    }
    const jn_device_id culprit = queue->culprit;
    if (culprit != JN_ON_CPU) {
        *failure = queue->failure;
        queue->culprit = JN_ON_CPU;
    }
    jn_lock_release(queue->lock);
    return culprit;
}
