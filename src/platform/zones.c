#include "platform/zones.h"

#include "platform/sysfs.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Android's headroom goes from 0 to 1 over this many degrees. */
static const double SCALE_CELSIUS = 30;
/* Drivers mark an unused trip point with 0, -274 or some huge number. */
static const double MIN_TRIP_CELSIUS = 35;
static const double MAX_CELSIUS = 150;
/* Firmware throttles unseen before a hot or a critical trip point; this is a guess at how early. */
static const double MARGIN_CELSIUS = 10;

enum { FOLDER_BYTES = 400, MAX_ZONE_NUMBER = 255, MAX_TRIPS = 32 };

static void name_folder(char folder[FOLDER_BYTES], const char *sys, size_t number)
{
    snprintf(folder, FOLDER_BYTES, "%s/class/thermal/thermal_zone%zu", sys, number);
}

/* NaN unless it lies strictly between the bounds. A negative number is read as a huge one. */
static double read_celsius(const char *folder, const char *name, double low, double high)
{
    unsigned long long numbers[2];
    jn_sysfs_numbers(folder, name, numbers);
    const double celsius = (double)numbers[0] / 1000;
    return celsius > low && celsius < high ? celsius : NAN;
}

/* Lowers the zone's limits to its trip points. An "active" one only starts a fan. */
static void read_trips(jn_zone *zone, const char *folder)
{
    for (int i = 0; i < MAX_TRIPS; i++) {
        char name[32];
        char type[JN_SYSFS_LINE_BYTES];
        snprintf(name, sizeof name, "trip_point_%d_type", i);
        if (!jn_sysfs_line(folder, name, type)) {
            return;
        }
        snprintf(name, sizeof name, "trip_point_%d_temp", i);
        const double celsius = read_celsius(folder, name, MIN_TRIP_CELSIUS, MAX_CELSIUS);
        const bool is_critical = strcmp(type, "critical") == 0;
        if (is_critical) {
            zone->shutdown_celsius = fmin(zone->shutdown_celsius, celsius);
        }
        if (is_critical || strcmp(type, "hot") == 0) {
            zone->throttle_celsius = fmin(zone->throttle_celsius, celsius - MARGIN_CELSIUS);
        } else if (strcmp(type, "passive") == 0) {
            zone->throttle_celsius = fmin(zone->throttle_celsius, celsius);
        }
    }
}

void jn_zones_find(jn_zones *zones, const char *sys)
{
    zones->sys = sys;
    zones->count = 0;
    for (size_t number = 0; number <= MAX_ZONE_NUMBER && zones->count < JN_MAX_ZONES; number++) {
        char folder[FOLDER_BYTES];
        char mode[JN_SYSFS_LINE_BYTES];
        jn_zone zone = {number, NAN, MAX_CELSIUS};
        name_folder(folder, sys, number);
        read_trips(&zone, folder);
        if (!isnan(zone.throttle_celsius) &&
            !(jn_sysfs_line(folder, "mode", mode) && strcmp(mode, "disabled") == 0)) {
            zones->items[zones->count++] = zone;
        }
    }
}

double jn_zones_headroom(const jn_zones *zones)
{
    double most = NAN;
    for (size_t i = 0; i < zones->count; i++) {
        const jn_zone *zone = &zones->items[i];
        char folder[FOLDER_BYTES];
        name_folder(folder, zones->sys, zone->number);
        const double celsius = read_celsius(folder, "temp", 0, zone->shutdown_celsius);
        most = fmax(most, 1 + (celsius - zone->throttle_celsius) / SCALE_CELSIUS);
    }
    return most < 0 ? 0 : most;
}
