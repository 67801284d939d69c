#include "generate/medium.h"

#include "backends/shapes.h"
#include "base/error.h"
#include "base/sizes.h"
#include "media/mel.h"

#include <stdlib.h>

enum { TOKEN_FRAMES = 4, TOKEN_SIDE = JN_TOKEN_PATCHES * JN_PATCH_SIDE };

_Static_assert(JN_SUBSAMPLE_INPUTS == 3 * 3 * JN_MEL_BINS, "a token's input is nine frames");

uint64_t jn_picture_bytes(size_t n_tokens, size_t width)
{
    return (uint64_t)n_tokens * ((size_t)3 * TOKEN_SIDE * TOKEN_SIDE + width * sizeof(float));
}

uint64_t jn_clip_bytes(size_t n_samples, size_t width)
{
    const size_t n_tokens = jn_divide_up(jn_mel_count(n_samples), TOKEN_FRAMES);
    return (n_samples + (uint64_t)n_tokens * width) * sizeof(float);
}

static bool resize_floats(float **floats, size_t count)
{
    float *resized = realloc(*floats, jn_max(count, 1) * sizeof *resized);
    *floats = resized ? resized : *floats;
    return resized != NULL;
}

bool jn_medium_set_picture(jn_medium *medium, const jn_picture *picture, size_t max_tokens)
{
    jn_picture fitted = jn_picture_fit(picture, max_tokens);
    const size_t n_tokens = (fitted.width / TOKEN_SIDE) * (fitted.height / TOKEN_SIDE);
    fitted.rgb = malloc(fitted.width * fitted.height * 3);
    if (!fitted.rgb || !jn_picture_resize(&fitted, picture) ||
        !resize_floats(&medium->embeddings, n_tokens * medium->width)) {
        free(fitted.rgb);
        return false;
    }
    medium->picture = fitted;
    medium->n_tokens = n_tokens;
    medium->is_whole = true;
    return true;
}

bool jn_medium_extend(jn_medium *medium, const jn_signal *signal, size_t first, size_t n_samples,
                      bool is_whole)
{
    const size_t n_frames = jn_mel_count(n_samples);
    const size_t n_tokens =
        is_whole ? jn_divide_up(n_frames, TOKEN_FRAMES) : n_frames / TOKEN_FRAMES;
    const size_t n_had = medium->n_samples;
    if (!resize_floats(&medium->samples, n_samples) ||
        !resize_floats(&medium->embeddings, n_tokens * medium->width) ||
        !jn_resample(medium->samples + n_had, signal, first + n_had, n_samples - n_had)) {
        return false;
    }
    medium->n_samples = n_samples;
    medium->n_tokens = n_tokens;
    medium->is_whole = is_whole;
    return true;
}

size_t jn_medium_count_tokens(const jn_medium *like)
{
    if (like->encoder == JUNCO_ENCODER_AUDIO) {
        return jn_divide_up(jn_mel_count(like->n_samples), TOKEN_FRAMES);
    }
    const jn_picture *p = &like->picture;
    const size_t n_tokens = (p->width / TOKEN_SIDE) * (p->height / TOKEN_SIDE);
    const bool is_tiled = p->width % TOKEN_SIDE == 0 && p->height % TOKEN_SIDE == 0;
    return is_tiled && n_tokens <= JUNCO_MAX_IMAGE_TOKENS ? n_tokens : 0;
}

bool jn_medium_make_blank(jn_medium *medium, const jn_medium *like)
{
    const jn_picture *p = &like->picture;
    medium->n_tokens = jn_medium_count_tokens(like);
    medium->n_samples = like->n_samples;
    medium->is_whole = true;
    if (medium->encoder == JUNCO_ENCODER_VISION) {
        medium->picture = (jn_picture){malloc(p->width * p->height * 3), p->width, p->height};
    }
    return (medium->encoder == JUNCO_ENCODER_VISION
                ? medium->picture.rgb != NULL
                : resize_floats(&medium->samples, medium->n_samples)) &&
           resize_floats(&medium->embeddings, medium->n_tokens * medium->width);
}

void jn_medium_copy(jn_medium *blank, const jn_medium *from)
{
    if (from->encoder == JUNCO_ENCODER_VISION) {
        memcpy(blank->picture.rgb, from->picture.rgb,
               from->picture.width * from->picture.height * 3);
    } else {
        memcpy(blank->samples, from->samples, from->n_samples * sizeof(float));
    }
    if (jn_medium_is_encoded(from)) {
        memcpy(blank->embeddings, from->embeddings, from->n_tokens * from->width * sizeof(float));
        blank->progress.n_tokens = from->n_tokens;
    }
}

static void fill_patch(const void *medium, size_t index, float *inputs)
{
    jn_picture_patch(inputs, &((const jn_medium *)medium)->picture, index);
}

/* Token t rests on the windows around frames 4t - 2, 4t and 4t + 2. Frames outside the clip are
 * zeros, and so is all of a window whose middle is outside it. */
static void fill_frames(const void *source, size_t token, float *inputs)
{
    enum { LEAD = 3, N_FRAMES = 7 };
    const jn_medium *medium = source;
    const size_t start = TOKEN_FRAMES * token;
    const size_t first = token ? 0 : LEAD;
    const size_t end = jn_min(N_FRAMES, jn_mel_count(medium->n_samples) + LEAD - start);
    float frames[N_FRAMES][JN_MEL_BINS] = {{0}};
    jn_mel_frames(frames[first], medium->samples, start + first - LEAD, end - first);
    for (size_t window = 0; window < 3; window++, inputs += (size_t)3 * JN_MEL_BINS) {
        if (2 * window + 1 < end) {
            memcpy(inputs, frames + 2 * window, 3 * sizeof frames[0]);
        } else {
            memset(inputs, 0, 3 * sizeof frames[0]);
        }
    }
}

junco_status jn_medium_encode(jn_medium *medium, jn_encoders *encoders, jn_runtime *runtime,
                              const atomic_bool *cancel, junco_error *error)
{
    jn_encoding encoding = {runtime, NULL, fill_frames, medium, medium->embeddings, cancel};
    JN_TRY(jn_encoders_take(encoders, medium->encoder, true, &encoding.model, error));
    junco_status status = JUNCO_OK;
    if (medium->encoder == JUNCO_ENCODER_VISION) {
        encoding.fill = fill_patch;
        status = jn_encode_image(&encoding, medium->picture.width / JN_PATCH_SIDE,
                                 medium->picture.height / JN_PATCH_SIDE, error);
        medium->progress.n_tokens = status == JUNCO_OK ? medium->n_tokens : 0;
    } else {
        status = jn_encode_audio(&encoding, &medium->progress, medium->n_tokens, error);
    }
    jn_encoders_give_back(encoders, medium->encoder);
    if (status == JUNCO_OK && medium->is_whole) {
        jn_pages_free(&medium->progress.states);
    }
    return status;
}

void jn_medium_free(jn_medium *medium)
{
    free(medium->picture.rgb);
    free(medium->samples);
    free(medium->embeddings);
    jn_pages_free(&medium->progress.states);
}
