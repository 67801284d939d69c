/* Growable arrays. A zeroed struct is empty; free() on `items` releases one. */
#ifndef JN_BASE_ARRAY_H
#define JN_BASE_ARRAY_H

#include "junco.h"

#define JN_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Returns `items`, or a larger block with the same contents, with room for `needed` items (at
 * least one). Returns NULL, and leaves `items` and `*capacity` alone, if memory runs out. */
void *jn_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

typedef struct jn_bytes {
    char *items; /* followed by a NUL once anything has been appended */
    size_t count;
    size_t capacity;
} jn_bytes;

typedef struct jn_tokens {
    junco_token *items;
    size_t count;
    size_t capacity;
} jn_tokens;

/* Both return false, and change nothing, if memory runs out. */
bool jn_bytes_append(jn_bytes *bytes, const char *data, size_t size);
bool jn_tokens_append(jn_tokens *tokens, const junco_token *ids, size_t n_ids);

#endif
