/* The JSON that the server sends. A value that could not be made is NULL, which fails whatever it
 * is packed into. */
#include "serve/json.h"
#include "serve/serve.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

static bool write_value(bytes *to, const char *before, json_t *value, const char *after)
{
    char *written = json_text(value);
    const bool ok = written && append_bytes(to, before, strlen(before)) &&
                    append_bytes(to, written, strlen(written)) &&
                    append_bytes(to, after, strlen(after));
    free(written);
    json.destroy(value);
    return ok;
}

static bool write_event(bytes *to, json_t *value)
{
    return write_value(to, "data: ", value, "\n\n");
}

/* Takes both, and gives the object with that field. */
static json_t *with(json_t *object, const char *name, json_t *value)
{
    if (json.set(object, name, value) != 0) {
        json.destroy(object);
        return NULL;
    }
    return object;
}

/* For what may not be UTF-8: a file's name, or a message that quotes a request or was cut short. */
static json_t *lenient_string(const char *string)
{
    json_t *value = json.pack("s", string);
    char *ascii = value ? NULL : strdup(string);
    for (char *c = ascii; c && *c; c++) {
        *c = (char)((unsigned char)*c < 0x80 ? *c : '?');
    }
    value = ascii ? json.pack("s", ascii) : value;
    free(ascii);
    return value;
}

static json_t *string_of(const bytes *b)
{
    return json.pack("s%", b->size ? b->data : "", b->size);
}

answer start_answer(const api_request *q, const char *model_name)
{
    answer a = {.request = q, .model_name = model_name, .created = time(NULL)};
    uint8_t noise[sizeof a.id / 2] = {0};
    if (getrandom(noise, sizeof noise, 0) != sizeof noise) {
        memcpy(noise, &(double){now_seconds()}, sizeof(double));
    }
    for (size_t i = 0; i < sizeof noise; i++) {
        snprintf(a.id + 2 * i, 3, "%02x", noise[i]);
    }
    return a;
}

static json_t *envelope(const answer *a, json_t *choices)
{
    const api_request *q = a->request;
    const char *kind = !q->is_chat  ? "text_completion"
                       : q->streams ? "chat.completion.chunk"
                                    : "chat.completion";
    return json.pack("{s:s+, s:s, s:I, s:o, s:o}", "id", q->is_chat ? "chatcmpl-" : "cmpl-", a->id,
                     "object", kind, "created", (json_int_t)a->created, "model",
                     lenient_string(a->model_name), "choices", choices);
}

/* `content` is a message, a change to one, or a completion's text. */
static json_t *with_choice(const answer *a, json_t *content, const char *finish_reason)
{
    const char *name = !a->request->is_chat ? "text" : a->request->streams ? "delta" : "message";
    return envelope(a, json.pack("[{s:i, s:o, s:n, s:s?}]", "index", 0, name, content, "logprobs",
                                 "finish_reason", finish_reason));
}

static json_t *with_usage(json_t *object, const junco_reply_stats *stats)
{
    const json_int_t n_prompt = (json_int_t)stats->n_prompt_tokens;
    const json_int_t n_generated = (json_int_t)stats->n_generated_tokens;
    return with(object, "usage",
                json.pack("{s:I, s:I, s:I, s:{s:I}, s:{s:I, s:I}}", "prompt_tokens", n_prompt,
                          "completion_tokens", n_generated, "total_tokens", n_prompt + n_generated,
                          "prompt_tokens_details", "cached_tokens",
                          (json_int_t)stats->n_cached_tokens, "completion_tokens_details",
                          "drafted_tokens", (json_int_t)stats->n_drafted_tokens, "accepted_tokens",
                          (json_int_t)stats->n_accepted_tokens));
}

static const char *finish_reason(junco_finish finish)
{
    return finish == JUNCO_FINISH_TOOL_CALLS                                          ? "tool_calls"
           : finish == JUNCO_FINISH_MAX_TOKENS || finish == JUNCO_FINISH_CONTEXT_FULL ? "length"
                                                                                      : "stop";
}

static json_t *calls_of(answer *a, const bytes *calls)
{
    json_t *list = json.pack("[]");
    for (const char *name = calls->data; name < calls->data + calls->size; a->n_calls++) {
        const char *arguments = name + strlen(name) + 1;
        char id[64];
        snprintf(id, sizeof id, "call_%s%zu", a->id, a->n_calls);
        json_t *call = json.pack("{s:s, s:s, s:{s:s, s:s}}", "id", id, "type", "function",
                                 "function", "name", name, "arguments", arguments);
        if (a->request->streams) {
            call = with(call, "index", json.pack("I", (json_int_t)a->n_calls));
        }
        if (json.append(list, call) != 0) {
            json.destroy(list);
            return NULL;
        }
        name = arguments + strlen(arguments) + 1;
    }
    return list;
}

static json_t *with_pieces(json_t *message, answer *a, const output *made)
{
    if (made->thought.size > 0) {
        message = with(message, "reasoning_content", string_of(&made->thought));
    }
    if (made->answer.size > 0) {
        message = with(message, "content", string_of(&made->answer));
    }
    return made->calls.size > 0 ? with(message, "tool_calls", calls_of(a, &made->calls)) : message;
}

bool write_answer(bytes *to, answer *a, const output *made)
{
    json_t *content = a->request->is_chat
                          ? with_pieces(json.pack("{s:s, s:s?}", "role", "assistant", "content",
                                                  made->calls.size > 0 ? NULL : ""),
                                        a, made)
                          : string_of(&made->answer);
    json_t *whole = with_choice(a, content, finish_reason(made->stats.finish));
    return write_value(to, "", with_usage(whole, &made->stats), "\n");
}

static json_t *error_of(const problem *p)
{
    const char *type = p->status >= 500   ? "server_error"
                       : p->status == 429 ? "rate_limit_error"
                                          : "invalid_request_error";
    return json.pack("{s:{s:o, s:s, s:o, s:s}}", "error", "message", lenient_string(p->message),
                     "type", type, "param", *p->param ? lenient_string(p->param) : json.pack("n"),
                     "code", p->code);
}

static bool write_ending(bytes *to, const answer *a, const output *made)
{
    static const char done[] = "data: [DONE]\n\n";
    if (made->failure.status) {
        return write_event(to, error_of(&made->failure));
    }
    json_t *nothing = a->request->is_chat ? json.pack("{}") : json.pack("s", "");
    return write_event(to, with_choice(a, nothing, finish_reason(made->stats.finish))) &&
           (!a->request->streams_usage ||
            write_event(to, with_usage(envelope(a, json.pack("[]")), &made->stats))) &&
           append_bytes(to, done, strlen(done));
}

bool write_events(bytes *to, answer *a, const output *made)
{
    const bool is_chat = a->request->is_chat;
    bool ok = true;
    if (is_chat && !a->has_role) {
        a->has_role = true;
        json_t *opening = json.pack("{s:s, s:s}", "role", "assistant", "content", "");
        ok = write_event(to, with_choice(a, opening, NULL));
    }
    if (ok && made->thought.size + made->answer.size + made->calls.size > 0) {
        json_t *pieces = is_chat ? with_pieces(json.pack("{}"), a, made) : string_of(&made->answer);
        ok = write_event(to, with_choice(a, pieces, NULL));
    }
    return ok && (!made->has_ended || write_ending(to, a, made));
}

bool write_problem(bytes *to, const problem *p)
{
    return write_value(to, "", error_of(p), "\n");
}

bool write_models(bytes *to, const server *sv, bool as_list)
{
    json_t *model =
        json.pack("{s:o, s:s, s:I, s:s}", "id", lenient_string(sv->model_name), "object", "model",
                  "created", (json_int_t)sv->start_time, "owned_by", "junco");
    return write_value(
        to, "", as_list ? json.pack("{s:s, s:[o]}", "object", "list", "data", model) : model, "\n");
}

bool write_health(bytes *to, server *sv)
{
    size_t n_running = 0;
    size_t n_waiting = 0;
    count_jobs(&sv->jobs, &n_running, &n_waiting);
    return write_value(to, "",
                       json.pack("{s:s, s:i, s:i}", "status", "ok", "running", (int)n_running,
                                 "waiting", (int)n_waiting),
                       "\n");
}
