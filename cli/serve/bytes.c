#include "serve/serve.h"

#include <stdlib.h>
#include <string.h>

bool append_bytes(bytes *to, const void *data, size_t size)
{
    if (size >= to->capacity - to->size) {
        const size_t capacity = 2 * (to->size + size) + 64;
        char *grown = realloc(to->data, capacity);
        if (!grown) {
            return false;
        }
        to->data = grown;
        to->capacity = capacity;
    }
    memcpy(to->data + to->size, data, size);
    to->size += size;
    to->data[to->size] = 0;
    return true;
}

void free_bytes(bytes *b)
{
    free(b->data);
    *b = (bytes){0};
}
