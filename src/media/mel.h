/* From audio at JN_AUDIO_RATE to the log-mel frames that Gemma 4's audio encoder reads. */
#ifndef JN_MEDIA_MEL_H
#define JN_MEDIA_MEL_H

#include <stddef.h>

enum {
    JN_MEL_BINS = 128,
    JN_MEL_HOP = 160, /* samples from one frame to the next */
};

/* The frames that `n_samples` give. More samples change none of them. */
static inline size_t jn_mel_count(size_t n_samples)
{
    return n_samples ? (n_samples - 1) / JN_MEL_HOP : 0;
}

/* Writes [n, JN_MEL_BINS] values: the frames from number `first`, all of which `samples` must give.
 * Their bits do not depend on how they are shared between calls. */
void jn_mel_frames(float *out, const float *samples, size_t first, size_t n);

#endif
