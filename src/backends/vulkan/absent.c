/* Stands in for the back end in a build that could not compile it. */
#include "backends/vulkan/vulkan.h"

#include "base/error.h"

#include <stdio.h>

junco_status jn_vulkan_open(jn_device **out, const jn_device_options *options, junco_error *error)
{
    (void)options;
    *out = NULL;
    return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                   "this build of junco has no Vulkan; install glslc and Vulkan's headers (Debian: "
                   "glslc and libvulkan-dev), and build it again");
}

void jn_vulkan_describe(const jn_device *device, char *out, size_t size)
{
    (void)device;
    snprintf(out, size, "not in this build");
}

/* A verdict on this build must not hold for one that has Vulkan. */
uint64_t jn_vulkan_fingerprint(const jn_device_options *options)
{
    (void)options;
    return 0;
}
