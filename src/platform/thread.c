#include "platform/thread.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct jn_thread {
    pthread_t handle;
    void (*run)(void *);
    void *argument;
    _Atomic int32_t id; /* 0 until it runs */
};

struct jn_lock {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
};

static void *start(void *argument)
{
    jn_thread *thread = argument;
    atomic_store(&thread->id, gettid());
    (void)pthread_setname_np(pthread_self(), "junco");
    thread->run(thread->argument);
    return NULL;
}

jn_thread *jn_thread_create(void (*run)(void *), void *argument)
{
    jn_thread *thread = malloc(sizeof *thread);
    if (!thread) {
        return NULL;
    }
    *thread = (jn_thread){.run = run, .argument = argument};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    /* Crash reporters and profilers must still hear from this thread. */
    static const int kept[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPROF};
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++) {
        sigdelset(&blocked, kept[i]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const int failure = pthread_create(&thread->handle, NULL, start, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        free(thread);
        return NULL;
    }
    return thread;
}

void jn_thread_join(jn_thread *thread)
{
    if (thread) {
        pthread_join(thread->handle, NULL);
        free(thread);
    }
}

void jn_thread_yield(void)
{
    sched_yield();
}

int32_t jn_thread_id(const jn_thread *thread)
{
    while (thread && !atomic_load(&thread->id)) {
        jn_thread_yield();
    }
    return thread ? atomic_load(&thread->id) : gettid();
}

jn_lock *jn_lock_create(void)
{
    jn_lock *lock = malloc(sizeof *lock);
    if (lock) {
        *lock = (jn_lock){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    }
    return lock;
}

void jn_lock_destroy(jn_lock *lock)
{
    if (lock) {
        pthread_cond_destroy(&lock->condition);
        pthread_mutex_destroy(&lock->mutex);
        free(lock);
    }
}

void jn_lock_acquire(jn_lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
}

void jn_lock_release(jn_lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}

void jn_lock_wait(jn_lock *lock)
{
    /* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c): callers loop. */
    pthread_cond_wait(&lock->condition, &lock->mutex);
}

void jn_lock_wake_all(jn_lock *lock)
{
    pthread_cond_broadcast(&lock->condition);
}
