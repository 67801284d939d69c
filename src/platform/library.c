#include "platform/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool jn_library_find(const char *library, const char *name, void *function)
{
    void *address = NULL;
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (handle) {
        address = dlsym(handle, name);
        (void)dlclose(handle);
    }
    memcpy(function, &address, sizeof address); /* ISO C has no cast for this */
    return address != NULL;
}

bool jn_library_locate(const char *const *folders, size_t n_folders, const char *const *names,
                       char path[JN_LIBRARY_PATH_BYTES])
{
    for (size_t i = 0; i < n_folders; i++) {
        for (const char *const *name = names; *name; name++) {
            const int size = snprintf(path, JN_LIBRARY_PATH_BYTES, "%s/%s", folders[i], *name);
            if (size < JN_LIBRARY_PATH_BYTES && access(path, F_OK) == 0) {
                return true;
            }
        }
    }
    return false;
}
