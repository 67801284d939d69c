/* The policy of sustained mode: from headroom to the share of the time spent working, and from work
 * to rest. It reads no clock or sensor. Times are seconds on one clock that never goes back. */
#ifndef JN_RUNTIME_DUTY_H
#define JN_RUNTIME_DUTY_H

#include <stdbool.h>

#define JN_MIN_DUTY 0.1
#define JN_MAX_REST_SECONDS 3.0

/* A zeroed struct knows of no heat and owes no rest. */
typedef struct jn_duty {
    bool has_reading;
    double read_at;
    double latest; /* headroom */
    double average;
    double resume_at;
    double token_seconds; /* an average; 0 before the first */
} jn_duty;

/* Takes a reading, at intervals of any length. NaN stands for one that failed. */
void jn_duty_observe(jn_duty *duty, double now, double headroom);

/* From JN_MIN_DUTY to 1. */
double jn_duty_share(const jn_duty *duty);

/* Counts `seconds` of work that ended at `now`. Any time between pieces of work counts as rest. */
void jn_duty_worked(jn_duty *duty, double now, double seconds);

/* How long to rest before more work: at most JN_MAX_REST_SECONDS. */
double jn_duty_rest_seconds(const jn_duty *duty, double now);

/* Given how long a token took, how long the system should aim for the next to take. */
double jn_duty_token_target(jn_duty *duty, double seconds);

#endif
