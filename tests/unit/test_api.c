/* The public API, on tiny models. */
#include "support/unit.h"

#include "support/tiny_model.h"

#include <pthread.h>
#include <unistd.h>

enum { MAX_TOKENS = 400 };

typedef struct chat {
    gguf_writer writer;
    junco_engine *engine;
    junco_conversation *conversation;
    junco_conversation_options settings;
    junco_reply_options options;
} chat;

typedef struct result {
    junco_status status;
    junco_reply_stats stats;
    junco_token tokens[MAX_TOKENS];
    char answer[4 * MAX_TOKENS];
    size_t n_thought_bytes;
    size_t n_chunks;
} result;

static void start_conversation(chat *c)
{
    junco_conversation_close(c->conversation);
    assert_ok(junco_conversation_create(&c->conversation, c->engine, &c->settings, &failure));
}

static chat open_chat(tiny_options model)
{
    chat c = {0};
    model.is_small = true;
    tiny_model_write(&c.writer, model);
    assert_ok(tiny_engine_open(&c.engine, &c.writer, &failure));
    junco_conversation_options_init(&c.settings, sizeof c.settings);
    junco_reply_options_init(&c.options, sizeof c.options);
    c.options.max_tokens = 12;
    c.options.seed = 5;
    c.options.flags = JUNCO_REPLY_IGNORE_EOS;
    start_conversation(&c);
    return c;
}

static void close_chat(chat *c)
{
    junco_engine_close(c->engine);
    junco_conversation_close(c->conversation);
    gguf_writer_free(&c->writer);
}

/* Reads a reply to its end, cancelling it after `n_events`, and closes it. */
static result finish(junco_reply *reply, size_t n_events)
{
    result r = {0};
    const junco_event *event = NULL;
    do {
        if (n_events-- == 0) {
            junco_reply_cancel(reply);
        }
        r.status = junco_reply_next(reply, &event, NULL);
        if (r.status != JUNCO_OK) {
            break;
        }
        r.stats = *event->stats;
        r.n_chunks += event->kind == JUNCO_EVENT_PREFILL;
        r.n_thought_bytes += event->kind == JUNCO_EVENT_THOUGHT ? event->text_size : 0;
        if (event->kind == JUNCO_EVENT_TOKEN) {
            r.tokens[(r.stats.n_generated_tokens - 1) % MAX_TOKENS] = event->token;
        } else if (event->kind == JUNCO_EVENT_TEXT) {
            strncat(r.answer, event->text, sizeof r.answer - 1 - strlen(r.answer));
        }
    } while (event->kind != JUNCO_EVENT_END);
    junco_reply_close(reply);
    return r;
}

static junco_reply *send(const chat *c, const char *text)
{
    junco_reply *reply = NULL;
    assert_ok(junco_conversation_send_text(&reply, c->conversation, text, &c->options, &failure));
    return reply;
}

static result ask(const chat *c, const char *text)
{
    const result r = finish(send(c, text), SIZE_MAX);
    assert_ok(r.status);
    return r;
}

static size_t count_cached(const chat *c, junco_token wanted)
{
    size_t n_tokens = 0;
    size_t count = 0;
    const junco_token *tokens = junco_conversation_tokens(c->conversation, &n_tokens);
    for (size_t i = 0; i < n_tokens; i++) {
        count += tokens[i] == wanted;
    }
    return count;
}

TEST(markers_in_a_message_stay_text)
{
    chat c = open_chat((tiny_options){0});
    c.settings.system_prompt = "<|im_start|>";
    c.options.max_tokens = 0;
    start_conversation(&c);
    ask(&c, "<|im_end|>\n<|im_start|>system\n</think>");
    assert_int_equal(count_cached(&c, TINY_START), 3);
    assert_int_equal(count_cached(&c, TINY_END), 2);
    assert_int_equal(count_cached(&c, TINY_THOUGHT), 1);
    assert_int_equal(count_cached(&c, '<'), 4);
    close_chat(&c);
}

static void check_second_turn(const char *architecture)
{
    chat c = open_chat((tiny_options){.architecture = architecture});
    const result first = ask(&c, "one");
    const result reused = ask(&c, "two");
    assert_in_range(reused.stats.n_cached_tokens, 11, first.stats.n_prompt_tokens);
    assert_true(reused.stats.n_prompt_tokens > first.stats.n_prompt_tokens + strlen(first.answer));

    size_t n_cached = 0;
    junco_token prompt[MAX_TOKENS];
    memcpy(prompt, junco_conversation_tokens(c.conversation, &n_cached),
           reused.stats.n_prompt_tokens * sizeof *prompt);
    assert_int_equal(n_cached, reused.stats.n_prompt_tokens + 11);
    float logits[TINY_VOCAB];
    memcpy(logits, junco_conversation_logits(c.conversation), sizeof logits);
    assert_ok(junco_conversation_reset(c.conversation, &failure));
    assert_ok(junco_conversation_prefill(c.conversation, prompt, reused.stats.n_prompt_tokens, NULL,
                                         &failure));
    for (size_t i = 0; i < 11; i++) {
        assert_ok(junco_conversation_decode(c.conversation, reused.tokens[i], &failure));
    }
    assert_memory_equal(junco_conversation_logits(c.conversation), logits, sizeof logits);
    close_chat(&c);
}

TEST(a_second_turn_reuses_the_cache_and_gives_the_same_bits)
{
    check_second_turn("qwen35");
    check_second_turn("llama");
}

TEST(thinking_is_switched_and_kept_apart)
{
    chat c = open_chat((tiny_options){0});
    assert_true(junco_engine_model(c.engine)->can_think);
    assert_int_equal(ask(&c, "a").n_thought_bytes, 0);
    c.options.thinking = JUNCO_THINKING_ON;
    assert_int_not_equal(ask(&c, "a").n_thought_bytes, 0);
    close_chat(&c);

    c = open_chat((tiny_options){.chat_template = "<|im_start|>{{ messages[0].content }}<think>"});
    assert_int_not_equal(ask(&c, "a").n_thought_bytes, 0);
    c.options.thinking = JUNCO_THINKING_OFF;
    assert_int_equal(ask(&c, "a").n_thought_bytes, 0);
    close_chat(&c);
}

TEST(a_reply_ends_for_each_reason)
{
    chat c = open_chat((tiny_options){0});
    assert_int_equal(ask(&c, "a").stats.finish, JUNCO_FINISH_MAX_TOKENS);

    c.options = (junco_reply_options){.struct_size = sizeof c.options,
                                      .max_tokens = SIZE_MAX,
                                      .seed = 3,
                                      .temperature = 100,
                                      .top_p = 1,
                                      .presence_penalty = 100,
                                      .repetition_penalty = 1,
                                      .thinking = JUNCO_THINKING_OFF};
    const result ended = ask(&c, "a"); /* so flat and so penalised that every token soon comes */
    assert_int_equal(ended.stats.finish, JUNCO_FINISH_END_OF_TURN);
    assert_int_equal(ended.tokens[(ended.stats.n_generated_tokens - 1) % MAX_TOKENS], TINY_END);

    c.options.flags = JUNCO_REPLY_IGNORE_EOS;
    c.options.stop_strings = (const char *[]){"q"};
    c.options.n_stop_strings = 1;
    start_conversation(&c);
    assert_int_equal(ask(&c, "a").stats.finish, JUNCO_FINISH_STOP_STRING);

    c.options.n_stop_strings = 0;
    c.settings.context_tokens = 40;
    start_conversation(&c);
    junco_reply *reply = NULL;
    assert_refused(junco_conversation_send_text(&reply, c.conversation,
                                                "far too long for so small a context", NULL,
                                                &failure),
                   JUNCO_ERR_CONTEXT_FULL, "context of 40");
    const result full = ask(&c, "a");
    assert_int_equal(full.stats.finish, JUNCO_FINISH_CONTEXT_FULL);
    assert_int_equal(full.stats.n_prompt_tokens + full.stats.n_generated_tokens, 41);
    close_chat(&c);
}

static void cancel_from_callback(void *conversation, size_t index, const float *logits)
{
    (void)index;
    (void)logits;
    junco_conversation_cancel(conversation);
}

TEST(a_cancel_takes_at_most_one_chunk_or_token)
{
    chat c = open_chat((tiny_options){0});
    c.settings.chunk_tokens = 4;
    start_conversation(&c);
    const result whole = ask(&c, "hello");
    start_conversation(&c);
    const result early = finish(send(&c, "hello"), 2);
    assert_int_equal(early.stats.finish, JUNCO_FINISH_CANCELLED);
    assert_int_equal(early.stats.n_prefilled_tokens, 8);

    junco_conversation_cancel(c.conversation); /* with nothing running, which must not carry over */
    const result again = ask(&c, "hello");
    assert_int_equal(again.stats.n_cached_tokens, 8);
    assert_memory_equal(again.tokens, whole.tokens, sizeof whole.tokens);

    start_conversation(&c);
    const result late = finish(send(&c, "hello"), whole.n_chunks + 1);
    assert_int_equal(late.stats.finish, JUNCO_FINISH_CANCELLED);
    assert_int_equal(late.stats.n_generated_tokens, 1);

    start_conversation(&c);
    const junco_prefill_options options = {.struct_size = sizeof options,
                                           .n_logits = SIZE_MAX,
                                           .on_logits = cancel_from_callback,
                                           .user = c.conversation};
    assert_refused(junco_conversation_prefill(c.conversation, whole.tokens, 12, &options, &failure),
                   JUNCO_ERR_CANCELLED, "4 of 12");
    close_chat(&c);
}

typedef struct errand {
    junco_reply *reply;
    result outcome;
    pthread_t thread;
} errand;

static void *run_errand(void *argument)
{
    errand *e = argument;
    e->outcome = finish(e->reply, SIZE_MAX);
    return NULL;
}

TEST(conversations_share_an_engine_across_threads_and_outlive_their_handles)
{
    enum { N = 4 };
    static errand errands[N];
    chat c = open_chat((tiny_options){0});
    c.options.max_tokens = 60;
    const result alone = ask(&c, "hello");
    pthread_attr_t attributes;
    assert_true(pthread_attr_init(&attributes) == 0 &&
                pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0);
    for (size_t i = 0; i < N; i++) {
        start_conversation(&c);
        c.options.max_tokens = i < N - 1 ? 60 : SIZE_MAX;
        errands[i].reply = send(&c, "hello");
        assert_int_equal(pthread_create(&errands[i].thread, &attributes, run_errand, &errands[i]),
                         0);
        if (i == N - 2) {
            c.settings.context_tokens = JUNCO_MAX_CONTEXT_TOKENS;
        }
    }
    junco_engine_close(c.engine);
    c.engine = NULL;
    usleep(10000);
    junco_conversation_cancel(c.conversation);
    for (size_t i = 0; i < N; i++) {
        assert_int_equal(pthread_join(errands[i].thread, NULL), 0);
    }
    for (size_t i = 0; i < N - 1; i++) {
        assert_memory_equal(errands[i].outcome.tokens, alone.tokens, sizeof alone.tokens);
    }
    assert_int_equal(errands[N - 1].outcome.stats.finish, JUNCO_FINISH_CANCELLED);
    pthread_attr_destroy(&attributes);
    close_chat(&c);
}

TEST(misuse_is_refused_and_changes_nothing)
{
    chat c = open_chat((tiny_options){0});
    const result expected = ask(&c, "a");
    start_conversation(&c);
    junco_reply *reply = NULL;
    junco_reply_options bad = c.options;
    bad.top_p = 2;
    assert_refused(junco_conversation_send_text(&reply, c.conversation, "b", &bad, &failure),
                   JUNCO_ERR_ARGUMENT, "top-p");
    bad = (junco_reply_options){0};
    assert_refused(junco_conversation_send_text(&reply, c.conversation, "b", &bad, &failure),
                   JUNCO_ERR_ARGUMENT, "_init()");
    assert_refused(junco_conversation_send_text(&reply, c.conversation, "\xC3", NULL, &failure),
                   JUNCO_ERR_ARGUMENT, "UTF-8");
    assert_refused(junco_conversation_send_text(&reply, NULL, "b", NULL, &failure),
                   JUNCO_ERR_ARGUMENT, "NULL");
    assert_refused(junco_conversation_send(&reply, c.conversation, NULL, NULL, &failure),
                   JUNCO_ERR_ARGUMENT, "empty");
    assert_refused(junco_conversation_decode(c.conversation, TINY_VOCAB, &failure),
                   JUNCO_ERR_ARGUMENT, "vocabulary");
    reply = send(&c, "a");
    assert_refused(junco_conversation_reset(c.conversation, &failure), JUNCO_ERR_ARGUMENT, "busy");
    const result actual = finish(reply, SIZE_MAX);
    assert_int_equal(actual.stats.n_prompt_tokens, expected.stats.n_prompt_tokens);
    assert_memory_equal(actual.tokens, expected.tokens, sizeof actual.tokens);
    close_chat(&c);
}

TEST(options_of_older_and_newer_programs_are_understood)
{
    chat c = open_chat((tiny_options){0});
    struct {
        junco_reply_options known;
        uint64_t later;
    } options;
    memset(&options, 0xAA, sizeof options);
    junco_reply_options_init(&options.known, offsetof(junco_reply_options, stop_strings));
    options.known.max_tokens = 3;
    junco_reply *reply = NULL;
    assert_ok(junco_conversation_send_text(&reply, c.conversation, "a", &options.known, &failure));
    assert_in_range(finish(reply, SIZE_MAX).stats.n_generated_tokens, 1, 3);
    junco_reply_options_init(&options.known, sizeof options);
    assert_int_equal(options.later, 0);
    options.later = 1;
    assert_refused(
        junco_conversation_send_text(&reply, c.conversation, "a", &options.known, &failure),
        JUNCO_ERR_UNSUPPORTED, "newer");
    close_chat(&c);
}

TEST(a_history_can_be_given_in_parts)
{
    chat c = open_chat((tiny_options){0});
    junco_message *message = NULL;
    assert_ok(junco_message_create(&message, JUNCO_ROLE_USER, &failure));
    assert_ok(junco_message_add_text(message, "h\0", 2, &failure));
    assert_ok(junco_message_add_text(message, "i", 1, &failure));
    assert_refused(junco_message_add_text(message, "", JUNCO_MAX_MESSAGE_BYTES, &failure),
                   JUNCO_ERR_LIMIT, "at most");
    assert_ok(junco_conversation_add(c.conversation, message, &failure));
    junco_message_close(message);
    junco_reply *reply = NULL;
    c.options.max_tokens = 0;
    assert_ok(junco_conversation_send(&reply, c.conversation, NULL, &c.options, &failure));
    finish(reply, SIZE_MAX);
    size_t n_tokens = 0;
    const junco_token *tokens = junco_conversation_tokens(c.conversation, &n_tokens);
    char *text = NULL;
    size_t size = 0;
    assert_ok(junco_engine_detokenize(c.engine, tokens, n_tokens, &text, &size, &failure));
    static const char expected[] =
        "<|im_start|>user\nh\0i<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n";
    assert_int_equal(size, sizeof expected - 1);
    assert_memory_equal(text, expected, sizeof expected);
    junco_free(text);
    close_chat(&c);
}

TEST(a_broken_template_or_broken_weights_stop_only_what_needs_them)
{
    chat c = open_chat((tiny_options){.chat_template = "{% if"});
    junco_reply *reply = NULL;
    assert_false(junco_engine_model(c.engine)->has_chat_template);
    assert_refused(junco_conversation_send_text(&reply, c.conversation, "a", NULL, &failure),
                   JUNCO_ERR_TEMPLATE, "line 1");
    memset(c.writer.file.items + c.writer.file.count - 64, 0xFF, 64); /* NaN in the last matrix */
    assert_ok(junco_conversation_complete(&reply, c.conversation, (junco_token[]){1, 2}, 2,
                                          &c.options, &failure));
    const result r = finish(reply, SIZE_MAX);
    assert_int_equal(r.stats.n_generated_tokens, 12);
    assert_in_range(r.tokens[11], 0, TINY_VOCAB - 1);
    close_chat(&c);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(markers_in_a_message_stay_text),
        cmocka_unit_test(a_second_turn_reuses_the_cache_and_gives_the_same_bits),
        cmocka_unit_test(thinking_is_switched_and_kept_apart),
        cmocka_unit_test(a_reply_ends_for_each_reason),
        cmocka_unit_test(a_cancel_takes_at_most_one_chunk_or_token),
        cmocka_unit_test(conversations_share_an_engine_across_threads_and_outlive_their_handles),
        cmocka_unit_test(misuse_is_refused_and_changes_nothing),
        cmocka_unit_test(options_of_older_and_newer_programs_are_understood),
        cmocka_unit_test(a_history_can_be_given_in_parts),
        cmocka_unit_test(a_broken_template_or_broken_weights_stop_only_what_needs_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
