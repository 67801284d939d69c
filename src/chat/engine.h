/* What an engine holds. Nothing but the atomics and the encoders changes after it is opened. */
#ifndef JN_CHAT_ENGINE_H
#define JN_CHAT_ENGINE_H

#include "chat/bundle.h"
#include "chat/litertlm/model.h"
#include "generate/encoders.h"
#include "generate/lexicon.h"
#include "runtime/runtime.h"

#include <stdatomic.h>

struct junco_engine {
    atomic_size_t n_users; /* the handle and each conversation */
    _Atomic uint64_t peak_anon_bytes;
    _Atomic(jn_lexicon *) lexicon; /* NULL until a reply needs it */
    jn_bundle bundle;
    jn_runtime *runtime;   /* NULL with JUNCO_ENGINE_TOKENIZER_ONLY */
    jn_encoders *encoders; /* likewise */
    jn_lm_model *litertlm; /* in place of those two */
    junco_engine_info info;
    double open_time;
    uint64_t serial; /* no other engine of the process has had it */
    char devices[32];
    void (*log)(void *user, junco_log_level level, const char *line);
    void *log_user;
};

/* Updates peak_anon_bytes, where the system tells the figure. */
void jn_engine_sample_memory(junco_engine *engine);

/* Claims what tokenizing so much text takes, for the caller to yield afterwards. */
junco_status jn_engine_claim_text(const junco_engine *engine, uint64_t size, uint64_t *claimed,
                                  junco_error *error);

/* The lexicon, which the first call makes, and which keeps its share of the budget from then on. */
junco_status jn_engine_lexicon(junco_engine *engine, const jn_lexicon **out, junco_error *error);

/* Gives the log the rows of the placement that it has not had. */
void jn_engine_log_placement(junco_engine *engine);

/* Fills `out` with the defaults and the options given, and checks their flags. */
junco_status jn_engine_options_take(junco_engine_options *out, const junco_engine_options *given,
                                    junco_error *error);

/* Fails unless junco itself runs the model. */
junco_status jn_engine_require_model(const junco_engine *engine, junco_error *error);

#endif
