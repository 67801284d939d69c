#include "platform/file.h"

#include "base/error.h"
#include "platform/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* strerror() follows the locale and is not safe on threads, and it offers no remedy. */
static const char *explain(int code)
{
    switch (code) {
    case ENOENT:
    case ENOTDIR:
        return "there is no such file; check the path";
    case EACCES:
    case EPERM:
        return "permission denied; it must be readable by this process";
    case EBADF:
        return "it is not open for reading; pass a descriptor that is";
    case ENAMETOOLONG:
        return "the path is too long; use a shorter one";
    case ELOOP:
        return "its symbolic links form a loop; check the path";
    case EMFILE:
    case ENFILE:
        return "too many files are open; close some or raise the limit";
    case ENOMEM:
        return "memory or address space ran out; free some or use a smaller file";
    case ENODEV:
        return "its file system cannot map files; copy it to local storage";
    case ENXIO:
        return "it is a socket or a device; name a regular file";
    default:
        return "the system reported an error; check the storage and try again";
    }
}

static junco_status fail_system(const jn_file *file, const char *verb, junco_error *error)
{
    const int code = errno;
    const junco_status status = code == ENOMEM ? JUNCO_ERR_MEMORY : JUNCO_ERR_IO;
    return jn_fail(error, status, "cannot %s %s: %s (errno %d)", verb, file->name, explain(code),
                   code);
}

junco_status jn_file_fail_to_write(const char *path, int code, junco_error *error)
{
    const char *why = code == ENOSPC || code == EDQUOT    ? "the storage is full; free some"
                      : code == ENOENT || code == ENOTDIR ? "there is no such folder; make it first"
                      : code == EACCES || code == EPERM || code == EROFS
                          ? "permission denied; check that its folder can be written"
                      : code == ENOMEM ? "memory ran out; free some"
                                       : explain(code);
    return jn_fail(error, code == ENOMEM ? JUNCO_ERR_MEMORY : JUNCO_ERR_IO,
                   "cannot write '%.200s': %s (errno %d)", path, why, code);
}

static junco_status check_regular(const jn_file *file, const struct stat *info, junco_error *error)
{
    if (S_ISREG(info->st_mode)) {
        return JUNCO_OK;
    }
    if (S_ISDIR(info->st_mode)) {
        return jn_fail(error, JUNCO_ERR_IO, "%s is a directory; name a file inside it", file->name);
    }
    const char *kind = S_ISSOCK(info->st_mode) ? "socket" : "device";
    return jn_fail(error, JUNCO_ERR_IO,
                   "%s is a %s, which cannot be mapped; save the data to a regular file first",
                   file->name, S_ISFIFO(info->st_mode) ? "pipe" : kind);
}

/* Takes over `fd`, the result of a call that has just been made. */
static junco_status adopt(jn_file *file, int fd, junco_error *error)
{
    if (fd < 0) {
        return fail_system(file, "open", error);
    }
    struct stat info;
    const junco_status status = fstat(fd, &info) == 0 ? check_regular(file, &info, error)
                                                      : fail_system(file, "examine", error);
    if (status != JUNCO_OK) {
        (void)close(fd);
        return status;
    }
    file->is_open = true;
    file->fd = fd;
    file->size_bytes = (uint64_t)info.st_size;
    return JUNCO_OK;
}

junco_status jn_file_open(jn_file *file, const char *path, junco_error *error)
{
    enum { SHOWN_BYTES = 200 };
    *file = (jn_file){0};
    const size_t length = strlen(path);
    const char *shown = length > SHOWN_BYTES ? path + length - SHOWN_BYTES : path;
    (void)snprintf(file->name, sizeof file->name, "'%s%.*s'", shown == path ? "" : "...",
                   SHOWN_BYTES, shown);

    /* Merely opening a device can have effects, so look first. O_NONBLOCK covers the race. */
    struct stat info;
    if (stat(path, &info) == 0) {
        JN_TRY(check_regular(file, &info, error));
    }
    int fd = -1;
    do {
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    } while (fd < 0 && errno == EINTR);
    return adopt(file, fd, error);
}

junco_status jn_file_open_fd(jn_file *file, int fd, junco_error *error)
{
    *file = (jn_file){0};
    (void)snprintf(file->name, sizeof file->name, "file descriptor %d", fd);
    return adopt(file, fcntl(fd, F_DUPFD_CLOEXEC, 0), error);
}

/* A duplicate would share its flags with the caller's descriptor. */
bool jn_file_reopen_direct(jn_file *direct, const jn_file *file)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file->fd);
    *direct = *file;
    direct->fd = open(path, O_RDONLY | O_CLOEXEC | O_DIRECT);
    direct->is_open = direct->fd >= 0;
    return direct->is_open;
}

void jn_file_close(jn_file *file)
{
    if (file->is_open) {
        (void)close(file->fd);
        file->is_open = false;
    }
}

junco_status jn_file_read(const jn_file *file, uint64_t offset, size_t size, void *out,
                          junco_error *error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got =
            pread(file->fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (got == 0) {
            return jn_fail(error, JUNCO_ERR_IO,
                           "%s has become shorter; do not change a file while it is open",
                           file->name);
        }
        if (got < 0 && errno != EINTR) {
            return fail_system(file, "read", error);
        }
        done += got > 0 ? (size_t)got : 0;
    }
    return JUNCO_OK;
}

bool jn_file_read_direct(const jn_file *direct, uint64_t offset, size_t size, size_t room,
                         void *out)
{
    ssize_t got = -1;
    do {
        got = pread(direct->fd, out, room, (off_t)offset);
    } while (got < 0 && errno == EINTR);
    return got >= 0 && (size_t)got >= size;
}

void jn_file_uncache(const jn_file *file, uint64_t offset, uint64_t size)
{
    (void)posix_fadvise(file->fd, (off_t)offset, (off_t)size, POSIX_FADV_DONTNEED);
}

void jn_file_will_read(const jn_file *file, uint64_t offset, size_t size)
{
    (void)posix_fadvise(file->fd, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
}

/* A huge page can back a file only where the address and the offset agree modulo its size, and
 * older kernels do not arrange that. So reserve more than is needed, map over the right part and
 * trim the rest. */
static void *map_for_huge_pages(int fd, uint64_t offset, size_t size, size_t page)
{
    const size_t huge = page * (page / sizeof(uint64_t)); /* what one page table covers */
    char *room = MAP_FAILED;
    if (size >= huge) {
        room = mmap(NULL, size + huge, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    if (room == MAP_FAILED) {
        return mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, (off_t)offset);
    }
    const size_t skip = (size_t)((offset - (uintptr_t)room) % huge);
    void *pages = mmap(room + skip, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, (off_t)offset);
    if (pages == MAP_FAILED) {
        const int code = errno;
        (void)munmap(room, size + huge);
        errno = code;
        return MAP_FAILED;
    }
    if (skip) {
        (void)munmap(room, skip);
    }
    (void)munmap(room + skip + size, huge - skip);
    (void)madvise(pages, size, MADV_HUGEPAGE); /* only a hint, and some kernels lack it */
    return pages;
}

junco_status jn_file_map(const jn_file *file, uint64_t offset, uint64_t size, jn_mapping *out,
                         junco_error *error)
{
    *out = (jn_mapping){0};
    if (size > SIZE_MAX / 2) {
        return jn_fail(error, JUNCO_ERR_LIMIT,
                       "%s is too large to map in this process; use a 64-bit build", file->name);
    }
    const size_t page = jn_page_bytes();
    const size_t lead = (size_t)(offset % page);
    const size_t pages_bytes = (lead + (size_t)size + page - 1) / page * page;
    void *pages = map_for_huge_pages(file->fd, offset - lead, pages_bytes, page);
    if (pages == MAP_FAILED) {
        return fail_system(file, "map", error);
    }
    *out = (jn_mapping){(const uint8_t *)pages + lead, pages, pages_bytes};
    return JUNCO_OK;
}

typedef struct page_run {
    char *start;
    size_t size;
} page_run;

/* The pages that the bytes reach, or only those that they fill. */
static page_run pages_of(const jn_mapping *mapping, const uint8_t *data, size_t size, bool filled)
{
    const size_t page = jn_page_bytes();
    const size_t offset = (size_t)(data - (const uint8_t *)mapping->pages);
    const size_t first = (offset + (filled ? page - 1 : 0)) / page * page;
    const size_t end = (offset + size + (filled ? 0 : page - 1)) / page * page;
    return (page_run){(char *)mapping->pages + first, end > first ? end - first : 0};
}

void jn_file_drop(const jn_mapping *mapping, const uint8_t *data, size_t size)
{
    const page_run run = pages_of(mapping, data, size, false);
    (void)madvise(run.start, run.size, MADV_DONTNEED);
}

void jn_file_fence(const jn_mapping *mapping, const uint8_t *data, size_t size)
{
    const page_run run = pages_of(mapping, data, size, true);
    (void)mprotect(run.start, run.size, PROT_NONE);
    (void)madvise(run.start, run.size, MADV_DONTNEED);
}

bool jn_file_unfence(const jn_mapping *mapping, const uint8_t *data, size_t size)
{
    const page_run run = pages_of(mapping, data, size, false);
    return mprotect(run.start, run.size, PROT_READ) == 0;
}

void jn_file_unmap(jn_mapping *mapping)
{
    if (mapping->pages) {
        (void)munmap(mapping->pages, mapping->pages_bytes);
    }
    *mapping = (jn_mapping){0};
}
