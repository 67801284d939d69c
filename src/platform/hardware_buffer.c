#include "platform/hardware_buffer.h"

#include "platform/library.h"

#include <stdlib.h>
#include <string.h>

#define LIBRARY "libnativewindow.so"

/* From Android's hardware_buffer.h, as are the types. */
enum { FORMAT_BLOB = 0x21, CPU_READ_AND_WRITE_OFTEN = 0x33, GPU_DATA_BUFFER = 1 << 24 };

typedef struct AHardwareBuffer blob;
typedef struct ARect area;

typedef struct AHardwareBuffer_Desc {
    uint32_t width, height, layers, format;
    uint64_t usage;
    uint32_t stride, reserved;
    uint64_t also_reserved;
} description;

void *jn_hardware_buffer_create(size_t size_bytes)
{
    int (*allocate)(const description *, blob **) = NULL;
    blob *buffer = NULL;
    const description shape = {.width = size_bytes ? (uint32_t)size_bytes : 1,
                               .height = 1,
                               .layers = 1,
                               .format = FORMAT_BLOB,
                               .usage = CPU_READ_AND_WRITE_OFTEN | GPU_DATA_BUFFER};
    /* Android holds the width in an int. */
    return size_bytes <= INT32_MAX &&
                   jn_library_find(LIBRARY, "AHardwareBuffer_allocate", &allocate) &&
                   allocate(&shape, &buffer) == 0
               ? buffer
               : NULL;
}

void jn_hardware_buffer_release(void *buffer)
{
    void (*release)(blob *) = NULL;
    if (buffer && jn_library_find(LIBRARY, "AHardwareBuffer_release", &release)) {
        release(buffer);
    }
}

static void take_back(jn_lender *lender)
{
    int (*unlock)(blob *, int32_t *fence) = NULL;
    if (jn_library_find(LIBRARY, "AHardwareBuffer_unlock", &unlock)) {
        (void)unlock(lender->hardware_buffer, NULL);
    }
    jn_hardware_buffer_release(lender->hardware_buffer);
    free(lender);
}

/* A BLOB may stay locked while others use it, and then behaves as shared memory. */
bool jn_hardware_buffer_share(size_t size_bytes, jn_pages *pages)
{
    int (*lock)(blob *, uint64_t usage, int32_t fence, const area *, void **data) = NULL;
    void *data = NULL;
    jn_lender *lender = malloc(sizeof *lender);
    void *buffer = lender ? jn_hardware_buffer_create(size_bytes) : NULL;
    if (!buffer || !jn_library_find(LIBRARY, "AHardwareBuffer_lock", &lock) ||
        lock(buffer, CPU_READ_AND_WRITE_OFTEN, -1, NULL, &data) != 0) {
        jn_hardware_buffer_release(buffer);
        free(lender);
        return false;
    }
    memset(data, 0, size_bytes);
    *lender = (jn_lender){take_back, buffer};
    jn_pages_free(pages);
    *pages = (jn_pages){data, size_bytes, lender};
    return true;
}
