/* The headers of a response that a download heeds. One that is malformed counts as absent. */
#include "store/http.h"

#include <string.h>

enum { MAX_LINE_BYTES = 512 };

static uint64_t whole_number(const char *value)
{
    uint64_t number = 0;
    return take_number(&value, &number) && !*value ? number : UNKNOWN_SIZE;
}

static bool take_field(const char **at, uint64_t *number, char end)
{
    const bool is_there = take_number(at, number) && **at == end;
    *at += is_there;
    return is_there;
}

/* "bytes FIRST-LAST/WHOLE", where the last may be a star. */
static void parse_range(response *r, const char *value)
{
    uint64_t first = 0;
    uint64_t last = 0;
    const char *at = starts_with(value, "bytes ") ? value + strlen("bytes ") : "";
    if (take_field(&at, &first, '-') && take_field(&at, &last, '/')) {
        r->range_start = first;
        r->range_whole_bytes = whole_number(at);
    }
}

static digest digest_in_tag(const char *tag)
{
    digest out = {0};
    const char *hex = tag + (*tag == '"');
    (void)parse_digest(&out, hex, strcspn(hex, "\""));
    return out;
}

static void keep(char *out, size_t size, const char *value)
{
    if (!print_to(out, size, "%s", value)) {
        *out = 0;
    }
}

static void set_header(response *r, const char *name, const char *value)
{
    if (strcasecmp(name, "Content-Length") == 0) {
        r->length_bytes = whole_number(value);
    } else if (strcasecmp(name, "Content-Range") == 0) {
        parse_range(r, value);
    } else if (strcasecmp(name, "ETag") == 0) {
        keep(r->etag, sizeof r->etag, value);
    } else if (strcasecmp(name, "Last-Modified") == 0) {
        keep(r->last_modified, sizeof r->last_modified, value);
    } else if (strcasecmp(name, "Retry-After") == 0) {
        keep(r->retry_after, sizeof r->retry_after, value);
    } else if (strcasecmp(name, "X-Repo-Commit") == 0) {
        r->names_commit = true;
    } else if (strcasecmp(name, "X-Linked-ETag") == 0) {
        r->linked_sha256 = digest_in_tag(value);
    } else if (strcasecmp(name, "X-Linked-Size") == 0) {
        r->linked_bytes = whole_number(value);
    }
}

void parse_header(response *r, const char *line, size_t size)
{
    char copy[MAX_LINE_BYTES];
    while (size > 0 && (unsigned char)line[size - 1] <= ' ') {
        size--;
    }
    /* Values go back out in headers and into records, so only printable ASCII is kept. */
    size_t n = 0;
    for (; n < size && n < sizeof copy - 1 && line[n] >= ' ' && line[n] <= '~'; n++) {
        copy[n] = line[n];
    }
    copy[n] = 0;
    if (starts_with(copy, "HTTP/")) {
        const char *at = copy + strcspn(copy, " ");
        uint64_t status = 0;
        at += strspn(at, " ");
        *r = (response){.status = take_number(&at, &status) && status < 1000 ? (int)status : 0,
                        .length_bytes = UNKNOWN_SIZE,
                        .range_start = UNKNOWN_SIZE,
                        .range_whole_bytes = UNKNOWN_SIZE,
                        .linked_bytes = UNKNOWN_SIZE};
        return;
    }
    char *colon = strchr(copy, ':');
    if (colon && n == size) {
        *colon = 0;
        set_header(r, copy, colon + 1 + strspn(colon + 1, " "));
    }
}

/* Other servers' tags may have 64 digits too, and not be a SHA-256. */
digest published_digest(const response *r)
{
    const bool is_own_tag = !*r->linked_sha256.hex && r->names_commit && r->status / 100 == 2;
    return is_own_tag ? digest_in_tag(r->etag) : r->linked_sha256;
}
