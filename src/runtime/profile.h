/* The time that each operation takes on the CPU. Any thread may use it. */
#ifndef JN_RUNTIME_PROFILE_H
#define JN_RUNTIME_PROFILE_H

#include "runtime/ops.h"
#include "runtime/places.h"

typedef struct jn_profile jn_profile;

jn_profile *jn_profile_create(void); /* it is off; NULL if memory is short */
void jn_profile_destroy(jn_profile *profile);

/* Turning it on forgets what it had. */
void jn_profile_enable(jn_profile *profile, bool is_on);

/* The time to give to the functions below, which do nothing with the 0 that it is while the profile
 * is off or NULL. */
double jn_profile_now(const jn_profile *profile);

void jn_profile_add(jn_profile *profile, double start, jn_phase phase, const char *operation);

/* Products of one input are one operation, named after their matrices. */
void jn_profile_add_products(jn_profile *profile, double start, jn_phase phase,
                             const jn_projection *projections, size_t n_projections,
                             size_t n_tokens);

/* As junco_engine_profile(). */
junco_status jn_profile_report(jn_profile *profile, junco_profile_fn on_row, void *user,
                               junco_error *error);

#endif
