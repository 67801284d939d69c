/* Handing what was decoded to the library. */
#include "decode/decode.h"

junco_image image_of(const picture *p, size_t max_tokens)
{
    junco_image image;
    junco_image_init(&image, sizeof image);
    image.pixels = p->pixels;
    image.width = p->width;
    image.height = p->height;
    image.max_tokens = max_tokens;
    image.format = p->n_channels == 4 ? JUNCO_PIXELS_RGBA : JUNCO_PIXELS_RGB;
    return image;
}

junco_status add_piece(junco_message *message, const clip *from, const float *samples,
                       size_t n_frames, junco_error *error)
{
    junco_audio audio;
    junco_audio_init(&audio, sizeof audio);
    audio.samples = samples;
    audio.n_frames = n_frames;
    audio.n_channels = from->n_channels;
    audio.sample_rate = from->sample_rate;
    return from->n_frames == 0 ? junco_message_add_audio(message, &audio, error)
                               : junco_message_extend_audio(message, &audio, error);
}
