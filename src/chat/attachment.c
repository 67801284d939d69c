/* Adding images and audio to a message. */
#include "chat/message.h"

#include "base/error.h"
#include "chat/options.h"
#include "generate/medium.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for one more, and starts it without counting it. */
static junco_status begin(junco_message *message, uint32_t encoder, jn_attachment **out,
                          junco_error *error)
{
    static _Atomic uint64_t n_ids;
    if (message->role != JUNCO_ROLE_USER) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "only a user's message takes images and audio; put them in one");
    }
    if (message->n_attachments == JUNCO_MAX_MESSAGE_MEDIA) {
        return jn_fail(error, JUNCO_ERR_LIMIT,
                       "a message may have at most %d images and clips; send fewer",
                       JUNCO_MAX_MESSAGE_MEDIA);
    }
    jn_attachment *items = jn_grow(message->attachments, &message->capacity,
                                   message->n_attachments + 1, sizeof *items);
    if (!items) {
        return jn_fail_memory(error, "the message");
    }
    message->attachments = items;
    *out = &items[message->n_attachments];
    **out = (jn_attachment){
        .id = atomic_fetch_add(&n_ids, 1), .at = message->text.count, .encoder = encoder};
    return JUNCO_OK;
}

static size_t pixel_bytes(const junco_image *image)
{
    return image->format == JUNCO_PIXELS_RGBA ? 4 : 3;
}

static junco_status check_image(const junco_image *image, junco_error *error)
{
    if (image->format != JUNCO_PIXELS_RGB && image->format != JUNCO_PIXELS_RGBA) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "%d is not a JUNCO_PIXELS_ value",
                       (int)image->format);
    }
    if (!image->pixels || image->width == 0 || image->height == 0) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "the image is empty; give at least one pixel");
    }
    if (image->width > JUNCO_MAX_IMAGE_SIDE || image->height > JUNCO_MAX_IMAGE_SIDE ||
        image->width * image->height > JUNCO_MAX_IMAGE_PIXELS) {
        return jn_fail(error, JUNCO_ERR_LIMIT,
                       "the image is %zu by %zu, and may have at most %d pixels and %d a side; "
                       "scale it down",
                       image->width, image->height, JUNCO_MAX_IMAGE_PIXELS, JUNCO_MAX_IMAGE_SIDE);
    }
    if (image->stride_bytes && image->stride_bytes < image->width * pixel_bytes(image)) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "the image's stride of %zu bytes is shorter than a row; count it in bytes",
                       image->stride_bytes);
    }
    return jn_check_image_tokens(image->max_tokens, error);
}

static void copy_over_white(uint8_t *rgb, const uint8_t *rgba, size_t n_pixels)
{
    for (size_t i = 0; i < n_pixels; i++, rgb += 3, rgba += 4) {
        for (size_t c = 0; c < 3; c++) {
            rgb[c] = (uint8_t)(255 - ((255U - rgba[c]) * rgba[3] + 127) / 255);
        }
    }
}

junco_status junco_message_add_image(junco_message *message, const junco_image *image,
                                     junco_error *error)
{
    JN_REQUIRE(message, error);
    JN_REQUIRE(image, error);
    junco_image given;
    junco_image_init(&given, sizeof given);
    JN_TRY(jn_options_take(&given, sizeof given, image, "junco_image", error));
    JN_TRY(check_image(&given, error));
    jn_attachment *a = NULL;
    JN_TRY(begin(message, JUNCO_ENCODER_VISION, &a, error));
    a->max_tokens = given.max_tokens ? given.max_tokens : JN_DEFAULT_IMAGE_TOKENS;
    a->picture = (jn_picture){malloc(given.width * given.height * 3), given.width, given.height};
    if (!a->picture.rgb) {
        return jn_fail_memory(error, "the image");
    }
    const size_t stride =
        given.stride_bytes ? given.stride_bytes : given.width * pixel_bytes(&given);
    for (size_t y = 0; y < given.height; y++) {
        uint8_t *row = a->picture.rgb + y * given.width * 3;
        if (given.format == JUNCO_PIXELS_RGBA) {
            copy_over_white(row, given.pixels + y * stride, given.width);
        } else {
            memcpy(row, given.pixels + y * stride, given.width * 3);
        }
    }
    message->n_attachments++;
    return JUNCO_OK;
}

static junco_status take_audio(junco_audio *audio, const junco_audio *given, junco_error *error)
{
    junco_audio_init(audio, sizeof *audio);
    JN_TRY(jn_options_take(audio, sizeof *audio, given, "junco_audio", error));
    if (audio->format != JUNCO_SAMPLES_F32 && audio->format != JUNCO_SAMPLES_S16) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "%d is not a JUNCO_SAMPLES_ value",
                       (int)audio->format);
    }
    if (audio->n_channels == 0 || audio->n_channels > JUNCO_MAX_AUDIO_CHANNELS) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "the audio has %zu channels; give 1 to %d",
                       audio->n_channels, JUNCO_MAX_AUDIO_CHANNELS);
    }
    if (audio->sample_rate < JUNCO_MIN_SAMPLE_RATE || audio->sample_rate > JUNCO_MAX_SAMPLE_RATE) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "the sample rate is %u; give %d to %d Hz",
                       (unsigned)audio->sample_rate, JUNCO_MIN_SAMPLE_RATE, JUNCO_MAX_SAMPLE_RATE);
    }
    return JUNCO_OK;
}

static double sample_at(const junco_audio *audio, size_t index)
{
    if (audio->format == JUNCO_SAMPLES_S16) {
        int16_t sample = 0;
        memcpy(&sample, (const char *)audio->samples + index * sizeof sample, sizeof sample);
        return sample / 32768.0;
    }
    float sample = 0;
    memcpy(&sample, (const char *)audio->samples + index * sizeof sample, sizeof sample);
    return sample;
}

static junco_status append_samples(jn_attachment *clip, const junco_audio *audio,
                                   junco_error *error)
{
    if (!audio->samples || audio->n_frames == 0) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "the clip is empty; record some sound first");
    }
    if (audio->n_frames > (size_t)JUNCO_MAX_AUDIO_SECONDS * clip->sample_rate - clip->n_samples) {
        return jn_fail(error, JUNCO_ERR_LIMIT, "a clip may last at most %d seconds; shorten it",
                       JUNCO_MAX_AUDIO_SECONDS);
    }
    float *samples =
        jn_grow(clip->samples, &clip->capacity, clip->n_samples + audio->n_frames, sizeof *samples);
    if (!samples) {
        return jn_fail_memory(error, "the clip");
    }
    clip->samples = samples;
    for (size_t i = 0; i < audio->n_frames; i++) {
        double sum = 0;
        for (size_t c = 0; c < audio->n_channels; c++) {
            sum += sample_at(audio, i * audio->n_channels + c);
        }
        /* Far past full scale, a spectrum would overflow. */
        if (!(fabs(sum) < 1e12)) {
            return jn_fail(error, JUNCO_ERR_ARGUMENT,
                           "sample %zu of the audio is %g, not a finite level of sound; check the "
                           "samples' format",
                           i, sum);
        }
        samples[clip->n_samples + i] = (float)(sum / (double)audio->n_channels);
    }
    clip->n_samples += audio->n_frames;
    return JUNCO_OK;
}

static junco_status add_clip(junco_message *message, const junco_audio *audio, junco_error *error)
{
    jn_attachment *clip = NULL;
    JN_TRY(begin(message, JUNCO_ENCODER_AUDIO, &clip, error));
    clip->sample_rate = audio->sample_rate;
    const junco_status status = append_samples(clip, audio, error);
    if (status == JUNCO_OK) {
        message->n_attachments++;
    } else {
        free(clip->samples);
    }
    return status;
}

junco_status junco_message_add_audio(junco_message *message, const junco_audio *audio,
                                     junco_error *error)
{
    JN_REQUIRE(message, error);
    JN_REQUIRE(audio, error);
    junco_audio given;
    JN_TRY(take_audio(&given, audio, error));
    return add_clip(message, &given, error);
}

jn_attachment *jn_message_open_clip(const junco_message *message)
{
    jn_attachment *last =
        message->n_attachments ? &message->attachments[message->n_attachments - 1] : NULL;
    return last && last->encoder == JUNCO_ENCODER_AUDIO && last->at == message->text.count ? last
                                                                                           : NULL;
}

junco_status junco_message_extend_audio(junco_message *message, const junco_audio *audio,
                                        junco_error *error)
{
    JN_REQUIRE(message, error);
    JN_REQUIRE(audio, error);
    junco_audio given;
    JN_TRY(take_audio(&given, audio, error));
    jn_attachment *clip = jn_message_open_clip(message);
    if (given.n_frames == 0) {
        return JUNCO_OK;
    }
    if (clip && clip->sample_rate != given.sample_rate) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "audio at %u Hz cannot continue a clip at %u Hz; add it as another clip",
                       (unsigned)given.sample_rate, (unsigned)clip->sample_rate);
    }
    return clip ? append_samples(clip, &given, error) : add_clip(message, &given, error);
}
