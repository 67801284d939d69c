/* Trying a device on a model's own weights, beside the CPU. Private to src/runtime. */
#ifndef JN_RUNTIME_PROBE_H
#define JN_RUNTIME_PROBE_H

#include "runtime/chunk.h"

enum { JN_PROBE_TOKENS = 64 }; /* of prefill; decode has one */

/* A zeroed struct is of a part that has not been tried. It is kept in a file, so it has no gaps. */
typedef struct jn_verdict {
    uint32_t is_known;
    uint32_t is_borrowed; /* from another part, which was so slow that this one was not tried */
    char objection[JN_REASON_BYTES]; /* empty if it took the part and agreed */
    /* For the part in all the layers. */
    double cpu_seconds;
    double device_seconds;
    double wait_seconds; /* what each handing back to the CPU adds */
} jn_verdict;

/* A seeded value from -1 to 1. */
float jn_probe_input(size_t buffer, size_t index);

/* Objects, if results that are so far from the CPU's, over their size, cannot be trusted. */
void jn_verdict_weigh(jn_verdict *verdict, double off);

/* What jn_probe() takes besides the two devices' scratch. */
uint64_t jn_probe_bytes(const jn_model *model);

/* Runs one layer of each kind, and fills the verdicts of `places`, which are of the text model or
 * only JN_VISION. Of the `optional` ones only the speed matters. The caller has the turn. After a
 * failure, the part that was being tried has no verdict. */
junco_status jn_probe(jn_cpu *cpu, jn_device_id id, jn_device *device, const jn_model *model,
                      jn_places places, jn_places optional, jn_verdict verdicts[JN_N_SPOTS],
                      junco_error *error);

#endif
