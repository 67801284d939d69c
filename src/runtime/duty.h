/* The policy of sustained mode: from headroom to the share of the time spent working, and from work
 * to rest. It reads no clock or sensor. Times are seconds on one clock that never goes back. */
#ifndef JN_RUNTIME_DUTY_H
#define JN_RUNTIME_DUTY_H

#include "junco.h"

#define JN_MIN_DUTY 0.1
#define JN_MAX_REST_SECONDS 3.0

/* A zeroed struct knows of no heat and owes no rest. */
typedef struct jn_duty {
    bool has_reading;
    double read_at;
    double latest; /* headroom */
    double average;
    double resume_at;
    double token_seconds;                           /* an average; 0 before the first */
    double drafted_seconds[JUNCO_MAX_DRAFT_TOKENS]; /* likewise, of a token with 1 draft and more */
} jn_duty;

/* Takes a reading, at intervals of any length. NaN stands for one that failed. */
void jn_duty_observe(jn_duty *duty, double now, double headroom);

/* From JN_MIN_DUTY to 1. */
double jn_duty_share(const jn_duty *duty);

/* Counts `seconds` of work that ended at `now`. Any time between pieces of work counts as rest. */
void jn_duty_worked(jn_duty *duty, double now, double seconds);

/* How long to rest before more work: at most JN_MAX_REST_SECONDS. */
double jn_duty_rest_seconds(const jn_duty *duty, double now);

/* What a pass with so many drafts would have taken without them, going by how it compares with
 * others of its size. The system must not take its greater length for a core that is too slow. */
double jn_duty_as_token(jn_duty *duty, double seconds, size_t n_drafts);

/* Given how long a token took, how long the system should aim for the next to take. */
double jn_duty_token_target(jn_duty *duty, double seconds);

#endif
