/* Doing one job: from rows of activations, through an NPU's graphs, and back. Private to
 * src/runtime. */
#ifndef JN_RUNTIME_OFFLOAD_FEEDER_H
#define JN_RUNTIME_OFFLOAD_FEEDER_H

#include "backends/cpu/cpu.h"
#include "runtime/offload/queue.h"

typedef struct jn_feeder {
    jn_cpu cpu; /* of one thread */
    jn_pages floats;
} jn_feeder;

size_t jn_feeder_floats(size_t n_tokens, size_t longest_row);

/* Fills a zeroed struct, which must be freed even after a failure. */
bool jn_feeder_init(jn_feeder *feeder, const char *tier, size_t n_tokens, size_t longest_row);
void jn_feeder_free(jn_feeder *feeder);

junco_status jn_feeder_do(jn_feeder *feeder, const jn_job *job, junco_error *error);

#endif
