/* A conversation with a .litertlm model. The history is junco's. The library's own conversation
 * follows it while that only grows, and is otherwise made again from it: after a cancel, which
 * leaves the library's unusable, and after a stop string, a failure or a change of sampling. */
#ifndef JN_CHAT_LITERTLM_CHAT_H
#define JN_CHAT_LITERTLM_CHAT_H

#include "chat/history.h"
#include "chat/litertlm/model.h"

typedef struct jn_lm_turn {
    jn_turn said;
    jn_bytes json;
    uint32_t encoders;
} jn_lm_turn;

/* What the library's thread has said of a reply. It outlives the library's conversation. */
typedef struct jn_lm_inbox {
    const jn_lm_library *library;
    jn_lock *lock;
    jn_bytes chunks; /* of JSON, each followed by a NUL */
    size_t n_chunks;
    double first_time, last_time;
    bool has_ended;
    junco_error failure;
} jn_lm_inbox;

typedef struct jn_lm_chat {
    jn_lm_model *model;
    jn_lm_turn *turns;
    size_t n_turns;
    size_t capacity;
    size_t n_kept; /* by a reset */

    void *live;     /* the library's conversation, or NULL */
    size_t n_heard; /* the turns that it has */
    jn_lm_manner manner;
    jn_lm_totals totals;
    jn_lm_inbox inbox;
} jn_lm_chat;

/* Close `*out` after a failure too. */
junco_status jn_lm_chat_create(jn_lm_chat **out, jn_lm_model *model,
                               const junco_conversation_options *options, junco_error *error);
void jn_lm_chat_close(jn_lm_chat *chat);

/* Fails as adding the message would, unless it only has a clip that is still too short. */
junco_status jn_lm_chat_check(const jn_lm_chat *chat, const junco_message *message,
                              junco_error *error);

/* Adds a turn, or changes nothing. */
junco_status jn_lm_chat_add(jn_lm_chat *chat, const junco_message *message, junco_error *error);
void jn_lm_chat_truncate(jn_lm_chat *chat, size_t n_turns);

/* As junco_conversation_set_history(). */
junco_status jn_lm_chat_replace(jn_lm_chat *chat, const junco_message *const *messages,
                                size_t n_messages, junco_error *error);

/* Gives the library a conversation that has all but the last turn. */
junco_status jn_lm_chat_catch_up(jn_lm_chat *chat, const jn_lm_manner *manner, junco_error *error);

/* Deletes the library's conversation, which must not be generating. */
void jn_lm_chat_discard(jn_lm_chat *chat);

#endif
