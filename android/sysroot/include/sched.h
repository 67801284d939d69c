#pragma once

#include <bits/types.h>

#define CPU_SETSIZE 1024

typedef struct {
    unsigned long __words[CPU_SETSIZE / 64];
} cpu_set_t;

#define CPU_ZERO(set) ((void)(*(set) = (cpu_set_t){{0}}))
#define CPU_SET(cpu, set) ((void)((set)->__words[(cpu) / 64] |= 1UL << (cpu) % 64))
#define CPU_ISSET(cpu, set) (((set)->__words[(cpu) / 64] & 1UL << (cpu) % 64) != 0)

int sched_getaffinity(pid_t, size_t, cpu_set_t *);
int sched_setaffinity(pid_t, size_t, const cpu_set_t *);
int sched_yield(void);
