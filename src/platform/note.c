#include "platform/note.h"

#include "base/hash.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_BYTES = 1024 };

bool jn_folder_make(const char *path)
{
    char start[PATH_BYTES];
    const size_t size = strlen(path);
    struct stat info;
    for (size_t n = 1; n <= size && n < sizeof start && stat(path, &info) != 0; n++) {
        if (path[n] == '/' || n == size) {
            snprintf(start, sizeof start, "%.*s", (int)n, path);
            (void)mkdir(start, 0700);
        }
    }
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

jn_note jn_note_open(const char *folder, const char *name)
{
    char path[PATH_BYTES];
    if (!folder || snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_BYTES) {
        return (jn_note){0};
    }
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
    return (jn_note){fd >= 0, fd};
}

void jn_note_close(jn_note *note)
{
    if (note->is_open) {
        (void)close(note->fd);
    }
    *note = (jn_note){0};
}

bool jn_note_lock(const jn_note *note)
{
    return note->is_open && flock(note->fd, LOCK_EX | LOCK_NB) == 0;
}

void jn_note_read(const jn_note *note, void *record, size_t size)
{
    uint64_t sum = 0;
    if (!note->is_open || pread(note->fd, record, size, 0) != (ssize_t)size ||
        pread(note->fd, &sum, sizeof sum, (off_t)size) != sizeof sum ||
        sum != jn_hash(JN_HASH_START, record, size)) {
        memset(record, 0, size);
    }
}

/* A write that fails half-way fails the checksum. */
void jn_note_write(const jn_note *note, const void *record, size_t size)
{
    const uint64_t sum = jn_hash(JN_HASH_START, record, size);
    if (note->is_open && pwrite(note->fd, record, size, 0) == (ssize_t)size) {
        (void)!pwrite(note->fd, &sum, sizeof sum, (off_t)size);
    }
}
