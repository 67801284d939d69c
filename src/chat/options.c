#include "chat/options.h"

#include "base/error.h"
#include "base/sizes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MAX_STRUCT_BYTES = 4096 };

void jn_struct_give(void *to, size_t struct_size, const void *from, size_t size)
{
    if (to) {
        memset(to, 0, struct_size);
        memcpy(to, from, jn_min(struct_size, size));
    }
}

junco_status jn_options_take(void *options, size_t size, const void *given, const char *name,
                             junco_error *error)
{
    if (!given) {
        return JUNCO_OK;
    }
    size_t struct_size = 0;
    memcpy(&struct_size, given, sizeof struct_size);
    if (struct_size < sizeof struct_size || struct_size > MAX_STRUCT_BYTES) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "the options have no valid size; start them with %s_init()", name);
    }
    for (size_t i = size; i < struct_size; i++) {
        if (((const uint8_t *)given)[i]) {
            return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                           "%s has a field set that junco %s lacks; use a newer library", name,
                           junco_version());
        }
    }
    memcpy(options, given, jn_min(struct_size, size));
    return JUNCO_OK;
}

junco_status jn_flags_check(uint64_t flags, uint64_t known, junco_error *error)
{
    if (flags & ~known) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "junco %s does not know the flags 0x%" PRIx64 "; clear them",
                       junco_version(), flags & ~known);
    }
    return JUNCO_OK;
}

junco_status jn_check_image_tokens(size_t n_tokens, junco_error *error)
{
    if (n_tokens && (n_tokens < JUNCO_MIN_IMAGE_TOKENS || n_tokens > JUNCO_MAX_IMAGE_TOKENS)) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "an image cannot take %zu tokens; give %d to %d",
                       n_tokens, JUNCO_MIN_IMAGE_TOKENS, JUNCO_MAX_IMAGE_TOKENS);
    }
    return JUNCO_OK;
}

void junco_engine_options_init(junco_engine_options *options, size_t struct_size)
{
    const junco_engine_options defaults = {.struct_size = struct_size};
    jn_struct_give(options, struct_size, &defaults, sizeof defaults);
}

void junco_conversation_options_init(junco_conversation_options *options, size_t struct_size)
{
    const junco_conversation_options defaults = {.struct_size = struct_size};
    jn_struct_give(options, struct_size, &defaults, sizeof defaults);
}

void junco_prefill_options_init(junco_prefill_options *options, size_t struct_size)
{
    const junco_prefill_options defaults = {.struct_size = struct_size, .n_logits = 1};
    jn_struct_give(options, struct_size, &defaults, sizeof defaults);
}

void junco_plan_options_init(junco_plan_options *options, size_t struct_size)
{
    const junco_plan_options defaults = {.struct_size = struct_size, .prompt_tokens = 512};
    jn_struct_give(options, struct_size, &defaults, sizeof defaults);
}

void junco_image_init(junco_image *image, size_t struct_size)
{
    const junco_image defaults = {.struct_size = struct_size};
    jn_struct_give(image, struct_size, &defaults, sizeof defaults);
}

void junco_audio_init(junco_audio *audio, size_t struct_size)
{
    const junco_audio defaults = {
        .struct_size = struct_size, .n_channels = 1, .sample_rate = 16000};
    jn_struct_give(audio, struct_size, &defaults, sizeof defaults);
}

void junco_reply_options_init(junco_reply_options *options, size_t struct_size)
{
    const junco_reply_options defaults = {
        .struct_size = struct_size,
        .max_tokens = SIZE_MAX,
        .seed = JUNCO_SEED_RANDOM,
        .temperature = NAN,
        .top_k = -1,
        .top_p = NAN,
        .min_p = NAN,
        .presence_penalty = NAN,
        .frequency_penalty = NAN,
        .repetition_penalty = NAN,
    };
    jn_struct_give(options, struct_size, &defaults, sizeof defaults);
}
