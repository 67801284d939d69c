#include "generate/encoders.h"

#include "base/error.h"
#include "base/sizes.h"
#include "models/load.h"
#include "models/mmproj.h"
#include "platform/thread.h"

#include <stdlib.h>

typedef struct slot {
    jn_model *model;
    size_t n_users;
    bool is_released;
    uint64_t claimed_bytes;
} slot;

struct jn_encoders {
    jn_runtime *runtime;
    const jn_model *text;
    jn_lock *lock; /* over the rest */
    jn_gguf *mmproj;
    uint32_t in_file;
    slot slots[JUNCO_ENCODER_AUDIO + 1];
};

junco_status jn_encoders_create(jn_encoders **out, jn_runtime *runtime, const jn_model *text,
                                junco_error *error)
{
    jn_lock *lock = jn_lock_create();
    *out = lock ? calloc(1, sizeof **out) : NULL;
    if (!*out) {
        jn_lock_destroy(lock);
        return jn_fail_memory(error, "the engine");
    }
    **out = (jn_encoders){.runtime = runtime, .text = text, .lock = lock};
    return JUNCO_OK;
}

void jn_encoders_destroy(jn_encoders *encoders)
{
    if (encoders) {
        jn_encoders_release(encoders, UINT32_MAX);
        jn_gguf_close(encoders->mmproj);
        jn_lock_destroy(encoders->lock);
        free(encoders);
    }
}

junco_status jn_encoders_require_support(const jn_encoders *encoders, junco_error *error)
{
    return jn_mmproj_is_taken(encoders->text)
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                         "junco runs a %s model with text only; for images and audio, use Gemma 4",
                         jn_model_describe(encoders->text)->architecture);
}

junco_status jn_encoders_attach(jn_encoders *encoders, jn_gguf *mmproj, junco_error *error)
{
    uint32_t in_file = 0;
    jn_lock_acquire(encoders->lock);
    const junco_status status =
        encoders->mmproj ? jn_fail(error, JUNCO_ERR_ARGUMENT,
                                   "the engine has an mmproj file already; open another engine")
                         : jn_mmproj_check(mmproj, encoders->text, &in_file, error);
    if (status == JUNCO_OK) {
        encoders->mmproj = mmproj;
        encoders->in_file = in_file;
    } else {
        jn_gguf_close(mmproj);
    }
    jn_lock_release(encoders->lock);
    return status;
}

const jn_gguf *jn_encoders_file(jn_encoders *encoders)
{
    jn_lock_acquire(encoders->lock);
    const jn_gguf *mmproj = encoders->mmproj;
    jn_lock_release(encoders->lock);
    return mmproj;
}

uint32_t jn_encoders_list(jn_encoders *encoders, bool only_loaded)
{
    jn_lock_acquire(encoders->lock);
    uint32_t list = encoders->in_file;
    for (uint32_t i = JUNCO_ENCODER_VISION; only_loaded && i <= JUNCO_ENCODER_AUDIO; i++) {
        list &= encoders->slots[i].model ? UINT32_MAX : ~i;
    }
    jn_lock_release(encoders->lock);
    return list;
}

static junco_status load(jn_encoders *e, uint32_t encoder, junco_error *error)
{
    const char *name = encoder == JUNCO_ENCODER_VISION ? "image" : "audio";
    JN_TRY(jn_encoders_require_support(e, error));
    if (!e->mmproj) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the model's %s encoder is in a separate file; give it the mmproj file that "
                       "was published with it",
                       name);
    }
    if (!(e->in_file & encoder)) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the mmproj file has no %s encoder; use one that has", name);
    }
    return jn_mmproj_load(&e->slots[encoder].model, e->mmproj, encoder, e->text, error);
}

static void unload_if_due(jn_encoders *e, uint32_t encoder)
{
    slot *s = &e->slots[encoder];
    if (s->is_released && s->n_users == 0) {
        jn_runtime_forget(e->runtime, s->model);
        jn_model_destroy(s->model);
        jn_mmproj_drop(e->mmproj, encoder);
        jn_runtime_yield(e->runtime, &s->claimed_bytes, 0);
        *s = (slot){0};
    }
}

static void release(jn_encoders *e, uint32_t which)
{
    for (uint32_t i = JUNCO_ENCODER_VISION; i <= JUNCO_ENCODER_AUDIO; i++) {
        if ((which & i) && e->slots[i].model) {
            e->slots[i].is_released = true;
            unload_if_due(e, i);
        }
    }
}

uint64_t jn_encoder_weight_bytes(const jn_model *encoder)
{
    /* Touching its tensors brings in their neighbours, up to a huge page at each of a few ends. */
    const uint64_t bytes = jn_model_describe(encoder)->decode_bytes;
    return bytes + jn_smaller(bytes, 12 << 20);
}

/* Where memory is short, the other encoder makes way. */
static junco_status claim(jn_encoders *e, uint32_t encoder, junco_error *error)
{
    slot *s = &e->slots[encoder];
    const uint64_t bytes = jn_encoder_weight_bytes(s->model);
    if (jn_runtime_claim(e->runtime, &s->claimed_bytes, bytes, NULL) != JUNCO_OK ||
        jn_runtime_streams(e->runtime)) {
        release(e, ~encoder);
    }
    return jn_runtime_claim(e->runtime, &s->claimed_bytes, bytes, error);
}

junco_status jn_encoders_take(jn_encoders *encoders, uint32_t encoder, bool will_run,
                              const jn_model **out, junco_error *error)
{
    slot *s = &encoders->slots[encoder];
    jn_lock_acquire(encoders->lock);
    junco_status status = s->model ? JUNCO_OK : load(encoders, encoder, error);
    status = status == JUNCO_OK && will_run ? claim(encoders, encoder, error) : status;
    s->n_users += status == JUNCO_OK;
    *out = status == JUNCO_OK ? s->model : NULL;
    jn_lock_release(encoders->lock);
    return status;
}

void jn_encoders_give_back(jn_encoders *encoders, uint32_t encoder)
{
    jn_lock_acquire(encoders->lock);
    encoders->slots[encoder].n_users--;
    unload_if_due(encoders, encoder);
    jn_lock_release(encoders->lock);
}

void jn_encoders_release(jn_encoders *encoders, uint32_t which)
{
    jn_lock_acquire(encoders->lock);
    release(encoders, which);
    jn_lock_release(encoders->lock);
}
