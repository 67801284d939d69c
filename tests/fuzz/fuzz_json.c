/* JSON. Every string that is read must be valid UTF-8, and come back the same once escaped. */
#include "fuzz/target.h"

#include "base/utf8.h"
#include "text/json.h"

#include <stdlib.h>

static void check(jn_arena *arena, const jn_value *value)
{
    for (size_t i = 0; value->kind == JN_VALUE_LIST && i < value->list.count; i++) {
        check(arena, &value->list.items[i]);
    }
    for (size_t i = 0; value->kind == JN_VALUE_DICT && i < value->dict.count; i++) {
        const jn_member *member = &value->dict.members[i];
        if (jn_dict_find(value, jn_value_str(&member->key)) != &member->value) {
            abort();
        }
        check(arena, &member->key);
        check(arena, &member->value);
    }
    if (value->kind != JN_VALUE_STRING) {
        return;
    }
    const jn_str text = jn_value_str(value);
    jn_bytes quoted = {0};
    jn_value again;
    if (jn_utf8_valid_size(text.data, text.size) != text.size ||
        !jn_bytes_append(&quoted, "\"", 1) || !jn_json_escape(&quoted, text) ||
        !jn_bytes_append(&quoted, "\"", 1) ||
        jn_json_read(arena, (jn_str){quoted.items, quoted.count}, "it", &again, NULL) != JUNCO_OK ||
        !jn_str_equal(jn_value_str(&again), text)) {
        abort();
    }
    free(quoted.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    jn_arena arena = {0};
    jn_value value;
    junco_error error;
    if (jn_json_read(&arena, (jn_str){(const char *)data, size}, "it", &value, &error) ==
        JUNCO_OK) {
        check(&arena, &value);
    }
    jn_arena_free(&arena);
    return 0;
}
