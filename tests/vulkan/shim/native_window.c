#include "vulkan/shim/native_window.h"

#include "base/sizes.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct AHardwareBuffer {
    AHardwareBuffer *next;
    AHardwareBuffer_Desc description;
    size_t size;
    void *for_cpu, *for_driver;
    unsigned n_references, n_locks;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static AHardwareBuffer *buffers;

static void require(bool holds, const char *rule)
{
    if (!holds) {
        fprintf(stderr, "fake libnativewindow: %s\n", rule);
        abort();
    }
}

__attribute__((destructor)) static void check_for_leaks(void)
{
    require(!buffers, "a buffer was never released");
}

/* Takes the mutex, and returns the link to the buffer. */
static AHardwareBuffer **enter(const AHardwareBuffer *buffer)
{
    pthread_mutex_lock(&mutex);
    AHardwareBuffer **link = &buffers;
    while (*link && *link != buffer) {
        link = &(*link)->next;
    }
    require(*link != NULL, "that is not a live buffer");
    return link;
}

static bool is_valid(const AHardwareBuffer_Desc *d)
{
    const uint64_t barred = USAGE_GPU_SAMPLED_IMAGE | USAGE_GPU_FRAMEBUFFER | USAGE_GPU_CUBE_MAP |
                            USAGE_GPU_MIPMAP_COMPLETE | USAGE_VIDEO_ENCODE;
    const bool is_hidden = d->usage & USAGE_PROTECTED_CONTENT;
    return d->format == FORMAT_BLOB && d->width > 0 && d->height == 1 && d->layers == 1 &&
           !d->rfu0 && !d->rfu1 && !(d->usage & barred) &&
           !(is_hidden && d->usage & (USAGE_CPU_READ | USAGE_CPU_WRITE));
}

int AHardwareBuffer_allocate(const AHardwareBuffer_Desc *description, AHardwareBuffer **out)
{
    if (!description || !out || !is_valid(description)) {
        return -EINVAL;
    }
    AHardwareBuffer *b = malloc(sizeof *b);
    const size_t size = jn_round_up(description->width, (size_t)sysconf(_SC_PAGESIZE));
    const int fd = memfd_create("blob", MFD_CLOEXEC);
    require(b && fd >= 0 && ftruncate(fd, (off_t)size) == 0, "it has run out of memory");
    *b =
        (AHardwareBuffer){.description = *description,
                          .size = size,
                          .for_cpu = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, 0),
                          .for_driver = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
                          .n_references = 1};
    close(fd);
    require(b->for_cpu != MAP_FAILED && b->for_driver != MAP_FAILED, "it has run out of memory");
    b->description.stride = description->width;
    memset(b->for_driver, 0xA5, size);
    pthread_mutex_lock(&mutex);
    b->next = buffers;
    buffers = b;
    pthread_mutex_unlock(&mutex);
    *out = b;
    return 0;
}

void AHardwareBuffer_acquire(AHardwareBuffer *buffer)
{
    (*enter(buffer))->n_references++;
    pthread_mutex_unlock(&mutex);
}

void AHardwareBuffer_release(AHardwareBuffer *buffer)
{
    AHardwareBuffer **link = enter(buffer);
    if (--buffer->n_references == 0) {
        require(buffer->n_locks == 0, "a locked buffer was freed");
        *link = buffer->next;
        munmap(buffer->for_cpu, buffer->size);
        munmap(buffer->for_driver, buffer->size);
        free(buffer);
    }
    pthread_mutex_unlock(&mutex);
}

void AHardwareBuffer_describe(const AHardwareBuffer *buffer, AHardwareBuffer_Desc *out)
{
    *out = (*enter(buffer))->description;
    pthread_mutex_unlock(&mutex);
}

int AHardwareBuffer_lock(AHardwareBuffer *buffer, uint64_t usage, int32_t fence, const ARect *area,
                         void **out)
{
    if (!buffer) {
        return -EINVAL;
    }
    const uint64_t given = (*enter(buffer))->description.usage;
    require(fence < 0 && !area, "it has neither fences nor areas");
    const bool is_allowed = usage && !(usage & ~(uint64_t)(USAGE_CPU_READ | USAGE_CPU_WRITE)) &&
                            (!(usage & USAGE_CPU_READ) || given & USAGE_CPU_READ) &&
                            (!(usage & USAGE_CPU_WRITE) || given & USAGE_CPU_WRITE);
    if (is_allowed && (buffer->n_locks++ == 0 || usage & USAGE_CPU_WRITE)) {
        mprotect(buffer->for_cpu, buffer->size,
                 PROT_READ | (usage & USAGE_CPU_WRITE ? PROT_WRITE : 0));
    }
    *out = is_allowed ? buffer->for_cpu : NULL;
    pthread_mutex_unlock(&mutex);
    return is_allowed ? 0 : -EINVAL;
}

int AHardwareBuffer_unlock(AHardwareBuffer *buffer, int32_t *fence)
{
    if (!buffer) {
        return -EINVAL;
    }
    require((*enter(buffer))->n_locks > 0, "a buffer that is not locked was unlocked");
    if (--buffer->n_locks == 0) {
        mprotect(buffer->for_cpu, buffer->size, PROT_NONE);
    }
    if (fence) {
        *fence = -1;
    }
    pthread_mutex_unlock(&mutex);
    return 0;
}

void *fake_hardware_buffer_pages(const AHardwareBuffer *buffer)
{
    void *pages = (*enter(buffer))->for_driver;
    pthread_mutex_unlock(&mutex);
    return pages;
}
