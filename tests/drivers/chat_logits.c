/* Holds a conversation with images and audio through the public API, with greedy replies.
 *
 *   chat_logits MODEL MMPROJ f16|f32|q8 THREADS CHUNK N_STEPS ACTION...
 *
 *   text TEXT
 *   image FILE WIDTH HEIGHT BUDGET   RGB bytes
 *   audio FILE RATE                  float32 samples of one channel, as a new clip
 *   more FILE RATE                   the same, to continue the clip
 *   ahead                            reads ahead what the message has so far
 *   send                             replies with N_STEPS tokens, and starts the next message
 *
 * It writes the kernel tier to stderr, and 32-bit values to stdout: the size of the vocabulary,
 * then for each reply the logits of its steps, how many of its prompt's tokens were in the cache
 * already, how many tokens the cache has after it, and those tokens. */
#include "junco.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct job {
    char **words; /* those not yet taken; ends in NULL */
    junco_engine *engine;
    junco_conversation *conversation;
    junco_message *message;
    junco_reply_options reply_options;
    junco_error error;
} job;

static _Noreturn void die(const char *what, const char *detail)
{
    fprintf(stderr, "chat_logits: %s %s\n", what, detail);
    exit(1);
}

static void check(const job *j, junco_status status)
{
    if (status != JUNCO_OK) {
        die("failed:", j->error.message);
    }
}

static const char *take_word(job *j)
{
    if (!*j->words) {
        die("usage:", "chat_logits MODEL MMPROJ f16|f32|q8 THREADS CHUNK N_STEPS ACTION...");
    }
    return *j->words++;
}

static size_t take_number(job *j)
{
    return strtoul(take_word(j), NULL, 10);
}

/* The caller frees the contents. */
static void *take_file(job *j, size_t *size)
{
    const char *path = take_word(j);
    FILE *file = fopen(path, "rb");
    const long end = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    *size = (size_t)end;
    void *data = end >= 0 ? malloc(*size + 1) : NULL;
    if (!data || fseek(file, 0, SEEK_SET) != 0 || fread(data, 1, *size, file) != *size) {
        die("cannot read", path);
    }
    (void)fclose(file);
    return data;
}

static void write_count(size_t count)
{
    const int32_t value = (int32_t)count;
    fwrite(&value, sizeof value, 1, stdout);
}

static void start(job *j)
{
    const char *model = take_word(j);
    const char *mmproj = take_word(j);
    junco_engine_options engine;
    junco_conversation_options conversation;
    junco_engine_options_init(&engine, sizeof engine);
    junco_conversation_options_init(&conversation, sizeof conversation);
    junco_reply_options_init(&j->reply_options, sizeof j->reply_options);
    const char *kv = take_word(j);
    conversation.kv_type = strcmp(kv, "f32") == 0  ? JUNCO_KV_F32
                           : strcmp(kv, "q8") == 0 ? JUNCO_KV_Q8
                                                   : JUNCO_KV_F16;
    engine.n_threads = take_number(j);
    conversation.chunk_tokens = take_number(j);
    j->reply_options.max_tokens = take_number(j);
    j->reply_options.temperature = 0;
    j->reply_options.flags = JUNCO_REPLY_IGNORE_EOS;

    check(j, junco_engine_open(&j->engine, model, &engine, &j->error));
    check(j, junco_engine_attach_mmproj(j->engine, mmproj, &j->error));
    check(j, junco_conversation_create(&j->conversation, j->engine, &conversation, &j->error));
    check(j, junco_message_create(&j->message, JUNCO_ROLE_USER, &j->error));
    fprintf(stderr, "tier=%s\n", junco_engine_describe(j->engine)->cpu_tier);
    write_count(junco_engine_model(j->engine)->n_vocab);
}

static void add_image(job *j)
{
    size_t size = 0;
    uint8_t *pixels = take_file(j, &size);
    junco_image image;
    junco_image_init(&image, sizeof image);
    image.pixels = pixels;
    image.width = take_number(j);
    image.height = take_number(j);
    image.max_tokens = take_number(j);
    if (size != 3 * image.width * image.height) {
        die("an image's file must have", "three bytes for each pixel");
    }
    check(j, junco_message_add_image(j->message, &image, &j->error));
    free(pixels);
}

static void add_audio(job *j, bool extend)
{
    size_t size = 0;
    float *samples = take_file(j, &size);
    junco_audio audio;
    junco_audio_init(&audio, sizeof audio);
    audio.samples = samples;
    audio.n_frames = size / sizeof *samples;
    audio.sample_rate = (uint32_t)take_number(j);
    check(j, extend ? junco_message_extend_audio(j->message, &audio, &j->error)
                    : junco_message_add_audio(j->message, &audio, &j->error));
    free(samples);
}

static void send_message(job *j)
{
    junco_reply *reply = NULL;
    check(j, junco_conversation_send(&reply, j->conversation, j->message, &j->reply_options,
                                     &j->error));
    const junco_event *event = NULL;
    do {
        check(j, junco_reply_next(reply, &event, &j->error));
        if (event->kind == JUNCO_EVENT_TOKEN) {
            fwrite(event->logits, sizeof(float), junco_engine_model(j->engine)->n_vocab, stdout);
        }
    } while (event->kind != JUNCO_EVENT_END);
    write_count(event->stats->n_cached_tokens);
    junco_reply_close(reply);

    size_t n_tokens = 0;
    const junco_token *tokens = junco_conversation_tokens(j->conversation, &n_tokens);
    write_count(n_tokens);
    fwrite(tokens, sizeof *tokens, n_tokens, stdout);
    junco_message_close(j->message);
    check(j, junco_message_create(&j->message, JUNCO_ROLE_USER, &j->error));
}

static void act(job *j, const char *action)
{
    if (strcmp(action, "text") == 0) {
        const char *text = take_word(j);
        check(j, junco_message_add_text(j->message, text, strlen(text), &j->error));
    } else if (strcmp(action, "image") == 0) {
        add_image(j);
    } else if (strcmp(action, "audio") == 0 || strcmp(action, "more") == 0) {
        add_audio(j, strcmp(action, "more") == 0);
    } else if (strcmp(action, "ahead") == 0) {
        check(j, junco_conversation_read_ahead(j->conversation, j->message, &j->reply_options,
                                               &j->error));
    } else if (strcmp(action, "send") == 0) {
        send_message(j);
    } else {
        die("there is no action", action);
    }
}

int main(int argc, char **argv)
{
    job j = {.words = argv + (argc > 0)};
    start(&j);
    while (*j.words) {
        act(&j, take_word(&j));
    }
    junco_message_close(j.message);
    junco_conversation_close(j.conversation);
    junco_engine_close(j.engine);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        die("cannot write", "the results");
    }
    return 0;
}
