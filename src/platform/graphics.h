/* What the system says of its GPUs and their Vulkan drivers, without loading any. */
#ifndef JN_PLATFORM_GRAPHICS_H
#define JN_PLATFORM_GRAPHICS_H

#include <stddef.h>
#include <stdint.h>

/* The names that Vulkan's loader goes by, and then NULL. */
extern const char *const jn_vulkan_loader_names[];

/* Changes with the loader, which is looked for in `folders` first, and with the drivers and GPUs.
 */
uint64_t jn_graphics_fingerprint(const char *const *folders, size_t n_folders);

#endif
