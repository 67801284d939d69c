/* A device that computes with the CPU's kernels, and so gives its very bits, until it is told to go
 * wrong. A test that uses `fakes` gets one in place of the GPU. */
#ifndef TESTS_SUPPORT_FAKE_DEVICE_H
#define TESTS_SUPPORT_FAKE_DEVICE_H

#include "runtime/accelerators.h"

typedef enum fault { NO_FAULT, IS_LOST, GIVES_NAN, GIVES_ZEROS, LACKS_MEMORY } fault;

typedef struct fake_device {
    bool is_missing;
    bool kills_the_process; /* as it opens */
    bool copies_weights;
    bool refuses_q8;
    uint64_t fingerprint;
    bool is_slow; /* by its own account */
    fault fault;
    bool faults_in_probes;
    size_t n_good_finishes; /* outside probes, before the fault begins */

    size_t n_opens, n_closes, n_probe_finishes;
    _Atomic size_t n_finishes;
    uint64_t loaded_bytes;
} fake_device;

extern fake_device fakes[JN_N_DEVICES];

#endif
