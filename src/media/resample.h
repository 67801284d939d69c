/* Converting audio to the rate that the encoder hears. */
#ifndef JN_MEDIA_RESAMPLE_H
#define JN_MEDIA_RESAMPLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { JN_AUDIO_RATE = 16000 };

#define JN_PI 3.14159265358979323846

/* One channel, with silence before and after it. */
typedef struct jn_signal {
    const float *samples;
    size_t n_samples;
    uint32_t rate; /* JUNCO_MIN_SAMPLE_RATE to JUNCO_MAX_SAMPLE_RATE */
} jn_signal;

/* How many samples the signal has at JN_AUDIO_RATE, or, unless it `is_whole`, how many of those
 * will keep their bits whatever is appended to it. */
size_t jn_resampled_size(const jn_signal *signal, bool is_whole);

/* Writes `n` of those samples, from number `first`. Their bits do not depend on how they are shared
 * between calls, and a signal at JN_AUDIO_RATE is copied. False if memory runs out. */
bool jn_resample(float *out, const jn_signal *signal, size_t first, size_t n);

#endif
