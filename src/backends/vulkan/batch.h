/* One submission: its commands, the descriptor sets that they use, and the time under each mark. */
#ifndef JN_BACKENDS_VULKAN_BATCH_H
#define JN_BACKENDS_VULKAN_BATCH_H

#include "backends/vulkan/driver.h"

/* A run of commands that count towards one tally. */
typedef struct jn_vk_stretch {
    jn_tally *tally; /* may be NULL */
    uint64_t cost;
} jn_vk_stretch;

/* Apart from `driver`, a zeroed struct is idle. It keeps what it has taken for its next use. */
typedef struct jn_vk_batch {
    const jn_vk_driver *driver;
    enum { JN_VK_IDLE, JN_VK_RECORDING, JN_VK_RUNNING } state;
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence;
    VkQueryPool timestamps;
    VkDescriptorPool *set_pools;
    size_t n_set_pools, set_pool_capacity;
    size_t n_sets;
    jn_vk_stretch *stretches;
    size_t n_stretches, stretch_capacity;
    double submitted; /* by jn_clock_seconds() */
} jn_vk_batch;

/* Starts recording, in an idle batch. Its commands see all that earlier batches wrote. */
VkResult jn_vk_batch_begin(jn_vk_batch *batch);

/* Makes the commands that follow wait for those before, and see what they wrote. */
void jn_vk_batch_barrier(const jn_vk_batch *batch);

/* Counts the next command, of that cost, towards `tally`. */
VkResult jn_vk_batch_charge(jn_vk_batch *batch, jn_tally *tally, uint64_t cost);

VkResult jn_vk_batch_take_set(jn_vk_batch *batch, VkDescriptorSetLayout layout,
                              VkDescriptorSet *set);
VkResult jn_vk_batch_submit(jn_vk_batch *batch);

/* Makes it idle: waits for it and adds to the tallies, or drops what was not submitted. `*clock` is
 * when the last batch was seen to end, and moves on. */
VkResult jn_vk_batch_retire(jn_vk_batch *batch, double *clock);

void jn_vk_batch_free(jn_vk_batch *batch); /* which must be idle */

#endif
