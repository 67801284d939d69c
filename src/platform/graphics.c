#include "platform/graphics.h"

#include "base/array.h"
#include "base/hash.h"
#include "platform/library.h"
#include "platform/sysfs.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const jn_vulkan_loader_names[] = {"libvulkan.so.1", "libvulkan.so", NULL};

typedef void visitor(uint64_t *hash, const char *path, const char *detail);

static void add_bytes(uint64_t *hash, const void *data, size_t size)
{
    *hash = jn_hash(*hash, data, size);
}

static void add_text(uint64_t *hash, const char *text)
{
    add_bytes(hash, text ? text : "", text ? strlen(text) + 1 : 1);
}

/* Returns whether it is a folder. */
static bool add_file(uint64_t *hash, const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0) {
        return false;
    }
    if (!S_ISDIR(info.st_mode)) {
        add_text(hash, path);
        add_bytes(hash, &info.st_size, sizeof info.st_size);
#ifndef __ANDROID__ /* whose system files all have one time, and change with its build */
        add_bytes(hash, &info.st_mtim, sizeof info.st_mtim);
#endif
    }
    return S_ISDIR(info.st_mode);
}

#ifdef __ANDROID__

static void add_system(uint64_t *hash)
{
    static const char *const properties[] = {
        "ro.build.fingerprint",    "ro.vendor.build.fingerprint",
        "ro.hardware.vulkan",      "ro.board.platform",
        "ro.gfx.driver.0",         "ro.gfx.driver.1",
        "ro.gfx.driver_build_time"};
    int (*get)(const char *, char *) = NULL;
    (void)jn_library_find("libc.so", "__system_property_get", &get);
    for (size_t i = 0; get && i < JN_COUNT(properties); i++) {
        char value[92] = ""; /* PROP_VALUE_MAX */
        (void)get(properties[i], value);
        add_text(hash, value);
    }
}

#else

/* Visits each path of a list with colons, with `suffix` after it. */
static void visit_list(uint64_t *hash, const char *list, const char *suffix, visitor *visit)
{
    while (list && *list) {
        char path[JN_LIBRARY_PATH_BYTES];
        const size_t size = strcspn(list, ":");
        snprintf(path, sizeof path, "%.*s%s%s", (int)size, list, *suffix ? "/" : "", suffix);
        visit(hash, path, NULL);
        list = strchr(list, ':');
        list = list ? list + 1 : NULL;
    }
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static void visit_folder(uint64_t *hash, const char *folder, visitor *visit)
{
    struct dirent **entries = NULL;
    const int n_entries = scandir(folder, &entries, NULL, by_name);
    for (int i = 0; i < n_entries; i++) {
        char path[JN_LIBRARY_PATH_BYTES];
        if (entries[i]->d_name[0] != '.' &&
            snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name) < (int)sizeof path) {
            visit(hash, path, entries[i]->d_name);
        }
        free(entries[i]);
    }
    free(entries);
}

static void add_candidate(uint64_t *hash, const char *path, const char *name)
{
    (void)name;
    (void)add_file(hash, path);
}

/* Wherever dlopen() is likely to find a library of that name. */
static void add_library(uint64_t *hash, const char *name)
{
    visit_list(hash, getenv("LD_LIBRARY_PATH"), name, add_candidate);
    visit_list(hash,
               "/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib:"
               "/usr/local/lib",
               name, add_candidate);
}

/* A driver's manifest and the library that it names, or a folder of manifests. */
static void add_manifest(uint64_t *hash, const char *path, const char *name)
{
    if (add_file(hash, path)) {
        if (!name) {
            visit_folder(hash, path, add_manifest);
        }
        return;
    }
    char text[2048] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = 0;
        (void)fclose(file);
    }
    char *key = strstr(text, "\"library_path\"");
    char *library = key ? strchr(key + strlen("\"library_path\""), '"') : NULL;
    char *end = library ? strchr(++library, '"') : NULL;
    if (!end) {
        return;
    }
    *end = 0;
    const char *slash = strrchr(path, '/');
    if (!strchr(library, '/')) {
        add_library(hash, library);
    } else if (library[0] == '/' || !slash) {
        (void)add_file(hash, library);
    } else {
        char joined[JN_LIBRARY_PATH_BYTES];
        snprintf(joined, sizeof joined, "%.*s/%s", (int)(slash - path), path, library);
        (void)add_file(hash, joined);
    }
}

/* These files come from the kernel's records, so reading them does not wake the GPU. */
static void add_gpu(uint64_t *hash, const char *path, const char *name)
{
    static const char *const facts[] = {"device/vendor", "device/device", "device/modalias"};
    for (size_t i = 0; strncmp(name, "renderD", 7) == 0 && i < JN_COUNT(facts); i++) {
        char line[JN_SYSFS_LINE_BYTES];
        (void)jn_sysfs_line(path, facts[i], line);
        add_text(hash, line);
    }
}

static void add_system(uint64_t *hash)
{
    static const char *const prefixes[] = {"VK_",   "MESA_", "LP_",       "GALLIVM_",
                                           "RADV_", "ANV_",  "TU_",       "PAN_",
                                           "NVK_",  "__NV_", "DRI_PRIME", "AMD_VULKAN_"};
    static const char *const lists[] = {"VK_DRIVER_FILES", "VK_ICD_FILENAMES",
                                        "VK_ADD_DRIVER_FILES"};
    static const char *const roots[] = {"XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_DATA_HOME",
                                        "XDG_DATA_DIRS"};
    uint64_t settings = 0; /* a sum, since their order means nothing */
    for (char **setting = environ; setting && *setting; setting++) {
        for (size_t i = 0; i < JN_COUNT(prefixes); i++) {
            uint64_t one = 0;
            if (strncmp(*setting, prefixes[i], strlen(prefixes[i])) == 0) {
                add_text(&one, *setting);
            }
            settings += one;
        }
    }
    add_bytes(hash, &settings, sizeof settings);
    add_library(hash, jn_vulkan_loader_names[0]);
    for (size_t i = 0; i < JN_COUNT(lists); i++) {
        visit_list(hash, getenv(lists[i]), "", add_manifest);
    }
    for (size_t i = 0; i < JN_COUNT(roots); i++) {
        visit_list(hash, getenv(roots[i]), "vulkan/icd.d", add_manifest);
    }
    visit_list(hash, getenv("HOME"), ".config/vulkan/icd.d", add_manifest);
    visit_list(hash, getenv("HOME"), ".local/share/vulkan/icd.d", add_manifest);
    visit_list(hash, "/etc/xdg:/etc:/usr/local/share:/usr/share", "vulkan/icd.d", add_manifest);
    visit_folder(hash, "/sys/class/drm", add_gpu);
}

#endif

uint64_t jn_graphics_fingerprint(const char *const *folders, size_t n_folders)
{
    uint64_t hash = JN_HASH_START;
    char loader[JN_LIBRARY_PATH_BYTES];
    if (jn_library_locate(folders, n_folders, jn_vulkan_loader_names, loader)) {
        (void)add_file(&hash, loader);
    }
    add_system(&hash);
    return hash;
}
