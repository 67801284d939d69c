/* The devices and threads that run one engine's model. */
#ifndef JN_RUNTIME_RUNTIME_H
#define JN_RUNTIME_RUNTIME_H

#include "junco.h"

typedef struct jn_runtime jn_runtime;

/* With `n_threads` 0 it takes one thread for each core that is not a small one. `tier` names the
 * highest kernel tier to use; if it is NULL, the environment variable JUNCO_CPU may. Sequences on
 * different threads may share a runtime: they take turns, a chunk at a time. */
junco_status jn_runtime_create(jn_runtime **out, size_t n_threads, const char *tier,
                               junco_error *error);
void jn_runtime_destroy(jn_runtime *runtime);

size_t jn_runtime_n_threads(const jn_runtime *runtime);
const char *jn_runtime_tier(const jn_runtime *runtime); /* such as "i8mm" or "avx2" */

/* Takes about a second. */
junco_status jn_runtime_measure(jn_runtime *runtime, junco_machine_limits *limits,
                                junco_error *error);

#endif
