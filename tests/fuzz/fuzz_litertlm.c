/* A .litertlm file, as far as junco reads it itself, and a chunk of a reply. */
#include "fuzz/target.h"

#include "base/utf8.h"
#include "chat/bundle.h"
#include "chat/litertlm/json.h"
#include "fuzz/inspect.h"

#include <stdlib.h>

static void require_inside(jn_str text, const uint8_t *data, size_t size)
{
    if (text.size && ((const uint8_t *)text.data < data || text.size > size ||
                      (size_t)((const uint8_t *)text.data - data) > size - text.size)) {
        abort();
    }
}

static void read_chunk(const uint8_t *data, size_t size)
{
    char *json = strndup((const char *)data, size);
    jn_bytes text = {0};
    if (json && jn_lm_read_chunk(json, &text, &text) &&
        jn_utf8_valid_size(text.items, text.count) != text.count) {
        abort();
    }
    free(text.items);
    free(json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0 && *data == '{') {
        read_chunk(data, size);
    }
    jn_bundle bundle = {0};
    junco_error error;
    const jn_source from = {.data = size ? (const void *)data : "", .length = size};
    if (jn_litertlm_open(&bundle.litertlm, from, &error) == JUNCO_OK && bundle.litertlm) {
        const jn_litertlm *file = bundle.litertlm;
        for (const jn_litertlm_item *i = file->items; i < file->items + file->n_items; i++) {
            require_inside(i->key, data, size);
            require_inside(i->string, data, size);
        }
        for (size_t i = 0; i < file->n_sections; i++) {
            const jn_litertlm_section *s = &file->sections[i];
            require_inside((jn_str){(const char *)data + s->begin, s->end - s->begin}, data, size);
            require_inside(s->role, data, size);
            require_inside(s->npu_soc, data, size);
        }
        (void)jn_bundle_load(&bundle, true, &error);
    }
    jn_bundle_free(&bundle);
    inspect(data, size);
    return 0;
}
