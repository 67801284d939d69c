#include "models/load.h"

#include "base/array.h"
#include "base/error.h"
#include "base/sizes.h"
#include "models/parts.h"

#include <stdlib.h>

enum {
    MAX_VOCAB = 1 << 22,
    MTP_WINDOW = 1024, /* which keeps the block's cache and its cost from growing */
};

typedef struct family {
    const char *architecture;
    void (*load_layers)(jn_loader *loader);
    void (*load_mtp)(jn_loader *loader); /* may be NULL */
} family;

static const family FAMILIES[] = {
    {"qwen35", jn_load_qwen35, jn_load_qwen35_mtp},
    {"gemma4", jn_load_gemma4, NULL},
    {"llama", jn_load_llama, NULL},
    {"qwen2", jn_load_llama, NULL},
    {"qwen3", jn_load_llama, NULL},
};

static junco_status find_family(const jn_gguf *gguf, const family **out, junco_error *error)
{
    jn_str name = {0};
    JN_TRY(jn_gguf_get_string(gguf, "general.architecture", JN_REQUIRED, &name, error));
    for (size_t i = 0; i < JN_COUNT(FAMILIES); i++) {
        if (jn_str_is(name, FAMILIES[i].architecture)) {
            *out = &FAMILIES[i];
            return JUNCO_OK;
        }
    }
    if (jn_str_is(name, "clip")) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the file is an image or audio encoder (mmproj), not a whole model; use the "
                       "larger file that it came with");
    }
    return jn_fail(
        error, JUNCO_ERR_UNSUPPORTED,
        "the model's architecture is \"%.*s\"; junco runs qwen35, gemma4, llama, qwen2 and qwen3",
        JN_STR_ARGS(name));
}

static void load_ends(jn_loader *loader)
{
    jn_model *model = loader->model;
    jn_model_info *info = &model->info;
    const jn_gguf_tensor *table = jn_load_find(loader, "token_embd.weight");
    info->n_vocab = table ? table->dims[1] : 1;
    jn_load_check(loader, info->n_vocab <= MAX_VOCAB, JUNCO_ERR_UNSUPPORTED,
                  "the vocabulary has over 4 million tokens");
    model->embedding = jn_load_matrix(loader, "token_embd.weight", info->d_model, info->n_vocab);
    model->embedding_gain = 1;
    model->head_norm = jn_load_norm(loader, "output_norm.weight", JN_REQUIRED, info->d_model);
    model->head = model->embedding;
    if (table && jn_load_find(loader, "output.weight")) {
        model->head = jn_load_matrix(loader, "output.weight", info->d_model, info->n_vocab);
        info->decode_bytes -= table->size_bytes;
    }
    model->widths[JN_BUFFER_STREAM] = info->d_model;
}

/* The N of "blk.N.", or SIZE_MAX. */
static size_t layer_of(jn_str name)
{
    size_t layer = 0;
    size_t at = 4;
    if (name.size <= at || memcmp(name.data, "blk.", at) != 0) {
        return SIZE_MAX;
    }
    for (; at < jn_min(name.size, 10) && name.data[at] >= '0' && name.data[at] <= '9'; at++) {
        layer = layer * 10 + (size_t)(name.data[at] - '0');
    }
    return at > 4 ? layer : SIZE_MAX;
}

static junco_status check_all_bound(jn_loader *loader)
{
    const jn_gguf *gguf = loader->model->gguf;
    for (size_t i = 0; i < jn_gguf_n_tensors(gguf); i++) {
        const jn_str name = jn_gguf_tensor_at(gguf, i)->name;
        if (layer_of(name) < loader->model->info.n_layers || jn_str_is(name, "output.bias")) {
            jn_load_require_bound(loader, i);
        }
    }
    return loader->status;
}

/* The model runs without a block that junco cannot load. */
static void load_mtp(const jn_loader *owner, const family *f)
{
    jn_model *model = owner->model;
    jn_loader loader;
    if (jn_load_begin(&loader, model->gguf, NULL) != JUNCO_OK) {
        return;
    }
    jn_model *mtp = loader.model;
    mtp->info = (jn_model_info){.architecture = f->architecture,
                                .n_vocab = model->info.n_vocab,
                                .n_layers = 1,
                                .d_model = model->info.d_model};
    mtp->embedding = model->embedding;
    mtp->embedding_gain = model->embedding_gain;
    mtp->head = model->head;
    mtp->longest_row = mtp->widths[JN_BUFFER_STREAM] = model->info.d_model;
    mtp->widths[JN_BUFFER_INPUT] = 2 * model->info.d_model;
    mtp->attention[JN_SLIDING] = model->attention[JN_FULL];
    mtp->attention[JN_SLIDING].n_caches = 0;
    mtp->attention[JN_SLIDING].shape.window = MTP_WINDOW;
    mtp->layers = jn_load_memory(&loader, 1, sizeof *mtp->layers);
    loader.epsilon = owner->epsilon;
    loader.layer = (int)model->info.n_layers;
    f->load_mtp(&loader);
    if (jn_load_end(&loader, loader.status, &model->mtp) == JUNCO_OK) {
        model->longest_row =
            jn_max(model->longest_row, model->mtp->longest_row); /* they share scratch */
    }
}

static junco_status load(jn_loader *loader)
{
    jn_model *model = loader->model;
    jn_model_info *info = &model->info;
    const family *f = NULL;
    JN_TRY(find_family(model->gguf, &f, loader->error));
    info->architecture = f->architecture;

    /* Blocks that predict further tokens come after the layers, and are not needed to generate. */
    const size_t n_blocks = jn_load_size(loader, "block_count", JN_REQUIRED_SIZE, JN_MAX_LAYERS);
    info->n_layers = n_blocks - jn_load_count(loader, "nextn_predict_layers", n_blocks - 1);
    info->d_model = jn_load_size(loader, "embedding_length", JN_REQUIRED_SIZE, JN_MAX_WIDTH);
    info->trained_context = jn_load_count(loader, "context_length", UINT32_MAX);
    loader->epsilon = (float)jn_load_float(loader, "attention.layer_norm_rms_epsilon", 1e-6, 0, 1);
    jn_load_check(loader, jn_load_count(loader, "expert_count", JN_MAX_WIDTH) == 0,
                  JUNCO_ERR_UNSUPPORTED, "the model is a mixture of experts");
    if (loader->status == JUNCO_OK && info->n_layers < n_blocks &&
        !jn_gguf_find_tensor(model->gguf, "blk.0.attn_norm.weight")) {
        return jn_fail(
            loader->error, JUNCO_ERR_UNSUPPORTED,
            "the file holds only a model's MTP block; use the larger file that it came with");
    }
    load_ends(loader);
    model->layers = jn_load_memory(loader, info->n_layers, sizeof *model->layers);
    JN_TRY(loader->status);
    model->n_caching_layers = info->n_layers;
    f->load_layers(loader);
    info->forgets = model->state_floats > 0 || model->attention[JN_SLIDING].n_caches > 0;
    JN_TRY(check_all_bound(loader));
    if (f->load_mtp && info->n_layers < n_blocks) {
        load_mtp(loader, f);
    }
    return JUNCO_OK;
}

junco_status jn_model_load(jn_model **out, const jn_gguf *gguf, junco_error *error)
{
    jn_loader loader;
    *out = NULL;
    JN_TRY(jn_load_begin(&loader, gguf, error));
    return jn_load_end(&loader, load(&loader), out);
}

void jn_model_destroy(jn_model *model)
{
    while (model) {
        jn_model *mtp = model->mtp;
        jn_arena_free(&model->arena);
        free(model);
        model = mtp;
    }
}

const jn_model_info *jn_model_describe(const jn_model *model)
{
    return &model->info;
}
