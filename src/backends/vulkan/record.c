/* Records dispatches, with a barrier only where one depends on another, and submits a batch
 * whenever it has grown long enough. */
#include "backends/vulkan/gpu.h"

#include "base/error.h"

static bool check(jn_gpu *gpu, VkResult result, const char *what)
{
    return jn_vk_is_well(gpu) && jn_vk_check(result, what, &gpu->failure) == JUNCO_OK;
}

static jn_vk_batch *other_batch(jn_gpu *gpu)
{
    return &gpu->batches[gpu->batch == gpu->batches];
}

static void retire(jn_gpu *gpu, jn_vk_batch *batch)
{
    (void)check(gpu, jn_vk_batch_retire(batch, &gpu->clock), "finish its work");
}

static void open_label(jn_gpu *gpu)
{
    const jn_vk_api *api = &gpu->driver->api;
    if (!gpu->is_labelled && gpu->label && api->CmdBeginDebugUtilsLabelEXT &&
        api->CmdEndDebugUtilsLabelEXT) {
        const VkDebugUtilsLabelEXT label = {.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                            .pLabelName = gpu->label};
        api->CmdBeginDebugUtilsLabelEXT(gpu->batch->commands, &label);
        gpu->is_labelled = true;
    }
}

static void close_label(jn_gpu *gpu)
{
    if (gpu->is_labelled) {
        gpu->driver->api.CmdEndDebugUtilsLabelEXT(gpu->batch->commands);
        gpu->is_labelled = false;
    }
}

void jn_vk_mark(jn_device *device, const void *owner, const char *label, jn_tally *tally)
{
    jn_gpu *gpu = (jn_gpu *)device;
    close_label(gpu);
    gpu->owner = owner;
    gpu->label = label;
    gpu->tally = tally;
}

/* Sends off what has been recorded, and turns to the other batch once that has run. */
static void submit(jn_gpu *gpu)
{
    close_label(gpu);
    if (gpu->batch->state == JN_VK_RECORDING && jn_vk_is_well(gpu)) {
        (void)check(gpu, jn_vk_batch_submit(gpu->batch), "start its work");
    }
    gpu->batch = other_batch(gpu);
    gpu->cost = 0;
    gpu->n_accesses = 0;
    retire(gpu, gpu->batch);
}

junco_status jn_vk_drain(jn_gpu *gpu, junco_error *error)
{
    submit(gpu);
    gpu->batch = other_batch(gpu); /* so that short work only ever needs one */
    retire(gpu, gpu->batch);
    if (jn_vk_is_well(gpu)) {
        jn_vk_cache_save(&gpu->pipelines); /* now, since an app may never close its engine */
    } else if (error) {
        *error = gpu->failure;
    }
    return gpu->failure.status;
}

static bool conflicts(const jn_gpu *gpu, VkDescriptorBufferInfo bytes, bool writes)
{
    for (const jn_vk_access *a = gpu->accesses; a < gpu->accesses + gpu->n_accesses; a++) {
        if ((writes || a->writes) && a->bytes.buffer == bytes.buffer &&
            a->bytes.offset < bytes.offset + bytes.range &&
            bytes.offset < a->bytes.offset + a->bytes.range) {
            return true;
        }
    }
    return false;
}

static void keep_order(jn_gpu *gpu, const jn_vk_pipeline *pipeline, const jn_vk_view *views,
                       const VkDescriptorBufferInfo *bound)
{
    bool must_wait = gpu->n_accesses + JN_VK_BINDINGS > JN_VK_MAX_ACCESSES;
    for (size_t i = 0; !must_wait && i < pipeline->n_bindings; i++) {
        must_wait = conflicts(gpu, bound[i], i < pipeline->n_written);
    }
    if (must_wait) {
        jn_vk_batch_barrier(gpu->batch);
        gpu->n_accesses = 0;
    }
    for (size_t i = 0; i < pipeline->n_bindings; i++) {
        if (views[i].buffer && !views[i].is_constant) {
            gpu->accesses[gpu->n_accesses++] = (jn_vk_access){bound[i], i < pipeline->n_written};
        }
    }
}

/* A descriptor starts at an aligned offset, and the shader is told how far on the operand is. */
static VkDescriptorBufferInfo bind(jn_gpu *gpu, jn_vk_view view, uint32_t *start)
{
    if (!view.buffer) {
        *start = UINT32_MAX;
        return (VkDescriptorBufferInfo){gpu->spare.handle, 0, gpu->spare.size_bytes};
    }
    if (view.size > gpu->driver->view_bytes) {
        jn_vk_misuse(gpu, "an operand that is too large to bind");
    }
    *start = (uint32_t)(view.offset % gpu->driver->view_alignment);
    return (VkDescriptorBufferInfo){view.buffer, view.offset - *start,
                                    jn_round_up(*start + view.size, 16)};
}

static void record(jn_gpu *gpu, const jn_vk_work *work, const jn_vk_pipeline *pipeline,
                   VkDescriptorSet set)
{
    const jn_vk_api *api = &gpu->driver->api;
    VkCommandBuffer commands = gpu->batch->commands;
    VkDescriptorBufferInfo bound[JN_VK_BINDINGS];
    VkWriteDescriptorSet writes[JN_VK_BINDINGS];
    jn_vk_arguments arguments = {0};
    memcpy(arguments.rest, work->arguments, sizeof arguments.rest);
    for (uint32_t i = 0; i < pipeline->n_bindings; i++) {
        bound[i] = bind(gpu, work->views[i], &arguments.starts[i]);
        arguments.strides[i] = (uint32_t)work->views[i].stride;
        writes[i] = (VkWriteDescriptorSet){.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                           .dstSet = set,
                                           .dstBinding = i,
                                           .descriptorCount = 1,
                                           .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                           .pBufferInfo = &bound[i]};
    }
    if (!jn_vk_is_well(gpu)) {
        return;
    }
    open_label(gpu);
    keep_order(gpu, pipeline, work->views, bound);
    api->UpdateDescriptorSets(gpu->driver->device, pipeline->n_bindings, writes, 0, NULL);
    api->CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
    api->CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0, 1,
                               &set, 0, NULL);
    api->CmdPushConstants(commands, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                          sizeof arguments, &arguments);
    api->CmdDispatch(commands, work->groups[0], jn_max(work->groups[1], 1),
                     jn_max(work->groups[2], 1));
}

void jn_vk_dispatch(jn_gpu *gpu, const jn_vk_work *work)
{
    const uint64_t cost = work->may_split ? work->cost : 0;
    const jn_vk_pipeline *pipeline = NULL;
    VkDescriptorSet set = VK_NULL_HANDLE;
    if (cost && gpu->cost && gpu->cost + cost > gpu->cost_limit) {
        submit(gpu);
    }
    if (!jn_vk_is_well(gpu) ||
        jn_vk_pipeline_for(&gpu->pipelines, work->kernel, &pipeline, &gpu->failure) != JUNCO_OK) {
        return;
    }
    jn_vk_batch *batch = gpu->batch;
    VkResult result = batch->state == JN_VK_RECORDING ? VK_SUCCESS : jn_vk_batch_begin(batch);
    result = result == VK_SUCCESS ? jn_vk_batch_charge(batch, gpu->tally, work->cost) : result;
    result =
        result == VK_SUCCESS ? jn_vk_batch_take_set(batch, pipeline->set_layout, &set) : result;
    if (check(gpu, result, "record its work")) {
        record(gpu, work, pipeline, set);
        gpu->cost += cost;
    }
}
