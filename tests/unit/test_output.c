/* From tokens to text: UTF-8, stop strings and thoughts. Each byte is a token here, so every
 * character and stop string crosses token boundaries. */
#include "support/unit.h"

#include "base/utf8.h"
#include "generate/output.h"
#include "support/random.h"
#include "support/tiny_model.h"

static gguf_writer writer;
static jn_gguf *gguf;
static jn_tokenizer *tokenizer;
static jn_markers markers;

static int set_up(void **state)
{
    (void)state;
    tiny_tokenizer_write(&writer, NULL);
    gguf = gguf_writer_open(&writer);
    assert_ok(jn_tokenizer_create(&tokenizer, gguf, &failure));
    markers = jn_markers_find(tokenizer);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    jn_tokenizer_destroy(tokenizer);
    jn_gguf_close(gguf);
    gguf_writer_free(&writer);
    return 0;
}

static void check_valid(const jn_bytes *text)
{
    assert_int_equal(jn_utf8_valid_size(text->items, text->count), text->count);
}

/* The expected texts may be NULL for any. */
static void check(jn_section section, const char *said, const char *const stops[2],
                  const char *thought, const char *answer)
{
    jn_tokens tokens = {0};
    jn_output output = {.tokenizer = tokenizer, .markers = &markers};
    assert_ok(jn_tokenizer_encode(tokenizer, (jn_marked){said, NULL, strlen(said)}, true, &tokens,
                                  &failure));
    assert_ok(jn_stops_init(&output.stops, stops, stops ? 2 : 0, &failure));
    jn_output_begin(&output, section);
    for (size_t i = 0; i < tokens.count; i++) {
        assert_true(jn_output_push(&output, tokens.items[i]));
        check_valid(&output.thought);
        check_valid(&output.answer);
    }
    assert_true(jn_output_flush(&output));
    check_valid(&output.answer);
    if (answer) {
        assert_string_equal(output.thought.count ? output.thought.items : "", thought);
        assert_string_equal(output.answer.count ? output.answer.items : "", answer);
    }
    jn_output_free(&output);
    free(tokens.items);
}

TEST(pieces_are_always_valid_utf8)
{
    check(JN_SECTION_ANSWER, "é鳥🐦", NULL, "", "é鳥🐦");
    check(JN_SECTION_ANSWER, "x\xF0\x9F\x90y\x80\xED\xA0z\xE9\xB3", NULL, "",
          "x\uFFFDy\uFFFD\uFFFD\uFFFDz\uFFFD");
    for (size_t round = 0; round < 500; round++) {
        char said[24] = "";
        for (size_t i = 0; i + 1 < sizeof said; i++) {
            said[i] = (char)(0x70 + random_below(0x90));
        }
        check(JN_SECTION_OPENING, said, (const char *[]){"é", "鳥x"}, NULL, NULL);
    }
}

TEST(the_answer_ends_before_the_first_stop_string)
{
    check(JN_SECTION_ANSWER, "one two three", (const char *[]){"thr", "o t"}, "", "one tw");
    check(JN_SECTION_ANSWER, "aaab", (const char *[]){"aab", "x"}, "", "a");
    check(JN_SECTION_ANSWER, "xab", (const char *[]){"b", "y"}, "",
          "xa"); /* inside the token "ab" */
    check(JN_SECTION_ANSWER, "a 🐦 sto", (const char *[]){"stop", "🐧"}, "", "a 🐦 sto");
    for (size_t round = 0; round < 2000; round++) {
        char said[20] = "";
        char stop[6] = "";
        for (size_t i = 0; i + 1 < sizeof said; i++) {
            said[i] = "ab"[random_below(2)];
        }
        for (size_t i = 0; i <= round % 5; i++) {
            stop[i] = "ab"[random_below(2)];
        }
        char expected[sizeof said] = "";
        const char *found = strstr(said, stop);
        memcpy(expected, said, found ? (size_t)(found - said) : sizeof said);
        check(JN_SECTION_ANSWER, said, (const char *[]){stop, "c"}, "", expected);
    }
}

TEST(thoughts_are_kept_apart_from_the_answer)
{
    check(JN_SECTION_THOUGHT, "hm, stop</think>\n\nyes stop", (const char *[]){"stop", "x"},
          "hm, stop", "yes ");
    check(JN_SECTION_OPENING, "<think>\nhm</think>\n\nyes<|im_start|>", NULL, "hm", "yes");
    check(JN_SECTION_OPENING, "the tag <think> opens", NULL, "", "the tag <think> opens");
    check(JN_SECTION_THOUGHT, "never ends", NULL, "never ends", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_are_always_valid_utf8),
        cmocka_unit_test(the_answer_ends_before_the_first_stop_string),
        cmocka_unit_test(thoughts_are_kept_apart_from_the_answer),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
