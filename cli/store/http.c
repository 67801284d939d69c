/* HTTP, by libcurl. Redirects are followed here, to decide where the token goes and to read what
 * Hugging Face says of a file on the way to it. */
#include "store/http.h"

#ifdef HAVE_LIBCURL

#include <curl/curl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

enum { MAX_REDIRECTS = 10, MAX_REDIRECT_BYTES = 1 << 20, PATIENCE_SECONDS = 30 };

static struct {
    bool is_loaded;
    __typeof__(&curl_easy_init) create;
    __typeof__(&curl_easy_cleanup) destroy;
    __typeof__(&curl_easy_setopt) set;
    __typeof__(&curl_easy_getinfo) get;
    __typeof__(&curl_easy_perform) perform;
    __typeof__(&curl_easy_strerror) describe;
    __typeof__(&curl_slist_append) append;
    __typeof__(&curl_slist_free_all) free_list;
    __typeof__(&curl_getdate) parse_date;
} curl;

const char *load_libcurl(void)
{
    static const char *const files[] = {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.so"};
    const symbol symbols[] = {
        {"curl_easy_init", &curl.create},     {"curl_easy_cleanup", &curl.destroy},
        {"curl_easy_setopt", &curl.set},      {"curl_easy_getinfo", &curl.get},
        {"curl_easy_perform", &curl.perform}, {"curl_easy_strerror", &curl.describe},
        {"curl_slist_append", &curl.append},  {"curl_slist_free_all", &curl.free_list},
        {"curl_getdate", &curl.parse_date},
    };
    for (size_t i = 0; !curl.is_loaded && i < sizeof files / sizeof *files; i++) {
        curl.is_loaded = bind_library(files[i], symbols, sizeof symbols / sizeof *symbols);
    }
    return curl.is_loaded ? NULL
                          : "downloading needs libcurl, which cannot be loaded; install it "
                            "(Debian: libcurl4)";
}

double seconds_to_wait(const response *r)
{
    const char *at = r->retry_after;
    uint64_t seconds = 0;
    if (take_number(&at, &seconds) && !*at) {
        return (double)seconds;
    }
    const time_t then = *r->retry_after ? curl.parse_date(r->retry_after, NULL) : -1;
    const time_t now = time(NULL);
    return then < 0 ? -1 : then < now ? 0 : (double)(then - now);
}

typedef struct transfer {
    const request *q;
    CURL *handle;
    char address[4 * NAME_BYTES]; /* signed addresses are long */
    char detail[CURL_ERROR_SIZE];
    response head;
    digest linked_sha256;
    uint64_t linked_bytes;
    size_t n_skipped_bytes;
    bool is_announced, is_stopped;
} transfer;

static bool is_redirect(int status)
{
    return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

static void note_links(transfer *t)
{
    if (!*t->linked_sha256.hex) {
        t->linked_sha256 = published_digest(&t->head);
        t->linked_bytes = t->head.linked_bytes;
    }
}

static bool announce(transfer *t)
{
    if (!t->is_announced) {
        note_links(t);
        t->head.linked_sha256 = t->linked_sha256;
        t->head.linked_bytes = t->linked_bytes;
        t->is_announced = true;
        t->is_stopped = !t->q->on_response(t->q->user, &t->head);
    }
    return !t->is_stopped;
}

/* NOLINTBEGIN(readability-non-const-parameter): the types are libcurl's */
static size_t take_header(char *line, size_t one, size_t size, void *user)
{
    transfer *t = user;
    if (!t->is_announced) { /* trailers come the same way */
        parse_header(&t->head, line, one * size);
    }
    return size;
}

static size_t take_data(char *data, size_t one, size_t size, void *user)
{
    transfer *t = user;
    if (is_redirect(t->head.status)) {
        t->n_skipped_bytes += size;
        return t->n_skipped_bytes <= MAX_REDIRECT_BYTES ? size : 0;
    }
    t->is_stopped = !announce(t) || !t->q->on_data(t->q->user, data, one * size);
    return t->is_stopped ? 0 : size;
}
/* NOLINTEND(readability-non-const-parameter) */

static void configure(transfer *t)
{
    char agent[64];
    print_to(agent, sizeof agent, "junco/%s", junco_version());
    curl.set(t->handle, CURLOPT_USERAGENT, agent);
    curl.set(t->handle, CURLOPT_NOBODY, (long)t->q->is_head);
    curl.set(t->handle, CURLOPT_ERRORBUFFER, t->detail);
    curl.set(t->handle, CURLOPT_HEADERFUNCTION, take_header);
    curl.set(t->handle, CURLOPT_HEADERDATA, t);
    curl.set(t->handle, CURLOPT_WRITEFUNCTION, take_data);
    curl.set(t->handle, CURLOPT_WRITEDATA, t);
    curl.set(t->handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl.set(t->handle, CURLOPT_BUFFERSIZE, 1L << 18);
    curl.set(t->handle, CURLOPT_CONNECTTIMEOUT, (long)PATIENCE_SECONDS);
    curl.set(t->handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl.set(t->handle, CURLOPT_LOW_SPEED_TIME, (long)PATIENCE_SECONDS);
    /* The curl program reads these, but the library does not. */
    const char *bundle = variable(variable("CURL_CA_BUNDLE") ? "CURL_CA_BUNDLE" : "SSL_CERT_FILE");
    if (bundle) {
        curl.set(t->handle, CURLOPT_CAINFO, bundle);
    }
}

static bool add_header(struct curl_slist **list, const char *start, const char *value)
{
    char line[NAME_BYTES];
    struct curl_slist *longer =
        print_to(line, sizeof line, "%s%s", start, value) ? curl.append(*list, line) : NULL;
    *list = longer ? longer : *list;
    return longer != NULL;
}

static CURLcode send_request(transfer *t)
{
    const request *q = t->q;
    const size_t size = origin_size(q->address);
    const bool is_home =
        origin_size(t->address) == size && strncasecmp(t->address, q->address, size) == 0;
    char range[24];
    print_to(range, sizeof range, "%" PRIu64 "-", q->start);
    struct curl_slist *headers = NULL;
    const bool has_headers =
        add_header(&headers, "Accept-Encoding: ", "identity") &&
        (!q->start || add_header(&headers, "Range: bytes=", range)) &&
        (!q->start || !*q->if_range || add_header(&headers, "If-Range: ", q->if_range)) &&
        (!q->token || !is_home || add_header(&headers, "Authorization: Bearer ", q->token));
    t->head = (response){0};
    t->detail[0] = 0;
    curl.set(t->handle, CURLOPT_HTTPHEADER, headers);
    CURLcode code =
        has_headers ? curl.set(t->handle, CURLOPT_URL, t->address) : CURLE_OUT_OF_MEMORY;
    code = code == CURLE_OK ? curl.perform(t->handle) : code;
    curl.free_list(headers);
    return code;
}

static transfer_end explain(const transfer *t, CURLcode code, char problem[PROBLEM_BYTES])
{
    const char *remedy = "check the connection";
    transfer_end end = TRANSFER_BROKEN;
    if (code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY ||
        code == CURLE_COULDNT_CONNECT || (code == CURLE_OPERATION_TIMEDOUT && !t->head.status)) {
        remedy = "check the address and the connection";
        end = TRANSFER_UNREACHED;
    } else if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
        remedy = "check the clock, or set SSL_CERT_FILE to the certificates that you trust";
        end = TRANSFER_REFUSED;
    } else if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL ||
               code == CURLE_WRITE_ERROR) {
        remedy = "check the address";
        end = TRANSFER_REFUSED;
    }
    print_to(problem, PROBLEM_BYTES, "%s; %s", *t->detail ? t->detail : curl.describe(code),
             remedy);
    return end;
}

/* NULL, or why the redirect is not followed. */
static const char *follow(transfer *t)
{
    const char *next = NULL;
    curl.get(t->handle, CURLINFO_REDIRECT_URL, &next);
    if (!next || !is_web_address(next)) {
        return "to something that is not a web address";
    }
    if (starts_with(t->address, "https:") && !starts_with(next, "https:")) {
        return "to an address that is not encrypted";
    }
    note_links(t);
    return print_to(t->address, sizeof t->address, "%s", next) ? NULL
                                                               : "to an address that is too long";
}

static transfer_end run_transfer(transfer *t, char problem[PROBLEM_BYTES])
{
    const char *objection = NULL;
    for (int n_redirects = 0; !objection; n_redirects++) {
        const CURLcode code = send_request(t);
        if (code == CURLE_OK && is_redirect(t->head.status)) {
            objection = n_redirects < MAX_REDIRECTS ? follow(t) : "more than 10 times";
        } else if (t->is_stopped || code == CURLE_OK) {
            return announce(t) ? TRANSFER_DONE : TRANSFER_STOPPED;
        } else {
            return explain(t, code, problem);
        }
    }
    print_to(problem, PROBLEM_BYTES, "it is redirected %s; use another source", objection);
    return TRANSFER_REFUSED;
}

transfer_end http_request(const request *q, char problem[PROBLEM_BYTES])
{
    transfer t = {.q = q, .handle = curl.create(), .linked_bytes = UNKNOWN_SIZE};
    if (!t.handle) {
        print_to(problem, PROBLEM_BYTES, "libcurl cannot start; check its installation");
        return TRANSFER_REFUSED;
    }
    print_to(t.address, sizeof t.address, "%s", q->address);
    configure(&t);
    const transfer_end end = run_transfer(&t, problem);
    curl.destroy(t.handle);
    return end;
}

#else

const char *load_libcurl(void)
{
    return "downloading needs libcurl, and this junco was built without it; install its headers "
           "(Debian: libcurl4-openssl-dev) and build again";
}

double seconds_to_wait(const response *r)
{
    (void)r;
    return -1;
}

transfer_end http_request(const request *q, char problem[PROBLEM_BYTES])
{
    (void)q;
    print_to(problem, PROBLEM_BYTES, "%s", load_libcurl());
    return TRANSFER_REFUSED;
}

#endif
