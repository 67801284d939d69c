/* Google's LiteRT-LM library, in either of two ABIs that share their names. In that of release
 * 0.18 a function returns its result. In C API 1.0 it returns a status, and stores its result
 * through a last argument. Setters and destructors take the same arguments in both. */
#ifndef JN_CHAT_LITERTLM_LIBRARY_H
#define JN_CHAT_LITERTLM_LIBRARY_H

#include "backends/device.h"

#define JN_LM_LIBRARY "liblitert-lm.so"

/* One whose type depends on the ABI. */
typedef void (*jn_lm_function)(void);

/* Each field has its function's name, less "litert_lm_". */
typedef struct jn_lm_library {
    bool returns_status;
    const char *(*get_last_error_message)(void);
    void (*set_min_log_level)(int level);

    jn_lm_function engine_settings_create, engine_settings_create_from_raw_file_descriptor;
    void (*engine_settings_set_max_num_tokens)(void *settings, int n_tokens);
    void (*engine_settings_set_num_threads)(void *settings, int n_threads);
    void (*engine_settings_set_audio_num_threads)(void *settings, int n_threads);
    void (*engine_settings_set_cache_dir)(void *settings, const char *folder);
    void (*engine_settings_set_litert_dispatch_lib_dir)(void *settings, const char *folder);
    void (*engine_settings_set_activation_data_type)(void *settings, int type);
    void (*engine_settings_enable_benchmark)(void *settings);
    void (*engine_settings_delete)(void *settings);
    jn_lm_function engine_create;
    void (*engine_delete)(void *engine);

    jn_lm_function sampler_params_create;
    void (*sampler_params_set_top_k)(void *sampler, int k);
    void (*sampler_params_set_top_p)(void *sampler, float p);
    void (*sampler_params_set_temperature)(void *sampler, float temperature);
    void (*sampler_params_set_seed)(void *sampler, int seed);
    void (*sampler_params_delete)(void *sampler);
    jn_lm_function session_config_create;
    void (*session_config_set_sampler_params)(void *session, void *sampler);
    void (*session_config_set_max_output_tokens)(void *session, int n_tokens);
    void (*session_config_delete)(void *session);
    jn_lm_function thinking_config_create;
    void (*thinking_config_set_enable_thinking)(void *thinking, bool is_on);
    void (*thinking_config_delete)(void *thinking);
    jn_lm_function conversation_config_create;
    void (*conversation_config_set_session_config)(void *config, void *session);
    void (*conversation_config_set_thinking_config)(void *config, void *thinking);
    void (*conversation_config_set_messages)(void *config, const char *json);
    void (*conversation_config_delete)(void *config);

    jn_lm_function repetition_penalty_config_create;
    void (*repetition_penalty_config_set_repetition_penalty)(void *penalties, float penalty);
    void (*repetition_penalty_config_set_presence_penalty)(void *penalties, float penalty);
    void (*repetition_penalty_config_set_frequency_penalty)(void *penalties, float penalty);
    void (*repetition_penalty_config_delete)(void *penalties);
    jn_lm_function conversation_optional_args_create;
    void (*conversation_optional_args_set_repetition_penalty_config)(void *args, void *penalties);
    void (*conversation_optional_args_set_max_output_tokens)(void *args, int n_tokens);
    void (*conversation_optional_args_delete)(void *args);

    jn_lm_function conversation_create, conversation_send_message, conversation_get_token_count;
    int (*conversation_send_message_stream)(void *conversation, const char *json,
                                            const char *context, void *args,
                                            void (*on_chunk)(void *user, void *chunk), void *user);
    void (*conversation_cancel_process)(void *conversation);
    void (*conversation_delete)(void *conversation);
    void (*json_response_delete)(void *response);
    jn_lm_function stream_chunk_get_text, stream_chunk_get_error, stream_chunk_is_final;

    jn_lm_function conversation_get_benchmark_info;
    jn_lm_function benchmark_info_get_num_prefill_turns, benchmark_info_get_num_decode_turns;
    jn_lm_function benchmark_info_get_prefill_token_count_at;
    jn_lm_function benchmark_info_get_decode_token_count_at;
    jn_lm_function benchmark_info_get_prefill_tokens_per_sec_at;
    void (*benchmark_info_delete)(void *info);
} jn_lm_library;

/* Looks in the library folders, and then where the system does. It also silences the library. */
junco_status jn_lm_library_open(jn_lm_library *library, const jn_device_options *options,
                                junco_error *error);

const char *jn_lm_abi_name(const jn_lm_library *library);

/* Fails with the library's `message`, or if that is NULL with this thread's last. `action`
 * completes "LiteRT-LM could not ...". */
junco_status jn_lm_fail(const jn_lm_library *library, const char *action, const char *message,
                        junco_error *error);

/* ---- What differs between the ABIs. Each gives NULL or 0 after a failure. ---- */

/* For a function with no argument, and for one whose argument is an object. */
void *jn_lm_make(const jn_lm_library *library, jn_lm_function function);
void *jn_lm_get(const jn_lm_library *library, jn_lm_function function, void *object);

/* Without a `path` it takes `fd` over. `backends` are for text, vision and audio. */
void *jn_lm_make_settings(const jn_lm_library *library, const char *path, int fd,
                          const char *const backends[3]);
void *jn_lm_make_sampler(const jn_lm_library *library);
void *jn_lm_make_conversation(const jn_lm_library *library, void *engine, void *config);
void *jn_lm_send(const jn_lm_library *library, void *conversation, const char *json);
bool jn_lm_is_final(const jn_lm_library *library, void *chunk);

/* Of a conversation, since it was made. */
typedef struct jn_lm_totals {
    size_t n_held_tokens;
    size_t n_prefilled_tokens;
    size_t n_decoded_tokens;
    double prefill_seconds;
} jn_lm_totals;

jn_lm_totals jn_lm_count(const jn_lm_library *library, void *conversation);

#endif
