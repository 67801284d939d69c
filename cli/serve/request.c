/* The body as a whole, and the fields that say how to sample and to send the reply. */
#include "serve/json.h"

#include <stdlib.h>
#include <string.h>

enum { COMPLETION = 1, CHAT = 2, BOTH = COMPLETION | CHAT, USUAL_COMPLETION_TOKENS = 16 };

/* Any other field is refused, since it might have been meant to change the answer. */
static const struct known_field {
    const char *name;
    unsigned endpoints;
    const char *only_value; /* of what junco cannot do: the one that asks for nothing */
} KNOWN_FIELDS[] = {
    {"messages", CHAT, NULL},
    {"tools", CHAT, NULL},
    {"tool_choice", CHAT, NULL},
    {"parallel_tool_calls", CHAT, NULL},
    {"max_completion_tokens", CHAT, NULL},
    {"reasoning_effort", CHAT, NULL},
    {"chat_template_kwargs", CHAT, NULL},
    {"prompt", COMPLETION, NULL},
    {"response_format", BOTH, NULL},
    {"max_tokens", BOTH, NULL},
    {"stream", BOTH, NULL},
    {"stream_options", BOTH, NULL},
    {"stop", BOTH, NULL},
    {"seed", BOTH, NULL},
    {"temperature", BOTH, NULL},
    {"top_k", BOTH, NULL},
    {"top_p", BOTH, NULL},
    {"min_p", BOTH, NULL},
    {"presence_penalty", BOTH, NULL},
    {"frequency_penalty", BOTH, NULL},
    {"repetition_penalty", BOTH, NULL},
    {"ignore_eos", BOTH, NULL},
    {"n", BOTH, "1"},
    {"best_of", COMPLETION, "1"},
    {"echo", COMPLETION, "false"},
    {"suffix", COMPLETION, "\"\""},
    {"logit_bias", BOTH, "{}"},
    {"logprobs", BOTH, "false"},
    {"top_logprobs", CHAT, "0"},
    {"modalities", CHAT, "[\"text\"]"},
    {"verbosity", CHAT, "\"medium\""},
    /* These cannot change the answer, and are not read. */
    {"model", BOTH, NULL},
    {"user", BOTH, NULL},
    {"metadata", BOTH, NULL},
    {"store", BOTH, NULL},
    {"service_tier", BOTH, NULL},
    {"safety_identifier", BOTH, NULL},
    {"prediction", CHAT, NULL},
    {"prompt_cache_key", BOTH, NULL},
    {"prompt_cache_retention", BOTH, NULL},
    {"cache_prompt", BOTH, NULL},
};

bool measure_body(const char *body, size_t size, size_t *n_values, problem *p)
{
    size_t depth = 0;
    bool in_string = false;
    *n_values = 1;
    for (size_t i = 0; i < size; i++) {
        const char c = body[i];
        if (in_string) {
            i += c == '\\';
            in_string = c != '"';
            continue;
        }
        const bool opens = c == '[' || c == '{';
        in_string = c == '"';
        *n_values += opens || c == ',';
        depth += opens;
        depth -= depth > 0 && (c == ']' || c == '}');
        if (depth > MAX_BODY_DEPTH) {
            return refuse(p, 400, "too_deep", "the body nests more than %d deep; flatten it",
                          MAX_BODY_DEPTH);
        }
        if (*n_values > MAX_BODY_VALUES) {
            return refuse(p, 413, "request_too_large",
                          "the body has more than %d JSON values; send fewer", MAX_BODY_VALUES);
        }
    }
    return true;
}

static bool check_field(const api_request *q, const char *name, const json_t *value, problem *p)
{
    for (size_t i = 0; i < sizeof KNOWN_FIELDS / sizeof *KNOWN_FIELDS; i++) {
        const struct known_field *known = &KNOWN_FIELDS[i];
        if (strcmp(name, known->name) != 0 ||
            !(known->endpoints & (q->is_chat ? CHAT : COMPLETION))) {
            continue;
        }
        if (!known->only_value) {
            return true;
        }
        char *given = json_text(value);
        const bool asks_nothing = given && strcmp(given, known->only_value) == 0;
        free(given);
        return asks_nothing || refuse_feature(p, name, "junco supports %s only as %s; leave it out",
                                              name, known->only_value);
    }
    return refuse_feature(p, name, "junco does not support \"%.80s\" here; leave it out", name);
}

static bool check_fields(const api_request *q, problem *p)
{
    for (void *at = json.first(q->root); at; at = json.next(q->root, at)) {
        const json_t *value = field(q->root, json.key(at));
        if (value && !check_field(q, json.key(at), value, p)) {
            return false;
        }
    }
    return true;
}

static bool take_float(const json_t *root, const char *name, double min, double max, float *out,
                       problem *p)
{
    const json_t *value = field(root, name);
    const double number = json.number(value);
    if (value && !(json_is_number(value) && number >= min && number <= max)) {
        return refuse_field(p, name, "%s must be a number from %g to %g", name, min, max);
    }
    *out = value ? (float)number : *out;
    return true;
}

static bool is_count(const json_t *value)
{
    return json_is_integer(value) && json.integer(value) >= 0 && json.integer(value) <= INT32_MAX;
}

static bool take_count(const json_t *root, const char *name, size_t *out, problem *p)
{
    const json_t *value = field(root, name);
    if (value && !is_count(value)) {
        return refuse_field(p, name, "%s must be a whole number from 0 to %d", name, INT32_MAX);
    }
    *out = value ? (size_t)json.integer(value) : *out;
    return true;
}

static bool take_sampling(const json_t *root, junco_reply_options *o, problem *p)
{
    const json_t *seed = field(root, "seed");
    if (seed && !json_is_integer(seed)) {
        return refuse_field(p, "seed", "seed must be a whole number");
    }
    o->seed = seed ? (uint64_t)json.integer(seed) : o->seed; /* so -1 is JUNCO_SEED_RANDOM */
    size_t top_k = SIZE_MAX;
    bool ignores_eos = o->flags & JUNCO_REPLY_IGNORE_EOS;
    const bool ok = take_count(root, "max_tokens", &o->max_tokens, p) &&
                    take_count(root, "max_completion_tokens", &o->max_tokens, p) &&
                    take_count(root, "top_k", &top_k, p) &&
                    take_float(root, "temperature", 0, 100, &o->temperature, p) &&
                    take_float(root, "top_p", 0, 1, &o->top_p, p) &&
                    take_float(root, "min_p", 0, 1, &o->min_p, p) &&
                    take_float(root, "presence_penalty", -100, 100, &o->presence_penalty, p) &&
                    take_float(root, "frequency_penalty", -100, 100, &o->frequency_penalty, p) &&
                    take_float(root, "repetition_penalty", 0.01, 100, &o->repetition_penalty, p) &&
                    take_bool(root, "ignore_eos", &ignores_eos, p);
    o->top_k = top_k == SIZE_MAX ? o->top_k : (int32_t)top_k;
    o->flags = ignores_eos ? JUNCO_REPLY_IGNORE_EOS : 0;
    return ok;
}

static bool take_stops(api_request *q, problem *p)
{
    const json_t *stop = field(q->root, "stop");
    const size_t n_stops = json_is_array(stop) ? json.count(stop) : stop != NULL;
    for (size_t i = 0; i < n_stops; i++) {
        const char *string = plain_string(json_is_array(stop) ? json.at(stop, i) : stop);
        if (i == JUNCO_MAX_STOP_STRINGS || !string || !*string ||
            strlen(string) > JUNCO_MAX_STOP_BYTES) {
            return refuse_field(p, "stop", "stop must be up to %d strings of 1 to %d bytes",
                                JUNCO_MAX_STOP_STRINGS, JUNCO_MAX_STOP_BYTES);
        }
        q->stops[i] = string;
    }
    q->reply.stop_strings = q->stops;
    q->reply.n_stop_strings = n_stops;
    return true;
}

static bool take_streaming(api_request *q, problem *p)
{
    const json_t *options = field(q->root, "stream_options");
    if (options && !json_is_object(options)) {
        return refuse_field(p, "stream_options", "stream_options must be an object");
    }
    return take_bool(q->root, "stream", &q->streams, p) &&
           take_bool(options, "include_usage", &q->streams_usage, p);
}

static bool take_effort(api_request *q, problem *p)
{
    static const char *const efforts[] = {"none", "minimal", "low", "medium", "high", "xhigh"};
    const json_t *effort = field(q->root, "reasoning_effort");
    for (size_t i = 0; i < sizeof efforts / sizeof *efforts; i++) {
        if (is_word(effort, efforts[i])) {
            q->reply.thinking = i == 0 ? JUNCO_THINKING_OFF : JUNCO_THINKING_ON;
            return true;
        }
    }
    return !effort || refuse_field(p, "reasoning_effort",
                                   "reasoning_effort must be none, minimal, low, medium, high or "
                                   "xhigh");
}

static bool take_template_switch(api_request *q, problem *p)
{
    const json_t *variables = field(q->root, "chat_template_kwargs");
    const json_t *thinks = field(variables, "enable_thinking");
    if (variables &&
        (!json_is_object(variables) || json.n_fields(variables) != (json_is_boolean(thinks)))) {
        return refuse_feature(p, "chat_template_kwargs",
                              "chat_template_kwargs may hold only enable_thinking, true or false");
    }
    if (thinks) {
        q->reply.thinking = json_is_true(thinks) ? JUNCO_THINKING_ON : JUNCO_THINKING_OFF;
    }
    return true;
}

static bool take_prompt(api_request *q, problem *p)
{
    const json_t *prompt = field(q->root, "prompt");
    if (json.count(prompt) == 1 && !json_is_integer(json.at(prompt, 0))) {
        prompt = json.at(prompt, 0); /* a batch of one */
    }
    q->prompt = json.string(prompt);
    q->prompt_size = json.length(prompt);
    if (q->prompt) {
        return true;
    }
    q->tokens = calloc(json.count(prompt) + 1, sizeof *q->tokens);
    if (!q->tokens) {
        return refuse_for_memory(p);
    }
    for (; is_count(json.at(prompt, q->n_tokens)); q->n_tokens++) {
        q->tokens[q->n_tokens] = (junco_token)json.integer(json.at(prompt, q->n_tokens));
    }
    return (q->n_tokens > 0 && q->n_tokens == json.count(prompt)) ||
           refuse_field(p, "prompt",
                        "prompt must be one string, or one array of token ids; send each prompt of "
                        "a batch by itself");
}

bool parse_request(api_request *out, bool is_chat, const char *body, size_t size,
                   const junco_reply_options *defaults, problem *p)
{
    json_error_t error;
    *out = (api_request){.is_chat = is_chat, .reply = *defaults};
    const size_t skipped = size >= 3 && memcmp(body, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    out->root = json.load(size ? body + skipped : "", size - skipped,
                          JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (!out->root && size >= 4 && memchr(body, 0, 4)) {
        return refuse(p, 400, "invalid_json", "the body seems to be UTF-16; send it as UTF-8");
    }
    if (!json_is_object(out->root)) {
        return refuse(p, 400, "invalid_json", "the body must be a JSON object, but at byte %d: %s",
                      out->root ? 0 : (int)skipped + error.position,
                      out->root ? "it is an array" : error.text);
    }
    if (!is_chat) {
        out->reply.thinking = JUNCO_THINKING_DEFAULT;
        out->reply.max_tokens =
            defaults->max_tokens == SIZE_MAX ? USUAL_COMPLETION_TOKENS : defaults->max_tokens;
    }
    return check_fields(out, p) && take_sampling(out->root, &out->reply, p) && take_stops(out, p) &&
           take_streaming(out, p) && parse_response_format(out, p) &&
           (is_chat ? take_effort(out, p) && take_template_switch(out, p) && parse_turns(out, p) &&
                          parse_tools(out, p)
                    : take_prompt(out, p));
}

void free_request(api_request *q)
{
    for (size_t i = 0; i < q->n_turns; i++) {
        free(q->turns[i].parts);
    }
    free(q->turns);
    free(q->tokens);
    free(q->schema);
    free(q->tools);
    json.destroy(q->root);
}
