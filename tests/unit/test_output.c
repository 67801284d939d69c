/* From tokens to text: UTF-8, stop strings and thoughts. Each byte is a token here, so every
 * character and stop string crosses token boundaries. */
#include "support/unit.h"

#include "base/utf8.h"
#include "generate/output.h"
#include "support/random.h"
#include "support/tiny_model.h"

#include <stdio.h>

static gguf_writer writer;
static jn_gguf *gguf;
static jn_tokenizer *tokenizer;
static jn_markers markers;

static int open_tokenizer(void)
{
    gguf = gguf_writer_open(&writer);
    assert_ok(jn_tokenizer_create(&tokenizer, gguf, &failure));
    markers = jn_markers_find(tokenizer);
    return 0;
}

static int set_up_chatml(void **state)
{
    (void)state;
    writer = (gguf_writer){0};
    tiny_tokenizer_write(&writer, NULL);
    return open_tokenizer();
}

/* The file types every marker as normal, gives no special ids, lacks <audio|>, and denies needing a
 * BOS. The last words are phrases, which cut the thought's header in several ways. */
static int set_up_gemma(void **state)
{
    static const char *const words[] = {"<pad>",
                                        "<eos>",
                                        "<bos>",
                                        "<unk>",
                                        "<|turn>",
                                        "<turn|>",
                                        "<|tool_response>",
                                        "<|think|>",
                                        "<|channel>",
                                        "<channel|>",
                                        "<|image>",
                                        "<|image|>",
                                        "<image|>",
                                        "<|audio>",
                                        "<|audio|>",
                                        "▁",
                                        "thought",
                                        "t\nA",
                                        "\n\n"};
    enum { N_WORDS = JN_COUNT(words) };
    static const int32_t kinds[N_WORDS] = {
        [N_WORDS - 3] = JN_TOKEN_USER_DEFINED, JN_TOKEN_USER_DEFINED, JN_TOKEN_USER_DEFINED};
    (void)state;
    writer = (gguf_writer){0};
    gemma_tokenizer_write(&writer, (gemma_words){words, kinds, N_WORDS, NULL, 0});
    gguf_put_bool(&writer, "tokenizer.ggml.add_bos_token", false);
    return open_tokenizer();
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

static jn_tokens encode(const char *text)
{
    jn_tokens tokens = {0};
    assert_ok(jn_tokenizer_encode(tokenizer, (jn_marked){text, NULL, strlen(text)}, true, &tokens,
                                  &failure));
    return tokens;
}

/* The expected texts may be NULL for any. */
static void check(jn_section section, const char *said, const char *const stops[2],
                  const char *thought, const char *answer)
{
    const jn_tokens tokens = encode(said);
    jn_output output = {.tokenizer = tokenizer, .markers = &markers};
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

TEST(a_channels_name_is_not_part_of_the_thought)
{
    static const char *const cases[][3] = {
        {"<|channel>thought\nhm, so<channel|>yes", "hm, so", "yes"},
        {"<|channel>thought\n\nthought\n<channel|>\n\nthought\n", "thought\n", "thought\n"},
        {"<|channel>though<pad>t\nAh<channel|>", "Ah", ""},
        {"<|channel>thought\n<channel|> yes", "", " yes"},
        {"<|channel>thought<channel|>\nthought\n", "", "thought\n"},
        {"<|channel>thou", "", ""},
        {"<|channel>thoughtful\n<channel|>yes", "thoughtful\n", "yes"},
        {"<|channel>th\né<channel|>yes", "th\né", "yes"},
        {"<|channel>\nhm<channel|>yes", "hm", "yes"},
        {" thought\n", "", " thought\n"},
    };
    for (size_t i = 0; i < JN_COUNT(cases); i++) {
        check(JN_SECTION_OPENING, cases[i][0], NULL, cases[i][1], cases[i][2]);
    }
    /* A prompt that leaves the channel open has named it already. */
    check(JN_SECTION_THOUGHT, "thought\n<channel|>yes", NULL, "thought\n", "yes");
}

static junco_token find(const char *spelling)
{
    const junco_token token = jn_tokenizer_find(tokenizer, jn_str_from(spelling));
    assert_int_not_equal(token, JN_NO_TOKEN);
    return token;
}

TEST(gemmas_markers_are_found_whatever_the_file_says)
{
    const jn_tokenizer_info *info = jn_tokenizer_describe(tokenizer);
    assert_true(info->add_bos);
    assert_int_equal(info->bos, find("<bos>"));
    for (junco_token token = 0; (size_t)token < info->n_tokens; token++) {
        assert_int_equal(jn_markers_end_turn(&markers, token),
                         token == find("<eos>") || token == find("<turn|>") ||
                             token == find("<|tool_response>"));
    }
    const jn_media_markers image = {find("<|image>"), find("<|image|>"), find("<image|>")};
    const jn_media_markers none = {JN_NO_TOKEN, JN_NO_TOKEN, JN_NO_TOKEN};
    assert_memory_equal(&markers.image, &image, sizeof image);
    assert_memory_equal(&markers.audio, &none, sizeof none);
}

TEST(a_gemma_prompt_is_stable_up_to_the_models_turn)
{
    static const char start[] =
        "<bos><|turn>system\n<|think|>\n<turn|>\n<|turn>user\nA<turn|>\n<|turn>";
    static const struct {
        const char *rest;
        bool in_thought, after_thought;
    } cases[] = {
        {"model\n", false, false},
        {"model\n<|channel>thought\n", true, false},
        {"model\n<|channel>thought\n<channel|>", false, true},
    };
    const jn_tokens stable = encode(start);
    for (size_t i = 0; i < JN_COUNT(cases); i++) {
        char text[200];
        snprintf(text, sizeof text, "%s%s", start, cases[i].rest);
        const jn_tokens prompt = encode(text);
        const jn_prompt_end end = jn_markers_read_end(&markers, tokenizer, &prompt);
        assert_int_equal(end.n_stable, stable.count);
        assert_int_equal(end.in_thought, cases[i].in_thought);
        assert_int_equal(end.after_thought, cases[i].after_thought);
        free(prompt.items);
    }
    free(stable.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_are_always_valid_utf8),
        cmocka_unit_test(the_answer_ends_before_the_first_stop_string),
        cmocka_unit_test(thoughts_are_kept_apart_from_the_answer),
    };
    const struct CMUnitTest gemma_tests[] = {
        cmocka_unit_test(pieces_are_always_valid_utf8),
        cmocka_unit_test(a_channels_name_is_not_part_of_the_thought),
        cmocka_unit_test(gemmas_markers_are_found_whatever_the_file_says),
        cmocka_unit_test(a_gemma_prompt_is_stable_up_to_the_models_turn),
    };
    return cmocka_run_group_tests(tests, set_up_chatml, tear_down) +
           cmocka_run_group_tests(gemma_tests, set_up_gemma, tear_down);
}
