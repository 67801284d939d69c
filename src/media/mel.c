/* A frame is 20 ms under a Hann window, centred on a multiple of the hop. The magnitudes of its
 * spectrum are summed under triangles that are evenly spaced in mels, and the logarithm is taken.
 *
 * The transform is in double precision: the logarithm would magnify a float's rounding in the quiet
 * bins of a loud frame. */
#include "media/mel.h"

#include "media/resample.h"

#include <math.h>

enum {
    FRAME_SAMPLES = 2 * JN_MEL_HOP,
    N_POINTS = 256,              /* complex; they hold 512 real values, a frame and then zeros */
    N_CORNERS = JN_MEL_BINS + 2, /* triangle m rises from corner m and ends at corner m + 2 */
};

static const double MEL_FLOOR = 1e-3;

typedef struct tables {
    float window[FRAME_SAMPLES];
    /* [half + k] is exp(-i pi k / half), for each power of two `half` up to N_POINTS. */
    double turn_re[2 * N_POINTS];
    double turn_im[2 * N_POINTS];
    uint8_t reversed[N_POINTS]; /* the index with its bits in the opposite order */
    uint8_t corner[N_POINTS];   /* the last one below each frequency */
    double rise[N_POINTS];      /* how far the frequency is from there to the next, 0 to 1 */
} tables;

/* On the scale 2595 log10(1 + hertz / 700), from 0 to the Nyquist frequency. */
static double corner_hertz(size_t corner)
{
    return 700 * (pow(1 + JN_AUDIO_RATE / 2.0 / 700, (double)corner / (N_CORNERS - 1)) - 1);
}

static void fill_tables(tables *t)
{
    for (size_t i = 0; i < FRAME_SAMPLES; i++) {
        t->window[i] = (float)(0.5 - 0.5 * cos(2 * JN_PI * (double)i / FRAME_SAMPLES));
    }
    for (size_t k = 0; k < N_POINTS; k++) {
        t->turn_re[N_POINTS + k] = cos(JN_PI * (double)k / N_POINTS);
        t->turn_im[N_POINTS + k] = -sin(JN_PI * (double)k / N_POINTS);
        t->reversed[k] = (uint8_t)(k ? t->reversed[k / 2] / 2 + k % 2 * (N_POINTS / 2) : 0);
    }
    for (size_t i = N_POINTS - 1; i > 0; i--) {
        t->turn_re[i] = t->turn_re[2 * i];
        t->turn_im[i] = t->turn_im[2 * i];
    }
    uint8_t corner = 0;
    double below = 0;
    double above = corner_hertz(1);
    for (size_t k = 0; k < N_POINTS; k++) {
        const double hertz = (double)k * JN_AUDIO_RATE / (2 * N_POINTS);
        while (above <= hertz) {
            corner++;
            below = above;
            above = corner_hertz(corner + 1U);
        }
        t->corner[k] = corner;
        t->rise[k] = (hertz - below) / (above - below);
    }
}

/* Splits each transform of 2 `half` points into two of `half`. */
static inline void split(double *restrict re, double *restrict im, const tables *t, size_t half)
{
    for (size_t start = 0; start < N_POINTS; start += 2 * half) {
        for (size_t k = 0; k < half; k++) {
            const size_t a = start + k;
            const size_t b = a + half;
            const double difference_re = re[a] - re[b];
            const double difference_im = im[a] - im[b];
            re[a] += re[b];
            im[a] += im[b];
            re[b] = difference_re * t->turn_re[half + k] - difference_im * t->turn_im[half + k];
            im[b] = difference_re * t->turn_im[half + k] + difference_im * t->turn_re[half + k];
        }
    }
}

/* Even samples go in as real parts and odd ones as imaginary parts. The symmetry of a real signal's
 * spectrum then tells the two apart. 0 Hz and the Nyquist frequency are under no triangle. */
static void write_frame(float *out, const tables *t, const float *samples, size_t frame)
{
    double re[N_POINTS] = {0};
    double im[N_POINTS] = {0};
    for (size_t i = frame ? 0 : JN_MEL_HOP; i < FRAME_SAMPLES; i += 2) {
        const float *pair = samples + (frame * JN_MEL_HOP + i - JN_MEL_HOP);
        re[i / 2] = pair[0] * t->window[i];
        im[i / 2] = pair[1] * t->window[i + 1];
    }
    for (size_t half = N_POINTS / 2; half > 0; half /= 2) {
        split(re, im, t, half);
    }
    double sums[N_CORNERS] = {0}; /* of the triangle that peaks at each corner */
    for (size_t k = 1; k < N_POINTS; k++) {
        const size_t a = t->reversed[k];
        const size_t b = t->reversed[N_POINTS - k];
        const double odd_re = im[a] + im[b];
        const double odd_im = re[b] - re[a];
        const double turn_re = t->turn_re[N_POINTS + k];
        const double turn_im = t->turn_im[N_POINTS + k];
        const double x = re[a] + re[b] + odd_re * turn_re - odd_im * turn_im;
        const double y = im[a] - im[b] + odd_re * turn_im + odd_im * turn_re;
        const double magnitude = sqrt(x * x + y * y) / 2;
        sums[t->corner[k]] += magnitude * (1 - t->rise[k]);
        sums[t->corner[k] + 1] += magnitude * t->rise[k];
    }
    for (size_t m = 0; m < JN_MEL_BINS; m++) {
        out[m] = logf((float)(sums[m + 1] + MEL_FLOOR));
    }
}

void jn_mel_frames(float *out, const float *samples, size_t first, size_t n)
{
    tables t;
    fill_tables(&t);
    for (size_t i = 0; i < n; i++) {
        write_frame(out + i * JN_MEL_BINS, &t, samples, first + i);
    }
}
