#include "platform/clock.h"

#include <errno.h>
#include <math.h>
#include <time.h>

double jn_clock_seconds(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void jn_clock_sleep(double seconds)
{
    if (seconds > 0) {
        double whole = 0;
        const double part = modf(fmin(seconds, 24 * 60 * 60), &whole);
        struct timespec left = {.tv_sec = (time_t)whole, .tv_nsec = (long)(part * 1e9)};
        while (nanosleep(&left, &left) != 0 && errno == EINTR) {
        }
    }
}

size_t jn_clock_format(char *out, size_t capacity, const char *format)
{
    const time_t now = time(NULL);
    struct tm local;
    if (!localtime_r(&now, &local)) {
        return 0;
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* no format makes strftime() read more */
    return strftime(out, capacity, format, &local);
#pragma GCC diagnostic pop
}
