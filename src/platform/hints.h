/* Android's performance hints: the system sets the clocks of a group of threads from how long their
 * work should take and how long it took. Elsewhere, and after a refusal, these do nothing. */
#ifndef JN_PLATFORM_HINTS_H
#define JN_PLATFORM_HINTS_H

#include "junco.h"

/* A zeroed struct has no session. One caller at a time. */
typedef struct jn_hints {
    bool is_refused;
    void *session;
    int32_t thread_ids[JUNCO_MAX_THREADS];
    size_t n_threads;
    double target_seconds;
    /* From the NDK's <android/performance_hint.h>: API level 33, and 34 for set_threads. */
    int (*update_target)(void *session, int64_t nanoseconds);
    int (*report_actual)(void *session, int64_t nanoseconds);
    int (*set_threads)(void *session, const int32_t *ids, size_t n_ids);
    void (*close)(void *session);
} jn_hints;

/* Reports one cycle of work by 1 to JUNCO_MAX_THREADS threads, and opens a session if need be. */
void jn_hints_report(jn_hints *hints, const int32_t *thread_ids, size_t n_threads,
                     double target_seconds, double actual_seconds);

/* Ends any session, and leaves the struct zeroed. */
void jn_hints_close(jn_hints *hints);

#endif
