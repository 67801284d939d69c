#include "chat/litertlm/library.h"

#include "base/array.h"
#include "base/error.h"
#include "platform/library.h"

#include <string.h>

/* The silent level would also empty many error messages. */
enum { LOG_ONLY_FATAL = 5, TFLITE_SILENT = 4, SAMPLER_TOP_P = 2 };

#define FUNCTION(name) {"litert_lm_" #name, offsetof(jn_lm_library, name)}

static const struct {
    const char *name;
    size_t offset;
} functions[] = {
    FUNCTION(get_last_error_message),
    FUNCTION(set_min_log_level),
    FUNCTION(engine_settings_create),
    FUNCTION(engine_settings_create_from_raw_file_descriptor),
    FUNCTION(engine_settings_set_max_num_tokens),
    FUNCTION(engine_settings_set_num_threads),
    FUNCTION(engine_settings_set_audio_num_threads),
    FUNCTION(engine_settings_set_cache_dir),
    FUNCTION(engine_settings_set_litert_dispatch_lib_dir),
    FUNCTION(engine_settings_set_activation_data_type),
    FUNCTION(engine_settings_enable_benchmark),
    FUNCTION(engine_settings_delete),
    FUNCTION(engine_create),
    FUNCTION(engine_delete),
    FUNCTION(sampler_params_create),
    FUNCTION(sampler_params_set_top_k),
    FUNCTION(sampler_params_set_top_p),
    FUNCTION(sampler_params_set_temperature),
    FUNCTION(sampler_params_set_seed),
    FUNCTION(sampler_params_delete),
    FUNCTION(session_config_create),
    FUNCTION(session_config_set_sampler_params),
    FUNCTION(session_config_set_max_output_tokens),
    FUNCTION(session_config_delete),
    FUNCTION(thinking_config_create),
    FUNCTION(thinking_config_set_enable_thinking),
    FUNCTION(thinking_config_delete),
    FUNCTION(conversation_config_create),
    FUNCTION(conversation_config_set_session_config),
    FUNCTION(conversation_config_set_thinking_config),
    FUNCTION(conversation_config_set_messages),
    FUNCTION(conversation_config_delete),
    FUNCTION(repetition_penalty_config_create),
    FUNCTION(repetition_penalty_config_set_repetition_penalty),
    FUNCTION(repetition_penalty_config_set_presence_penalty),
    FUNCTION(repetition_penalty_config_set_frequency_penalty),
    FUNCTION(repetition_penalty_config_delete),
    FUNCTION(conversation_optional_args_create),
    FUNCTION(conversation_optional_args_set_repetition_penalty_config),
    FUNCTION(conversation_optional_args_set_max_output_tokens),
    FUNCTION(conversation_optional_args_delete),
    FUNCTION(conversation_create),
    FUNCTION(conversation_send_message),
    FUNCTION(conversation_get_token_count),
    FUNCTION(conversation_send_message_stream),
    FUNCTION(conversation_cancel_process),
    FUNCTION(conversation_delete),
    FUNCTION(json_response_delete),
    FUNCTION(stream_chunk_get_text),
    FUNCTION(stream_chunk_get_error),
    FUNCTION(stream_chunk_is_final),
    FUNCTION(conversation_get_benchmark_info),
    FUNCTION(benchmark_info_get_num_prefill_turns),
    FUNCTION(benchmark_info_get_num_decode_turns),
    FUNCTION(benchmark_info_get_prefill_token_count_at),
    FUNCTION(benchmark_info_get_decode_token_count_at),
    FUNCTION(benchmark_info_get_prefill_tokens_per_sec_at),
    FUNCTION(benchmark_info_delete),
};

static bool has(const char *path, const char *name)
{
    jn_lm_function function = NULL;
    return jn_library_find(path, name, (void *)&function);
}

static junco_status find_abi(jn_lm_library *library, const char *path, junco_error *error)
{
    static const char wanted[] = "junco binds release 0.18 and C API 1.0; use one of those";
    int (*get_version)(int *major, int *minor, int *patch) = NULL;
    library->returns_status =
        jn_library_find(path, "litert_lm_get_api_version", (void *)&get_version);
    if (library->returns_status) {
        int version[3] = {0};
        (void)get_version(&version[0], &version[1], &version[2]);
        return version[0] == 1 && version[1] == 0
                   ? JUNCO_OK
                   : jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                             "'%s' has LiteRT-LM's C API %d.%d, and %s", path, version[0],
                             version[1], wanted);
    }
    /* Releases have no number to ask for, but only 0.18 has this. */
    return has(path, "litert_lm_get_last_error_code")
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_UNSUPPORTED, "'%s' is a LiteRT-LM before 0.18, and %s",
                         path, wanted);
}

/* TFLite has a logger of its own, which only release 0.18 lets one reach. */
static void silence(const jn_lm_library *library, const char *path)
{
    static const char name[] =
        "_ZN6tflite16logging_internal13MinimalLogger21SetMinimumLogSeverityENS_11LogSeverityE";
    int (*set_severity)(int severity) = NULL;
    library->set_min_log_level(LOG_ONLY_FATAL);
    if (jn_library_find(path, name, (void *)&set_severity)) {
        (void)set_severity(TFLITE_SILENT);
    }
}

junco_status jn_lm_library_open(jn_lm_library *library, const jn_device_options *options,
                                junco_error *error)
{
    char found[JN_LIBRARY_PATH_BYTES];
    const bool is_found = jn_library_locate(options->library_folders, options->n_library_folders,
                                            (const char *const[]){JN_LM_LIBRARY, NULL}, found);
    const char *path = is_found ? found : JN_LM_LIBRARY;
    if (!has(path, "litert_lm_engine_create")) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "a .litertlm model needs Google's LiteRT-LM library, and '%s' %s; give the "
                       "folder litert_lm of the package litert-lm-api as a library folder "
                       "(--lib-dir), or in an app add junco-litertlm",
                       path, is_found ? "does not load as that on this machine" : "was not found");
    }
    JN_TRY(find_abi(library, path, error));
    for (size_t i = 0; i < JN_COUNT(functions); i++) {
        if (!jn_library_find(path, functions[i].name, (char *)library + functions[i].offset)) {
            return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                           "'%s' lacks %s, so it has an ABI that junco does not know; use "
                           "LiteRT-LM 0.18 or its C API 1.0",
                           path, functions[i].name);
        }
    }
    silence(library, path);
    return JUNCO_OK;
}

const char *jn_lm_abi_name(const jn_lm_library *library)
{
    return library->returns_status ? "LiteRT-LM C API 1.0" : "LiteRT-LM 0.18";
}

/* Leaves out the trail of source locations, each "ERROR: [file:line]" after a box-drawing mark. */
static void tidy(char *out, size_t capacity, const char *message)
{
    static const char location[] = "ERROR: [";
    static const char mark[] = "\xE2\x94\x94";
    size_t size = 0;
    for (const char *at = message; *at && size + 1 < capacity; at++) {
        const bool is_space = *at == ' ' || *at == '\n';
        if (strncmp(at, location, sizeof location - 1) == 0 && strchr(at, ']')) {
            at = strchr(at, ']');
        } else if (strncmp(at, mark, sizeof mark - 1) == 0) {
            at += sizeof mark - 2;
        } else if (!is_space || (size > 0 && out[size - 1] != ' ')) {
            out[size++] = (char)(is_space ? ' ' : *at);
        }
    }
    while (size > 0 && strchr(" .:", out[size - 1])) {
        size--;
    }
    out[size] = '\0';
}

junco_status jn_lm_fail(const jn_lm_library *library, const char *action, const char *message,
                        junco_error *error)
{
    static const struct {
        const char *words;
        junco_status status;
        const char *remedy;
    } kinds[] = {
        {"too long", JUNCO_ERR_CONTEXT_FULL, "shorten it, or start a new conversation"},
        {"Max number of tokens", JUNCO_ERR_CONTEXT_FULL, "start a new conversation"},
        {"context window", JUNCO_ERR_CONTEXT_FULL, "shorten it, or start a new conversation"},
        {"template", JUNCO_ERR_TEMPLATE, "change the messages, or repack the file's template"},
        {"RESOURCE_EXHAUSTED", JUNCO_ERR_MEMORY, "free some memory and try again"},
        {"than expected", JUNCO_ERR_ARGUMENT, "take the model's markers of media out of the text"},
        {"", JUNCO_ERR_UNSUPPORTED, "check that this library and device can run the file"},
    };
    message = message ? message : library->get_last_error_message();
    char cause[256];
    tidy(cause, sizeof cause, message ? message : "");
    size_t i = 0;
    while (!strstr(cause, kinds[i].words)) {
        i++;
    }
    return jn_fail(error, kinds[i].status, "LiteRT-LM could not %s (%s); %s", action,
                   *cause ? cause : "it gives no reason", kinds[i].remedy);
}

void *jn_lm_make(const jn_lm_library *library, jn_lm_function function)
{
    void *out = NULL;
    if (!library->returns_status) {
        return ((void *(*)(void))function)();
    }
    return ((int (*)(void **))function)(&out) == 0 ? out : NULL;
}

/* A function of those parameters whose result is a `type`, which it leaves in `out`. */
#define LIST(...) __VA_ARGS__
#define CALL(library, function, type, out, parameters, ...)                                        \
    ((library)->returns_status                                                                     \
         ? (void)((int (*)(LIST parameters, type *))(function))(__VA_ARGS__, &(out))               \
         : (void)((out) = ((type(*) parameters)(function))(__VA_ARGS__)))

typedef const char *string;

void *jn_lm_get(const jn_lm_library *library, jn_lm_function function, void *object)
{
    void *out = NULL;
    CALL(library, function, void *, out, (void *), object);
    return out;
}

void *jn_lm_make_settings(const jn_lm_library *library, const char *path, int fd,
                          const char *const backends[3])
{
    void *out = NULL;
    if (path) {
        CALL(library, library->engine_settings_create, void *, out,
             (string, string, string, string), path, backends[0], backends[1], backends[2]);
    } else {
        CALL(library, library->engine_settings_create_from_raw_file_descriptor, void *, out,
             (int, string, string, string), fd, backends[0], backends[1], backends[2]);
    }
    return out;
}

/* The other kinds of sampler fail on the CPU. With a top-k of 1 this one is greedy. */
void *jn_lm_make_sampler(const jn_lm_library *library)
{
    void *out = NULL;
    CALL(library, library->sampler_params_create, void *, out, (int), SAMPLER_TOP_P);
    return out;
}

void *jn_lm_make_conversation(const jn_lm_library *library, void *engine, void *config)
{
    void *out = NULL;
    CALL(library, library->conversation_create, void *, out, (void *, void *), engine, config);
    return out;
}

void *jn_lm_send(const jn_lm_library *library, void *conversation, const char *json)
{
    void *out = NULL;
    CALL(library, library->conversation_send_message, void *, out, (void *, string, string, void *),
         conversation, json, NULL, NULL);
    return out;
}

bool jn_lm_is_final(const jn_lm_library *library, void *chunk)
{
    bool out = true;
    CALL(library, library->stream_chunk_is_final, bool, out, (void *), chunk);
    return out;
}

/* Counts and indices are int in the first ABI, and size_t in the second. */
static size_t count_of(const jn_lm_library *library, jn_lm_function function, void *of)
{
    size_t out = 0;
    if (library->returns_status) {
        return ((int (*)(void *, size_t *))function)(of, &out) == 0 ? out : 0;
    }
    const int count = ((int (*)(void *))function)(of);
    return count > 0 ? (size_t)count : 0;
}

static size_t count_at(const jn_lm_library *library, jn_lm_function function, void *of,
                       size_t index)
{
    size_t out = 0;
    if (library->returns_status) {
        return ((int (*)(void *, size_t, size_t *))function)(of, index, &out) == 0 ? out : 0;
    }
    const int count = ((int (*)(void *, int))function)(of, (int)index);
    return count > 0 ? (size_t)count : 0;
}

static double rate_at(const jn_lm_library *library, jn_lm_function function, void *of, size_t index)
{
    double out = 0;
    if (library->returns_status) {
        return ((int (*)(void *, size_t, double *))function)(of, index, &out) == 0 ? out : 0;
    }
    return ((double (*)(void *, int))function)(of, (int)index);
}

jn_lm_totals jn_lm_count(const jn_lm_library *library, void *conversation)
{
    const jn_lm_library *l = library;
    jn_lm_totals totals = {.n_held_tokens =
                               count_of(l, l->conversation_get_token_count, conversation)};
    void *info = jn_lm_get(l, l->conversation_get_benchmark_info, conversation);
    if (!info) {
        return totals;
    }
    for (size_t i = count_of(l, l->benchmark_info_get_num_prefill_turns, info); i-- > 0;) {
        const size_t n = count_at(l, l->benchmark_info_get_prefill_token_count_at, info, i);
        const double rate = rate_at(l, l->benchmark_info_get_prefill_tokens_per_sec_at, info, i);
        totals.n_prefilled_tokens += n;
        totals.prefill_seconds += rate > 0 ? (double)n / rate : 0;
    }
    for (size_t i = count_of(l, l->benchmark_info_get_num_decode_turns, info); i-- > 0;) {
        totals.n_decoded_tokens +=
            count_at(l, l->benchmark_info_get_decode_token_count_at, info, i);
    }
    l->benchmark_info_delete(info);
    return totals;
}
