/* Messages, whose parts all come in direct buffers. */
#include "bridge.h"

NATIVE(jlong, createMessage, jint role)
{
    junco_error error;
    junco_message *message = NULL;
    (void)succeeded(env, owner, junco_message_create(&message, (junco_role)role, &error), &error);
    return handle_of(message);
}

NATIVE(void, closeMessage, jlong message)
{
    junco_message_close(pointer_of(message));
}

NATIVE(void, addText, jlong message, jobject text, jint size)
{
    junco_error error;
    const junco_status status =
        junco_message_add_text(pointer_of(message), address_of(env, text), (size_t)size, &error);
    (void)succeeded(env, owner, status, &error);
}

NATIVE(void, addThought, jlong message, jobject text, jint size)
{
    junco_error error;
    const junco_status status =
        junco_message_add_thought(pointer_of(message), address_of(env, text), (size_t)size, &error);
    (void)succeeded(env, owner, status, &error);
}

NATIVE(void, addToolCall, jlong message, jbyteArray name, jbyteArray arguments)
{
    bytes words[2] = {{0}};
    if (borrow(env, name, &words[0]) && borrow(env, arguments, &words[1])) {
        junco_error error;
        const junco_status status =
            junco_message_add_tool_call(pointer_of(message), words[0].data, words[1].data, &error);
        (void)succeeded(env, owner, status, &error);
    }
    give_back(env, &words[1]);
    give_back(env, &words[0]);
}

NATIVE(void, addImage, jlong message, jobject pixels, jint width, jint height, jint stride_bytes,
       jint format, jint max_tokens)
{
    junco_error error;
    junco_image image;
    junco_image_init(&image, sizeof image);
    image.pixels = address_of(env, pixels);
    image.width = (size_t)width;
    image.height = (size_t)height;
    image.stride_bytes = (size_t)stride_bytes;
    image.format = (junco_pixel_format)format;
    image.max_tokens = (size_t)max_tokens;
    (void)succeeded(env, owner, junco_message_add_image(pointer_of(message), &image, &error),
                    &error);
}

NATIVE(void, addAudio, jlong message, jobject samples, jint n_frames, jint n_channels,
       jint sample_rate, jint format, jboolean continues)
{
    junco_error error;
    junco_audio audio;
    junco_audio_init(&audio, sizeof audio);
    audio.samples = address_of(env, samples);
    audio.n_frames = (size_t)n_frames;
    audio.n_channels = (size_t)n_channels;
    audio.sample_rate = (uint32_t)sample_rate;
    audio.format = (junco_sample_format)format;
    const junco_status status = (continues ? junco_message_extend_audio : junco_message_add_audio)(
        pointer_of(message), &audio, &error);
    (void)succeeded(env, owner, status, &error);
}
