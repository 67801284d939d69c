/* Each thread has an equal share of a job's items, and then helps with the others'.
 * A job ends when its items are done, not when every thread has reported. So a thread that is
 * asleep, or that the system has set aside, holds nobody up unless it has taken items. */
#include "backends/cpu/pool.h"

#include "base/error.h"
#include "base/sizes.h"
#include "platform/clock.h"
#include "platform/cpu.h"
#include "platform/thread.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Long enough to bridge the sampling between two tokens, since waking takes a phone about as long.
 */
static const double SPIN_SECONDS = 1e-3;
enum { SPINS_PER_YIELD = 256, LINE_BYTES = 128 };

typedef struct worker {
    /* The end of its share of the items, above the first that is not yet taken. Whoever takes some
     * may read the pool's `task` and `job`, which cannot change until those are done. */
    _Atomic uint64_t items;
    jn_pool *pool;
    size_t index;
    jn_thread *thread;
    char apart[LINE_BYTES]; /* from the next one's `items` */
} worker;

struct jn_pool {
    size_t n_threads;
    atomic_size_t n_sleeping;
    atomic_bool closing;
    jn_lock *lock;
    jn_cores cores;
    worker workers[JUNCO_MAX_THREADS];
    jn_task_fn *task;
    const void *job;
    atomic_size_t n_done;
};

static size_t n_left(uint64_t items)
{
    return (size_t)((items >> 32) - (uint32_t)items);
}

/* From the front, so that memory is read in one long run. Returns how many it did. */
static size_t do_own_share(worker *self)
{
    size_t n_done = 0;
    uint64_t items = atomic_load(&self->items);
    while (n_left(items)) {
        if (atomic_compare_exchange_weak(&self->items, &items, items + 1)) {
            self->pool->task(self->pool->job, (uint32_t)items, self->index);
            n_done++;
            items = atomic_load(&self->items);
        }
    }
    return n_done;
}

/* From the back, in runs that shrink: long ones stream well, and short ones finish together. */
static size_t help(const worker *self, worker *other)
{
    size_t n_done = 0;
    uint64_t items = atomic_load(&other->items);
    while (n_left(items)) {
        const uint64_t n = jn_max(1, n_left(items) / 3);
        if (atomic_compare_exchange_weak(&other->items, &items, items - (n << 32))) {
            for (uint64_t i = (items >> 32) - n; i < items >> 32; i++) {
                self->pool->task(self->pool->job, (size_t)i, self->index);
            }
            n_done += (size_t)n;
            items = atomic_load(&other->items);
        }
    }
    return n_done;
}

static void take_items(worker *self)
{
    jn_pool *pool = self->pool;
    size_t n_done = do_own_share(self);
    for (size_t i = 1; i < pool->n_threads; i++) {
        n_done += help(self, &pool->workers[(self->index + i) % pool->n_threads]);
    }
    atomic_fetch_add(&pool->n_done, n_done);
}

static bool is_wanted(const worker *self)
{
    return n_left(atomic_load(&self->items)) || atomic_load(&self->pool->closing);
}

static bool spin_until_wanted(const worker *self)
{
    double deadline = 0;
    for (size_t spins = 1; !is_wanted(self); spins++) {
        jn_cpu_relax();
        if (spins % SPINS_PER_YIELD == 0) {
            jn_thread_yield();
            const double now = jn_clock_seconds();
            deadline = spins == SPINS_PER_YIELD ? now + SPIN_SECONDS : deadline;
            if (now > deadline) {
                return false;
            }
        }
    }
    return true;
}

static void work(void *argument)
{
    worker *self = argument;
    jn_pool *pool = self->pool;
    if (pool->cores.left_out_small && pool->n_threads <= pool->cores.n_threads) {
        jn_cores_confine(&pool->cores);
    }
    while (!atomic_load(&pool->closing)) {
        take_items(self);
        if (!spin_until_wanted(self)) {
            jn_lock_acquire(pool->lock);
            atomic_fetch_add(&pool->n_sleeping, 1);
            if (!is_wanted(self)) {
                jn_lock_wait(pool->lock);
            }
            atomic_fetch_sub(&pool->n_sleeping, 1);
            jn_lock_release(pool->lock);
        }
    }
}

/* A worker counts itself asleep before its last look for work, so one of the two sees the other. */
static void wake_workers(jn_pool *pool)
{
    if (atomic_load(&pool->n_sleeping)) {
        jn_lock_acquire(pool->lock);
        jn_lock_wake_all(pool->lock);
        jn_lock_release(pool->lock);
    }
}

junco_status jn_pool_create(jn_pool **out, size_t n_threads, junco_error *error)
{
    *out = NULL;
    if (n_threads > JUNCO_MAX_THREADS) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "%zu threads are too many; use at most %d",
                       n_threads, JUNCO_MAX_THREADS);
    }
    jn_pool *pool = calloc(1, sizeof *pool);
    if (!pool) {
        return jn_fail_memory(error, "the threads");
    }
    jn_cores_find(&pool->cores);
    pool->n_threads = n_threads ? n_threads : jn_min(pool->cores.n_threads, JUNCO_MAX_THREADS);
    pool->lock = jn_lock_create();
    pool->workers[0].pool = pool;
    bool started = pool->lock != NULL;
    for (size_t i = 1; started && i < pool->n_threads; i++) {
        pool->workers[i].pool = pool;
        pool->workers[i].index = i;
        pool->workers[i].thread = jn_thread_create(work, &pool->workers[i]);
        started = pool->workers[i].thread != NULL;
    }
    if (!started) {
        jn_pool_destroy(pool);
        return jn_fail(error, JUNCO_ERR_MEMORY, "cannot start the engine's threads; use fewer");
    }
    *out = pool;
    return JUNCO_OK;
}

void jn_pool_destroy(jn_pool *pool)
{
    if (pool) {
        atomic_store(&pool->closing, true);
        wake_workers(pool);
        for (size_t i = 1; i < pool->n_threads; i++) {
            jn_thread_join(pool->workers[i].thread);
        }
        jn_lock_destroy(pool->lock);
        free(pool);
    }
}

size_t jn_pool_size(const jn_pool *pool)
{
    return pool->n_threads;
}

void jn_pool_thread_ids(const jn_pool *pool, int32_t *ids)
{
    for (size_t i = 0; i < pool->n_threads; i++) {
        ids[i] = jn_thread_id(pool->workers[i].thread); /* the first is NULL */
    }
}

void jn_pool_run(jn_pool *pool, jn_task_fn *task, const void *job, size_t n_items)
{
    if (n_items == 1) {
        task(job, 0, 0);
        return;
    }
    pool->task = task;
    pool->job = job;
    atomic_store_explicit(&pool->n_done, 0, memory_order_relaxed);
    for (size_t i = pool->n_threads; i-- > 0;) { /* the caller has a share, however few they are */
        const uint64_t first = ((uint64_t)n_items * i + pool->n_threads - 1) / pool->n_threads;
        const uint64_t end = ((uint64_t)n_items * (i + 1) + pool->n_threads - 1) / pool->n_threads;
        atomic_store(&pool->workers[i].items, end << 32 | first);
    }
    wake_workers(pool);
    take_items(pool->workers);
    for (size_t spins = 1; atomic_load(&pool->n_done) != n_items; spins++) {
        jn_cpu_relax();
        if (spins % SPINS_PER_YIELD == 0) {
            jn_thread_yield();
        }
    }
}
