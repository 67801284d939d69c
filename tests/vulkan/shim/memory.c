/* Buffers and memory. BLOBs are imported as the real driver's host pointers, after the checks that
 * the specification of their extension lists. */
#include "vulkan/shim/native_window.h"
#include "vulkan/shim/shim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLOB_TYPE VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID
#define PAGES_TYPE VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT

/* A buffer or an allocation. */
typedef struct object {
    struct object *next;
    const void *handle;
    bool takes_blobs;
    struct object *memory; /* that a buffer is bound to */
    uint8_t *data;
    bool is_hidden; /* from the CPU */
    AHardwareBuffer *blob;
    VkBuffer dedicated;
} object;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static object *objects;
static _Atomic unsigned n_memories;

static struct {
    void (*acquire)(AHardwareBuffer *), (*release)(AHardwareBuffer *);
    void (*describe)(const AHardwareBuffer *, AHardwareBuffer_Desc *);
    void *(*pages)(const AHardwareBuffer *);
} blobs;

void open_native_window(void)
{
    void *library = dlopen(NATIVE_WINDOW, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    require(library != NULL, "cannot open " NATIVE_WINDOW);
    const void *functions[] = {
        dlsym(library, "AHardwareBuffer_acquire"), dlsym(library, "AHardwareBuffer_release"),
        dlsym(library, "AHardwareBuffer_describe"), dlsym(library, "fake_hardware_buffer_pages")};
    memcpy(&blobs, functions, sizeof blobs);
}

static void add(object o)
{
    object *copy = malloc(sizeof *copy);
    require(copy != NULL, "it has run out of memory");
    pthread_mutex_lock(&mutex);
    o.next = objects;
    *copy = o;
    objects = copy;
    pthread_mutex_unlock(&mutex);
    fake_vulkan_counts.n_alive++;
}

static object *find(const void *handle, bool removes)
{
    pthread_mutex_lock(&mutex);
    object **link = &objects;
    while (*link && (*link)->handle != handle) {
        link = &(*link)->next;
    }
    object *o = *link;
    require(o != NULL, "that is not a live buffer or allocation");
    *link = removes ? o->next : o;
    pthread_mutex_unlock(&mutex);
    fake_vulkan_counts.n_alive -= removes;
    return o;
}

uint8_t *address_of(VkBuffer buffer)
{
    return find(buffer, false)->memory->data;
}

static VkResult CreateBuffer(VkDevice device, const VkBufferCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkBuffer *out)
{
    const VkExternalMemoryBufferCreateInfo *external =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO);
    const VkExternalMemoryBufferCreateInfo pages = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL, PAGES_TYPE};
    const bool takes_blobs = external && external->handleTypes & BLOB_TYPE;
    VkBufferCreateInfo passed = *info;
    passed.pNext = takes_blobs ? &pages : info->pNext;
    const VkResult result = REAL(CreateBuffer)(device, &passed, allocator, out);
    if (result == VK_SUCCESS) {
        add((object){.handle = *out, .takes_blobs = takes_blobs});
    }
    return result;
}

static void DestroyBuffer(VkDevice device, VkBuffer buffer, const VkAllocationCallbacks *allocator)
{
    free(find(buffer, true));
    REAL(DestroyBuffer)(device, buffer, allocator);
}

static void GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements *out)
{
    REAL(GetBufferMemoryRequirements)(device, buffer, out);
    out->memoryTypeBits = setting("discrete") ? 3 : out->memoryTypeBits;
}

static VkResult GetMemoryHostPointerPropertiesEXT(VkDevice device,
                                                  VkExternalMemoryHandleTypeFlagBits type,
                                                  const void *pointer,
                                                  VkMemoryHostPointerPropertiesEXT *out)
{
    const VkResult result = REAL(GetMemoryHostPointerPropertiesEXT)(device, type, pointer, out);
    out->memoryTypeBits = setting("discrete") ? 2 : out->memoryTypeBits;
    return result;
}

static VkResult
GetAndroidHardwareBufferPropertiesANDROID(VkDevice device, const AHardwareBuffer *blob,
                                          VkAndroidHardwareBufferPropertiesANDROID *out)
{
    AHardwareBuffer_Desc description;
    (void)device;
    require(has_blobs, "the extension for BLOBs is not enabled");
    blobs.describe(blob, &description);
    require(description.usage & USAGE_GPU_DATA_BUFFER, "a BLOB for the GPU needs GPU_DATA_BUFFER");
    out->allocationSize = jn_round_up(description.width, (size_t)sysconf(_SC_PAGESIZE));
    out->memoryTypeBits = 1;
    return VK_SUCCESS;
}

/* Whether the process has mapped all of those bytes, with the permissions that start `wanted`. */
static bool is_mapped(const void *data, size_t size, const char *wanted)
{
    uintptr_t at = (uintptr_t)data;
    char *line = NULL;
    FILE *maps = fopen("/proc/self/maps", "re");
    for (size_t room = 0; maps && getline(&line, &room, maps) > 0;) {
        char *rest = line;
        const uintptr_t start = strtoull(line, &rest, 16);
        const uintptr_t end = strtoull(rest + 1, &rest, 16);
        at = start <= at && at < end && strncmp(rest + 1, wanted, strlen(wanted)) == 0 ? end : at;
    }
    free(line);
    require(maps && fclose(maps) == 0, "cannot read /proc/self/maps");
    return at >= (uintptr_t)data + size;
}

static void check_blob(VkDevice device, const VkMemoryAllocateInfo *info,
                       const AHardwareBuffer *blob)
{
    VkAndroidHardwareBufferPropertiesANDROID properties;
    (void)GetAndroidHardwareBufferPropertiesANDROID(device, blob, &properties);
    require(info->allocationSize == properties.allocationSize,
            "a BLOB's allocation must have its size");
    require(properties.memoryTypeBits >> info->memoryTypeIndex & 1,
            "a BLOB's allocation must have its type");
}

static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                               const VkAllocationCallbacks *allocator, VkDeviceMemory *out)
{
    const VkImportAndroidHardwareBufferInfoANDROID *blob =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_IMPORT_ANDROID_HARDWARE_BUFFER_INFO_ANDROID);
    const VkImportMemoryHostPointerInfoEXT *pages =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT);
    const VkMemoryDedicatedAllocateInfo *dedicated =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO);
    if (is_due("no-memory", ++fake_vulkan_counts.n_allocations)) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    require(!pages || is_mapped(pages->pHostPointer, info->allocationSize, "r"),
            "imported pages must be mapped");
    if (pages && setting("no-file-import") &&
        !is_mapped(pages->pHostPointer, info->allocationSize, "rw")) {
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    }
    object o = {.data = pages ? pages->pHostPointer : NULL,
                .is_hidden = setting("discrete") && info->memoryTypeIndex == 0,
                .dedicated = dedicated ? dedicated->buffer : VK_NULL_HANDLE};
    VkImportMemoryHostPointerInfoEXT import = {
        VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, NULL, PAGES_TYPE, NULL};
    VkMemoryAllocateInfo passed = *info;
    passed.memoryTypeIndex = setting("discrete") ? 0 : info->memoryTypeIndex;
    if (blob) {
        check_blob(device, info, blob->buffer);
        o.blob = blob->buffer;
        import.pHostPointer = o.data = blobs.pages(o.blob);
        passed.pNext = &import;
    }
    const VkResult result = REAL(AllocateMemory)(device, &passed, allocator, out);
    if (result == VK_SUCCESS) {
        require(++n_memories <= shown_limits.maxMemoryAllocationCount, "too many allocations");
        if (o.blob) {
            blobs.acquire(o.blob);
        }
        o.handle = *out;
        add(o);
    }
    return result;
}

static void FreeMemory(VkDevice device, VkDeviceMemory memory,
                       const VkAllocationCallbacks *allocator)
{
    object *o = find(memory, true);
    REAL(FreeMemory)(device, memory, allocator);
    if (o->blob) {
        blobs.release(o->blob);
    }
    free(o);
    n_memories--;
}

static VkResult BindBufferMemory(VkDevice device, VkBuffer buffer, VkDeviceMemory memory,
                                 VkDeviceSize offset)
{
    object *b = find(buffer, false);
    b->memory = find(memory, false);
    require(!b->memory->blob || b->takes_blobs,
            "a BLOB's buffer must be made for that handle type");
    require(!b->memory->dedicated || (b->memory->dedicated == buffer && offset == 0),
            "dedicated memory is for its own buffer");
    return REAL(BindBufferMemory)(device, buffer, memory, offset);
}

static VkResult MapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset,
                          VkDeviceSize size, VkMemoryMapFlags flags, void **out)
{
    object *o = find(memory, false);
    require(!o->is_hidden, "the CPU cannot map that memory");
    const VkResult result = REAL(MapMemory)(device, memory, offset, size, flags, out);
    o->data = result == VK_SUCCESS ? (uint8_t *)*out - offset : o->data;
    return result;
}

const replacement MEMORY_REPLACEMENTS[] = {REPLACE(CreateBuffer),
                                           REPLACE(DestroyBuffer),
                                           REPLACE(GetBufferMemoryRequirements),
                                           REPLACE(GetMemoryHostPointerPropertiesEXT),
                                           REPLACE(GetAndroidHardwareBufferPropertiesANDROID),
                                           REPLACE(AllocateMemory),
                                           REPLACE(FreeMemory),
                                           REPLACE(BindBufferMemory),
                                           REPLACE(MapMemory),
                                           {NULL, NULL}};
