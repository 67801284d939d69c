/* The plain family: llama, qwen2 and qwen3. Every layer is attention and then the gated MLP. */
#include "models/parts.h"

void jn_load_llama(jn_loader *loader)
{
    jn_model *model = loader->model;
    /* The converter reorders the rows of Llama's q and k so that neighbours turn together. */
    jn_load_attention_shape(loader, strcmp(model->info.architecture, "llama") == 0, false);
    const jn_gguf_need head_norms =
        strcmp(model->info.architecture, "qwen3") == 0 ? JN_REQUIRED : JN_OPTIONAL;
    for (loader->layer = 0; (size_t)loader->layer < model->info.n_layers; loader->layer++) {
        jn_layer *layer = &model->layers[loader->layer];
        layer->mixer = jn_load_attention(loader, head_norms);
        layer->mlp = jn_load_mlp(loader, "ffn_norm.weight");
    }
}
