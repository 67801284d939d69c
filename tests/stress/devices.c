/* The routes on which a device has the work. One that fails hands over to the CPU, so a step asks
 * only that the logits are near the CPU's. */
#include "stress/trip.h"

#include "base/error.h"

#include <math.h>
#include <string.h>

enum { N_PROMPT = 9 };

static const double MOST_ERROR = 0.1;

static junco_status open_on(trip *t, const char *devices)
{
    static const char *const folders[] = {FAKE_NNAPI_FOLDER};
    junco_engine_options options;
    junco_engine_options_init(&options, sizeof options);
    options.n_threads = 1;
    options.memory_bytes = JUNCO_MEMORY_UNLIMITED;
    options.flags = JUNCO_ENGINE_AWAIT_NPU;
    options.devices = devices;
    options.library_folders = folders;
    options.n_library_folders = 1;
    options.cache_folder = t->at->cache;
    options.npu_chunk_tokens = 4;
    trip_close(t);
    JN_TRY(junco_engine_open(&t->engine, t->at->model, &options, &t->error));
    return junco_conversation_create(&t->conversation, t->engine, NULL, &t->error);
}

static junco_status open_on_cpu(trip *t)
{
    return open_on(t, "cpu");
}

static junco_status open_on_gpu(trip *t)
{
    return open_on(t, "gpu");
}

static junco_status open_on_npu(trip *t)
{
    return open_on(t, "nnapi");
}

static junco_status run(trip *t)
{
    static const junco_token prompt[N_PROMPT] = {20, 57, 94, 131, 168, 205, 42, 79, 116};
    JN_TRY(junco_conversation_reset(t->conversation, &t->error));
    JN_TRY(junco_conversation_prefill(t->conversation, prompt, N_PROMPT, NULL, &t->error));
    return junco_conversation_decode(t->conversation, 50, &t->error);
}

static junco_status run_and_keep(trip *t)
{
    JN_TRY(run(t));
    memcpy(t->logits, junco_conversation_logits(t->conversation), sizeof t->logits);
    return JUNCO_OK;
}

static junco_status run_and_compare(trip *t)
{
    JN_TRY(run(t));
    const float *logits = junco_conversation_logits(t->conversation);
    double difference = 0;
    double size = 0;
    for (size_t i = 0; i < JN_COUNT(t->logits); i++) {
        difference += pow(logits[i] - t->logits[i], 2);
        size += pow(t->logits[i], 2);
    }
    return sqrt(difference / size) < MOST_ERROR
               ? JUNCO_OK
               : jn_fail(&t->error, JUNCO_ERR_ARGUMENT, "the logits are not the CPU's");
}

/* The second opening finds what the first has left in the cache. */
/* clang-format off */
const route ON_GPU = {"gpu", {.architecture = "qwen35", .is_small = true, .head_size = 8}, {
    STEP(open_on_cpu), STEP(run_and_keep), STEP(open_on_gpu), STEP(run_and_compare),
    STEP(open_on_gpu), STEP(run_and_compare)}};

const route ON_NPU = {"npu", {.architecture = "llama", .is_small = true}, {
    STEP(open_on_cpu), STEP(run_and_keep), STEP(open_on_npu), STEP(run_and_compare),
    STEP(open_on_npu), STEP(run_and_compare)}};
/* clang-format on */
