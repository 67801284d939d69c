/* From a reply's tokens to its thoughts and its answer, as valid UTF-8. */
#ifndef JN_GENERATE_OUTPUT_H
#define JN_GENERATE_OUTPUT_H

#include "generate/markers.h"
#include "generate/stops.h"
#include "generate/utf8_stream.h"

typedef enum jn_section {
    JN_SECTION_OPENING, /* nothing has been said yet, so a thought may still begin */
    JN_SECTION_THOUGHT,
    JN_SECTION_ANSWER,
} jn_section;

/* Start from a zeroed struct with `tokenizer`, `markers` and, if wanted, `stops` set. */
typedef struct jn_output {
    const jn_tokenizer *tokenizer;
    const jn_markers *markers;
    jn_stops stops;
    jn_bytes thought; /* all of it so far */
    jn_bytes answer;  /* likewise, up to any stop string */

    jn_section section;
    bool skip_space;      /* the one that a SentencePiece model puts before its first word */
    bool skip_newlines;   /* those that follow a think tag */
    size_t n_header_left; /* bytes of the thought's header that have yet to come */
    bool holds_newlines;  /* those before a call belong to it, so they wait for what follows */
    size_t n_held_newlines;
    jn_utf8_stream utf8;
    jn_bytes bytes, characters; /* of the latest token */
} jn_output;

/* Sets where the reply starts. With JN_SECTION_ANSWER, think tags are text like any other. */
void jn_output_begin(jn_output *output, jn_section section);
void jn_output_free(jn_output *output);

/* Control tokens add no text. Both functions return false if memory runs out. */
bool jn_output_push(jn_output *output, junco_token token);
bool jn_output_flush(jn_output *output);

/* Ends the thought and the answer, because a call begins. */
bool jn_output_end_for_call(jn_output *output);

#endif
