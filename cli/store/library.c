/* Libraries that are opened when first needed. Linking libcurl would load it and some thirty others
 * before every command's main(). */
#include "store/store.h"

#include <dlfcn.h>
#include <string.h>

bool bind_library(const char *file, const symbol *symbols, size_t n_symbols)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; library && i < n_symbols; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address) {
            dlclose(library);
            return false;
        }
        memcpy(symbols[i].address_out, (const void *)&address, sizeof address);
    }
    return library != NULL;
}
