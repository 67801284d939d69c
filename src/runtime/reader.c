#include "runtime/reader.h"

#include "base/error.h"
#include "base/sizes.h"
#include "platform/clock.h"
#include "platform/memory.h"

#include <math.h>

static const double MEASURE_SECONDS = 0.3;
/* A pause shorter than this is the reader's own, and does not slow a paced one any further. */
static const double SLACK_SECONDS = 2e-3;
/* The system reads ahead, and drops only whole runs of pages. */
enum { CACHED_AROUND_BYTES = 8 << 20 };

static bool read_directly(jn_reader *r, uint32_t part, uint64_t start, size_t size, void *out)
{
    if (r->direct_part != part) {
        jn_file_close(&r->direct);
        r->direct_part = part;
    }
    return (r->direct.is_open || jn_file_reopen_direct(&r->direct, jn_gguf_file(r->gguf, part))) &&
           jn_file_read_direct(&r->direct, start, size, jn_round_up(size, JN_READ_ALIGNMENT), out);
}

/* Any failure of a direct read is tried again the other way, which also tells its cause. */
static junco_status read_aligned(jn_reader *r, uint32_t part, uint64_t start, size_t size,
                                 void *out, junco_error *error)
{
    if (!r->options.buffered && read_directly(r, part, start, size, out)) {
        return JUNCO_OK;
    }
    const jn_file *file = jn_gguf_file(r->gguf, part);
    JN_TRY(jn_file_read(file, start, size, out, error));
    const uint64_t before = jn_smaller(start, CACHED_AROUND_BYTES);
    jn_file_uncache(file, start - before, before + size + CACHED_AROUND_BYTES);
    r->options.buffered = true;
    return JUNCO_OK;
}

junco_status jn_reader_read(jn_reader *reader, const jn_extent *extent, uint8_t *slot, size_t *done,
                            junco_error *error)
{
    const double start = jn_clock_seconds();
    const size_t lead = (extent->place + *done) % JN_READ_ALIGNMENT;
    const size_t size = jn_min(extent->size - *done, JN_PIECE_BYTES - lead);
    JN_TRY(read_aligned(reader, extent->tensor->part,
                        extent->tensor->file_offset + extent->offset + *done - lead, lead + size,
                        slot + extent->place + *done - lead, error));
    *done += size;
    if (reader->options.max_bytes_per_s) {
        reader->due = (start > reader->due + SLACK_SECONDS ? start : reader->due) +
                      (double)size / (double)reader->options.max_bytes_per_s;
        jn_clock_sleep(reader->due - jn_clock_seconds());
    }
    return JUNCO_OK;
}

junco_status jn_reader_measure(jn_reader *reader, const jn_layout *layout, double *bytes_per_s,
                               junco_error *error)
{
    jn_pages slot = {0};
    if (!jn_pages_reserve(&slot, JN_PIECE_BYTES, 1)) {
        return jn_fail_memory(error, "measuring the storage's speed");
    }
    jn_pages_expect_dense(&slot);
    memset(slot.data, 0, slot.size_bytes);
    junco_status status = JUNCO_OK;
    const double start = jn_clock_seconds();
    double n_bytes = 0;
    /* The extents that would be streamed first, and the first piece of each. */
    for (size_t i = layout->n_extents;
         status == JUNCO_OK && i-- > 0 && jn_clock_seconds() - start < MEASURE_SECONDS;) {
        jn_extent extent = *layout->by_merit[i];
        size_t done = 0;
        extent.place %= JN_READ_ALIGNMENT;
        status = jn_reader_read(reader, &extent, slot.data, &done, error);
        n_bytes += (double)done;
    }
    *bytes_per_s = n_bytes / fmax(jn_clock_seconds() - start, 1e-9);
    jn_pages_free(&slot);
    return status;
}

void jn_reader_close(jn_reader *reader)
{
    jn_file_close(&reader->direct);
}
