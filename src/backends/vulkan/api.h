/* The part of Vulkan that junco calls, as pointers that are found at run time. */
#ifndef JN_BACKENDS_VULKAN_API_H
#define JN_BACKENDS_VULKAN_API_H

#include "backends/device.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <vulkan/vulkan_android.h> /* needs no header of Android's */

/* clang-format off */
#define JN_VK_LOADER_FUNCTIONS(X) \
    X(CreateInstance) X(EnumerateInstanceExtensionProperties) X(EnumerateInstanceVersion)

#define JN_VK_INSTANCE_FUNCTIONS(X) \
    X(DestroyInstance) X(CreateDevice) X(EnumerateDeviceExtensionProperties) \
    X(EnumeratePhysicalDevices) X(GetDeviceProcAddr) X(GetPhysicalDeviceExternalBufferProperties) \
    X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties) \
    X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) \
    X(GetPhysicalDeviceQueueFamilyProperties)

#define JN_VK_DEVICE_FUNCTIONS(X) \
    X(DestroyDevice) X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory) \
    X(BeginCommandBuffer) X(BindBufferMemory) X(CmdBindDescriptorSets) X(CmdBindPipeline) \
    X(CmdCopyBuffer) X(CmdDispatch) X(CmdPipelineBarrier) X(CmdPushConstants) \
    X(CmdResetQueryPool) X(CmdWriteTimestamp) X(CreateBuffer) X(CreateCommandPool) \
    X(CreateComputePipelines) X(CreateDescriptorPool) X(CreateDescriptorSetLayout) X(CreateFence) \
    X(CreatePipelineCache) X(CreatePipelineLayout) X(CreateQueryPool) X(CreateShaderModule) \
    X(DestroyBuffer) X(DestroyCommandPool) X(DestroyDescriptorPool) X(DestroyDescriptorSetLayout) \
    X(DestroyFence) X(DestroyPipeline) X(DestroyPipelineCache) X(DestroyPipelineLayout) \
    X(DestroyQueryPool) X(DestroyShaderModule) X(EndCommandBuffer) X(FreeMemory) \
    X(GetBufferMemoryRequirements) X(GetDeviceQueue) X(GetPipelineCacheData) \
    X(GetQueryPoolResults) X(MapMemory) X(QueueSubmit) X(ResetCommandPool) X(ResetDescriptorPool) \
    X(ResetFences) X(UpdateDescriptorSets) X(WaitForFences)

/* Each of these is NULL unless its extension is in use. */
#define JN_VK_OPTIONAL_FUNCTIONS(X) \
    X(CmdBeginDebugUtilsLabelEXT) X(CmdEndDebugUtilsLabelEXT) \
    X(GetAndroidHardwareBufferPropertiesANDROID) X(GetMemoryHostPointerPropertiesEXT)
/* clang-format on */

#define JN_VK_POINTER(name) PFN_vk##name name;

typedef struct jn_vk_api {
    JN_VK_POINTER(GetInstanceProcAddr)
    JN_VK_LOADER_FUNCTIONS(JN_VK_POINTER)
    JN_VK_INSTANCE_FUNCTIONS(JN_VK_POINTER)
    JN_VK_DEVICE_FUNCTIONS(JN_VK_POINTER)
    JN_VK_OPTIONAL_FUNCTIONS(JN_VK_POINTER)
} jn_vk_api;

/* Each fills in its list. The first opens the loader. */
junco_status jn_vk_find_loader(jn_vk_api *api, const jn_device_options *options,
                               junco_error *error);
junco_status jn_vk_find_instance_functions(jn_vk_api *api, VkInstance instance, junco_error *error);
junco_status jn_vk_find_device_functions(jn_vk_api *api, VkDevice device, junco_error *error);

/* Turns a result into a status. `what` completes "could not ...". */
junco_status jn_vk_check(VkResult result, const char *what, junco_error *error);

/* Runs that on a thread of its own, and waits. Drivers start up and compile with deep stacks, and
 * the caller's may be small. */
junco_status jn_vk_run_apart(junco_status (*run)(void *, junco_error *), void *argument,
                             junco_error *error);

#endif
