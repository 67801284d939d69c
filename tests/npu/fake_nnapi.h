/* A fake libneuralnetworks.so, which computes its results.
 *
 * What NeuralNetworks.h says is refused, it refuses with the same code and a line on stderr. What
 * that leaves undefined, such as freeing a model before its compilation, ends the process, as do a
 * collision of cache tokens and compiling for a device that is no accelerator.
 *
 * Its phone has "fake-cpu", "fake-gpu", an accelerator "fake-dsp" that takes no floats, the
 * accelerator "fake-npu", and "nnapi-reference". When a model is relaxed, "fake-npu" rounds every
 * value to fp16 and saturates at 65504 in silence, and only its sums are f32.
 *
 * JUNCO_FAKE_NNAPI, which is read at each call, changes that with a list such as "wrong,fails=3":
 *
 *     reference-only   "nnapi-reference" is the only device
 *     no-npu           there are no accelerators
 *     lacks=LOGISTIC   or ADD, DEQUANTIZE, FULLY_CONNECTED or MUL is not supported
 *     fp16-only        only relaxed models are supported
 *     fails=N          execution N, counted from 1, fails with OP_FAILED and spoils its outputs
 *     wrong            every output is half as large again as it should be
 *     cached-only      compiling fails with OP_FAILED unless the cache has the model
 *
 * Counting starts again whenever the variable is seen to have changed. */
#ifndef TESTS_NPU_FAKE_NNAPI_H
#define TESTS_NPU_FAKE_NNAPI_H

#include <stdbool.h>
#include <stdint.h>

typedef struct fake_nnapi_record {
    unsigned n_live_objects;
    unsigned n_compiled, n_from_cache, n_executions;
    unsigned n_saturated; /* executions in which a value passed fp16's range */
    int32_t preference;   /* these two are of the last compilation */
    bool is_relaxed;
} fake_nnapi_record;

__attribute__((visibility("default"))) fake_nnapi_record fake_nnapi_read_record(void);

#endif
