/* A conversation's messages, with their media made ready for the encoders. */
#ifndef JN_CHAT_HISTORY_H
#define JN_CHAT_HISTORY_H

#include "chat/message.h"
#include "generate/medium.h"

typedef struct jn_turn {
    junco_role role;
    jn_bytes text;
    jn_bytes thought; /* what the model thought before it said this */
} jn_turn;

/* A medium, where it stands and what it came from. */
typedef struct jn_exhibit {
    jn_medium medium;
    junco_token key; /* negative; it stands for each of the medium's tokens in a prompt or cache */
    size_t turn;
    size_t at; /* the bytes of that turn's text before it */
    uint64_t attachment;
    size_t piece;
    size_t n_at_end; /* the clip's samples when it was taken as ended, or else 0 */
} jn_exhibit;

/* Start from a zeroed struct with the first three fields set. */
typedef struct jn_history {
    jn_runtime *runtime;
    jn_encoders *encoders;
    size_t embedding_length;
    jn_turn *items;
    size_t count;
    size_t capacity;
    /* In order. Those of a turn that is taken back stay behind the rest, so that the same message,
     * sent again or with more audio, keeps its embeddings and its place in the cache. */
    jn_exhibit *exhibits;
    size_t n_exhibits;
    size_t n_kept; /* those and the ones behind them */
    size_t exhibit_capacity;
    uint32_t n_keys;
    uint64_t claimed_bytes; /* for the media */
} jn_history;

/* Adds a turn with a checked copy of `text`, or changes nothing. */
junco_status jn_history_add_text(jn_history *history, junco_role role, const char *text,
                                 size_t size, junco_error *error);

/* Likewise for a message. Unless it `is_whole`, a clip at its end may still grow, and only what is
 * settled of that is taken. */
junco_status jn_history_add(jn_history *history, const junco_message *message, bool is_whole,
                            junco_error *error);

void jn_history_truncate(jn_history *history, size_t count);

/* Frees the media of turns that were taken back. */
void jn_history_tidy(jn_history *history);
void jn_history_free(jn_history *history);

#endif
