/* A libandroid.so with the thermal and hint functions of the API level FAKE_API_LEVEL. */
#ifndef TESTS_ANDROID_FAKE_ANDROID_H
#define TESTS_ANDROID_FAKE_ANDROID_H

#include "junco.h"

/* It has no lock, so that ThreadSanitizer sees calls that the library fails to keep apart. */
typedef struct fake_state {
    /* What it answers. */
    float headroom;
    int status;
    bool has_no_managers;
    bool refuses_sessions;
    bool fails_calls; /* on a session */

    /* What it has been asked. */
    int n_thermal_managers; /* not yet released */
    int n_headroom_calls;
    int n_sessions; /* not yet closed */
    int n_create_calls;
    int n_reports;
    int n_misuses; /* wrong handles, and arguments out of range */
    int32_t thread_ids[JUNCO_MAX_THREADS];
    size_t n_threads;
    int64_t target_ns;
    int64_t actual_ns;
} fake_state;

extern fake_state fake;

#endif
