/* A grammar over tokens: thoughts, text and calls, and the short cuts that spare the matcher. */
#include "support/unit.h"

#include "generate/constraint.h"
#include "generate/grammar/matcher.h"
#include "support/random.h"
#include "support/tiny_model.h"

enum { END = 1, BOS, THINK, THOUGHT, CALL, CALLED, QUOTE, OTHER_MARKER, N_MARKERS };

static const char *const WORDS[] = {
    "<pad>",  "<eos>",   "<bos>",    "<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>",
    "<|\"|>", "<|turn>", "call:",    "say{",       "text:",      "007",          "true",
    "\"}",    "{\"",     "\":",      "\":▁\"",     "\",▁\"",     "\\\"",         "\\\\",
    "é鳥",    "ab",      "abc",      "▁▁",         "▁1",         "12",           "\n\n",
    "],",     "a\"",     "thought\n"};

enum { N_WORDS = JN_COUNT(WORDS), N_VOCAB = N_WORDS + 256 };

static const char TOOLS[] = "[{\"name\": \"say\", \"parameters\": {\"properties\": {\"text\": "
                            "{\"type\": \"string\"}}}}, {\"name\": \"rest\"}]";

static gguf_writer writer;
static jn_gguf *gguf;
static jn_tokenizer *tokenizer;
static jn_markers markers;
static jn_lexicon *lexicon;

static jn_grammar grammar;
static jn_output output;
static jn_calls calls;
static jn_constraint *constraint;

static void end_reply(void)
{
    jn_constraint_destroy(constraint);
    jn_grammar_free(&grammar);
    jn_output_free(&output);
    jn_calls_free(&calls);
}

static int set_up(void **state)
{
    (void)state;
    gemma_tokenizer_write(&writer, (gemma_words){.words = WORDS, .n_words = N_WORDS});
    gguf = gguf_writer_open(&writer);
    assert_ok(jn_tokenizer_create(&tokenizer, gguf, &failure));
    markers = jn_markers_find(tokenizer);
    lexicon = jn_lexicon_create(tokenizer, &markers, N_VOCAB);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    end_reply();
    jn_lexicon_destroy(lexicon);
    jn_tokenizer_destroy(tokenizer);
    jn_gguf_close(gguf);
    gguf_writer_free(&writer);
    return 0;
}

static void begin(junco_reply_options options, bool may_think)
{
    end_reply();
    grammar = (jn_grammar){0};
    output = (jn_output){.tokenizer = tokenizer, .markers = &markers};
    jn_output_begin(&output, JN_SECTION_OPENING);
    assert_ok(jn_grammar_compile(&grammar, &options, JN_SYNTAX_GEMMA, &failure));
    assert_ok(jn_constraint_create(&constraint, &grammar, lexicon, &output, may_think, &failure));
}

static bool allows(junco_token token)
{
    return jn_constraint_allows(constraint, token);
}

static bool allows_byte(char byte)
{
    return allows(N_WORDS + (uint8_t)byte);
}

static void push(junco_token token)
{
    assert_true(allows(token));
    assert_true(jn_constraint_push(constraint, token, &calls));
}

/* In the longest tokens that there are, or else byte by byte. */
static void write_text(const char *text, bool uses_words)
{
    while (*text) {
        junco_token best = N_WORDS + (uint8_t)*text;
        size_t size = 1;
        for (junco_token i = N_MARKERS; uses_words && i < N_WORDS; i++) {
            if (strlen(WORDS[i]) > size && strncmp(text, WORDS[i], strlen(WORDS[i])) == 0) {
                best = i;
                size = strlen(WORDS[i]);
            }
        }
        push(best);
        text += size;
    }
}

TEST(arguments_come_through_however_they_are_cut)
{
    static const char *const texts[][2] = {
        {"007", "{\"text\": \"007\"}"},
        {"true", "{\"text\": \"true\"}"},
        {"{\"a\": \"\\\\\"}é鳥\n\n", "{\"text\": \"{\\\"a\\\": \\\"\\\\\\\\\\\"}é鳥\\n\\n\"}"},
        {"<|\"|>}<tool_call|>", "{\"text\": \"<|\\\"|>}<tool_call|>\"}"},
    };
    for (int uses_words = 0; uses_words < 2; uses_words++) {
        begin((junco_reply_options){.tools = TOOLS}, true);
        write_text("One\n\ntwo.\n\n", uses_words);
        for (size_t i = 0; i < JN_COUNT(texts); i++) {
            push(CALL);
            write_text("call:say{text:", uses_words);
            push(QUOTE);
            write_text(texts[i][0], uses_words);
            assert_false(allows(END) || allows(CALLED) || allows(OTHER_MARKER) ||
                         allows_byte('\xFF'));
            push(QUOTE);
            write_text("}", uses_words);
            assert_int_equal(calls.count, i);
            push(CALLED);
            assert_string_equal(calls.items[i].name, "say");
            assert_string_equal(calls.items[i].arguments, texts[i][1]);
            write_text("\n", uses_words);
            assert_true(allows(END) && !allows_byte('a'));
        }
        assert_true(jn_output_flush(&output));
        assert_string_equal(output.answer.items, "One\n\ntwo.");
    }
}

TEST(the_choice_of_tools_is_kept)
{
    begin((junco_reply_options){.tools = TOOLS}, false);
    assert_true(allows(CALL) && allows(END) && allows_byte('a') && allows(THINK));
    assert_false(allows(CALLED) || allows(QUOTE));
    write_text("a\n\n", true);
    assert_true(jn_output_flush(&output));
    assert_string_equal(output.answer.items, "a\n\n");

    begin((junco_reply_options){.tools = TOOLS, .tool_choice = JUNCO_TOOLS_NONE}, true);
    assert_true(!allows(CALL) && allows(END) && allows_byte('a'));

    begin((junco_reply_options){.tools = TOOLS, .schema = "{\"type\": \"array\"}"}, true);
    assert_true(allows(CALL) && allows_byte('[') && !allows(END) && !allows_byte('a'));
    write_text("[]", false);
    assert_true(!allows(CALL) && allows(END));

    begin((junco_reply_options){.tools = TOOLS,
                                .required_tool = "rest",
                                .flags = JUNCO_REPLY_ONE_TOOL_CALL},
          false);
    assert_false(allows(END) || allows_byte('a') || allows(THINK));
    push(CALL);
    write_text("call:", true);
    assert_false(allows_byte('s'));
    write_text("rest{}", true);
    push(CALLED);
    assert_true(!allows(CALL) && allows(END));
}

TEST(a_thought_is_free_but_the_answer_is_still_owed)
{
    begin((junco_reply_options){.schema = "{\"const\": 12}"}, true);
    push(THINK);
    write_text("thought\nHm }", true);
    assert_false(allows(END));
    push(THOUGHT);
    assert_false(allows(END) || allows(THINK) || allows_byte('H'));
    write_text("\n\n12", true);
    assert_true(allows(END));
    assert_string_equal(output.thought.items, "Hm }");
    assert_string_equal(output.answer.items, "12");

    begin((junco_reply_options){.tools = TOOLS}, true);
    push(THINK);
    write_text("thought\nHm", true);
    push(CALL);
    write_text("call:rest{}", true);
    push(CALLED);
    assert_string_equal(output.thought.items, "Hm");
    assert_int_equal(calls.count, 1);
}

TEST(the_short_cuts_agree_with_the_matcher)
{
    static const char *const schemas[] = {
        "{}",
        "{\"type\": \"array\", \"items\": {\"type\": \"string\", \"maxLength\": 4}}",
        "{\"anyOf\": [{\"type\": \"string\", \"maxLength\": 2}, {\"enum\": [\"abcabc\", 1212]}]}",
        "{\"type\": \"object\", \"additionalProperties\": {\"maxLength\": 1}}",
        "{\"type\": \"object\", \"required\": [\"ab\"]}",
        "{\"type\": \"string\", \"pattern\": \"^[^a]*ab?$\"}",
    };
    random_seed(1);
    for (size_t round = 0; round < 80; round++) {
        begin((junco_reply_options){.schema = schemas[round % JN_COUNT(schemas)]}, false);
        jn_matcher *matcher = jn_matcher_create(&grammar);
        for (size_t n = 0; n < 30; n++) {
            char bytes[JN_MAX_TOKEN_BYTES];
            junco_token allowed[N_VOCAB];
            size_t n_allowed = 0;
            size_t n_words = 0;
            for (junco_token token = N_MARKERS; token < N_WORDS + JN_SIGN_END; token++) {
                const jn_str text = {bytes, jn_tokenizer_bytes(tokenizer, token, bytes)};
                assert_int_equal(allows(token), jn_matcher_allows(matcher, text));
                allowed[n_allowed] = token;
                n_allowed += allows(token);
                n_words = token < N_WORDS ? n_allowed : n_words;
            }
            if (n_allowed == 0) {
                assert_true(allows(END));
                break;
            }
            const junco_token token =
                allowed[random_below(n_words && random_below(2) ? n_words : n_allowed)];
            push(token);
            assert_true(jn_matcher_feed(
                matcher, (jn_str){bytes, jn_tokenizer_bytes(tokenizer, token, bytes)}));
        }
        jn_matcher_destroy(matcher);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_come_through_however_they_are_cut),
        cmocka_unit_test(the_choice_of_tools_is_kept),
        cmocka_unit_test(a_thought_is_free_but_the_answer_is_still_owed),
        cmocka_unit_test(the_short_cuts_agree_with_the_matcher),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
