/* What the GPU seems to be, and the limits on what is made for it. */
#include "vulkan/shim/shim.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PAGES VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME
#define BLOBS VK_ANDROID_EXTERNAL_MEMORY_ANDROID_HARDWARE_BUFFER_EXTENSION_NAME
#define FOREIGN VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME

VkPhysicalDeviceLimits shown_limits;
bool has_blobs;

static bool hides_pages(void)
{
    return setting("no-import") || setting("android");
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *out)
{
    VkPhysicalDeviceLimits *limits = &out->limits;
    REAL(GetPhysicalDeviceProperties)(physical, out);
    if (setting("phone")) {
        limits->maxStorageBufferRange = 1 << 27;
        limits->maxMemoryAllocationCount = 4096;
        limits->maxPerStageDescriptorStorageBuffers = 8;
        limits->maxPushConstantsSize = 128;
        limits->maxComputeSharedMemorySize = 32768;
        limits->maxComputeWorkGroupInvocations = 128;
        limits->minStorageBufferOffsetAlignment = 256;
        for (size_t i = 0; i < 3; i++) {
            limits->maxComputeWorkGroupCount[i] = 65535;
        }
    }
    limits->maxStorageBufferRange =
        setting("range") ? setting("range") : limits->maxStorageBufferRange;
    limits->maxMemoryAllocationCount =
        setting("allocations") ? setting("allocations") : limits->maxMemoryAllocationCount;
    out->apiVersion = setting("old") ? VK_API_VERSION_1_0 : out->apiVersion;
    out->deviceType = setting("discrete") ? VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU : out->deviceType;
}

static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice physical, uint32_t *count,
                                                   VkQueueFamilyProperties *out)
{
    REAL(GetPhysicalDeviceQueueFamilyProperties)(physical, count, out);
    for (uint32_t i = 0; out && setting("phone") && i < *count; i++) {
        out[i].timestampValidBits = 0;
    }
}

/* A discrete GPU has a second type, and the CPU sees only that. */
static void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical,
                                              VkPhysicalDeviceMemoryProperties *out)
{
    REAL(GetPhysicalDeviceMemoryProperties)(physical, out);
    if (setting("discrete")) {
        out->memoryTypeCount = 2;
        out->memoryTypes[1] = out->memoryTypes[0];
        out->memoryTypes[0].propertyFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
        out->memoryTypes[1].propertyFlags &= ~(uint32_t)VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    }
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char *layer,
                                                   uint32_t *count, VkExtensionProperties *out)
{
    const uint32_t room = out ? *count : 0;
    const VkResult result = REAL(EnumerateDeviceExtensionProperties)(physical, layer, count, out);
    for (uint32_t i = 0; out && hides_pages() && i < *count; i++) {
        if (strcmp(out[i].extensionName, PAGES) == 0) {
            snprintf(out[i].extensionName, sizeof out[i].extensionName,
                     setting("android") ? BLOBS : "hidden");
        }
    }
    if (setting("android") && *count < room) {
        out[*count] = (VkExtensionProperties){FOREIGN, 1};
    }
    *count += setting("android") && (!out || *count < room);
    return result;
}

static void
GetPhysicalDeviceExternalBufferProperties(VkPhysicalDevice physical,
                                          const VkPhysicalDeviceExternalBufferInfo *info,
                                          VkExternalBufferProperties *out)
{
    VkPhysicalDeviceExternalBufferInfo passed = *info;
    if (setting("android") &&
        info->handleType == VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID) {
        passed.handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
    }
    REAL(GetPhysicalDeviceExternalBufferProperties)(physical, &passed, out);
}

static bool enables(const VkDeviceCreateInfo *info, const char *name)
{
    bool found = false;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++) {
        found = found || strcmp(info->ppEnabledExtensionNames[i], name) == 0;
    }
    return found;
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *out)
{
    if (setting("crash")) {
        raise(SIGSEGV);
    }
    while (setting("hang")) {
        sleep(1);
    }
    VkPhysicalDeviceProperties properties;
    GetPhysicalDeviceProperties(physical, &properties);
    shown_limits = properties.limits;
    has_blobs = enables(info, BLOBS);
    require(!hides_pages() || !enables(info, PAGES),
            "an extension that is not offered was enabled");
    require(!has_blobs || enables(info, FOREIGN), "the extension for BLOBs needs " FOREIGN);
    VkDeviceCreateInfo passed = *info;
    const char *const pages = PAGES;
    if (has_blobs) {
        passed.enabledExtensionCount = 1;
        passed.ppEnabledExtensionNames = &pages;
    }
    const VkResult result = REAL(CreateDevice)(physical, &passed, allocator, out);
    fake_vulkan_counts.n_alive += result == VK_SUCCESS;
    if (has_blobs) {
        open_native_window();
    }
    return result;
}

static void DestroyDevice(VkDevice device, const VkAllocationCallbacks *allocator)
{
    fake_vulkan_counts.n_alive--;
    REAL(DestroyDevice)(device, allocator);
}

static VkResult CreateDescriptorSetLayout(VkDevice device,
                                          const VkDescriptorSetLayoutCreateInfo *info,
                                          const VkAllocationCallbacks *allocator,
                                          VkDescriptorSetLayout *out)
{
    require(info->bindingCount <= shown_limits.maxPerStageDescriptorStorageBuffers,
            "too many bindings");
    return REAL(CreateDescriptorSetLayout)(device, info, allocator, out);
}

/* The validation layer checks shared memory, since lavapipe has no more than a phone. */
static VkResult CreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkShaderModule *out)
{
    enum {
        HEADER_WORDS = 5,
        OP_EXECUTION_MODE = 16,
        LOCAL_SIZE = 17,
        OP_CAPABILITY = 17,
        SHADER = 1
    };
    const uint32_t *end = info->pCode + info->codeSize / 4;
    for (const uint32_t *op = info->pCode + HEADER_WORDS; op < end; op += *op >> 16) {
        require((*op & 0xFFFF) != OP_CAPABILITY || op[1] == SHADER,
                "a shader needs an optional capability");
        require((*op & 0xFFFF) != OP_EXECUTION_MODE || op[2] != LOCAL_SIZE ||
                    op[3] * op[4] * op[5] <= shown_limits.maxComputeWorkGroupInvocations,
                "a workgroup is too large");
    }
    return REAL(CreateShaderModule)(device, info, allocator, out);
}

static VkResult CreatePipelineCache(VkDevice device, const VkPipelineCacheCreateInfo *info,
                                    const VkAllocationCallbacks *allocator, VkPipelineCache *out)
{
    fake_vulkan_counts.cache_bytes = info->initialDataSize;
    return REAL(CreatePipelineCache)(device, info, allocator, out);
}

const replacement DEVICE_REPLACEMENTS[] = {REPLACE(GetPhysicalDeviceProperties),
                                           REPLACE(GetPhysicalDeviceQueueFamilyProperties),
                                           REPLACE(GetPhysicalDeviceMemoryProperties),
                                           REPLACE(EnumerateDeviceExtensionProperties),
                                           REPLACE(GetPhysicalDeviceExternalBufferProperties),
                                           REPLACE(CreateDevice),
                                           REPLACE(DestroyDevice),
                                           REPLACE(CreateDescriptorSetLayout),
                                           REPLACE(CreateShaderModule),
                                           REPLACE(CreatePipelineCache),
                                           {NULL, NULL}};
