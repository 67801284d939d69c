/* The GPU behind the table that every device has. */
#include "backends/vulkan/gpu.h"
#include "backends/vulkan/vulkan.h"

#include "base/error.h"
#include "platform/graphics.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SCRATCH_BYTES = 8 << 20, /* more tokens than fit are taken in slices */
    LEAST_TOKENS = 32,       /* gives a single token room for that many segments side by side */
};

/* About 20 ms on a phone's GPU, which cannot draw the screen meanwhile. */
static const uint64_t COST_LIMIT = UINT64_C(1) << 32;

static jn_gpu *gpu_of(jn_device *device)
{
    return (jn_gpu *)device;
}

static junco_status share(jn_device *device, size_t size_bytes, jn_pages *pages, junco_error *error)
{
    return jn_vk_share(gpu_of(device)->sharing, size_bytes, pages, error);
}

static junco_status check_size(const jn_gpu *gpu, size_t size, const char *what, junco_error *error)
{
    return size <= gpu->driver->view_bytes
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                         "%s takes %zu bytes, and the GPU binds %zu at once; use another device",
                         what, size, gpu->driver->view_bytes);
}

static junco_status reserve(jn_device *device, const jn_demands *d, junco_error *error)
{
    jn_gpu *gpu = gpu_of(device);
    size_t token_bytes = jn_vk_product_bytes(d->longest_row);
    if (d->attention) {
        JN_TRY(check_size(gpu, jn_vk_segment_bytes(d->attention, d->kv_type),
                          "a layer's segment of the cache", error));
        token_bytes = jn_max(token_bytes, jn_vk_attention_bytes(d->attention));
    }
    if (d->delta) {
        JN_TRY(check_size(gpu, jn_delta_state_floats(d->delta) * sizeof(float),
                          "a layer's recurrent state", error));
        token_bytes = jn_max(token_bytes, jn_vk_delta_bytes(d->delta));
    }
    JN_TRY(check_size(gpu, token_bytes, "one token's scratch", error));
    const size_t most = jn_max(token_bytes, jn_min(SCRATCH_BYTES, gpu->driver->view_bytes));
    const size_t size = jn_min(jn_min(jn_max(d->n_tokens, LEAST_TOKENS), most) * token_bytes, most);
    if (size <= gpu->scratch[1].size_bytes) {
        return JUNCO_OK;
    }
    JN_TRY(jn_vk_drain(gpu, error));
    VkResult result = VK_SUCCESS;
    jn_vk_buffer larger[2] = {0};
    for (size_t i = 0; i < 2 && result == VK_SUCCESS; i++) {
        result = jn_vk_buffer_create(gpu->driver, &larger[i], size, JN_VK_LOCAL, NULL);
    }
    for (size_t i = 0; i < 2; i++) {
        jn_vk_buffer_free(gpu->driver, result == VK_SUCCESS ? &gpu->scratch[i] : &larger[i]);
        gpu->scratch[i] = result == VK_SUCCESS ? larger[i] : gpu->scratch[i];
    }
    return jn_vk_check(result, "take its scratch", error);
}

static junco_status load(jn_device *device, const void *owner, const jn_matrix *matrix,
                         uint64_t *copied_bytes, junco_error *error)
{
    return jn_vk_load(&gpu_of(device)->weights, owner, matrix, copied_bytes, error);
}

static void forget(jn_device *device, const void *owner)
{
    (void)jn_vk_drain(gpu_of(device), NULL); /* a failure is kept for finish() */
    jn_vk_forget(&gpu_of(device)->weights, owner);
}

static uint64_t scratch_bytes(const jn_device *device)
{
    const jn_gpu *gpu = (const jn_gpu *)device;
    return 2 * gpu->scratch[0].size_bytes + gpu->spare.size_bytes +
           jn_vk_weights_overhead(&gpu->weights);
}

static junco_status finish(jn_device *device, junco_error *error)
{
    jn_vk_mark(device, gpu_of(device)->owner, NULL, NULL);
    return jn_vk_drain(gpu_of(device), error);
}

/* What is still running must end, but the tallies that it was for may have gone. */
static void close_device(jn_device *device)
{
    jn_gpu *gpu = gpu_of(device);
    for (size_t i = 0; i < 2; i++) {
        gpu->batches[i].n_stretches = 0;
        (void)jn_vk_batch_retire(&gpu->batches[i], &gpu->clock);
        jn_vk_batch_free(&gpu->batches[i]);
    }
    jn_vk_buffer_free(gpu->driver, &gpu->scratch[0]);
    jn_vk_buffer_free(gpu->driver, &gpu->scratch[1]);
    jn_vk_buffer_free(gpu->driver, &gpu->spare);
    jn_vk_weights_free(&gpu->weights);
    jn_vk_pipelines_free(&gpu->pipelines);
    jn_vk_sharing_close(gpu->sharing);
    free(gpu);
}

static const jn_device_table TABLE = {.share = share,
                                      .reserve = reserve,
                                      .load = load,
                                      .forget = forget,
                                      .scratch_bytes = scratch_bytes,
                                      .mark = jn_vk_mark,
                                      .project = jn_vk_project,
                                      .add_normed = jn_vk_add_normed,
                                      .look_up = jn_vk_look_up,
                                      .attend = jn_vk_attend,
                                      .delta_rule = jn_vk_delta_rule,
                                      .finish = finish,
                                      .close = close_device};

typedef struct opening {
    jn_gpu *gpu;
    const jn_device_options *options;
} opening;

static junco_status open_gpu(void *argument, junco_error *error)
{
    jn_gpu *gpu = ((opening *)argument)->gpu;
    const jn_device_options *options = ((opening *)argument)->options;
    JN_TRY(jn_vk_sharing_open(&gpu->sharing, options, error));
    jn_vk_driver *d = &gpu->sharing->driver;
    gpu->driver = d;
    gpu->pipelines.driver = gpu->batches[0].driver = gpu->batches[1].driver = d;
    gpu->batch = gpu->batches;
    gpu->cost_limit = d->is_discrete ? 16 * COST_LIMIT : COST_LIMIT;
    gpu->uses_fp16 = options->allows_fp16 && d->has_fp16;
    jn_vk_weights_init(&gpu->weights, d);
    if (options->cache_folder) {
        jn_vk_cache_name(&gpu->pipelines, options->cache_folder);
    }
    gpu->device = (jn_device){&TABLE, d->properties.deviceName, d->version, gpu->weights.imports};
    return jn_vk_check(jn_vk_buffer_create(d, &gpu->spare, 256, JN_VK_LOCAL, NULL), "make a buffer",
                       error);
}

junco_status jn_vulkan_open(jn_device **out, const jn_device_options *options, junco_error *error)
{
    *out = NULL;
    jn_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        return jn_fail_memory(error, "the GPU");
    }
    const junco_status status = jn_vk_run_apart(open_gpu, &(opening){gpu, options}, error);
    if (status == JUNCO_OK) {
        *out = &gpu->device;
    } else if (gpu->driver) {
        close_device(&gpu->device);
    } else {
        free(gpu);
    }
    return status;
}

void jn_vulkan_describe(const jn_device *device, char *out, size_t size)
{
    static const char *const ways[] = {[JN_VK_MAPPED] = "host-visible memory",
                                       [JN_VK_PAGES] = "imported pages",
                                       [JN_VK_HARDWARE_BUFFER] = "AHardwareBuffers"};
    const jn_gpu *gpu = (const jn_gpu *)device;
    const VkPhysicalDeviceProperties *p = &gpu->driver->properties;
    snprintf(
        out, size,
        "Vulkan %u.%u, subgroups of %u, %u KB of shared memory, fp16 %s, shares %s, %s weights",
        VK_VERSION_MAJOR(p->apiVersion), VK_VERSION_MINOR(p->apiVersion),
        gpu->driver->subgroup_size, p->limits.maxComputeSharedMemorySize / 1024,
        gpu->uses_fp16          ? "on"
        : gpu->driver->has_fp16 ? "off"
                                : "absent",
        ways[gpu->sharing->source], device->loads_in_place ? "imports" : "copies");
}

uint64_t jn_vulkan_fingerprint(const jn_device_options *options)
{
    return jn_graphics_fingerprint(options->library_folders, options->n_library_folders);
}
