/* Memory that a driver in another process maps through a file descriptor. */
#ifndef JN_PLATFORM_SHARED_MEMORY_H
#define JN_PLATFORM_SHARED_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed struct holds none. */
typedef struct jn_shared_memory {
    void *data;
    size_t size_bytes;
    int fd;         /* or -1 */
    int protection; /* as mmap() takes it: for reading and writing */
} jn_shared_memory;

/* Gives zeroed bytes, at least one. False if memory or descriptors have run out. */
bool jn_shared_memory_create(jn_shared_memory *memory, size_t size_bytes);

/* Gives up the descriptor, of which a process has few. The bytes stay. */
void jn_shared_memory_close_fd(jn_shared_memory *memory);

void jn_shared_memory_free(jn_shared_memory *memory);

#endif
