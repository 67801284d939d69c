/* What the layers above the runtime know of a model. */
#ifndef JN_RUNTIME_MODEL_INFO_H
#define JN_RUNTIME_MODEL_INFO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct jn_model jn_model;

typedef struct jn_model_info {
    const char *architecture; /* what its settings' names start with, such as "qwen35" */
    size_t n_vocab;           /* logits per token */
    size_t n_layers;
    size_t d_model;
    size_t trained_context; /* as the file states it: no buffer is sized from this */
    uint64_t n_parameters;
    uint64_t layer_macs;   /* multiply-adds of a prompt's token in the layers' matrices */
    uint64_t decode_bytes; /* weight bytes read to decode one token */
    bool forgets; /* it has recurrent state or sliding caches, which cannot step back far */
} jn_model_info;

const jn_model_info *jn_model_describe(const jn_model *model);

#endif
