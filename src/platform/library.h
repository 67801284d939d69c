/* Functions of system libraries that a device may not have. */
#ifndef JN_PLATFORM_LIBRARY_H
#define JN_PLATFORM_LIBRARY_H

#include <stdbool.h>

#define JN_LIBANDROID "libandroid.so"

/* Stores the function `name`, or NULL (false), in the function pointer at `function`. The library
 * stays loaded for the life of the process, since it may have started threads. */
bool jn_library_find(const char *library, const char *name, void *function);

#endif
