/* The server. Each connection has a thread, which reads a request, queues it as a job, and sends
 * what comes of it. One worker runs the jobs in order, and alone uses the engine and the budget, so
 * a client that reads slowly holds up nobody. */
#ifndef CLI_SERVE_SERVE_H
#define CLI_SERVE_SERVE_H

#include "serve/request.h"

#include <pthread.h>

/* ---- bytes.c ---- */

typedef struct bytes {
    char *data; /* followed by a NUL; NULL until something is added */
    size_t size, capacity;
} bytes;

bool append_bytes(bytes *to, const void *data, size_t size);
void free_bytes(bytes *b);

/* ---- queue.c ---- */

/* What a reply has made since it was last collected. */
typedef struct output {
    bytes thought, answer;
    bytes calls; /* for each, its name and its arguments, with their NULs */
    bool has_begun, has_ended;
    junco_reply_stats stats;
    problem failure;
} output;

void free_output(output *made);

/* All but the request is under the queue's lock. */
typedef struct job {
    api_request request;
    output made;
    junco_reply *reply; /* while it runs */
    bool is_cancelled;
    pthread_cond_t changed;
    struct job *next;
} job;

typedef struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    job *running, *waiting;
    size_t n_waiting, max_waiting;
    uint64_t held_bytes, max_held_bytes; /* by requests, from their first byte until answered */
    size_t n_jobs;                       /* submitted and not yet withdrawn */
    bool is_closed;
} queue;

void open_queue(queue *q, size_t max_waiting, uint64_t max_held_bytes);

/* Fails every job, and waits a moment for their clients to be told. */
void close_queue(queue *q);

/* Changes a request's share, `*held_bytes`. Lowering it never fails. */
bool hold_bytes(queue *q, uint64_t *held_bytes, uint64_t wanted_bytes, problem *p);

void count_jobs(queue *q, size_t *n_running, size_t *n_waiting);

/* For a connection. A job that was submitted must be withdrawn, which cancels it if need be and
 * returns once the worker has let go of it. */
bool submit_job(queue *q, job *j, problem *p);
void withdraw_job(queue *q, job *j);

/* Waits a moment for the end, or with `wants_pieces` for anything new. If that came, it replaces
 * `*out`. */
bool collect_output(queue *q, job *j, bool wants_pieces, output *out);

/* For the worker. It waits for a job, and is NULL once the queue has closed. */
job *take_job(queue *q);

/* Names the reply that a cancel is to reach, or with NULL, takes it back. */
void set_reply(queue *q, job *j, junco_reply *reply);
bool publish_event(queue *q, job *j, const junco_event *event, problem *p);

/* After this the job may be gone. */
void finish_job(queue *q, job *j, const problem *p);

/* ---- chats.c ---- */

typedef struct kept_chat {
    junco_conversation *conversation; /* NULL in a free place */
    uint64_t *marks;                  /* a hash of its last request up to each message */
    size_t n_marks;
    uint64_t last_use;
} kept_chat;

typedef struct chats {
    junco_engine *engine;
    junco_conversation_options options;
    kept_chat kept[MAX_CHATS];
    size_t capacity;
    uint64_t n_uses;
} chats;

/* Settles the context and the number of chats that the budget has room for. */
bool open_chats(chats *out, const settings *s, const session *open);

/* The conversation in which to answer. It is borrowed until the next call. */
junco_conversation *choose_chat(chats *c, const api_request *q, problem *p);

/* Closes all but `spared`, which may be NULL, and says whether there were any. */
bool close_chats(chats *c, const junco_conversation *spared);

/* ---- worker.c and messages.c ---- */

typedef struct server {
    const settings *s;
    const char *api_key; /* or NULL */
    const char *model_name;
    int64_t start_time;
    session open;
    chats chats;
    queue jobs;
} server;

/* The worker's thread, whose argument is the server. */
void *run_jobs(void *user);

/* Decodes the request's media, and makes its messages the conversation's history. */
bool set_messages(server *sv, junco_conversation *conversation, const api_request *q, problem *p);

/* ---- answer.c ---- */

/* What every piece of one answer has in common, and how far a stream has come. */
typedef struct answer {
    const api_request *request;
    const char *model_name;
    char id[25];
    int64_t created;
    size_t n_calls;
    bool has_role;
} answer;

answer start_answer(const api_request *q, const char *model_name);

/* Each appends JSON in OpenAI's shape, and fails only for lack of memory. */
bool write_answer(bytes *to, answer *a, const output *made);
bool write_events(bytes *to, answer *a, const output *made); /* as server-sent events */
bool write_problem(bytes *to, const problem *p);
bool write_models(bytes *to, const server *sv, bool as_list);
bool write_health(bytes *to, server *sv);

/* ---- guard.c ---- */

/* Each takes a header's value, or NULL if there is none. */
bool check_host(const settings *s, const char *host, problem *p);
bool check_origin(const settings *s, const char *origin, problem *p);
bool check_key(const char *api_key, const char *authorization, problem *p);

/* ---- socket.c ---- */

typedef struct listener {
    int fd;
    unsigned port;
    bool is_loopback;
    char url[96];
} listener;

/* Close `out->fd`, unless it is negative, after a failure too. */
bool open_listener(listener *out, const char *host, unsigned port);

bool has_hung_up(int fd);

/* ---- http.c ---- */

bool load_microhttpd(void);

/* The most that the requests in hand may take together, which is enough for the largest one. */
uint64_t request_allowance(uint64_t max_body_bytes);

/* What the most connections take beside that. */
uint64_t connections_bytes(void);

/* Takes over the listening socket. NULL after a failure. */
struct MHD_Daemon *start_http(server *sv, int fd);
void stop_http(struct MHD_Daemon *daemon);

#endif
