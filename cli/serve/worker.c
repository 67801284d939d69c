/* Running the jobs, one at a time. */
#include "serve/serve.h"

static bool start_completion(server *sv, junco_conversation *conversation, const api_request *q,
                             junco_reply **reply, problem *p)
{
    junco_error error;
    junco_token *tokens = NULL;
    size_t n_tokens = q->n_tokens;
    claim held = {.from = &sv->open.memory};
    complaint heard = {""};
    divert_failures(&heard);
    bool ok = set_claim(&held, BYTES_TO_TOKENIZE * (uint64_t)q->prompt_size, "the prompt") ||
              refuse(p, 503, "out_of_memory", "%s", heard.line);
    divert_failures(NULL);
    if (ok && q->prompt) {
        ok = accepted(p, "prompt",
                      junco_engine_tokenize(sv->open.engine, q->prompt, q->prompt_size,
                                            JUNCO_TOKENIZE_SPECIAL | JUNCO_TOKENIZE_BOS, &tokens,
                                            &n_tokens, &error),
                      &error);
    }
    ok = ok &&
         accepted(p, "",
                  junco_conversation_complete(reply, conversation, q->prompt ? tokens : q->tokens,
                                              n_tokens, &q->reply, &error),
                  &error);
    junco_free(tokens);
    end_claim(&held);
    return ok;
}

static bool start_reply(server *sv, junco_conversation *conversation, const api_request *q,
                        junco_reply **reply, problem *p)
{
    junco_error error;
    return q->is_chat
               ? set_messages(sv, conversation, q, p) &&
                     accepted(p, "",
                              junco_conversation_send(reply, conversation, NULL, &q->reply, &error),
                              &error)
               : start_completion(sv, conversation, q, reply, p);
}

static bool generate(server *sv, job *j, junco_conversation *conversation, junco_reply_stats *stats,
                     problem *p)
{
    junco_reply *reply = NULL;
    if (!start_reply(sv, conversation, &j->request, &reply, p)) {
        return false;
    }
    set_reply(&sv->jobs, j, reply);
    const junco_event *event = NULL;
    bool ok = true;
    do {
        junco_error error;
        ok = accepted(p, "", junco_reply_next(reply, &event, &error), &error) &&
             publish_event(&sv->jobs, j, event, p);
        *stats = ok ? *event->stats : *stats;
    } while (ok && event->kind != JUNCO_EVENT_END);
    set_reply(&sv->jobs, j, NULL);
    junco_reply_close(reply);
    return ok;
}

static void log_job(const junco_reply_stats *stats, const problem *p)
{
    if (p->status) { /* the message may quote the request, which is not for a log */
        fprintf(stderr, "[failed with %u, %s]\n", p->status, p->code);
        return;
    }
    const double rate = stats->decode_seconds > 0
                            ? (double)(stats->n_generated_tokens - 1) / stats->decode_seconds
                            : 0;
    fprintf(stderr,
            "[prompt %zu tokens, %zu cached, %zu read | first token %.0f ms | decode %zu tokens, "
            "%.1f/s%s]\n",
            stats->n_prompt_tokens, stats->n_cached_tokens, stats->n_prefilled_tokens,
            stats->first_token_seconds * 1e3, stats->n_generated_tokens, rate,
            stats->finish == JUNCO_FINISH_CANCELLED ? " | cancelled" : "");
}

/* Idle chats give way to a request that lacks memory, if none of its reply has gone out. */
static void run_job(server *sv, job *j, problem *p)
{
    junco_reply_stats stats = {0};
    junco_conversation *conversation = choose_chat(&sv->chats, &j->request, p);
    if (conversation && !generate(sv, j, conversation, &stats, p) && p->status == 503 &&
        close_chats(&sv->chats, conversation) && stats.n_generated_tokens == 0) {
        *p = (problem){0};
        (void)generate(sv, j, conversation, &stats, p);
    }
    log_job(&stats, p);
}

void *run_jobs(void *user)
{
    server *sv = user;
    for (job *j = take_job(&sv->jobs); j; j = take_job(&sv->jobs)) {
        problem p = {0};
        run_job(sv, j, &p);
        finish_job(&sv->jobs, j, &p);
    }
    return NULL;
}
