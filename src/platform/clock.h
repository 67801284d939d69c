#ifndef JN_PLATFORM_CLOCK_H
#define JN_PLATFORM_CLOCK_H

/* Seconds since some fixed moment; never goes back. */
double jn_clock_seconds(void);

#endif
