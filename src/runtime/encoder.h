/* Running an encoder, whose results are embeddings that a text model takes in place of tokens. */
#ifndef JN_RUNTIME_ENCODER_H
#define JN_RUNTIME_ENCODER_H

#include "platform/memory.h"
#include "runtime/model_info.h"
#include "runtime/runtime.h"

#include <stdatomic.h>

typedef struct jn_encoding {
    jn_runtime *runtime;
    const jn_model *model;
    /* Writes the inputs of the patch or the token with that number. */
    void (*fill)(const void *source, size_t index, float *inputs);
    const void *source;
    float *results;            /* [tokens, the text model's d_model] */
    const atomic_bool *cancel; /* read before each chunk of each layer, or of audio */
} jn_encoding;

/* Encodes a grid of patches whose sides are whole tokens. */
junco_status jn_encode_image(const jn_encoding *encoding, size_t n_columns, size_t n_rows,
                             junco_error *error);

/* How far a clip has come. Start from a zeroed struct, and free `states` at the end. */
typedef struct jn_progress {
    size_t n_tokens;
    jn_pages states;
} jn_progress;

/* Carries on until `n_tokens` are done; their bits do not depend on the stops on the way. After a
 * failure, `progress` covers the chunks that were finished. */
junco_status jn_encode_audio(const jn_encoding *encoding, jn_progress *progress, size_t n_tokens,
                             junco_error *error);

#endif
