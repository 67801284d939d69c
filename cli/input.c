#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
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
    size_t room = t->size + t->size / 2; /* two bytes become at most three */
    char *data = malloc(room + 1);
    char *from = t->data;
    char *to = data;
    const bool ok = data && iconv(converter, &from, &t->size, &to, &room) != (size_t)-1;
    iconv_close(converter);
    free(t->data);
    *t = (text){data, ok ? (size_t)(to - data) : 0, t->held};
    return ok;
}

bool read_text(const char *path, size_t limit, budget *from, text *out)
{
    if (!read_bytes(path, limit, from, out)) {
        return false;
    }
    const char *encoding = utf16_order(out);
    if (encoding && !set_claim(&out->held, 2 * out->size + out->size / 2, name_of(path))) {
        return false;
    }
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
