/* A conversation's messages, with their media made ready for the encoders. */
#ifndef JN_CHAT_HISTORY_H
#define JN_CHAT_HISTORY_H

#include "chat/message.h"
#include "generate/calls.h"
#include "generate/medium.h"

typedef struct jn_turn {
    junco_role role;
    jn_bytes text;
    jn_bytes thought; /* what the model thought before it said this */
    jn_calls calls;
    size_t n_images;
    size_t n_clips;
    size_t n_tokens; /* about how many it takes in a prompt; 0 until that is needed */
} jn_turn;

/* Fills a zeroed turn with all of a message but its media, which it only counts. It checks the
 * text. The turn must be freed even after a failure. */
junco_status jn_turn_init(jn_turn *turn, const junco_message *message, junco_error *error);
void jn_turn_free(jn_turn *turn);

/* A medium, where it stands and what it came from. */
typedef struct jn_exhibit {
    jn_medium medium;
    junco_token key; /* negative; it stands for each of the medium's tokens in a prompt or cache */
    size_t turn;
    size_t at; /* the bytes of that turn's text before it */
    uint64_t attachment;
    size_t piece;
    size_t n_at_end;    /* the clip's samples when it was taken as ended, or else 0 */
    uint64_t source[4]; /* a digest of the whole image or clip as it was given, or else zeros */
    bool is_shared;     /* by a history and the one that is being made to replace it */
} jn_exhibit;

/* Start from a zeroed struct with the first three fields set. */
typedef struct jn_history {
    jn_runtime *runtime;
    jn_encoders *encoders;
    size_t embedding_length;
    jn_turn *items;
    size_t count;
    size_t capacity;
    /* In order. Those of turns that are taken back stay behind the rest, so that the same image or
     * clip, sent again or with more audio, keeps its embeddings and its place in the cache. */
    jn_exhibit *exhibits;
    size_t n_exhibits;
    size_t n_kept; /* those and the ones behind them */
    size_t exhibit_capacity;
    uint32_t n_keys;
    uint64_t claimed_bytes;      /* for the media */
    struct jn_history *replaced; /* while it is being made: the one whose media it may share */
} jn_history;

/* An empty one for the same engine. */
jn_history jn_history_like(const jn_history *history);

/* Adds a turn with a checked copy of `text`, or changes nothing. */
junco_status jn_history_add_text(jn_history *history, junco_role role, const char *text,
                                 size_t size, junco_error *error);

/* Likewise for a message. Unless it `is_whole`, a clip at its end may still grow, and only what is
 * settled of that is taken. */
junco_status jn_history_add(jn_history *history, const junco_message *message, bool is_whole,
                            junco_error *error);

/* Gives the last turn an exhibit with the place, key, source and size of `like`, and gives its
 * medium, for the caller to fill. After a failure the history must be freed. */
junco_status jn_history_add_blank(jn_history *history, const jn_exhibit *like, jn_medium **out,
                                  junco_error *error);

/* Fills an empty history, which must be freed even after a failure. */
junco_status jn_history_copy(jn_history *to, const jn_history *from, junco_error *error);

/* Puts the messages in place of all but the first `n_kept` turns, which have no media, or changes
 * nothing. */
junco_status jn_history_replace(jn_history *history, size_t n_kept,
                                const junco_message *const *messages, size_t n_messages,
                                junco_error *error);

void jn_history_truncate(jn_history *history, size_t count);

/* Frees the media of turns that were taken back. */
void jn_history_tidy(jn_history *history);
void jn_history_free(jn_history *history);

#endif
