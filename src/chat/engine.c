#include "chat/engine.h"

#include "base/error.h"
#include "chat/options.h"
#include "chat/plan.h"
#include "platform/clock.h"
#include "runtime/sequence.h"

#include <stdlib.h>

enum { PROGRAM_BYTES = 12 << 20 }; /* code, stacks and the C library */

const char *junco_version(void)
{
    return JN_VERSION;
}

void junco_free(void *memory)
{
    free(memory);
}

static junco_status start_runtime(junco_engine *engine, const junco_engine_options *o,
                                  junco_error *error)
{
    const jn_bundle *b = &engine->bundle;
    const jn_read_options reads = {o->flags & JUNCO_ENGINE_NO_DIRECT_IO, o->max_read_bytes_per_s};
    JN_TRY(jn_runtime_create(&engine->runtime, o->n_threads, o->cpu_tier, error));
    JN_TRY(jn_runtime_adopt(engine->runtime, b->model, reads,
                            PROGRAM_BYTES + jn_tokenizer_describe(b->tokenizer)->index_bytes,
                            error));
    JN_TRY(jn_runtime_place(engine->runtime, o, error));
    JN_TRY(jn_encoders_create(&engine->encoders, engine->runtime, b->model, error));
    jn_runtime_set_sustained(engine->runtime, o->flags & JUNCO_ENGINE_SUSTAINED);
    engine->info.cpu_tier = jn_runtime_tier(engine->runtime);
    engine->info.n_threads = jn_runtime_n_threads(engine->runtime);
    const junco_status status = jn_runtime_set_memory(engine->runtime, o->memory_bytes, error);
    if (status != JUNCO_OK &&
        o->memory_bytes) { /* what a conversation needs is the useful figure */
        JN_TRY(jn_plan_check(engine, o->memory_bytes, NULL, error));
    }
    return status;
}

junco_status jn_engine_options_take(junco_engine_options *out, const junco_engine_options *given,
                                    junco_error *error)
{
    junco_engine_options_init(out, sizeof *out);
    JN_TRY(jn_options_take(out, sizeof *out, given, "junco_engine_options", error));
    return jn_flags_check(out->flags, 2 * JUNCO_ENGINE_AWAIT_NPU - 1, error);
}

static junco_status load(junco_engine *engine, jn_source from, const junco_engine_options *given,
                         junco_error *error)
{
    static _Atomic uint64_t n_opened;
    engine->open_time = jn_clock_seconds();
    engine->serial = n_opened++;
    junco_engine_options options;
    JN_TRY(jn_engine_options_take(&options, given, error));
    engine->log = options.log;
    engine->log_user = options.log_user;
    jn_copy_text(engine->devices, sizeof engine->devices,
                 options.devices && *options.devices ? options.devices : "cpu");
    const bool with_model = !(options.flags & JUNCO_ENGINE_TOKENIZER_ONLY);

    JN_TRY(jn_bundle_open(&engine->bundle, from, error));
    JN_TRY(jn_bundle_load(&engine->bundle, with_model, error));
    engine->info = (junco_engine_info){.device = engine->devices, .cpu_tier = ""};
    if (engine->bundle.litertlm) {
        JN_TRY(jn_lm_model_open(&engine->litertlm, engine->bundle.litertlm, from, &options, error));
        engine->info.n_threads = engine->litertlm->n_threads;
    } else if (with_model) {
        JN_TRY(start_runtime(engine, &options, error));
    }
    jn_engine_sample_memory(engine);
    engine->info.load_seconds = jn_clock_seconds() - engine->open_time;
    return JUNCO_OK;
}

static junco_status open_engine(junco_engine **out, jn_source from,
                                const junco_engine_options *options, junco_error *error)
{
    junco_engine *engine = calloc(1, sizeof *engine);
    if (!engine) {
        return jn_fail_memory(error, "the engine");
    }
    atomic_init(&engine->n_users, 1);
    const junco_status status = load(engine, from, options, error);
    if (status != JUNCO_OK) {
        junco_engine_close(engine);
        return status;
    }
    *out = engine;
    return JUNCO_OK;
}

junco_status junco_engine_open(junco_engine **out, const char *path,
                               const junco_engine_options *options, junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    JN_REQUIRE(path, error);
    return open_engine(out, (jn_source){.path = path}, options, error);
}

junco_status junco_engine_open_fd(junco_engine **out, int fd, uint64_t offset, uint64_t length,
                                  const junco_engine_options *options, junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    return open_engine(out, (jn_source){.fd = fd, .offset = offset, .length = length}, options,
                       error);
}

junco_status junco_engine_open_memory(junco_engine **out, const void *data, size_t size,
                                      const junco_engine_options *options, junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    JN_REQUIRE(data, error);
    return open_engine(out, (jn_source){.data = data, .length = size}, options, error);
}

void junco_engine_close(junco_engine *engine)
{
    if (engine && atomic_fetch_sub(&engine->n_users, 1) == 1) {
        jn_lm_model_close(engine->litertlm);
        jn_encoders_destroy(engine->encoders);
        jn_runtime_destroy(engine->runtime);
        jn_lexicon_destroy(atomic_load(&engine->lexicon));
        jn_bundle_free(&engine->bundle);
        free(engine);
    }
}

static junco_status attach(junco_engine *engine, jn_source from, junco_error *error)
{
    jn_gguf *mmproj = NULL;
    if (engine->litertlm) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "a .litertlm file holds its own encoders; give it no mmproj");
    }
    JN_TRY(jn_engine_require_model(engine, error));
    JN_TRY(jn_encoders_require_support(engine->encoders, error));
    JN_TRY(jn_gguf_open_source(&mmproj, from, error));
    return jn_encoders_attach(engine->encoders, mmproj, error);
}

junco_status junco_engine_attach_mmproj(junco_engine *engine, const char *path, junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(path, error);
    return attach(engine, (jn_source){.path = path}, error);
}

junco_status junco_engine_attach_mmproj_fd(junco_engine *engine, int fd, uint64_t offset,
                                           uint64_t length, junco_error *error)
{
    JN_REQUIRE(engine, error);
    return attach(engine, (jn_source){.fd = fd, .offset = offset, .length = length}, error);
}

junco_status junco_engine_attach_mmproj_memory(junco_engine *engine, const void *data, size_t size,
                                               junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(data, error);
    return attach(engine, (jn_source){.data = data, .length = size}, error);
}

uint32_t junco_engine_encoders(junco_engine *engine)
{
    if (engine && engine->litertlm) {
        return engine->bundle.info.encoders;
    }
    return engine && engine->encoders ? jn_encoders_list(engine->encoders, false) : 0;
}

uint32_t junco_engine_loaded_encoders(junco_engine *engine)
{
    if (engine && engine->litertlm) {
        return engine->litertlm->loaded_encoders;
    }
    return engine && engine->encoders ? jn_encoders_list(engine->encoders, true) : 0;
}

void junco_engine_release_encoders(junco_engine *engine, uint32_t encoders)
{
    if (engine && engine->encoders) {
        jn_encoders_release(engine->encoders, encoders);
    }
}

const junco_model_info *junco_engine_model(const junco_engine *engine)
{
    return engine ? &engine->bundle.info : NULL;
}

const junco_engine_info *junco_engine_describe(const junco_engine *engine)
{
    return engine ? &engine->info : NULL;
}

junco_status jn_engine_require_model(const junco_engine *engine, junco_error *error)
{
    if (engine->litertlm) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "a .litertlm model only answers messages: through LiteRT-LM there are no "
                       "tokens, logits, buffers, plans or measurements; use a GGUF file of the "
                       "model for this");
    }
    return engine->runtime ? JUNCO_OK
                           : jn_fail(error, JUNCO_ERR_ARGUMENT,
                                     "the engine has only a tokenizer; open it without "
                                     "JUNCO_ENGINE_TOKENIZER_ONLY");
}

junco_status junco_engine_tokenize(const junco_engine *engine, const char *text, size_t size,
                                   uint32_t flags, junco_token **tokens, size_t *n_tokens,
                                   junco_error *error)
{
    JN_REQUIRE(tokens, error);
    JN_REQUIRE(n_tokens, error);
    *tokens = NULL;
    *n_tokens = 0;
    JN_REQUIRE(engine, error);
    JN_TRY(engine->litertlm ? jn_engine_require_model(engine, error) : JUNCO_OK);
    text = size ? text : "";
    JN_REQUIRE(text, error);
    JN_TRY(jn_flags_check(flags, JUNCO_TOKENIZE_SPECIAL | JUNCO_TOKENIZE_BOS, error));
    const junco_token bos = engine->bundle.info.bos_token;
    const bool adds_bos = (flags & JUNCO_TOKENIZE_BOS) && bos != JN_NO_TOKEN;
    uint64_t claimed = 0;
    JN_TRY(size <= JUNCO_MAX_TEXT_BYTES ? jn_engine_claim_text(engine, size, &claimed, error)
                                        : JUNCO_OK);
    jn_tokens out = {0};
    const junco_status status =
        jn_tokens_append(&out, &bos, adds_bos)
            ? jn_tokenizer_encode(engine->bundle.tokenizer, (jn_marked){text, NULL, size},
                                  flags & JUNCO_TOKENIZE_SPECIAL, &out, error)
            : jn_fail_memory(error, "the text's tokens");
    jn_runtime_yield(engine->runtime, &claimed, 0);
    if (status != JUNCO_OK) {
        free(out.items);
        return status;
    }
    if (adds_bos && out.count > 1 && out.items[1] == bos) {
        memmove(out.items, out.items + 1, --out.count * sizeof bos);
    }
    *tokens = out.items;
    *n_tokens = out.count;
    return JUNCO_OK;
}

junco_status junco_engine_detokenize(const junco_engine *engine, const junco_token *tokens,
                                     size_t n_tokens, char **text, size_t *size, junco_error *error)
{
    JN_REQUIRE(text, error);
    JN_REQUIRE(size, error);
    *text = NULL;
    *size = 0;
    JN_REQUIRE(engine, error);
    JN_TRY(engine->litertlm ? jn_engine_require_model(engine, error) : JUNCO_OK);
    if (n_tokens > 0) {
        JN_REQUIRE(tokens, error);
    }
    JN_TRY(jn_check_ids(tokens, n_tokens, engine->bundle.info.n_vocab, error));
    jn_bytes out = {0};
    bool ok = jn_bytes_append(&out, "", 0);
    for (size_t i = 0; ok && i < n_tokens; i++) {
        ok = jn_tokenizer_decode(engine->bundle.tokenizer, tokens[i], &out);
    }
    if (!ok) {
        free(out.items);
        return jn_fail_memory(error, "the tokens' text");
    }
    *text = out.items;
    *size = out.count;
    return JUNCO_OK;
}
