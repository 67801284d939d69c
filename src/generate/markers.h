/* The special tokens that shape a reply. */
#ifndef JN_GENERATE_MARKERS_H
#define JN_GENERATE_MARKERS_H

#include "text/tokenizer.h"

enum { JN_MAX_END_TOKENS = 16 };

/* A template prints `placeholder` for a picture or a clip. The model reads `open`, the encoder's
 * embeddings and `close` in its stead. All are JN_NO_TOKEN unless the vocabulary has all three. */
typedef struct jn_media_markers {
    junco_token open, placeholder, close;
} jn_media_markers;

/* Around a call of a tool, and around a string inside it. JN_NO_TOKEN where there is none. */
typedef struct jn_call_markers {
    junco_token open, close, quote;
} jn_call_markers;

typedef struct jn_markers {
    junco_token ends[JN_MAX_END_TOKENS]; /* each ends the model's turn */
    size_t n_ends;
    junco_token think_open, think_close; /* both JN_NO_TOKEN unless the vocabulary has both */
    jn_str thought_header; /* what a model writes between `think_open` and a thought */
    jn_media_markers image, audio;
    jn_call_markers calls;
} jn_markers;

jn_markers jn_markers_find(const jn_tokenizer *tokenizer);
bool jn_markers_end_turn(const jn_markers *markers, junco_token token);

/* How a chat prompt ends. */
typedef struct jn_prompt_end {
    /* The tokens up to the marker that opens the model's turn. The next turn's prompt will start
     * with them too, whereas templates rewrite what follows, to drop thoughts. */
    size_t n_stable;
    bool in_thought;    /* the prompt leaves a thought open */
    bool after_thought; /* or has closed one already */
} jn_prompt_end;

jn_prompt_end jn_markers_read_end(const jn_markers *markers, const jn_tokenizer *tokenizer,
                                  const jn_tokens *prompt);

#endif
