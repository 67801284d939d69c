/* An image, or up to 30 seconds of a clip, on its way from an encoder's input to embeddings. */
#ifndef JN_GENERATE_MEDIUM_H
#define JN_GENERATE_MEDIUM_H

#include "generate/encoders.h"
#include "media/image.h"
#include "media/resample.h"
#include "runtime/encoder.h"

enum { JN_PIECE_SAMPLES = 30 * JN_AUDIO_RATE, JN_DEFAULT_IMAGE_TOKENS = 280 };

/* Start from a zeroed struct with the first two fields set. */
typedef struct jn_medium {
    uint32_t encoder; /* a JUNCO_ENCODER_* value */
    size_t width;     /* of an embedding */
    jn_picture picture;
    float *samples; /* at JN_AUDIO_RATE */
    size_t n_samples;
    bool is_whole;     /* no samples will be added */
    size_t n_tokens;   /* that what it has so far will give */
    float *embeddings; /* [n_tokens, width], of which progress.n_tokens are made */
    jn_progress progress;
} jn_medium;

/* The most that a medium holds, for a picture of that many tokens or a piece of that length. */
uint64_t jn_picture_bytes(size_t n_tokens, size_t width);
uint64_t jn_clip_bytes(size_t n_samples, size_t width);

/* These two return false, and leave a medium that is as good as before, if memory runs out. */
bool jn_medium_set_picture(jn_medium *medium, const jn_picture *picture, size_t max_tokens);

/* Makes it `n_samples` long, no fewer than it has, from number `first` of the resampled signal. */
bool jn_medium_extend(jn_medium *medium, const jn_signal *signal, size_t first, size_t n_samples,
                      bool is_whole);

/* Of a whole medium with the encoder and the picture's size or n_samples of `like`. It is 0 if no
 * medium can have those. */
size_t jn_medium_count_tokens(const jn_medium *like);

/* Makes an empty medium such a one, for the caller to fill. False if memory runs out. */
bool jn_medium_make_blank(jn_medium *medium, const jn_medium *like);

/* Fills a blank from the medium that it was made like. */
void jn_medium_copy(jn_medium *blank, const jn_medium *from);

static inline bool jn_medium_is_encoded(const jn_medium *medium)
{
    return medium->progress.n_tokens == medium->n_tokens;
}

/* Makes the embeddings that are missing. */
junco_status jn_medium_encode(jn_medium *medium, jn_encoders *encoders, jn_runtime *runtime,
                              const atomic_bool *cancel, junco_error *error);

void jn_medium_free(jn_medium *medium);

#endif
