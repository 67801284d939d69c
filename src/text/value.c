#include "text/value.h"

/* A block that several values may share, each seeing a prefix of it. Only a value that ends where
 * the used part ends may grow in place, so the others never see a change. This is what makes
 * `text = text + more` in a loop linear. */
typedef struct jn_spare {
    char *end;       /* of the used part */
    size_t capacity; /* bytes free after `end` */
    uint8_t *plain;  /* the marks that go with `end`, for a marked string */
} jn_spare;

static bool can_grow(const jn_spare *spare, const void *data, size_t size, size_t more)
{
    return spare && (const char *)data + size == spare->end && more <= spare->capacity;
}

/* Returns a copy of `data` in a new block that has room for at least `more` bytes after it. */
static void *move_to_spare(jn_arena *arena, jn_spare **out, const void *data, size_t size,
                           size_t more)
{
    const size_t capacity = more + size / 2 + (more < 256 ? 2 * more : 64);
    jn_spare *spare = jn_arena_alloc(arena, 1, sizeof *spare);
    char *block = spare ? jn_arena_alloc(arena, size + capacity, 1) : NULL;
    if (!block) {
        return NULL;
    }
    if (size) {
        memcpy(block, data, size);
    }
    *spare = (jn_spare){.end = block + size, .capacity = capacity};
    *out = spare;
    return block;
}

/* Returns where the array is after `item` has been added to it, or NULL. */
static void *append(jn_arena *arena, jn_spare **spare, void *items, size_t count, const void *item,
                    size_t item_size)
{
    if (!can_grow(*spare, items, count * item_size, item_size)) {
        items = move_to_spare(arena, spare, items, count * item_size, item_size);
        if (!items) {
            return NULL;
        }
    }
    memcpy((*spare)->end, item, item_size);
    (*spare)->end += item_size;
    (*spare)->capacity -= item_size;
    return items;
}

bool jn_list_append(jn_arena *arena, jn_value *list, jn_value item)
{
    jn_value *items =
        append(arena, &list->spare, list->list.items, list->list.count, &item, sizeof item);
    if (items) {
        list->list.items = items;
        list->list.count++;
    }
    return items != NULL;
}

bool jn_dict_append(jn_arena *arena, jn_value *dict, jn_value key, jn_value value)
{
    const jn_member member = {key, value};
    jn_member *members =
        append(arena, &dict->spare, dict->dict.members, dict->dict.count, &member, sizeof member);
    if (members) {
        dict->dict.members = members;
        dict->dict.count++;
    }
    return members != NULL;
}

jn_value *jn_dict_find(const jn_value *dict, jn_str key)
{
    for (size_t i = 0; i < dict->dict.count; i++) {
        jn_member *member = &dict->dict.members[i];
        if (member->key.kind == JN_VALUE_STRING && jn_str_equal(jn_value_str(&member->key), key)) {
            return &member->value;
        }
    }
    return NULL;
}

bool jn_dict_set(jn_arena *arena, jn_value *dict, const char *key, jn_value value)
{
    jn_value *old = jn_dict_find(dict, jn_str_from(key));
    if (old) {
        *old = value;
        return true;
    }
    return jn_dict_append(arena, dict, jn_value_string(jn_str_from(key)), value);
}

jn_value jn_value_user_string(jn_arena *arena, jn_str text)
{
    uint8_t *plain = jn_arena_alloc(arena, text.size, 1);
    if (!plain) {
        return (jn_value){0};
    }
    memset(plain, 1, text.size);
    return jn_value_marked((jn_marked){text.data, plain, text.size});
}

static void copy_marks(uint8_t *to, jn_marked from)
{
    if (from.plain) {
        memcpy(to, from.plain, from.size);
    } else {
        memset(to, 0, from.size);
    }
}

static bool move_string(jn_arena *arena, jn_value *string, jn_marked tail)
{
    const jn_marked head = string->string;
    jn_spare *spare = NULL;
    const char *data = move_to_spare(arena, &spare, head.data, head.size, tail.size);
    if (!data) {
        return false;
    }
    uint8_t *plain = NULL;
    if (head.plain || tail.plain) {
        plain = jn_arena_alloc(arena, head.size + spare->capacity, 1);
        if (!plain) {
            return false;
        }
        copy_marks(plain, head);
        spare->plain = plain + head.size;
    }
    string->spare = spare;
    string->string = (jn_marked){data, plain, head.size};
    return true;
}

bool jn_string_append(jn_arena *arena, jn_value *string, jn_marked tail)
{
    if (tail.size == 0) {
        return true;
    }
    if (string->string.size == 0) {
        string->string = tail;
        string->spare = NULL;
        return true;
    }
    const bool fits = can_grow(string->spare, string->string.data, string->string.size, tail.size);
    if ((!fits || (tail.plain && !string->spare->plain)) && !move_string(arena, string, tail)) {
        return false;
    }
    jn_spare *spare = string->spare;
    memcpy(spare->end, tail.data, tail.size);
    spare->end += tail.size;
    spare->capacity -= tail.size;
    if (spare->plain) {
        copy_marks(spare->plain, tail);
        spare->plain += tail.size;
    }
    string->string.size += tail.size;
    return true;
}
