/* Saving and restoring. tests/python/test_sessions.py pins the format, and kills a save. */
#include "support/chat_rig.h"

#include "formats/gguf.h"
#include "formats/sealed.h"
#include "platform/folder.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static junco_status save(const rig *r)
{
    return junco_conversation_save(r->conversation, r->file, &failure);
}

static junco_status try_to_restore(const rig *r)
{
    return junco_conversation_restore(r->conversation, r->file, NULL, 0, &failure);
}

static junco_restored restore(const rig *r)
{
    junco_restored restored = {0};
    assert_ok(
        junco_conversation_restore(r->conversation, r->file, &restored, sizeof restored, &failure));
    return restored;
}

static jn_bytes read_file(const rig *r)
{
    jn_bytes bytes = {0};
    assert_ok(jn_folder_read(r->folder, "chat.junco", &bytes, &failure));
    return bytes;
}

static void write_file(const rig *r, const void *data, size_t size)
{
    assert_ok(jn_folder_write(r->folder, "chat.junco", data, size, &failure));
}

static void expect_file(const rig *r, const void *data, size_t size)
{
    const jn_bytes found = read_file(r);
    assert_int_equal(found.count, size);
    assert_memory_equal(found.items, data, size);
    free(found.items);
}

static void talk_with_media(rig *r)
{
    junco_message *message = write_message(r, JUNCO_ROLE_USER, 5);
    if (*r->mmproj) {
        add_picture(message, 1);
        add_sound(message, 0.5F);
    }
    (void)run_reply(r, r->conversation, message);
    note_answer(r);
}

TEST(a_restored_chat_carries_on_where_it_was)
{
    for (size_t i = 0; i < 4; i++) {
        rig *r = open_rig(FAMILIES[i % 2]);
        r->options.thinking = i / 2 ? JUNCO_THINKING_ON : JUNCO_THINKING_OFF;
        talk_with_media(r);
        for (size_t turn = 1; turn < 9; turn++) {
            talk(r, 50);
        }
        size_t n_tokens = 0;
        (void)junco_conversation_tokens(r->conversation, &n_tokens);
        assert_ok(save(r));
        restart(r);
        talk_with_media(r); /* which is all replaced */
        keep_messages(r, 18);
        const junco_restored restored = restore(r);
        assert_int_equal(restored.n_messages, 18);
        assert_int_equal(restored.n_cached_tokens, n_tokens);
        assert_string_equal(restored.reason, "");
        check_next_turn(r);

        keep_messages(r, 4); /* its checkpoints came too, and its media are known */
        write_message(r, JUNCO_ROLE_USER, 30);
        assert_ok(give_history(r, r->conversation));
        const junco_reply_stats stats = check_reply(r, true);
        assert_in_range(stats.n_prefilled_tokens, 30, 30 + LAST_ANSWER_TOKENS);
        assert_int_equal(stats.n_image_tokens + stats.n_audio_tokens, 0);
        close_rig(r);
    }
}

TEST(every_part_of_a_message_is_kept)
{
    rig *r = open_rig_with_tools("gemma4", NULL);
    r->settings.system_prompt = "Be brief.";
    restart(r);
    junco_message *question = write_message(r, JUNCO_ROLE_USER, 0);
    assert_ok(junco_message_add_text(question, "é\0鳥", 6, &failure));
    add_picture(question, 1);
    add_sound(question, 0.5F);
    add_picture(question, 2);
    junco_message *call = write_message(r, JUNCO_ROLE_ASSISTANT, 0);
    assert_ok(junco_message_add_thought(call, "Hm.", 3, &failure));
    assert_ok(junco_message_add_tool_call(call, "look", "{\"at\":\"007\"}", &failure));
    write_message(r, JUNCO_ROLE_TOOL, 3);
    assert_ok(give_history(r, r->conversation));
    assert_ok(save(r));

    r->settings.system_prompt = NULL;
    restart(r);
    r->settings.system_prompt = "Be brief.";
    assert_int_equal(restore(r).n_messages, 4);
    const junco_message_info asked = message_at(r->conversation, 1);
    const junco_message_info called = message_at(r->conversation, 2);
    assert_int_equal(asked.text_size, 6);
    assert_memory_equal(asked.text, "é\0鳥", 7);
    assert_true(asked.n_images == 2 && asked.n_clips == 1 && called.n_tool_calls == 1);
    assert_string_equal(called.thought, "Hm.");
    assert_string_equal(called.tool_calls->name, "look");
    assert_string_equal(called.tool_calls->arguments, "{\"at\":\"007\"}");
    assert_int_equal(message_at(r->conversation, 3).role, JUNCO_ROLE_TOOL);
    assert_true(check_reply(r, true).n_image_tokens > 0);
    assert_ok(junco_conversation_reset(r->conversation, &failure));
    assert_int_equal(junco_conversation_length(r->conversation), 1);
    close_rig(r);
}

static junco_reply_stats check_rebuilt(rig *r, const char *reason)
{
    restart(r);
    junco_engine_close(r->cold_engine);
    r->cold_engine = open_engine(r, &r->engine_options);
    keep_messages(r, 4);
    const junco_restored restored = restore(r);
    assert_int_equal(restored.n_messages, 4);
    assert_int_equal(restored.n_cached_tokens, 0);
    assert_non_null(strstr(restored.reason, reason));
    write_message(r, JUNCO_ROLE_USER, 5);
    return check_reply(r, false);
}

/* Changes every weight of one matrix a little, and nothing else. */
static void fine_tune(const rig *r, const char *name, const char *tensor_name)
{
    char path[JN_PATH_BYTES];
    jn_gguf *gguf = NULL;
    jn_bytes file = {0};
    assert_true(jn_path_join(path, r->folder, name));
    assert_ok(jn_folder_read(r->folder, name, &file, &failure));
    assert_ok(jn_gguf_open_path(&gguf, path, &failure));
    const jn_gguf_tensor *tensor = jn_gguf_find_tensor(gguf, tensor_name);
    assert_non_null(tensor);
    for (size_t i = 0; i < tensor->size_bytes; i += 4) {
        file.items[tensor->file_offset + i] ^= 1;
    }
    assert_ok(jn_folder_write(r->folder, name, file.items, file.count, &failure));
    jn_gguf_close(gguf);
    free(file.items);
}

TEST(a_cache_that_does_not_fit_is_rebuilt_from_the_messages)
{
    rig *r = open_rig("gemma4");
    talk_with_media(r);
    talk(r, 300);
    assert_ok(save(r));
    const junco_conversation_options usual = r->settings;
    r->settings.kv_type = JUNCO_KV_F32;
    assert_int_equal(check_rebuilt(r, "another type of cache").n_image_tokens, 0);
    r->settings = usual;
    r->settings.chunk_tokens = 512;
    check_rebuilt(r, "another size of chunk");
    r->settings = usual;
    r->settings.context_tokens = 200;
    r->settings.flags = JUNCO_CONVERSATION_DROP_OLDEST;
    check_rebuilt(r, "do not fit a context of 200");
    r->settings = usual;
    fine_tune(r, "mmproj.gguf", "mm.input_projection.weight");
    assert_true(check_rebuilt(r, "another mmproj").n_image_tokens > 0);
    fine_tune(r, "model.gguf", "blk.0.ffn_up.weight");
    check_rebuilt(r, "another model");

    *r->mmproj = 0;
    restart(r);
    assert_refused(try_to_restore(r), JUNCO_ERR_UNSUPPORTED, "mmproj file");
    assert_int_equal(junco_conversation_length(r->conversation), 0);
    close_rig(r);
}

TEST(a_cache_that_the_budget_cannot_hold_is_left_out)
{
    rig *r = open_rig("qwen35");
    talk(r, 600);
    assert_ok(save(r));
    restart(r);
    uint64_t low = 1;
    for (uint64_t high = 1 << 30; high - low > 1;) { /* the least that is accepted */
        const uint64_t middle = low + (high - low) / 2;
        *(junco_engine_set_memory(r->engine, middle, NULL) == JUNCO_OK ? &high : &low) = middle;
    }
    const junco_restored restored = restore(r);
    assert_true(restored.n_messages == 2 && restored.n_cached_tokens == 0);
    assert_non_null(strstr(restored.reason, "budget"));
    assert_ok(junco_engine_set_memory(r->engine, JUNCO_MEMORY_UNLIMITED, &failure));
    write_message(r, JUNCO_ROLE_USER, 5);
    check_reply(r, false);
    close_rig(r);
}

TEST(a_damaged_file_is_refused_and_nothing_changes)
{
    rig *r = open_rig("qwen35");
    talk(r, 200);
    talk(r, 200);
    assert_ok(save(r));
    talk(r, 20);
    const jn_bytes good = read_file(r);
    assert_true(good.count > JN_SEALED_BLOCK_BYTES);
    for (size_t i = 0; i < 120; i++) {
        const size_t at = i < 48 ? i : i < 84 ? good.count - (i - 47) : random_below(good.count);
        const char bit = (char)(1 << i % 7);
        good.items[at] = (char)(good.items[at] ^ bit);
        write_file(r, good.items, good.count);
        assert_refused(try_to_restore(r), JUNCO_ERR_FORMAT, at < 8 ? "is not a saved" : "damaged");
        expect_file(r, good.items, good.count);
        good.items[at] = (char)(good.items[at] ^ bit);
        write_file(r, good.items, at);
        assert_refused(try_to_restore(r), JUNCO_ERR_FORMAT, "chat.junco");
    }
    assert_int_equal(unlink(r->file), 0);
    assert_refused(try_to_restore(r), JUNCO_ERR_IO, "no such file");
    check_next_turn(r);
    free(good.items);
    close_rig(r);
}

TEST(only_a_saved_conversation_or_an_empty_file_is_replaced)
{
    rig *r = open_rig("qwen35");
    junco_conversation *c = r->conversation;
    write_file(r, "My notes", 8);
    assert_refused(save(r), JUNCO_ERR_FORMAT, "is not a saved conversation");
    expect_file(r, "My notes", 8);
    assert_refused(junco_conversation_save(c, r->model, &failure), JUNCO_ERR_FORMAT, "model.gguf");
    assert_refused(junco_conversation_save(c, r->folder, &failure), JUNCO_ERR_IO, "directory");
    assert_refused(junco_conversation_save(c, "none/a", &failure), JUNCO_ERR_IO, "no such folder");
    assert_refused(junco_conversation_save(c, "", &failure), JUNCO_ERR_ARGUMENT, "empty");
    write_file(r, "", 0);
    assert_ok(save(r));

    char link[JN_PATH_BYTES];
    struct stat info;
    assert_true(jn_path_join(link, r->folder, "link") && symlink("chat.junco", link) == 0);
    talk(r, 5);
    assert_ok(junco_conversation_save(c, link, &failure));
    assert_int_equal(restore(r).n_messages, 2);
    assert_true(stat(r->file, &info) == 0 && (info.st_mode & 077) == 0);
    close_rig(r);
}

TEST(a_save_that_fails_leaves_the_old_file_and_no_other)
{
    rig *r = open_rig("qwen35");
    char partial[JN_PATH_BYTES];
    assert_true(jn_path_join(partial, r->folder, "chat.junco.junco-part"));
    assert_ok(save(r));
    const jn_bytes old = read_file(r);
    talk(r, 100);

    jn_replacement rival;
    assert_ok(jn_replacement_open(&rival, r->file, &failure));
    assert_refused(save(r), JUNCO_ERR_IO, "someone else");
    assert_true(jn_path_may_exist(partial));
    jn_replacement_close(&rival);

    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max}), 0);
    const junco_status status = save(r);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_refused(status, JUNCO_ERR_IO, "cannot write");
    assert_false(jn_path_may_exist(partial));
    expect_file(r, old.items, old.count);
    free(old.items);
    close_rig(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_restored_chat_carries_on_where_it_was),
        cmocka_unit_test(every_part_of_a_message_is_kept),
        cmocka_unit_test(a_cache_that_does_not_fit_is_rebuilt_from_the_messages),
        cmocka_unit_test(a_cache_that_the_budget_cannot_hold_is_left_out),
        cmocka_unit_test(a_damaged_file_is_refused_and_nothing_changes),
        cmocka_unit_test(only_a_saved_conversation_or_an_empty_file_is_replaced),
        cmocka_unit_test(a_save_that_fails_leaves_the_old_file_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
