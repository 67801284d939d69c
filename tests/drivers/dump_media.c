/* dump_media runs one step of preprocessing, from stdin to stdout:
 *
 *   fit                                 uint32 (width, height, tokens)s to (width, height)s
 *   resize WIDTH HEIGHT WIDTH HEIGHT    RGB bytes to RGB bytes
 *   patches WIDTH HEIGHT TOKENS         RGB bytes to float32 patches
 *   resample RATE                       float32 samples to float32 samples
 *   mel                                 float32 samples to float32 frames */
#include "base/array.h"
#include "media/image.h"
#include "media/mel.h"
#include "media/resample.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool dump_fits(const uint32_t *cases, size_t n_cases)
{
    for (size_t i = 0; i < n_cases; i++) {
        const jn_picture picture = {.width = cases[3 * i], .height = cases[3 * i + 1]};
        const jn_picture fit = jn_picture_fit(&picture, cases[3 * i + 2]);
        const uint32_t size[] = {(uint32_t)fit.width, (uint32_t)fit.height};
        fwrite(size, sizeof size, 1, stdout);
    }
    return true;
}

static bool dump_scaled(jn_picture out, const jn_picture *picture, bool as_patches)
{
    const size_t n_values = 3 * out.width * out.height;
    out.rgb = n_values ? malloc(n_values) : NULL;
    const bool is_done = out.rgb && jn_picture_resize(&out, picture);
    if (is_done && !as_patches) {
        fwrite(out.rgb, 1, n_values, stdout);
    }
    for (size_t i = 0; is_done && as_patches && i < n_values / JN_PATCH_VALUES; i++) {
        float patch[JN_PATCH_VALUES];
        jn_picture_patch(patch, &out, i);
        fwrite(patch, sizeof patch, 1, stdout);
    }
    free(out.rgb);
    return is_done;
}

static bool dump_resampled(const jn_signal *signal)
{
    const size_t n = jn_resampled_size(signal, true);
    float *out = calloc(n + 1, sizeof *out);
    const bool is_done = out && jn_resample(out, signal, 0, n);
    if (is_done) {
        fwrite(out, sizeof *out, n, stdout);
    }
    free(out);
    return is_done;
}

static bool dump_mel(const jn_signal *signal)
{
    for (size_t i = 0; i < jn_mel_count(signal->n_samples); i++) {
        float frame[JN_MEL_BINS];
        jn_mel_frames(frame, signal->samples, i, 1);
        fwrite(frame, sizeof frame, 1, stdout);
    }
    return true;
}

static bool dump(const char *step, const size_t *numbers, void *input, size_t n_bytes)
{
    const jn_picture picture = {input, numbers[0], numbers[1]};
    const jn_signal signal = {input, n_bytes / sizeof(float), (uint32_t)numbers[0]};
    const bool is_picture = n_bytes > 0 && n_bytes == 3 * picture.width * picture.height;
    if (strcmp(step, "fit") == 0) {
        return dump_fits(input, n_bytes / (3 * sizeof(uint32_t)));
    }
    if (strcmp(step, "resize") == 0 && is_picture) {
        return dump_scaled((jn_picture){NULL, numbers[2], numbers[3]}, &picture, false);
    }
    if (strcmp(step, "patches") == 0 && is_picture) {
        return dump_scaled(jn_picture_fit(&picture, numbers[2]), &picture, true);
    }
    if (strcmp(step, "resample") == 0 && signal.rate > 0) {
        return dump_resampled(&signal);
    }
    return strcmp(step, "mel") == 0 && dump_mel(&signal);
}

int main(int argc, char **argv)
{
    size_t numbers[4] = {0};
    for (size_t i = 0; i < JN_COUNT(numbers) && i + 2 < (size_t)argc; i++) {
        numbers[i] = strtoul(argv[i + 2], NULL, 10);
    }
    jn_bytes input = {0};
    bool is_ok = argc > 1;
    while (is_ok && !feof(stdin) && !ferror(stdin)) {
        char block[65536];
        is_ok = jn_bytes_append(&input, block, fread(block, 1, sizeof block, stdin));
    }
    is_ok = is_ok && dump(argv[1], numbers, input.items, input.count);
    free(input.items);
    return !is_ok;
}
