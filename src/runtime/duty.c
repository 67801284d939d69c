/* The duty falls in a straight line across a band of headroom just under the limit, and the device
 * comes to rest at the point of the band where it sheds the heat that it makes. That takes no model
 * of the device, and there is no integral to wind up while an app is idle or a sensor is stuck. */
#include "runtime/duty.h"

#include <math.h>

static const double BAND_START = 0.85;
static const double BAND_END = 0.97;

/* Readings are held to this range, so that one wild reading cannot move the duty far, and the
 * average of a device that was cold has not far to climb. */
static const double MIN_HEADROOM = 0.7;
static const double MAX_HEADROOM = 1.2;

/* The duty follows a blend of the latest reading and an average. The latest alone would make a
 * sensor on the die, which answers in seconds, swing from end to end; the average alone is late. */
static const double LATEST_WEIGHT = 0.2;
static const double AVERAGE_SECONDS = 20;

/* After so long without a reading, the device is left to its own governor. */
static const double STALE_SECONDS = 30;

/* Workers spin through the start of a rest, so shorter ones are saved up. */
static const double MIN_REST_SECONDS = 0.005;

void jn_duty_observe(jn_duty *duty, double now, double headroom)
{
    const double age = now - duty->read_at;
    if (age > STALE_SECONDS) {
        duty->has_reading = false;
    }
    if (!isnan(headroom)) {
        const double kept = duty->has_reading ? exp(-age / AVERAGE_SECONDS) : 0;
        duty->latest = fmin(fmax(headroom, MIN_HEADROOM), MAX_HEADROOM);
        duty->average = kept * duty->average + (1 - kept) * duty->latest;
        duty->read_at = now;
        duty->has_reading = true;
    }
}

double jn_duty_share(const jn_duty *duty)
{
    const double headroom = LATEST_WEIGHT * duty->latest + (1 - LATEST_WEIGHT) * duty->average;
    if (!duty->has_reading || headroom <= BAND_START) {
        return 1;
    }
    const double depth = (headroom - BAND_START) / (BAND_END - BAND_START);
    return fmax(1 - depth * (1 - JN_MIN_DUTY), JN_MIN_DUTY);
}

void jn_duty_worked(jn_duty *duty, double now, double seconds)
{
    const double share = jn_duty_share(duty);
    const double unpaid = fmax(duty->resume_at - (now - seconds), 0);
    const double owed = share < 1 ? unpaid + seconds * (1 / share - 1) : 0;
    duty->resume_at = now + fmin(owed, JN_MAX_REST_SECONDS);
}

double jn_duty_rest_seconds(const jn_duty *duty, double now)
{
    const double owed = fmin(duty->resume_at - now, JN_MAX_REST_SECONDS);
    return owed < MIN_REST_SECONDS ? 0 : owed;
}

static double blend(double average, double seconds)
{
    return average > 0 ? 0.9 * average + 0.1 * seconds : seconds;
}

double jn_duty_as_token(jn_duty *duty, double seconds, size_t n_drafts)
{
    if (n_drafts == 0 || seconds <= 0 || duty->token_seconds <= 0) {
        return seconds;
    }
    double *usual = &duty->drafted_seconds[n_drafts - 1];
    const double ratio = *usual > 0 ? seconds / *usual : 1;
    *usual = blend(*usual, seconds);
    return duty->token_seconds * ratio;
}

/* At full duty the target is shorter than tokens have been, which keeps the clocks up. As the duty
 * falls the target takes in the rest too, since slower clocks do the same work for less heat. */
double jn_duty_token_target(jn_duty *duty, double seconds)
{
    duty->token_seconds = blend(duty->token_seconds, seconds);
    return 0.8 * duty->token_seconds / jn_duty_share(duty);
}
