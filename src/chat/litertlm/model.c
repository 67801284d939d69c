#include "chat/litertlm/model.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/sizes.h"
#include "platform/cpu.h"
#include "runtime/accelerators.h"
#include "runtime/verdicts.h"

#include <stdlib.h>

enum {
    UNSTATED_CONTEXT_TOKENS = 4096, /* the library's own default */
    DEFAULT_CONTEXT_TOKENS = 8192,
    ACTIVATIONS_F32 = 0,
};

static junco_status refuse(const char *what, junco_error *error)
{
    return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                   "LiteRT-LM, which runs .litertlm models, has no %s; do without that, or use a "
                   "GGUF file of the model",
                   what);
}

junco_status jn_lm_check_budget(uint64_t memory_bytes, junco_error *error)
{
    return memory_bytes == 0 || memory_bytes == JUNCO_MEMORY_UNLIMITED
               ? JUNCO_OK
               : refuse("memory budget", error);
}

static junco_status check_options(const jn_litertlm *file, jn_source from,
                                  const junco_engine_options *o, junco_error *error)
{
    if (from.data || file->size_bytes != file->file.size_bytes) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "LiteRT-LM opens only a whole file, not memory or a part of one such as an "
                       "asset; copy the .litertlm model to a file of its own");
    }
    if (o->n_threads > JUNCO_MAX_THREADS) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "%zu threads are too many; give at most %d",
                       o->n_threads, JUNCO_MAX_THREADS);
    }
    JN_TRY(jn_lm_check_budget(o->memory_bytes, error));
    const char *lacking = o->flags & JUNCO_ENGINE_TOKENIZER_ONLY ? "tokenizer apart from its model"
                          : o->flags & JUNCO_ENGINE_SUSTAINED    ? "sustained mode"
                          : o->max_read_bytes_per_s              ? "streaming of weights"
                          : o->cpu_tier && *o->cpu_tier          ? "kernel tiers to choose from"
                                                                 : NULL;
    return lacking ? refuse(lacking, error) : JUNCO_OK;
}

/* The library tells a path's format by its name, and a descriptor's by its contents. */
static bool has_extension(const char *path)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && strcmp(dot, ".litertlm") == 0;
}

junco_status jn_lm_model_open(jn_lm_model **out, const jn_litertlm *file, jn_source from,
                              const junco_engine_options *options, junco_error *error)
{
    JN_TRY(check_options(file, from, options, error));
    jn_lm_model *m = *out = calloc(1, sizeof *m);
    if (!m) {
        return jn_fail_memory(error, "the engine");
    }
    m->lock = jn_lock_create();
    m->report.lock = jn_lock_create();
    char *path =
        has_extension(from.path) ? jn_arena_alloc(&m->arena, strlen(from.path) + 1, 1) : NULL;
    if (!m->lock || !m->report.lock || m->arena.failed) {
        return jn_fail_memory(error, "the engine");
    }
    m->path = path ? memcpy(path, from.path, strlen(from.path) + 1) : NULL;
    jn_cores cores;
    jn_cores_find(&cores);
    m->n_threads = options->n_threads ? options->n_threads : cores.n_threads;
    m->forgives_crashes = options->flags & JUNCO_ENGINE_RESET_VERDICTS;
    m->devices.file = file;
    m->devices.is_strict = options->flags & JUNCO_ENGINE_STRICT;
    JN_TRY(jn_lm_read_chains(&m->devices, options, error));
    JN_TRY(jn_device_options_take(&m->devices.options, options, &m->arena, error));
    JN_TRY(jn_lm_library_open(&m->library, &m->devices.options, error));
    m->report.library_name = jn_lm_abi_name(&m->library);
    return JUNCO_OK;
}

static void unload(jn_lm_model *m)
{
    if (m->engine) {
        m->library.engine_delete(m->engine);
        m->engine = NULL;
        m->loaded_encoders = 0;
    }
}

void jn_lm_model_close(jn_lm_model *model)
{
    if (model) {
        unload(model);
        jn_lock_destroy(model->lock);
        jn_lock_destroy(model->report.lock);
        jn_arena_free(&model->arena);
        free(model);
    }
}

/* ---- Loading ---- */

/* The back end to ask for, or JN_N_BACKENDS to leave the modality out. */
static jn_backend backend_of(const jn_lm_model *m, jn_modality modality)
{
    const jn_lm_choice *c = &m->devices.choices[modality];
    return m->devices.file->graphs[modality] &&
                   jn_lm_check_choice(&m->devices, modality, NULL) == JUNCO_OK
               ? c->backends[c->at]
               : JN_N_BACKENDS;
}

static bool is_accelerated(const jn_lm_model *m, jn_modality modality)
{
    return backend_of(m, modality) == JN_BACKEND_GPU || backend_of(m, modality) == JN_BACKEND_NPU;
}

/* Left to itself, the library writes a second copy of the weights beside the model. */
static void set_cache(const jn_lm_model *m, void *settings)
{
    char folder[JN_PATH_BYTES];
    const char *ours = m->devices.options.cache_folder;
    const bool has_folder =
        ours && jn_path_join(folder, ours, "litertlm") && jn_folder_make(folder);
    m->library.engine_settings_set_cache_dir(settings, has_folder ? folder : ":memory");
}

static junco_status create_engine(jn_lm_model *m, junco_error *error)
{
    const jn_lm_library *l = &m->library;
    const char *backends[JN_N_MODALITIES];
    bool uses_gpu = false;
    bool uses_npu = false;
    for (jn_modality i = JN_MODALITY_TEXT; i < JN_N_MODALITIES; i++) {
        const jn_backend backend = backend_of(m, i);
        backends[i] = backend < JN_N_BACKENDS ? jn_backend_names[backend] : NULL;
        uses_gpu |= backend == JN_BACKEND_GPU;
        uses_npu |= backend == JN_BACKEND_NPU;
    }
    jn_file given = {0}; /* the library closes it */
    JN_TRY(m->path ? JUNCO_OK : jn_file_open_fd(&given, m->devices.file->file.fd, error));
    void *settings = jn_lm_make_settings(l, m->path, given.fd, backends);
    if (!settings) {
        return jn_lm_fail(l, "open the model", NULL, error);
    }
    l->engine_settings_set_max_num_tokens(settings, (int)m->context_tokens);
    if (backend_of(m, JN_MODALITY_TEXT) == JN_BACKEND_CPU) {
        l->engine_settings_set_num_threads(settings, (int)m->n_threads);
    }
    if (backend_of(m, JN_MODALITY_AUDIO) == JN_BACKEND_CPU) {
        l->engine_settings_set_audio_num_threads(settings, (int)m->n_threads);
    }
    if (uses_gpu && !m->devices.options.allows_fp16) {
        l->engine_settings_set_activation_data_type(settings, ACTIVATIONS_F32);
    }
    if (uses_npu) {
        l->engine_settings_set_litert_dispatch_lib_dir(settings, m->devices.dispatch_folder);
    }
    set_cache(m, settings);
    l->engine_settings_enable_benchmark(settings); /* which is how it counts tokens */
    m->engine = jn_lm_get(l, l->engine_create, settings);
    const junco_status status = m->engine ? JUNCO_OK : jn_lm_fail(l, "load the model", NULL, error);
    l->engine_settings_delete(settings);
    return status;
}

static junco_status converse(void **out, const jn_lm_model *model, const jn_lm_manner *manner,
                             const char *history, int max_tokens, junco_error *error)
{
    const jn_lm_library *l = &model->library;
    void *sampler = jn_lm_make_sampler(l);
    void *session = jn_lm_make(l, l->session_config_create);
    void *thinking = jn_lm_make(l, l->thinking_config_create);
    void *config = jn_lm_make(l, l->conversation_config_create);
    *out = NULL;
    if (sampler && session && thinking && config) {
        l->sampler_params_set_top_k(sampler, manner->top_k);
        l->sampler_params_set_top_p(sampler, manner->top_p);
        l->sampler_params_set_temperature(sampler, manner->temperature);
        l->sampler_params_set_seed(sampler, manner->seed);
        l->session_config_set_sampler_params(session, sampler);
        l->session_config_set_max_output_tokens(session, max_tokens);
        l->conversation_config_set_session_config(config, session);
        if (manner->thinking != JUNCO_THINKING_DEFAULT) {
            l->thinking_config_set_enable_thinking(thinking, manner->thinking == JUNCO_THINKING_ON);
            l->conversation_config_set_thinking_config(config, thinking);
        }
        if (history) {
            l->conversation_config_set_messages(config, history);
        }
        *out = jn_lm_make_conversation(l, model->engine, config);
    }
    const junco_status status =
        *out ? JUNCO_OK : jn_lm_fail(l, "start a conversation", NULL, error);
    l->conversation_config_delete(config);
    l->thinking_config_delete(thinking);
    l->session_config_delete(session);
    l->sampler_params_delete(sampler);
    return status;
}

junco_status jn_lm_model_converse(void **out, const jn_lm_model *model, const jn_lm_manner *manner,
                                  const char *history, junco_error *error)
{
    return converse(out, model, manner, history, (int)model->context_tokens, error);
}

/* Encoders load with the first conversation, and a device may fail only at its first token. */
static junco_status try_accelerators(jn_lm_model *m, jn_modality *suspect, junco_error *error)
{
    static const char hello[] =
        "{\"role\":\"user\",\"content\":[{\"type\":\"text\",\"text\":\"Hi\"}]}";
    const jn_lm_library *l = &m->library;
    const jn_modality last = *suspect;
    *suspect = JN_MODALITY_TEXT;
    JN_TRY(create_engine(m, error));
    *suspect = last;
    void *conversation = NULL;
    const jn_lm_manner greedy = {.top_k = 1, .top_p = 1, .temperature = 1};
    JN_TRY(converse(&conversation, m, &greedy, NULL, 1, error));
    *suspect = JN_MODALITY_TEXT;
    void *response = jn_lm_send(l, conversation, hello);
    const junco_status status = response ? JUNCO_OK : jn_lm_fail(l, "make a token", NULL, error);
    l->json_response_delete(response);
    l->conversation_delete(conversation);
    return status;
}

/* Tries the present choices, and after a failure says whose fault that may be. A try of an
 * accelerator leaves a marker, so that one which killed the process is skipped at the next start.
 */
static junco_status try_choices(jn_lm_model *m, jn_modality *suspect, junco_error *error)
{
    uint64_t key = jn_hash(JN_HASH_START, &m->devices.file->whole_bytes, sizeof(uint64_t));
    key = jn_hash(key, m->report.library_name, strlen(m->report.library_name));
    jn_modality last = JN_N_MODALITIES;
    for (jn_modality i = JN_MODALITY_TEXT; i < JN_N_MODALITIES; i++) {
        const jn_backend backend = backend_of(m, i);
        key = jn_hash(key, &backend, sizeof backend);
        last = is_accelerated(m, i) ? i : last;
    }
    if (last == JN_N_MODALITIES) {
        *suspect = JN_MODALITY_TEXT;
        return create_engine(m, error);
    }
    *suspect = last;
    const char *folder = m->devices.options.cache_folder;
    const jn_lm_choice *c = &m->devices.choices[last];
    const jn_dossier dossier = {folder && jn_folder_make(folder) ? folder : NULL, c->ids[c->at],
                                key};
    jn_note marker = {0};
    JN_TRY(jn_try_begin(&marker, &dossier, m->forgives_crashes, error));
    const junco_status status = try_accelerators(m, suspect, error);
    if (status != JUNCO_OK) {
        unload(m);
    }
    jn_try_end(&marker);
    *suspect = is_accelerated(m, *suspect) ? *suspect : last;
    return status;
}

static size_t most_tokens(const jn_lm_model *m)
{
    const size_t stated = m->devices.file->settings.context_tokens;
    return stated ? stated : JUNCO_MAX_CONTEXT_TOKENS;
}

static size_t default_tokens(const jn_lm_model *m)
{
    return m->devices.file->settings.context_tokens ? jn_min(most_tokens(m), DEFAULT_CONTEXT_TOKENS)
                                                    : UNSTATED_CONTEXT_TOKENS;
}

static junco_status load(jn_lm_model *m, junco_error *error)
{
    jn_lm_devices *d = &m->devices;
    m->context_tokens = m->context_tokens ? m->context_tokens : default_tokens(m);
    for (jn_modality i = JN_MODALITY_TEXT; i < JN_N_MODALITIES; i++) {
        d->choices[i].at = 0;
        if (d->file->graphs[i]) {
            jn_lm_choose(d, i);
        }
    }
    for (;;) {
        JN_TRY(jn_lm_check_choice(d, JN_MODALITY_TEXT, error));
        jn_modality suspect = JN_MODALITY_TEXT;
        junco_error why;
        const junco_status status = try_choices(m, &suspect, &why);
        if (status == JUNCO_OK) {
            m->loaded_encoders =
                (backend_of(m, JN_MODALITY_VISION) < JN_N_BACKENDS ? JUNCO_ENCODER_VISION : 0) |
                (backend_of(m, JN_MODALITY_AUDIO) < JN_N_BACKENDS ? JUNCO_ENCODER_AUDIO : 0);
            return JUNCO_OK;
        }
        if (!is_accelerated(m, suspect)) {
            return jn_fail(error, status, "%s", why.message);
        }
        jn_lm_pass_over(&d->choices[suspect], why.message);
        jn_lm_choose(d, suspect);
    }
}

junco_status jn_lm_model_load(jn_lm_model *model, junco_error *error)
{
    jn_lock_acquire(model->lock);
    const junco_status status = model->engine ? JUNCO_OK : load(model, error);
    jn_lock_release(model->lock);
    return status;
}

static junco_status join(jn_lm_model *m, size_t n_tokens, junco_error *error)
{
    if (n_tokens > most_tokens(m)) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "this .litertlm file holds a context of at most %zu tokens; ask for no more",
                       most_tokens(m));
    }
    if (n_tokens > m->context_tokens && m->engine && m->n_conversations > 0) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "LiteRT-LM gives all of an engine's conversations one context, now of %zu "
                       "tokens; close the others first, or create the largest first",
                       m->context_tokens);
    }
    if (n_tokens > m->context_tokens) {
        unload(m);
    }
    if (!m->engine) {
        m->context_tokens = jn_max(m->context_tokens, n_tokens ? n_tokens : default_tokens(m));
    }
    m->n_conversations++;
    return JUNCO_OK;
}

junco_status jn_lm_model_join(jn_lm_model *model, size_t context_tokens, junco_error *error)
{
    jn_lock_acquire(model->lock);
    const junco_status status = join(model, context_tokens, error);
    jn_lock_release(model->lock);
    return status;
}

void jn_lm_model_leave(jn_lm_model *model)
{
    jn_lock_acquire(model->lock);
    model->n_conversations--;
    jn_lock_release(model->lock);
}
