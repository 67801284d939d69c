#include "platform/folder.h"

#include "base/error.h"
#include "platform/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

bool jn_path_join(char path[JN_PATH_BYTES], const char *folder, const char *name)
{
    return snprintf(path, JN_PATH_BYTES, "%s/%s", folder, name) < JN_PATH_BYTES;
}

static junco_status fail_too_long(junco_error *error, const char *folder)
{
    return jn_fail(error, JUNCO_ERR_IO, "the path of \"%.200s\" is too long; use a shorter one",
                   folder);
}

/* Gives an errno, or 0. */
static int write_all(const char *path, const char *data, size_t size)
{
    const int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    int cause = fd < 0 ? errno : 0;
    for (size_t at = 0; cause == 0 && at < size;) {
        const ssize_t n = pwrite(fd, data + at, size - at, (off_t)at);
        cause = n < 0 && errno != EINTR ? errno : 0;
        at += n < 0 ? 0 : (size_t)n;
    }
    return fd >= 0 && close(fd) != 0 && cause == 0 ? errno : cause;
}

junco_status jn_folder_write(const char *folder, const char *name, const void *data, size_t size,
                             junco_error *error)
{
    char path[JN_PATH_BYTES];
    char partial[JN_PATH_BYTES + 8];
    if (!jn_path_join(path, folder, name)) {
        return fail_too_long(error, folder);
    }
    snprintf(partial, sizeof partial, "%s.part", path);
    int cause = write_all(partial, data, size);
    cause = cause == 0 && rename(partial, path) != 0 ? errno : cause;
    if (cause != 0) {
        (void)remove(partial);
        return jn_file_fail_to_write(path, cause, error);
    }
    return JUNCO_OK;
}

junco_status jn_folder_read(const char *folder, const char *name, jn_bytes *bytes,
                            junco_error *error)
{
    char path[JN_PATH_BYTES];
    jn_file file = {0};
    if (!jn_path_join(path, folder, name)) {
        return fail_too_long(error, folder);
    }
    JN_TRY(jn_file_open(&file, path, error));
    const size_t size = (size_t)file.size_bytes;
    *bytes = (jn_bytes){calloc(size + 1, 1), size, size + 1};
    const junco_status status = bytes->items ? jn_file_read(&file, 0, size, bytes->items, error)
                                             : jn_fail_memory(error, "a file");
    jn_file_close(&file);
    return status;
}

void jn_folder_list(const char *folder, void (*visit)(void *user, const jn_folder_entry *entry),
                    void *user)
{
    jn_folder_find(folder, "", visit, user);
}

void jn_folder_find(const char *folder, const char *prefix,
                    void (*visit)(void *user, const jn_folder_entry *entry), void *user)
{
    DIR *listing = opendir(folder);
    if (!listing) {
        return;
    }
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    for (const struct dirent *e = readdir(listing); e; e = readdir(listing)) {
        char path[JN_PATH_BYTES];
        struct stat info;
        if (strncmp(e->d_name, prefix, strlen(prefix)) == 0 && strcmp(e->d_name, ".") != 0 &&
            strcmp(e->d_name, "..") != 0 && jn_path_join(path, folder, e->d_name) &&
            stat(path, &info) == 0) {
            visit(user,
                  &(jn_folder_entry){e->d_name, path, S_ISDIR(info.st_mode), (uint64_t)info.st_size,
                                     info.st_mtim.tv_sec,
                                     (double)(now.tv_sec - info.st_mtim.tv_sec) +
                                         1e-9 * (double)(now.tv_nsec - info.st_mtim.tv_nsec)});
        }
    }
    (void)closedir(listing);
}

static void remove_entry(void *user, const jn_folder_entry *entry)
{
    (void)user;
    (void)remove(entry->path);
}

void jn_folder_remove(const char *folder)
{
    jn_folder_list(folder, remove_entry, NULL);
    (void)remove(folder);
}

void jn_folder_touch(const char *folder)
{
    (void)utimensat(AT_FDCWD, folder, NULL, 0);
}

bool jn_folder_move(const char *from, const char *to)
{
    return rename(from, to) == 0;
}
