/* An engine's memory, speed and heat: asking about them, and changing them while it runs. */
#include "chat/engine.h"

#include "base/error.h"
#include "chat/options.h"
#include "platform/memory.h"

#include <inttypes.h>

enum { SHORT_TEXT_BYTES = 32 << 10 }; /* which the allowance for the program has room for */

junco_status jn_engine_lexicon(junco_engine *engine, const jn_lexicon **out, junco_error *error)
{
    jn_lexicon *known = atomic_load(&engine->lexicon);
    if (!known) {
        const jn_bundle *b = &engine->bundle;
        uint64_t claimed = 0;
        JN_TRY(
            jn_runtime_claim(engine->runtime, &claimed, jn_lexicon_bytes(b->info.n_vocab), error));
        jn_lexicon *made = jn_lexicon_create(b->tokenizer, &b->markers, b->info.n_vocab);
        if (made && atomic_compare_exchange_strong(&engine->lexicon, &known, made)) {
            known = made;
        } else { /* or another thread was first */
            jn_lexicon_destroy(made);
            jn_runtime_yield(engine->runtime, &claimed, 0);
        }
    }
    *out = known;
    return known ? JUNCO_OK : jn_fail_memory(error, "the index of the vocabulary");
}

junco_status jn_engine_claim_text(const junco_engine *engine, uint64_t size, uint64_t *claimed,
                                  junco_error *error)
{
    const uint64_t bytes = JN_ENCODING_BYTES_PER_BYTE * size;
    if (engine->runtime && size > SHORT_TEXT_BYTES &&
        jn_runtime_claim(engine->runtime, claimed, bytes, NULL) != JUNCO_OK) {
        return jn_fail(error, JUNCO_ERR_MEMORY,
                       "tokenizing the text needs at least %" PRIu64 " MiB beside the model, which "
                       "the budget cannot spare; shorten the text, or raise the budget",
                       bytes >> 20);
    }
    return JUNCO_OK;
}

junco_status junco_engine_measure(junco_engine *engine, junco_machine_limits *limits,
                                  size_t struct_size, junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(limits, error);
    JN_TRY(jn_engine_require_model(engine, error));
    junco_machine_limits measured;
    JN_TRY(jn_runtime_measure(engine->runtime, &measured, error));
    jn_struct_give(limits, struct_size, &measured, sizeof measured);
    return JUNCO_OK;
}

junco_status junco_engine_memory(junco_engine *engine, junco_memory_usage *usage,
                                 size_t struct_size, junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(usage, error);
    junco_memory_usage now;
    JN_TRY(jn_memory_read(&now, error));
    uint64_t peak = atomic_load(&engine->peak_anon_bytes);
    while (peak < now.anon_bytes &&
           !atomic_compare_exchange_weak(&engine->peak_anon_bytes, &peak, now.anon_bytes)) {
    }
    now.peak_anon_bytes = peak > now.anon_bytes ? peak : now.anon_bytes;
    jn_struct_give(usage, struct_size, &now, sizeof now);
    return JUNCO_OK;
}

void jn_engine_sample_memory(junco_engine *engine)
{
    junco_memory_usage usage;
    (void)junco_engine_memory(engine, &usage, sizeof usage, NULL);
}

junco_status junco_engine_set_memory(junco_engine *engine, uint64_t memory_bytes,
                                     junco_error *error)
{
    JN_REQUIRE(engine, error);
    if (engine->litertlm) {
        return jn_lm_check_budget(memory_bytes, error);
    }
    JN_TRY(jn_engine_require_model(engine, error));
    if (jn_runtime_set_memory(engine->runtime, memory_bytes, NULL) == JUNCO_OK &&
        !jn_runtime_streams(engine->runtime)) {
        return JUNCO_OK;
    }
    jn_encoders_release(engine->encoders, UINT32_MAX);
    return jn_runtime_set_memory(engine->runtime, memory_bytes, error);
}

junco_status junco_engine_preload(junco_engine *engine, double *progress, junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(progress, error);
    if (engine->litertlm) {
        JN_TRY(jn_lm_model_load(engine->litertlm, error));
        *progress = 1;
        return JUNCO_OK;
    }
    JN_TRY(jn_engine_require_model(engine, error));
    return jn_runtime_preload(engine->runtime, progress, error);
}

junco_status junco_engine_weights(junco_engine *engine, junco_weight_stats *stats,
                                  size_t struct_size, junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(stats, error);
    JN_TRY(jn_engine_require_model(engine, error));
    junco_weight_stats now = jn_runtime_weights(engine->runtime);
    now.first_layer_seconds -= now.first_layer_seconds > 0 ? engine->open_time : 0;
    jn_struct_give(stats, struct_size, &now, sizeof now);
    return JUNCO_OK;
}

void junco_engine_set_sustained(junco_engine *engine, bool is_sustained)
{
    if (engine && engine->runtime) {
        jn_runtime_set_sustained(engine->runtime, is_sustained);
    }
}

junco_status junco_engine_heat(junco_engine *engine, junco_heat *heat, size_t struct_size,
                               junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(heat, error);
    JN_TRY(jn_engine_require_model(engine, error));
    const junco_heat now = jn_runtime_heat(engine->runtime);
    jn_struct_give(heat, struct_size, &now, sizeof now);
    return JUNCO_OK;
}
