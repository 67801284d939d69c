#include "platform/library.h"

#include <dlfcn.h>
#include <string.h>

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
