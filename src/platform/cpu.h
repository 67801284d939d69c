/* What the CPU can run, and which of its cores are worth using. */
#ifndef JN_PLATFORM_CPU_H
#define JN_PLATFORM_CPU_H

#include <stdbool.h>
#include <stddef.h>

enum {
    JN_CPU_AVX2 = 1,   /* with FMA and F16C */
    JN_CPU_AVX512 = 2, /* F and BW */
    JN_CPU_VNNI = 4,
    JN_CPU_DOTPROD = 8,
    JN_CPU_I8MM = 16,
    JN_CPU_FEW_LOADS = 32, /* it loads 512 bits half as often as it multiplies them: Intel's */
    JN_MAX_CORES = 1024,
};

unsigned jn_cpu_features(void);

typedef struct jn_cores {
    bool chosen[JN_MAX_CORES]; /* by the system's numbering */
    size_t n_threads;          /* how many threads those can keep busy: at least 1 */
    bool left_out_small;
} jn_cores;

/* The cores that this thread may run on, less the small ones unless there are no others. */
void jn_cores_find(jn_cores *cores);

/* The same for the cores already in `chosen`, as the folder `sys` (normally "/sys") has them. */
void jn_cores_narrow(jn_cores *cores, const char *sys);

/* Keeps the calling thread on the chosen cores, if the system allows it. */
void jn_cores_confine(const jn_cores *cores);

/* Tells the core that this thread is waiting in a loop. */
static inline void jn_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb"); /* `yield` does nothing on phones' cores */
#endif
}

#endif
