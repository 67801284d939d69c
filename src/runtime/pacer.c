/* Joins the policy in duty.c to the clock, the sensors and the system's hints. */
#include "runtime/pacer.h"

#include "base/error.h"
#include "platform/clock.h"
#include "platform/hints.h"
#include "platform/thermal.h"
#include "platform/thread.h"
#include "runtime/duty.h"

#include <math.h>
#include <stdlib.h>

static const double POLL_SECONDS = 1;
static const double NAP_SECONDS = 0.02; /* how long a rest may take to notice a cancel */

struct jn_pacer {
    const jn_pool *pool;
    atomic_bool is_on; /* changes only under the lock */
    jn_lock *lock;     /* guards all below, and is never held during a rest */
    jn_thermal *thermal;
    jn_hints hints;
    jn_duty duty;
    const char *source;
    double headroom;
    double poll_at;
    double rest_seconds;
    double rest_counted_to; /* so that threads that rest together count once */
};

junco_status jn_pacer_create(jn_pacer **out, const jn_pool *pool, junco_error *error)
{
    *out = NULL;
    jn_pacer *pacer = calloc(1, sizeof *pacer);
    if (pacer) {
        pacer->pool = pool;
        pacer->lock = jn_lock_create();
        pacer->thermal = jn_thermal_create("/sys");
    }
    if (!pacer || !pacer->lock || !pacer->thermal) {
        jn_pacer_destroy(pacer);
        return jn_fail_memory(error, "sustained mode");
    }
    *out = pacer;
    return JUNCO_OK;
}

void jn_pacer_destroy(jn_pacer *pacer)
{
    if (pacer) {
        jn_hints_close(&pacer->hints);
        jn_thermal_destroy(pacer->thermal);
        jn_lock_destroy(pacer->lock);
        free(pacer);
    }
}

void jn_pacer_enable(jn_pacer *pacer, bool is_on)
{
    jn_lock_acquire(pacer->lock);
    atomic_store(&pacer->is_on, is_on);
    if (!is_on) {
        jn_hints_close(&pacer->hints);
    }
    jn_lock_release(pacer->lock);
}

static void poll_headroom(jn_pacer *pacer, double now)
{
    if (now >= pacer->poll_at) {
        pacer->headroom = jn_thermal_read(pacer->thermal, &pacer->source);
        pacer->poll_at = jn_clock_seconds() + POLL_SECONDS;
        jn_duty_observe(&pacer->duty, now, pacer->headroom);
    }
}

junco_heat jn_pacer_heat(jn_pacer *pacer)
{
    jn_lock_acquire(pacer->lock);
    poll_headroom(pacer, jn_clock_seconds());
    const junco_heat heat = {
        .source = pacer->source,
        .headroom = pacer->headroom,
        .duty = atomic_load(&pacer->is_on) ? jn_duty_share(&pacer->duty) : 1,
        .rest_seconds = pacer->rest_seconds,
    };
    jn_lock_release(pacer->lock);
    return heat;
}

static bool may_rest(const jn_pacer *pacer, const atomic_bool *cancel)
{
    return atomic_load(&pacer->is_on) && !(cancel && atomic_load(cancel));
}

void jn_pacer_rest(jn_pacer *pacer, const atomic_bool *cancel)
{
    if (!may_rest(pacer, cancel)) {
        return;
    }
    jn_lock_acquire(pacer->lock);
    const double start = jn_clock_seconds();
    double now = start;
    /* Another conversation's work can add to what is owed meanwhile, but not without end. */
    while (may_rest(pacer, cancel) && now < start + JN_MAX_REST_SECONDS) {
        const double owed = jn_duty_rest_seconds(&pacer->duty, now);
        if (owed <= 0) {
            break;
        }
        jn_lock_release(pacer->lock);
        jn_clock_sleep(fmin(owed, NAP_SECONDS));
        jn_lock_acquire(pacer->lock);
        now = jn_clock_seconds();
        pacer->rest_seconds += now - fmax(start, pacer->rest_counted_to);
        pacer->rest_counted_to = now;
    }
    jn_lock_release(pacer->lock);
}

static void report_token(jn_pacer *pacer, double seconds)
{
    int32_t ids[JUNCO_MAX_THREADS];
    jn_pool_thread_ids(pacer->pool, ids);
    jn_hints_report(&pacer->hints, ids, jn_pool_size(pacer->pool),
                    jn_duty_token_target(&pacer->duty, seconds), seconds);
}

void jn_pacer_worked(jn_pacer *pacer, double seconds, size_t n_decoded)
{
    if (!atomic_load(&pacer->is_on)) {
        return;
    }
    jn_lock_acquire(pacer->lock);
    const double now = jn_clock_seconds();
    poll_headroom(pacer, now);
    jn_duty_worked(&pacer->duty, now, seconds);
    if (n_decoded > 0 && atomic_load(&pacer->is_on)) {
        report_token(pacer, jn_duty_as_token(&pacer->duty, seconds, n_decoded - 1));
    }
    jn_lock_release(pacer->lock);
}
