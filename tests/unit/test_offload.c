/* Giving prefill to an NPU: chunks, fp16's range, the cache, the budget and faults, on fake routes.
 * tests/python/test_npu.py does the same with the vendors' libraries. */
#include "support/unit.h"

#include "platform/clock.h"
#include "platform/folder.h"
#include "support/fake_device.h"
#include "support/fake_npu.h"
#include "support/folder.h"
#include "support/random.h"
#include "support/tiny_model.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>

enum { N_PROMPT = 37, N_TOKENS = 16, MAX_ROWS = 24, REPORT_BYTES = 16384 };

static const double MOST_ERROR = 0.08; /* nearly all of it is the CPU's rounding to 8 bits */
static fake_npu *const qnn = &fake_npus[JN_ON_QNN];
static fake_npu *const nnapi = &fake_npus[JN_ON_NNAPI];

typedef struct logits {
    float rows[2][TINY_GEMMA_VOCAB]; /* after the prompt, and after one more token */
} logits;

typedef struct rig {
    char folder[32], path[64], shelf[64];
    junco_engine_options options;
    junco_conversation_options settings;
    junco_engine *engine;
    junco_conversation *conversation;
    logits expected; /* the CPU's */
    char report[REPORT_BYTES];
    junco_placement_row rows[MAX_ROWS];
    size_t n_rows;
} rig;

static void shut(rig *r)
{
    junco_conversation_close(r->conversation);
    junco_engine_close(r->engine);
    r->conversation = NULL;
    r->engine = NULL;
}

static void start(rig *r, const char *devices, const char *placement)
{
    shut(r);
    r->options.devices = devices;
    r->options.placement = placement;
    assert_ok(junco_engine_open(&r->engine, r->path, &r->options, &failure));
    assert_ok(junco_conversation_create(&r->conversation, r->engine, &r->settings, &failure));
}

static junco_status run_prompt(const rig *r, junco_conversation *conversation, logits *out,
                               junco_error *error)
{
    const size_t size = junco_engine_model(r->engine)->n_vocab * sizeof(float);
    junco_token ids[N_PROMPT];
    for (size_t i = 0; i < N_PROMPT; i++) {
        ids[i] = (junco_token)(20 + i * 37 % 200);
    }
    memset(out, 0, sizeof *out);
    junco_status status = junco_conversation_reset(conversation, error);
    status = status ? status : junco_conversation_prefill(conversation, ids, N_PROMPT, NULL, error);
    for (size_t i = 0; status == JUNCO_OK && i < 2; i++) {
        memcpy(out->rows[i], junco_conversation_logits(conversation), size);
        status = i ? JUNCO_OK : junco_conversation_decode(conversation, 50, error);
    }
    return status;
}

/* One weight of the norm `loud`, if there is one, is `size`. */
static rig *new_loud_rig(const char *family, const char *loud, float size)
{
    rig *r = allocated(1, sizeof *r);
    gguf_writer writer = {0};
    memset(fakes, 0, sizeof fakes);
    memset(fake_npus, 0, sizeof fake_npus);
    qnn->is_present = true;
    fake_graph_bytes = 1 << 20;
    snprintf(r->folder, sizeof r->folder, "offload-XXXXXX");
    assert_non_null(mkdtemp(r->folder));
    snprintf(r->path, sizeof r->path, "%s/model.gguf", r->folder);
    snprintf(r->shelf, sizeof r->shelf, "%s/graphs", r->folder);
    tiny_model_write(&writer,
                     (tiny_options){.architecture = family, .head_size = 32, .left_out = loud});
    float *norm = loud ? gguf_put_tensor(&writer, loud, JN_F32, 1, (size_t[]){256}, NULL) : NULL;
    for (size_t i = 0; norm && i < 256; i++) {
        norm[i] = i == 3 ? size : 1;
    }
    gguf_writer_save(&writer, r->path);
    gguf_writer_free(&writer);
    junco_engine_options_init(&r->options, sizeof r->options);
    junco_conversation_options_init(&r->settings, sizeof r->settings);
    r->options.n_threads = 2;
    r->options.cache_folder = r->folder;
    r->options.npu_chunk_tokens = N_TOKENS;
    r->options.flags = JUNCO_ENGINE_AWAIT_NPU;
    r->settings.context_tokens = 256;
    start(r, NULL, NULL);
    assert_ok(run_prompt(r, r->conversation, &r->expected, &failure));
    return r;
}

static rig *new_rig(const char *family)
{
    return new_loud_rig(family, NULL, 0);
}

static void free_rig(rig *r)
{
    shut(r);
    for (const fake_npu *f = fake_npus; f < fake_npus + JN_N_DEVICES; f++) {
        assert_true(f->n_opens == f->n_closes && f->n_programs == 0 && f->n_overflows == 0);
    }
    assert_true(folder_remove(r->folder));
    free(r);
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

static double error_of(const logits *found, const logits *expected)
{
    double errors = 0;
    double sizes = 0;
    for (size_t i = 0; i < 2 * (size_t)TINY_GEMMA_VOCAB; i++) {
        const double e = expected->rows[i % 2][i / 2];
        errors += pow(found->rows[i % 2][i / 2] - e, 2);
        sizes += e * e;
    }
    return sqrt(errors / sizes);
}

static logits assert_answers(rig *r, const char *words)
{
    logits found;
    assert_ok(run_prompt(r, r->conversation, &found, &failure));
    if (!reports(r, words) || !(error_of(&found, &r->expected) < MOST_ERROR)) {
        fail_msg("the error is %g, and \"%s\" must be in:\n%s", error_of(&found, &r->expected),
                 words, r->report);
    }
    return found;
}

static junco_npu_stats stats_of(const rig *r)
{
    junco_npu_stats stats;
    assert_ok(junco_engine_npu(r->engine, &stats, sizeof stats, &failure));
    return stats;
}

static void await_graphs(const rig *r)
{
    while (stats_of(r).is_preparing) {
        jn_clock_sleep(0.001);
    }
}

TEST(no_bit_depends_on_the_chunks_or_on_what_the_npu_overlaps_with)
{
    static const char *const families[] = {"qwen35", "gemma4", "qwen2"};
    static const char *const rules[] = {"", "mlp=cpu", "projections=cpu"};
    for (size_t i = 0; i < 9; i++) {
        rig *r = new_rig(families[i % 3]);
        fake_graph_bytes = i % 2 ? 40000 : fake_graph_bytes;
        r->options.flags = JUNCO_ENGINE_STRICT;
        start(r, "npu", rules[i / 3]);
        const logits first = assert_answers(r, "ran on qnn");
        assert_int_equal(r->n_rows, 8);
        for (const junco_placement_row *row = r->rows; row < r->rows + 3; row++) {
            const bool is_there = *row->part != 'a' && *row->part != *rules[i / 3];
            assert_string_equal(row->device, is_there ? "qnn" : "cpu");
            assert_int_equal(row->n_layers, junco_engine_model(r->engine)->n_layers);
            assert_true(row->n_tokens == N_PROMPT && !row->is_fallback && row->n_passed_over == 0);
            assert_int_equal(row->copied_bytes > 0, is_there);
        }
        for (size_t round = 0; round < 3; round++) {
            r->settings.chunk_tokens = 1 + random_below(round ? N_PROMPT : N_TOKENS);
            r->options.npu_chunk_tokens = round == 2 ? 5 : N_TOKENS;
            start(r, round % 2 ? "npu,gpu" : "npu", rules[i / 3]);
            const logits again = assert_answers(r, "ran on qnn");
            assert_memory_equal(&again, &first, sizeof first);
        }
        free_rig(r);
    }
}

static size_t n_overlaps;

/* Attention must be done for the second chunk while the first chunk's MLP has yet to be. */
static void await_other_device(size_t index)
{
    for (size_t i = 0; index == 1 && i < 5000 && fakes[JN_ON_GPU].n_finishes < 2; i++) {
        jn_clock_sleep(0.001);
    }
    n_overlaps += index == 1 && fakes[JN_ON_GPU].n_finishes >= 2;
}

TEST(another_device_has_the_next_chunk_while_the_npu_has_this_one)
{
    rig *r = new_rig("qwen2");
    start(r, NULL, "prefill.mlp=npu,attention=gpu");
    (void)assert_answers(r, "prefill.attention ran on gpu");
    fakes[JN_ON_GPU].n_finishes = qnn->n_runs = 0;
    qnn->on_run = await_other_device;
    (void)assert_answers(r, "prefill.mlp ran on qnn");
    assert_int_equal(n_overlaps, 1);
    free_rig(r);
}

static logits chat(rig *r, bool keeps_cache)
{
    junco_reply_options options;
    junco_reply_options_init(&options, sizeof options);
    options.max_tokens = 1;
    options.temperature = 0;
    logits last = {0};
    for (size_t turn = 0; turn < 2; turn++) {
        junco_message *message = NULL;
        junco_reply *reply = NULL;
        const junco_event *e = NULL;
        assert_ok(junco_message_create(&message, JUNCO_ROLE_USER, &failure));
        assert_ok(junco_message_add_text(message, "Is it raining?", 14, &failure));
        assert_ok(junco_conversation_send(&reply, r->conversation, message, &options, &failure));
        do {
            assert_ok(junco_reply_next(reply, &e, &failure));
            if (e->logits) {
                memcpy(last.rows[turn], e->logits, TINY_VOCAB * sizeof(float));
            }
        } while (e->kind != JUNCO_EVENT_END);
        assert_int_equal(e->stats->n_cached_tokens > 0, turn == 1 && keeps_cache);
        junco_reply_close(reply);
        junco_message_close(message);
    }
    return last;
}

TEST(state_that_is_saved_within_a_chunk_gives_the_bits_of_a_fresh_start)
{
    rig *r = new_rig("qwen35");
    start(r, "npu", NULL);
    const logits resumed = chat(r, true);
    r->settings.flags = JUNCO_CONVERSATION_SINGLE_TURN;
    start(r, "npu", NULL);
    const logits fresh = chat(r, false);
    assert_memory_equal(&resumed, &fresh, sizeof fresh);
    free_rig(r);
}

TEST(large_values_are_scaled_into_range_or_refused_and_never_overflow)
{
    const struct {
        const char *norm;
        float size;
        const char *words;
    } cases[] = {{"blk.1.attn_norm.weight", 1e5F, "were scaled into fp16's range"},
                 {"blk.0.ffn_norm.weight", 1e3F, "prefill.mlp ran on qnn"},
                 {"blk.1.ffn_norm.weight", 1e5F, "not on qnn: an MLP's values could reach"}};
    for (size_t i = 0; i < 3; i++) {
        rig *r = new_loud_rig("qwen2", cases[i].norm, cases[i].size);
        start(r, "npu", NULL);
        (void)assert_answers(r, cases[i].words);
        assert_true(reports(r, "prefill.projections ran on qnn"));
        free_rig(r);
    }
}

TEST(a_route_that_is_missing_refuses_or_disagrees_gives_way_to_the_next)
{
    static const char *const reasons[] = {"library is missing", "FakeMul", "disagreed with the CPU",
                                          "failed on a probe: the fake DSP"};
    for (size_t i = 0; i < 8; i++) {
        rig *r = new_rig("qwen35");
        qnn->is_present = i / 2 != 0;
        qnn->refuses_mlps = i / 2 == 1;
        qnn->is_wrong = i / 2 == 2;
        qnn->failing_run = i / 2 == 3;
        nnapi->is_present = i % 2;
        r->options.flags = JUNCO_ENGINE_STRICT;
        start(r, "npu", NULL);
        if (i % 2 == 0) {
            assert_refused(run_prompt(r, r->conversation, &(logits){0}, &failure),
                           JUNCO_ERR_PLACEMENT, reasons[i / 2]);
            qnn->n_runs = 0;
            r->options.flags = JUNCO_ENGINE_AWAIT_NPU;
            start(r, "npu", NULL);
        }
        (void)assert_answers(r, reasons[i / 2]);
        assert_true(reports(r, i % 2 ? "prefill.mlp ran on nnapi" : "prefill.mlp ran on cpu"));
        assert_int_equal(r->rows[2].is_fallback, i % 2 == 0);
        assert_int_equal(reports(r, "ran on qnn"), i / 2 == 1);
        free_rig(r);
    }
}

TEST(an_npu_that_fills_up_keeps_its_layers_and_one_that_loads_none_gives_way)
{
    rig *r = new_rig("qwen35");
    nnapi->is_present = true;
    qnn->n_most_programs = 4;
    start(r, "npu", NULL);
    (void)assert_answers(r, "not on qnn: the fake DSP is full");
    assert_true(reports(r, "prefill.mlp ran on qnn (fake): 1 layers") && !reports(r, "on nnapi"));
    qnn->n_most_programs = 1;
    start(r, "npu", NULL);
    (void)assert_answers(r, "prefill.mlp ran on nnapi (fake): 2 layers");
    free_rig(r);
}

TEST(a_rule_with_nothing_for_an_npu_is_a_miss)
{
    rig *r = new_rig("qwen35");
    start(r, NULL, "decode=npu");
    (void)assert_answers(r, "not on qnn: an NPU takes only prefill's");
    r->options.flags = JUNCO_ENGINE_STRICT;
    start(r, NULL, "attention=qnn");
    assert_refused(run_prompt(r, r->conversation, &(logits){0}, &failure), JUNCO_ERR_PLACEMENT,
                   "an NPU takes only");
    assert_int_equal(qnn->n_opens, 0);
    free_rig(r);
}

typedef struct asker {
    const rig *r;
    logits found;
} asker;

static void *ask_alone(void *argument)
{
    asker *a = argument;
    junco_conversation *conversation = NULL;
    (void)junco_conversation_create(&conversation, a->r->engine, &a->r->settings, NULL);
    (void)run_prompt(a->r, conversation, &a->found, NULL);
    junco_conversation_close(conversation);
    return NULL;
}

TEST(a_failure_at_any_graph_of_a_prompt_hands_over_for_every_conversation)
{
    for (size_t family = 0; family < 2; family++) {
        rig *r = new_rig(family ? "gemma4" : "qwen35");
        nnapi->is_present = true;
        start(r, "npu", NULL);
        (void)assert_answers(r, "");
        for (size_t n = 1; n < 16; n += 1 + n / 2) {
            qnn->n_runs = 0;
            qnn->failing_run = n;
            qnn->gives_nan = n % 2;
            start(r, n % 3 ? "qnn" : "npu", NULL);
            asker other = {.r = r};
            pthread_t thread;
            assert_int_equal(pthread_create(&thread, NULL, ask_alone, &other), 0);
            (void)assert_answers(r, "");
            assert_int_equal(pthread_join(thread, NULL), 0);
            assert_true(error_of(&other.found, &r->expected) < MOST_ERROR);
            assert_true(reports(r, n % 2 ? "during prefill: its results were NaN"
                                         : "during prefill: the fake DSP"));
            assert_true(reports(r, n % 3 ? "prefill.mlp ran on cpu" : "prefill.mlp ran on nnapi"));
            assert_int_equal(qnn->n_programs, 0);
        }
        free_rig(r);
    }
}

typedef struct census {
    size_t n_entries;
    uint64_t bytes;
    char last[JN_PATH_BYTES];
} census;

static void count_file(void *user, const jn_folder_entry *entry)
{
    ((census *)user)->bytes += entry->size_bytes;
}

static void count_entry(void *user, const jn_folder_entry *entry)
{
    census *c = user;
    c->n_entries++;
    snprintf(c->last, sizeof c->last, "%s", entry->path);
    jn_folder_list(entry->path, count_file, c);
}

static census census_of(const rig *r)
{
    census c = {0};
    jn_folder_list(r->shelf, count_entry, &c);
    return c;
}

static void damage(const rig *r, size_t how)
{
    const census c = census_of(r);
    const char *name = how == 2 ? "junco.label" : "graph";
    jn_bytes bytes = {0};
    assert_ok(jn_folder_read(c.last, name, &bytes, &failure));
    memset(bytes.items, 0, how == 0 ? 4096 : how == 2 ? 8 : 0);
    assert_ok(jn_folder_write(c.last, how == 3 ? "stray" : name, bytes.items,
                              bytes.count - (how == 1), &failure));
    free(bytes.items);
}

TEST(the_cache_is_keyed_checked_and_capped)
{
    rig *r = new_rig("qwen35");
    start(r, "npu", NULL);
    const logits first = assert_answers(r, "");
    const census whole = census_of(r);
    assert_true(stats_of(r).n_compiled_graphs == 6 && whole.n_entries == 6);
    start(r, "npu", NULL);
    (void)assert_answers(r, "ran on qnn");
    assert_true(qnn->n_compiles == 6 && stats_of(r).n_cached_graphs == 6);
    for (size_t how = 0; how < 4; how++) {
        damage(r, how);
        start(r, "npu", NULL);
        const logits found = assert_answers(r, "1 damaged cache entry was rebuilt");
        assert_memory_equal(&found, &first, sizeof first);
        assert_true(stats_of(r).n_damaged_graphs == 1 && stats_of(r).n_compiled_graphs == 1);
    }

    /* One byte of the weights makes one graph new. */
    shut(r);
    jn_bytes file = {0};
    assert_ok(jn_folder_read(r->folder, "model.gguf", &file, &failure));
    file.items[file.count - 1000] ^= 1;
    assert_ok(jn_folder_write(r->folder, "model.gguf", file.items, file.count, &failure));
    free(file.items);
    start(r, "npu", NULL);
    (void)assert_answers(r, "");
    assert_int_equal(stats_of(r).n_compiled_graphs, 1);

    /* Another library's graphs push out the old ones, and not each other. */
    jn_clock_sleep(0.02);
    qnn->version = "2";
    r->options.npu_cache_bytes = whole.bytes;
    for (size_t again = 0; again < 2; again++) {
        start(r, "npu", NULL);
        (void)assert_answers(r, "");
        assert_int_equal(stats_of(r).n_compiled_graphs, again ? 0 : 6);
        assert_int_equal(census_of(r).bytes, whole.bytes);
    }
    r->options.cache_folder = "";
    start(r, "npu", NULL);
    (void)assert_answers(r, "nowhere to keep compiled graphs");
    free_rig(r);
}

static void *cancel_soon(void *conversation)
{
    jn_clock_sleep(0.05);
    junco_conversation_cancel(conversation);
    return NULL;
}

TEST(the_cpu_serves_while_graphs_compile_and_a_wait_for_them_can_be_cancelled)
{
    rig *r = new_rig("qwen35");
    qnn->stalls = true;
    r->options.flags = 0;
    start(r, "npu", NULL);
    const logits found = assert_answers(r, "still being prepared: 0 of 2 layers");
    assert_memory_equal(&found, &r->expected, sizeof found);
    qnn->stalls = false;
    await_graphs(r);
    (void)assert_answers(r, "prefill.mlp ran on qnn (fake): 2 layers, 37 tokens");

    shut(r);
    qnn->version = "2";
    qnn->stalls = true;
    r->options.flags = JUNCO_ENGINE_STRICT;
    start(r, "npu", NULL);
    double progress = 0;
    assert_ok(junco_engine_preload(r->engine, &progress, &failure));
    assert_true(progress < 0.5);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel_soon, r->conversation), 0);
    assert_refused(run_prompt(r, r->conversation, &(logits){0}, &failure), JUNCO_ERR_CANCELLED,
                   "cancelled");
    assert_int_equal(pthread_join(thread, NULL), 0);
    qnn->stalls = false;
    while (progress < 1) {
        assert_ok(junco_engine_preload(r->engine, &progress, &failure));
    }
    assert_int_equal(stats_of(r).n_layers, 2);
    free_rig(r);
}

static void dawdle(size_t index)
{
    (void)index;
    jn_clock_sleep(0.1);
}

TEST(auto_turns_down_an_emulator_and_remembers_a_slow_npu)
{
    rig *r = new_rig("qwen35");
    fakes[JN_ON_GPU].is_missing = true;
    qnn->is_emulated = true;
    nnapi->is_present = true;
    nnapi->on_run = dawdle;
    for (size_t again = 0; again < 2; again++) {
        start(r, "auto", NULL);
        (void)assert_answers(r, "not on qnn: it is an emulator");
        assert_true(reports(r, "not on nnapi: it is slower") && r->n_rows == 8 &&
                    !r->rows->is_fallback);
        assert_true(qnn->n_compiles == 0 && nnapi->n_opens == 1);
    }
    free_rig(r);
}

static junco_plan plan_for(const rig *r, uint64_t bytes)
{
    junco_plan plan;
    junco_plan_options options;
    junco_plan_options_init(&options, sizeof options);
    options.conversation = &r->settings;
    options.memory_bytes = bytes;
    assert_ok(junco_engine_plan(r->engine, &options, &plan, sizeof plan, &failure));
    return plan;
}

TEST(the_npu_gets_the_layers_that_the_plan_says_and_gives_them_back)
{
    rig *r = new_rig("gemma4");
    fake_graph_bytes = 40000;
    start(r, "npu", NULL);
    const junco_plan whole = plan_for(r, JUNCO_MEMORY_UNLIMITED);
    const size_t n_layers = junco_engine_model(r->engine)->n_layers;
    assert_true(whole.npu_layers == n_layers && qnn->n_compiles == 0);
    assert_int_equal(plan_for(r, whole.npu_whole_budget_bytes).npu_layers, n_layers);

    r->options.memory_bytes = whole.npu_compiling_budget_bytes - whole.npu_compiling_bytes / 8;
    start(r, "npu", NULL);
    (void)assert_answers(r, "run junco compile first");
    r->options.memory_bytes = whole.npu_compiling_budget_bytes;
    start(r, "npu", NULL);
    for (double progress = 0; progress < 1;) {
        assert_ok(junco_engine_compile(r->engine, &progress, &failure));
    }
    const size_t n_compiles = qnn->n_compiles;
    assert_int_equal(qnn->n_programs, 0);

    size_t n_partial = 0;
    const uint64_t least = whole.npu_compiling_budget_bytes - whole.npu_compiling_bytes;
    for (size_t i = 1; i < 8; i++) {
        r->options.memory_bytes = least + whole.npu_bytes * i / 6;
        start(r, "npu", NULL);
        const junco_plan plan = plan_for(r, 0);
        (void)assert_answers(r, plan.npu_layers < n_layers ? "all of them need a budget of" : "");
        assert_true(stats_of(r).n_layers == plan.npu_layers &&
                    stats_of(r).held_bytes == plan.npu_bytes);
        if (plan.npu_layers > 0 && plan.npu_layers < n_layers) {
            n_partial++;
            assert_true(r->rows[0].n_layers == plan.npu_layers &&
                        r->rows[1].n_layers == n_layers - plan.npu_layers);
            assert_true(r->rows[0].n_tokens == N_PROMPT && r->rows[1].n_tokens > 0);
        }
    }
    assert_true(n_partial > 1 && qnn->n_compiles == n_compiles);

    assert_ok(junco_engine_set_memory(r->engine, plan_for(r, 0).smallest_budget_bytes, &failure));
    (void)assert_answers(r, "room for its copies of");
    assert_in_range(stats_of(r).n_layers, 0, 1); /* a short conversation leaves some room */
    assert_ok(junco_engine_set_memory(r->engine, JUNCO_MEMORY_UNLIMITED, &failure));
    (void)assert_answers(r, "");
    assert_int_equal(stats_of(r).n_layers, n_layers);
    free_rig(r);
}

TEST(a_tight_budget_compiles_first_and_a_lower_one_waits_for_the_compiler)
{
    rig *r = new_rig("gemma4");
    fake_graph_bytes = 40000;
    start(r, "npu", NULL);
    const junco_plan whole = plan_for(r, JUNCO_MEMORY_UNLIMITED);
    r->options.memory_bytes = whole.npu_whole_budget_bytes;
    r->options.flags = JUNCO_ENGINE_STRICT;
    start(r, "npu", NULL);
    (void)assert_answers(r, "ran on qnn");

    r->options.flags = 0;
    for (size_t round = 0; round < 4; round++) {
        qnn->version = (const char *[]){"a", "b", "c", "d"}[round];
        start(r, "npu", NULL);
        assert_ok(junco_engine_preload(r->engine, &(double){0}, &failure));
        jn_clock_sleep(0.003 * (double)round);
        assert_ok(junco_engine_set_memory(r->engine, whole.smallest_budget_bytes, &failure));
        (void)assert_answers(r, "");
        shut(r);
    }
    free_rig(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_bit_depends_on_the_chunks_or_on_what_the_npu_overlaps_with),
        cmocka_unit_test(another_device_has_the_next_chunk_while_the_npu_has_this_one),
        cmocka_unit_test(state_that_is_saved_within_a_chunk_gives_the_bits_of_a_fresh_start),
        cmocka_unit_test(large_values_are_scaled_into_range_or_refused_and_never_overflow),
        cmocka_unit_test(a_route_that_is_missing_refuses_or_disagrees_gives_way_to_the_next),
        cmocka_unit_test(an_npu_that_fills_up_keeps_its_layers_and_one_that_loads_none_gives_way),
        cmocka_unit_test(a_rule_with_nothing_for_an_npu_is_a_miss),
        cmocka_unit_test(a_failure_at_any_graph_of_a_prompt_hands_over_for_every_conversation),
        cmocka_unit_test(the_cache_is_keyed_checked_and_capped),
        cmocka_unit_test(the_cpu_serves_while_graphs_compile_and_a_wait_for_them_can_be_cancelled),
        cmocka_unit_test(auto_turns_down_an_emulator_and_remembers_a_slow_npu),
        cmocka_unit_test(the_npu_gets_the_layers_that_the_plan_says_and_gives_them_back),
        cmocka_unit_test(a_tight_budget_compiles_first_and_a_lower_one_waits_for_the_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
