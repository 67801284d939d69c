#include "cli.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "the input" : path;
}

static bool read_stream(FILE *stream, const char *path, size_t limit, text *out)
{
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        char *data = realloc(out->data, capacity + 1);
        if (!data) {
            return complain("out of memory for %s", name_of(path));
        }
        out->data = data;
        out->size += fread(data + out->size, 1, capacity - out->size, stream);
        data[out->size] = 0; /* NOLINT(clang-analyzer-security.ArrayBound): at most `capacity` */
        if (ferror(stream)) {
            return complain("cannot read %s: %s", name_of(path), strerror(errno));
        }
        if (out->size > limit) {
            return complain("%s has more than %zu bytes; shorten it", name_of(path), limit);
        }
        if (feof(stream)) {
            return true;
        }
    }
}

bool read_bytes(const char *path, size_t limit, text *out)
{
    *out = (text){0};
    if (strcmp(path, "-") == 0) {
        return read_stream(stdin, path, limit, out);
    }
    FILE *file = fopen(path, "rb");
    if (!file) {
        return complain("cannot open %s: %s", path, strerror(errno));
    }
    const bool ok = read_stream(file, path, limit, out);
    (void)fclose(file);
    return ok;
}

/* By its byte order mark, or without one by the NUL beside a first character that is Latin. */
static const char *utf16_order(const text *t)
{
    const unsigned char *b = (const unsigned char *)t->data;
    if (t->size < 2) {
        return NULL;
    }
    if ((b[0] == 0xFF && b[1] == 0xFE) || (b[0] && !b[1])) {
        return "UTF-16LE";
    }
    return (b[0] == 0xFE && b[1] == 0xFF) || (!b[0] && b[1]) ? "UTF-16BE" : NULL;
}

static bool convert(text *t, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        return false;
    }
    size_t room = 2 * t->size;
    char *data = malloc(room + 1);
    char *from = t->data;
    char *to = data;
    const bool ok = data && iconv(converter, &from, &t->size, &to, &room) != (size_t)-1;
    iconv_close(converter);
    free(t->data);
    *t = (text){data, ok ? (size_t)(to - data) : 0};
    return ok;
}

bool read_text(const char *path, size_t limit, text *out)
{
    if (!read_bytes(path, limit, out)) {
        return false;
    }
    const char *encoding = utf16_order(out);
    if ((encoding && !convert(out, encoding)) || memchr(out->data, 0, out->size)) {
        return complain("%s is not text in UTF-8 or UTF-16; save it as UTF-8", name_of(path));
    }
    char *data = out->data;
    size_t size = 0;
    for (size_t i = out->size >= 3 && memcmp(data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; i < out->size;
         i++) {
        if (data[i] != '\r' || i + 1 == out->size || data[i + 1] != '\n') {
            data[size++] = data[i];
        }
    }
    data[size] = 0;
    out->size = size;
    return true;
}
