#include "generate/utf8_stream.h"

static bool append_replacement(jn_bytes *out)
{
    return jn_bytes_append(out, "\xEF\xBF\xBD", 3);
}

/* The length of the character that starts with `lead`, or 0 if none does. */
static size_t length_from(uint8_t lead)
{
    if (lead < 0x80) {
        return 1;
    }
    return lead < 0xC2 || lead > 0xF4 ? 0 : 2U + (lead >= 0xE0) + (lead >= 0xF0);
}

/* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
static bool continues(const jn_utf8_stream *stream, uint8_t byte)
{
    const uint8_t lead = stream->n_held == 1 ? (uint8_t)stream->held[0] : 0;
    if ((lead == 0xE0 && byte < 0xA0) || (lead == 0xED && byte > 0x9F) ||
        (lead == 0xF0 && byte < 0x90) || (lead == 0xF4 && byte > 0x8F)) {
        return false;
    }
    return (byte & 0xC0) == 0x80;
}

static bool push_byte(jn_utf8_stream *stream, char byte, jn_bytes *out)
{
    if (!continues(stream, (uint8_t)byte) && !jn_utf8_stream_flush(stream, out)) {
        return false;
    }
    stream->held[stream->n_held++] = byte;
    const size_t length = length_from((uint8_t)stream->held[0]);
    if (stream->n_held < length) {
        return true;
    }
    stream->n_held = 0;
    return length ? jn_bytes_append(out, stream->held, length) : append_replacement(out);
}

bool jn_utf8_stream_push(jn_utf8_stream *stream, jn_str bytes, jn_bytes *out)
{
    for (size_t i = 0; i < bytes.size; i++) {
        if (!push_byte(stream, bytes.data[i], out)) {
            return false;
        }
    }
    return true;
}

bool jn_utf8_stream_flush(jn_utf8_stream *stream, jn_bytes *out)
{
    const bool cut = stream->n_held > 0;
    stream->n_held = 0;
    return !cut || append_replacement(out);
}
