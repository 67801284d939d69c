/* A file that takes another's place only once it is whole and on the storage. */
#ifndef JN_PLATFORM_REPLACEMENT_H
#define JN_PLATFORM_REPLACEMENT_H

#include "junco.h"

/* A zeroed struct is closed. */
typedef struct jn_replacement {
    char *path;
    char *partial; /* where it is until then */
    bool is_open;
    bool is_placed;
    int fd;
    uint64_t size_bytes;
} jn_replacement;

/* False only if the system says that there is no such file, not if it fails to look. */
bool jn_path_may_exist(const char *path);

/* Starts an empty one that only its owner can read, and removes what a process that died left of
 * another. It is refused while another is being written. Close it even after a failure. */
junco_status jn_replacement_open(jn_replacement *file, const char *path, junco_error *error);
junco_status jn_replacement_write(jn_replacement *file, const void *data, size_t size,
                                  junco_error *error);
junco_status jn_replacement_place(jn_replacement *file, junco_error *error);

/* Deletes one that was not placed. */
void jn_replacement_close(jn_replacement *file);

#endif
