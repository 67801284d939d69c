/* What a family of models gives the runtime, which owns the loops over chunks and layers. */
#ifndef JN_RUNTIME_MODEL_H
#define JN_RUNTIME_MODEL_H

#include "base/arena.h"
#include "runtime/model_info.h"
#include "runtime/ops.h"

/* A layer's stages, in order. Only the mixer lets tokens see each other or changes a cache. */
typedef enum jn_stage {
    JN_STAGE_PROJECT, /* stream to wide */
    JN_STAGE_MIX,     /* wide to mixed */
    JN_STAGE_OUTPUT,  /* adds mixed to the stream */
    JN_STAGE_MLP,     /* adds to the stream */
} jn_stage;

/* A part of a layer: the function that runs its stages, and the weights that it takes. */
typedef struct jn_part {
    void (*run)(jn_ops *ops, const void *weights, jn_stage stage);
    const void *weights;
} jn_part;

typedef struct jn_layer {
    jn_part mixer; /* has the first three stages */
    jn_part mlp;
} jn_layer;

struct jn_model {
    jn_model_info info;
    const jn_gguf *gguf;
    jn_arena arena; /* holds the layers and the vectors */

    jn_weight embedding; /* [n_vocab, d_model], read a row at a time */
    jn_layer *layers;
    jn_norm head_norm;
    jn_weight head; /* [n_vocab, d_model] */

    size_t widths[JN_N_BUFFERS]; /* floats for each token */
    size_t longest_row;          /* of any matrix */

    jn_attention_shape attention;
    const float *rotary_speeds; /* [rotary_size / 2], in radians per position */
    size_t n_caches;
    jn_delta_shape delta;
    size_t n_states;
};

#endif
