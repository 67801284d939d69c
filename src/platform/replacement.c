#include "platform/replacement.h"

#include "base/error.h"
#include "platform/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { N_ATTEMPTS = 4 };

static junco_status fail_system(const jn_replacement *file, junco_error *error)
{
    return jn_file_fail_to_write(file->path, errno, error);
}

bool jn_path_may_exist(const char *path)
{
    return access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

/* Whoever has the lock on the file that bears the name may write, move or delete it. A file system
 * that has no locks lets everyone. */
static bool takes_lock(int fd, const char *path)
{
    struct stat opened;
    struct stat named;
    return (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EAGAIN) && fstat(fd, &opened) == 0 &&
           stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

static void remove_abandoned(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0) {
        if (takes_lock(fd, path)) {
            (void)remove(path);
        }
        (void)close(fd);
    }
}

junco_status jn_replacement_open(jn_replacement *file, const char *path, junco_error *error)
{
    *file = (jn_replacement){.path = realpath(path, NULL)}; /* so that a link stays one */
    if (!file->path && (errno == ENOMEM || errno == EIO || errno == EMFILE || errno == ENFILE)) {
        return jn_file_fail_to_write(path, errno, error);
    }
    file->path = file->path ? file->path : strdup(path);
    if (!file->path || asprintf(&file->partial, "%s.junco-part", file->path) < 0) {
        file->partial = NULL;
        return jn_fail_memory(error, "the file's name");
    }
    for (size_t i = 0; i < N_ATTEMPTS; i++) {
        remove_abandoned(file->partial);
        file->fd = open(file->partial, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (file->fd < 0 && errno != EEXIST && errno != EINTR) {
            return fail_system(file, error);
        }
        file->is_open = file->fd >= 0 && takes_lock(file->fd, file->partial);
        if (file->is_open) {
            return JUNCO_OK;
        }
        if (file->fd >= 0) {
            (void)close(file->fd);
        }
    }
    return jn_fail(error, JUNCO_ERR_IO,
                   "'%.200s' is being written by someone else; wait for that, or use another name",
                   file->partial);
}

junco_status jn_replacement_write(jn_replacement *file, const void *data, size_t size,
                                  junco_error *error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t n = pwrite(file->fd, (const char *)data + done, size - done,
                                 (off_t)(file->size_bytes + done));
        if (n < 0 && errno != EINTR) {
            return fail_system(file, error);
        }
        done += n > 0 ? (size_t)n : 0;
    }
    file->size_bytes += size;
    return JUNCO_OK;
}

/* Without it, a loss of power may bring the old file back. Not every file system allows it. */
static void sync_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    char *folder = slash ? strndup(path, (size_t)(slash - path) + 1) : strdup(".");
    const int fd = folder ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        (void)fsync(fd);
        (void)close(fd);
    }
    free(folder);
}

junco_status jn_replacement_place(jn_replacement *file, junco_error *error)
{
    int result = 0;
    do {
        result = fsync(file->fd);
    } while (result != 0 && errno == EINTR);
    if (result != 0 || rename(file->partial, file->path) != 0) {
        return fail_system(file, error);
    }
    file->is_placed = true;
    sync_folder(file->path);
    return JUNCO_OK;
}

void jn_replacement_close(jn_replacement *file)
{
    if (file->is_open) {
        if (!file->is_placed) {
            (void)remove(file->partial);
        }
        (void)close(file->fd);
    }
    free(file->partial);
    free(file->path);
    *file = (jn_replacement){0};
}
