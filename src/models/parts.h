/* The parts that families build their layers from, and the families. Each function loads what
 * belongs to the loader's current layer. */
#ifndef JN_MODELS_PARTS_H
#define JN_MODELS_PARTS_H

#include "models/loader.h"

/* Fills the shape and rotary speeds of the model's attention of that reach, once for all layers,
 * and returns the shape for the family to adjust. */
jn_attention_shape *jn_load_attention_shape(jn_loader *loader, jn_reach reach);

/* The speed of pair i is base^(-i / n_pairs). */
float *jn_load_rotary_speeds(jn_loader *loader, size_t n_pairs, size_t n_repeats, double base);

/* The fields that are strings name tensors. A zeroed struct is plain causal attention. */
typedef struct jn_attention_plan {
    const char *norm;      /* NULL for "attn_norm.weight" */
    const char *output;    /* NULL for "attn_output.weight" */
    const char *post_norm; /* of what is added to the stream; NULL for none */
    jn_gguf_need head_norms;
    bool norms_values;
    jn_reach reach;
    /* It has no k and v, and reads the cache of the last layer of its reach that has. */
    bool borrows_cache;
} jn_attention_plan;

/* Grouped-query attention, with biases and norms on q and k where the file has them. */
jn_part jn_load_attention(jn_loader *loader, jn_attention_plan plan);

/* stream += gain * post_norm(down (curve(gate h) * up h)), where h = norm(stream). */
typedef struct jn_mlp_plan {
    const char *norm;
    const char *gate; /* NULL for none: then the curve is up's */
    const char *up;
    const char *down;
    const char *post_norm; /* NULL for none, and then no gain either */
    float gain;
    jn_curve curve;
    size_t width;
} jn_mlp_plan;

/* The usual gated MLP, with SiLU and the norm of that name before it. */
jn_mlp_plan jn_gated_mlp(jn_loader *loader, const char *norm);
jn_part jn_load_mlp(jn_loader *loader, jn_mlp_plan plan);

/* The end of a part: stream += norm(W x), where there may be no norm. */
typedef struct jn_branch {
    jn_weight weight; /* [d_model, the width of x] */
    jn_norm norm;
    float stream_gain; /* then multiplies the whole stream, if there is a norm */
    jn_activation x, result;
} jn_branch;

jn_branch jn_load_branch(jn_loader *loader, const char *name, jn_activation x, jn_norm norm);
void jn_run_branch(jn_ops *ops, const jn_branch *branch);

/* Each fills the model's layers, and an encoder's ends. */
void jn_load_llama(jn_loader *loader);
void jn_load_qwen35(jn_loader *loader);
void jn_load_qwen35_mtp(jn_loader *loader); /* of a model that is that block alone */
void jn_load_gemma4(jn_loader *loader);
void jn_load_gemma4_vision(jn_loader *loader, size_t n_results);
void jn_load_gemma4_audio(jn_loader *loader, size_t n_results);

#endif
