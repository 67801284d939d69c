/* Turns bytes that arrive in pieces into valid UTF-8, however they are cut. */
#ifndef JN_GENERATE_UTF8_STREAM_H
#define JN_GENERATE_UTF8_STREAM_H

#include "base/array.h"
#include "base/str.h"

/* A zeroed struct is ready for use. */
typedef struct jn_utf8_stream {
    char held[4]; /* the start of a character */
    size_t n_held;
} jn_utf8_stream;

/* Appends the characters that `bytes` complete to `out`. Each longest run that could have begun a
 * character, and each stray byte, becomes one U+FFFD, as the Unicode standard recommends. Both
 * functions return false if memory runs out. */
bool jn_utf8_stream_push(jn_utf8_stream *stream, jn_str bytes, jn_bytes *out);

/* Ends the stream: a character that was cut short becomes U+FFFD. */
bool jn_utf8_stream_flush(jn_utf8_stream *stream, jn_bytes *out);

#endif
