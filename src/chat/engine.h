/* What an engine holds. Nothing but the atomics and the encoders changes after it is opened. */
#ifndef JN_CHAT_ENGINE_H
#define JN_CHAT_ENGINE_H

#include "chat/bundle.h"
#include "generate/encoders.h"
#include "runtime/runtime.h"

#include <stdatomic.h>

struct junco_engine {
    atomic_size_t n_users; /* the handle and each conversation */
    _Atomic uint64_t peak_anon_bytes;
    jn_bundle bundle;
    jn_runtime *runtime;   /* NULL with JUNCO_ENGINE_TOKENIZER_ONLY */
    jn_encoders *encoders; /* likewise */
    junco_engine_info info;
    double open_time;
};

/* Updates peak_anon_bytes, where the system tells the figure. */
void jn_engine_sample_memory(junco_engine *engine);

/* Claims what tokenizing so much text takes, for the caller to yield afterwards. */
junco_status jn_engine_claim_text(const junco_engine *engine, uint64_t size, uint64_t *claimed,
                                  junco_error *error);

junco_status jn_engine_require_model(const junco_engine *engine, junco_error *error);

#endif
