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
    JN_STAGE_WHOLE,   /* the one stage of any part but a mixer */
    /* In place of them all, for tokens that matter only to later ones: just fills the cache.
     * Bidirectional attention fills it in no other stage. */
    JN_STAGE_CACHE,
} jn_stage;

/* A part of a model: the function that runs its stages, if any, and the weights that it takes. */
typedef struct jn_part {
    void (*run)(jn_ops *ops, const void *weights, jn_stage stage);
    const void *weights;
    const jn_weight *matrices; /* all that a part of a layer uses, for streaming */
    size_t n_matrices;
    size_t state, state_floats;   /* its share of the recurrent state */
    const jn_delta_weights *rule; /* with which a journal changes that, in a text model */
} jn_part;

typedef struct jn_layer {
    jn_part mixer;
    jn_part mlp;
    jn_part tail;
} jn_layer;

typedef struct jn_attention_kind {
    jn_attention_shape shape;
    const float *rotary_speeds; /* [rotary_size / 2], in radians per position */
    size_t n_caches;
} jn_attention_kind;

/* What an encoder has around its layers. */
typedef struct jn_encoder_ends {
    jn_activation inputs; /* of a patch, or of a token of audio */
    jn_part entry;        /* from those to the stream */
    jn_part exit;         /* from the stream to the results */
    jn_activation results;
    size_t pool_side; /* a token is the mean of a square of patches, */
    float pool_gain;  /* times this */
} jn_encoder_ends;

struct jn_model {
    jn_model_info info;
    const jn_gguf *gguf;
    jn_arena arena; /* holds the layers and the vectors */

    /* Tables, which are read a row at a time. An image encoder's has a row for each column of
     * patches, and then as many for each row of them. */
    jn_weight embedding; /* [n_vocab, d_model] */
    float embedding_gain;
    jn_weight layer_table; /* [n_vocab, a slice for each layer], or no tensor */

    jn_layer *layers;
    size_t n_caching_layers; /* those after them fill no cache and have no state */
    jn_norm head_norm;
    jn_weight head; /* [n_vocab, d_model] */
    float logit_cap;
    jn_encoder_ends encoder;

    /* Optional, and owned: the file's block for predicting a further token. It is a model of one
     * layer, whose `joiner` makes the stream from JN_INPUT: a token's embedding, and then the state
     * before that token, after the head's norm. */
    jn_model *mtp;
    jn_part joiner;

    size_t widths[JN_N_BUFFERS]; /* floats for each token */
    size_t longest_row;          /* of any matrix */
    bool may_round;              /* its products may be the kernels' rounded ones */

    jn_attention_kind attention[JN_N_REACHES];
    jn_delta_shape delta;
    size_t state_floats; /* of all the recurrent state */
};

#endif
