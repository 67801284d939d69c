/* Chains, verdicts, handing over and the report, on fake devices that give the CPU's bits.
 * tests/python/test_placement.py does the same with a real Vulkan driver. */
#include "support/unit.h"

#include "runtime/verdicts.h"
#include "support/fake_device.h"
#include "support/fake_npu.h"
#include "support/folder.h"
#include "support/random.h"
#include "support/tiny_model.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N_REPLY = 30, MAX_ROWS = 32, N_PROMPT = 100, REPORT_BYTES = 16384 };

static const char *const FAMILIES[] = {"qwen35", "gemma4"};
static fake_device *const gpu = &fakes[JN_ON_GPU];
static char folder[32];

typedef struct rig {
    junco_engine_options options;
    junco_conversation_options settings;
    char path[64], mmproj[64];
    junco_engine *engine;
    junco_conversation *conversation;
    char report[REPORT_BYTES]; /* the rows' summaries, a line each */
    junco_placement_row rows[MAX_ROWS];
    size_t n_rows;
} rig;

typedef struct answer {
    float logits[N_REPLY][TINY_GEMMA_VOCAB];
} answer;

static void write_model(char path[64], const char *architecture)
{
    gguf_writer writer = {0};
    snprintf(path, 64, "%s/%s.gguf", folder, architecture);
    tiny_model_write(&writer, (tiny_options){.architecture = architecture, .head_size = 32});
    gguf_writer_save(&writer, path);
    gguf_writer_free(&writer);
}

static rig *new_rig(const char *family)
{
    rig *r = allocated(1, sizeof *r);
    memset(fakes, 0, sizeof fakes);
    memset(fake_npus, 0, sizeof fake_npus); /* so no route is found */
    snprintf(folder, sizeof folder, "placement-XXXXXX");
    assert_non_null(mkdtemp(folder));
    write_model(r->path, family);
    if (strcmp(family, "gemma4") == 0) {
        write_model(r->mmproj, "mmproj");
    }
    junco_engine_options_init(&r->options, sizeof r->options);
    junco_conversation_options_init(&r->settings, sizeof r->settings);
    r->options.n_threads = 2;
    r->options.cache_folder = folder;
    r->settings.context_tokens = 512;
    r->settings.chunk_tokens = 48;
    return r;
}

static void shut(rig *r)
{
    junco_conversation_close(r->conversation);
    junco_engine_close(r->engine);
    r->conversation = NULL;
    r->engine = NULL;
}

static void free_rig(rig *r)
{
    shut(r);
    assert_int_equal(gpu->n_opens, gpu->n_closes);
    assert_true(folder_remove(folder));
    free(r);
}

static void start(rig *r, const char *devices, const char *placement)
{
    shut(r);
    r->options.devices = devices;
    r->options.placement = placement;
    assert_ok(junco_engine_open(&r->engine, r->path, &r->options, &failure));
    assert_ok(*r->mmproj ? junco_engine_attach_mmproj(r->engine, r->mmproj, &failure) : JUNCO_OK);
    assert_ok(junco_conversation_create(&r->conversation, r->engine, &r->settings, &failure));
}

/* With an image, if the model takes one. */
static junco_status ask(const rig *r, junco_conversation *conversation, answer *out,
                        junco_error *error)
{
    static const uint8_t pixels[] = {9, 200, 40, 250, 3, 77};
    const junco_image image = {sizeof image, pixels, 2, 1, 0, 70, JUNCO_PIXELS_RGB};
    junco_reply_options options;
    junco_reply_options_init(&options, sizeof options);
    options.seed = 1;
    options.flags = JUNCO_REPLY_IGNORE_EOS;
    options.max_tokens = N_REPLY;
    junco_message *message = NULL;
    junco_reply *reply = NULL;
    junco_status status = junco_message_create(&message, JUNCO_ROLE_USER, error);
    (void)(*r->mmproj ? junco_message_add_image(message, &image, error) : JUNCO_OK);
    (void)junco_message_add_text(message, "A question that takes more than one chunk.", 42, error);
    status =
        status ? status : junco_conversation_send(&reply, conversation, message, &options, error);
    memset(out, 0, sizeof *out);
    const junco_event *e = NULL;
    while (!status && !(status = junco_reply_next(reply, &e, error)) &&
           e->kind != JUNCO_EVENT_END) {
        if (e->logits) {
            memcpy(out->logits[e->stats->n_generated_tokens - 1], e->logits,
                   junco_engine_model(r->engine)->n_vocab * sizeof(float));
        }
    }
    junco_reply_close(reply);
    junco_message_close(message);
    return status;
}

static void note_row(void *user, const junco_placement_row *row)
{
    rig *r = user;
    const size_t used = strlen(r->report);
    snprintf(r->report + used, REPORT_BYTES - used, "%s\n", row->summary);
    r->rows[r->n_rows++] = *row;
}

static bool reports(rig *r, const char *words)
{
    r->n_rows = 0;
    *r->report = 0;
    assert_ok(junco_engine_placement(r->engine, note_row, r, &failure));
    return strstr(r->report, words) != NULL;
}

static void assert_answers(rig *r, const answer *expected, const char *words)
{
    static answer found;
    assert_ok(ask(r, r->conversation, &found, &failure));
    assert_memory_equal(&found, expected, sizeof found);
    if (!reports(r, words)) {
        fail_msg("\"%s\" is not in:\n%s", words, r->report);
    }
}

/* The CPU's answers to the question, asked twice. */
static const answer *expect(rig *r)
{
    static answer expected[2];
    start(r, NULL, NULL);
    assert_ok(ask(r, r->conversation, &expected[0], &failure));
    assert_ok(ask(r, r->conversation, &expected[1], &failure));
    return expected;
}

/* A letter for the first device of each chain, with a star for auto. */
static void assert_chains(const char *devices, const char *placement, const char *expected)
{
    jn_chain chains[JN_N_SPOTS];
    char found[JN_N_SPOTS] = "";
    assert_ok(jn_chains_parse(chains, devices, placement, &failure));
    for (size_t i = 0; i < jn_spot(JN_DECODE, JN_VISION); i++) {
        found[i] = (chains[i].is_auto ? "*" : jn_device_names[chains[i].ids[0]])[0];
    }
    assert_string_equal(found, expected);
}

TEST(later_rules_win_and_a_chain_may_go_on_past_a_comma)
{
    assert_chains(NULL, "", "cccccccccc");
    assert_chains(" npu, gpu ", "prefill.mlp=gpu,cpu, attention = auto,decode=cpu", "q*gqqqcccc");
    assert_chains("auto", "prefill=gpu,audio=cpu,decode.head=npu", "gggggc***q");
    jn_chain c[JN_N_SPOTS];
    assert_ok(jn_chains_parse(c, NULL, "mlp=gpu,npu", &failure));
    assert_memory_equal(
        c[JN_MLP].ids,
        ((jn_device_id[]){JN_ON_GPU, JN_ON_QNN, JN_ON_LITERT, JN_ON_NNAPI, JN_ON_CPU}),
        sizeof c->ids);
    const char *const wrong[][3] = {
        {"tpu", "", "not a device"},       {"gpu,", "", "not a device"},
        {"mlp=gpu", "", "not a device"},   {"gpu,gpu", "", "once"},
        {"cpu,gpu", "", "cpu last"},       {"gpu,auto", "", "auto alone"},
        {"", "gpu", "what to place"},      {"", "decode.vision=gpu", "nothing that can"},
        {"", "mlp.decode=gpu", "nothing"}, {"", "prefill.=gpu", "nothing"},
        {"", "mlp=", "not a device"},      {"litert,npu", "", "once"}};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        assert_refused(jn_chains_parse(c, wrong[i][0], wrong[i][1], &failure), JUNCO_ERR_ARGUMENT,
                       wrong[i][2]);
    }
}

TEST(any_placement_gives_the_same_bits_and_reports_itself)
{
    for (size_t family = 0; family < 2; family++) {
        rig *r = new_rig(FAMILIES[family]);
        const answer *expected = expect(r);
        for (size_t round = 0; round < 8; round++) {
            char rules[512] = "audio=cpu";
            const char *device = "gpu";
            const jn_places on =
                (jn_places)random_below(1 << JN_N_SPOTS) & (JN_TEXT_PLACES | 1 << JN_VISION);
            for (size_t i = 0; i < JN_N_SPOTS; i++) {
                snprintf(rules + strlen(rules), on >> i & 1 ? 40 : 0, ",%s.%s=%s",
                         jn_phase_names[i / JN_N_PLACES], jn_place_names[i % JN_N_PLACES], device);
            }
            start(r, NULL, rules);
            assert_answers(r, expected, "");
            assert_int_equal(r->n_rows, 8 + family);
            for (size_t i = 0; i < r->n_rows; i++) {
                const size_t spot = i < 4 + family ? i : i + 2 - family;
                assert_string_equal(r->rows[i].device, on >> spot & 1 ? device : "cpu");
                assert_true(!r->rows[i].is_fallback && r->rows[i].n_passed_over == 0);
                assert_true(spot < JN_N_PLACES || r->rows[i].n_tokens == N_REPLY - 1);
            }
        }
        free_rig(r);
    }
}

TEST(a_device_that_fails_at_any_point_hands_over_and_no_bit_changes)
{
    static const char *const causes[] = {
        [IS_LOST] = "the fake was lost", [GIVES_NAN] = "NaN", [GIVES_ZEROS] = "all zeros"};
    for (size_t family = 0; family < 2; family++) {
        rig *r = new_rig(FAMILIES[family]);
        const answer *expected = expect(r);
        for (size_t n_good = 0; n_good < 3 * N_REPLY / 2; n_good += 1 + n_good / 4) {
            const fault which = (fault)(IS_LOST + n_good % 3);
            gpu->fault = which;
            gpu->n_good_finishes = n_good;
            start(r, "gpu", NULL);
            assert_answers(r, &expected[0], "");
            assert_answers(r, &expected[1], causes[which]);
            assert_true(reports(r, "decode.head ran on cpu"));
        }
        free_rig(r);
    }
}

typedef struct asker {
    rig *r;
    answer found[2];
} asker;

static void *ask_twice(void *argument)
{
    asker *a = argument;
    junco_conversation *conversation = NULL;
    (void)junco_conversation_create(&conversation, a->r->engine, &a->r->settings, NULL);
    (void)ask(a->r, conversation, &a->found[0], NULL);
    (void)ask(a->r, conversation, &a->found[1], NULL);
    junco_conversation_close(conversation);
    return NULL;
}

TEST(a_failure_under_one_conversation_moves_the_others_too)
{
    for (size_t round = 0; round < 6; round++) {
        rig *r = new_rig(FAMILIES[round % 2]);
        const answer *expected = expect(r);
        *gpu = (fake_device){.fault = IS_LOST, .n_good_finishes = 3 + 20 * round};
        start(r, "gpu", NULL);
        asker *askers = allocated(2, sizeof *askers);
        pthread_t other;
        askers[0].r = askers[1].r = r;
        assert_int_equal(pthread_create(&other, NULL, ask_twice, askers), 0);
        ask_twice(askers + 1);
        assert_int_equal(pthread_join(other, NULL), 0);
        assert_memory_equal(askers[0].found, expected, sizeof askers->found);
        assert_memory_equal(askers[1].found, expected, sizeof askers->found);
        assert_true(reports(r, "the fake was lost"));
        free(askers);
        free_rig(r);
    }
}

TEST(a_device_is_opened_late_and_must_open_share_and_agree)
{
    rig *r = new_rig("qwen35");
    const answer *expected = expect(r);
    const struct {
        fake_device fake;
        const char *reason;
    } cases[] = {{{.is_missing = true}, "the fake is missing"},
                 {{.fault = LACKS_MEMORY}, "no fake memory"},
                 {{.fault = GIVES_ZEROS, .faults_in_probes = true}, "disagreed with the CPU"},
                 {{.fault = GIVES_NAN, .faults_in_probes = true}, "NaN on a probe"},
                 {{.fault = IS_LOST, .faults_in_probes = true}, "the fake was lost"}};
    for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) {
        shut(r);
        *gpu = cases[i / 2].fake;
        gpu->fingerprint = i;
        r->options.flags = i % 2 ? JUNCO_ENGINE_STRICT : 0;
        start(r, "gpu", NULL);
        assert_int_equal(gpu->n_opens, 0);
        for (size_t again = 0; i % 2 && again < 2; again++) {
            assert_refused(ask(r, r->conversation, &(answer){0}, &failure), JUNCO_ERR_PLACEMENT,
                           cases[i / 2].reason);
        }
        if (i % 2 == 0) {
            assert_answers(r, expected, cases[i / 2].reason);
            assert_true(!reports(r, "ran on gpu") && r->rows->is_fallback);
        }
    }
    free_rig(r);
}

TEST(a_cache_that_a_device_refuses_moves_only_that_conversations_attention)
{
    rig *r = new_rig("qwen35");
    r->settings.kv_type = JUNCO_KV_Q8;
    const answer *expected = expect(r);
    gpu->refuses_q8 = true;
    start(r, "gpu", NULL);
    assert_answers(r, expected, "not on gpu: no fake q8");
    assert_true(reports(r, "decode.mlp ran on gpu") && !reports(r, "attention ran on gpu"));
    junco_conversation_close(r->conversation);
    assert_ok(junco_conversation_create(&r->conversation, r->engine, NULL, &failure));
    assert_ok(junco_conversation_decode(r->conversation, 1, &failure));
    assert_true(reports(r, "decode.attention ran on gpu"));
    free_rig(r);
}

static size_t count_probes(rig *r, const char *devices)
{
    const size_t before = gpu->n_probe_finishes;
    start(r, devices, NULL);
    assert_ok(junco_conversation_decode(r->conversation, 1, &failure));
    return gpu->n_probe_finishes - before;
}

TEST(verdicts_last_until_the_driver_or_the_model_changes_or_they_are_reset)
{
    rig *r = new_rig("qwen35");
    gpu->is_slow = true;
    assert_true(count_probes(r, "gpu") > 0);
    assert_int_equal(count_probes(r, "gpu"), 0);
    assert_true(reports(r, "ran on gpu"));
    const size_t n_opens = gpu->n_opens;
    assert_int_equal(count_probes(r, "auto"), 0);
    assert_true(gpu->n_opens == n_opens && reports(r, "it is slower") && !r->rows->is_fallback);
    gpu->fingerprint++;
    const size_t n_when_hopeless = count_probes(r, "auto");
    assert_int_equal(gpu->n_opens, gpu->n_closes); /* one that gets no part does not stay open */
    assert_in_range(n_when_hopeless, 1, count_probes(r, "gpu") / 2);
    write_model(r->path, "gemma4");
    assert_true(count_probes(r, "gpu") > 0);
    r->options.flags = JUNCO_ENGINE_RESET_VERDICTS;
    assert_true(count_probes(r, "gpu") > 0);
    r->options.flags = 0;
    r->options.cache_folder = "/proc/no/such/folder";
    assert_true(count_probes(r, "gpu") > 0 && count_probes(r, "gpu") > 0);
    free_rig(r);
}

TEST(auto_weighs_each_part_against_the_waits_between_devices)
{
    jn_verdict v[JN_N_SPOTS];
    for (size_t i = 0; i < JN_N_SPOTS; i++) {
        v[i] = (jn_verdict){.cpu_seconds = 1, .device_seconds = i == JN_ATTENTION ? 1.5 : 0.5};
    }
    v[jn_spot(JN_DECODE, JN_HEAD)].device_seconds = 0.95;
    assert_int_equal(jn_verdicts_faster(v, 10, JN_TEXT_PLACES, 0), 0xD | 0x7 << JN_N_PLACES);
    for (size_t i = 0; i < JN_N_SPOTS; i++) {
        v[i].wait_seconds = i < JN_N_PLACES ? 0.1 : 2;
    }
    assert_int_equal(jn_verdicts_faster(v, 10, JN_TEXT_PLACES, 0), 0xF);
}

static void die_while_trying(rig *r)
{
    int status = 0;
    shut(r);
    const pid_t child = fork();
    if (child == 0) {
        gpu->kills_the_process = true;
        r->options.n_threads = 1;
        (void)count_probes(r, "gpu");
        _exit(0);
    }
    assert_true(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
}

static size_t count_skips(rig *r, size_t n_starts)
{
    size_t n = 0;
    for (size_t i = 0; i < n_starts; i++) {
        (void)count_probes(r, "gpu");
        n += reports(r, "the process died while trying it");
    }
    return n;
}

TEST(a_death_during_a_try_is_skipped_once_then_for_a_while_and_then_for_good)
{
    rig *r = new_rig("qwen35");
    die_while_trying(r);
    assert_int_equal(count_skips(r, 3), 1);
    assert_true(reports(r, "ran on gpu"));
    for (size_t n_skips = 1; n_skips <= 8; n_skips *= 8) {
        die_while_trying(r);
        assert_int_equal(count_skips(r, n_skips), n_skips);
    }
    die_while_trying(r);
    assert_int_equal(count_skips(r, 12), 12);
    r->options.flags = JUNCO_ENGINE_RESET_VERDICTS;
    assert_int_equal(count_skips(r, 1), 0);

    /* A try that is running is not a death. */
    jn_note running;
    const jn_dossier dossier = {folder, JN_ON_GPU, gpu->fingerprint};
    r->options.flags = 0;
    assert_ok(jn_try_begin(&running, &dossier, false, &failure));
    assert_int_equal(count_skips(r, 2), 0);
    jn_try_end(&running);
    free_rig(r);
}

static uint64_t least_budget(const rig *r)
{
    junco_plan plan;
    junco_plan_options options;
    junco_plan_options_init(&options, sizeof options);
    options.conversation = &r->settings;
    assert_ok(junco_engine_plan(r->engine, &options, &plan, sizeof plan, &failure));
    return plan.peak_rss_bytes;
}

TEST(a_devices_copies_count_against_the_budget_and_leave_before_weights_are_streamed)
{
    rig *r = new_rig("qwen35");
    const answer *expected = expect(r);
    gpu->copies_weights = true;
    start(r, "gpu", "decode=cpu");
    assert_answers(r, &expected[0], "prefill.mlp ran on gpu");
    assert_true(r->rows[JN_MLP].copied_bytes > 0 && r->rows[JN_ATTENTION].copied_bytes == 0);
    const uint64_t copies = gpu->loaded_bytes;

    /* The largest budget under which it lets go still holds every weight. */
    uint64_t bytes = least_budget(r) + (128 << 20);
    junco_weight_stats stats;
    for (; gpu->loaded_bytes > 0; bytes -= copies / 4) {
        assert_ok(junco_engine_set_memory(r->engine, bytes, &failure));
    }
    assert_ok(junco_engine_weights(r->engine, &stats, sizeof stats, &failure));
    assert_int_equal(stats.streamed_bytes, 0);
    assert_answers(r, &expected[1], "the memory budget has no room");
    assert_false(reports(r, "prefill.attention ran on cpu"));

    assert_ok(
        junco_engine_set_memory(r->engine, least_budget(r), &failure)); /* it counts the driver */
    assert_ok(junco_engine_set_memory(r->engine, JUNCO_MEMORY_UNLIMITED, &failure));
    assert_ok(junco_conversation_reset(r->conversation, &failure));
    assert_answers(r, &expected[0], "");
    assert_int_equal(gpu->loaded_bytes, copies);
    free_rig(r);
}

TEST(no_budget_lets_a_device_touch_weights_that_are_streamed)
{
    rig *r = new_rig("qwen35");
    const answer *expected = expect(r);
    const uint64_t least = least_budget(r) + (8 << 20);
    size_t n_on_gpu = 0;
    r->options.flags = JUNCO_ENGINE_RESET_VERDICTS;
    for (uint64_t more = 0; more < 110 << 20; more += more < 80 << 20 ? 16 << 20 : 1 << 20) {
        r->options.memory_bytes = least + more;
        start(r, "gpu", NULL);
        assert_answers(r, expected, "");
        n_on_gpu += reports(r, "decode.mlp ran on gpu");
        assert_true(reports(r, "decode.mlp ran on gpu") != reports(r, "budget"));
    }
    assert_in_range(n_on_gpu, 1, 30);
    free_rig(r);
}

static void keep_logits(void *user, size_t index, const float *logits)
{
    float (*kept)[TINY_VOCAB] = user;
    assert_true(isnan(kept[index][0])); /* each comes once */
    memcpy(kept[index], logits, sizeof *kept);
}

TEST(shared_buffers_carry_tokens_embeddings_and_logits_across_a_failure)
{
    static float expected[N_PROMPT][TINY_VOCAB];
    static float found[N_PROMPT][TINY_VOCAB];
    static float embeddings[N_PROMPT][256];
    rig *r = new_rig("qwen35");
    junco_prefill_options options = {sizeof options, N_PROMPT,    keep_logits,
                                     NULL,           *embeddings, NULL};
    junco_buffer *tokens = NULL;
    for (size_t i = 0; i < sizeof embeddings / sizeof(float); i++) {
        embeddings[i / 256][i % 256] = (float)random_below(200) / 100 - 1;
    }
    for (size_t n_good = 0; n_good < 7; n_good++) {
        *gpu = (fake_device){.fault = IS_LOST,
                             .n_good_finishes = n_good,
                             .n_opens = gpu->n_opens,
                             .n_closes = gpu->n_closes};
        start(r, n_good ? "gpu" : "cpu", NULL);
        assert_ok(
            junco_buffer_create(&tokens, r->engine, N_PROMPT * sizeof(junco_token), &failure));
        junco_token *ids = junco_buffer_data(tokens);
        for (size_t i = 0; i < N_PROMPT; i++) {
            ids[i] = i % 3 ? (junco_token)i : JUNCO_TOKEN_EMBEDDING;
        }
        options.logits = tokens;
        assert_refused(
            junco_conversation_prefill(r->conversation, ids, N_PROMPT, &options, &failure),
            JUNCO_ERR_ARGUMENT, "too small");
        assert_ok(junco_buffer_create(&options.logits, r->engine, sizeof found, &failure));
        options.user = memset(n_good ? found : expected, 0xFF, sizeof found);
        assert_ok(junco_conversation_prefill(r->conversation, ids, N_PROMPT, &options, &failure));
        assert_null(junco_conversation_logits(r->conversation));
        assert_memory_equal(options.user, expected, sizeof expected);
        if (n_good == 6) { /* the next call has no embeddings to read again */
            gpu->n_good_finishes = 0;
            assert_refused(junco_conversation_decode(r->conversation, 1, &failure),
                           JUNCO_ERR_PLACEMENT, "feed it again");
        }
        shut(r);
        assert_memory_equal(junco_buffer_data(options.logits), expected, sizeof expected);
        junco_buffer_close(options.logits);
        junco_buffer_close(tokens);
    }
    free_rig(r);
}

static void count_lines(void *user, junco_log_level level, const char *line)
{
    ((size_t *)user)[level] += strstr(line, " ran on ") != NULL;
}

TEST(the_log_gets_each_row_once_and_a_fallback_as_a_warning)
{
    rig *r = new_rig("qwen35");
    size_t counts[2] = {0};
    r->options.log = count_lines;
    r->options.log_user = counts;
    gpu->is_missing = true;
    start(r, NULL, "prefill.mlp=gpu");
    for (size_t i = 0; i < 2; i++) {
        assert_ok(ask(r, r->conversation, &(answer){0}, &failure));
    }
    assert_true(counts[JUNCO_LOG_INFO] == 7 && counts[JUNCO_LOG_WARNING] == 1);
    free_rig(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_rules_win_and_a_chain_may_go_on_past_a_comma),
        cmocka_unit_test(any_placement_gives_the_same_bits_and_reports_itself),
        cmocka_unit_test(a_device_that_fails_at_any_point_hands_over_and_no_bit_changes),
        cmocka_unit_test(a_failure_under_one_conversation_moves_the_others_too),
        cmocka_unit_test(a_device_is_opened_late_and_must_open_share_and_agree),
        cmocka_unit_test(a_cache_that_a_device_refuses_moves_only_that_conversations_attention),
        cmocka_unit_test(verdicts_last_until_the_driver_or_the_model_changes_or_they_are_reset),
        cmocka_unit_test(auto_weighs_each_part_against_the_waits_between_devices),
        cmocka_unit_test(a_death_during_a_try_is_skipped_once_then_for_a_while_and_then_for_good),
        cmocka_unit_test(
            a_devices_copies_count_against_the_budget_and_leave_before_weights_are_streamed),
        cmocka_unit_test(no_budget_lets_a_device_touch_weights_that_are_streamed),
        cmocka_unit_test(shared_buffers_carry_tokens_embeddings_and_logits_across_a_failure),
        cmocka_unit_test(the_log_gets_each_row_once_and_a_fallback_as_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
