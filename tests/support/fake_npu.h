/* Routes to an NPU that round to fp16 and overflow as silently as a real one, until they are told
 * to go wrong. A test that uses `fake_npus` gets them in place of the real routes. */
#ifndef TESTS_SUPPORT_FAKE_NPU_H
#define TESTS_SUPPORT_FAKE_NPU_H

#include "runtime/accelerators.h"

#include <stdatomic.h>

enum { FAKE_COMPILING_FACTOR = 20 }; /* times a graph's weights */

typedef struct fake_npu {
    bool is_present;
    bool is_emulated;
    bool refuses_mlps;
    bool is_wrong;          /* by a half */
    bool gives_nan;         /* in place of failing */
    size_t failing_run;     /* counted from 1; 0 for none */
    size_t n_most_programs; /* 0 for any number */
    const char *version;
    atomic_bool stalls;           /* compiling, for as long as it is set */
    void (*on_run)(size_t index); /* optional; it is called on the thread that runs graphs */

    atomic_size_t n_opens, n_closes, n_compiles, n_programs, n_runs;
    atomic_size_t n_overflows;
} fake_npu;

extern fake_npu fake_npus[JN_N_DEVICES];
extern size_t fake_graph_bytes;

#endif
