/* One request, followed through its redirects. */
#ifndef CLI_STORE_HTTP_H
#define CLI_STORE_HTTP_H

#include "store/store.h"

/* ---- response.c ---- */

/* Numbers that the server did not give are UNKNOWN_SIZE, and strings are empty. */
typedef struct response {
    int status;
    uint64_t length_bytes, range_start, range_whole_bytes;
    char etag[256], last_modified[64], retry_after[64];
    bool names_commit; /* as Hugging Face's own answers do */
    digest linked_sha256;
    uint64_t linked_bytes;
} response;

/* Takes each line of a response's head. A status line starts it afresh. */
void parse_header(response *r, const char *line, size_t size);

/* The file's SHA-256, if this is one of the ways in which Hugging Face tells it. */
digest published_digest(const response *r);

/* ---- http.c ---- */

typedef struct request {
    const char *address;
    const char *token;    /* or NULL; only for the scheme, host and port of `address` */
    uint64_t start;       /* 0 asks for no range */
    const char *if_range; /* or empty */
    bool is_head;
    /* False from either stops the transfer. The first is called once, for the last response, whose
     * linked fields are the first that any response gave. */
    bool (*on_response)(void *user, const response *r);
    bool (*on_data)(void *user, const char *data, size_t size);
    void *user;
} request;

typedef enum transfer_end {
    TRANSFER_DONE,
    TRANSFER_STOPPED, /* by a callback */
    TRANSFER_UNREACHED,
    TRANSFER_BROKEN,
    TRANSFER_REFUSED, /* another try would end the same way */
} transfer_end;

/* NULL, or why this junco cannot download. */
const char *load_libcurl(void);

/* The last three ends set `problem`. */
transfer_end http_request(const request *q, char problem[PROBLEM_BYTES]);

/* What a response's Retry-After asks for, or -1. */
double seconds_to_wait(const response *r);

#endif
