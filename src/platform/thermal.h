/* How near the device is to throttling, from Android's thermal service or else from sysfs. */
#ifndef JN_PLATFORM_THERMAL_H
#define JN_PLATFORM_THERMAL_H

typedef struct jn_thermal jn_thermal;

/* Opens nothing yet. `sys`, normally "/sys", must outlive it. NULL if memory runs out. */
jn_thermal *jn_thermal_create(const char *sys);
void jn_thermal_destroy(jn_thermal *thermal);

/* The headroom and its source, as junco_heat has them. One caller at a time, and at most once a
 * second: Android answers faster callers with NaN. */
double jn_thermal_read(jn_thermal *thermal, const char **source);

#endif
