#include "platform/thermal.h"

#include "base/array.h"
#include "base/sizes.h"
#include "platform/library.h"
#include "platform/zones.h"

#include <math.h>
#include <stdlib.h>

enum {
    FORECAST_SECONDS = 5,
    /* The app's own calls for the headroom can cost us a reading, so a few NaNs prove nothing. */
    MAX_MISSES = 3,
};

struct jn_thermal {
    const char *sys;
    const char *source; /* NULL until the first reading */
    jn_zones zones;
    /* From the NDK's <android/thermal.h>: API level 30, and 31 for the headroom. */
    void *manager;
    void (*release)(void *manager);
    int (*get_status)(void *manager);
    float (*get_headroom)(void *manager, int forecast_seconds);
    int n_misses_left;
};

static bool open_android(jn_thermal *thermal)
{
    void *(*acquire)(void) = NULL;
    if (!jn_library_find(JN_LIBANDROID, "AThermal_acquireManager", &acquire) ||
        !jn_library_find(JN_LIBANDROID, "AThermal_releaseManager", &thermal->release) ||
        !jn_library_find(JN_LIBANDROID, "AThermal_getCurrentThermalStatus", &thermal->get_status)) {
        return false;
    }
    jn_library_find(JN_LIBANDROID, "AThermal_getThermalHeadroom", &thermal->get_headroom);
    thermal->manager = acquire();
    if (thermal->manager && thermal->get_status(thermal->manager) < 0) {
        thermal->release(thermal->manager);
        thermal->manager = NULL;
    }
    return thermal->manager != NULL;
}

static double read_android(jn_thermal *thermal)
{
    const double headroom =
        thermal->get_headroom ? thermal->get_headroom(thermal->manager, FORECAST_SECONDS) : NAN;
    if (isfinite(headroom) && headroom >= 0) {
        thermal->n_misses_left = MAX_MISSES;
        return headroom;
    }
    if (thermal->n_misses_left > 0) {
        thermal->n_misses_left--;
        return NAN;
    }
    /* None, light, moderate, severe, and anything worse. Android fixes only the value of severe. */
    static const double of_status[] = {0.5, 0.9, 0.95, 1, 1.2};
    const int status = thermal->get_status(thermal->manager);
    return status < 0 ? NAN : of_status[jn_min((size_t)status, JN_COUNT(of_status) - 1)];
}

static const char *open_source(jn_thermal *thermal)
{
    if (open_android(thermal)) {
        return "android";
    }
    jn_zones_find(&thermal->zones, thermal->sys);
    return "";
}

jn_thermal *jn_thermal_create(const char *sys)
{
    jn_thermal *thermal = calloc(1, sizeof *thermal);
    if (thermal) {
        thermal->sys = sys;
    }
    return thermal;
}

void jn_thermal_destroy(jn_thermal *thermal)
{
    if (thermal && thermal->manager) {
        thermal->release(thermal->manager);
    }
    free(thermal);
}

double jn_thermal_read(jn_thermal *thermal, const char **source)
{
    if (!thermal->source) {
        thermal->source = open_source(thermal);
    }
    const double headroom =
        thermal->manager ? read_android(thermal) : jn_zones_headroom(&thermal->zones);
    if (!thermal->manager && !isnan(headroom)) {
        thermal->source = "sysfs";
    }
    *source = thermal->source;
    return headroom;
}
