/* Sustained mode: resting between pieces of work, so that the device stays under its thermal limit.
 */
#ifndef JN_RUNTIME_PACER_H
#define JN_RUNTIME_PACER_H

#include "backends/cpu/pool.h"

#include <stdatomic.h>

typedef struct jn_pacer jn_pacer;

/* It is off at first, and until it is used it opens no library or file. `pool` must outlive it. */
junco_status jn_pacer_create(jn_pacer **out, const jn_pool *pool, junco_error *error);
void jn_pacer_destroy(jn_pacer *pacer);

/* These two are safe from any thread, and never wait for a rest to end. */
void jn_pacer_enable(jn_pacer *pacer, bool is_on);
junco_heat jn_pacer_heat(jn_pacer *pacer);

/* Sleeps for any rest that is owed, but not long past `cancel`, which may be NULL. Any thread may
 * call it; the runtime does before it takes the devices. */
void jn_pacer_rest(jn_pacer *pacer, const atomic_bool *cancel);

/* Tells it of work that has just ended: a pass of decode over so many tokens, drafts included, or
 * with 0 anything else. One caller at a time, on the thread that did the work. */
void jn_pacer_worked(jn_pacer *pacer, double seconds, size_t n_decoded);

#endif
