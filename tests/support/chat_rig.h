/* A chat with a tiny model in a file, whose every reply can be compared with a cold run's. */
#ifndef TESTS_SUPPORT_CHAT_RIG_H
#define TESTS_SUPPORT_CHAT_RIG_H

#include "support/unit.h"

#include "base/sizes.h"
#include "support/folder.h"
#include "support/random.h"
#include "support/tiny_model.h"

#include <stdio.h>

enum { RIG_MESSAGES = 64, RIG_ANSWER = 6, RIG_PATH = 64, RIG_VOCAB = 300 };

static const char *const FAMILIES[] = {"qwen35", "gemma4"};

typedef struct rig {
    char folder[32];
    char model[RIG_PATH], mmproj[RIG_PATH], file[RIG_PATH];
    junco_engine_options engine_options;
    junco_conversation_options settings;
    junco_reply_options options;
    junco_engine *engine;
    junco_conversation *conversation;
    junco_engine *cold_engine; /* on the CPU, with no budget */
    /* The history after any system prompt, as a caller who keeps it would. */
    junco_message *messages[RIG_MESSAGES];
    size_t n_messages;
} rig;

typedef struct answer {
    junco_reply_stats stats;
    float logits[RIG_ANSWER][RIG_VOCAB];
} answer;

static inline void write_model(const char *path, tiny_options options)
{
    gguf_writer writer = {0};
    tiny_model_write(&writer, options);
    gguf_writer_save(&writer, path);
    gguf_writer_free(&writer);
}

static inline junco_engine *open_engine(const rig *r, const junco_engine_options *options)
{
    junco_engine *engine = NULL;
    assert_ok(junco_engine_open(&engine, r->model, options, &failure));
    assert_ok(*r->mmproj ? junco_engine_attach_mmproj(engine, r->mmproj, &failure) : JUNCO_OK);
    return engine;
}

/* Opens the engine and the conversation again, with the options as they are now. */
static inline void restart(rig *r)
{
    junco_conversation_close(r->conversation);
    junco_engine_close(r->engine);
    r->engine = open_engine(r, &r->engine_options);
    assert_ok(junco_conversation_create(&r->conversation, r->engine, &r->settings, &failure));
}

static inline rig *open_rig_with(tiny_options model)
{
    rig *r = allocated(1, sizeof *r);
    snprintf(r->folder, sizeof r->folder, "chat-XXXXXX");
    assert_non_null(mkdtemp(r->folder));
    snprintf(r->model, RIG_PATH, "%.31s/model.gguf", r->folder);
    snprintf(r->file, RIG_PATH, "%.31s/chat.junco", r->folder);
    write_model(r->model, model);
    if (strcmp(model.architecture, "gemma4") == 0) {
        snprintf(r->mmproj, RIG_PATH, "%.31s/mmproj.gguf", r->folder);
        write_model(r->mmproj,
                    (tiny_options){.architecture = "mmproj", .is_small = model.is_small});
    }
    junco_engine_options_init(&r->engine_options, sizeof r->engine_options);
    junco_conversation_options_init(&r->settings, sizeof r->settings);
    junco_reply_options_init(&r->options, sizeof r->options);
    r->engine_options.n_threads = 1;
    r->engine_options.devices = "cpu";
    r->engine_options.cache_folder = r->folder;
    r->settings.context_tokens = 4096;
    r->settings.chunk_tokens = 64;
    r->options.max_tokens = RIG_ANSWER;
    r->options.seed = 1;
    r->options.thinking = JUNCO_THINKING_OFF;
    r->options.flags = JUNCO_REPLY_IGNORE_EOS;
    r->cold_engine = open_engine(r, &r->engine_options);
    restart(r);
    return r;
}

static inline rig *open_rig(const char *family)
{
    return open_rig_with((tiny_options){.architecture = family, .is_small = true, .head_size = 8});
}

static inline rig *open_rig_with_tools(const char *family, const char *chat_template)
{
    return open_rig_with((tiny_options){.architecture = family,
                                        .is_small = true,
                                        .has_tools = true,
                                        .chat_template = chat_template});
}

/* Shortens the caller's history, but not the conversation's. */
static inline void keep_messages(rig *r, size_t count)
{
    while (r->n_messages > count) {
        junco_message_close(r->messages[--r->n_messages]);
    }
}

static inline void close_rig(rig *r)
{
    keep_messages(r, 0);
    junco_conversation_close(r->conversation);
    junco_engine_close(r->engine);
    junco_engine_close(r->cold_engine);
    assert_true(folder_remove(r->folder));
    free(r);
}

/* Adds to the caller's history a message of so many random digits, which are a token each. */
static inline junco_message *write_message(rig *r, junco_role role, size_t n_tokens)
{
    if (r->n_messages >= RIG_MESSAGES) {
        abort();
    }
    junco_message **message = &r->messages[r->n_messages++];
    assert_ok(junco_message_create(message, role, &failure));
    for (size_t i = 0; i < n_tokens; i++) {
        const char digit = (char)('0' + random_below(10));
        assert_ok(junco_message_add_text(*message, &digit, 1, &failure));
    }
    return *message;
}

static inline void add_picture(junco_message *message, uint8_t shade)
{
    const uint8_t pixels[] = {shade, 200, 40, 250, 3, 77};
    const junco_image image = {sizeof image, pixels, 2, 1, 0, 70, JUNCO_PIXELS_RGB};
    assert_ok(junco_message_add_image(message, &image, &failure));
}

static inline void add_sound(junco_message *message, float level)
{
    const float samples[2000] = {level, -level, [900] = level};
    const junco_audio audio = {sizeof audio, samples, 2000, 1, 8000, JUNCO_SAMPLES_F32};
    assert_ok(junco_message_add_audio(message, &audio, &failure));
}

static inline junco_status give_history(const rig *r, junco_conversation *conversation)
{
    return junco_conversation_set_history(conversation, (const junco_message *const *)r->messages,
                                          r->n_messages, &failure);
}

static inline junco_message_info message_at(const junco_conversation *conversation, size_t index)
{
    junco_message_info info = {0};
    assert_ok(junco_conversation_message(conversation, index, &info, sizeof info, &failure));
    return info;
}

static inline answer run_reply(const rig *r, junco_conversation *conversation,
                               const junco_message *message)
{
    answer a = {0};
    junco_reply *reply = NULL;
    const junco_event *event = NULL;
    assert_ok(junco_conversation_send(&reply, conversation, message, &r->options, &failure));
    do {
        assert_ok(junco_reply_next(reply, &event, &failure));
        a.stats = *event->stats;
        if (event->kind == JUNCO_EVENT_TOKEN && a.stats.n_generated_tokens <= RIG_ANSWER) {
            memcpy(a.logits[a.stats.n_generated_tokens - 1], event->logits,
                   junco_engine_model(r->engine)->n_vocab * sizeof(float));
        }
    } while (event->kind != JUNCO_EVENT_END);
    junco_reply_close(reply);
    return a;
}

/* The reply to the caller's history from a conversation that has no cache and no checkpoints. */
static inline answer run_cold(const rig *r)
{
    junco_conversation *cold = NULL;
    junco_conversation_options settings = r->settings;
    settings.flags |= JUNCO_CONVERSATION_SINGLE_TURN;
    assert_ok(junco_conversation_create(&cold, r->cold_engine, &settings, &failure));
    assert_ok(give_history(r, cold));
    const answer a = run_reply(r, cold, NULL);
    assert_int_equal(a.stats.n_cached_tokens, 0);
    junco_conversation_close(cold);
    return a;
}

/* Copies the conversation's last answer to the caller's history. */
static inline void note_answer(rig *r)
{
    const junco_message_info said =
        message_at(r->conversation, junco_conversation_length(r->conversation) - 1);
    assert_int_equal(said.role, JUNCO_ROLE_ASSISTANT);
    junco_message *copy = write_message(r, JUNCO_ROLE_ASSISTANT, 0);
    assert_ok(junco_message_add_text(copy, said.text, said.text_size, &failure));
    assert_ok(junco_message_add_thought(copy, said.thought, said.thought_size, &failure));
}

/* Sends the caller's last message, or with `is_given` nothing, and wants a cold run's bits. */
static inline junco_reply_stats check_reply(rig *r, bool is_given)
{
    const answer warm =
        run_reply(r, r->conversation, is_given ? NULL : r->messages[r->n_messages - 1]);
    const answer cold = run_cold(r);
    assert_true(warm.stats.n_generated_tokens > 0);
    assert_int_equal(warm.stats.n_prompt_tokens, cold.stats.n_prompt_tokens);
    assert_int_equal(warm.stats.n_cached_tokens + warm.stats.n_prefilled_tokens,
                     warm.stats.n_prompt_tokens);
    assert_memory_equal(warm.logits, cold.logits, sizeof warm.logits);
    note_answer(r);
    return warm.stats;
}

/* A turn that is not compared. */
static inline junco_reply_stats talk(rig *r, size_t n_tokens)
{
    const answer a = run_reply(r, r->conversation, write_message(r, JUNCO_ROLE_USER, n_tokens));
    note_answer(r);
    return a.stats;
}

/* The most that a turn may read besides its message: the last answer, in which a byte that makes no
 * character has become three, and the template's markers. */
enum { LAST_ANSWER_TOKENS = 3 * RIG_ANSWER + 42 };

/* A turn that must read no more than that, and give a cold run's bits. */
static inline void check_next_turn(rig *r)
{
    write_message(r, JUNCO_ROLE_USER, 30);
    assert_in_range(check_reply(r, false).n_prefilled_tokens, 30, 30 + LAST_ANSWER_TOKENS);
}

#endif
