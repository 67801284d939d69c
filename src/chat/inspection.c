#include "chat/bundle.h"

#include "base/error.h"
#include "chat/options.h"

#include <stdlib.h>

enum { MAX_SHOWN_VALUES = 64 };

struct junco_inspection {
    jn_bundle bundle;
    junco_error problem;
    /* The latest item, and its strings with a NUL after each. */
    junco_metadata metadata;
    junco_value values[MAX_SHOWN_VALUES];
    junco_tensor_info tensor;
    junco_section_info section;
    jn_bytes strings;
};

junco_status junco_file_whole_size(const char *path, uint64_t *size_bytes, junco_error *error)
{
    JN_REQUIRE(size_bytes, error);
    JN_REQUIRE(path, error);
    jn_litertlm *file = NULL;
    const junco_status status = jn_litertlm_open(&file, (jn_source){.path = path}, error);
    if (!file) {
        return jn_gguf_whole_size(path, size_bytes, error);
    }
    const bool is_short = file->whole_bytes > file->size_bytes;
    *size_bytes = file->whole_bytes;
    jn_litertlm_close(file);
    return is_short ? JUNCO_OK : status;
}

junco_status junco_inspection_open(junco_inspection **out, const char *path, junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    JN_REQUIRE(path, error);
    junco_inspection *inspection = calloc(1, sizeof *inspection);
    if (!inspection) {
        return jn_fail_memory(error, "the file's header");
    }
    junco_status status = jn_bundle_open(&inspection->bundle, (jn_source){.path = path}, error);
    if (status == JUNCO_OK) {
        const junco_status loaded = jn_bundle_load(&inspection->bundle, true, &inspection->problem);
        if (loaded == JUNCO_ERR_MEMORY || loaded == JUNCO_ERR_IO) { /* no fault of the file's */
            status = jn_fail(error, loaded, "%s", inspection->problem.message);
        }
    }
    if (status != JUNCO_OK) {
        junco_inspection_close(inspection);
        return status;
    }
    *out = inspection;
    return JUNCO_OK;
}

void junco_inspection_close(junco_inspection *inspection)
{
    if (inspection) {
        jn_bundle_free(&inspection->bundle);
        free(inspection->strings.items);
        free(inspection);
    }
}

const junco_model_info *junco_inspection_model(const junco_inspection *inspection)
{
    return inspection ? &inspection->bundle.info : NULL;
}

const junco_error *junco_inspection_problem(const junco_inspection *inspection)
{
    return inspection && inspection->problem.status != JUNCO_OK ? &inspection->problem : NULL;
}

static bool add_string(junco_inspection *inspection, jn_str text)
{
    return jn_append_printable(&inspection->strings, text) &&
           jn_bytes_append(&inspection->strings, "", 1);
}

static junco_value_kind kind_of(const jn_gguf_value *value, size_t n_shown)
{
    if (value->kind == JN_GGUF_STRING || value->kind == JN_GGUF_BOOL) {
        return value->kind == JN_GGUF_STRING ? JUNCO_VALUE_STRING : JUNCO_VALUE_BOOL;
    }
    bool is_integer = value->kind != JN_GGUF_F32 && value->kind != JN_GGUF_F64;
    for (size_t i = 0; is_integer && i < n_shown; i++) {
        is_integer = jn_gguf_int_at(value, i, &(int64_t){0});
    }
    return is_integer ? JUNCO_VALUE_INTEGER : JUNCO_VALUE_FLOAT;
}

static const char *after(const char *string)
{
    return string + strlen(string) + 1;
}

static junco_status give_item(junco_inspection *inspection, size_t index,
                              const junco_metadata **metadata, junco_error *error)
{
    if (index >= inspection->bundle.litertlm->n_items) {
        return JUNCO_OK;
    }
    const jn_litertlm_item *item = &inspection->bundle.litertlm->items[index];
    inspection->strings.count = 0;
    if (!add_string(inspection, item->key) || !add_string(inspection, item->string)) {
        return jn_fail_memory(error, "the file's header");
    }
    const char *key = inspection->strings.items;
    inspection->values[0] = (junco_value){item->integer, item->real, after(key)};
    inspection->metadata = (junco_metadata){key, item->kind, false, 1, inspection->values};
    *metadata = &inspection->metadata;
    return JUNCO_OK;
}

junco_status junco_inspection_metadata(junco_inspection *inspection, size_t index,
                                       const junco_metadata **metadata, junco_error *error)
{
    JN_REQUIRE(metadata, error);
    *metadata = NULL;
    JN_REQUIRE(inspection, error);
    if (inspection->bundle.litertlm) {
        return give_item(inspection, index, metadata, error);
    }
    const jn_gguf_value *value = jn_gguf_value_at(inspection->bundle.gguf, index);
    if (!value) {
        return JUNCO_OK;
    }
    const size_t n_shown = value->count <= MAX_SHOWN_VALUES ? value->count : 0;
    const junco_value_kind kind = kind_of(value, n_shown);
    const uint8_t *cursor = value->data;
    inspection->strings.count = 0;
    bool ok = add_string(inspection, value->key);
    for (size_t i = 0; ok && kind == JUNCO_VALUE_STRING && i < n_shown; i++) {
        ok = add_string(inspection, jn_gguf_next_string(&cursor));
    }
    if (!ok) {
        return jn_fail_memory(error, "the file's header");
    }
    const char *string = inspection->strings.items;
    inspection->metadata = (junco_metadata){string, kind, value->is_array, value->count,
                                            n_shown == value->count ? inspection->values : NULL};
    for (size_t i = 0; i < n_shown; i++) {
        junco_value *out = &inspection->values[i];
        *out = (junco_value){.string = ""};
        if (kind == JUNCO_VALUE_STRING) {
            string = after(string);
            out->string = string;
        } else if (kind == JUNCO_VALUE_FLOAT) {
            (void)jn_gguf_float_at(value, i, &out->real);
        } else {
            (void)jn_gguf_int_at(value, i, &out->integer);
        }
    }
    *metadata = &inspection->metadata;
    return JUNCO_OK;
}

junco_status junco_inspection_tensor(junco_inspection *inspection, size_t index,
                                     const junco_tensor_info **tensor, junco_error *error)
{
    JN_REQUIRE(tensor, error);
    *tensor = NULL;
    JN_REQUIRE(inspection, error);
    const jn_gguf *gguf = inspection->bundle.gguf;
    const jn_gguf_tensor *t = gguf ? jn_gguf_tensor_at(gguf, index) : NULL;
    if (!t) {
        return JUNCO_OK;
    }
    inspection->strings.count = 0;
    if (!add_string(inspection, t->name)) {
        return jn_fail_memory(error, "the file's header");
    }
    inspection->tensor = (junco_tensor_info){inspection->strings.items,
                                             jn_type_find(t->type)->name,
                                             t->n_dims,
                                             {t->dims[0], t->dims[1], t->dims[2], t->dims[3]},
                                             t->size_bytes};
    *tensor = &inspection->tensor;
    return JUNCO_OK;
}

junco_status junco_inspection_section(junco_inspection *inspection, size_t index,
                                      const junco_section_info **section, junco_error *error)
{
    JN_REQUIRE(section, error);
    *section = NULL;
    JN_REQUIRE(inspection, error);
    const jn_litertlm *file = inspection->bundle.litertlm;
    if (!file || index >= file->n_sections) {
        return JUNCO_OK;
    }
    const jn_litertlm_section *s = &file->sections[index];
    inspection->strings.count = 0;
    if (!add_string(inspection, s->role) || !add_string(inspection, s->constraint) ||
        !add_string(inspection, s->npu_maker) || !add_string(inspection, s->npu_soc)) {
        return jn_fail_memory(error, "the file's header");
    }
    junco_section_info *out = &inspection->section;
    *out = (junco_section_info){.type = jn_section_type_name(s->type),
                                .role = inspection->strings.items,
                                .offset_bytes = s->begin,
                                .size_bytes = s->end - s->begin};
    out->backends = after(out->role);
    out->npu_maker = after(out->backends);
    out->npu_soc = after(out->npu_maker);
    *section = out;
    return JUNCO_OK;
}
