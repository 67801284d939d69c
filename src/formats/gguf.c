/* Opening a model: finding its parts and joining their tensors into one table. */
#include "formats/gguf.h"

#include "base/error.h"
#include "formats/gguf_part.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_PARTS = 1000 };

/* What one file says about the set that it belongs to. */
typedef struct split {
    int64_t index; /* from 0 */
    int64_t n_parts;
    int64_t n_tensors; /* in all parts */
} split;

static junco_status map_and_parse(jn_gguf_part *part, uint64_t offset, uint64_t length,
                                  junco_error *error)
{
    const uint64_t size = part->file.size_bytes;
    if (offset > size || length > size - offset) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "%s has %" PRIu64 " bytes, too few for offset %" PRIu64
                       " and length %" PRIu64 "; check both, and that the file is complete",
                       part->file.name, size, offset, length);
    }
    length = length ? length : size - offset;
    if (length) {
        JN_TRY(jn_file_map(&part->file, offset, length, &part->mapping, error));
    }
    part->data = part->mapping.data;
    part->size_bytes = (size_t)length;
    part->file_offset = offset;
    return jn_gguf_part_parse(part, error);
}

static junco_status open_part(jn_gguf_part *part, const char *path, junco_error *error)
{
    JN_TRY(jn_file_open(&part->file, path, error));
    return map_and_parse(part, 0, 0, error);
}

static junco_status read_split_key(const jn_gguf_part *part, const char *key, int64_t max,
                                   int64_t *out, junco_error *error)
{
    const jn_gguf_value *value = jn_gguf_part_find(part, key);
    if (!value || value->is_array || !jn_gguf_int_at(value, 0, out) || *out < 0 || *out > max) {
        return jn_fail(error, JUNCO_ERR_FORMAT,
                       "%s is damaged: key '%s' must be an integer from 0 to %" PRId64
                       "; download it again",
                       part->file.name, key, max);
    }
    return JUNCO_OK;
}

static junco_status read_split(const jn_gguf_part *part, split *out, junco_error *error)
{
    int64_t n_parts = 0;
    if (jn_gguf_part_find(part, "split.count")) {
        JN_TRY(read_split_key(part, "split.count", MAX_PARTS, &n_parts, error));
    }
    if (n_parts <= 1) { /* merging leaves the keys behind, with a count of 0 */
        *out = (split){0, 1, (int64_t)part->n_tensors};
        return JUNCO_OK;
    }
    out->n_parts = n_parts;
    JN_TRY(read_split_key(part, "split.no", n_parts - 1, &out->index, error));
    return read_split_key(part, "split.tensors.count", JN_GGUF_MAX_TENSORS, &out->n_tensors, error);
}

static junco_status open_sibling(jn_gguf_part *part, const char *path, split expected,
                                 junco_error *error)
{
    junco_error cause = {0};
    const junco_status status = jn_file_open(&part->file, path, &cause);
    if (status != JUNCO_OK) {
        return jn_fail(error, status,
                       "part %" PRId64 " of %" PRId64
                       " is missing (all parts must be in one directory): %s",
                       expected.index + 1, expected.n_parts, cause.message);
    }
    JN_TRY(map_and_parse(part, 0, 0, error));
    split found = {0};
    JN_TRY(read_split(part, &found, error));
    if (found.index != expected.index || found.n_parts != expected.n_parts ||
        found.n_tensors != expected.n_tensors) {
        return jn_fail(error, JUNCO_ERR_FORMAT,
                       "%s says it is part %" PRId64 " of %" PRId64 " of a model with %" PRId64
                       " tensors, not part %" PRId64 " of %" PRId64 " of one with %" PRId64
                       "; download all parts from one source",
                       part->file.name, found.index + 1, found.n_parts, found.n_tensors,
                       expected.index + 1, expected.n_parts, expected.n_tensors);
    }
    return JUNCO_OK;
}

enum { SUFFIX_SIZE = sizeof "-00001-of-00002.gguf" };

static void write_suffix(char out[SUFFIX_SIZE], split of)
{
    (void)snprintf(out, SUFFIX_SIZE, "-%05u-of-%05u.gguf", (unsigned)(uint16_t)(of.index + 1),
                   (unsigned)(uint16_t)of.n_parts);
}

/* Opens every part but `given`, which is open and came from `path`. */
static junco_status open_siblings(jn_gguf *gguf, const char *path, split given, junco_error *error)
{
    const char *name = gguf->parts[given.index].file.name;
    if (!path) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "%s holds only part %" PRId64 " of %" PRId64
                       " of a split model; open it by its path, or merge the parts into one file",
                       name, given.index + 1, given.n_parts);
    }
    char suffix[SUFFIX_SIZE];
    write_suffix(suffix, given);
    const size_t size = strlen(path) + 1;
    if (size < SUFFIX_SIZE || strcmp(path + size - SUFFIX_SIZE, suffix) != 0) {
        return jn_fail(error, JUNCO_ERR_FORMAT,
                       "%s is part %" PRId64 " of %" PRId64
                       " of a split model; its name must end in '%s' for the others to be found",
                       name, given.index + 1, given.n_parts, suffix);
    }
    char *sibling = malloc(size);
    if (!sibling) {
        return jn_fail_memory(error, "a path");
    }
    memcpy(sibling, path, size);
    junco_status status = JUNCO_OK;
    split next = given;
    for (next.index = 0; next.index < given.n_parts && status == JUNCO_OK; next.index++) {
        if (next.index != given.index) {
            write_suffix(sibling + size - SUFFIX_SIZE, next);
            status = open_sibling(&gguf->parts[next.index], sibling, next, error);
        }
    }
    free(sibling);
    return status;
}

static jn_named named_tensors(const jn_gguf *gguf)
{
    return (jn_named){gguf->tensors, gguf->n_tensors, sizeof *gguf->tensors};
}

static junco_status join_tensors(jn_gguf *gguf, size_t expected, junco_error *error)
{
    size_t found = 0;
    for (size_t p = 0; p < gguf->n_parts; p++) {
        found += gguf->parts[p].n_tensors;
    }
    if (found != expected) {
        return jn_fail(error, JUNCO_ERR_FORMAT,
                       "%s and its other parts hold %zu tensors but should hold %zu; download all "
                       "parts from one source",
                       gguf->parts[0].file.name, found, expected);
    }
    gguf->tensors = calloc(found + 1, sizeof *gguf->tensors);
    if (!gguf->tensors) {
        return jn_fail_memory(error, "the model's index");
    }
    for (size_t p = 0; p < gguf->n_parts; p++) {
        for (size_t i = 0; i < gguf->parts[p].n_tensors; i++) {
            gguf->tensors[gguf->n_tensors] = gguf->parts[p].tensors[i];
            gguf->tensors[gguf->n_tensors++].part = (uint32_t)p;
        }
    }
    return jn_named_index(named_tensors(gguf), "tensor", &gguf->tensors_by_name, error);
}

/* Builds `*out` around a parsed part, which it may take over. `path` may be NULL. */
static junco_status assemble(jn_gguf **out, jn_gguf_part *part, const char *path,
                             junco_error *error)
{
    split given = {0};
    JN_TRY(read_split(part, &given, error));
    jn_gguf *gguf = *out = calloc(1, sizeof *gguf);
    if (gguf) {
        gguf->parts = calloc((size_t)given.n_parts, sizeof *gguf->parts);
    }
    if (!gguf || !gguf->parts) {
        return jn_fail_memory(error, "the model's index");
    }
    gguf->n_parts = (size_t)given.n_parts;
    gguf->parts[given.index] = *part;
    *part = (jn_gguf_part){0};
    if (given.n_parts > 1) {
        JN_TRY(open_siblings(gguf, path, given, error));
    }
    return join_tensors(gguf, (size_t)given.n_tensors, error);
}

/* Ends each way of opening, given the `status` of parsing `part`. */
static junco_status finish(jn_gguf **out, junco_status status, jn_gguf_part *part, const char *path,
                           junco_error *error)
{
    *out = NULL;
    if (status == JUNCO_OK) {
        status = assemble(out, part, path, error);
    }
    jn_gguf_part_close(part);
    if (status != JUNCO_OK) {
        jn_gguf_close(*out);
        *out = NULL;
    }
    return status;
}

junco_status jn_gguf_open_path(jn_gguf **out, const char *path, junco_error *error)
{
    jn_gguf_part part = {0};
    return finish(out, open_part(&part, path, error), &part, path, error);
}

junco_status jn_gguf_whole_size(const char *path, uint64_t *size_bytes, junco_error *error)
{
    jn_gguf_part part = {0};
    const junco_status status = open_part(&part, path, error);
    const bool is_short = part.whole_bytes > part.size_bytes;
    *size_bytes = part.whole_bytes;
    jn_gguf_part_close(&part);
    return is_short ? JUNCO_OK : status;
}

junco_status jn_gguf_open_fd(jn_gguf **out, int fd, uint64_t offset, uint64_t length,
                             junco_error *error)
{
    jn_gguf_part part = {0};
    junco_status status = jn_file_open_fd(&part.file, fd, error);
    if (status == JUNCO_OK) {
        status = map_and_parse(&part, offset, length, error);
    }
    return finish(out, status, &part, NULL, error);
}

junco_status jn_gguf_open_memory(jn_gguf **out, const void *data, size_t size, junco_error *error)
{
    jn_gguf_part part = {.file.name = "the buffer", .data = data, .size_bytes = data ? size : 0};
    return finish(out, jn_gguf_part_parse(&part, error), &part, NULL, error);
}

void jn_gguf_close(jn_gguf *gguf)
{
    if (!gguf) {
        return;
    }
    for (size_t p = 0; p < gguf->n_parts; p++) {
        jn_gguf_part_close(&gguf->parts[p]);
    }
    free(gguf->parts);
    free(gguf->tensors);
    free(gguf->tensors_by_name);
    free(gguf);
}

uint64_t jn_gguf_size_bytes(const jn_gguf *gguf)
{
    uint64_t size = 0;
    for (size_t p = 0; p < gguf->n_parts; p++) {
        size += gguf->parts[p].size_bytes;
    }
    return size;
}

size_t jn_gguf_n_parts(const jn_gguf *gguf)
{
    return gguf->n_parts;
}

size_t jn_gguf_n_values(const jn_gguf *gguf)
{
    return gguf->parts[0].n_values;
}

size_t jn_gguf_n_tensors(const jn_gguf *gguf)
{
    return gguf->n_tensors;
}

const jn_gguf_value *jn_gguf_value_at(const jn_gguf *gguf, size_t index)
{
    return index < gguf->parts[0].n_values ? &gguf->parts[0].values[index] : NULL;
}

const jn_gguf_tensor *jn_gguf_tensor_at(const jn_gguf *gguf, size_t index)
{
    return index < gguf->n_tensors ? &gguf->tensors[index] : NULL;
}

const jn_gguf_value *jn_gguf_find_value(const jn_gguf *gguf, const char *key)
{
    return jn_gguf_part_find(&gguf->parts[0], key);
}

const jn_gguf_tensor *jn_gguf_find_tensor(const jn_gguf *gguf, const char *name)
{
    return jn_named_find(named_tensors(gguf), gguf->tensors_by_name, name);
}
