#include "platform/shared_memory.h"

#include "platform/library.h"

#include <sys/mman.h>
#include <unistd.h>

static int create_fd(size_t size_bytes)
{
#ifdef __ANDROID__
    int (*create)(const char *name, size_t size) = NULL;
    return jn_library_find(JN_LIBANDROID, "ASharedMemory_create", &create)
               ? create("junco", size_bytes)
               : -1;
#else
    const int fd = memfd_create("junco", MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, (off_t)size_bytes) != 0) {
        (void)close(fd);
        return -1;
    }
    return fd;
#endif
}

bool jn_shared_memory_create(jn_shared_memory *memory, size_t size_bytes)
{
    const int protection = PROT_READ | PROT_WRITE;
    const int fd = create_fd(size_bytes);
    if (fd < 0) {
        return false;
    }
    void *data = mmap(NULL, size_bytes, protection, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED) {
        (void)close(fd);
        return false;
    }
    *memory = (jn_shared_memory){data, size_bytes, fd, protection};
    return true;
}

void jn_shared_memory_close_fd(jn_shared_memory *memory)
{
    if (memory->data && memory->fd >= 0) {
        (void)close(memory->fd);
        memory->fd = -1;
    }
}

void jn_shared_memory_free(jn_shared_memory *memory)
{
    jn_shared_memory_close_fd(memory);
    if (memory->data) {
        (void)munmap(memory->data, memory->size_bytes);
    }
    *memory = (jn_shared_memory){0};
}
