#pragma once

#include <bits/types.h>

#define PTHREAD_MUTEX_INITIALIZER {{0}}
#define PTHREAD_COND_INITIALIZER {{0}}

typedef long pthread_t;
typedef struct __pthread_attr pthread_attr_t;

typedef struct {
    int32_t __opaque[10];
} pthread_mutex_t;

typedef struct {
    int32_t __opaque[12];
} pthread_cond_t;

int pthread_cond_broadcast(pthread_cond_t *);
int pthread_cond_destroy(pthread_cond_t *);
int pthread_cond_wait(pthread_cond_t *, pthread_mutex_t *);
int pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int pthread_join(pthread_t, void **);
int pthread_mutex_destroy(pthread_mutex_t *);
int pthread_mutex_lock(pthread_mutex_t *);
int pthread_mutex_unlock(pthread_mutex_t *);
__attribute__((const)) pthread_t pthread_self(void);
int pthread_setname_np(pthread_t, const char *);
