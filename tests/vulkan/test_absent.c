/* A build that has no Vulkan. */
#include "backends/vulkan/vulkan.h"
#include "support/unit.h"

TEST(opening_says_what_to_install)
{
    jn_device *device = &(jn_device){0};
    assert_refused(jn_vulkan_open(&device, &(jn_device_options){0}, &failure),
                   JUNCO_ERR_UNSUPPORTED, "install glslc");
    assert_null(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(opening_says_what_to_install)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
