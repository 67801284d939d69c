#include "backends/vulkan/api.h"

#include "base/error.h"
#include "platform/graphics.h"
#include "platform/library.h"
#include "platform/thread.h"

#define FIND(name)                                                                                 \
    api->name = (PFN_vk##name)find(handle, "vk" #name);                                            \
    missing = api->name ? missing : #name;

static junco_status require(const char *missing, junco_error *error)
{
    return missing ? jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                             "this system's Vulkan has no vk%s, so it is older than 1.1; update "
                             "the GPU's driver",
                             missing)
                   : JUNCO_OK;
}

static junco_status open_loader(jn_vk_api *api, const jn_device_options *options,
                                junco_error *error)
{
    const char *const *names = jn_vulkan_loader_names;
    char path[JN_LIBRARY_PATH_BYTES];
    if (jn_library_locate(options->library_folders, options->n_library_folders, names, path)) {
        return jn_library_find(path, "vkGetInstanceProcAddr", &api->GetInstanceProcAddr)
                   ? JUNCO_OK
                   : jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                             "%.300s is not a Vulkan loader that this process can use; replace it, "
                             "or leave its folder out",
                             path);
    }
    for (; *names; names++) {
        if (jn_library_find(*names, "vkGetInstanceProcAddr", &api->GetInstanceProcAddr)) {
            return JUNCO_OK;
        }
    }
    return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                   "there is no Vulkan loader (libvulkan.so.1); install one (Debian: libvulkan1) "
                   "and the GPU's driver");
}

junco_status jn_vk_find_loader(jn_vk_api *api, const jn_device_options *options, junco_error *error)
{
    JN_TRY(open_loader(api, options, error));
    const PFN_vkGetInstanceProcAddr find = api->GetInstanceProcAddr;
    VkInstance handle = VK_NULL_HANDLE;
    const char *missing = NULL;
    JN_VK_LOADER_FUNCTIONS(FIND)
    return require(missing, error);
}

junco_status jn_vk_find_instance_functions(jn_vk_api *api, VkInstance instance, junco_error *error)
{
    const PFN_vkGetInstanceProcAddr find = api->GetInstanceProcAddr;
    VkInstance handle = instance;
    const char *missing = NULL;
    JN_VK_INSTANCE_FUNCTIONS(FIND)
    return require(missing, error);
}

junco_status jn_vk_find_device_functions(jn_vk_api *api, VkDevice device, junco_error *error)
{
    const PFN_vkGetDeviceProcAddr find = api->GetDeviceProcAddr;
    VkDevice handle = device;
    const char *missing = NULL;
    JN_VK_DEVICE_FUNCTIONS(FIND)
    return require(missing, error);
}

junco_status jn_vk_check(VkResult result, const char *what, junco_error *error)
{
    switch (result) {
    case VK_SUCCESS:
        return JUNCO_OK;
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_MEMORY_MAP_FAILED:
        return jn_fail(error, JUNCO_ERR_MEMORY,
                       "the GPU is out of memory and could not %s; free some, or place less on it",
                       what);
    case VK_ERROR_TOO_MANY_OBJECTS:
        return jn_fail(error, JUNCO_ERR_MEMORY,
                       "the GPU is out of memory allocations and could not %s; close a "
                       "conversation, or use a shorter context",
                       what);
    case VK_ERROR_DEVICE_LOST:
        return jn_fail(error, JUNCO_ERR_IO,
                       "the GPU was lost (VK_ERROR_DEVICE_LOST) and could not %s; update its "
                       "driver, or use another device",
                       what);
    default:
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the GPU's driver could not %s (VkResult %d); update it, or use another "
                       "device",
                       what, (int)result);
    }
}

typedef struct errand {
    junco_status (*run)(void *, junco_error *);
    void *argument;
    junco_error *error;
    junco_status status;
} errand;

static void run_errand(void *argument)
{
    errand *e = argument;
    e->status = e->run(e->argument, e->error);
}

junco_status jn_vk_run_apart(junco_status (*run)(void *, junco_error *), void *argument,
                             junco_error *error)
{
    errand e = {run, argument, error, JUNCO_OK};
    jn_thread *thread = jn_thread_create(run_errand, &e);
    jn_thread_join(thread);
    return thread ? e.status : jn_fail_memory(error, "a thread for the GPU's driver");
}
