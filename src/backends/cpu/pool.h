/* Threads that share out numbered items as they become free, since a phone's cores are unequal. */
#ifndef JN_BACKENDS_CPU_POOL_H
#define JN_BACKENDS_CPU_POOL_H

#include "junco.h"

typedef struct jn_pool jn_pool;

/* Does one item. No two calls run at once with the same `thread`, which is below the pool's size.
 */
typedef void jn_task_fn(const void *job, size_t item, size_t thread);

/* `n_threads` counts the caller's; 0 is one for each core that is not a small one. */
junco_status jn_pool_create(jn_pool **out, size_t n_threads, junco_error *error);
void jn_pool_destroy(jn_pool *pool);
size_t jn_pool_size(const jn_pool *pool);

/* Fills [size] `ids` with the kernel's numbers for the threads, of which the caller is the first.
 */
void jn_pool_thread_ids(const jn_pool *pool, int32_t *ids);

/* Does items 0 to n_items - 1 (under 2^32), on the caller's thread too, and returns when all are
 * done. A thread keeps to neighbouring items while it can. One caller at a time. */
void jn_pool_run(jn_pool *pool, jn_task_fn *task, const void *job, size_t n_items);

#endif
