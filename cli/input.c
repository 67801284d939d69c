#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_READ_BYTES = 1 << 20 };

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "the input" : path;
}

bool open_source(source *out, const char *path, size_t limit)
{
    *out = (source){.name = name_of(path), .limit = limit};
    out->fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    return out->fd >= 0 || complain("cannot open %s: %s", out->name, strerror(errno));
}

bool is_stdin(const char *path)
{
    struct stat file;
    struct stat in;
    return strcmp(path, "-") == 0 || (stat(path, &file) == 0 && fstat(STDIN_FILENO, &in) == 0 &&
                                      file.st_dev == in.st_dev && file.st_ino == in.st_ino);
}

static bool read_more(source *in)
{
    if (in->size == in->capacity) {
        const size_t doubled = in->capacity ? 2 * in->capacity : 1 << 16;
        const size_t capacity = doubled > in->limit ? in->limit + 1 : doubled;
        uint8_t *data = realloc(in->data, capacity + 1); /* and the NUL of read_bytes() */
        if (!data) {
            return complain("out of memory for %s", in->name);
        }
        in->data = data;
        in->capacity = capacity;
    }
    /* Capacity is not resident until it is read into. */
    const size_t room = in->capacity - in->size;
    const size_t size = room < MAX_READ_BYTES ? room : MAX_READ_BYTES;
    if (!set_claim(&in->held, in->size + size, in->name)) {
        return false;
    }
    const ssize_t n = read(in->fd, in->data + in->size, size);
    if (n < 0) {
        return errno == EINTR || complain("cannot read %s: %s", in->name, strerror(errno));
    }
    in->size += (size_t)n;
    in->has_ended = n == 0;
    return in->size <= in->limit ||
           complain("%s has more than %zu bytes; shorten it", in->name, in->limit);
}

bool read_until(source *in, uint64_t size)
{
    while (in->size < size && !in->has_ended) {
        if ((in->wait && !in->wait(in)) || (!in->has_ended && !read_more(in))) {
            return false;
        }
    }
    return true;
}

void close_source(source *in)
{
    if (in->fd >= 0) {
        close(in->fd);
    }
    free(in->data);
    end_claim(&in->held);
}

void free_text(text *t)
{
    free(t->data);
    end_claim(&t->held);
    *t = (text){0};
}

bool read_bytes(const char *path, size_t limit, budget *from, text *out)
{
    source in;
    bool ok = open_source(&in, path, limit);
    in.held.from = from;
    ok = ok && read_until(&in, THE_END);
    *out = (text){0};
    if (ok) {
        *out = (text){(char *)in.data, in.size, in.held};
        out->data[out->size] = 0;
        in.data = NULL;
        in.held.bytes = 0;
    }
    close_source(&in);
    return ok;
}

typedef enum byte_order { NOT_UTF16, LOW_FIRST, HIGH_FIRST } byte_order;

/* By its byte order mark, or without one by the NUL beside a first character that is Latin. */
static byte_order utf16_order(const text *t)
{
    const unsigned char *b = (const unsigned char *)t->data;
    if (t->size < 2) {
        return NOT_UTF16;
    }
    if ((b[0] == 0xFF && b[1] == 0xFE) || (b[0] && !b[1])) {
        return LOW_FIRST;
    }
    return (b[0] == 0xFE && b[1] == 0xFF) || (!b[0] && b[1]) ? HIGH_FIRST : NOT_UTF16;
}

static uint32_t unit_at(const text *t, size_t at, byte_order order)
{
    const unsigned char *b = (const unsigned char *)t->data + at;
    return (uint32_t)(order == LOW_FIRST ? b[0] | b[1] << 8 : b[0] << 8 | b[1]);
}

static size_t put_utf8(uint32_t code, char *out)
{
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    const size_t n_more = 0U + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = n_more; i > 0; i--, code >>= 6) {
        out[i] = (char)(0x80 | (code & 0x3F));
    }
    out[0] = (char)(leads[n_more] | code);
    return n_more + 1;
}

/* Android's iconv() came with API 28, and takes anything for the second half of a pair. */
static bool convert(text *t, byte_order order)
{
    char *data = malloc(t->size + t->size / 2 + 1); /* two bytes become at most three */
    size_t size = 0;
    bool ok = data && t->size % 2 == 0;
    for (size_t at = 0; ok && at < t->size; at += 2) {
        uint32_t code = unit_at(t, at, order);
        const uint32_t next = at + 2 < t->size ? unit_at(t, at + 2, order) : 0;
        if ((code & 0xFC00) == 0xD800 && (next & 0xFC00) == 0xDC00) {
            code = 0x10000 + ((code & 0x3FF) << 10 | (next & 0x3FF));
            at += 2;
        }
        ok = code < 0xD800 || code > 0xDFFF;
        size += put_utf8(code, data + size);
    }
    free(t->data);
    *t = (text){data, size, t->held};
    return ok;
}

/* Drops a byte order mark, and the CR of each CRLF. */
static void tidy(text *t)
{
    char *data = t->data;
    size_t size = 0;
    for (size_t i = t->size >= 3 && memcmp(data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; i < t->size;
         i++) {
        if (data[i] != '\r' || i + 1 == t->size || data[i + 1] != '\n') {
            data[size++] = data[i];
        }
    }
    data[size] = 0;
    t->size = size;
}

bool read_text(const char *path, size_t limit, budget *from, text *out)
{
    if (!read_bytes(path, limit, from, out)) {
        return false;
    }
    const byte_order order = utf16_order(out);
    if (order && !set_claim(&out->held, 2 * out->size + out->size / 2, name_of(path))) {
        return false;
    }
    if ((order && !convert(out, order)) || memchr(out->data, 0, out->size)) {
        return complain("%s is not text in UTF-8 or UTF-16; save it as UTF-8", name_of(path));
    }
    tidy(out);
    return true;
}

bool take_text(const char *argument, text *out)
{
    *out = (text){.data = strdup(argument), .size = strlen(argument)};
    if (!out->data) {
        return complain("out of memory for the command's arguments");
    }
    tidy(out);
    /* The shell drops a file's last newlines, but stops at a CR. */
    if (out->size > 0 && out->data[out->size - 1] == '\r') {
        do {
            out->data[--out->size] = 0;
        } while (out->size > 0 && out->data[out->size - 1] == '\n');
    }
    return true;
}
