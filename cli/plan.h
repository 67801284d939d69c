/* What `junco plan` works out, and then prints. */
#ifndef CLI_PLAN_H
#define CLI_PLAN_H

#include "cli.h"

/* One model file. */
typedef struct candidate {
    const char *path;
    uint64_t file_bytes;    /* 0 if it cannot be read */
    double bits_per_weight; /* NaN if it cannot be read */
    label main_type;
    junco_plan plan;
    junco_error problem; /* why it cannot run, unless the status is JUNCO_OK */
} candidate;

typedef struct comparison {
    const settings *s;
    candidate files[MAX_MODELS]; /* [s->n_models] */
    uint64_t budget_bytes;       /* 0 until the automatic one is known */
    junco_machine_limits limits;
    bool has_limits;
    const candidate *choice; /* the one to ship, or NULL */
    char reason[160];
} comparison;

static inline bool can_run(const candidate *file)
{
    return file->problem.status == JUNCO_OK;
}

/* True too if no deadline was given. */
static inline bool meets_deadline(const settings *s, const candidate *file)
{
    return can_run(file) && (s->ttft_ms == 0 || file->plan.first_token_seconds * 1e3 <= s->ttft_ms);
}

void print_comparison(const comparison *c);

#endif
