/* Budgets and streaming, on tiny models in files. tests/python/test_memory.py has the kernel's own
 * figures for models of true size. */
#include "support/unit.h"

#include "platform/clock.h"
#include "platform/memory.h"
#include "support/folder.h"
#include "support/random.h"
#include "support/tiny_model.h"

#include <pthread.h>
#include <unistd.h>

enum { N_PROMPT = 300, N_DECODED = 3, N_TOKENS = N_PROMPT + N_DECODED, OFFSET = 1000 };

static const char *const FAMILIES[] = {"qwen35", "gemma4"};

typedef struct rig {
    gguf_writer writer;
    int fd;
    junco_engine_options options;
    junco_conversation_options settings;
    junco_engine *engine;
    junco_conversation *conversation;
    junco_token tokens[N_TOKENS];
    float expected[N_TOKENS][TINY_GEMMA_VOCAB];
    size_t n_before, n_wrong;
} rig;

/* At an odd offset, as in an APK, so that direct reads have to start before the weights. */
static void write_file(const rig *r)
{
    const jn_bytes *file = &r->writer.file;
    assert_int_equal(pwrite(r->fd, file->items, file->count, OFFSET), file->count);
}

static junco_status reopen(rig *r, uint64_t memory_bytes)
{
    junco_conversation_close(r->conversation);
    junco_engine_close(r->engine);
    r->conversation = NULL;
    r->options.memory_bytes = memory_bytes;
    const junco_status status =
        junco_engine_open_fd(&r->engine, r->fd, OFFSET, 0, &r->options, &failure);
    return status == JUNCO_OK
               ? junco_conversation_create(&r->conversation, r->engine, &r->settings, &failure)
               : status;
}

static size_t logit_bytes(const rig *r)
{
    return junco_engine_model(r->engine)->n_vocab * sizeof(float);
}

static void record(void *user, size_t index, const float *logits)
{
    rig *r = user;
    memcpy(r->expected[index], logits, logit_bytes(r));
}

static void compare(void *user, size_t index, const float *logits)
{
    rig *r = user;
    r->n_wrong += memcmp(r->expected[r->n_before + index], logits, logit_bytes(r)) != 0;
}

static size_t count_cached(const rig *r)
{
    size_t n = 0;
    (void)junco_conversation_tokens(r->conversation, &n);
    return n;
}

static junco_status feed(rig *r, size_t end, size_t n_logits,
                         void (*on_logits)(void *, size_t, const float *), junco_error *error)
{
    const junco_prefill_options options = {
        .struct_size = sizeof options, .n_logits = n_logits, .on_logits = on_logits, .user = r};
    r->n_before = count_cached(r);
    return junco_conversation_prefill(r->conversation, r->tokens + r->n_before, end - r->n_before,
                                      &options, error);
}

static void check_up_to(rig *r, size_t end, size_t n_logits)
{
    assert_ok(feed(r, end, n_logits, compare, &failure));
    assert_non_null(junco_conversation_logits(r->conversation));
    assert_int_equal(r->n_wrong, 0);
}

static void check_to_the_end(rig *r)
{
    for (size_t end = N_PROMPT; end <= N_TOKENS; end++) {
        check_up_to(r, end, 1);
    }
}

static rig *open_rig(const char *family)
{
    rig *r = allocated(1, sizeof *r);
    tiny_model_write(&r->writer, (tiny_options){.architecture = family, .head_size = 32});
    gguf_writer_finish(&r->writer);
    char path[] = "budget-XXXXXX";
    r->fd = mkstemp(path);
    assert_true(r->fd >= 0 && unlink(path) == 0);
    write_file(r);
    junco_engine_options_init(&r->options, sizeof r->options);
    junco_conversation_options_init(&r->settings, sizeof r->settings);
    r->options.n_threads = 2;
    r->settings.context_tokens = N_TOKENS;
    r->settings.chunk_tokens = 64;
    r->settings.flags = JUNCO_CONVERSATION_SINGLE_TURN;
    for (size_t i = 0; i < N_TOKENS; i++) {
        r->tokens[i] = (junco_token)random_below(256);
    }
    assert_ok(reopen(r, JUNCO_MEMORY_UNLIMITED));
    assert_ok(feed(r, N_TOKENS, N_TOKENS, record, &failure));
    return r;
}

static void close_rig(rig *r)
{
    junco_engine_close(r->engine);
    junco_conversation_close(r->conversation);
    gguf_writer_free(&r->writer);
    close(r->fd);
    free(r);
}

static junco_weight_stats weights_of(const rig *r)
{
    junco_weight_stats stats = {0};
    (void)junco_engine_weights(r->engine, &stats, sizeof stats, NULL);
    return stats;
}

static junco_status plan_for(const rig *r, uint64_t memory_bytes, junco_plan *plan)
{
    junco_plan_options options;
    junco_plan_options_init(&options, sizeof options);
    options.memory_bytes = memory_bytes;
    options.conversation = &r->settings;
    options.limits = &(junco_machine_limits){1e11, 1e10, 1e9};
    return junco_engine_plan(r->engine, &options, plan, sizeof *plan, &failure);
}

/* Lowers the budget as far as it goes, which leaves no weight resident, and returns it. */
static uint64_t squeeze(const rig *r)
{
    uint64_t refused = 1;
    uint64_t taken = (uint64_t)1 << 30;
    while (taken - refused > 1) {
        const uint64_t middle = (refused + taken) / 2;
        *(junco_engine_set_memory(r->engine, middle, NULL) == JUNCO_OK ? &taken : &refused) =
            middle;
    }
    assert_int_equal(weights_of(r).budget_bytes, taken);
    assert_int_equal(weights_of(r).resident_bytes, 0);
    return taken;
}

TEST(the_smallest_budget_runs_with_the_same_bits_and_one_byte_less_is_refused)
{
    for (size_t i = 0; i < 2 * JN_COUNT(FAMILIES); i++) {
        rig *r = open_rig(FAMILIES[i / 2]);
        junco_plan plan;
        assert_refused(plan_for(r, 1, &plan), JUNCO_ERR_MEMORY, "the smallest that would do");
        const uint64_t smallest = plan.smallest_budget_bytes;
        assert_refused(reopen(r, 1), JUNCO_ERR_MEMORY, "the smallest that would do");
        assert_refused(reopen(r, smallest - 1), JUNCO_ERR_MEMORY, "a context of 303 tokens");
        r->options.flags = i % 2 ? JUNCO_ENGINE_NO_DIRECT_IO : 0;
        assert_ok(reopen(r, smallest));
        assert_ok(plan_for(r, 0, &plan));
        check_to_the_end(r);
        assert_in_range(weights_of(r).streamed_bytes, 0, plan.streamed_weight_bytes);
        assert_true(i % 2 == 0 || !weights_of(r).uses_direct_io);
        assert_true(plan.streamed_weight_bytes == 0 || weights_of(r).read_bytes > 0);
        close_rig(r);
    }
}

static size_t count_preload_steps(const rig *r)
{
    size_t n_steps = 0;
    double progress = 0;
    for (; progress < 1; n_steps++) {
        const double before = progress;
        assert_ok(junco_engine_preload(r->engine, &progress, &failure));
        assert_true(progress > before && progress <= 1);
    }
    return n_steps;
}

TEST(preloading_ends_at_one_and_touches_nothing_that_is_streamed)
{
    rig *r = open_rig("qwen35");
    assert_ok(reopen(r, JUNCO_MEMORY_UNLIMITED));
    const size_t n_whole = count_preload_steps(r);
    (void)squeeze(r);
    assert_true(weights_of(r).streamed_bytes > 0);
    assert_true(count_preload_steps(r) < n_whole); /* a streamed matrix would fault if touched */
    assert_int_equal(weights_of(r).read_bytes, 0);
    close_rig(r);
}

TEST(the_default_context_shrinks_to_fit)
{
    rig *r = open_rig("gemma4");
    junco_plan plan;
    r->settings.context_tokens = 2048;
    assert_ok(plan_for(r, 1 << 30, &plan));
    r->settings.context_tokens = 0;
    assert_ok(reopen(r, plan.smallest_budget_bytes));
    static const junco_token many[2049];
    assert_refused(junco_conversation_prefill(r->conversation, many, 2049, NULL, &failure),
                   JUNCO_ERR_CONTEXT_FULL, "a context of 2048");
    close_rig(r);
}

TEST(a_plan_adds_up_and_its_estimates_follow_the_limits)
{
    rig *r = open_rig("gemma4");
    junco_plan roomy;
    junco_plan tight;
    r->settings.flags |= JUNCO_CONVERSATION_NO_SPECULATION; /* drafts give way before weights */
    assert_ok(plan_for(r, 1 << 30, &roomy));
    assert_ok(plan_for(r, roomy.peak_rss_bytes - 1, &tight));
    assert_int_equal(roomy.peak_rss_bytes, roomy.resident_weight_bytes + roomy.cache_bytes +
                                               roomy.scratch_bytes + roomy.other_bytes);
    assert_int_equal(roomy.streamed_weight_bytes, 0);
    assert_int_equal(tight.resident_weight_bytes + tight.streamed_weight_bytes,
                     roomy.resident_weight_bytes);
    assert_true(tight.resident_weight_bytes + tight.cache_bytes + tight.scratch_bytes +
                    tight.other_bytes <=
                tight.peak_rss_bytes);
    assert_in_range(tight.decode_tokens_per_s * (double)tight.streamed_weight_bytes, 0.99e9,
                    1.01e9);
    assert_true(roomy.decode_tokens_per_s > tight.decode_tokens_per_s);
    assert_ok(reopen(r, roomy.peak_rss_bytes));
    check_to_the_end(r);
    assert_int_equal(weights_of(r).read_bytes, 0);
    close_rig(r);
}

TEST(the_budget_may_change_at_any_point)
{
    for (size_t i = 0; i < JN_COUNT(FAMILIES); i++) {
        rig *r = open_rig(FAMILIES[i]);
        r->settings.chunk_tokens = 8; /* long spans, which need little more room than chunks */
        junco_plan plan;
        assert_ok(plan_for(r, 1 << 30, &plan));
        assert_ok(reopen(r, 0));
        for (size_t end = 0; end < N_TOKENS - 40;) {
            const uint64_t budget =
                plan.smallest_budget_bytes + 50000 + random_below(plan.resident_weight_bytes / 2);
            assert_ok(junco_engine_set_memory(r->engine, random_below(5) ? budget : 0, &failure));
            end += 1 + random_below(random_below(2) ? 2 : 40);
            check_up_to(r, end, 1 + random_below(30));
        }
        const uint64_t least = squeeze(r);
        assert_refused(junco_engine_set_memory(r->engine, least - 1, &failure), JUNCO_ERR_MEMORY,
                       "the smallest that would do");
        assert_ok(junco_engine_set_memory(r->engine, JUNCO_MEMORY_UNLIMITED, &failure));
        assert_int_equal(weights_of(r).streamed_bytes, 0);
        check_to_the_end(r);
        close_rig(r);
    }
}

/* Leaves room for a long span and some weights, but not all. */
static void make_it_stream(rig *r)
{
    assert_ok(reopen(r, 0));
    check_up_to(r, 10, 1);
    check_up_to(r, 11, 1);
    (void)squeeze(r);
}

TEST(a_prompt_reads_each_streamed_byte_once_whatever_its_chunks)
{
    rig *r = open_rig("gemma4");
    r->settings.chunk_tokens = 4;
    junco_plan plan;
    assert_ok(plan_for(r, 1 << 30, &plan));
    assert_ok(reopen(r, 0));
    assert_ok(
        junco_engine_set_memory(r->engine, squeeze(r) + plan.resident_weight_bytes / 2, &failure));
    check_up_to(r, 40, 1);
    assert_in_range(weights_of(r).read_bytes, plan.resident_weight_bytes / 2,
                    plan.resident_weight_bytes * 5 / 4);
    close_rig(r);
}

TEST(a_short_read_is_an_error_that_loses_nothing)
{
    for (size_t i = 0; i < JN_COUNT(FAMILIES); i++) {
        rig *r = open_rig(FAMILIES[i]);
        make_it_stream(r);
        const uint64_t least = weights_of(r).budget_bytes;
        for (uint64_t more = 0; feed(r, 12, 1, compare, NULL) != JUNCO_OK; more += 4096) {
            assert_ok(junco_engine_set_memory(r->engine, least + more, &failure)); /* a backup */
        }
        (void)squeeze(r);
        assert_int_equal(ftruncate(r->fd, (off_t)(OFFSET + r->writer.file.count - 40000)), 0);
        assert_refused(feed(r, 13, 1, compare, &failure), JUNCO_ERR_IO, "has become shorter");
        assert_int_equal(count_cached(r), 12);
        write_file(r);
        check_up_to(r, 13, 1);
        close_rig(r);
    }
}

typedef struct background {
    rig *r;
    size_t end;
    junco_status status;
} background;

static void *feed_behind(void *argument)
{
    background *b = argument;
    b->status = feed(b->r, b->end, 1, compare, NULL);
    return NULL;
}

TEST(a_span_that_is_cancelled_half_way_leaves_the_state_as_it_was)
{
    rig *r = open_rig("gemma4");
    junco_plan plan;
    assert_ok(plan_for(r, 1 << 30, &plan));
    r->settings.chunk_tokens = 4;
    r->options.max_read_bytes_per_s = plan.resident_weight_bytes; /* a pass takes a second */
    assert_ok(reopen(r, 0));
    check_up_to(r, 250, 1);
    check_up_to(r, 251, 1);
    assert_ok(
        junco_engine_set_memory(r->engine, squeeze(r) + plan.resident_weight_bytes / 2, &failure));
    background b = {r, 280, JUNCO_OK};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, feed_behind, &b), 0);
    while (weights_of(r).read_bytes < plan.resident_weight_bytes / 4) {
        jn_clock_sleep(1e-3);
    }
    junco_conversation_cancel(r->conversation);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(count_cached(r), b.status == JUNCO_OK ? 280 : 251);
    assert_true(b.status == JUNCO_OK || b.status == JUNCO_ERR_CANCELLED);
    assert_ok(junco_engine_set_memory(r->engine, 0, &failure));
    check_to_the_end(r);
    close_rig(r);
}

TEST(conversations_on_two_threads_share_a_budget_that_keeps_changing)
{
    rig *r = open_rig("gemma4");
    rig *other = allocated(1, sizeof *other);
    junco_plan plan;
    r->settings.chunk_tokens = 8;
    assert_ok(plan_for(r, 1 << 30, &plan));
    assert_ok(reopen(r, 0));
    *other = *r;
    assert_ok(junco_conversation_create(&other->conversation, r->engine, &r->settings, &failure));
    const uint64_t low = plan.smallest_budget_bytes + plan.cache_bytes + 300000;
    background work[] = {{r, 100, JUNCO_OK}, {other, 100, JUNCO_OK}};
    pthread_t threads[2];
    assert_ok(junco_engine_set_memory(r->engine, low, &failure));
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, feed_behind, &work[i]), 0);
    }
    for (size_t i = 0; i < 30; i++) {
        (void)junco_engine_set_memory(r->engine, low + random_below(plan.resident_weight_bytes),
                                      NULL);
    }
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_ok(work[i].status);
        assert_int_equal(work[i].r->n_wrong, 0);
    }
    junco_conversation_close(other->conversation);
    free(other);
    close_rig(r);
}

TEST(available_memory_is_the_least_of_the_system_and_every_cgroup_above)
{
    char root[] = "available-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_int_equal(jn_memory_available(root), UINT64_MAX);
    assert_true(folder_write(root, "proc/meminfo",
                             "MemTotal: 9000 kB\nMemFree: 1 kB\nMemAvailable:    5000 kB\n"));
    assert_true(folder_write(root, "proc/self/cgroup", "4:memory:/a/b\n1:cpu:/x\n0::/c/d\n"));
    assert_true(folder_write(root, "sys/fs/cgroup/c/d/memory.max", "max\n"));
    assert_true(folder_write(root, "sys/fs/cgroup/memory/a/b/memory.limit_in_bytes",
                             "9223372036854771712\n"));
    assert_int_equal(jn_memory_available(root), 5000 * 1024);
    assert_true(folder_write(root, "sys/fs/cgroup/c/memory.high", "4000000\n"));
    assert_true(folder_write(root, "sys/fs/cgroup/c/memory.stat",
                             "anon_thp 7\nanon 500000\nfile 3000000\n"));
    assert_int_equal(jn_memory_available(root), 3500000);
    assert_true(folder_write(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "2000000\n"));
    assert_int_equal(jn_memory_available(root), 2000000);
    assert_true(folder_remove(root));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_smallest_budget_runs_with_the_same_bits_and_one_byte_less_is_refused),
        cmocka_unit_test(preloading_ends_at_one_and_touches_nothing_that_is_streamed),
        cmocka_unit_test(the_default_context_shrinks_to_fit),
        cmocka_unit_test(a_plan_adds_up_and_its_estimates_follow_the_limits),
        cmocka_unit_test(the_budget_may_change_at_any_point),
        cmocka_unit_test(a_prompt_reads_each_streamed_byte_once_whatever_its_chunks),
        cmocka_unit_test(a_short_read_is_an_error_that_loses_nothing),
        cmocka_unit_test(a_span_that_is_cancelled_half_way_leaves_the_state_as_it_was),
        cmocka_unit_test(conversations_on_two_threads_share_a_budget_that_keeps_changing),
        cmocka_unit_test(available_memory_is_the_least_of_the_system_and_every_cgroup_above),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
