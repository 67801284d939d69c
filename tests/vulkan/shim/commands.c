/* Commands: their limits, and the faults of running them. A dispatch's result is its binding 0, so
 * wrong results are made by replacing each word there that the submission changed. */
#include "vulkan/shim/shim.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RECORDINGS = 64 };

typedef struct result {
    struct result *next;
    uint32_t *words;
    size_t n_words;
    uint32_t before[];
} result;

/* What a command buffer has recorded since it was last begun. */
typedef struct recording {
    VkCommandBuffer commands;
    bool is_token;
    VkDescriptorBufferInfo *results;
    size_t n_results;
} recording;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static recording recordings[MAX_RECORDINGS];
static size_t n_begun;
static _Thread_local VkDescriptorBufferInfo last_result;

/* The oldest makes room for a new one. */
static recording *recording_of(VkCommandBuffer commands)
{
    pthread_mutex_lock(&mutex);
    recording *r = recordings;
    while (r < recordings + MAX_RECORDINGS && r->commands != commands) {
        r++;
    }
    r = r < recordings + MAX_RECORDINGS ? r : &recordings[n_begun++ % MAX_RECORDINGS];
    r->commands = commands;
    pthread_mutex_unlock(&mutex);
    return r;
}

static VkResult BeginCommandBuffer(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info)
{
    recording *r = recording_of(commands);
    r->is_token = false;
    r->n_results = 0;
    return REAL(BeginCommandBuffer)(commands, info);
}

static void CmdBeginDebugUtilsLabelEXT(VkCommandBuffer commands, const VkDebugUtilsLabelEXT *label)
{
    recording_of(commands)->is_token |= strncmp(label->pLabelName, "decode", 6) == 0;
    REAL(CmdBeginDebugUtilsLabelEXT)(commands, label);
}

static void UpdateDescriptorSets(VkDevice device, uint32_t n_writes,
                                 const VkWriteDescriptorSet *writes, uint32_t n_copies,
                                 const VkCopyDescriptorSet *copies)
{
    for (const VkWriteDescriptorSet *w = writes; w < writes + n_writes; w++) {
        require(w->pBufferInfo->range <= shown_limits.maxStorageBufferRange,
                "a binding is too large");
        require(w->pBufferInfo->offset % shown_limits.minStorageBufferOffsetAlignment == 0,
                "a binding is not aligned");
        last_result = w->dstBinding == 0 ? *w->pBufferInfo : last_result;
    }
    REAL(UpdateDescriptorSets)(device, n_writes, writes, n_copies, copies);
}

static void CmdPushConstants(VkCommandBuffer commands, VkPipelineLayout layout,
                             VkShaderStageFlags stages, uint32_t offset, uint32_t size,
                             const void *values)
{
    require(offset + size <= shown_limits.maxPushConstantsSize, "too many push constants");
    REAL(CmdPushConstants)(commands, layout, stages, offset, size, values);
}

static void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z)
{
    const uint32_t *most = shown_limits.maxComputeWorkGroupCount;
    require(x <= most[0] && y <= most[1] && z <= most[2], "too many workgroups");
    recording *r = recording_of(commands);
    VkDescriptorBufferInfo *results = realloc(r->results, (r->n_results + 1) * sizeof *results);
    require(results != NULL, "it has run out of memory");
    r->results = results;
    results[r->n_results++] = last_result;
    fake_vulkan_counts.n_dispatches++;
    REAL(CmdDispatch)(commands, x, y, z);
}

static void CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags before,
                               VkPipelineStageFlags after, VkDependencyFlags flags,
                               uint32_t n_memory, const VkMemoryBarrier *memory, uint32_t n_buffers,
                               const VkBufferMemoryBarrier *buffers, uint32_t n_images,
                               const VkImageMemoryBarrier *images)
{
    fake_vulkan_counts.n_barriers++;
    if (!setting("no-barriers")) {
        REAL(CmdPipelineBarrier)(commands, before, after, flags, n_memory, memory, n_buffers,
                                 buffers, n_images, images);
    }
}

static result *remember(const recording *r)
{
    result *all = NULL;
    for (const VkDescriptorBufferInfo *b = r->results; b < r->results + r->n_results; b++) {
        uint8_t *data = address_of(b->buffer);
        if (data) {
            result *one = malloc(sizeof *one + b->range);
            require(one != NULL, "it has run out of memory");
            *one = (result){all, (uint32_t *)(data + b->offset), b->range / 4};
            memcpy(one->before, one->words, b->range);
            all = one;
        }
    }
    return all;
}

static void spoil(result *all, uint32_t word)
{
    while (all) {
        result *one = all;
        for (size_t i = 0; i < one->n_words; i++) {
            one->words[i] = one->words[i] == one->before[i] ? one->before[i] : word;
        }
        all = one->next;
        free(one);
    }
}

static bool is_lost(void)
{
    return is_due("lost", fake_vulkan_counts.n_submissions) ||
           is_due("lost-at-token", fake_vulkan_counts.n_tokens);
}

/* The submission that loses the device is accepted, and leaves NaNs. Waiting for it fails. */
static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submissions,
                            VkFence fence)
{
    require(count == 1 && submissions->commandBufferCount == 1,
            "it takes one command buffer at a time");
    if (is_lost()) {
        return VK_ERROR_DEVICE_LOST;
    }
    const recording *r = recording_of(*submissions->pCommandBuffers);
    const unsigned n = ++fake_vulkan_counts.n_submissions;
    const unsigned n_tokens = fake_vulkan_counts.n_tokens += r->is_token;
    const bool makes_nans = is_due("nan", n) || is_due("nan-at-token", n_tokens) || is_lost();
    if (!makes_nans && !is_due("zeros", n)) {
        return REAL(QueueSubmit)(queue, count, submissions, fence);
    }
    (void)REAL(QueueWaitIdle)(queue);
    result *results = remember(r);
    const VkResult status = REAL(QueueSubmit)(queue, count, submissions, fence);
    (void)REAL(QueueWaitIdle)(queue);
    spoil(results, makes_nans ? 0x7FFF7FFF : 0); /* which is NaN as halves too */
    return status;
}

static VkResult WaitForFences(VkDevice device, uint32_t count, const VkFence *fences,
                              VkBool32 for_all, uint64_t timeout)
{
    const VkResult status = REAL(WaitForFences)(device, count, fences, for_all, timeout);
    return is_lost() ? VK_ERROR_DEVICE_LOST : status;
}

const replacement COMMAND_REPLACEMENTS[] = {REPLACE(BeginCommandBuffer),
                                            REPLACE(CmdBeginDebugUtilsLabelEXT),
                                            REPLACE(UpdateDescriptorSets),
                                            REPLACE(CmdPushConstants),
                                            REPLACE(CmdDispatch),
                                            REPLACE(CmdPipelineBarrier),
                                            REPLACE(QueueSubmit),
                                            REPLACE(WaitForFences),
                                            {NULL, NULL}};
