/* The "messages" of a chat. */
#include "serve/json.h"

#include <stdlib.h>
#include <string.h>

/* The message that is being read. */
typedef struct reader {
    const json_t *message;
    turn *to;
    char name[32]; /* such as "messages[2]" */
    problem *p;
} reader;

#define refuse_message(r, format, ...)                                                             \
    refuse_field((r)->p, (r)->name, "%s" format, (r)->name, __VA_ARGS__)

static bool add_string(reader *r, part_kind kind, const json_t *value, const char *what)
{
    if (!json_is_string(value)) {
        return refuse_message(r, " needs a string as %s", what);
    }
    r->to->parts[r->to->n_parts++] =
        (part){.kind = kind, .data = json.string(value), .size = json.length(value)};
    return true;
}

static bool add_image(reader *r, const json_t *image)
{
    static const char marker[] = ";base64,";
    const char *url = plain_string(json_is_string(image) ? image : field(image, "url"));
    const char *data = url && strncasecmp(url, "data:", 5) == 0 ? strstr(url, marker) : NULL;
    if (!data) {
        return refuse_message(r,
                              " has an image that is not in the request; junco opens no URL or "
                              "path, so send it as %s",
                              "data:image/png;base64,...");
    }
    const json_t *detail = field(image, "detail");
    if (detail && !is_word(detail, "auto") && !is_word(detail, "low") && !is_word(detail, "high")) {
        return refuse_message(r, " needs %s as an image's detail", "auto, low or high");
    }
    data += strlen(marker);
    r->to->parts[r->to->n_parts++] = (part){.kind = IMAGE_PART,
                                            .data = data,
                                            .size = strlen(data),
                                            .is_coarse = is_word(detail, "low")};
    return true;
}

static bool add_part(reader *r, const json_t *given)
{
    const json_t *type = field(given, "type");
    const bool takes_media = r->to->role == JUNCO_ROLE_USER;
    if (is_word(type, "text")) {
        return add_string(r, TEXT_PART, field(given, "text"), "a part's text");
    }
    if (takes_media && is_word(type, "image_url")) {
        return add_image(r, field(given, "image_url"));
    }
    if (takes_media && is_word(type, "input_audio")) {
        return add_string(r, AUDIO_PART, field(field(given, "input_audio"), "data"),
                          "input_audio.data");
    }
    return refuse_feature(r->p, r->name,
                          "%s has a part of the type \"%.40s\"; use text, or in a user's message "
                          "image_url or input_audio",
                          r->name, plain_string(type) ? plain_string(type) : "");
}

static bool add_content(reader *r, const json_t *content)
{
    if (!json_is_array(content)) {
        return (!content && r->to->role == JUNCO_ROLE_ASSISTANT) ||
               add_string(r, TEXT_PART, content, "its content, or an array of parts");
    }
    for (size_t i = 0; i < json.count(content); i++) {
        if (!add_part(r, json.at(content, i))) {
            return false;
        }
    }
    return true;
}

static bool add_calls(reader *r, const json_t *calls)
{
    if (calls && (!json_is_array(calls) || json.count(calls) > JUNCO_MAX_TOOLS)) {
        return refuse_message(r, " needs an array of at most %d as tool_calls", JUNCO_MAX_TOOLS);
    }
    for (size_t i = 0; i < json.count(calls); i++) {
        const json_t *function = field(json.at(calls, i), "function");
        part call = {.kind = CALL_PART,
                     .data = plain_string(field(function, "arguments")),
                     .name = plain_string(field(function, "name")),
                     .id = plain_string(field(json.at(calls, i), "id"))};
        if (!call.data || !call.name || !call.id) {
            return refuse_message(
                r, ".tool_calls[%zu] needs strings as id, function.name and function.arguments", i);
        }
        call.data = *call.data ? call.data : "{}";
        call.size = strlen(call.data);
        r->to->parts[r->to->n_parts++] = call;
    }
    return true;
}

static bool take_role(reader *r)
{
    static const struct {
        const char *name;
        junco_role role;
    } roles[] = {{"system", JUNCO_ROLE_SYSTEM},
                 {"developer", JUNCO_ROLE_SYSTEM},
                 {"user", JUNCO_ROLE_USER},
                 {"assistant", JUNCO_ROLE_ASSISTANT},
                 {"tool", JUNCO_ROLE_TOOL}};
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
        if (is_word(field(r->message, "role"), roles[i].name)) {
            r->to->role = roles[i].role;
            return true;
        }
    }
    return refuse_message(r, " needs %s as its role", "system, developer, user, assistant or tool");
}

/* A `name` is let through, since the models' templates have no place for one. */
static bool check_unsupported(const reader *r)
{
    static const char *const names[] = {"audio", "function_call"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (field(r->message, names[i])) {
            return refuse_feature(r->p, r->name, "junco does not support %s.%s; leave it out",
                                  r->name, names[i]);
        }
    }
    return true;
}

static bool read_message(reader *r)
{
    if (!take_role(r) || !check_unsupported(r)) {
        return false;
    }
    const json_t *assistant = r->to->role == JUNCO_ROLE_ASSISTANT ? r->message : NULL;
    const json_t *thought = field(assistant, "reasoning_content");
    const json_t *calls = field(assistant, "tool_calls");
    const json_t *content = field(r->message, "content");
    r->to->call_id = plain_string(field(r->message, "tool_call_id"));
    r->to->parts = calloc(json.count(content) + json.count(calls) + 2, sizeof *r->to->parts);
    if (!r->to->parts) {
        return refuse_for_memory(r->p);
    }
    return (!thought || add_string(r, THOUGHT_PART, thought, "reasoning_content")) &&
           add_content(r, content) && add_calls(r, calls);
}

/* Moves the result of `call` to `at`, from among the results that start there. */
static bool bring_result(api_request *q, size_t at, const part *call)
{
    for (size_t i = at; i < q->n_turns && q->turns[i].role == JUNCO_ROLE_TOOL; i++) {
        const turn result = q->turns[i];
        if (result.call_id && strcmp(result.call_id, call->id) == 0) {
            memmove(q->turns + at + 1, q->turns + at, (i - at) * sizeof result);
            q->turns[at] = result;
            return true;
        }
    }
    return false;
}

/* A client pairs results with calls by their ids, and the engine by their order. */
static bool order_results(api_request *q, problem *p)
{
    for (size_t next = 0; next < q->n_turns;) {
        const turn *t = &q->turns[next++];
        if (t->role == JUNCO_ROLE_TOOL) {
            return refuse_field(p, "messages",
                                "messages[%zu] answers no open call; put it after the assistant's "
                                "message, with the call's id as tool_call_id",
                                t->index);
        }
        for (size_t i = 0; i < t->n_parts; i++) {
            if (t->parts[i].kind == CALL_PART && !bring_result(q, next++, &t->parts[i])) {
                return refuse_field(p, "messages",
                                    "the call \"%.80s\" in messages[%zu] has no result; follow it "
                                    "with a tool's message that has this tool_call_id",
                                    t->parts[i].id, t->index);
            }
        }
    }
    return true;
}

bool parse_turns(api_request *q, problem *p)
{
    const json_t *messages = field(q->root, "messages");
    const size_t n_messages = json.count(messages);
    if (n_messages == 0) {
        return refuse_field(p, "messages", "messages must be an array of at least one message");
    }
    q->turns = calloc(n_messages, sizeof *q->turns);
    if (!q->turns) {
        return refuse_for_memory(p);
    }
    q->n_turns = n_messages;
    for (size_t i = 0; i < n_messages; i++) {
        reader r = {.message = json.at(messages, i), .to = &q->turns[i], .p = p};
        r.to->index = i;
        snprintf(r.name, sizeof r.name, "messages[%zu]", i);
        if (!read_message(&r)) {
            return false;
        }
    }
    return order_results(q, p);
}
