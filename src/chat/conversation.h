/* What a conversation holds. */
#ifndef JN_CHAT_CONVERSATION_H
#define JN_CHAT_CONVERSATION_H

#include "chat/engine.h"
#include "chat/history.h"
#include "chat/litertlm/chat.h"
#include "generate/cache.h"
#include "generate/odds.h"

struct junco_conversation {
    atomic_size_t n_users; /* the handle, and the open reply */
    atomic_bool cancel;    /* cleared when a reply or a prefill starts */
    junco_engine *engine;
    junco_conversation_options options; /* with the context in use, and no system prompt */
    jn_cache cache;
    jn_odds odds; /* which each reply's drafts start from */
    jn_history history;
    jn_lm_chat *litertlm;   /* in place of those three */
    size_t n_kept;          /* the messages that a reset keeps */
    uint64_t claimed_bytes; /* for its overhead */
    bool single_turn;
    bool is_busy; /* with a reply or a prefill */
};

junco_status jn_conversation_require_idle(const junco_conversation *conversation,
                                          junco_error *error);

/* Also refuses a .litertlm model's. `done` completes "cannot be ...". */
junco_status jn_conversation_require_own(const junco_conversation *conversation, const char *done,
                                         junco_error *error);

#endif
