/* Pages that both the CPU and the GPU see. They keep the driver open for as long as they last. */
#ifndef JN_BACKENDS_VULKAN_SHARING_H
#define JN_BACKENDS_VULKAN_SHARING_H

#include "backends/vulkan/driver.h"
#include "platform/thread.h"

typedef struct jn_vk_sharing {
    jn_vk_driver driver;
    jn_vk_source source;
    jn_lock *lock;             /* over the rest */
    struct jn_vk_loan **loans; /* in order of address */
    size_t n_loans, capacity;
    bool is_closed;
} jn_vk_sharing;

/* Opens the driver, and finds the best way of sharing that works. */
junco_status jn_vk_sharing_open(jn_vk_sharing **out, const jn_device_options *options,
                                junco_error *error);
void jn_vk_sharing_close(jn_vk_sharing *sharing);

junco_status jn_vk_share(jn_vk_sharing *sharing, size_t size_bytes, jn_pages *pages,
                         junco_error *error);

/* A view of none, unless those bytes lie in one block of shared pages. */
jn_vk_view jn_vk_find_shared(jn_vk_sharing *sharing, const void *data, size_t size);

#endif
