#include "base/error.h"

#include "base/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void jn_set_error(junco_error *error, junco_status status, const char *format, ...)
{
    if (!error) {
        return;
    }
    char raw[sizeof error->message + 4]; /* longer, so that a cut character is never reached */
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(raw, sizeof raw, format, arguments) < 0) {
        raw[0] = '\0';
    }
    va_end(arguments);

    const size_t size = strlen(raw);
    size_t used = 0;
    for (size_t at = 0; at < size && used + 4 < sizeof error->message;) {
        uint32_t code = 0;
        const size_t length = jn_utf8_decode(raw + at, size - at, &code);
        if (length == 0 || code < 0x20 || (code >= 0x7F && code < 0xA0)) {
            /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): at < strlen(raw) */
            (void)snprintf(error->message + used, 5, "\\x%02X", (unsigned char)raw[at++]);
            used += 4;
        } else {
            memcpy(error->message + used, raw + at, length);
            used += length;
            at += length;
        }
    }
    error->message[used] = '\0';
    error->status = status;
}

void jn_copy_text(char *out, size_t capacity, const char *text)
{
    const size_t size = strlen(text);
    const size_t n = jn_utf8_valid_size(text, size < capacity ? size : capacity - 1);
    memcpy(out, text, n);
    out[n] = 0;
}
