/* Gemma 4's image encoder: layers like the text model's over patches that all see each other. */
#include "models/parts.h"

#include "base/sizes.h"

#include <math.h>

enum { PATCH_SIDE = 16, POOL_SIDE = 3, ROTARY_BASE = 100 };

typedef struct ends {
    jn_weight patches; /* [d_model, 3 * 16 * 16] */
    jn_norm norm;      /* [d_model], of ones */
    jn_weight project; /* [the text's d_model, d_model] */
    jn_activation inputs, results;
} ends;

/* The stream starts as the embedding of the patch's place. */
static void run_entry(jn_ops *ops, const void *weights, jn_stage stage)
{
    const ends *e = weights;
    (void)stage;
    jn_project_one(ops, e->inputs, JN_NO_NORM,
                   (jn_projection){.weight = &e->patches, .out = JN_STREAM, .combine = JN_ADD});
}

static void run_exit(jn_ops *ops, const void *weights, jn_stage stage)
{
    const ends *e = weights;
    (void)stage;
    jn_project_one(ops, JN_STREAM, e->norm,
                   (jn_projection){.weight = &e->project, .out = e->results});
}

static void load_ends(jn_loader *loader, size_t n_results)
{
    jn_model *model = loader->model;
    const size_t d_model = model->info.d_model;
    const size_t n_inputs = (size_t)3 * PATCH_SIDE * PATCH_SIDE;
    jn_load_check(loader, jn_load_size(loader, "patch_size", PATCH_SIDE, 1024) == PATCH_SIDE,
                  JUNCO_ERR_UNSUPPORTED, "the image encoder's patches are not 16 pixels a side");
    ends *e = jn_load_memory(loader, 1, sizeof *e);
    if (!e) {
        return;
    }
    const jn_gguf_tensor *places = jn_load_find(loader, "v.position_embd.weight");
    model->embedding =
        jn_load_table(loader, "v.position_embd.weight", d_model, places ? 2 * places->dims[1] : 2);
    e->patches = jn_load_matrix(loader, "v.patch_embd.weight", n_inputs, d_model);
    e->norm = jn_load_plain_norm(loader, d_model);
    e->project = jn_load_matrix(loader, "mm.input_projection.weight", d_model, n_results);
    e->inputs = jn_load_columns(loader, JN_BUFFER_WIDE, &(size_t){0}, n_inputs);
    e->results = jn_load_columns(loader, JN_BUFFER_WIDE, &(size_t){0}, n_results);
    model->encoder = (jn_encoder_ends){e->inputs,
                                       {.run = run_entry, .weights = e},
                                       {.run = run_exit, .weights = e},
                                       e->results,
                                       POOL_SIDE,
                                       sqrtf((float)d_model)};
}

/* The first half of a head turns with the patch's column, and the second with its row. */
static void load_attention_shape(jn_loader *loader)
{
    const size_t d_model = loader->model->info.d_model;
    const size_t n_heads = jn_load_size(loader, "attention.head_count", JN_REQUIRED_SIZE, 1024);
    const size_t size = jn_max(4, d_model / n_heads);
    jn_load_check(loader, size * n_heads == d_model && size % 4 == 0 && size <= JN_MAX_HEAD_SIZE,
                  JUNCO_ERR_FORMAT, "the image encoder's heads do not divide its width");
    loader->model->attention[JN_FULL] = (jn_attention_kind){
        .shape = {.n_heads = n_heads,
                  .n_kv_heads = n_heads,
                  .head_size = size,
                  .rotary_size = size,
                  .rotary_run = size / 2,
                  .score_scale = 1,
                  .bidirectional = true},
        .rotary_speeds = jn_load_rotary_speeds(loader, size / 4, 2, ROTARY_BASE)};
}

void jn_load_gemma4_vision(jn_loader *loader, size_t n_results)
{
    jn_model *model = loader->model;
    load_ends(loader, n_results);
    load_attention_shape(loader);
    model->layers = jn_load_memory(loader, model->info.n_layers, sizeof *model->layers);
    for (loader->layer = 0; model->layers && (size_t)loader->layer < model->info.n_layers;
         loader->layer++) {
        jn_layer *layer = &model->layers[loader->layer];
        model->attention[JN_FULL].n_caches = 0; /* each layer uses the same one in its turn */
        layer->mixer =
            jn_load_attention(loader, (jn_attention_plan){.norm = "ln1.weight",
                                                          .output = "attn_out.weight",
                                                          .post_norm = "attn_post_norm.weight",
                                                          .head_norms = JN_REQUIRED,
                                                          .norms_values = true});
        jn_mlp_plan mlp = jn_gated_mlp(loader, "ln2.weight");
        mlp.curve = JN_GELU;
        mlp.post_norm = "ffn_post_norm.weight";
        layer->mlp = jn_load_mlp(loader, mlp);
    }
}
