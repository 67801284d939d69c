/* Headroom from made-up thermal zones, on a system that is not Android. */
#include "support/between.h"

#include "platform/hints.h"
#include "platform/thermal.h"
#include "support/folder.h"

#include <math.h>
#include <stdio.h>

static char root[32];
static jn_thermal *thermal;

static int set_up(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "/tmp/junco-zones-XXXXXX");
    thermal = jn_thermal_create(root);
    return !thermal || !mkdtemp(root);
}

static int tear_down(void **state)
{
    (void)state;
    jn_thermal_destroy(thermal);
    return !folder_remove(root);
}

static void put(int zone, const char *name, const char *text)
{
    char path[128];
    char line[64];
    snprintf(path, sizeof path, "class/thermal/thermal_zone%d/%s", zone, name);
    snprintf(line, sizeof line, "%s\n", text);
    assert_true(folder_write(root, path, line));
}

static void put_trip(int zone, int trip, const char *type, const char *millidegrees)
{
    char name[32];
    snprintf(name, sizeof name, "trip_point_%d_type", trip);
    put(zone, name, type);
    snprintf(name, sizeof name, "trip_point_%d_temp", trip);
    put(zone, name, millidegrees);
}

static double read_from(const char *expected_source)
{
    const char *source = NULL;
    const double headroom = jn_thermal_read(thermal, &source);
    assert_string_equal(source, expected_source);
    return headroom;
}

TEST(the_zone_nearest_its_own_limit_counts)
{
    put_trip(0, 0, "critical", "110000");
    put_trip(0, 1, "active", "50000");
    put_trip(0, 2, "passive", "90000");
    put_trip(0, 3, "passive", "95000");
    put_trip(2, 0, "passive", "45000");
    put_trip(11, 0, "critical", "100000");
    put_trip(12, 0, "hot", "80000");
    put(0, "mode", "enabled");
    put(0, "temp", "30000");
    assert_about(read_from("sysfs"), 0);
    put(0, "temp", "75000");
    assert_about(read_from("sysfs"), 0.5);
    put(2, "temp", "39000");
    assert_about(read_from("sysfs"), 0.8);
    put(11, "temp", "87000");
    assert_about(read_from("sysfs"), 0.9);
    put(12, "temp", "73000");
    assert_about(read_from("sysfs"), 1.1);
}

TEST(nonsense_is_no_source)
{
    static const char *const zones[][3] = {
        {"passive", "0", "50000"},          {"passive", "-274000", "50000"},
        {"passive", "2147483647", "50000"}, {"passive", "soon", "50000"},
        {"active", "60000", "50000"},       {"passive", "90000", "-40000"},
        {"passive", "90000", "0"},          {"passive", "90000", "255000"},
        {"passive", "90000", ""},           {"critical", "100000", "127000"},
    };
    for (int i = 0; i < 10; i++) {
        put_trip(i, 0, zones[i][0], zones[i][1]);
        put(i, "temp", zones[i][2]);
    }
    put(10, "temp", "50000");
    put_trip(11, 0, "passive", "90000");
    put(11, "temp", "80000");
    put(11, "mode", "disabled");
    assert_true(isnan(read_from("")));
    put(6, "temp", "75000");
    assert_about(read_from("sysfs"), 0.5);
    put(6, "temp", "");
    assert_true(isnan(read_from("sysfs")));
}

TEST(a_bare_system_has_no_headroom_and_no_hints)
{
    assert_true(isnan(read_from("")));
    jn_hints hints = {0};
    jn_hints_report(&hints, (const int32_t[]){1}, 1, 0.05, 0.05);
    assert_true(hints.is_refused);
    jn_hints_close(&hints);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_zone_nearest_its_own_limit_counts, set_up, tear_down),
        cmocka_unit_test_setup_teardown(nonsense_is_no_source, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_bare_system_has_no_headroom_and_no_hints, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
