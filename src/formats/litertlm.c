/* The header: "LITERTLM", three numbers of its version, padding, and where the header ends. Up to
 * there follows a FlatBuffer. Nothing gives the file's length but the ends of its sections. */
#include "formats/litertlm.h"

#include "base/array.h"
#include "base/error.h"
#include "base/sizes.h"
#include "formats/flat_reader.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SIGNATURE_BYTES = 8,
    FIXED_BYTES = 32,
    MAX_HEADER_BYTES = 1 << 20,
    MAX_ITEMS = 1024, /* and sections */
};

static const uint64_t max_file_bytes = UINT64_C(1) << 50;

#define fail_damaged(f, error, format, ...)                                                        \
    jn_fail(error, JUNCO_ERR_FORMAT, "%s is damaged: " format "; download it again",               \
            (f)->file.name, __VA_ARGS__)

static junco_status expect_header(jn_litertlm *f, uint64_t end, junco_error *error)
{
    if (end <= f->size_bytes) {
        return JUNCO_OK;
    }
    f->whole_bytes = end;
    return jn_fail(error, JUNCO_ERR_FORMAT,
                   "%s is cut off: it ends inside its .litertlm header, after %zu bytes; finish "
                   "the download or start it again",
                   f->file.name, f->size_bytes);
}

/* A key, the tag of its value's type, and a table with that value. */
static jn_litertlm_item read_item(jn_flat_reader *flat, jn_flat_table pair)
{
    enum { F32 = 7, BOOL = 8, STRING = 9, U64 = 10, F64 = 12 };
    static const uint8_t sizes[] = {0, 1, 1, 2, 2, 4, 4, 4, 1, 0, 8, 8, 8};
    static const unsigned signed_tags = 1 << 2 | 1 << 4 | 1 << 6;
    const uint64_t tag = jn_flat_read_scalar(flat, pair, 1, 1);
    const jn_flat_table value = jn_flat_read_table(flat, pair, 2);
    jn_litertlm_item item = {.key = jn_flat_read_bytes(flat, pair, 0), .kind = JUNCO_VALUE_STRING};
    if (tag >= JN_COUNT(sizes) || sizes[tag] == 0) {
        item.string = jn_flat_read_bytes(flat, tag == STRING ? value : 0, 0);
        return item;
    }
    const uint64_t bits = jn_flat_read_scalar(flat, value, 0, sizes[tag]);
    item.kind = JUNCO_VALUE_FLOAT;
    if (tag == F32) {
        float real = 0;
        memcpy(&real, &bits, sizeof real);
        item.real = real;
    } else if (tag == F64) {
        memcpy(&item.real, &bits, sizeof item.real);
    } else if (tag == U64 && bits > INT64_MAX) {
        item.real = (double)bits;
    } else {
        const uint64_t sign = signed_tags >> tag & 1 ? UINT64_C(1) << (8 * sizes[tag] - 1) : 0;
        item.kind = tag == BOOL ? JUNCO_VALUE_BOOL : JUNCO_VALUE_INTEGER;
        item.integer = tag == BOOL ? bits != 0 : (int64_t)((bits ^ sign) - sign);
    }
    return item;
}

static jn_litertlm_section read_section(jn_flat_reader *flat, jn_flat_table table)
{
    jn_litertlm_section section = {.begin = jn_flat_read_scalar(flat, table, 1, 8),
                                   .end = jn_flat_read_scalar(flat, table, 2, 8),
                                   .type = (unsigned)jn_flat_read_scalar(flat, table, 3, 1)};
    const jn_flat_tables items = jn_flat_read_tables(flat, table, 0);
    flat->is_damaged |= items.count > MAX_ITEMS;
    for (size_t i = 0; i < items.count && !flat->is_damaged; i++) {
        const jn_litertlm_item item = read_item(flat, jn_flat_read_item(flat, items, i));
        if (jn_is_word(item.key, "model_type")) {
            section.role = item.string;
        } else if (jn_is_word(item.key, "backend_constraint")) {
            section.constraint = item.string;
        }
    }
    return section;
}

static junco_status read_lists(jn_litertlm *f, size_t header_end, junco_error *error)
{
    jn_flat_reader flat = {f->data + FIXED_BYTES, header_end - FIXED_BYTES, false};
    const jn_flat_table root = jn_flat_read_root(&flat);
    const jn_flat_tables items = jn_flat_read_tables(&flat, jn_flat_read_table(&flat, root, 0), 0);
    const jn_flat_tables sections =
        jn_flat_read_tables(&flat, jn_flat_read_table(&flat, root, 1), 0);
    if (items.count > MAX_ITEMS || sections.count > MAX_ITEMS) {
        return fail_damaged(f, error, "its header lists more than %d keys or sections", MAX_ITEMS);
    }
    f->items = calloc(items.count + 1, sizeof *f->items);
    f->sections = calloc(sections.count + 1, sizeof *f->sections);
    if (!f->items || !f->sections) {
        return jn_fail_memory(error, "the model's index");
    }
    for (; f->n_items < items.count; f->n_items++) {
        f->items[f->n_items] = read_item(&flat, jn_flat_read_item(&flat, items, f->n_items));
    }
    for (; f->n_sections < sections.count; f->n_sections++) {
        f->sections[f->n_sections] =
            read_section(&flat, jn_flat_read_item(&flat, sections, f->n_sections));
    }
    if (flat.is_damaged || f->n_sections == 0) {
        return fail_damaged(f, error, "its .litertlm header %s",
                            flat.is_damaged ? "points outside itself" : "lists no section");
    }
    return JUNCO_OK;
}

static junco_status check_extents(jn_litertlm *f, uint64_t header_end, junco_error *error)
{
    uint64_t end = 0;
    for (size_t i = 0; i < f->n_sections; i++) {
        const jn_litertlm_section *s = &f->sections[i];
        if (s->begin < header_end || s->begin > s->end || s->end > max_file_bytes) {
            return fail_damaged(f, error, "section %zu runs from byte %" PRIu64 " to %" PRIu64, i,
                                s->begin, s->end);
        }
        for (size_t j = 0; j < i; j++) {
            if (jn_larger(s->begin, f->sections[j].begin) <
                jn_smaller(s->end, f->sections[j].end)) {
                return fail_damaged(f, error, "sections %zu and %zu overlap", j, i);
            }
        }
        end = jn_larger(end, s->end);
    }
    if (end > f->size_bytes) {
        f->whole_bytes = end;
        return jn_fail(error, JUNCO_ERR_FORMAT,
                       "%s is cut off: %" PRIu64 " of its %" PRIu64
                       " bytes are missing; finish the download or start it again",
                       f->file.name, end - f->size_bytes, end);
    }
    return JUNCO_OK;
}

static junco_status parse(jn_litertlm *f, junco_error *error)
{
    f->whole_bytes = f->size_bytes;
    JN_TRY(expect_header(f, FIXED_BYTES, error));
    uint32_t major = 0;
    uint64_t header_end = 0;
    memcpy(&major, f->data + SIGNATURE_BYTES, sizeof major);
    memcpy(&header_end, f->data + FIXED_BYTES - sizeof header_end, sizeof header_end);
    if (major != 1) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "%s is .litertlm version %" PRIu32 ", and junco reads version 1; %s",
                       f->file.name, major, major ? "update junco" : "download a newer file");
    }
    if (header_end <= FIXED_BYTES || header_end > MAX_HEADER_BYTES) {
        return fail_damaged(f, error, "its header cannot end at byte %" PRIu64, header_end);
    }
    JN_TRY(expect_header(f, header_end, error));
    JN_TRY(read_lists(f, (size_t)header_end, error));
    JN_TRY(check_extents(f, header_end, error));
    return jn_litertlm_read_contents(f, error);
}

/* Finds the source's size, and whether what there is of its start is the signature. */
static bool recognise(jn_litertlm *f, jn_source from)
{
    char start[SIGNATURE_BYTES];
    uint64_t size = from.length;
    if (from.data) {
        *f = (jn_litertlm){.file.name = "the buffer", .data = from.data};
        memcpy(start, from.data, (size_t)jn_smaller(size, sizeof start));
    } else {
        if ((from.path ? jn_file_open(&f->file, from.path, NULL)
                       : jn_file_open_fd(&f->file, from.fd, NULL)) != JUNCO_OK) {
            return false;
        }
        const uint64_t left = jn_less(f->file.size_bytes, from.offset);
        size = size ? size : left;
        if (size > left ||
            jn_file_read(&f->file, from.offset, (size_t)jn_smaller(size, sizeof start), start,
                         NULL) != JUNCO_OK) {
            return false;
        }
    }
    f->whole_bytes = size;
    return size > 0 && memcmp(start, "LITERTLM", (size_t)jn_smaller(size, sizeof start)) == 0;
}

junco_status jn_litertlm_open(jn_litertlm **out, jn_source from, junco_error *error)
{
    jn_litertlm *f = *out = calloc(1, sizeof *f);
    if (!f) {
        return jn_fail_memory(error, "the model's index");
    }
    if (!recognise(f, from)) {
        jn_litertlm_close(f);
        *out = NULL;
        return JUNCO_OK;
    }
    f->size_bytes = (size_t)f->whole_bytes;
    if (!from.data) {
        JN_TRY(jn_file_map(&f->file, from.offset, f->whole_bytes, &f->mapping, error));
        f->data = f->mapping.data;
    }
    return parse(f, error);
}

void jn_litertlm_close(jn_litertlm *file)
{
    if (file) {
        free(file->items);
        free(file->sections);
        jn_file_unmap(&file->mapping);
        jn_file_close(&file->file);
        free(file);
    }
}
