/* HTTP, by libmicrohttpd. It calls handle() once with a request's headers, again for each piece of
 * the body, and once more at the end. Each connection has its own thread, so the calls may wait. */
#include "serve/serve.h"

#include "store/store.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CONNECTIONS = 2 * MAX_QUEUE,
    CONNECTION_BYTES = 32 << 10, /* for its headers and its buffers */
    STACK_BYTES_IN_USE = 64 << 10,
    IDLE_SECONDS = 30,
    BYTES_PER_VALUE = 320, /* an empty object with its key, the costliest for Jansson to hold */
    COPIES_IN_PARSING = 3, /* of a string: in the body, in Jansson's lexer and in its value */
};

static struct {
    __typeof__(&MHD_start_daemon) start;
    __typeof__(&MHD_stop_daemon) stop;
    __typeof__(&MHD_lookup_connection_value) look_up;
    __typeof__(&MHD_get_connection_info) describe;
    __typeof__(&MHD_set_connection_option) set_option;
    __typeof__(&MHD_create_response_from_buffer) from_buffer;
    __typeof__(&MHD_create_response_from_callback) from_callback;
    __typeof__(&MHD_add_response_header) add_header;
    __typeof__(&MHD_queue_response) send;
    __typeof__(&MHD_destroy_response) release;
} mhd;

bool load_microhttpd(void)
{
    const symbol symbols[] = {
        {"MHD_start_daemon", &mhd.start},
        {"MHD_stop_daemon", &mhd.stop},
        {"MHD_lookup_connection_value", &mhd.look_up},
        {"MHD_get_connection_info", &mhd.describe},
        {"MHD_set_connection_option", &mhd.set_option},
        {"MHD_create_response_from_buffer", &mhd.from_buffer},
        {"MHD_create_response_from_callback", &mhd.from_callback},
        {"MHD_add_response_header", &mhd.add_header},
        {"MHD_queue_response", &mhd.send},
        {"MHD_destroy_response", &mhd.release},
    };
    return bind_library("libmicrohttpd.so.12", symbols, sizeof symbols / sizeof *symbols) ||
           complain("serving needs libmicrohttpd, which cannot be loaded; install it (Debian: "
                    "libmicrohttpd12)");
}

uint64_t request_allowance(uint64_t max_body_bytes)
{
    const uint64_t n_values =
        max_body_bytes < MAX_BODY_VALUES ? max_body_bytes + 1 : MAX_BODY_VALUES;
    return COPIES_IN_PARSING * max_body_bytes + BYTES_PER_VALUE * n_values;
}

typedef enum route { PREFLIGHT, HEALTH, MODELS, ONE_MODEL, CHAT, COMPLETION } route;

/* One request and its response. */
typedef struct exchange {
    server *sv;
    struct MHD_Connection *connection;
    route asked;
    const char *origin; /* if it has one that is allowed */
    problem refusal;
    bytes body;
    uint64_t n_received_bytes, held_bytes;
    job work;
    bool is_submitted;
    output made;
    answer answer;
    bytes out;
    size_t n_sent_bytes; /* of `out`, in a stream */
} exchange;

static const char *header(const exchange *x, const char *name)
{
    return mhd.look_up(x->connection, MHD_HEADER_KIND, name);
}

/* ---- Responses ---- */

static enum MHD_Result respond(const exchange *x, unsigned status, const char *type,
                               struct MHD_Response *response)
{
    const bool is_preflight = status == MHD_HTTP_NO_CONTENT;
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Retry-After", status == 429 ? "1" : NULL},
        {"WWW-Authenticate", status == 401 ? "Bearer" : NULL},
        {"Allow", status != 405      ? NULL
                  : x->asked >= CHAT ? "POST"
                                     : "GET, HEAD"},
        {"Access-Control-Allow-Origin", x->origin},
        {"Access-Control-Allow-Methods", is_preflight && x->origin ? "GET, POST" : NULL},
        {"Access-Control-Allow-Headers",
         is_preflight && x->origin ? header(x, "Access-Control-Request-Headers") : NULL},
    };
    if (!response) {
        return MHD_NO;
    }
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        if (headers[i][1]) {
            (void)mhd.add_header(response, headers[i][0], headers[i][1]);
        }
    }
    const enum MHD_Result result = mhd.send(x->connection, status, response);
    mhd.release(response);
    return result;
}

static enum MHD_Result send_json(const exchange *x, unsigned status, bool is_written)
{
    return is_written ? respond(x, status, "application/json",
                                mhd.from_buffer(x->out.size, x->out.data, MHD_RESPMEM_MUST_COPY))
                      : MHD_NO;
}

static enum MHD_Result send_problem(exchange *x, const problem *p)
{
    return send_json(x, p->status, write_problem(&x->out, p));
}

/* False if the client hangs up first. Time spent waiting for the model is not the client's. */
static bool await_output(exchange *x)
{
    const int fd = mhd.describe(x->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    bool has_come = false;
    mhd.set_option(x->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    while (!has_come && !has_hung_up(fd)) {
        has_come = collect_output(&x->sv->jobs, &x->work, x->work.request.streams, &x->made);
    }
    mhd.set_option(x->connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)IDLE_SECONDS);
    return has_come;
}

static ssize_t continue_stream(void *user, uint64_t position, char *to, size_t room)
{
    (void)position;
    exchange *x = user;
    while (x->n_sent_bytes == x->out.size) {
        x->n_sent_bytes = x->out.size = 0;
        if (x->made.has_ended) {
            return MHD_CONTENT_READER_END_OF_STREAM;
        }
        if (!await_output(x) || !write_events(&x->out, &x->answer, &x->made)) {
            return MHD_CONTENT_READER_END_WITH_ERROR;
        }
    }
    const size_t n_left = x->out.size - x->n_sent_bytes;
    const size_t size = n_left < room ? n_left : room;
    memcpy(to, x->out.data + x->n_sent_bytes, size);
    x->n_sent_bytes += size;
    return (ssize_t)size;
}

/* ---- Requests ---- */

static bool find_route(exchange *x, const char *method, const char *path)
{
    static const char *const paths[] = {[HEALTH] = "/health",
                                        [MODELS] = "/v1/models",
                                        [ONE_MODEL] = "/v1/models/",
                                        [CHAT] = "/v1/chat/completions",
                                        [COMPLETION] = "/v1/completions"};
    for (route r = HEALTH; r <= COMPLETION; r++) {
        const size_t size = strlen(paths[r]);
        if (strncmp(path, paths[r], size) != 0 ||
            strcmp(path + size, r == ONE_MODEL ? x->sv->model_name : "") != 0) {
            continue;
        }
        const char *wanted = r >= CHAT ? "POST" : "GET";
        x->asked = r;
        return strcmp(method, wanted) == 0 || (r < CHAT && strcmp(method, "HEAD") == 0) ||
               refuse(&x->refusal, 405, "method_not_allowed", "%s takes %s, not %.20s", path,
                      wanted, method);
    }
    return refuse(&x->refusal, 404, "not_found",
                  "there is no %.200s; the server has /v1/chat/completions, /v1/completions, "
                  "/v1/models and /health",
                  path);
}

static bool admit(exchange *x, const char *method, const char *path)
{
    const settings *s = x->sv->s;
    if (!check_host(s, header(x, "Host"), &x->refusal) ||
        !check_origin(s, header(x, "Origin"), &x->refusal)) {
        return false;
    }
    x->origin = header(x, "Origin");
    if (strcmp(method, "OPTIONS") == 0) { /* a browser sends no key with it */
        x->asked = PREFLIGHT;
        return true;
    }
    return (strcmp(path, "/health") == 0 ||
            check_key(x->sv->api_key, header(x, "Authorization"), &x->refusal)) &&
           find_route(x, method, path);
}

static bool check_size(exchange *x, uint64_t size)
{
    const uint64_t limit = x->sv->s->max_body_bytes;
    return size <= limit || refuse(&x->refusal, 413, "request_too_large",
                                   "the body is larger than %s; send less, or raise --max-body",
                                   size_label(limit).text);
}

/* A refusal that is sent now ends the connection, and a client that is still writing may miss it.
 * So it waits for the body, unless that is too large or the client is asking whether to send it. */
static enum MHD_Result begin(exchange *x, const char *method, const char *path)
{
    const char *length = header(x, "Content-Length");
    const uint64_t size = length ? strtoull(length, NULL, 10) : 0;
    const bool ok = admit(x, method, path) && check_size(x, size);
    return !ok && (size > x->sv->s->max_body_bytes || header(x, "Expect"))
               ? send_problem(x, &x->refusal)
               : MHD_YES;
}

static void hold_only(exchange *x, uint64_t size)
{
    (void)hold_bytes(&x->sv->jobs, &x->held_bytes, size, &x->refusal);
}

/* No response can be sent in the middle of a body, so one that goes on and on is cut off. */
static enum MHD_Result receive(exchange *x, const char *data, size_t size)
{
    x->n_received_bytes += size;
    if (x->refusal.status || !check_size(x, x->n_received_bytes) ||
        !hold_bytes(&x->sv->jobs, &x->held_bytes, x->n_received_bytes, &x->refusal) ||
        !(append_bytes(&x->body, data, size) || refuse_for_memory(&x->refusal))) {
        free_bytes(&x->body);
        hold_only(x, 0);
    }
    return x->n_received_bytes <= 2 * x->sv->s->max_body_bytes ? MHD_YES : MHD_NO;
}

static bool submit(exchange *x)
{
    queue *jobs = &x->sv->jobs;
    const uint64_t size = x->body.size;
    size_t n_values = 0;
    if (!measure_body(x->body.data, size, &n_values, &x->refusal) ||
        !hold_bytes(jobs, &x->held_bytes, COPIES_IN_PARSING * size + BYTES_PER_VALUE * n_values,
                    &x->refusal) ||
        !parse_request(&x->work.request, x->asked == CHAT, x->body.data, size, &x->sv->s->reply,
                       &x->refusal)) {
        return false;
    }
    free_bytes(&x->body);
    hold_only(x, size + BYTES_PER_VALUE * n_values);
    x->is_submitted = submit_job(jobs, &x->work, &x->refusal);
    return x->is_submitted;
}

/* A stream's headers wait for the reply to begin, so that a bad request gets its own status. */
static enum MHD_Result generate(exchange *x)
{
    if (!submit(x)) {
        return send_problem(x, &x->refusal);
    }
    if (!await_output(x)) {
        return MHD_NO;
    }
    if (x->made.failure.status) {
        return send_problem(x, &x->made.failure);
    }
    x->answer = start_answer(&x->work.request, x->sv->model_name);
    if (!x->work.request.streams) {
        return send_json(x, MHD_HTTP_OK, write_answer(&x->out, &x->answer, &x->made));
    }
    return write_events(&x->out, &x->answer, &x->made)
               ? respond(x, MHD_HTTP_OK, "text/event-stream",
                         mhd.from_callback(MHD_SIZE_UNKNOWN, 4096, continue_stream, x, NULL))
               : MHD_NO;
}

static enum MHD_Result conclude(exchange *x)
{
    if (x->refusal.status) {
        return send_problem(x, &x->refusal);
    }
    switch (x->asked) {
    case PREFLIGHT:
        return respond(x, MHD_HTTP_NO_CONTENT, NULL,
                       mhd.from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT));
    case HEALTH:
        return send_json(x, MHD_HTTP_OK, write_health(&x->out, x->sv));
    case MODELS:
    case ONE_MODEL:
        return send_json(x, MHD_HTTP_OK, write_models(&x->out, x->sv, x->asked == MODELS));
    default:
        return generate(x);
    }
}

static enum MHD_Result handle(void *user, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **state)
{
    (void)version;
    exchange *x = *state;
    if (!x) {
        *state = x = calloc(1, sizeof *x);
        if (!x) {
            return MHD_NO;
        }
        x->sv = user;
        x->connection = connection;
        return begin(x, method, path);
    }
    const size_t n_taken = *size;
    *size = 0;
    return n_taken > 0 ? receive(x, data, n_taken) : conclude(x);
}

static void end_exchange(void *user, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    (void)user;
    (void)connection;
    (void)why;
    exchange *x = *state;
    if (!x) {
        return;
    }
    if (x->is_submitted) {
        withdraw_job(&x->sv->jobs, &x->work);
    }
    free_request(&x->work.request);
    free_output(&x->made);
    free_bytes(&x->body);
    free_bytes(&x->out);
    hold_only(x, 0);
    free(x);
    *state = NULL;
}

uint64_t connections_bytes(void)
{
    return (uint64_t)MAX_CONNECTIONS * (CONNECTION_BYTES + STACK_BYTES_IN_USE);
}

struct MHD_Daemon *start_http(server *sv, int fd)
{
    struct MHD_Daemon *daemon = mhd.start(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_POLL |
            MHD_USE_ITC,
        0, NULL, NULL, handle, sv, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_COMPLETED,
        end_exchange, NULL, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!daemon) {
        report_failure("libmicrohttpd cannot start; raise the limits on threads and open files");
    }
    return daemon;
}

void stop_http(struct MHD_Daemon *daemon)
{
    if (daemon) {
        mhd.stop(daemon);
    }
}
