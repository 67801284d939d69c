#include "platform/environment.h"

#include "platform/library.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __aarch64__
#define MULTIARCH_FOLDER "/usr/lib/aarch64-linux-gnu"
#else
#define MULTIARCH_FOLDER "/usr/lib/x86_64-linux-gnu"
#endif

void jn_system_property(const char *name, char value[JN_PROPERTY_BYTES])
{
    int (*get)(const char *, char *) = NULL;
    value[0] = '\0';
#ifdef __ANDROID__
    (void)jn_library_find("libc.so", "__system_property_get", &get);
#endif
    if (get) {
        (void)get(name, value);
    }
}

bool jn_variable_set(const char *name, const char *value)
{
    const char *old = getenv(name);
    return (old && strcmp(old, value) == 0) || setenv(name, value, 1) == 0;
}

bool jn_dsp_folder_add(const char *folder)
{
    /* Setting the variable replaces the driver's own list, which is this. */
    static const char usual[] = "/vendor/lib/rfsa/adsp;/vendor/dsp/cdsp;/vendor/dsp;"
                                "/system/lib/rfsa/adsp;/usr/lib/rfsa/adsp;/usr/lib/dsp;/dsp";
    const char *old = getenv("ADSP_LIBRARY_PATH");
    const size_t size = strlen(folder);
    if (old && strcspn(old, ";") == size && strncmp(old, folder, size) == 0) {
        return true;
    }
    char *list = NULL;
    if (asprintf(&list, "%s;%s", folder, old && *old ? old : usual) < 0) {
        return false;
    }
    const bool ok = jn_variable_set("ADSP_LIBRARY_PATH", list);
    free(list);
    return ok;
}

typedef struct search {
    const char *name;
    jn_found_library *found;
} search;

/* The shortest name wins, since a package makes that a link to the version that it means. */
static void consider(void *user, const jn_folder_entry *entry)
{
    const search *s = user;
    const size_t size = strlen(s->name);
    if (entry->is_folder) {
        return;
    }
    const char *version = entry->name + size;
    const size_t path_size = strlen(entry->path);
    const size_t best_size = strlen(s->found->path);
    const bool is_better = best_size == 0 || path_size < best_size ||
                           (path_size == best_size && strcmp(entry->path, s->found->path) > 0);
    if (version[strspn(version, ".0123456789")] == '\0' && is_better) {
        memcpy(s->found->path, entry->path, path_size + 1);
        s->found->size_bytes = entry->size_bytes;
        s->found->modified_seconds = entry->modified_seconds;
    }
}

static bool search_folder(search *s, const char *folder)
{
    char *absolute = realpath(folder, NULL);
    if (absolute) {
        jn_folder_find(absolute, s->name, consider, s);
    }
    free(absolute);
    return s->found->path[0] != '\0';
}

static bool search_list(search *s, const char *list)
{
    while (list && *list) {
        char folder[JN_PATH_BYTES];
        const size_t size = strcspn(list, ":");
        snprintf(folder, sizeof folder, "%.*s", (int)size, list);
        if (search_folder(s, folder)) {
            return true;
        }
        list = strchr(list, ':');
        list = list ? list + 1 : NULL;
    }
    return false;
}

bool jn_library_search(const char *const *folders, size_t n_folders, const char *name,
                       jn_found_library *found)
{
    *found = (jn_found_library){.size_bytes = 0};
    search s = {name, found};
    for (size_t i = 0; i < n_folders; i++) {
        if (search_folder(&s, folders[i])) {
            return true;
        }
    }
    return search_list(&s, getenv("LD_LIBRARY_PATH")) ||
           search_list(&s, "/usr/local/lib:" MULTIARCH_FOLDER ":/usr/lib64:/usr/lib");
}

bool jn_library_find_quietly(const char *library, const char *name, void *function)
{
#ifdef __ANDROID__
    return jn_library_find(library, name, function);
#else
    flockfile(stdout);
    (void)fflush(stdout);
    const int saved = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    const int sink = saved < 0 ? -1 : open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (sink >= 0) {
        (void)dup2(sink, STDOUT_FILENO);
        (void)close(sink);
    }
    const bool is_found = jn_library_find(library, name, function);
    (void)fflush(stdout);
    if (saved >= 0) {
        (void)dup2(saved, STDOUT_FILENO);
        (void)close(saved);
    }
    funlockfile(stdout);
    return is_found;
#endif
}
