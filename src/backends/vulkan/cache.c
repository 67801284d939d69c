/* The pipeline cache on disk. Drivers have crashed on damaged caches and on those of their other
 * versions, so the data is followed by a hash of it and of the driver that wrote it. */
#include "backends/vulkan/pipelines.h"

#include "base/hash.h"
#include "platform/file.h"
#include "platform/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 64 << 20, NAME_BYTES = 64 };

static uint64_t seal(const jn_vk_driver *d, const uint8_t *data, size_t size)
{
    uint64_t hash = JN_HASH_START + sizeof(void *);
    hash = jn_hash(hash, &d->properties.deviceID, sizeof d->properties.deviceID);
    hash = jn_hash(hash, d->properties.pipelineCacheUUID, VK_UUID_SIZE);
    return jn_hash(jn_hash(hash, d->version, strlen(d->version)), data, size);
}

void jn_vk_cache_name(jn_vk_pipelines *pipelines, const char *folder)
{
    const VkPhysicalDeviceProperties *p = &pipelines->driver->properties;
    const size_t size = strlen(folder) + NAME_BYTES;
    pipelines->cache_path = malloc(size);
    if (pipelines->cache_path) {
        snprintf(pipelines->cache_path, size, "%s/vulkan-%x-%x.pipelines", folder, p->vendorID,
                 p->deviceID);
    }
}

/* The file's data if its seal holds, or else NULL. */
static uint8_t *read_sealed(jn_vk_pipelines *pipelines, size_t *size)
{
    jn_file file = {0};
    uint8_t *data = NULL;
    uint64_t hash = 0;
    if (jn_file_open(&file, pipelines->cache_path, NULL) == JUNCO_OK &&
        file.size_bytes > sizeof hash && file.size_bytes <= MOST_BYTES) {
        *size = (size_t)file.size_bytes - sizeof hash;
        data = malloc(*size);
    }
    if (data && jn_file_read(&file, 0, *size, data, NULL) == JUNCO_OK &&
        jn_file_read(&file, *size, sizeof hash, &hash, NULL) == JUNCO_OK &&
        hash == seal(pipelines->driver, data, *size)) {
        pipelines->saved_hash = hash;
    } else {
        free(data);
        data = NULL;
    }
    jn_file_close(&file);
    return data;
}

void jn_vk_cache_load(jn_vk_pipelines *pipelines)
{
    const jn_vk_driver *d = pipelines->driver;
    if (!pipelines->cache_path) {
        return;
    }
    size_t size = 0;
    uint8_t *data = read_sealed(pipelines, &size);
    const VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                            .initialDataSize = data ? size : 0,
                                            .pInitialData = data};
    if (d->api.CreatePipelineCache(d->device, &info, NULL, &pipelines->cache) != VK_SUCCESS) {
        pipelines->cache = VK_NULL_HANDLE;
    }
    free(data);
}

/* A reader sees the old file or the new one, and never a part. */
static void replace_file(const char *path, const uint8_t *data, size_t size)
{
    const size_t name_size = strlen(path) + NAME_BYTES;
    char *name = malloc(name_size);
    if (!name) {
        return;
    }
    snprintf(name, name_size, "%s.%d", path, (int)jn_thread_id(NULL));
    FILE *file = fopen(name, "wbe");
    if (file) {
        const bool is_written = fwrite(data, 1, size, file) == size;
        if (fclose(file) != 0 || !is_written || rename(name, path) != 0) {
            (void)remove(name);
        }
    }
    free(name);
}

void jn_vk_cache_save(jn_vk_pipelines *pipelines)
{
    const jn_vk_driver *d = pipelines->driver;
    size_t size = 0;
    if (!pipelines->cache || pipelines->n_saved == pipelines->count ||
        d->api.GetPipelineCacheData(d->device, pipelines->cache, &size, NULL) != VK_SUCCESS) {
        return;
    }
    pipelines->n_saved = pipelines->count;
    uint8_t *data = malloc(size + sizeof(uint64_t));
    if (data &&
        d->api.GetPipelineCacheData(d->device, pipelines->cache, &size, data) == VK_SUCCESS) {
        const uint64_t hash = seal(d, data, size);
        memcpy(data + size, &hash, sizeof hash);
        if (hash != pipelines->saved_hash) {
            replace_file(pipelines->cache_path, data, size + sizeof hash);
        }
        pipelines->saved_hash = hash;
    }
    free(data);
}
