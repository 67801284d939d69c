/* Functions of system libraries that a device may not have. */
#ifndef JN_PLATFORM_LIBRARY_H
#define JN_PLATFORM_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

#define JN_LIBANDROID "libandroid.so"

enum { JN_LIBRARY_PATH_BYTES = 4096 };

/* Stores the function `name`, or NULL (false), in the function pointer at `function`. The library
 * stays loaded for the life of the process, since it may have started threads. */
bool jn_library_find(const char *library, const char *name, void *function);

/* Writes the path of the first file with one of the `names`, which end with NULL, in the first of
 * the folders that has one. It loads nothing. */
bool jn_library_locate(const char *const *folders, size_t n_folders, const char *const *names,
                       char path[JN_LIBRARY_PATH_BYTES]);

#endif
