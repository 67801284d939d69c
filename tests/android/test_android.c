/* The pacer and its Android paths. It is linked with a fake libandroid.so, for dlopen() to find. */
#include "support/between.h"

#include "android/fake_android.h"
#include "platform/clock.h"
#include "platform/thermal.h"
#include "platform/thread.h"
#include "runtime/duty.h"
#include "runtime/pacer.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { N_THREADS = 3, STATUS_ERROR = -1, STATUS_SEVERE = 3 };

static jn_pool *pool;
static jn_pacer *pacer;
static jn_thermal *thermal;
static atomic_bool cancel;

static int set_up(void **state)
{
    (void)state;
    fake = (fake_state){.headroom = 0.5F};
    cancel = false;
    thermal = jn_thermal_create("/dev/null");
    assert_ok(jn_pool_create(&pool, N_THREADS, &failure));
    assert_ok(jn_pacer_create(&pacer, pool, &failure));
    return !thermal;
}

static int tear_down(void **state)
{
    (void)state;
    jn_thermal_destroy(thermal);
    jn_pacer_destroy(pacer);
    jn_pool_destroy(pool);
    return fake.n_thermal_managers || fake.n_sessions || fake.n_misuses;
}

static void need_level(int level)
{
    if (FAKE_API_LEVEL < level) {
        skip();
    }
}

static void overheat(void)
{
    fake.headroom = 1;
    fake.status = STATUS_SEVERE;
}

static double read_from(const char *expected_source)
{
    const char *source = NULL;
    const double headroom = jn_thermal_read(thermal, &source);
    assert_string_equal(source, expected_source);
    return headroom;
}

TEST(the_status_stands_in_for_a_missing_headroom)
{
    static const double expected[] = {0.5, 0.9, 0.95, 1, 1.2, 1.2, 1.2};
    fake.headroom = NAN;
    for (fake.status = 0; fake.status < 7; fake.status++) {
        assert_about(read_from("android"), expected[fake.status]);
    }
    fake.status = STATUS_ERROR;
    assert_true(isnan(read_from("android")));
}

TEST(a_headroom_is_given_up_only_after_several_misses)
{
    need_level(31);
    fake.status = STATUS_SEVERE;
    fake.headroom = 0.75F;
    assert_about(read_from("android"), 0.75);
    fake.headroom = NAN;
    for (int i = 0; i < 3; i++) {
        assert_true(isnan(read_from("android")));
    }
    assert_about(read_from("android"), 1);
    fake.headroom = 0.25F;
    assert_about(read_from("android"), 0.25);
}

TEST(a_failing_service_is_no_source)
{
    fake.status = STATUS_ERROR;
    assert_true(isnan(read_from("")));
}

TEST(missing_managers_are_harmless)
{
    fake.has_no_managers = true;
    assert_true(isnan(read_from("")));
    jn_pacer_enable(pacer, true);
    jn_pacer_worked(pacer, 0.05, true);
    assert_int_equal(fake.n_create_calls, 0);
}

TEST(while_off_it_only_answers_questions)
{
    overheat();
    jn_pacer_worked(pacer, 10, true);
    jn_pacer_rest(pacer, NULL);
    assert_int_equal(fake.n_thermal_managers + fake.n_create_calls, 0);
    const junco_heat heat = jn_pacer_heat(pacer);
    assert_string_equal(heat.source, "android");
    assert_about(heat.headroom, 1);
    assert_about(heat.duty, 1);
    assert_about(heat.rest_seconds, 0);
}

TEST(a_cool_device_never_rests_and_is_polled_once_a_second)
{
    const double start = jn_clock_seconds();
    jn_pacer_enable(pacer, true);
    for (int i = 0; i < 1000; i++) {
        jn_pacer_worked(pacer, 10, true);
        jn_pacer_rest(pacer, NULL);
        assert_about(jn_pacer_heat(pacer).rest_seconds, 0);
    }
    assert_between(fake.n_headroom_calls, FAKE_API_LEVEL >= 31, 1 + jn_clock_seconds() - start);
    overheat();
    jn_clock_sleep(1);
    assert_about(jn_pacer_heat(pacer).headroom, 1);
}

static void rest(void *unused)
{
    (void)unused;
    jn_pacer_rest(pacer, &cancel);
}

/* Owes the longest rest, and returns once another thread has begun it. */
static jn_thread *begin_rest(void)
{
    const double before = jn_pacer_heat(pacer).rest_seconds;
    jn_pacer_worked(pacer, 100, false);
    jn_thread *thread = jn_thread_create(rest, NULL);
    for (int i = 0; i < 20000 && jn_pacer_heat(pacer).rest_seconds == before; i++) {
        jn_clock_sleep(0.001);
    }
    assert_true(jn_pacer_heat(pacer).rest_seconds > before);
    return thread;
}

TEST(a_hot_device_rests_until_it_is_cancelled_or_switched_off)
{
    overheat();
    jn_pacer_enable(pacer, true);
    assert_about(jn_pacer_heat(pacer).duty, JN_MIN_DUTY);
    jn_thread *thread = begin_rest();
    cancel = true;
    jn_thread_join(thread);
    cancel = false;
    thread = begin_rest();
    jn_pacer_enable(pacer, false);
    jn_thread_join(thread);
    assert_between(jn_pacer_heat(pacer).rest_seconds, 0, JN_MAX_REST_SECONDS);
}

static void decode(void *thread_id)
{
    *(int32_t *)thread_id = gettid();
    jn_pacer_worked(pacer, 0.05, true);
}

static int32_t decode_on_another_thread(void)
{
    int32_t id = 0;
    jn_thread_join(jn_thread_create(decode, &id));
    return id;
}

TEST(tokens_are_reported_for_the_threads_that_decode_them)
{
    need_level(33);
    jn_pacer_enable(pacer, true);
    jn_pacer_worked(pacer, 1, false);
    assert_int_equal(fake.n_create_calls, 0);
    jn_pacer_worked(pacer, 0.05, true);
    assert_int_equal(fake.n_threads, N_THREADS);
    assert_int_equal(fake.thread_ids[0], gettid());
    for (size_t i = 0; i < N_THREADS; i++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/self/task/%d", fake.thread_ids[i]);
        assert_int_equal(access(path, F_OK), 0);
        assert_int_not_equal(fake.thread_ids[i], fake.thread_ids[(i + 1) % N_THREADS]);
    }
    jn_pacer_worked(pacer, 0.06, true);
    assert_int_equal(fake.target_ns, 40000000);
    assert_int_equal(fake.actual_ns, 60000000);
    jn_pacer_worked(pacer, 0.5, true);
    assert_in_range(fake.target_ns, 50000000, 100000000);
    jn_pacer_worked(pacer, 0, true);
    assert_int_equal(fake.n_reports, 4);

    const int32_t other = decode_on_another_thread();
    assert_int_equal(fake.thread_ids[0], other);
    assert_int_equal(fake.n_create_calls, FAKE_API_LEVEL >= 34 ? 1 : 2);
    assert_int_equal(fake.n_sessions, 1);
    jn_pacer_enable(pacer, false);
    assert_int_equal(fake.n_sessions, 0);
}

TEST(a_refused_session_is_not_asked_for_again_and_failed_calls_are_made_good)
{
    need_level(33);
    fake.refuses_sessions = true;
    jn_pacer_enable(pacer, true);
    jn_pacer_worked(pacer, 0.05, true);
    jn_pacer_worked(pacer, 0.05, true);
    assert_int_equal(fake.n_create_calls, 1);

    fake.refuses_sessions = false;
    fake.fails_calls = true;
    jn_pacer_enable(pacer, false);
    jn_pacer_enable(pacer, true);
    jn_pacer_worked(pacer, 0.05, true);
    const int32_t other = decode_on_another_thread();
    assert_int_equal(fake.thread_ids[0], other);
    jn_pacer_worked(pacer, 0.05, true);
    jn_pacer_worked(pacer, 0.55, true);
    fake.fails_calls = false;
    jn_pacer_worked(pacer, 0.1, true);
    assert_int_equal(fake.target_ns, 80000000);
}

static void meddle(void *unused)
{
    (void)unused;
    for (size_t i = 0; !cancel; i++) {
        jn_pacer_enable(pacer, i % 4);
        jn_pacer_heat(pacer);
        jn_pacer_rest(pacer, &cancel);
        jn_thread_yield();
    }
}

TEST(any_thread_may_switch_and_ask_during_work)
{
    overheat();
    jn_thread *threads[] = {jn_thread_create(meddle, NULL), jn_thread_create(meddle, NULL)};
    for (int i = 0; i < 200; i++) {
        jn_pacer_rest(pacer, NULL);
        jn_pacer_worked(pacer, 2e-4, true);
        jn_thread_yield();
    }
    cancel = true;
    jn_thread_join(threads[0]);
    jn_thread_join(threads[1]);
    jn_pacer_enable(pacer, false);
    assert_int_equal(fake.n_sessions, 0);
}

#define WITH_FAKE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FAKE(the_status_stands_in_for_a_missing_headroom),
        WITH_FAKE(a_headroom_is_given_up_only_after_several_misses),
        WITH_FAKE(a_failing_service_is_no_source),
        WITH_FAKE(missing_managers_are_harmless),
        WITH_FAKE(while_off_it_only_answers_questions),
        WITH_FAKE(a_cool_device_never_rests_and_is_polled_once_a_second),
        WITH_FAKE(a_hot_device_rests_until_it_is_cancelled_or_switched_off),
        WITH_FAKE(tokens_are_reported_for_the_threads_that_decode_them),
        WITH_FAKE(a_refused_session_is_not_asked_for_again_and_failed_calls_are_made_good),
        WITH_FAKE(any_thread_may_switch_and_ask_during_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
