#include "support/unit.h"

#include "base/array.h"
#include "base/sizes.h"
#include "media/image.h"
#include "media/mel.h"
#include "media/resample.h"
#include "support/random.h"

#include <math.h>

enum { TOKEN_SIDE = JN_TOKEN_PATCHES * JN_PATCH_SIDE };

static const uint32_t RATES[] = {
    JUNCO_MIN_SAMPLE_RATE, 8000, 15999, 16000, 22050, 44100, 44101, 48000, JUNCO_MAX_SAMPLE_RATE,
};

/* From 1 to 2^n_bits - 1, with small sizes as likely as large ones. */
static size_t random_size(size_t n_bits)
{
    return 1 + random_below(((size_t)2 << random_below(n_bits)) - 1);
}

static jn_picture blank_picture(size_t width, size_t height)
{
    return (jn_picture){allocated(width * height, 3), width, height};
}

/* A block of its own, so that a sanitizer sees any read past the end. */
static float *copy_of(const float *samples, size_t n)
{
    return memcpy(allocated(jn_max(n, 1), sizeof *samples), samples, n * sizeof *samples);
}

TEST(a_fitted_picture_fills_its_budget_and_keeps_its_shape)
{
    random_seed(1);
    for (size_t round = 0; round < 20000; round++) {
        const jn_picture picture = {NULL, random_size(16), random_size(16)};
        const size_t budget = JUNCO_MIN_IMAGE_TOKENS +
                              random_below(JUNCO_MAX_IMAGE_TOKENS - JUNCO_MIN_IMAGE_TOKENS + 1);
        const jn_picture fit = jn_picture_fit(&picture, budget);
        const uint64_t n_across = fit.width / TOKEN_SIDE;
        const uint64_t n_down = fit.height / TOKEN_SIDE;
        assert_true(fit.width % TOKEN_SIDE == 0 && fit.height % TOKEN_SIDE == 0);
        assert_in_range(n_across * n_down, 1, budget);
        assert_true((n_across + 1) * (n_down + 1) >= budget);
        /* Neither side is a whole token short, unless the picture is too thin for the budget. */
        assert_true(n_across == budget ||
                    (n_across + 1) * picture.height >= n_down * picture.width);
        assert_true(n_down == budget || (n_down + 1) * picture.width >= n_across * picture.height);
    }
}

/* Red depends only on x, green only on y, and blue on neither. Each must then come out as it would
 * from one row or one column, wherever strips begin and whichever pass is first. */
TEST(scaling_keeps_axes_and_channels_apart)
{
    random_seed(2);
    for (size_t round = 0; round < 150; round++) {
        const jn_picture in = blank_picture(random_size(9), random_size(9));
        const jn_picture out = blank_picture(random_size(9), random_size(9));
        const jn_picture row = blank_picture(in.width, 1);
        const jn_picture column = blank_picture(1, in.height);
        const jn_picture out_row = blank_picture(out.width, 1);
        const jn_picture out_column = blank_picture(1, out.height);
        const uint8_t blue = (uint8_t)random_bits();
        for (size_t x = 0; x < in.width; x++) {
            row.rgb[3 * x] = (uint8_t)random_bits();
        }
        for (size_t y = 0; y < in.height; y++) {
            column.rgb[3 * y] = (uint8_t)random_bits();
            for (size_t x = 0; x < in.width; x++) {
                const uint8_t pixel[] = {row.rgb[3 * x], column.rgb[3 * y], blue};
                memcpy(in.rgb + 3 * (y * in.width + x), pixel, 3);
            }
        }
        assert_true(jn_picture_resize(&out, &in));
        assert_true(jn_picture_resize(&out_row, &row));
        assert_true(jn_picture_resize(&out_column, &column));
        for (size_t y = 0; y < out.height; y++) {
            for (size_t x = 0; x < out.width; x++) {
                const uint8_t pixel[] = {out_row.rgb[3 * x], out_column.rgb[3 * y], blue};
                assert_memory_equal(out.rgb + 3 * (y * out.width + x), pixel, 3);
            }
        }
        free(in.rgb);
        free(out.rgb);
        free(row.rgb);
        free(column.rgb);
        free(out_row.rgb);
        free(out_column.rgb);
    }
}

TEST(a_white_sliver_stays_white)
{
    static const size_t shapes[][2] = {
        {1, 1}, {1, JUNCO_MAX_IMAGE_SIDE}, {JUNCO_MAX_IMAGE_SIDE, 1}};
    for (size_t i = 0; i < JN_COUNT(shapes); i++) {
        const jn_picture in = blank_picture(shapes[i][0], shapes[i][1]);
        const jn_picture fit = jn_picture_fit(&in, JUNCO_MIN_IMAGE_TOKENS);
        const jn_picture out = blank_picture(fit.width, fit.height);
        memset(in.rgb, 255, 3 * in.width * in.height);
        assert_true(jn_picture_resize(&out, &in));
        for (size_t at = 0; at < 3 * out.width * out.height; at++) {
            assert_int_equal(out.rgb[at], 255);
        }
        free(in.rgb);
        free(out.rgb);
    }
}

TEST(a_pixel_lands_in_its_patch)
{
    const jn_picture picture = blank_picture((size_t)2 * TOKEN_SIDE, TOKEN_SIDE);
    picture.rgb[3 * (21 * picture.width + 39) + 1] = 255; /* green, at (7, 5) of patch (2, 1) */
    for (size_t index = 0; index < 18; index++) {
        float patch[JN_PATCH_VALUES];
        jn_picture_patch(patch, &picture, index);
        for (size_t i = 0; i < JN_PATCH_VALUES; i++) {
            assert_true(patch[i] == (index == 6 + 2 && i == 256 + 5 * 16 + 7 ? 1 : -1));
        }
    }
    free(picture.rgb);
}

TEST(audio_that_arrives_in_pieces_is_resampled_to_the_same_bits)
{
    random_seed(3);
    for (size_t r = 0; r < JN_COUNT(RATES); r++) {
        const size_t n_samples = RATES[r] / 25 + 100 + random_below(50);
        float *samples = allocated(n_samples, sizeof *samples);
        random_floats(samples, n_samples, 1);
        const jn_signal whole = {samples, n_samples, RATES[r]};
        const size_t n = jn_resampled_size(&whole, true);
        assert_int_equal(n, jn_divide_up(n_samples * JN_AUDIO_RATE, RATES[r]));
        float *expected = allocated(n, sizeof *expected);
        float *out = allocated(n, sizeof *out);
        assert_true(jn_resample(expected, &whole, 0, n));

        size_t n_done = 0;
        for (size_t n_heard = 0; n_heard < n_samples; n_heard += 1 + random_below(n_samples / 10)) {
            float *heard = copy_of(samples, n_heard);
            const jn_signal part = {heard, n_heard, RATES[r]};
            const size_t n_settled = jn_resampled_size(&part, false);
            assert_in_range(n_settled, n_done, jn_resampled_size(&part, true));
            assert_true(jn_resample(out + n_done, &part, n_done, n_settled - n_done));
            n_done = n_settled;
            free(heard);
        }
        assert_true(n_done > 0);
        assert_true(jn_resample(out + n_done, &whole, n_done, n - n_done));
        assert_memory_equal(out, expected, n * sizeof *out);
        if (RATES[r] == JN_AUDIO_RATE) {
            assert_memory_equal(out, samples, n * sizeof *out);
        }
        free(samples);
        free(expected);
        free(out);
    }
}

/* A NaN shows in every sample that reads it, however small its weight. */
TEST(a_sample_is_settled_as_soon_as_it_reads_nothing_that_is_to_come)
{
    random_seed(4);
    for (size_t round = 0; round < 5 * JN_COUNT(RATES); round++) {
        const uint32_t rate = RATES[round % JN_COUNT(RATES)];
        const size_t n_heard = rate / 100 + 100 + random_below(1000);
        float *samples = allocated(n_heard + 1, sizeof *samples);
        samples[n_heard] = NAN;
        const size_t n_settled = jn_resampled_size(&(jn_signal){samples, n_heard, rate}, false);
        float out[2];
        assert_true(jn_resample(out, &(jn_signal){samples, n_heard + 1, rate}, n_settled - 1, 2));
        assert_true(out[0] == 0 && isnan(out[1]));
        free(samples);
    }
}

TEST(a_signal_has_silence_on_both_sides)
{
    random_seed(5);
    for (size_t r = 0; r < JN_COUNT(RATES); r++) {
        /* A second of silence shifts the result by whole samples at any rate. */
        const size_t n_samples = random_size(4);
        const size_t n_padded = (size_t)2 * RATES[r];
        float *padded = allocated(n_padded, sizeof *padded);
        random_floats(padded + RATES[r], n_samples, 1);
        float *samples = copy_of(padded + RATES[r], n_samples);
        const jn_signal signal = {samples, n_samples, RATES[r]};
        const size_t n = jn_resampled_size(&signal, true);
        float out[256];
        float expected[256];
        assert_in_range(n, 1, JN_COUNT(out));
        assert_true(jn_resample(out, &signal, 0, n));
        assert_true(
            jn_resample(expected, &(jn_signal){padded, n_padded, RATES[r]}, JN_AUDIO_RATE, n));
        assert_memory_equal(out, expected, n * sizeof *out);
        free(padded);
        free(samples);
    }
}

TEST(audio_that_arrives_in_pieces_gives_the_same_mel_frames)
{
    enum { N_FRAMES = 24, N_SAMPLES = N_FRAMES * JN_MEL_HOP + 1 };
    static float samples[N_SAMPLES];
    static float expected[N_FRAMES * JN_MEL_BINS];
    static float out[N_FRAMES * JN_MEL_BINS];
    random_seed(6);
    random_floats(samples, N_SAMPLES, 1);
    jn_mel_frames(expected, samples, 0, N_FRAMES);
    for (size_t n_done = 0, n_heard = 0; n_done < N_FRAMES;) {
        n_heard = jn_min(n_heard + random_size(10), N_SAMPLES);
        float *heard = copy_of(samples, n_heard);
        jn_mel_frames(out + n_done * JN_MEL_BINS, heard, n_done, jn_mel_count(n_heard) - n_done);
        n_done = jn_mel_count(n_heard);
        free(heard);
    }
    assert_memory_equal(out, expected, sizeof out);
}

TEST(a_tone_is_loudest_in_the_mel_bin_at_its_pitch)
{
    for (size_t bin = 40; bin < JN_MEL_BINS; bin += 3) {
        const double mels = 2595 * log10(1 + 8000.0 / 700) * (double)(bin + 1) / (JN_MEL_BINS + 1);
        const double hertz = 700 * (pow(10, mels / 2595) - 1);
        float samples[2 * JN_MEL_HOP + 1];
        for (size_t i = 0; i < JN_COUNT(samples); i++) {
            samples[i] = (float)sin(2 * JN_PI * hertz * (double)i / JN_AUDIO_RATE);
        }
        float frame[JN_MEL_BINS];
        jn_mel_frames(frame, samples, 1, 1);
        for (size_t other = 0; other < JN_MEL_BINS; other++) {
            assert_true(other == bin || frame[other] < frame[bin]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fitted_picture_fills_its_budget_and_keeps_its_shape),
        cmocka_unit_test(scaling_keeps_axes_and_channels_apart),
        cmocka_unit_test(a_white_sliver_stays_white),
        cmocka_unit_test(a_pixel_lands_in_its_patch),
        cmocka_unit_test(audio_that_arrives_in_pieces_is_resampled_to_the_same_bits),
        cmocka_unit_test(a_sample_is_settled_as_soon_as_it_reads_nothing_that_is_to_come),
        cmocka_unit_test(a_signal_has_silence_on_both_sides),
        cmocka_unit_test(audio_that_arrives_in_pieces_gives_the_same_mel_frames),
        cmocka_unit_test(a_tone_is_loudest_in_the_mel_bin_at_its_pitch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
