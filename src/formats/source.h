/* Where a model's bytes are. */
#ifndef JN_FORMATS_SOURCE_H
#define JN_FORMATS_SOURCE_H

#include <stdint.h>

/* A path, memory, or else a range of a descriptor. */
typedef struct jn_source {
    const char *path;
    const void *data;
    int fd;
    uint64_t offset;
    uint64_t length; /* of a descriptor, 0 is up to the end */
} jn_source;

#endif
