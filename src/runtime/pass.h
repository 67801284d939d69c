/* Taking a span of tokens through a text model. Private to src/runtime. */
#ifndef JN_RUNTIME_PASS_H
#define JN_RUNTIME_PASS_H

#include "runtime/chunk.h"

/* Start from a zeroed struct with the first group of fields set. */
typedef struct jn_pass {
    jn_runtime *runtime;
    jn_ops ops; /* with the span in its stream */
    size_t n_chunk;
    size_t n_wanted;   /* the last so many of the span's tokens go all the way */
    bool keeps_stream; /* and so do the rest, though they get no logits */
    const atomic_bool *cancel;
    /* Optional: gets the recurrent state as it is after the span's first `n_saved` tokens. */
    float *saved_states;
    size_t n_saved;

    bool has_turn;
} jn_pass;

/* Each part of each layer runs over the whole span, a chunk at a time, so its weights are fetched
 * once. A cancel stops a span of several chunks between any two. It keeps its turn with the
 * devices until jn_pass_head() or jn_pass_pause(), and the second must follow any failure. */
junco_status jn_pass_layers(jn_pass *pass, junco_error *error);

/* Writes the logits of the span's tokens from `first` up to `end`, and waits for them. */
junco_status jn_pass_head(jn_pass *pass, size_t first, size_t end, float *logits,
                          junco_error *error);

/* Takes the turn, unless it has it, with room for the pass's operations. */
junco_status jn_pass_resume(jn_pass *pass, junco_error *error);

/* Waits for its work and gives the turn up, if it has it. It fails if a device has. */
junco_status jn_pass_pause(jn_pass *pass, junco_error *error);

#endif
