/* Files that start with eight bytes that name their kind, end in a checksum, and are replaced
 * whole. The checksum is jn_digest() of each JN_SEALED_BLOCK_BYTES before it, in turn. Numbers have
 * 64 bits, and the low byte first. Writers and readers keep their first failure and then do
 * nothing, so that a caller need check only where it acts on what it has read. */
#ifndef JN_FORMATS_SEALED_H
#define JN_FORMATS_SEALED_H

#include "base/array.h"
#include "platform/file.h"
#include "platform/replacement.h"

enum { JN_SEALED_BLOCK_BYTES = 64 << 10, JN_MAGIC_BYTES = 8 };

typedef struct jn_sealed_kind {
    const char *magic;
    const char *name; /* completes "it is not ..." */
} jn_sealed_kind;

typedef struct jn_sealed_writer {
    jn_replacement file;
    uint8_t *block;
    size_t n_filled;
    uint64_t digest[4];
    junco_error failure;
} jn_sealed_writer;

/* It fails if `path` is a file of another kind that is not empty. Always call the second too. */
void jn_sealed_begin(jn_sealed_writer *w, const char *path, jn_sealed_kind kind);
junco_status jn_sealed_finish(jn_sealed_writer *w, junco_error *error);

void jn_sealed_put(jn_sealed_writer *w, const void *data, size_t size);
void jn_sealed_put_number(jn_sealed_writer *w, uint64_t number);
void jn_sealed_put_text(jn_sealed_writer *w, const char *text, size_t size); /* after its size */

typedef struct jn_sealed_reader {
    jn_file file;
    uint64_t at;
    uint64_t end; /* where the checksum starts */
    junco_error failure;
} jn_sealed_reader;

/* Checks the kind and the checksum. Always call the second too. */
void jn_sealed_open(jn_sealed_reader *r, const char *path, jn_sealed_kind kind);
junco_status jn_sealed_close(jn_sealed_reader *r, junco_error *error);

static inline bool jn_sealed_is_good(const jn_sealed_reader *r)
{
    return r->failure.status == JUNCO_OK;
}

/* Fails as damaged, for that `fault`, unless the condition holds. True if all is still good. */
bool jn_sealed_expect(jn_sealed_reader *r, bool condition, const char *fault);

/* With `out` NULL it passes over the bytes. */
void jn_sealed_take(jn_sealed_reader *r, void *out, uint64_t size);

/* A number above `most` is damage. After any failure it gives 0. */
size_t jn_sealed_take_number(jn_sealed_reader *r, size_t most);

/* Fills empty `out` with valid UTF-8 and a NUL. The caller frees it even after a failure. */
void jn_sealed_take_text(jn_sealed_reader *r, jn_bytes *out, size_t most);

#endif
