/* Choosing a GPU, and opening it with the extensions that junco can use. */
#include "backends/vulkan/driver.h"

#include "base/array.h"
#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct extensions {
    VkExtensionProperties *items;
    uint32_t count;
} extensions;

static VkResult enumerate(const jn_vk_driver *d, extensions *list)
{
    return d->physical
               ? d->api.EnumerateDeviceExtensionProperties(d->physical, NULL, &list->count,
                                                           list->items)
               : d->api.EnumerateInstanceExtensionProperties(NULL, &list->count, list->items);
}

/* The chosen GPU's, or before that the instance's. All are optional, so a failure gives none. */
static extensions list_extensions(const jn_vk_driver *d)
{
    extensions list = {0};
    list.items =
        enumerate(d, &list) == VK_SUCCESS ? calloc(list.count + 1, sizeof *list.items) : NULL;
    list.count = list.items && enumerate(d, &list) >= VK_SUCCESS ? list.count : 0;
    return list;
}

static bool offers(extensions list, const char *name)
{
    for (uint32_t i = 0; i < list.count; i++) {
        if (strcmp(list.items[i].extensionName, name) == 0) {
            return true;
        }
    }
    return false;
}

static junco_status fail_no_driver(junco_error *error)
{
    return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                   "there is no Vulkan driver for any GPU here; install the GPU's (Debian: "
                   "mesa-vulkan-drivers, or its maker's)");
}

static junco_status create_instance(jn_vk_driver *d, junco_error *error)
{
    const char *const labels = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    const extensions list = list_extensions(d);
    const bool has_labels = offers(list, labels);
    free(list.items);
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .pEngineName = "junco",
                                           .apiVersion = VK_API_VERSION_1_1};
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application,
                                       .enabledExtensionCount = has_labels,
                                       .ppEnabledExtensionNames = &labels};
    VkInstance instance = VK_NULL_HANDLE;
    const VkResult result = d->api.CreateInstance(&info, NULL, &instance);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
        return fail_no_driver(error);
    }
    JN_TRY(jn_vk_check(result, "start", error));
    d->instance = instance;
    if (has_labels) {
        d->api.CmdBeginDebugUtilsLabelEXT =
            (PFN_vkCmdBeginDebugUtilsLabelEXT)d->api.GetInstanceProcAddr(
                instance, "vkCmdBeginDebugUtilsLabelEXT");
        d->api.CmdEndDebugUtilsLabelEXT =
            (PFN_vkCmdEndDebugUtilsLabelEXT)d->api.GetInstanceProcAddr(
                instance, "vkCmdEndDebugUtilsLabelEXT");
    }
    return jn_vk_find_instance_functions(&d->api, instance, error);
}

/* A GPU that is too old loses to any that is not. */
static int rank(const VkPhysicalDeviceProperties *p)
{
    const int kind = p->deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU     ? 4
                     : p->deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? 3
                     : p->deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU            ? 1
                                                                               : 2;
    return p->apiVersion >= VK_API_VERSION_1_1 ? kind : 0;
}

static junco_status choose_gpu(jn_vk_driver *d, junco_error *error)
{
    VkPhysicalDevice all[16];
    uint32_t count = JN_COUNT(all);
    if (d->api.EnumeratePhysicalDevices(d->instance, &count, all) < VK_SUCCESS || count == 0) {
        return fail_no_driver(error);
    }
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties properties;
        d->api.GetPhysicalDeviceProperties(all[i], &properties);
        if (i == 0 || rank(&properties) > rank(&d->properties)) {
            d->physical = all[i];
            d->properties = properties;
        }
    }
    const VkPhysicalDeviceProperties *p = &d->properties;
    if (rank(p) == 0) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "%.100s has Vulkan 1.0, and junco needs 1.1; update its driver",
                       p->deviceName);
    }
    if (p->limits.maxPerStageDescriptorStorageBuffers < JN_VK_BINDINGS) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "%.100s binds %u storage buffers, and junco needs %d; use another device",
                       p->deviceName, p->limits.maxPerStageDescriptorStorageBuffers,
                       JN_VK_BINDINGS);
    }
    VkQueueFamilyProperties families[16];
    count = JN_COUNT(families);
    d->api.GetPhysicalDeviceQueueFamilyProperties(d->physical, &count, families);
    for (d->family = 0; d->family < count; d->family++) {
        if (families[d->family].queueFlags & VK_QUEUE_COMPUTE_BIT) {
            d->timestamp_bits = families[d->family].timestampValidBits;
            return JUNCO_OK;
        }
    }
    return jn_fail(error, JUNCO_ERR_UNSUPPORTED, "%.100s has no compute queue; use another device",
                   p->deviceName);
}

static bool imports(const jn_vk_driver *d, VkExternalMemoryHandleTypeFlagBits type)
{
    const VkPhysicalDeviceExternalBufferInfo info = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
        .handleType = type};
    VkExternalBufferProperties found = {.sType = VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
    d->api.GetPhysicalDeviceExternalBufferProperties(d->physical, &info, &found);
    return found.externalMemoryProperties.externalMemoryFeatures &
           VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT;
}

static void query(const jn_vk_driver *d, void *properties)
{
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = properties};
    d->api.GetPhysicalDeviceProperties2(d->physical, &all);
}

static void examine(jn_vk_driver *d, extensions list)
{
    const VkPhysicalDeviceLimits *limits = &d->properties.limits;
    VkPhysicalDeviceSubgroupProperties subgroups = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    VkPhysicalDeviceMaintenance3Properties sizes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES, .pNext = &subgroups};
    query(d, &sizes);
    d->api.GetPhysicalDeviceMemoryProperties(d->physical, &d->memory);
    d->subgroup_size = subgroups.subgroupSize;
    d->largest_allocation = sizes.maxMemoryAllocationSize;
    d->view_alignment = jn_max(16, limits->minStorageBufferOffsetAlignment);
    d->view_bytes = jn_min(limits->maxStorageBufferRange, 1U << 29) - 2 * d->view_alignment;
    d->is_discrete = d->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;

    /* NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): nothing reads the id. */
    VkPhysicalDeviceDriverProperties names = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES, .driverName = "driver"};
    if (offers(list, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME)) {
        query(d, &names);
    }
    /* Qualcomm's takes several lines, and some say nothing. */
    const int n_shown = (int)jn_min(strcspn(names.driverInfo, "\n"), 80);
    snprintf(d->version, sizeof d->version, "%.60s %.*s%s(%#x)", names.driverName, n_shown,
             names.driverInfo, n_shown ? " " : "", d->properties.driverVersion);

    if (offers(list, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME)) {
        VkPhysicalDeviceShaderFloat16Int8Features halves = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
        VkPhysicalDeviceFeatures2 features = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                              .pNext = &halves};
        d->api.GetPhysicalDeviceFeatures2(d->physical, &features);
        d->has_fp16 = halves.shaderFloat16;
    }
    if (offers(list, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME) &&
        imports(d, VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT)) {
        VkPhysicalDeviceExternalMemoryHostPropertiesEXT host = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
        query(d, &host);
        /* Rounding to more than a page could leave a mapping. */
        d->import_alignment =
            host.minImportedHostPointerAlignment <= jn_page_bytes() ? jn_page_bytes() : 0;
    }
}

static junco_status create_device(jn_vk_driver *d, junco_error *error)
{
    const extensions list = list_extensions(d);
    examine(d, list);
    const char *names[] = {VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME,
                           VK_ANDROID_EXTERNAL_MEMORY_ANDROID_HARDWARE_BUFFER_EXTENSION_NAME,
                           VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME};
    const bool takes_pages = d->import_alignment != 0;
    const bool takes_blobs =
        offers(list, names[1]) && offers(list, names[2]) &&
        imports(d, VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID);
    free(list.items);
    const float priority = 0; /* the app's drawing comes first */
    const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = d->family,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue,
                                     .enabledExtensionCount = takes_pages + 2 * takes_blobs,
                                     .ppEnabledExtensionNames = names + !takes_pages};
    VkDevice device = VK_NULL_HANDLE;
    JN_TRY(jn_vk_check(d->api.CreateDevice(d->physical, &info, NULL, &device), "open it", error));
    d->device = device;
    JN_TRY(jn_vk_find_device_functions(&d->api, device, error));
    d->api.GetDeviceQueue(device, d->family, 0, &d->queue);
    if (takes_pages) {
        d->api.GetMemoryHostPointerPropertiesEXT =
            (PFN_vkGetMemoryHostPointerPropertiesEXT)d->api.GetDeviceProcAddr(
                device, "vkGetMemoryHostPointerPropertiesEXT");
    }
    if (takes_blobs) {
        d->api.GetAndroidHardwareBufferPropertiesANDROID =
            (PFN_vkGetAndroidHardwareBufferPropertiesANDROID)d->api.GetDeviceProcAddr(
                device, "vkGetAndroidHardwareBufferPropertiesANDROID");
    }
    return JUNCO_OK;
}

junco_status jn_vk_driver_open(jn_vk_driver *driver, const jn_device_options *options,
                               junco_error *error)
{
    JN_TRY(jn_vk_find_loader(&driver->api, options, error));
    JN_TRY(create_instance(driver, error));
    JN_TRY(choose_gpu(driver, error));
    return create_device(driver, error);
}

void jn_vk_driver_close(jn_vk_driver *driver)
{
    if (driver->device && driver->api.DestroyDevice) {
        driver->api.DestroyDevice(driver->device, NULL);
    }
    if (driver->instance && driver->api.DestroyInstance) {
        driver->api.DestroyInstance(driver->instance, NULL);
    }
}
