#ifndef JN_PLATFORM_CLOCK_H
#define JN_PLATFORM_CLOCK_H

#include <stddef.h>

/* Seconds since some fixed moment; never goes back. */
double jn_clock_seconds(void);

/* Writes the local time as strftime() does, and returns its length, or 0 if it does not fit. */
size_t jn_clock_format(char *out, size_t capacity, const char *format);

#endif
