/* A file in memory, for the functions that take a path. */
#ifndef TESTS_FUZZ_MEMORY_FILE_H
#define TESTS_FUZZ_MEMORY_FILE_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct memory_file {
    int fd; /* the caller closes it */
    char path[32];
} memory_file;

static inline memory_file memory_file_of(const void *data, size_t size)
{
    memory_file file = {.fd = memfd_create("input", 0)};
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    if (pwrite(file.fd, data, size, 0) != (ssize_t)size) {
        abort();
    }
    return file;
}

#endif
