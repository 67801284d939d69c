/* Reading .litertlm files, whole, cut and damaged. */
#include "chat/litertlm/json.h"
#include "support/litertlm_writer.h"
#include "support/random.h"
#include "support/unit.h"

#include <stdio.h>
#include <unistd.h>

#define TEXT(literal) ((jn_str){literal, sizeof(literal) - 1})
#define TOKENIZER {JN_HOLDS_SENTENCEPIECE, .contents = TEXT("pieces")}

/* From a block of exactly that size, so that a sanitizer sees any read past it. */
static junco_status try_bytes(const char *data, size_t size)
{
    char *copy = memcpy(allocated(size, 1), data, size);
    jn_litertlm *file = NULL;
    junco_status status =
        jn_litertlm_open(&file, (jn_source){.data = copy, .length = size}, &failure);
    for (size_t i = 0; file && status == JUNCO_OK && i < file->n_sections; i++) {
        assert_true(file->sections[i].begin <= file->sections[i].end);
        assert_true(file->sections[i].end <= size);
    }
    status = file && status == JUNCO_OK ? jn_litertlm_check(file, &failure) : status;
    jn_litertlm_close(file);
    free(copy);
    return status;
}

static junco_status try_sections(const made_section *sections, size_t n_sections)
{
    const jn_bytes file = litertlm_write(sections, n_sections);
    const junco_status status = try_bytes(file.items, file.count);
    free(file.items);
    return status;
}

static junco_status try_patch(size_t at, jn_str bytes)
{
    const jn_bytes file = litertlm_sample();
    memcpy(file.items + at, bytes.data, bytes.size);
    const junco_status status = try_bytes(file.items, file.count);
    free(file.items);
    return status;
}

TEST(an_inspection_tells_sections_modalities_back_ends_and_the_chip)
{
    const jn_bytes file = litertlm_sample();
    char path[] = "litertlm-XXXXXX";
    const int fd = mkstemp(path);
    assert_int_equal(write(fd, file.items, file.count), file.count);
    junco_inspection *inspection = NULL;
    assert_ok(junco_inspection_open(&inspection, path, &failure));
    assert_null(junco_inspection_problem(inspection));
    const junco_model_info *model = junco_inspection_model(inspection);
    assert_string_equal(model->format, "litertlm");
    assert_string_equal(model->architecture, "gemma4");
    assert_string_equal(model->backends, "npu");
    assert_string_equal(model->npu_target, "Qualcomm SM8750");
    assert_int_equal(model->encoders, JUNCO_ENCODER_AUDIO);
    assert_int_equal(model->trained_context_tokens, 300);
    assert_true(model->can_think);

    const junco_section_info *section = NULL;
    assert_ok(junco_inspection_section(inspection, 1, &section, &failure));
    assert_string_equal(section->type, "sentencepiece");
    assert_memory_equal(file.items + section->offset_bytes, "pieces", section->size_bytes);
    assert_ok(junco_inspection_section(inspection, 4, &section, &failure));
    assert_string_equal(section->backends, "cpu");
    assert_ok(junco_inspection_section(inspection, 5, &section, &failure));
    assert_string_equal(section->type, "unknown");
    assert_ok(junco_inspection_section(inspection, 6, &section, &failure));
    assert_null(section);

    const junco_metadata *item = NULL;
    assert_ok(junco_inspection_metadata(inspection, 0, &item, &failure));
    assert_string_equal(item->values->string, "junco");
    assert_ok(junco_inspection_metadata(inspection, 1, &item, &failure));
    assert_true(item->kind == JUNCO_VALUE_INTEGER && item->values->integer == -2);
    junco_inspection_close(inspection);
    assert_true(close(fd) == 0 && unlink(path) == 0);
    free(file.items);
}

TEST(a_file_cut_anywhere_is_named_by_every_opener)
{
    const jn_bytes file = litertlm_sample();
    char path[] = "litertlm-XXXXXX";
    const int fd = mkstemp(path);
    junco_engine *engine = NULL;
    junco_inspection *inspection = NULL;
    uint64_t told = 0;
    for (size_t size = 1; size < file.count; size++) {
        assert_int_equal(write(fd, file.items + size - 1, 1), 1);
        assert_ok(junco_file_whole_size(path, &told, &failure));
        assert_true(told > size && told <= file.count);
        assert_refused(try_bytes(file.items, size), JUNCO_ERR_FORMAT, "cut off");
        assert_refused(junco_inspection_open(&inspection, path, &failure), JUNCO_ERR_FORMAT,
                       "cut off");
        assert_refused(junco_engine_open(&engine, path, NULL, &failure), JUNCO_ERR_FORMAT,
                       "cut off");
        assert_refused(junco_engine_open_fd(&engine, fd, 0, 0, NULL, &failure), JUNCO_ERR_FORMAT,
                       "cut off");
    }
    assert_int_equal(told, file.count);
    assert_true(close(fd) == 0 && unlink(path) == 0);
    free(file.items);
}

TEST(what_a_server_sends_in_place_of_a_model_is_named_by_every_opener)
{
    static const char *const files[][2] = {
        {"\n<!DOCTYPE html><title>429</title>", "an HTML or XML page"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 7\n", "Git LFS pointer"},
        {"Invalid username or password.", "a short text"},
    };
    for (size_t i = 0; i < JN_COUNT(files); i++) {
        const char *text = files[i][0];
        const char *name = files[i][1];
        char path[] = "litertlm-XXXXXX";
        const int fd = mkstemp(path);
        assert_int_equal(write(fd, text, strlen(text)), strlen(text));
        junco_engine *engine = NULL;
        junco_inspection *inspection = NULL;
        assert_refused(junco_file_whole_size(path, &(uint64_t){0}, &failure), JUNCO_ERR_FORMAT,
                       name);
        assert_refused(junco_inspection_open(&inspection, path, &failure), JUNCO_ERR_FORMAT, name);
        assert_refused(junco_engine_open(&engine, path, NULL, &failure), JUNCO_ERR_FORMAT, name);
        assert_refused(junco_engine_open_fd(&engine, fd, 0, 0, NULL, &failure), JUNCO_ERR_FORMAT,
                       name);
        assert_refused(junco_engine_open_memory(&engine, text, strlen(text), NULL, &failure),
                       JUNCO_ERR_FORMAT, name);
        assert_true(close(fd) == 0 && unlink(path) == 0);
    }
}

TEST(a_wrong_header_is_named)
{
    assert_ok(try_patch(12, TEXT("\x63")));
    assert_refused(try_patch(8, TEXT("\2")), JUNCO_ERR_UNSUPPORTED, "update junco");
    assert_refused(try_patch(24, TEXT("\1\0")), JUNCO_ERR_FORMAT, "cannot end at byte 1");
    assert_refused(try_patch(31, TEXT("\xFF")), JUNCO_ERR_FORMAT, "cannot end");
    assert_refused(try_patch(32, TEXT("\xFF\xFF\xFF\xFF")), JUNCO_ERR_FORMAT, "outside itself");
    assert_refused(try_sections(NULL, 0), JUNCO_ERR_FORMAT, "no section");
}

TEST(a_file_that_has_its_length_but_not_its_contents_is_unfinished)
{
    const jn_bytes file = litertlm_sample();
    uint64_t header_end = 0;
    memcpy(&header_end, file.items + 24, sizeof header_end);
    memset(file.items + header_end + 30, 0, file.count - header_end - 30);
    assert_refused(try_bytes(file.items, file.count), JUNCO_ERR_FORMAT, "unfinished: section 2");
    free(file.items);
}

TEST(a_file_that_cannot_chat_says_why)
{
    const made_section text = {.type = JN_HOLDS_TFLITE};
    const made_section embedder = {JN_HOLDS_TFLITE, .role = "tf_lite_embedder"};
    const made_section npu = {JN_HOLDS_TFLITE, .constraint = "npu,gpu_artisan"};
    const made_section settings = {JN_HOLDS_SETTINGS, .contents = TEXT("\x58\1")};
    const made_section no_settings = {.type = JN_HOLDS_SETTINGS};
    assert_ok(try_sections((made_section[]){TOKENIZER, text, settings}, 3));
    for (size_t n = 2; n <= 3; n++) {
        assert_refused(try_sections((made_section[]){TOKENIZER, text, no_settings}, n),
                       JUNCO_ERR_UNSUPPORTED, "no llm_metadata");
    }
    assert_refused(try_sections(&text, 1), JUNCO_ERR_UNSUPPORTED, "no tokenizer");
    assert_refused(try_sections((made_section[]){TOKENIZER, embedder}, 2), JUNCO_ERR_UNSUPPORTED,
                   "no graph that generates text");
    assert_refused(try_sections((made_section[]){TOKENIZER, npu, settings}, 3),
                   JUNCO_ERR_UNSUPPORTED, "allows none");
}

TEST(random_damage_gives_a_sound_view_or_a_reason)
{
    random_seed(9);
    size_t n_refused = 0;
    enum { N_TRIES = 20000 };
    for (size_t i = 0; i < N_TRIES; i++) {
        const jn_bytes file = litertlm_sample();
        for (size_t n = 1 + random_below(4); n > 0; n--) {
            static const uint8_t edges[] = {0, 1, 4, 0x7F, 0x80, 0xFF};
            file.items[8 + random_below(file.count - 8)] =
                (char)(i % 2 ? random_bits() : edges[random_below(sizeof edges)]);
        }
        const junco_status status = try_bytes(file.items, file.count);
        if (status != JUNCO_OK) {
            assert_true(status == JUNCO_ERR_FORMAT || status == JUNCO_ERR_UNSUPPORTED);
            assert_non_null(strstr(failure.message, "; "));
            n_refused++;
        }
        free(file.items);
    }
    assert_in_range(n_refused, N_TRIES / 10, N_TRIES - N_TRIES / 10);
}

static void check_chunk(const char *json, const char *answer, const char *thought)
{
    jn_bytes found[2] = {{0}};
    assert_true(jn_lm_read_chunk(json, &found[0], &found[1]));
    assert_string_equal(found[0].count ? found[0].items : "", answer);
    assert_string_equal(found[1].count ? found[1].items : "", thought);
    free(found[0].items);
    free(found[1].items);
}

TEST(a_chunk_gives_only_its_answer_and_its_thought)
{
    check_chunk(
        "{\"content\": [{\"type\": \"text\", \"text\": \"a\\n\\\"}\"}, {\"text\": \"text\"}]}",
        "a\n\"}text", "");
    check_chunk("{\"channels\":{\"thought\":\"hm\"},\"reasoning_content\":\"hm\"}", "", "hm");
    check_chunk("{\"tool_calls\":[{\"text\":\"no\"}],\"content\":[{\"args\":{\"text\":\"no\"}}]}",
                "", "");
    check_chunk("{\"content\":[{\"text\":\"\\u00E9\\ud83d\\ude00\\ud83d!\xFF\\u12",
                "é😀\uFFFD!\uFFFD\uFFFDu12", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_inspection_tells_sections_modalities_back_ends_and_the_chip),
        cmocka_unit_test(a_file_cut_anywhere_is_named_by_every_opener),
        cmocka_unit_test(what_a_server_sends_in_place_of_a_model_is_named_by_every_opener),
        cmocka_unit_test(a_wrong_header_is_named),
        cmocka_unit_test(a_file_that_has_its_length_but_not_its_contents_is_unfinished),
        cmocka_unit_test(a_file_that_cannot_chat_says_why),
        cmocka_unit_test(random_damage_gives_a_sound_view_or_a_reason),
        cmocka_unit_test(a_chunk_gives_only_its_answer_and_its_thought),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
