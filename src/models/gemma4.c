/* Gemma 4 E2B and E4B. Most layers see a sliding window, the later ones borrow the caches of the
 * earlier, and each ends by mixing in its own embedding of the token. docs/models.md has the
 * mathematics. */
#include "models/parts.h"

#include "base/sizes.h"

#include <math.h>

typedef struct layer_input {
    size_t slice;
    jn_weight context;    /* [width, d_model]: this layer's rows of a matrix that all share */
    jn_norm context_norm; /* [width] */
    jn_weight gate;       /* [width, d_model] */
    jn_activation projected;
    jn_branch branch;
} layer_input;

static void run_layer_input(jn_ops *ops, const void *weights, jn_stage stage)
{
    const layer_input *p = weights;
    const jn_activation input = p->branch.x;
    (void)stage;
    jn_look_up(ops, input, p->slice, sqrtf((float)input.width));
    jn_project_one(ops, JN_INPUT, JN_NO_NORM,
                   (jn_projection){.weight = &p->context, .out = p->projected});
    jn_add_normed(ops, input, p->projected, p->context_norm, sqrtf(0.5F));
    jn_project_one(ops, JN_STREAM, JN_NO_NORM,
                   (jn_projection){&p->gate, input, JN_MULTIPLY, JN_GELU, NULL});
    jn_run_branch(ops, &p->branch);
}

/* What the layers' inputs have in common. */
static layer_input load_layer_inputs(jn_loader *loader)
{
    jn_model *model = loader->model;
    const jn_model_info *info = &model->info;
    const size_t width =
        jn_max(1, jn_load_count(loader, "embedding_length_per_layer_input", JN_MAX_WIDTH));
    jn_load_check(loader, width > 1, JUNCO_ERR_UNSUPPORTED,
                  "the model is one of the larger Gemma 4 models, not E2B or E4B");
    const size_t n_all = width * info->n_layers;
    model->layer_table = jn_load_table(loader, "per_layer_token_embd.weight", n_all, info->n_vocab);
    const jn_gguf_tensor *table = model->layer_table.tensor;
    jn_load_check(loader, table && width % jn_type_find(table->type)->block_values == 0,
                  JUNCO_ERR_UNSUPPORTED,
                  "a layer's share of per_layer_token_embd is not whole blocks of its type");
    model->widths[JN_BUFFER_INPUT] = info->d_model;

    layer_input shared = {0};
    shared.context = jn_load_matrix(loader, "per_layer_model_proj.weight", info->d_model, n_all);
    shared.context.n_rows = width;
    shared.context_norm = jn_load_norm(loader, "per_layer_proj_norm.weight", JN_REQUIRED, width);
    shared.context_norm.epsilon *= (float)info->d_model; /* as dividing by sqrt(d_model) first */
    return shared;
}

static jn_part load_layer_input(jn_loader *loader, const layer_input *shared)
{
    const size_t d_model = loader->model->info.d_model;
    const size_t width = shared->context.n_rows;
    layer_input *p = jn_load_memory(loader, 1, sizeof *p);
    if (!p) {
        return (jn_part){0};
    }
    *p = *shared;
    p->slice = (size_t)loader->layer;
    p->context.first_row = p->slice * width;
    jn_load_use(loader, p->context);
    p->gate = jn_load_matrix(loader, "inp_gate.weight", d_model, width);
    size_t used = 0;
    p->projected = jn_load_columns(loader, JN_BUFFER_WIDE, &used, width);
    p->branch =
        jn_load_branch(loader, "proj.weight", jn_load_columns(loader, JN_BUFFER_WIDE, &used, width),
                       jn_load_norm(loader, "post_norm.weight", JN_REQUIRED, d_model));
    const float *gain = jn_load_floats(loader, "layer_output_scale.weight", JN_OPTIONAL, 1, 1);
    p->branch.stream_gain = gain ? *gain : 1;
    return jn_load_part(loader, run_layer_input, p);
}

static jn_reach reach_of_layer(jn_loader *loader)
{
    const jn_gguf_value *pattern = jn_load_value(loader, "attention.sliding_window_pattern");
    int64_t slides = 0;
    jn_load_check(loader,
                  pattern && pattern->is_array && pattern->count >= loader->model->info.n_layers &&
                      jn_gguf_int_at(pattern, (size_t)loader->layer, &slides),
                  JUNCO_ERR_FORMAT, "attention.sliding_window_pattern does not list every layer");
    return slides ? JN_SLIDING : JN_FULL;
}

void jn_load_gemma4(jn_loader *loader)
{
    jn_model *model = loader->model;
    jn_model_info *info = &model->info;
    const layer_input shared = load_layer_inputs(loader);
    model->embedding_gain = sqrtf((float)info->d_model);
    model->logit_cap = (float)jn_load_float(loader, "final_logit_softcapping", 0, 0, 1e6);
    model->n_caching_layers -=
        jn_load_count(loader, "attention.shared_kv_layers", info->n_layers - 1);
    jn_load_attention_shape(loader, JN_FULL)->score_scale = 1;
    jn_load_attention_shape(loader, JN_SLIDING)->score_scale = 1;

    uint64_t prompt_macs = 0;
    for (loader->layer = 0; (size_t)loader->layer < info->n_layers; loader->layer++) {
        const size_t index = (size_t)loader->layer;
        const jn_reach reach = reach_of_layer(loader);
        if (index + 1 == model->n_caching_layers) { /* a prompt stops at this layer's k and v */
            const jn_attention_shape *s = &model->attention[reach].shape;
            prompt_macs = info->layer_macs + 2 * s->n_kv_heads * s->head_size * info->d_model;
        }
        jn_layer *layer = &model->layers[index];
        layer->mixer = jn_load_attention(
            loader, (jn_attention_plan){.post_norm = "post_attention_norm.weight",
                                        .head_norms = JN_REQUIRED,
                                        .norms_values = true,
                                        .reach = reach,
                                        .borrows_cache = index >= model->n_caching_layers});
        jn_mlp_plan mlp = jn_gated_mlp(loader, "ffn_norm.weight");
        mlp.curve = JN_GELU;
        mlp.post_norm = "post_ffw_norm.weight";
        layer->mlp = jn_load_mlp(loader, mlp);
        layer->tail = load_layer_input(loader, &shared);
    }
    info->layer_macs = prompt_macs;
}
