/* A FlatBuffer's offsets lead forwards, so each object is appended after the one that names it. */
#include "support/litertlm_writer.h"

#include <stdlib.h>

enum { FIELD_BYTES = 8, STRING_TAG = 9, INT16_TAG = 4, STAMP_NAME_BYTES = 125 };

static size_t append(jn_bytes *out, const void *data, size_t size)
{
    if (!jn_bytes_append(out, data, size)) {
        abort();
    }
    return out->count - size;
}

static size_t put(jn_bytes *out, uint64_t number, size_t size)
{
    return append(out, &number, size);
}

static void set(jn_bytes *out, size_t at, uint64_t number, size_t size)
{
    memcpy(out->items + at, &number, size);
}

static void point_here(jn_bytes *out, size_t from)
{
    set(out, from, out->count - from, 4);
}

/* Returns where its first field is. */
static size_t table(jn_bytes *out, size_t from, size_t n_fields)
{
    const size_t list = put(out, 4 + 2 * n_fields, 2);
    put(out, 4 + FIELD_BYTES * n_fields, 2);
    for (size_t i = 0; i < n_fields; i++) {
        put(out, 4 + FIELD_BYTES * i, 2);
    }
    point_here(out, from);
    const size_t first = put(out, out->count - list, 4) + 4;
    for (size_t i = 0; i < n_fields; i++) {
        put(out, 0, FIELD_BYTES);
    }
    return first;
}

static size_t field(size_t first, size_t index)
{
    return first + FIELD_BYTES * index;
}

static size_t vector(jn_bytes *out, size_t from, size_t count)
{
    point_here(out, from);
    const size_t first = put(out, count, 4) + 4;
    for (size_t i = 0; i < count; i++) {
        put(out, 0, 4);
    }
    return first;
}

static void string(jn_bytes *out, size_t from, jn_str text)
{
    point_here(out, from);
    put(out, text.size, 4);
    append(out, text.data, text.size);
}

/* Returns where its value goes. */
static size_t pair(jn_bytes *out, size_t from, const char *key, unsigned tag)
{
    const size_t first = table(out, from, 3);
    string(out, first, jn_str_from(key));
    set(out, field(first, 1), tag, 1);
    return table(out, field(first, 2), 1);
}

static void write_graph(jn_bytes *out, const made_section *section)
{
    const size_t root = append(out, "....TFL3", 8);
    const size_t model = table(out, root, 7);
    const size_t entries = vector(out, field(model, 6), section->npu_maker != NULL);
    if (section->npu_maker) {
        char stamp[2 * STAMP_NAME_BYTES] = {0};
        memcpy(stamp, section->npu_maker, strlen(section->npu_maker));
        memcpy(stamp + STAMP_NAME_BYTES, section->npu_soc, strlen(section->npu_soc));
        string(out, table(out, entries, 2), jn_str_from("LiteRtStamp"));
        string(out, table(out, vector(out, field(model, 4), 1), 1), (jn_str){stamp, sizeof stamp});
    }
}

jn_bytes litertlm_write(const made_section *sections, size_t n_sections)
{
    jn_bytes file = {0};
    jn_bytes *out = &file;
    append(out, "LITERTLM\1\0\0\0\7\0\0\0\0\0\0\0\0\0\0\0", 24);
    const size_t header_end = put(out, 0, 8);
    const size_t root = table(out, put(out, 0, 4), 2);
    const size_t keys = vector(out, table(out, root, 1), 2);
    string(out, pair(out, keys, "author", STRING_TAG), jn_str_from("junco"));
    set(out, pair(out, keys + 4, "offset", INT16_TAG), (uint64_t)-2, 2);

    const size_t list = vector(out, table(out, field(root, 1), 1), n_sections);
    size_t *tables = calloc(n_sections + 1, sizeof *tables);
    if (!tables) {
        abort();
    }
    for (size_t i = 0; i < n_sections; i++) {
        const made_section *s = &sections[i];
        tables[i] = table(out, list + 4 * i, 4);
        set(out, field(tables[i], 3), s->type, 1);
        size_t item = vector(out, tables[i], (size_t)(s->role != NULL) + (s->constraint != NULL));
        if (s->role) {
            string(out, pair(out, item, "model_type", STRING_TAG), jn_str_from(s->role));
            item += 4;
        }
        if (s->constraint) {
            string(out, pair(out, item, "backend_constraint", STRING_TAG),
                   jn_str_from(s->constraint));
        }
    }
    set(out, header_end, out->count, 8);
    for (size_t i = 0; i < n_sections; i++) {
        set(out, field(tables[i], 1), out->count, 8);
        if (sections[i].type == JN_HOLDS_TFLITE) {
            write_graph(out, &sections[i]);
        } else if (sections[i].contents.size) {
            append(out, sections[i].contents.data, sections[i].contents.size);
        }
        set(out, field(tables[i], 2), out->count, 8);
    }
    free(tables);
    return file;
}

jn_bytes litertlm_sample(void)
{
    /* top-k 40 and temperature 0.5; a context of 300; Gemma 4; it thinks */
    static const char settings[] = "\x22\x07\x10\x28\x25\0\0\0\x3F\x28\xAC\x02\x32\x02\x42\0\x58\1";
    const made_section sections[] = {
        {JN_HOLDS_SETTINGS, .contents = {settings, sizeof settings - 1}},
        {JN_HOLDS_SENTENCEPIECE, .contents = jn_str_from("pieces")},
        {JN_HOLDS_TFLITE, "TF_LITE_PREFILL_DECODE", "npu", "Qualcomm", "SM8750", {0}},
        {JN_HOLDS_TFLITE, .role = "tf_lite_aux"},
        {JN_HOLDS_TFLITE, .role = "tf_lite_audio_encoder_hw", .constraint = "cpu"},
        {200, .contents = jn_str_from("from a later version")},
    };
    return litertlm_write(sections, JN_COUNT(sections));
}
