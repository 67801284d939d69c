#include "base/array.h"

#include <stdlib.h>
#include <string.h>

void *jn_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (items && needed <= *capacity) {
        return items;
    }
    if (needed > SIZE_MAX / 4 / item_size) {
        return NULL;
    }
    const size_t count = needed + needed / 2 + 16;
    void *grown = realloc(items, count * item_size);
    if (grown) {
        *capacity = count;
    }
    return grown;
}

bool jn_bytes_append(jn_bytes *bytes, const char *data, size_t size)
{
    if (size > SIZE_MAX / 4) {
        return false;
    }
    char *items = jn_grow(bytes->items, &bytes->capacity, bytes->count + size + 1, 1);
    if (!items) {
        return false;
    }
    if (size) {
        memcpy(items + bytes->count, data, size);
    }
    bytes->items = items;
    bytes->count += size;
    items[bytes->count] = '\0';
    return true;
}

bool jn_tokens_append(jn_tokens *tokens, const junco_token *ids, size_t n_ids)
{
    if (n_ids > SIZE_MAX / 4) {
        return false;
    }
    junco_token *items =
        jn_grow(tokens->items, &tokens->capacity, tokens->count + n_ids, sizeof *items);
    if (!items) {
        return false;
    }
    if (n_ids) {
        memcpy(items + tokens->count, ids, n_ids * sizeof *items);
    }
    tokens->items = items;
    tokens->count += n_ids;
    return true;
}
