/* Input past a limit of junco.h is refused from its stated size. Its data lie in pages that cannot
 * be read, so the refusal takes no time and no copy that grows with them. */
#include "support/unit.h"

#include "stress/trip.h"

#include <sys/mman.h>

static const size_t UNREADABLE_BYTES = (size_t)1 << 30;

static void *unreadable;
static site at;
static junco_engine *engine;
static junco_conversation *conversation;
static junco_message *message;

static int set_up(void **state)
{
    (void)state;
    unreadable = mmap(NULL, UNREADABLE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(unreadable != MAP_FAILED);
    at = site_make(&TOOLS);
    assert_ok(junco_engine_open(&engine, at.model, NULL, &failure));
    assert_ok(junco_conversation_create(&conversation, engine, NULL, &failure));
    assert_ok(junco_message_create(&message, JUNCO_ROLE_USER, &failure));
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    junco_message_close(message);
    junco_conversation_close(conversation);
    junco_engine_close(engine);
    site_remove(&at);
    return munmap(unreadable, UNREADABLE_BYTES);
}

#define assert_past(call, words) assert_refused(call, JUNCO_ERR_LIMIT, words)

TEST(texts_are_refused_unread)
{
    junco_token *tokens = NULL;
    size_t n = 0;
    for (size_t i = 0; i < 2; i++) {
        assert_past(junco_message_add_text(message, unreadable,
                                           i ? SIZE_MAX : JUNCO_MAX_MESSAGE_BYTES + 1, &failure),
                    "8388608");
        assert_past(junco_engine_tokenize(engine, unreadable,
                                          i ? SIZE_MAX : JUNCO_MAX_TEXT_BYTES + 1, 0, &tokens, &n,
                                          &failure),
                    "67108864");
    }
}

TEST(tokens_past_the_context_are_refused_unread)
{
    junco_reply *reply = NULL;
    for (size_t i = 0; i < 2; i++) {
        const size_t n = i ? SIZE_MAX : JUNCO_MAX_CONTEXT_TOKENS + 1;
        assert_refused(junco_conversation_prefill(conversation, unreadable, n, NULL, &failure),
                       JUNCO_ERR_CONTEXT_FULL, "context");
        assert_refused(
            junco_conversation_complete(&reply, conversation, unreadable, n, NULL, &failure),
            JUNCO_ERR_CONTEXT_FULL, "context");
    }
}

TEST(media_are_refused_unread)
{
    static const size_t sides[][2] = {{JUNCO_MAX_IMAGE_SIDE + 1, 1},
                                      {1, JUNCO_MAX_IMAGE_SIDE + 1},
                                      {1 << 14, (JUNCO_MAX_IMAGE_PIXELS >> 14) + 1},
                                      {(size_t)1 << 32, (size_t)1 << 32}};
    for (size_t i = 0; i < JN_COUNT(sides); i++) {
        const junco_image image = {sizeof image, unreadable, .width = sides[i][0],
                                   .height = sides[i][1]};
        assert_past(junco_message_add_image(message, &image, &failure), "65535");
    }
    junco_audio audio = {sizeof audio, unreadable,       16000 * JUNCO_MAX_AUDIO_SECONDS + 1, 1,
                         16000,        JUNCO_SAMPLES_F32};
    assert_past(junco_message_add_audio(message, &audio, &failure), "1200");
    audio.n_frames = SIZE_MAX;
    assert_past(junco_message_extend_audio(message, &audio, &failure), "1200");
}

TEST(lists_in_options_are_refused_unread)
{
    junco_engine *other = NULL;
    const junco_engine_options folders = {.struct_size = sizeof folders,
                                          .library_folders = unreadable,
                                          .n_library_folders = JUNCO_MAX_LIBRARY_FOLDERS + 1};
    assert_past(junco_engine_open(&other, at.model, &folders, &failure), "32");

    junco_reply *reply = NULL;
    junco_reply_options options;
    junco_reply_options_init(&options, sizeof options);
    options.stop_strings = unreadable;
    options.n_stop_strings = JUNCO_MAX_STOP_STRINGS + 1;
    assert_past(junco_conversation_send_text(&reply, conversation, "Hi", &options, &failure), "64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(texts_are_refused_unread),
        cmocka_unit_test(tokens_past_the_context_are_refused_unread),
        cmocka_unit_test(media_are_refused_unread),
        cmocka_unit_test(lists_in_options_are_refused_unread),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
