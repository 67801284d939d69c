/* All that passes between the connections' threads and the worker. */
#include "serve/serve.h"

#include <string.h>
#include <time.h>

enum { COLLECTING_MS = 50, CLOSING_MS = 5000 };

static void init_condition(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

static struct timespec time_after(long ms)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const long ns = now.tv_nsec + ms % 1000 * 1000000;
    return (struct timespec){now.tv_sec + ms / 1000 + ns / 1000000000, ns % 1000000000};
}

static bool refuse_for_closing(problem *p)
{
    return refuse(p, 503, "shutting_down",
                  "the server is shutting down; try again once it is back");
}

void free_output(output *made)
{
    free_bytes(&made->thought);
    free_bytes(&made->answer);
    free_bytes(&made->calls);
}

void open_queue(queue *q, size_t max_waiting, uint64_t max_held_bytes)
{
    *q = (queue){.max_waiting = max_waiting, .max_held_bytes = max_held_bytes};
    pthread_mutex_init(&q->lock, NULL);
    init_condition(&q->changed);
}

static void cancel(job *j)
{
    j->is_cancelled = true;
    if (j->reply) {
        junco_reply_cancel(j->reply);
    }
}

static void end(job *j)
{
    j->made.has_ended = true;
    pthread_cond_signal(&j->changed);
}

void close_queue(queue *q)
{
    pthread_mutex_lock(&q->lock);
    q->is_closed = true;
    for (; q->waiting; q->waiting = q->waiting->next, q->n_waiting--) {
        (void)refuse_for_closing(&q->waiting->made.failure);
        end(q->waiting);
    }
    if (q->running) {
        cancel(q->running);
    }
    pthread_cond_broadcast(&q->changed);
    const struct timespec deadline = time_after(CLOSING_MS);
    while (q->n_jobs > 0 && pthread_cond_timedwait(&q->changed, &q->lock, &deadline) == 0) {
    }
    pthread_mutex_unlock(&q->lock);
}

bool hold_bytes(queue *q, uint64_t *held_bytes, uint64_t wanted_bytes, problem *p)
{
    pthread_mutex_lock(&q->lock);
    const uint64_t total_bytes = q->held_bytes - *held_bytes + wanted_bytes;
    const bool fits = total_bytes <= q->max_held_bytes;
    if (fits) {
        q->held_bytes = total_bytes;
        *held_bytes = wanted_bytes;
    }
    pthread_mutex_unlock(&q->lock);
    return fits || refuse(p, 429, "server_busy",
                          "other requests take the %s that the server keeps for them; try again "
                          "shortly, or raise --max-body",
                          size_label(q->max_held_bytes).text);
}

void count_jobs(queue *q, size_t *n_running, size_t *n_waiting)
{
    pthread_mutex_lock(&q->lock);
    *n_running = q->running != NULL;
    *n_waiting = q->n_waiting;
    pthread_mutex_unlock(&q->lock);
}

/* The link that points to `j`, or with NULL, the one at the end. */
static job **link_to(queue *q, const job *j)
{
    job **link = &q->waiting;
    while (*link != j) {
        link = &(*link)->next;
    }
    return link;
}

bool submit_job(queue *q, job *j, problem *p)
{
    pthread_mutex_lock(&q->lock);
    const bool ok = q->is_closed
                        ? refuse_for_closing(p)
                        : q->n_waiting + (q->running != NULL) <= q->max_waiting ||
                              refuse(p, 429, "server_busy",
                                     "the server is busy, and its queue of %zu is full; try again "
                                     "shortly, or raise --queue",
                                     q->max_waiting);
    if (ok) {
        init_condition(&j->changed);
        *link_to(q, NULL) = j;
        q->n_waiting++;
        q->n_jobs++;
        pthread_cond_broadcast(&q->changed);
    }
    pthread_mutex_unlock(&q->lock);
    return ok;
}

void withdraw_job(queue *q, job *j)
{
    pthread_mutex_lock(&q->lock);
    if (q->running == j) {
        cancel(j);
        while (!j->made.has_ended) {
            pthread_cond_wait(&j->changed, &q->lock);
        }
    } else if (!j->made.has_ended) {
        *link_to(q, j) = j->next;
        q->n_waiting--;
    }
    q->n_jobs--;
    pthread_cond_broadcast(&q->changed);
    pthread_mutex_unlock(&q->lock);
    pthread_cond_destroy(&j->changed);
    free_output(&j->made);
}

static bool has_news(const output *made, const output *known, bool wants_pieces)
{
    return made->has_ended ||
           (wants_pieces && (made->has_begun != known->has_begun ||
                             made->thought.size + made->answer.size + made->calls.size > 0));
}

bool collect_output(queue *q, job *j, bool wants_pieces, output *out)
{
    const struct timespec deadline = time_after(COLLECTING_MS);
    pthread_mutex_lock(&q->lock);
    while (!has_news(&j->made, out, wants_pieces) &&
           pthread_cond_timedwait(&j->changed, &q->lock, &deadline) == 0) {
    }
    const bool has_come = has_news(&j->made, out, wants_pieces);
    if (has_come) {
        free_output(out);
        *out = j->made;
        j->made.thought = j->made.answer = j->made.calls = (bytes){0};
    }
    pthread_mutex_unlock(&q->lock);
    return has_come;
}

job *take_job(queue *q)
{
    pthread_mutex_lock(&q->lock);
    while (!q->waiting && !q->is_closed) {
        pthread_cond_wait(&q->changed, &q->lock);
    }
    job *j = q->running = q->waiting;
    if (j) {
        q->waiting = j->next;
        q->n_waiting--;
    }
    pthread_mutex_unlock(&q->lock);
    return j;
}

void set_reply(queue *q, job *j, junco_reply *reply)
{
    pthread_mutex_lock(&q->lock);
    j->reply = reply;
    if (j->is_cancelled) {
        cancel(j);
    }
    pthread_mutex_unlock(&q->lock);
}

static bool add_event(output *made, const junco_event *event)
{
    made->has_begun = true;
    made->stats = *event->stats;
    switch (event->kind) {
    case JUNCO_EVENT_THOUGHT:
        return append_bytes(&made->thought, event->text, event->text_size);
    case JUNCO_EVENT_TEXT:
        return append_bytes(&made->answer, event->text, event->text_size);
    case JUNCO_EVENT_TOOL_CALL:
        return append_bytes(&made->calls, event->tool_name, strlen(event->tool_name) + 1) &&
               append_bytes(&made->calls, event->text, event->text_size + 1);
    default:
        return true;
    }
}

bool publish_event(queue *q, job *j, const junco_event *event, problem *p)
{
    pthread_mutex_lock(&q->lock);
    const bool ok = add_event(&j->made, event);
    if (!ok) {
        free_output(&j->made); /* which may hold half a call */
    }
    if (j->request.streams) {
        pthread_cond_signal(&j->changed);
    }
    pthread_mutex_unlock(&q->lock);
    return ok || refuse_for_memory(p);
}

void finish_job(queue *q, job *j, const problem *p)
{
    pthread_mutex_lock(&q->lock);
    j->made.failure = *p;
    if (j->is_cancelled) { /* if its client is still there, that was by the closing */
        (void)refuse_for_closing(&j->made.failure);
    }
    q->running = NULL;
    end(j);
    pthread_mutex_unlock(&q->lock);
}
