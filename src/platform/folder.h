/* Flat folders of files that are written whole, for caches and exports. */
#ifndef JN_PLATFORM_FOLDER_H
#define JN_PLATFORM_FOLDER_H

#include "base/array.h"

enum { JN_PATH_BYTES = 1024 };

/* Writes `folder`/`name`. False if that is too long. */
bool jn_path_join(char path[JN_PATH_BYTES], const char *folder, const char *name);

/* Replaces the file, under its name only once it is whole. */
junco_status jn_folder_write(const char *folder, const char *name, const void *data, size_t size,
                             junco_error *error);

/* Fills empty `bytes`, which the caller frees even after a failure. */
junco_status jn_folder_read(const char *folder, const char *name, jn_bytes *bytes,
                            junco_error *error);

typedef struct jn_folder_entry {
    const char *name;
    const char *path;
    bool is_folder;
    uint64_t size_bytes;
    int64_t modified_seconds;
    double age_seconds; /* since then, more finely */
} jn_folder_entry;

/* Visits what is in a folder, in no order. `visit` may delete its entry. */
void jn_folder_list(const char *folder, void (*visit)(void *user, const jn_folder_entry *entry),
                    void *user);

/* The same for the names that start with `prefix`, which is far quicker in a large folder. */
void jn_folder_find(const char *folder, const char *prefix,
                    void (*visit)(void *user, const jn_folder_entry *entry), void *user);

/* Deletes a folder and the files in it. */
void jn_folder_remove(const char *folder);

/* Makes its age 0. */
void jn_folder_touch(const char *folder);

/* False if `to` is a folder with anything in it. */
bool jn_folder_move(const char *from, const char *to);

#endif
