/* A GPU as a device, through Vulkan 1.1 compute. The loader is opened at run time. */
#ifndef JN_BACKENDS_VULKAN_VULKAN_H
#define JN_BACKENDS_VULKAN_VULKAN_H

#include "backends/device.h"

/* Opens the best device, a real GPU before a software driver, and compiles nothing yet. Without a
 * loader, a recent enough driver or shaders in this build, it fails with JUNCO_ERR_UNSUPPORTED and
 * the remedy. On failure *out is NULL. */
junco_status jn_vulkan_open(jn_device **out, const jn_device_options *options, junco_error *error);

/* One line on what an open device offers, and how memory and weights reach it. */
void jn_vulkan_describe(const jn_device *device, char *out, size_t size);

/* Changes when the loader, the driver or the GPU does. It loads none of them. */
uint64_t jn_vulkan_fingerprint(const jn_device_options *options);

#endif
