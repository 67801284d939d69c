/* `junco serve`: starting, and stopping at a signal. */
#include "serve/serve.h"

#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static sem_t stopping;

static void on_signal(int signal_number)
{
    (void)signal_number;
    sem_post(&stopping); /* NOLINT(bugprone-signal-handler,cert-sig30-c): POSIX allows it */
}

/* The same signal again ends the program at once. */
static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal,
                                     .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    sem_init(&stopping, 0, 0);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

/* An empty key is more likely a script's mistake than a wish for none. */
static bool choose_key(server *sv)
{
    sv->api_key = sv->s->api_key ? sv->s->api_key : getenv("JUNCO_API_KEY");
    return !sv->api_key || *sv->api_key ||
           complain("the key is empty; give one with --api-key or JUNCO_API_KEY, or set neither");
}

/* Room for requests is set aside once, so that one which arrives takes none from a running reply.
 */
static bool load_model(server *sv, claim *requests)
{
    const settings *s = sv->s;
    if (!open_session(&sv->open, s)) {
        return false;
    }
    junco_conversation_close(sv->open.conversation);
    sv->open.conversation = NULL;
#ifdef __GLIBC__
    if (is_promised(&sv->open.memory)) {
        mallopt(M_ARENA_MAX, 1); /* or each thread's arena would keep what its request had freed */
    }
#endif
    const bool seeks_mmproj = !s->mmproj && junco_engine_model(sv->open.engine)->takes_mmproj;
    requests->from = &sv->open.memory;
    return (!seeks_mmproj || attach_any_mmproj(s, &sv->open)) &&
           set_claim(requests, request_allowance(s->max_body_bytes) + connections_bytes(),
                     "the room for requests (--max-body)") &&
           open_chats(&sv->chats, s, &sv->open);
}

static void announce(const server *sv, const listener *at)
{
    const size_t n_tokens = sv->chats.options.context_tokens;
    if (!at->is_loopback && !sv->api_key) {
        report_failure("warning: anyone who can reach %s can use the model; set --api-key",
                       at->url);
    }
    if (sv->s->json) {
        printf("{\"url\": \"%s/v1\", \"port\": %u, \"chats\": %zu, \"context_tokens\": %zu}\n",
               at->url, at->port, sv->chats.capacity, n_tokens);
    } else {
        printf("Serving at %s/v1, and keeping %zu chat%s", at->url, sv->chats.capacity,
               sv->chats.capacity == 1 ? "" : "s");
        if (n_tokens > 0) {
            printf(" of up to %zu tokens", n_tokens);
        }
        putchar('\n');
    }
    fflush(stdout);
}

static bool serve(server *sv, listener *at)
{
    pthread_t worker;
    print_streaming(stderr, "[", &sv->open.memory, "]\n");
    open_queue(&sv->jobs, sv->s->max_queue, request_allowance(sv->s->max_body_bytes));
    const int failure = pthread_create(&worker, NULL, run_jobs, sv);
    if (failure) {
        return complain("cannot start a thread: %s; raise the limit on them", strerror(failure));
    }
    catch_signals();
    struct MHD_Daemon *daemon = start_http(sv, at->fd);
    at->fd = -1;
    if (daemon) {
        announce(sv, at);
        while (sem_wait(&stopping) != 0) {
        }
    }
    close_queue(&sv->jobs);
    stop_http(daemon);
    pthread_join(worker, NULL);
    if (sv->s->report) {
        print_placement(sv->open.engine);
    }
    return daemon != NULL;
}

bool can_serve(void)
{
    return load_microhttpd() && load_jansson();
}

bool serve_command(const settings *s)
{
    server sv = {.s = s, .model_name = base_name(s->model), .start_time = time(NULL)};
    listener at = {.fd = -1};
    claim requests = {0};
    const bool ok = choose_key(&sv) && can_serve() &&
                    open_listener(&at, s->host, (unsigned)s->port) && load_model(&sv, &requests) &&
                    serve(&sv, &at);
    if (at.fd >= 0) {
        close(at.fd);
    }
    (void)close_chats(&sv.chats, NULL);
    close_session(&sv.open);
    return ok;
}
