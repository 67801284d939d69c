/* Linux's thermal zones: each is a sensor, with the temperatures at which the kernel acts. */
#ifndef JN_PLATFORM_ZONES_H
#define JN_PLATFORM_ZONES_H

#include <stddef.h>

enum { JN_MAX_ZONES = 128 };

typedef struct jn_zone {
    size_t number;
    double throttle_celsius;
    double shutdown_celsius; /* a sensor that says more is broken, since the machine still runs */
} jn_zone;

typedef struct jn_zones {
    const char *sys;
    jn_zone items[JN_MAX_ZONES];
    size_t count;
} jn_zones;

/* Finds those with a believable trip point in the folder `sys`, which must outlive `zones`. */
void jn_zones_find(jn_zones *zones, const char *sys);

/* Of the zone nearest to throttling, on Android's scale; NaN if none has a believable reading. */
double jn_zones_headroom(const jn_zones *zones);

#endif
