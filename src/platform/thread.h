/* Threads and locks. Creating returns NULL on failure, which joining and destroying accept. */
#ifndef JN_PLATFORM_THREAD_H
#define JN_PLATFORM_THREAD_H

#include <stdint.h>

typedef struct jn_thread jn_thread;

/* Runs `run(argument)` on a thread that takes none of the application's signals. */
jn_thread *jn_thread_create(void (*run)(void *), void *argument);
void jn_thread_join(jn_thread *thread);
void jn_thread_yield(void);

/* The kernel's number for `thread`, once that has started, or for the caller if it is NULL. */
int32_t jn_thread_id(const jn_thread *thread);

/* A mutex and a condition to wait on under it. */
typedef struct jn_lock jn_lock;

jn_lock *jn_lock_create(void);
void jn_lock_destroy(jn_lock *lock);
void jn_lock_acquire(jn_lock *lock);
void jn_lock_release(jn_lock *lock);
void jn_lock_wait(jn_lock *lock); /* may return for no reason */
void jn_lock_wake_all(jn_lock *lock);

#endif
