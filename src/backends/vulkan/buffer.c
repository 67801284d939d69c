/* Buffers, in the device's memory or in memory that it imports. */
#include "backends/vulkan/driver.h"

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = COHERENT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    ORDINARY = LOCAL | CACHED, /* the other flags need features, or are for images */
};

static bool find_type(const jn_vk_driver *d, uint32_t allowed, uint32_t flags, uint32_t *type)
{
    for (*type = 0; *type < d->memory.memoryTypeCount; ++*type) {
        const uint32_t has = d->memory.memoryTypes[*type].propertyFlags;
        if (allowed >> *type & 1 && (has & flags) == flags && !(has & ~(uint32_t)ORDINARY)) {
            return true;
        }
    }
    return false;
}

static bool choose_type(const jn_vk_driver *d, jn_vk_source source, uint32_t allowed,
                        uint32_t *type)
{
    if (source == JN_VK_LOCAL) {
        /* What the CPU sees of a discrete GPU's memory may be only a small window. */
        return (!d->is_discrete && find_type(d, allowed, LOCAL | COHERENT, type)) ||
               find_type(d, allowed, LOCAL, type) || find_type(d, allowed, 0, type);
    }
    /* The CPU reads uncached memory very slowly, so no BLOB is worth that. */
    const bool must_cache = source == JN_VK_HARDWARE_BUFFER && find_type(d, ~0U, CACHED, type);
    return find_type(d, allowed, CACHED, type) ||
           (!must_cache && find_type(d, allowed, COHERENT, type));
}

static VkResult allocate(jn_vk_driver *d, jn_vk_buffer *b, jn_vk_source source,
                         VkMemoryRequirements needs, const void *import)
{
    VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                 .pNext = import,
                                 .allocationSize = needs.size};
    if (!choose_type(d, source, needs.memoryTypeBits, &info.memoryTypeIndex)) {
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    }
    const VkMemoryType type = d->memory.memoryTypes[info.memoryTypeIndex];
    if (needs.size > d->memory.memoryHeaps[type.heapIndex].size) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    VkDeviceMemory memory = VK_NULL_HANDLE;
    VkResult result =
        atomic_fetch_add(&d->n_allocations, 1) < d->properties.limits.maxMemoryAllocationCount
            ? d->api.AllocateMemory(d->device, &info, NULL, &memory)
            : VK_ERROR_TOO_MANY_OBJECTS;
    if (result != VK_SUCCESS) {
        atomic_fetch_sub(&d->n_allocations, 1);
        return result;
    }
    b->memory = memory;
    result = d->api.BindBufferMemory(d->device, b->handle, memory, 0);
    if (result == VK_SUCCESS && source != JN_VK_PAGES &&
        (type.propertyFlags & COHERENT) == COHERENT) {
        void *data = NULL;
        result = d->api.MapMemory(d->device, memory, 0, VK_WHOLE_SIZE, 0, &data);
        b->data = data;
    }
    return result;
}

static VkResult import_pages(jn_vk_driver *d, jn_vk_buffer *b, VkMemoryRequirements needs,
                             void *pages)
{
    const VkImportMemoryHostPointerInfoEXT import = {
        .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
        .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
        .pHostPointer = pages};
    VkMemoryHostPointerPropertiesEXT found = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    if (needs.size > b->size_bytes ||
        d->api.GetMemoryHostPointerPropertiesEXT(d->device, import.handleType, pages, &found) !=
            VK_SUCCESS) {
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    }
    needs.size = b->size_bytes;
    needs.memoryTypeBits &= found.memoryTypeBits;
    b->data = pages;
    return allocate(d, b, JN_VK_PAGES, needs, &import);
}

/* The CPU uses Vulkan's mapping and not the BLOB's lock, since only that is sure to be coherent. */
static VkResult import_blob(jn_vk_driver *d, jn_vk_buffer *b, VkMemoryRequirements needs,
                            void *blob)
{
    const VkMemoryDedicatedAllocateInfo dedicated = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, .buffer = b->handle};
    const VkImportAndroidHardwareBufferInfoANDROID import = {
        .sType = VK_STRUCTURE_TYPE_IMPORT_ANDROID_HARDWARE_BUFFER_INFO_ANDROID,
        .pNext = &dedicated,
        .buffer = blob};
    VkAndroidHardwareBufferPropertiesANDROID found = {
        .sType = VK_STRUCTURE_TYPE_ANDROID_HARDWARE_BUFFER_PROPERTIES_ANDROID};
    if (d->api.GetAndroidHardwareBufferPropertiesANDROID(d->device, blob, &found) != VK_SUCCESS ||
        needs.size > found.allocationSize) {
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    }
    needs.size = found.allocationSize;
    needs.memoryTypeBits &= found.memoryTypeBits;
    return allocate(d, b, JN_VK_HARDWARE_BUFFER, needs, &import);
}

VkResult jn_vk_buffer_create(jn_vk_driver *driver, jn_vk_buffer *buffer, size_t size_bytes,
                             jn_vk_source source, const void *origin)
{
    const VkExternalMemoryBufferCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
        .handleTypes = source == JN_VK_PAGES
                           ? VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
                           : VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID};
    const VkBufferUsageFlags copying =
        VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .pNext = origin ? &external : NULL,
                                     .size = size_bytes,
                                     .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                              (origin ? 0 : copying)};
    *buffer = (jn_vk_buffer){0};
    VkBuffer handle = VK_NULL_HANDLE;
    VkResult result = size_bytes <= driver->largest_allocation
                          ? driver->api.CreateBuffer(driver->device, &info, NULL, &handle)
                          : VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (result != VK_SUCCESS) {
        return result;
    }
    *buffer = (jn_vk_buffer){.handle = handle, .size_bytes = size_bytes};
    VkMemoryRequirements needs;
    driver->api.GetBufferMemoryRequirements(driver->device, handle, &needs);
    result = source == JN_VK_PAGES             ? import_pages(driver, buffer, needs, (void *)origin)
             : source == JN_VK_HARDWARE_BUFFER ? import_blob(driver, buffer, needs, (void *)origin)
                                               : allocate(driver, buffer, source, needs, NULL);
    if (result != VK_SUCCESS) {
        jn_vk_buffer_free(driver, buffer);
    }
    return result;
}

void jn_vk_buffer_free(jn_vk_driver *driver, jn_vk_buffer *buffer)
{
    if (buffer->handle) {
        driver->api.DestroyBuffer(driver->device, buffer->handle, NULL);
    }
    if (buffer->memory) {
        driver->api.FreeMemory(driver->device, buffer->memory, NULL);
        atomic_fetch_sub(&driver->n_allocations, 1);
    }
    *buffer = (jn_vk_buffer){0};
}
