#include "backends/vulkan/batch.h"

#include "base/array.h"
#include "platform/clock.h"

#include <math.h>
#include <stdlib.h>

enum { POOL_SETS = 256, N_TIMESTAMPS = 512 };

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const VkResult tried_ = (call);                                                            \
        if (tried_ != VK_SUCCESS) {                                                                \
            return tried_;                                                                         \
        }                                                                                          \
    } while (0)

static VkResult create_objects(jn_vk_batch *b)
{
    const jn_vk_driver *d = b->driver;
    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = d->family};
    const VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    const VkQueryPoolCreateInfo timestamps = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                              .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                              .queryCount = N_TIMESTAMPS};
    TRY(b->pool ? VK_SUCCESS : d->api.CreateCommandPool(d->device, &pool, NULL, &b->pool));
    TRY(b->fence ? VK_SUCCESS : d->api.CreateFence(d->device, &fence, NULL, &b->fence));
    if (d->timestamp_bits && !b->timestamps) {
        TRY(d->api.CreateQueryPool(d->device, &timestamps, NULL, &b->timestamps));
    }
    const VkCommandBufferAllocateInfo commands = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = b->pool,
        .commandBufferCount = 1};
    return d->api.AllocateCommandBuffers(d->device, &commands, &b->commands);
}

static void add_barrier(const jn_vk_batch *b, VkPipelineStageFlags before, VkAccessFlags writes,
                        VkPipelineStageFlags after, VkAccessFlags accesses)
{
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, writes, accesses};
    b->driver->api.CmdPipelineBarrier(b->commands, before, after, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void jn_vk_batch_barrier(const jn_vk_batch *batch)
{
    add_barrier(batch, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
                VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

VkResult jn_vk_batch_begin(jn_vk_batch *batch)
{
    const jn_vk_driver *d = batch->driver;
    const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                           .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    TRY(batch->commands ? d->api.ResetCommandPool(d->device, batch->pool, 0)
                        : create_objects(batch));
    for (size_t i = 0; i < jn_divide_up(batch->n_sets, POOL_SETS); i++) {
        TRY(d->api.ResetDescriptorPool(d->device, batch->set_pools[i], 0));
    }
    batch->n_sets = 0;
    batch->n_stretches = 0;
    TRY(d->api.BeginCommandBuffer(batch->commands, &info));
    batch->state = JN_VK_RECORDING;
    if (batch->timestamps) {
        d->api.CmdResetQueryPool(batch->commands, batch->timestamps, 0, N_TIMESTAMPS);
    }
    jn_vk_batch_barrier(batch);
    return VK_SUCCESS;
}

/* It ends the last stretch, and starts the next. */
static void write_timestamp(const jn_vk_batch *b)
{
    if (b->timestamps && b->n_stretches < N_TIMESTAMPS) {
        b->driver->api.CmdWriteTimestamp(b->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                         b->timestamps, (uint32_t)b->n_stretches);
    }
}

VkResult jn_vk_batch_charge(jn_vk_batch *batch, jn_tally *tally, uint64_t cost)
{
    if (batch->n_stretches == 0 || batch->stretches[batch->n_stretches - 1].tally != tally) {
        jn_vk_stretch *items = jn_grow(batch->stretches, &batch->stretch_capacity,
                                       batch->n_stretches + 1, sizeof *items);
        if (!items) {
            return VK_ERROR_OUT_OF_HOST_MEMORY;
        }
        write_timestamp(batch);
        batch->stretches = items;
        items[batch->n_stretches++] = (jn_vk_stretch){tally, 1};
    }
    batch->stretches[batch->n_stretches - 1].cost += cost;
    return VK_SUCCESS;
}

VkResult jn_vk_batch_take_set(jn_vk_batch *batch, VkDescriptorSetLayout layout,
                              VkDescriptorSet *set)
{
    const jn_vk_driver *d = batch->driver;
    const size_t index = batch->n_sets / POOL_SETS;
    if (index == batch->n_set_pools) {
        const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                           POOL_SETS * JN_VK_BINDINGS};
        const VkDescriptorPoolCreateInfo info = {.sType =
                                                     VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                                 .maxSets = POOL_SETS,
                                                 .poolSizeCount = 1,
                                                 .pPoolSizes = &size};
        VkDescriptorPool *pools = jn_grow(batch->set_pools, &batch->set_pool_capacity, index + 1,
                                          sizeof(VkDescriptorPool));
        if (!pools) {
            return VK_ERROR_OUT_OF_HOST_MEMORY;
        }
        batch->set_pools = pools;
        TRY(d->api.CreateDescriptorPool(d->device, &info, NULL, &pools[index]));
        batch->n_set_pools++;
    }
    const VkDescriptorSetAllocateInfo info = {.sType =
                                                  VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                              .descriptorPool = batch->set_pools[index],
                                              .descriptorSetCount = 1,
                                              .pSetLayouts = &layout};
    batch->n_sets++;
    return d->api.AllocateDescriptorSets(d->device, &info, set);
}

VkResult jn_vk_batch_submit(jn_vk_batch *batch)
{
    const jn_vk_driver *d = batch->driver;
    const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &batch->commands};
    write_timestamp(batch);
    /* The CPU is to see the results, and later shaders what was copied. */
    add_barrier(batch, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
                VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                VK_PIPELINE_STAGE_HOST_BIT | VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT | VK_ACCESS_SHADER_READ_BIT);
    TRY(d->api.EndCommandBuffer(batch->commands));
    TRY(d->api.ResetFences(d->device, 1, &batch->fence));
    batch->submitted = jn_clock_seconds();
    TRY(d->api.QueueSubmit(d->queue, 1, &info, batch->fence));
    batch->state = JN_VK_RUNNING;
    if (batch->n_stretches && batch->stretches->tally) {
        batch->stretches->tally->n_submissions++;
    }
    return VK_SUCCESS;
}

/* Without timestamps, the time that the CPU saw is shared out by cost. */
static void add_to_tallies(const jn_vk_batch *b, double seen_seconds)
{
    const jn_vk_driver *d = b->driver;
    uint64_t ticks[N_TIMESTAMPS];
    const bool is_timed =
        b->timestamps && b->n_stretches < N_TIMESTAMPS &&
        d->api.GetQueryPoolResults(d->device, b->timestamps, 0, (uint32_t)b->n_stretches + 1,
                                   sizeof ticks, ticks, sizeof *ticks,
                                   VK_QUERY_RESULT_64_BIT) == VK_SUCCESS;
    const uint64_t mask =
        d->timestamp_bits < 64 ? (UINT64_C(1) << d->timestamp_bits) - 1 : UINT64_MAX;
    double total_cost = 0;
    for (size_t i = 0; i < b->n_stretches; i++) {
        total_cost += (double)b->stretches[i].cost;
    }
    for (size_t i = 0; i < b->n_stretches; i++) {
        const jn_vk_stretch *s = &b->stretches[i];
        if (s->tally) {
            s->tally->seconds += is_timed ? (double)((ticks[i + 1] - ticks[i]) & mask) *
                                                d->properties.limits.timestampPeriod * 1e-9
                                          : seen_seconds * (double)s->cost / total_cost;
        }
    }
}

VkResult jn_vk_batch_retire(jn_vk_batch *batch, double *clock)
{
    const jn_vk_driver *d = batch->driver;
    const bool is_running = batch->state == JN_VK_RUNNING;
    batch->state = JN_VK_IDLE;
    if (is_running) {
        TRY(d->api.WaitForFences(d->device, 1, &batch->fence, VK_TRUE, UINT64_MAX));
        const double began = fmax(*clock, batch->submitted);
        *clock = jn_clock_seconds();
        add_to_tallies(batch, *clock - began);
    }
    return VK_SUCCESS;
}

void jn_vk_batch_free(jn_vk_batch *batch)
{
    const jn_vk_driver *d = batch->driver;
    d->api.DestroyCommandPool(d->device, batch->pool, NULL);
    d->api.DestroyFence(d->device, batch->fence, NULL);
    d->api.DestroyQueryPool(d->device, batch->timestamps, NULL);
    for (size_t i = 0; i < batch->n_set_pools; i++) {
        d->api.DestroyDescriptorPool(d->device, batch->set_pools[i], NULL);
    }
    free(batch->set_pools);
    free(batch->stretches);
}
