/* Looking up keys and tensors by name. Sorting, unlike hashing, has no input that makes it slow. */
#include "formats/gguf_part.h"

#include "base/error.h"
#include "base/sort.h"

_Static_assert(offsetof(jn_gguf_value, key) == 0 && offsetof(jn_gguf_tensor, name) == 0,
               "jn_named needs the name first");

static const jn_str *name_at(const jn_named *named, size_t index)
{
    return (const void *)((const char *)named->items + index * named->item_size);
}

static int compare(jn_str a, jn_str b)
{
    if (a.size != b.size) {
        return a.size < b.size ? -1 : 1;
    }
    return memcmp(a.data, b.data, a.size);
}

static bool name_before(void *named, size_t a, size_t b)
{
    return compare(*name_at(named, a), *name_at(named, b)) < 0;
}

junco_status jn_named_index(jn_named named, const char *what, size_t **order, junco_error *error)
{
    *order = jn_sorted_order(named.count, name_before, &named);
    if (!*order) {
        return jn_fail_memory(error, "the model's index");
    }
    for (size_t i = 1; i < named.count; i++) {
        const jn_str name = *name_at(&named, (*order)[i]);
        if (jn_str_equal(name, *name_at(&named, (*order)[i - 1]))) {
            return jn_fail(error, JUNCO_ERR_FORMAT,
                           "the model is damaged: %s '%.*s' appears twice; download it again", what,
                           JN_STR_ARGS(name));
        }
    }
    return JUNCO_OK;
}

const void *jn_named_find(jn_named named, const size_t *order, const char *name)
{
    const jn_str wanted = jn_str_from(name);
    size_t low = 0;
    size_t high = named.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const jn_str *found = name_at(&named, order[middle]);
        const int sign = compare(*found, wanted);
        if (sign == 0) {
            return found;
        }
        if (sign < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return NULL;
}
