#include "chat/sampling.h"

#include "base/error.h"

#include <math.h>

enum { QWEN35_4B_WIDTH = 2560 };

/* As the makers' model cards and generation_config.json files give them. */
static jn_sampling recommended(const jn_bundle *b, bool thinks)
{
    /* temperature, top_k, top_p, min_p, then the presence, frequency and repetition penalties */
    const char *family = b->info.architecture;
    if (strcmp(family, "qwen35") == 0 && thinks) {
        return (jn_sampling){1.0F, 20, 0.95F, 0, 1.5F, 0, 1};
    }
    if (strcmp(family, "qwen35") == 0) {
        return b->info.embedding_length < QWEN35_4B_WIDTH
                   ? (jn_sampling){1.0F, 20, 1.0F, 0, 2.0F, 0, 1}
                   : (jn_sampling){0.7F, 20, 0.8F, 0, 1.5F, 0, 1};
    }
    if (strcmp(family, "gemma4") == 0) {
        return (jn_sampling){1.0F, 64, 0.95F, 0, 0, 0, 1};
    }
    if (strcmp(family, "llama") != 0) {
        const float repetition = strcmp(family, "qwen2") == 0 ? 1.05F : 1.0F;
        return thinks ? (jn_sampling){0.6F, 20, 0.95F, 0, 0, 0, 1}
                      : (jn_sampling){0.7F, 20, 0.8F, 0, 0, 0, repetition};
    }
    jn_str scheme = {0};
    (void)jn_gguf_get_string(b->gguf, "tokenizer.ggml.pre", JN_OPTIONAL, &scheme, NULL);
    return (jn_sampling){jn_str_is(scheme, "smollm") ? 0.2F : 0.6F, 0, 0.9F, 0, 0, 0, 1};
}

/* A protocol buffer does not tell 0 from nothing. */
static void take_stated(const jn_litertlm_settings *file, jn_sampling *out)
{
    out->top_k = file->top_k > 0 ? file->top_k : out->top_k;
    out->top_p = file->top_p > 0 && file->top_p <= 1 ? file->top_p : out->top_p;
    out->temperature =
        file->temperature > 0 && file->temperature <= 100 ? file->temperature : out->temperature;
}

typedef struct setting {
    const char *name;
    const char *key; /* in the file, if it may be there */
    float given;
    float min, max;
    float *out;
} setting;

junco_status jn_sampling_choose(const jn_bundle *bundle, const junco_reply_options *options,
                                bool thinks, jn_sampling *out, junco_error *error)
{
    const junco_reply_options *o = options;
    const bool is_greedy = o->temperature == 0;
    *out = is_greedy ? (jn_sampling){.top_p = 1, .repetition_penalty = 1}
                     : recommended(bundle, thinks);
    if (bundle->litertlm && !is_greedy) {
        take_stated(&bundle->litertlm->settings, out);
    }
    const setting settings[] = {
        {"the temperature", "general.sampling.temp", o->temperature, 0, 100, &out->temperature},
        {"top-p", "general.sampling.top_p", o->top_p, 0, 1, &out->top_p},
        {"min-p", "general.sampling.min_p", o->min_p, 0, 1, &out->min_p},
        {"the presence penalty", NULL, o->presence_penalty, -100, 100, &out->presence_penalty},
        {"the frequency penalty", NULL, o->frequency_penalty, -100, 100, &out->frequency_penalty},
        {"the repetition penalty", "general.sampling.penalty_repeat", o->repetition_penalty, 0.01F,
         100, &out->repetition_penalty},
    };
    for (const setting *s = settings; s < settings + JN_COUNT(settings); s++) {
        if (s->given < s->min || s->given > s->max) {
            return jn_fail(error, JUNCO_ERR_ARGUMENT, "%s is %g; give a value from %g to %g",
                           s->name, (double)s->given, (double)s->min, (double)s->max);
        }
        double value = *s->out;
        if (s->key && !is_greedy && bundle->gguf &&
            jn_gguf_get_float(bundle->gguf, s->key, JN_OPTIONAL, s->min, s->max, &value, NULL) ==
                JUNCO_OK) {
            *s->out = (float)value;
        }
        *s->out = isnan(s->given) ? *s->out : s->given;
    }
    if (o->top_k < -1) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "top-k is %d; give 0 or more", (int)o->top_k);
    }
    int64_t top_k = out->top_k;
    if (bundle->gguf && jn_gguf_get_int(bundle->gguf, "general.sampling.top_k", JN_OPTIONAL, 0,
                                        INT32_MAX, &top_k, NULL) == JUNCO_OK) {
        out->top_k = (int32_t)top_k;
    }
    out->top_k = o->top_k == -1 ? out->top_k : o->top_k;
    return JUNCO_OK;
}
