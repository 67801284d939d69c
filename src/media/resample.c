/* Each sample of the result is the signal weighted by a sinc under a Kaiser window. The filter is
 * flat up to 90% of the lower Nyquist frequency and 99 dB down from that frequency on.
 *
 * Samples that fall at the same offset between two of the signal's have the same weights: they are
 * of one phase. 48000 Hz has 1 phase, 44100 Hz has 160 and 44101 Hz has 16000. No table of them is
 * kept. A phase's weights take a few vector operations each, and then serve many of its samples. */
#include "media/resample.h"

#include "base/sizes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    REACH = 64,         /* to each side, in samples of the lower rate */
    N_LANES = 16,       /* partial sums, which fix the order of addition for any vector width */
    WINDOW_DEGREE = 15, /* the next term is below 1e-7 of the window's peak */
    BLOCK_PERIODS = 256 /* the samples of a phase made in one go: their input stays in the cache */
};

static const double CUTOFF = 0.95; /* of the lower Nyquist frequency */
static const double KAISER_BETA = 10;

typedef struct filter {
    size_t reach; /* tap j reads the sample j - reach after the nearest one */
    size_t n_taps;
    double omega;                    /* the cutoff, in radians per sample of the signal */
    float window[WINDOW_DEGREE + 1]; /* a polynomial in 1 - (distance / reach)^2 */
    float *sines;                    /* [n_taps] sin(omega (j - reach)) */
    float *cosines;                  /* [n_taps] */
    float *weights;                  /* [n_taps] of the present phase */
    float *padded;                   /* [n_taps] input that overhangs an end of the signal */
} filter;

static size_t reach_at(uint32_t rate)
{
    const size_t reach = jn_divide_up(REACH * jn_max(rate, JN_AUDIO_RATE), JN_AUDIO_RATE);
    return jn_round_up(reach, N_LANES / 2);
}

size_t jn_resampled_size(const jn_signal *signal, bool is_whole)
{
    uint64_t end = (uint64_t)signal->n_samples * JN_AUDIO_RATE;
    if (!is_whole && signal->rate != JN_AUDIO_RATE) {
        const uint64_t ahead = reach_at(signal->rate) * JN_AUDIO_RATE - JN_AUDIO_RATE / 2;
        end = end > ahead ? end - ahead : 0;
    }
    return (size_t)((end + signal->rate - 1) / signal->rate);
}

/* On success the caller frees f->sines. */
static bool make_filter(filter *f, uint32_t rate)
{
    f->reach = reach_at(rate);
    f->n_taps = 2 * f->reach;
    f->omega = JN_PI * CUTOFF * fmin(1, (double)JN_AUDIO_RATE / rate);
    f->sines = calloc(4 * f->n_taps, sizeof *f->sines);
    if (!f->sines) {
        return false;
    }
    f->cosines = f->sines + f->n_taps;
    f->weights = f->cosines + f->n_taps;
    f->padded = f->weights + f->n_taps;
    for (size_t j = 0; j < f->n_taps; j++) {
        const double angle = f->omega * ((double)j - (double)f->reach);
        f->sines[j] = (float)sin(angle);
        f->cosines[j] = (float)cos(angle);
    }
    /* The window is I0(beta sqrt(u)) / I0(beta), and I0(x) is the sum of (x^2 / 4)^k / k!^2. */
    double terms[WINDOW_DEGREE + 1] = {1};
    double peak = 1;
    for (size_t k = 1; k <= WINDOW_DEGREE; k++) {
        terms[k] = terms[k - 1] * KAISER_BETA * KAISER_BETA / (double)(4 * k * k);
        peak += terms[k];
    }
    for (size_t k = 0; k <= WINDOW_DEGREE; k++) {
        f->window[k] = (float)(terms[k] / peak / JN_PI); /* with the sinc's divisor */
    }
    return true;
}

/* Sets the weights for a point `offset` samples, from -1/2 to 1/2, after the nearest one. */
static void set_phase(const filter *f, float offset)
{
    /* So small a shift changes no weight, and keeps the middle tap from dividing 0 by 0. */
    const float shift = offset == 0 ? 1e-12F : offset;
    const float sine = (float)sin(f->omega * shift);
    const float cosine = (float)cos(f->omega * shift);
    const int reach = (int)f->reach;
    const float per_reach = 1 / (float)reach;
    float *restrict weights = f->weights;
    for (int j = 0; j < 2 * reach; j++) {
        const float distance = (float)(j - reach) - shift;
        const float u = 1 - (distance * per_reach) * (distance * per_reach);
        /* Odd and even terms apart, which halves the chain of dependent operations. */
        float odd = f->window[WINDOW_DEGREE];
        float even = f->window[WINDOW_DEGREE - 1];
        for (int k = WINDOW_DEGREE - 2; k > 0; k -= 2) {
            odd = odd * (u * u) + f->window[k];
            even = even * (u * u) + f->window[k - 1];
        }
        weights[j] = (f->sines[j] * cosine - f->cosines[j] * sine) / distance * (odd * u + even);
    }
}

static float apply_filter(const filter *f, const jn_signal *signal, size_t nearest)
{
    const size_t n_before = f->reach - jn_min(nearest, f->reach);
    const size_t first = jn_min(nearest + n_before - f->reach, signal->n_samples);
    const size_t n_inside = jn_min(f->n_taps - n_before, signal->n_samples - first);
    const float *input = signal->samples + first;
    if (n_inside < f->n_taps) {
        memset(f->padded, 0, f->n_taps * sizeof *f->padded);
        memcpy(f->padded + n_before, input, n_inside * sizeof *input);
        input = f->padded;
    }
    float sums[N_LANES] = {0};
    for (size_t j = 0; j < f->n_taps; j += N_LANES) {
        for (size_t lane = 0; lane < N_LANES; lane++) {
            sums[lane] += f->weights[j + lane] * input[j + lane];
        }
    }
    float total = 0;
    for (size_t lane = 0; lane < N_LANES; lane++) {
        total += sums[lane];
    }
    return total;
}

static size_t common_divisor(size_t a, size_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

bool jn_resample(float *out, const jn_signal *signal, size_t first, size_t n)
{
    if (n == 0) {
        return true;
    }
    if (signal->rate == JN_AUDIO_RATE) {
        memcpy(out, signal->samples + first, n * sizeof *out);
        return true;
    }
    filter f;
    if (!make_filter(&f, signal->rate)) {
        return false;
    }
    const size_t divisor = common_divisor(signal->rate, JN_AUDIO_RATE);
    const size_t n_phases = JN_AUDIO_RATE / divisor;
    const size_t period = signal->rate / divisor; /* the signal's samples in a round of phases */
    for (size_t start = 0; start < n; start += BLOCK_PERIODS * n_phases) {
        const size_t end = jn_min(start + BLOCK_PERIODS * n_phases, n);
        for (size_t lead = start; lead < jn_min(start + n_phases, end); lead++) {
            const uint64_t time = (uint64_t)(first + lead) * signal->rate + JN_AUDIO_RATE / 2;
            set_phase(&f, ((float)(time % JN_AUDIO_RATE) - 0.5F * JN_AUDIO_RATE) / JN_AUDIO_RATE);
            size_t nearest = (size_t)(time / JN_AUDIO_RATE);
            for (size_t i = lead; i < end; i += n_phases, nearest += period) {
                out[i] = apply_filter(&f, signal, nearest);
            }
        }
    }
    free(f.sines);
    return true;
}
