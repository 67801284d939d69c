/* Carrying on, editing and forking a chat without reading it again, and a full context. */
#include "support/chat_rig.h"

#include "support/fake_device.h"
#include "support/fake_npu.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

static void talk_for(rig *r, size_t n_turns, size_t n_tokens)
{
    for (size_t i = 0; i < n_turns; i++) {
        talk(r, n_tokens);
    }
}

/* Puts a new message in place of that one and all after it. */
static junco_reply_stats edit(rig *r, size_t index, size_t n_tokens)
{
    keep_messages(r, index);
    write_message(r, JUNCO_ROLE_USER, n_tokens);
    assert_ok(junco_conversation_rewind(r->conversation, index, &failure));
    return check_reply(r, false);
}

TEST(the_tenth_turn_reads_only_its_message_and_the_last_answer)
{
    for (size_t family = 0; family < JN_COUNT(FAMILIES); family++) {
        for (junco_thinking mode = JUNCO_THINKING_OFF; mode <= JUNCO_THINKING_ON; mode++) {
            rig *r = open_rig(FAMILIES[family]);
            r->options.thinking = mode;
            talk_for(r, 9, 40);
            check_next_turn(r);

            write_message(r, JUNCO_ROLE_USER, 30); /* and so for a caller who sends it all */
            assert_ok(give_history(r, r->conversation));
            assert_in_range(check_reply(r, true).n_prefilled_tokens, 30, 30 + LAST_ANSWER_TOKENS);
            close_rig(r);
        }
    }
}

TEST(an_edit_far_behind_the_window_resumes_from_the_turn_before_it)
{
    for (size_t family = 0; family < JN_COUNT(FAMILIES); family++) {
        for (junco_kv_type type = JUNCO_KV_F16; type <= JUNCO_KV_Q8; type += 2) {
            rig *r = open_rig_with((tiny_options){
                .architecture = FAMILIES[family], .is_small = true, .head_size = 32});
            r->settings.kv_type = type;
            restart(r);
            talk_for(r, 9, 70); /* the ring of 256 has gone round twice since the third */
            const junco_reply_stats stats = edit(r, 4, 20);
            assert_true(stats.n_cached_tokens > 2 * (size_t)70);
            assert_in_range(stats.n_prefilled_tokens, 20, 20 + LAST_ANSWER_TOKENS);

            keep_messages(r, 5); /* answering again */
            assert_ok(junco_conversation_rewind(r->conversation, 5, &failure));
            assert_in_range(check_reply(r, true).n_prefilled_tokens, 1, 20);
            close_rig(r);
        }
    }
}

static void write_letters(rig *r, size_t n_same, size_t n_tokens)
{
    junco_message *message = write_message(r, JUNCO_ROLE_USER, 0);
    for (size_t i = 0; i < n_tokens; i++) {
        assert_ok(junco_message_add_text(message, i < n_same ? "7" : "8", 1, &failure));
    }
}

TEST(a_long_message_has_checkpoints_within_it_whatever_the_chunk)
{
    for (size_t family = 0; family < JN_COUNT(FAMILIES); family++) {
        for (size_t n_chunk = 64; n_chunk <= 2048; n_chunk *= 32) {
            rig *r = open_rig(FAMILIES[family]);
            r->settings.chunk_tokens = n_chunk;
            restart(r);
            write_letters(r, 1500, 1500);
            (void)run_reply(r, r->conversation, r->messages[0]);
            keep_messages(r, 0);
            write_letters(r, 1100, 1110);
            assert_ok(give_history(r, r->conversation));
            assert_in_range(check_reply(r, true).n_cached_tokens, 1024, 1110);
            close_rig(r);
        }
    }
}

TEST(a_history_that_was_read_at_once_has_checkpoints_between_its_turns)
{
    rig *r = open_rig("qwen35");
    for (size_t i = 0; i < 3; i++) {
        write_message(r, i % 2 ? JUNCO_ROLE_ASSISTANT : JUNCO_ROLE_USER, 200);
    }
    assert_ok(give_history(r, r->conversation));
    (void)run_reply(r, r->conversation, NULL);
    assert_in_range(edit(r, 2, 10).n_prefilled_tokens, 10, 50);
    close_rig(r);
}

TEST(thinning_keeps_old_checkpoints_as_well_as_new_ones)
{
    rig *r = open_rig("qwen35");
    size_t n_whole = 0;
    for (size_t i = 0; i < 30; i++) {
        n_whole = talk(r, 10).n_prompt_tokens;
    }
    for (size_t turn = 29; turn > 4; turn -= 4) {
        const junco_reply_stats stats = edit(r, 2 * turn, 10);
        assert_in_range(stats.n_prefilled_tokens, 10,
                        10 + LAST_ANSWER_TOKENS + (n_whole - stats.n_prompt_tokens) / 2);
    }
    close_rig(r);
}

/* Like Qwen3.5's, it shows thoughts only after the last question. */
static const char FORGETFUL_TEMPLATE[] =
    "{# tools <tool_call><function= #}{% set last = namespace(at=0) %}"
    "{% for m in messages %}{% if m.role == 'user' %}"
    "{% set last.at = loop.index0 %}{% endif %}{% endfor %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{{ '<think>' if m.role == 'assistant' and loop.index0 > last.at }}{{ m.content }}<|im_end|>\n"
    "{% endfor %}<|im_start|>assistant\n";

TEST(the_checkpoint_before_a_run_of_calls_outlasts_it)
{
    rig *r = open_rig_with_tools("qwen35", FORGETFUL_TEMPLATE);
    talk(r, 100);
    const size_t n_asked = talk(r, 5).n_prompt_tokens;
    for (size_t i = 0; i < 25; i++) {
        assert_ok(junco_message_add_tool_call(r->messages[r->n_messages - 1], "f", "{}", &failure));
        write_message(r, JUNCO_ROLE_TOOL, 5);
        assert_ok(give_history(r, r->conversation));
        (void)run_reply(r, r->conversation, NULL);
        note_answer(r);
        if (i == 2) {
            assert_ok(junco_conversation_save(r->conversation, r->file, &failure));
            restart(r);
            assert_ok(junco_conversation_restore(r->conversation, r->file, NULL, 0, &failure));
        }
    }
    write_message(r, JUNCO_ROLE_USER, 5);
    assert_in_range(check_reply(r, false).n_cached_tokens, n_asked - 10, n_asked);
    close_rig(r);
}

static void write_media_message(rig *r, uint8_t shade)
{
    junco_message *message = write_message(r, JUNCO_ROLE_USER, 0);
    add_picture(message, shade);
    assert_ok(junco_message_add_text(message, "12", 2, &failure));
    add_sound(message, 0.5F);
}

static void rewrite_media_message(rig *r, size_t index, uint8_t shade)
{
    const size_t n_messages = r->n_messages;
    junco_message_close(r->messages[index]);
    r->n_messages = index;
    write_media_message(r, shade);
    r->n_messages = n_messages;
}

TEST(media_are_known_by_their_content)
{
    rig *r = open_rig("gemma4");
    write_media_message(r, 1);
    const junco_reply_stats first = check_reply(r, false);
    assert_true(first.n_image_tokens > 0 && first.n_audio_tokens > 0);
    assert_int_equal(message_at(r->conversation, 0).n_images, 1);
    assert_int_equal(message_at(r->conversation, 0).n_clips, 1);

    rewrite_media_message(r, 0, 1);
    write_message(r, JUNCO_ROLE_USER, 30);
    assert_ok(give_history(r, r->conversation));
    junco_reply_stats stats = check_reply(r, true);
    assert_int_equal(stats.n_image_tokens + stats.n_audio_tokens, 0);
    assert_true(stats.n_cached_tokens >= first.n_prompt_tokens);

    keep_messages(r, 0); /* through a history that lacks them, to the message that is sent */
    assert_ok(give_history(r, r->conversation));
    write_media_message(r, 1);
    stats = check_reply(r, false);
    assert_int_equal(stats.n_image_tokens + stats.n_audio_tokens, 0);
    assert_int_equal(stats.n_prefilled_tokens, 1);

    keep_messages(r, 1);
    rewrite_media_message(r, 0, 2);
    assert_ok(give_history(r, r->conversation));
    stats = check_reply(r, true);
    assert_int_equal(stats.n_image_tokens, first.n_image_tokens);
    assert_int_equal(stats.n_audio_tokens, 0);
    close_rig(r);
}

TEST(a_history_that_is_refused_changes_nothing)
{
    rig *r = open_rig("gemma4");
    write_media_message(r, 1);
    check_reply(r, false);
    const junco_audio click = {sizeof click, (float[4]){0}, 4, 1, 16000, JUNCO_SAMPLES_F32};
    write_media_message(r, 2);
    assert_ok(junco_message_add_audio(r->messages[2], &click, &failure));
    assert_refused(give_history(r, r->conversation), JUNCO_ERR_ARGUMENT, "10 ms");
    assert_refused(junco_conversation_set_history(r->conversation, NULL, 1, &failure),
                   JUNCO_ERR_ARGUMENT, "messages");
    junco_message_info info;
    assert_refused(junco_conversation_message(r->conversation, 2, &info, sizeof info, &failure),
                   JUNCO_ERR_ARGUMENT, "no message 2");
    keep_messages(r, 2);
    check_next_turn(r);

    junco_reply *reply = NULL;
    junco_conversation *fork = NULL;
    junco_conversation *c = r->conversation;
    assert_ok(junco_conversation_send_text(&reply, c, "a", NULL, &failure));
    assert_refused(give_history(r, c), JUNCO_ERR_ARGUMENT, "busy");
    assert_refused(junco_conversation_rewind(c, 0, &failure), JUNCO_ERR_ARGUMENT, "busy");
    assert_refused(junco_conversation_fork(&fork, c, &failure), JUNCO_ERR_ARGUMENT, "busy");
    assert_refused(junco_conversation_save(c, r->file, &failure), JUNCO_ERR_ARGUMENT, "busy");
    junco_reply_close(reply);
    close_rig(r);
}

static void become_a_fork(rig *r)
{
    junco_conversation *original = r->conversation;
    assert_ok(junco_conversation_fork(&r->conversation, original, &failure));
    junco_conversation_close(original);
}

TEST(a_fork_and_its_original_go_their_own_ways)
{
    for (size_t family = 0; family < JN_COUNT(FAMILIES); family++) {
        rig *r = open_rig(FAMILIES[family]);
        r->settings.system_prompt = "Be brief.";
        restart(r);
        if (*r->mmproj) {
            write_media_message(r, 1);
            check_reply(r, false);
        }
        talk_for(r, 4, 80);
        junco_conversation *original = r->conversation;
        assert_ok(junco_conversation_fork(&r->conversation, original, &failure));
        assert_memory_equal(junco_conversation_logits(r->conversation),
                            junco_conversation_logits(original), TINY_VOCAB * sizeof(float));
        const size_t n_shared = r->n_messages;
        check_next_turn(r);
        assert_ok(junco_conversation_rewind(r->conversation, 0, &failure));
        assert_string_equal(message_at(r->conversation, 0).text, "Be brief.");
        junco_conversation_close(r->conversation);

        r->conversation = original;
        keep_messages(r, n_shared);
        check_next_turn(r);
        close_rig(r);
    }
}

/* A reply that is given up after one event, with its message. */
static void give_up_a_reply(rig *r)
{
    junco_reply *reply = NULL;
    const junco_event *event = NULL;
    const junco_message *message = write_message(r, JUNCO_ROLE_USER, 200);
    assert_ok(junco_conversation_send(&reply, r->conversation, message, &r->options, &failure));
    assert_ok(junco_reply_next(reply, &event, &failure));
    junco_reply_close(reply);
    keep_messages(r, r->n_messages - 1);
}

static void take_a_random_step(rig *r)
{
    const size_t choice = random_below(10);
    if (choice == 0) {
        become_a_fork(r);
    } else if (choice == 1) {
        assert_ok(junco_conversation_save(r->conversation, r->file, &failure));
        restart(r);
        assert_ok(junco_conversation_restore(r->conversation, r->file, NULL, 0, &failure));
    } else if (choice == 2) {
        give_up_a_reply(r);
    } else if (choice == 3) {
        r->options.thinking = random_below(2) ? JUNCO_THINKING_ON : JUNCO_THINKING_OFF;
    } else if (choice < 6 || r->n_messages > 16) {
        keep_messages(r, 2 * random_below(r->n_messages / 2 + 1));
        assert_ok(junco_conversation_rewind(r->conversation, r->n_messages, &failure));
    }
    junco_message *message = write_message(r, JUNCO_ROLE_USER, 1 + random_below(160));
    if (*r->mmproj && random_below(5) == 0) {
        add_sound(message, 0.25F * (float)random_below(3));
    }
    const bool is_given = random_below(2);
    assert_ok(is_given ? give_history(r, r->conversation) : JUNCO_OK);
    check_reply(r, is_given);
}

TEST(random_edits_give_the_bits_of_a_cold_run)
{
    for (size_t family = 0; family < JN_COUNT(FAMILIES); family++) {
        rig *r = open_rig(FAMILIES[family]);
        random_seed(11);
        for (size_t i = 0; i < 40; i++) {
            take_a_random_step(r);
        }
        close_rig(r);
    }
}

static junco_plan plan_of(const rig *r, uint32_t flags)
{
    junco_conversation_options settings = r->settings;
    junco_plan_options options;
    junco_plan plan = {0};
    junco_plan_options_init(&options, sizeof options);
    settings.flags = flags;
    options.conversation = &settings;
    assert_ok(junco_engine_plan(r->engine, &options, &plan, sizeof plan, &failure));
    return plan;
}

static uint64_t streamed_bytes(const rig *r)
{
    junco_weight_stats stats = {0};
    assert_ok(junco_engine_weights(r->engine, &stats, sizeof stats, &failure));
    return stats.streamed_bytes;
}

static rig *open_budgeted(const char *family)
{
    rig *r = open_rig_with((tiny_options){.architecture = family, .head_size = 32});
    r->settings.context_tokens = 512;
    restart(r);
    return r;
}

TEST(checkpoints_give_way_before_weights_and_the_latest_never_does)
{
    for (size_t family = 0; family < JN_COUNT(FAMILIES); family++) {
        rig *r = open_budgeted(FAMILIES[family]);
        const junco_plan ample = plan_of(r, 0);
        const junco_plan single = plan_of(r, JUNCO_CONVERSATION_SINGLE_TURN);
        const uint64_t one = (ample.cache_bytes - single.cache_bytes) / 12;
        assert_true(one > 0);
        assert_int_equal(ample.peak_rss_bytes, single.peak_rss_bytes + 12 * one);
        talk_for(r, 7, 20);
        assert_ok(junco_engine_set_memory(r->engine, single.peak_rss_bytes + one, &failure));
        assert_int_equal(plan_of(r, 0).cache_bytes, single.cache_bytes + one);
        check_next_turn(r);
        assert_int_equal(streamed_bytes(r), 0);
        assert_int_equal(edit(r, 2, 5).n_cached_tokens, 0);

        assert_ok(junco_engine_set_memory(r->engine, ample.smallest_budget_bytes, &failure));
        talk_for(r, 4, 20);
        assert_ok(junco_conversation_save(r->conversation, r->file, &failure));
        r->engine_options.memory_bytes = ample.smallest_budget_bytes;
        restart(r);
        assert_ok(junco_conversation_restore(r->conversation, r->file, NULL, 0, &failure));
        check_next_turn(r);
        assert_true(!*r->mmproj || streamed_bytes(r) > 0); /* the tiny Qwen is smaller whole */
        close_rig(r);
    }
}

typedef struct squeezer {
    junco_engine *engine;
    uint64_t bytes;
    atomic_bool is_done;
} squeezer;

static void *squeeze(void *user)
{
    squeezer *s = user;
    for (size_t i = 0; !s->is_done; i++) {
        (void)junco_engine_set_memory(s->engine, i % 8 ? JUNCO_MEMORY_UNLIMITED : s->bytes, NULL);
        nanosleep(&(struct timespec){0, 500000}, NULL);
    }
    return NULL;
}

TEST(another_thread_may_take_checkpoints_away_at_any_time)
{
    rig *r = open_rig("qwen35");
    r->settings.context_tokens = 512;
    restart(r);
    squeezer s = {r->engine, plan_of(r, 0).smallest_budget_bytes, false};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, squeeze, &s), 0);
    for (size_t i = 0; i < 10; i++) {
        talk_for(r, 4, 20);
        assert_ok(junco_conversation_save(r->conversation, r->file, &failure));
        edit(r, 2, 10);
    }
    s.is_done = true;
    assert_int_equal(pthread_join(thread, NULL), 0);
    close_rig(r);
}

TEST(a_cache_on_a_device_is_edited_forked_saved_and_handed_over)
{
    for (size_t family = 0; family < JN_COUNT(FAMILIES); family++) {
        fake_device *gpu = &fakes[JN_ON_GPU];
        *gpu = (fake_device){0};
        rig *r = open_budgeted(FAMILIES[family]);
        r->engine_options.devices = "gpu,cpu";
        restart(r);
        talk_for(r, 6, 30);
        assert_in_range(edit(r, 2, 10).n_prefilled_tokens, 10, 10 + LAST_ANSWER_TOKENS);
        become_a_fork(r);
        assert_ok(junco_conversation_save(r->conversation, r->file, &failure));
        restart(r);
        assert_ok(junco_conversation_restore(r->conversation, r->file, NULL, 0, &failure));
        const size_t n_finishes = gpu->n_finishes;
        check_next_turn(r);
        assert_true(gpu->n_finishes > n_finishes);

        gpu->fault = IS_LOST;
        write_message(r, JUNCO_ROLE_USER, 10);
        check_reply(r, false);
        check_next_turn(r);
        close_rig(r);
    }
}

/* An NPU rounds otherwise than the CPU, which decodes, so the reference is a chat that had the same
 * turns and was never edited or saved. */
TEST(checkpoints_and_saved_caches_hold_what_an_npu_has_read)
{
    fake_npu *npu = &fake_npus[JN_ON_QNN];
    *npu = (fake_npu){.is_present = true};
    fake_graph_bytes = 1 << 20;
    rig *r = open_budgeted("qwen35");
    r->engine_options.devices = "npu,cpu";
    r->engine_options.npu_chunk_tokens = 16;
    r->engine_options.flags = JUNCO_ENGINE_AWAIT_NPU;
    restart(r);
    talk(r, 20);
    const answer expected = run_reply(r, r->conversation, write_message(r, JUNCO_ROLE_USER, 20));
    talk_for(r, 2, 5);
    assert_ok(junco_conversation_save(r->conversation, r->file, &failure));
    restart(r);
    assert_ok(junco_conversation_restore(r->conversation, r->file, NULL, 0, &failure));
    assert_ok(junco_conversation_rewind(r->conversation, 2, &failure));
    const size_t n_runs = npu->n_runs;
    const answer again = run_reply(r, r->conversation, r->messages[2]);
    assert_true(npu->n_runs > n_runs && again.stats.n_prefilled_tokens <= 20);
    assert_memory_equal(again.logits, expected.logits, sizeof again.logits);
    close_rig(r);
}

static rig *start_dropping(rig *r)
{
    r->settings.context_tokens = 600;
    r->settings.system_prompt = "Be brief.";
    r->settings.flags = JUNCO_CONVERSATION_DROP_OLDEST;
    restart(r);
    return r;
}

/* The reply to what is left, in a conversation that drops nothing. */
static answer run_on_the_rest(const rig *r, size_t n_dropped)
{
    rig rest = *r;
    rest.settings.flags = 0;
    rest.n_messages -= n_dropped;
    for (size_t i = 0; i < rest.n_messages; i++) {
        rest.messages[i] = r->messages[n_dropped + i];
    }
    return run_cold(&rest);
}

TEST(the_oldest_turns_are_dropped_in_steps)
{
    for (size_t family = 0; family < JN_COUNT(FAMILIES); family++) {
        rig *r = start_dropping(open_rig(FAMILIES[family]));
        size_t n_dropped = 0;
        size_t n_steps = 0;
        for (size_t turn = 0; turn < 30; turn++) {
            junco_message *message = write_message(r, JUNCO_ROLE_USER, 15);
            if (*r->mmproj && turn % 7 == 0) {
                add_sound(message, 0.5F);
            }
            const answer a = run_reply(r, r->conversation, message);
            const answer expected = run_on_the_rest(r, a.stats.n_dropped_messages);
            note_answer(r);
            assert_memory_equal(a.logits, expected.logits, sizeof a.logits);
            assert_int_equal(a.stats.finish, JUNCO_FINISH_MAX_TOKENS);
            assert_int_equal(a.stats.n_dropped_messages % 2, 0);
            assert_true(a.stats.n_dropped_messages >= n_dropped);
            if (a.stats.n_dropped_messages > n_dropped) {
                assert_true(a.stats.n_prompt_tokens > 300);
                n_steps++;
            } else {
                assert_in_range(a.stats.n_prefilled_tokens, 15, 25 + LAST_ANSWER_TOKENS);
            }
            n_dropped = a.stats.n_dropped_messages;
        }
        assert_in_range(n_steps, 2, 7);
        assert_int_equal(junco_conversation_length(r->conversation), 61);
        write_message(r, JUNCO_ROLE_USER, 15);
        check_reply(r, false); /* a conversation that is given it all drops the same */
        close_rig(r);
    }
}

TEST(calls_stay_with_their_results_and_the_latest_turn_is_never_dropped)
{
    rig *r = start_dropping(open_rig_with_tools("qwen35", NULL));
    for (size_t i = 0; i < 8; i++) {
        write_message(r, JUNCO_ROLE_USER, 5);
        assert_ok(junco_message_add_tool_call(write_message(r, JUNCO_ROLE_ASSISTANT, 0), "f", "{}",
                                              &failure));
        write_message(r, JUNCO_ROLE_TOOL, 20 + 20 * i);
        assert_ok(give_history(r, r->conversation));
        const size_t n_dropped = check_reply(r, true).n_dropped_messages;
        assert_int_equal(n_dropped % 4, 0);
        assert_true(i < 5 || n_dropped > 0);
    }
    write_message(r, JUNCO_ROLE_USER, 530);
    assert_int_equal(check_reply(r, false).n_dropped_messages, 32);
    junco_reply *reply = NULL;
    const junco_message *too_long = write_message(r, JUNCO_ROLE_USER, 600);
    assert_refused(junco_conversation_send(&reply, r->conversation, too_long, NULL, &failure),
                   JUNCO_ERR_CONTEXT_FULL, "do not fit a context of 600");
    assert_int_equal(junco_conversation_length(r->conversation), 35);
    close_rig(r);
}

TEST(every_token_of_the_context_can_be_used)
{
    for (uint32_t flags = 0; flags <= JUNCO_CONVERSATION_DROP_OLDEST; flags += 2) {
        rig *r = open_rig("gemma4");
        r->settings.context_tokens = talk(r, 300).n_prompt_tokens;
        r->settings.flags = flags;
        restart(r);
        keep_messages(r, 1);
        const junco_reply_stats stats = check_reply(r, false);
        assert_int_equal(stats.n_prompt_tokens, r->settings.context_tokens);
        assert_int_equal(stats.finish, JUNCO_FINISH_CONTEXT_FULL);
        junco_reply *reply = NULL;
        assert_int_equal(junco_conversation_send_text(&reply, r->conversation, "a", NULL, NULL),
                         flags ? JUNCO_OK : JUNCO_ERR_CONTEXT_FULL);
        junco_reply_close(reply);
        close_rig(r);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tenth_turn_reads_only_its_message_and_the_last_answer),
        cmocka_unit_test(an_edit_far_behind_the_window_resumes_from_the_turn_before_it),
        cmocka_unit_test(a_long_message_has_checkpoints_within_it_whatever_the_chunk),
        cmocka_unit_test(a_history_that_was_read_at_once_has_checkpoints_between_its_turns),
        cmocka_unit_test(thinning_keeps_old_checkpoints_as_well_as_new_ones),
        cmocka_unit_test(the_checkpoint_before_a_run_of_calls_outlasts_it),
        cmocka_unit_test(media_are_known_by_their_content),
        cmocka_unit_test(a_history_that_is_refused_changes_nothing),
        cmocka_unit_test(a_fork_and_its_original_go_their_own_ways),
        cmocka_unit_test(random_edits_give_the_bits_of_a_cold_run),
        cmocka_unit_test(checkpoints_give_way_before_weights_and_the_latest_never_does),
        cmocka_unit_test(another_thread_may_take_checkpoints_away_at_any_time),
        cmocka_unit_test(a_cache_on_a_device_is_edited_forked_saved_and_handed_over),
        cmocka_unit_test(checkpoints_and_saved_caches_hold_what_an_npu_has_read),
        cmocka_unit_test(the_oldest_turns_are_dropped_in_steps),
        cmocka_unit_test(calls_stay_with_their_results_and_the_latest_turn_is_never_dropped),
        cmocka_unit_test(every_token_of_the_context_can_be_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
