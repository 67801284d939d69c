#include "formats/sealed.h"

#include "base/digest.h"
#include "base/error.h"
#include "base/sizes.h"
#include "base/utf8.h"

#include <stdlib.h>
#include <string.h>

static junco_status check_kind(const jn_file *file, jn_sealed_kind kind, junco_error *error)
{
    char magic[JN_MAGIC_BYTES] = {0};
    JN_TRY(jn_file_read(file, 0, (size_t)jn_smaller(sizeof magic, file->size_bytes), magic, error));
    return memcmp(magic, kind.magic, sizeof magic) == 0
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_FORMAT,
                         "%s is not %s, and is left as it is; name another file", file->name,
                         kind.name);
}

static junco_status check_replaceable(const char *path, jn_sealed_kind kind, junco_error *error)
{
    jn_file old = {0};
    JN_TRY(jn_path_may_exist(path) ? jn_file_open(&old, path, error) : JUNCO_OK);
    const junco_status status = old.size_bytes ? check_kind(&old, kind, error) : JUNCO_OK;
    jn_file_close(&old);
    return status;
}

void jn_sealed_begin(jn_sealed_writer *w, const char *path, jn_sealed_kind kind)
{
    *w = (jn_sealed_writer){.block = malloc(JN_SEALED_BLOCK_BYTES)};
    if (!w->block) {
        (void)jn_fail_memory(&w->failure, "writing the file");
    } else if (check_replaceable(path, kind, &w->failure) == JUNCO_OK &&
               jn_replacement_open(&w->file, path, &w->failure) == JUNCO_OK) {
        jn_sealed_put(w, kind.magic, JN_MAGIC_BYTES);
    }
}

static void flush(jn_sealed_writer *w)
{
    if (w->failure.status == JUNCO_OK && w->n_filled > 0) {
        jn_digest(w->digest, w->block, w->n_filled);
        (void)jn_replacement_write(&w->file, w->block, w->n_filled, &w->failure);
        w->n_filled = 0;
    }
}

void jn_sealed_put(jn_sealed_writer *w, const void *data, size_t size)
{
    for (size_t done = 0; w->failure.status == JUNCO_OK && done < size;) {
        const size_t n = jn_min(size - done, JN_SEALED_BLOCK_BYTES - w->n_filled);
        memcpy(w->block + w->n_filled, (const uint8_t *)data + done, n);
        w->n_filled += n;
        done += n;
        if (w->n_filled == JN_SEALED_BLOCK_BYTES) {
            flush(w);
        }
    }
}

void jn_sealed_put_number(jn_sealed_writer *w, uint64_t number)
{
    jn_sealed_put(w, &number, sizeof number);
}

void jn_sealed_put_text(jn_sealed_writer *w, const char *text, size_t size)
{
    jn_sealed_put_number(w, size);
    jn_sealed_put(w, text, size);
}

static junco_status give(const junco_error *failure, junco_error *error)
{
    if (error && failure->status != JUNCO_OK) {
        *error = *failure;
    }
    return failure->status;
}

junco_status jn_sealed_finish(jn_sealed_writer *w, junco_error *error)
{
    flush(w);
    if (w->failure.status == JUNCO_OK &&
        jn_replacement_write(&w->file, w->digest, sizeof w->digest, &w->failure) == JUNCO_OK) {
        (void)jn_replacement_place(&w->file, &w->failure);
    }
    jn_replacement_close(&w->file);
    free(w->block);
    return give(&w->failure, error);
}

bool jn_sealed_expect(jn_sealed_reader *r, bool condition, const char *fault)
{
    if (!condition && jn_sealed_is_good(r)) {
        jn_set_error(&r->failure, JUNCO_ERR_FORMAT,
                     "%s is damaged, since %s; use a copy of it, or move it away to start afresh",
                     r->file.name, fault);
    }
    return jn_sealed_is_good(r);
}

static void check_sum(jn_sealed_reader *r)
{
    uint64_t found[4] = {0};
    uint64_t stated[4] = {0};
    if (!jn_sealed_expect(r, r->file.size_bytes >= JN_MAGIC_BYTES + sizeof stated,
                          "it ends too soon")) {
        return;
    }
    r->end = r->file.size_bytes - sizeof stated;
    uint8_t *block = malloc(JN_SEALED_BLOCK_BYTES);
    junco_status status = block ? jn_file_read(&r->file, r->end, sizeof stated, stated, &r->failure)
                                : jn_fail_memory(&r->failure, "reading the file");
    for (uint64_t at = 0; status == JUNCO_OK && at < r->end; at += JN_SEALED_BLOCK_BYTES) {
        const size_t size = (size_t)jn_smaller(JN_SEALED_BLOCK_BYTES, r->end - at);
        status = jn_file_read(&r->file, at, size, block, &r->failure);
        jn_digest(found, block, status == JUNCO_OK ? size : 0);
    }
    free(block);
    (void)jn_sealed_expect(r, memcmp(found, stated, sizeof found) == 0, "its checksum is wrong");
}

void jn_sealed_open(jn_sealed_reader *r, const char *path, jn_sealed_kind kind)
{
    *r = (jn_sealed_reader){.at = JN_MAGIC_BYTES};
    if (jn_file_open(&r->file, path, &r->failure) == JUNCO_OK &&
        check_kind(&r->file, kind, &r->failure) == JUNCO_OK) {
        check_sum(r);
    }
}

junco_status jn_sealed_close(jn_sealed_reader *r, junco_error *error)
{
    jn_file_close(&r->file);
    return give(&r->failure, error);
}

void jn_sealed_take(jn_sealed_reader *r, void *out, uint64_t size)
{
    if (jn_sealed_expect(r, size <= r->end - r->at, "it ends too soon") &&
        (!out || jn_file_read(&r->file, r->at, (size_t)size, out, &r->failure) == JUNCO_OK)) {
        r->at += size;
    }
}

size_t jn_sealed_take_number(jn_sealed_reader *r, size_t most)
{
    uint64_t number = 0;
    jn_sealed_take(r, &number, sizeof number);
    return jn_sealed_expect(r, number <= most, "a number in it is too large") ? (size_t)number : 0;
}

void jn_sealed_take_text(jn_sealed_reader *r, jn_bytes *out, size_t most)
{
    const size_t size = jn_sealed_take_number(r, most);
    if (!jn_sealed_expect(r, size <= r->end - r->at, "it ends too soon")) {
        return;
    }
    char *text = calloc(size + 1, 1);
    if (!text) {
        (void)jn_fail_memory(&r->failure, "reading the file");
        return;
    }
    *out = (jn_bytes){text, size, size + 1};
    jn_sealed_take(r, text, size);
    (void)jn_sealed_expect(r, jn_utf8_valid_size(text, size) == size, "a text in it is not UTF-8");
}
