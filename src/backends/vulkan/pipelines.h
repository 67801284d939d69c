/* The shaders as pipelines, each compiled when it is first wanted, and their cache on disk. */
#ifndef JN_BACKENDS_VULKAN_PIPELINES_H
#define JN_BACKENDS_VULKAN_PIPELINES_H

#include "backends/vulkan/driver.h"
#include "backends/vulkan/spirv.h"

/* A shader, and its specialization constants in order of id. */
typedef struct jn_vk_kernel {
    jn_shader shader;
    uint32_t constants[3];
} jn_vk_kernel;

/* The push constants, as shaders/common.glsl describes them. */
typedef struct jn_vk_arguments {
    uint32_t starts[JN_VK_BINDINGS], strides[JN_VK_BINDINGS];
    uint32_t rest[8];
} jn_vk_arguments;

typedef struct jn_vk_pipeline {
    jn_vk_kernel kernel;
    VkPipeline handle;
    VkPipelineLayout layout;
    VkDescriptorSetLayout set_layout;
    uint32_t n_bindings, n_written;
} jn_vk_pipeline;

typedef struct jn_vk_pipelines {
    const jn_vk_driver *driver;
    jn_vk_pipeline *items;
    size_t count, capacity;
    VkPipelineCache cache;
    char *cache_path;    /* NULL for none */
    size_t n_saved;      /* the count when it was last saved */
    uint64_t saved_hash; /* of what is on disk */
} jn_vk_pipelines;

/* `*out` is good until the next call. */
junco_status jn_vk_pipeline_for(jn_vk_pipelines *pipelines, jn_vk_kernel kernel,
                                const jn_vk_pipeline **out, junco_error *error);
void jn_vk_pipelines_free(jn_vk_pipelines *pipelines);

/* The cache only saves time, so none of these reports a failure. */
void jn_vk_cache_name(jn_vk_pipelines *pipelines, const char *folder);
void jn_vk_cache_load(jn_vk_pipelines *pipelines);
void jn_vk_cache_save(jn_vk_pipelines *pipelines);

#endif
