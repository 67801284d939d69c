/* Messages, and a conversation's list of them. */
#ifndef JN_CHAT_MESSAGE_H
#define JN_CHAT_MESSAGE_H

#include "base/array.h"

struct junco_message {
    junco_role role;
    jn_bytes text;
    jn_bytes thought; /* what the model thought before it said this */
};

/* A zeroed struct is empty. */
typedef struct jn_history {
    junco_message *items;
    size_t count;
    size_t capacity;
} jn_history;

/* Adds a message with a checked copy of `text`, or changes nothing. */
junco_status jn_history_add(jn_history *history, junco_role role, const char *text, size_t size,
                            junco_error *error);
void jn_history_truncate(jn_history *history, size_t count);
void jn_history_free(jn_history *history);

#endif
