/* The parts that families build their layers from, and the families. Each function loads what
 * belongs to the loader's current layer. */
#ifndef JN_MODELS_PARTS_H
#define JN_MODELS_PARTS_H

#include "models/loader.h"

/* Fills the model's attention shape and rotary speeds, once for all layers. */
void jn_load_attention_shape(jn_loader *loader, bool rotates_neighbours, bool gated);

/* Grouped-query attention, with biases and norms on q and k where the file has them. */
jn_part jn_load_attention(jn_loader *loader, jn_gguf_need head_norms);

/* The gated MLP, with the norm of that name before it. */
jn_part jn_load_mlp(jn_loader *loader, const char *norm_name);

/* Each fills the model's layers. */
void jn_load_llama(jn_loader *loader);
void jn_load_qwen35(jn_loader *loader);

#endif
