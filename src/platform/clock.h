#ifndef JN_PLATFORM_CLOCK_H
#define JN_PLATFORM_CLOCK_H

#include <stddef.h>

/* Seconds since some fixed moment; never goes back. */
double jn_clock_seconds(void);

/* Sleeps for at least `seconds`, signals or not, or for a day if that is less. It returns at once
 * unless they are positive. */
void jn_clock_sleep(double seconds);

/* Writes the local time as strftime() does, and returns its length, or 0 if it does not fit. */
size_t jn_clock_format(char *out, size_t capacity, const char *format);

#endif
