/* Reading weights in bulk, without leaving them in the page cache. Private to src/runtime. */
#ifndef JN_RUNTIME_READER_H
#define JN_RUNTIME_READER_H

#include "runtime/layout.h"
#include "runtime/runtime.h"

enum { JN_PIECE_BYTES = 16 << 20 }; /* of one read */

/* Start from a zeroed struct with the first two fields set. One thread at a time. */
typedef struct jn_reader {
    const jn_gguf *gguf;
    jn_read_options options; /* `buffered` is set once direct I/O has been refused */
    jn_file direct;
    uint32_t direct_part;
    double due; /* when the reads so far may end, at the speed allowed */
} jn_reader;

/* Reads the extent's bytes from number `done`, which is 0 or what earlier calls have added up to,
 * into their place in `slot`. It stops after at most a piece, and adds their count. */
junco_status jn_reader_read(jn_reader *reader, const jn_extent *extent, uint8_t *slot, size_t *done,
                            junco_error *error);

/* Reads for a fraction of a second into JN_PIECE_BYTES of its own. */
junco_status jn_reader_measure(jn_reader *reader, const jn_layout *layout, double *bytes_per_s,
                               junco_error *error);

void jn_reader_close(jn_reader *reader);

#endif
