/* The plain family: llama, qwen2 and qwen3. Every layer is attention and then the gated MLP. */
#include "models/parts.h"

void jn_load_llama(jn_loader *loader)
{
    jn_model *model = loader->model;
    jn_attention_shape *shape = jn_load_attention_shape(loader, JN_FULL);
    if (strcmp(model->info.architecture, "llama") == 0) {
        shape->rotary_run = 2; /* the converter reorders q and k so that neighbours turn together */
    }
    const jn_gguf_need head_norms =
        strcmp(model->info.architecture, "qwen3") == 0 ? JN_REQUIRED : JN_OPTIONAL;
    for (loader->layer = 0; (size_t)loader->layer < model->info.n_layers; loader->layer++) {
        jn_layer *layer = &model->layers[loader->layer];
        layer->mixer = jn_load_attention(loader, (jn_attention_plan){.head_norms = head_norms});
        layer->mlp = jn_load_mlp(loader, jn_gated_mlp(loader, "ffn_norm.weight"));
    }
}
