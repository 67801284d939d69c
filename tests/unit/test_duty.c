/* The policy of sustained mode, on simulated devices and in simulated time. */
#include "support/between.h"

#include "base/array.h"
#include "runtime/duty.h"
#include "support/random.h"

#include <math.h>

/* One heat capacity behind one resistance. At its limit a governor cuts the speed to 0.4 and the
 * power to 0.25, until it has cooled by 3 degrees. */
typedef struct device {
    double ambient_celsius;
    double limit_celsius;
    double rise_celsius; /* over ambient, at which full power would level off */
    double time_constant_seconds;
    double lag_seconds; /* of the sensor */
    double noise_celsius;
} device;

static const device phones[] = {
    {18, 45, 35, 450, 10, 0.1}, {22, 45, 27, 300, 5, 0.3},   {25, 45, 32, 600, 20, 0.3},
    {30, 45, 35, 900, 30, 0.2}, {35, 45, 30, 1500, 15, 0.5},
};

typedef struct run {
    const device *device;
    bool is_paced;
    double piece_seconds; /* of work at full speed */
    double lost_share;    /* of the readings */
    bool is_coarse;       /* the sensor tells only Android's thermal status */

    jn_duty duty;
    double now;
    double poll_at;
    double celsius;
    double sensor_celsius;
    bool is_throttled;
} run;

typedef struct outcome {
    double speed;        /* as a share of full speed */
    double throttled_at; /* the first time, or infinity */
    double rested_at;    /* likewise */
    double min_duty;
    double max_duty;
} outcome;

static run start(const device *d, bool is_paced)
{
    random_seed(1);
    return (run){.device = d,
                 .is_paced = is_paced,
                 .piece_seconds = 0.07,
                 .celsius = d->ambient_celsius,
                 .sensor_celsius = d->ambient_celsius};
}

static double sustainable_speed(const device *d)
{
    return (d->limit_celsius - d->ambient_celsius) / d->rise_celsius;
}

static void pass_time(run *r, double seconds, double power)
{
    const device *d = r->device;
    const double level = d->ambient_celsius + power * d->rise_celsius;
    r->celsius = level + (r->celsius - level) * exp(-seconds / d->time_constant_seconds);
    r->sensor_celsius += (r->celsius - r->sensor_celsius) * (1 - exp(-seconds / d->lag_seconds));
    r->is_throttled = r->celsius >= d->limit_celsius - (r->is_throttled ? 3 : 0);
    r->now += seconds;
}

static double read_sensor(const run *r)
{
    const double celsius = r->sensor_celsius + r->device->noise_celsius * random_float();
    const double headroom = fmax(1 + (celsius - r->device->limit_celsius) / 30, 0);
    if ((double)random_below(100) < 100 * r->lost_share) {
        return NAN;
    }
    if (r->is_coarse) {
        return headroom < 0.8 ? 0.5 : headroom < 0.9 ? 0.9 : headroom < 1 ? 0.95 : 1;
    }
    return headroom;
}

/* Works for that long, as the pacer would have it. */
static outcome work(run *r, double minutes)
{
    outcome o = {.throttled_at = INFINITY, .rested_at = INFINITY, .min_duty = 1};
    const double begin = r->now;
    while (r->now < begin + 60 * minutes) {
        const double rest = r->is_paced ? jn_duty_rest_seconds(&r->duty, r->now) : 0;
        o.rested_at = rest > 0 ? fmin(o.rested_at, r->now) : o.rested_at;
        pass_time(r, rest, 0);
        const double seconds = r->piece_seconds / (r->is_throttled ? 0.4 : 1);
        pass_time(r, seconds, r->is_throttled ? 0.25 : 1);
        o.throttled_at = r->is_throttled ? fmin(o.throttled_at, r->now) : o.throttled_at;
        if (r->now >= r->poll_at) {
            jn_duty_observe(&r->duty, r->now, read_sensor(r));
            r->poll_at = r->now + 1;
        }
        jn_duty_worked(&r->duty, r->now, seconds);
        o.speed += r->piece_seconds;
        o.min_duty = fmin(o.min_duty, jn_duty_share(&r->duty));
        o.max_duty = fmax(o.max_duty, jn_duty_share(&r->duty));
    }
    o.speed /= r->now - begin;
    return o;
}

/* Half an hour to settle and half an hour after it, in neither of which it may throttle. */
static outcome settle(run *r)
{
    const outcome first = work(r, 30);
    outcome second = work(r, 30);
    assert_true(isinf(first.throttled_at) && isinf(second.throttled_at));
    second.rested_at = first.rested_at;
    return second;
}

TEST(phones_that_throttle_in_8_to_12_minutes_run_evenly_when_paced)
{
    for (size_t i = 0; i < JN_COUNT(phones); i++) {
        run unpaced = start(&phones[i], false);
        const double throttled_at = work(&unpaced, 30).throttled_at;
        run paced = start(&phones[i], true);
        const outcome o = settle(&paced);
        print_message("%.0f C: unpaced throttles at %.1f min, then averages %.2f; paced rests from "
                      "%.1f min, at duty %.2f to %.2f and speed %.2f of a sustainable %.2f\n",
                      phones[i].ambient_celsius, throttled_at / 60, work(&unpaced, 30).speed,
                      o.rested_at / 60, o.min_duty, o.max_duty, o.speed,
                      sustainable_speed(&phones[i]));
        assert_between(throttled_at / 60, 8, 12);
        assert_between(o.rested_at / 60, 4, throttled_at / 60);
        assert_between(o.speed / sustainable_speed(&phones[i]), 0.83, 1);
        assert_between(o.max_duty - o.min_duty, 0, 0.12);
    }
}

TEST(long_chunks_lost_readings_and_a_coarse_sensor_do_not_throttle)
{
    for (size_t i = 0; i < JN_COUNT(phones); i++) {
        const double sustainable = sustainable_speed(&phones[i]);
        run r = start(&phones[i], true);
        r.piece_seconds = 1;
        assert_between(settle(&r).speed / sustainable, 0.83, 1);
        r = start(&phones[i], true);
        r.piece_seconds = 0.001;
        r.lost_share = 0.5;
        assert_between(settle(&r).speed / sustainable, 0.83, 1);
        r = start(&phones[i], true);
        r.is_coarse = true;
        assert_between(settle(&r).speed / sustainable, 0.65, 1);
    }
}

TEST(a_sensor_on_the_die_settles_too)
{
    static const device laptop = {50, 95, 60, 4, 0.5, 0.5};
    run r = start(&laptop, true);
    work(&r, 2);
    const outcome o = work(&r, 10);
    assert_true(isinf(o.throttled_at));
    assert_between(o.speed / sustainable_speed(&laptop), 0.83, 1);
    assert_between(o.max_duty - o.min_duty, 0, 0.12);
}

TEST(a_cool_device_and_short_bursts_are_never_slowed)
{
    static const device cooled = {20, 45, 19, 300, 10, 0.3};
    run r = start(&cooled, true);
    assert_true(isinf(work(&r, 60).rested_at));
    r = start(&phones[2], true);
    settle(&r);
    for (int burst = 0; burst < 20; burst++) {
        pass_time(&r, 240, 0);
        assert_true(isinf(work(&r, 1).rested_at));
    }
}

TEST(it_follows_a_change_of_surroundings)
{
    device phone = phones[2];
    run r = start(&phone, true);
    settle(&r);
    phone.ambient_celsius += 12;
    assert_between(settle(&r).speed / sustainable_speed(&phone), 0.83, 1);
    phone.ambient_celsius = 0;
    assert_about(settle(&r).speed, 1);
}

TEST(idle_time_is_rest_and_a_skipped_rest_is_still_owed)
{
    jn_duty duty = {0};
    jn_duty_observe(&duty, 100, 0.95);
    assert_about(jn_duty_share(&duty), 0.25);
    jn_duty_worked(&duty, 100, 0.1);
    assert_about(jn_duty_rest_seconds(&duty, 100), 0.3);
    assert_about(jn_duty_rest_seconds(&duty, 100.2), 0.1);
    jn_duty_worked(&duty, 100.3, 0.1);
    assert_about(jn_duty_rest_seconds(&duty, 100.3), 0.4);
    assert_about(jn_duty_rest_seconds(&duty, 101), 0);
    jn_duty_worked(&duty, 110, 0.1); /* but rest cannot be saved up */
    assert_about(jn_duty_rest_seconds(&duty, 110), 0.3);
}

TEST(it_never_stalls)
{
    jn_duty duty = {0};
    for (int now = 0; now < 100; now++) {
        jn_duty_observe(&duty, now, now % 2 ? 1e30 : INFINITY);
        jn_duty_worked(&duty, now, 1);
        assert_about(jn_duty_share(&duty), JN_MIN_DUTY);
        assert_about(jn_duty_rest_seconds(&duty, now), JN_MAX_REST_SECONDS);
    }
    assert_about(jn_duty_rest_seconds(&duty, 99 + JN_MAX_REST_SECONDS), 0);
}

TEST(a_spike_is_ignored_a_jump_is_followed_and_a_dead_sensor_is_forgotten)
{
    jn_duty duty = {0};
    for (int now = 0; now < 100; now++) {
        jn_duty_observe(&duty, now, now < 10 ? NAN : now == 50 ? 40 : 0.3);
        assert_about(jn_duty_share(&duty), 1);
    }
    for (int now = 100; now <= 130; now++) {
        jn_duty_observe(&duty, now, 1.05);
    }
    for (int now = 131; now < 200; now++) {
        jn_duty_observe(&duty, now, NAN);
        assert_about(jn_duty_share(&duty), now <= 160 ? JN_MIN_DUTY : 1);
    }
}

TEST(the_target_for_a_token_follows_its_time_and_the_duty)
{
    jn_duty duty = {0};
    assert_about(jn_duty_token_target(&duty, 0.05), 0.04);
    assert_between(jn_duty_token_target(&duty, 0.1), 0.041, 0.05);
    for (int i = 0; i < 200; i++) {
        jn_duty_token_target(&duty, 0.1);
    }
    jn_duty_observe(&duty, 0, 0.95);
    assert_about(jn_duty_token_target(&duty, 0.1), 0.32);
}

TEST(a_pass_with_drafts_is_late_only_beside_others_of_its_size)
{
    jn_duty duty = {0};
    assert_about(jn_duty_as_token(&duty, 0.05, 0), 0.05);
    (void)jn_duty_token_target(&duty, 0.05);
    for (size_t i = 0; i < 50; i++) {
        const size_t n_drafts = i % (JUNCO_MAX_DRAFT_TOKENS + 1);
        const double seconds = jn_duty_as_token(&duty, 0.05 + 0.01 * (double)n_drafts, n_drafts);
        assert_about(seconds, 0.05);
        assert_about(jn_duty_token_target(&duty, seconds), 0.04);
    }
    assert_about(jn_duty_as_token(&duty, 2 * 0.08, 3), 0.1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(phones_that_throttle_in_8_to_12_minutes_run_evenly_when_paced),
        cmocka_unit_test(long_chunks_lost_readings_and_a_coarse_sensor_do_not_throttle),
        cmocka_unit_test(a_sensor_on_the_die_settles_too),
        cmocka_unit_test(a_cool_device_and_short_bursts_are_never_slowed),
        cmocka_unit_test(it_follows_a_change_of_surroundings),
        cmocka_unit_test(idle_time_is_rest_and_a_skipped_rest_is_still_owed),
        cmocka_unit_test(it_never_stalls),
        cmocka_unit_test(a_spike_is_ignored_a_jump_is_followed_and_a_dead_sensor_is_forgotten),
        cmocka_unit_test(the_target_for_a_token_follows_its_time_and_the_duty),
        cmocka_unit_test(a_pass_with_drafts_is_late_only_beside_others_of_its_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
