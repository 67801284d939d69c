/* A GPU, opened through its driver, and its memory. */
#ifndef JN_BACKENDS_VULKAN_DRIVER_H
#define JN_BACKENDS_VULKAN_DRIVER_H

#include "backends/vulkan/api.h"

#include <stdatomic.h>

/* What the shaders need of a device, beyond what Vulkan 1.1 guarantees. */
enum { JN_VK_BINDINGS = 8 };

typedef struct jn_vk_driver {
    jn_vk_api api;
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    uint32_t family; /* the queue's */
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t subgroup_size;
    uint32_t timestamp_bits; /* 0 if it has no timestamps */
    uint64_t largest_allocation;
    size_t import_alignment; /* 0 if it does not import this process's pages */
    size_t view_alignment;   /* of a descriptor's offset */
    size_t view_bytes;       /* the most in one operand, with room to align it */
    bool has_fp16;
    bool is_discrete;
    char version[160]; /* the driver's name and version */
    atomic_uint n_allocations;
} jn_vk_driver;

/* Fills a zeroed struct, which must be closed even after a failure. */
junco_status jn_vk_driver_open(jn_vk_driver *driver, const jn_device_options *options,
                               junco_error *error);
void jn_vk_driver_close(jn_vk_driver *driver);

/* A buffer with an allocation to itself. A zeroed struct holds none. */
typedef struct jn_vk_buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    size_t size_bytes;
    uint8_t *data; /* NULL if the CPU cannot reach it */
} jn_vk_buffer;

typedef enum jn_vk_source {
    JN_VK_LOCAL,          /* the device's fastest memory */
    JN_VK_MAPPED,         /* its memory that the CPU sees, cached if there is such */
    JN_VK_PAGES,          /* this process's pages, at `origin` */
    JN_VK_HARDWARE_BUFFER /* the BLOB `origin` */
} jn_vk_source;

/* Any thread may call these. After a failure the buffer is zeroed. */
VkResult jn_vk_buffer_create(jn_vk_driver *driver, jn_vk_buffer *buffer, size_t size_bytes,
                             jn_vk_source source, const void *origin);
void jn_vk_buffer_free(jn_vk_driver *driver, jn_vk_buffer *buffer);

/* An operand: `size` bytes of a buffer, as rows. A zeroed struct stands for none. */
typedef struct jn_vk_view {
    VkBuffer buffer;
    size_t offset, size;
    size_t stride;    /* in bytes */
    bool is_constant; /* no shader writes it */
} jn_vk_view;

#endif
