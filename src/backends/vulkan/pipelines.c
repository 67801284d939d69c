#include "backends/vulkan/pipelines.h"

#include "base/array.h"
#include "base/error.h"

#include <stdlib.h>
#include <string.h>

#define DESCRIBE(file, name, n_bindings, n_written)                                                \
    {&jn_spirv_##file, "compile the shader " #file, n_bindings, n_written},

static const struct {
    const jn_spirv *spirv;
    const char *action;
    uint32_t n_bindings, n_written;
} SHADERS[] = {JN_SHADERS(DESCRIBE)};

static VkResult create_layouts(const jn_vk_driver *d, jn_vk_pipeline *p)
{
    VkDescriptorSetLayoutBinding bindings[JN_VK_BINDINGS];
    for (uint32_t i = 0; i < p->n_bindings; i++) {
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    }
    const VkDescriptorSetLayoutCreateInfo set = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = p->n_bindings,
        .pBindings = bindings};
    const VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(jn_vk_arguments)};
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = 1,
                                             .pSetLayouts = &p->set_layout,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &range};
    const VkResult result = d->api.CreateDescriptorSetLayout(d->device, &set, NULL, &p->set_layout);
    return result == VK_SUCCESS ? d->api.CreatePipelineLayout(d->device, &info, NULL, &p->layout)
                                : result;
}

static VkResult create_pipeline(const jn_vk_driver *d, VkPipelineCache cache, jn_vk_pipeline *p)
{
    static const VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 4}, {2, 8, 4}};
    const jn_spirv *spirv = SHADERS[p->kernel.shader].spirv;
    const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = spirv->size_bytes,
                                           .pCode = spirv->words};
    const VkSpecializationInfo constants = {JN_COUNT(entries), entries, sizeof p->kernel.constants,
                                            p->kernel.constants};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = p->layout};
    VkResult result = d->api.CreateShaderModule(d->device, &code, NULL, &info.stage.module);
    if (result == VK_SUCCESS) {
        result = d->api.CreateComputePipelines(d->device, cache, 1, &info, NULL, &p->handle);
        d->api.DestroyShaderModule(d->device, info.stage.module, NULL);
    }
    return result;
}

static void destroy(const jn_vk_driver *d, const jn_vk_pipeline *p)
{
    d->api.DestroyPipeline(d->device, p->handle, NULL);
    d->api.DestroyPipelineLayout(d->device, p->layout, NULL);
    d->api.DestroyDescriptorSetLayout(d->device, p->set_layout, NULL);
}

/* Finishes the item after the last. */
static junco_status compile(void *argument, junco_error *error)
{
    jn_vk_pipelines *all = argument;
    jn_vk_pipeline *p = &all->items[all->count];
    if (!all->cache) {
        jn_vk_cache_load(all);
    }
    VkResult result = create_layouts(all->driver, p);
    result = result == VK_SUCCESS ? create_pipeline(all->driver, all->cache, p) : result;
    if (result != VK_SUCCESS) {
        destroy(all->driver, p);
    }
    return jn_vk_check(result, SHADERS[p->kernel.shader].action, error);
}

junco_status jn_vk_pipeline_for(jn_vk_pipelines *pipelines, jn_vk_kernel kernel,
                                const jn_vk_pipeline **out, junco_error *error)
{
    for (size_t i = 0; i < pipelines->count; i++) {
        if (memcmp(&pipelines->items[i].kernel, &kernel, sizeof kernel) == 0) {
            *out = &pipelines->items[i];
            return JUNCO_OK;
        }
    }
    jn_vk_pipeline *items =
        jn_grow(pipelines->items, &pipelines->capacity, pipelines->count + 1, sizeof *items);
    if (!items) {
        return jn_fail_memory(error, "a shader");
    }
    pipelines->items = items;
    items[pipelines->count] = (jn_vk_pipeline){.kernel = kernel,
                                               .n_bindings = SHADERS[kernel.shader].n_bindings,
                                               .n_written = SHADERS[kernel.shader].n_written};
    JN_TRY(jn_vk_run_apart(compile, pipelines, error));
    *out = &items[pipelines->count++];
    return JUNCO_OK;
}

void jn_vk_pipelines_free(jn_vk_pipelines *pipelines)
{
    const jn_vk_driver *d = pipelines->driver;
    for (size_t i = 0; i < pipelines->count; i++) {
        destroy(d, &pipelines->items[i]);
    }
    d->api.DestroyPipelineCache(d->device, pipelines->cache, NULL);
    free(pipelines->items);
    free(pipelines->cache_path);
}
