/* A .litertlm model in LiteRT-LM's hands. It is loaded when it is first needed, since only a
 * conversation tells how large a context to load it with. Any thread may use it. */
#ifndef JN_CHAT_LITERTLM_MODEL_H
#define JN_CHAT_LITERTLM_MODEL_H

#include "base/arena.h"
#include "chat/litertlm/devices.h"
#include "chat/litertlm/library.h"

typedef struct jn_lm_model {
    jn_lm_library library;
    jn_lm_report report;
    jn_arena arena;
    const char *path; /* NULL if the library is given a descriptor */
    size_t n_threads;
    bool forgives_crashes;
    _Atomic uint32_t loaded_encoders; /* JUNCO_ENCODER_* values */

    /* The rest changes only under the lock, and never once it is loaded and has a conversation. */
    jn_lock *lock;
    jn_lm_devices devices;
    void *engine;
    size_t context_tokens; /* 0 until something has decided it */
    size_t n_conversations;
} jn_lm_model;

/* How the library is to sample, which it fixes for each of its conversations. */
typedef struct jn_lm_manner {
    int32_t top_k;
    float top_p, temperature;
    int32_t seed;
    junco_thinking thinking;
} jn_lm_manner;

/* `file` came `from` there, and must outlive the model. Close `*out` after a failure too. */
junco_status jn_lm_model_open(jn_lm_model **out, const jn_litertlm *file, jn_source from,
                              const junco_engine_options *options, junco_error *error);
void jn_lm_model_close(jn_lm_model *model);

/* Refuses all but no budget and the automatic one. */
junco_status jn_lm_check_budget(uint64_t memory_bytes, junco_error *error);

junco_status jn_lm_model_load(jn_lm_model *model, junco_error *error);

/* Counts a conversation that needs so many tokens, or with 0 the default, until it leaves. */
junco_status jn_lm_model_join(jn_lm_model *model, size_t context_tokens, junco_error *error);
void jn_lm_model_leave(jn_lm_model *model);

/* Makes a conversation of the library's for a loaded model. `history` is a JSON list, or NULL. */
junco_status jn_lm_model_converse(void **out, const jn_lm_model *model, const jn_lm_manner *manner,
                                  const char *history, junco_error *error);

#endif
