/* A fake libnativewindow.so, which has only BLOBs. What Android refuses, it refuses with the same
 * code. What Android leaves undefined, and a buffer that is left at exit, end the process. */
#ifndef TESTS_VULKAN_SHIM_NATIVE_WINDOW_H
#define TESTS_VULKAN_SHIM_NATIVE_WINDOW_H

#include <stdint.h>

enum {
    FORMAT_BLOB = 0x21,
    USAGE_CPU_READ = 0xF, /* masks */
    USAGE_CPU_WRITE = 0xF0,
    USAGE_CPU_READ_OFTEN = 0x3,
    USAGE_CPU_WRITE_OFTEN = 0x30,
    USAGE_GPU_SAMPLED_IMAGE = 1 << 8,
    USAGE_GPU_FRAMEBUFFER = 1 << 9,
    USAGE_PROTECTED_CONTENT = 1 << 14,
    USAGE_VIDEO_ENCODE = 1 << 16,
    USAGE_GPU_DATA_BUFFER = 1 << 24,
    USAGE_GPU_CUBE_MAP = 1 << 25,
    USAGE_GPU_MIPMAP_COMPLETE = 1 << 26,
};

typedef struct AHardwareBuffer AHardwareBuffer;
typedef struct ARect ARect;

typedef struct AHardwareBuffer_Desc {
    uint32_t width, height, layers, format;
    uint64_t usage;
    uint32_t stride, rfu0;
    uint64_t rfu1;
} AHardwareBuffer_Desc;

int AHardwareBuffer_allocate(const AHardwareBuffer_Desc *description, AHardwareBuffer **out);
void AHardwareBuffer_acquire(AHardwareBuffer *buffer);
void AHardwareBuffer_release(AHardwareBuffer *buffer);
void AHardwareBuffer_describe(const AHardwareBuffer *buffer, AHardwareBuffer_Desc *out);

/* The address is good only while the buffer is locked. New buffers are not zeroed. */
int AHardwareBuffer_lock(AHardwareBuffer *buffer, uint64_t usage, int32_t fence, const ARect *area,
                         void **out);
int AHardwareBuffer_unlock(AHardwareBuffer *buffer, int32_t *fence);

/* The driver's own mapping of the same pages. */
void *fake_hardware_buffer_pages(const AHardwareBuffer *buffer);

#endif
