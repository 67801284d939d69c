#include "runtime/accelerators.h"

#include "backends/vulkan/vulkan.h"

const jn_accelerator_kind *jn_accelerator_kind_of(jn_device_id id)
{
    static const jn_accelerator_kind gpu = {jn_vulkan_open, jn_vulkan_fingerprint,
                                            jn_vulkan_describe};
    (void)id;
    return &gpu;
}
