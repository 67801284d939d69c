#include "models/mmproj.h"

#include "base/error.h"
#include "models/load.h"
#include "models/parts.h"

typedef struct kind {
    const char *settings; /* what its keys start with */
    const char *tensors;  /* and most of its tensors */
    const char *projection;
    const char *has_key;
    const char *type_key;
    const char *type;
    void (*load)(jn_loader *loader, size_t n_results);
} kind;

static const kind KINDS[] = {
    [JUNCO_ENCODER_VISION] = {"clip.vision", "v.", "mm.input_projection.weight",
                              "clip.has_vision_encoder", "clip.vision.projector_type", "gemma4v",
                              jn_load_gemma4_vision},
    [JUNCO_ENCODER_AUDIO] = {"clip.audio", "a.", "mm.a.input_projection.weight",
                             "clip.has_audio_encoder", "clip.audio.projector_type", "gemma4a",
                             jn_load_gemma4_audio},
};

#define USE_ITS_OWN "use the mmproj file that was published with this model"

bool jn_mmproj_is_taken(const jn_model *text)
{
    return strcmp(text->info.architecture, "gemma4") == 0;
}

static junco_status check_kind(const jn_gguf *mmproj, const jn_model *text, const kind *k,
                               junco_error *error)
{
    jn_str type = {0};
    JN_TRY(jn_gguf_get_string(mmproj, "clip.projector_type", JN_OPTIONAL, &type, error));
    JN_TRY(jn_gguf_get_string(mmproj, k->type_key, JN_OPTIONAL, &type, error));
    if (!jn_str_is(type, k->type)) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the mmproj file is another model's: its encoder is of type \"%.*s\", not "
                       "%s; " USE_ITS_OWN,
                       JN_STR_ARGS(type), k->type);
    }
    const jn_gguf_tensor *projection = jn_gguf_find_tensor(mmproj, k->projection);
    if (!projection) {
        return jn_fail(error, JUNCO_ERR_FORMAT, "the mmproj file lacks %s; " JN_DAMAGED,
                       k->projection);
    }
    if (projection->dims[1] != text->info.d_model) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the mmproj file is another model's: it makes embeddings of %zu values, and "
                       "this model takes %zu; " USE_ITS_OWN,
                       projection->dims[1], text->info.d_model);
    }
    return JUNCO_OK;
}

junco_status jn_mmproj_check(const jn_gguf *mmproj, const jn_model *text, uint32_t *encoders,
                             junco_error *error)
{
    *encoders = 0;
    for (uint32_t i = JUNCO_ENCODER_VISION; i <= JUNCO_ENCODER_AUDIO; i++) {
        bool has_it = false;
        JN_TRY(jn_gguf_get_bool(mmproj, KINDS[i].has_key, JN_OPTIONAL, &has_it, error));
        JN_TRY(has_it ? check_kind(mmproj, text, &KINDS[i], error) : JUNCO_OK);
        *encoders |= has_it ? i : 0;
    }
    return *encoders ? JUNCO_OK
                     : jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                               "the file is not an mmproj: it has no image or audio "
                               "encoder; " USE_ITS_OWN);
}

static bool belongs_to(const kind *k, jn_str name)
{
    return jn_str_is(name, k->projection) ||
           (name.size > 2 && memcmp(name.data, k->tensors, 2) == 0);
}

static junco_status load(jn_loader *loader, const kind *k, size_t n_results)
{
    jn_model *model = loader->model;
    model->info.architecture = k->settings;
    model->may_round = jn_gguf_find_tensor(model->gguf, k->projection)->type != JN_F32;
    loader->layer_prefix = k->tensors;
    loader->has_clips = true;
    model->info.n_layers = jn_load_size(loader, "block_count", JN_REQUIRED_SIZE, JN_MAX_LAYERS);
    model->info.d_model = jn_load_size(loader, "embedding_length", JN_REQUIRED_SIZE, JN_MAX_WIDTH);
    model->widths[JN_BUFFER_STREAM] = model->info.d_model;
    loader->epsilon = (float)jn_load_float(loader, "attention.layer_norm_epsilon", 1e-6, 0, 1);
    k->load(loader, n_results);
    for (size_t i = 0; i < jn_gguf_n_tensors(model->gguf); i++) {
        if (belongs_to(k, jn_gguf_tensor_at(model->gguf, i)->name)) {
            jn_load_require_bound(loader, i);
        }
    }
    return loader->status;
}

junco_status jn_mmproj_load(jn_model **out, const jn_gguf *mmproj, uint32_t encoder,
                            const jn_model *text, junco_error *error)
{
    jn_loader loader;
    *out = NULL;
    JN_TRY(jn_load_begin(&loader, mmproj, error));
    return jn_load_end(&loader, load(&loader, &KINDS[encoder], text->info.d_model), out);
}

void jn_mmproj_drop(const jn_gguf *mmproj, uint32_t encoder)
{
    for (size_t i = 0; i < jn_gguf_n_tensors(mmproj); i++) {
        const jn_gguf_tensor *tensor = jn_gguf_tensor_at(mmproj, i);
        if (belongs_to(&KINDS[encoder], tensor->name)) {
            jn_gguf_drop(mmproj, tensor);
        }
    }
}
