/* A libvulkan.so.1 in front of the real one, which injects faults and poses as other GPUs.
 * JUNCO_FAKE_VULKAN steers it; docs/vulkan.md lists the words. A broken rule ends the process. */
#ifndef TESTS_VULKAN_SHIM_SHIM_H
#define TESTS_VULKAN_SHIM_SHIM_H

#include "backends/vulkan/api.h"

/* Since the last instance was made, but for the first. Tests find it as "fake_vulkan_counts". */
typedef struct shim_counts {
    _Atomic int n_alive; /* instances, devices, buffers and allocations */
    _Atomic unsigned n_allocations, n_submissions, n_tokens, n_barriers, n_dispatches;
    _Atomic size_t cache_bytes; /* that the last pipeline cache started with */
} shim_counts;

extern __attribute__((visibility("default"))) shim_counts fake_vulkan_counts;

/* All that junco asks a loader for by name. */
__attribute__((visibility("default"))) PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                                                                const char *name);

/* The N of `word=N`, 1 for the word alone, or 0 if it is not there. */
unsigned setting(const char *word);

static inline bool is_due(const char *word, unsigned count)
{
    return setting(word) && count >= setting(word);
}

_Noreturn void broken(const char *rule);

static inline void require(bool holds, const char *rule)
{
    if (!holds) {
        broken(rule);
    }
}

/* A function of the real loader's. */
PFN_vkVoidFunction real_function(const char *name);
#define REAL(name) ((PFN_vk##name)real_function("vk" #name))

/* Each file's replacements, which end with a NULL name. */
typedef struct replacement {
    const char *name;
    PFN_vkVoidFunction function;
} replacement;

/* The selection checks the type. */
#define REPLACE(name) {"vk" #name, (PFN_vkVoidFunction) _Generic(&(name), PFN_vk##name: (name))}

extern const replacement DEVICE_REPLACEMENTS[], MEMORY_REPLACEMENTS[], COMMAND_REPLACEMENTS[];

/* Of the last device that was made. */
extern VkPhysicalDeviceLimits shown_limits;
extern bool has_blobs;

const void *find_in_chain(const void *next, VkStructureType type);

/* Loads the fake beside the shim, which is then found by its name, as on a phone. */
void open_native_window(void);

/* Where the CPU sees a buffer, or NULL. */
uint8_t *address_of(VkBuffer buffer);

#endif
