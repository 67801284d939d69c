/* The entry point, the settings and the instance. */
#include "vulkan/shim/shim.h"

#include "base/array.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

shim_counts fake_vulkan_counts;

void broken(const char *rule)
{
    fprintf(stderr, "fake libvulkan: %s\n", rule);
    abort();
}

static bool starts_with(const char *item, const char *word)
{
    return strcspn(item, ",=") == strlen(word) && strncmp(item, word, strlen(word)) == 0;
}

static const char *next_item(const char *item)
{
    const char *comma = strchr(item, ',');
    return comma ? comma + 1 : NULL;
}

unsigned setting(const char *word)
{
    for (const char *item = getenv("JUNCO_FAKE_VULKAN"); item; item = next_item(item)) {
        if (starts_with(item, word)) {
            return item[strlen(word)] == '=' ? (unsigned)strtoul(item + strlen(word) + 1, NULL, 10)
                                             : 1;
        }
    }
    return 0;
}

static void check_settings(void)
{
    static const char *const words[] = {"",
                                        "no-driver",
                                        "old",
                                        "no-memory",
                                        "zeros",
                                        "nan",
                                        "lost",
                                        "lost-at-token",
                                        "nan-at-token",
                                        "crash",
                                        "hang",
                                        "no-import",
                                        "no-file-import",
                                        "phone",
                                        "android",
                                        "discrete",
                                        "range",
                                        "allocations",
                                        "no-barriers"};
    for (const char *item = getenv("JUNCO_FAKE_VULKAN"); item; item = next_item(item)) {
        bool is_known = false;
        for (size_t i = 0; i < JN_COUNT(words); i++) {
            is_known = is_known || starts_with(item, words[i]);
        }
        require(is_known, "JUNCO_FAKE_VULKAN has a word that it does not know");
    }
}

static void *loader;
static _Atomic(VkInstance) last_instance;

__attribute__((constructor)) static void open_loader(void)
{
    loader = dlopen(REAL_LOADER, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    require(loader != NULL, "cannot open " REAL_LOADER);
}

static PFN_vkVoidFunction exported_function(const char *name)
{
    const void *address = dlsym(loader, name);
    PFN_vkVoidFunction function = NULL;
    memcpy(&function, &address, sizeof function);
    return function;
}

PFN_vkVoidFunction real_function(const char *name)
{
    const PFN_vkVoidFunction function = exported_function(name);
    return function ? function
                    : ((PFN_vkGetInstanceProcAddr)exported_function("vkGetInstanceProcAddr"))(
                          last_instance, name);
}

const void *find_in_chain(const void *next, VkStructureType type)
{
    const VkBaseInStructure *item = next;
    while (item && item->sType != type) {
        item = item->pNext;
    }
    return item;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info,
                               const VkAllocationCallbacks *allocator, VkInstance *out)
{
    shim_counts *c = &fake_vulkan_counts;
    check_settings();
    c->n_allocations = c->n_submissions = c->n_tokens = c->n_barriers = c->n_dispatches = 0;
    const VkResult result = setting("no-driver") ? VK_ERROR_INCOMPATIBLE_DRIVER
                                                 : REAL(CreateInstance)(info, allocator, out);
    if (result == VK_SUCCESS) {
        last_instance = *out;
        c->n_alive++;
    }
    return result;
}

static void DestroyInstance(VkInstance instance, const VkAllocationCallbacks *allocator)
{
    fake_vulkan_counts.n_alive--;
    REAL(DestroyInstance)(instance, allocator);
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name);

static PFN_vkVoidFunction replacement_for(const char *name)
{
    static const replacement own[] = {REPLACE(CreateInstance),
                                      REPLACE(DestroyInstance),
                                      REPLACE(GetDeviceProcAddr),
                                      {NULL, NULL}};
    static const replacement *const lists[] = {own, DEVICE_REPLACEMENTS, MEMORY_REPLACEMENTS,
                                               COMMAND_REPLACEMENTS};
    for (size_t i = 0; i < JN_COUNT(lists); i++) {
        for (const replacement *r = lists[i]; r->name; r++) {
            if (strcmp(r->name, name) == 0) {
                return r->function;
            }
        }
    }
    return NULL;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name)
{
    const PFN_vkVoidFunction function = replacement_for(name);
    return function ? function : REAL(GetDeviceProcAddr)(device, name);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name)
{
    const PFN_vkVoidFunction function = replacement_for(name);
    return function ? function : REAL(GetInstanceProcAddr)(instance, name);
}
