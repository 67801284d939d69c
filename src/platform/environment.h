/* The settings of the process and of the system, which vendors' libraries go by. */
#ifndef JN_PLATFORM_ENVIRONMENT_H
#define JN_PLATFORM_ENVIRONMENT_H

#include "platform/folder.h"

enum { JN_PROPERTY_BYTES = 92 };

/* Writes one of Android's system properties, or "" if there is none. */
void jn_system_property(const char *name, char value[JN_PROPERTY_BYTES]);

/* These return false if memory runs out. They leave a variable that is right already alone, since
 * changing one races with the threads that read any. */
bool jn_variable_set(const char *name, const char *value);

/* Puts `folder` first in ADSP_LIBRARY_PATH, where Qualcomm's driver looks for the NPU's code. */
bool jn_dsp_folder_add(const char *folder);

typedef struct jn_found_library {
    char path[JN_PATH_BYTES]; /* absolute */
    uint64_t size_bytes;
    int64_t modified_seconds;
} jn_found_library;

/* Looks for `name`, or else for it with a version after it, in `folders`, in LD_LIBRARY_PATH and
 * in the system's usual folders. It loads nothing. */
bool jn_library_search(const char *const *folders, size_t n_folders, const char *name,
                       jn_found_library *found);

/* As jn_library_find(), but what the library prints on stdout as it loads is dropped, except on
 * Android. Other threads' output through stdio waits, and is not lost. */
bool jn_library_find_quietly(const char *library, const char *name, void *function);

#endif
