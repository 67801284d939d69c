/* An mmproj file, from its header through to the embeddings of an image and of a clip. */
#include "fuzz/target.h"

#include "fuzz/gguf_mutator.h"
#include "support/tiny_model.h"

static void send_one(junco_engine *engine, bool is_image)
{
    static const uint8_t pixels[] = {0, 128, 255, 7, 7, 7};
    static const float samples[1000] = {0.5F, -0.5F};
    const junco_image image = {sizeof image, pixels, 2, 1, 0, 70, JUNCO_PIXELS_RGB};
    const junco_audio audio = {sizeof audio, samples, 1000, 1, 16000, JUNCO_SAMPLES_F32};
    junco_conversation *conversation = NULL;
    junco_message *message = NULL;
    if (junco_conversation_create(&conversation, engine, NULL, NULL) == JUNCO_OK &&
        junco_message_create(&message, JUNCO_ROLE_USER, NULL) == JUNCO_OK &&
        (is_image ? junco_message_add_image(message, &image, NULL)
                  : junco_message_add_audio(message, &audio, NULL)) == JUNCO_OK) {
        (void)junco_conversation_read_ahead(conversation, message, NULL, NULL);
    }
    junco_message_close(message);
    junco_conversation_close(conversation);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static gguf_writer model;
    if (!model.n_tensors) {
        tiny_model_write(&model, (tiny_options){.architecture = "gemma4", .is_small = true});
    }
    junco_engine *engine = NULL;
    if (tiny_engine_open(&engine, &model, NULL) == JUNCO_OK &&
        junco_engine_attach_mmproj_memory(engine, data, size, NULL) == JUNCO_OK) {
        send_one(engine, true);
        send_one(engine, false);
    }
    junco_engine_close(engine);
    return 0;
}
