/* A request's body, checked and taken apart. Nothing here needs an engine or a socket. */
#ifndef CLI_SERVE_REQUEST_H
#define CLI_SERVE_REQUEST_H

#include "cli.h"

enum { MAX_BODY_DEPTH = JUNCO_MAX_JSON_DEPTH, MAX_BODY_VALUES = 1 << 16 };

typedef struct json_t json_t;

/* ---- json.c ---- */

/* Complains if it cannot. Everything below needs it. */
bool load_jansson(void);

/* ---- problem.c ---- */

/* Why a request gets no answer, as the client is told. */
typedef struct problem {
    unsigned status; /* of HTTP; 0 while there is no problem */
    const char *code;
    char param[96]; /* the field at fault, or "" */
    char message[1024];
} problem;

void set_problem(problem *p, unsigned status, const char *code, const char *param,
                 const char *format, ...) __attribute__((format(printf, 5, 6)));

/* Each yields false. Macros, so that analysers see the value. */
#define refuse(p, status, code, ...) (set_problem(p, status, code, "", __VA_ARGS__), false)
#define refuse_field(p, param, ...)                                                                \
    (set_problem(p, 400, "invalid_value", param, __VA_ARGS__), false)
#define refuse_feature(p, param, ...)                                                              \
    (set_problem(p, 400, "unsupported_parameter", param, __VA_ARGS__), false)
#define refuse_for_memory(p) refuse(p, 503, "out_of_memory", "out of memory; try again later")

/* True for JUNCO_OK; otherwise the error becomes the problem. */
bool accepted(problem *p, const char *param, junco_status status, const junco_error *error);

/* ---- base64.c ---- */

/* `out` has room for size / 4 * 3 + 2 bytes. Padding is optional, and line breaks are skipped. */
bool decode_base64(const char *data, size_t size, uint8_t *out, size_t *n_bytes);

/* ---- request.c ---- */

typedef enum part_kind { TEXT_PART, THOUGHT_PART, CALL_PART, IMAGE_PART, AUDIO_PART } part_kind;

typedef struct part {
    part_kind kind;
    const char *data; /* text, a call's arguments, or a file in base64; followed by a NUL */
    size_t size;
    const char *name, *id; /* of a call */
    bool is_coarse;        /* an image that is to take the fewest tokens */
} part;

typedef struct turn {
    junco_role role;
    size_t index;        /* in the request's "messages" */
    const char *call_id; /* of a tool's result, or NULL */
    part *parts;
    size_t n_parts;
} turn;

/* Its strings are borrowed from `root`. */
typedef struct api_request {
    json_t *root;
    bool is_chat, streams, streams_usage;
    turn *turns; /* of a chat; results are in the order of their calls */
    size_t n_turns;
    const char *prompt; /* of a completion, unless it came as tokens */
    size_t prompt_size;
    junco_token *tokens;
    size_t n_tokens;
    junco_reply_options reply; /* points to the next three */
    const char *stops[JUNCO_MAX_STOP_STRINGS];
    char *schema, *tools;
} api_request;

/* Counts a body's values, and checks that and its nesting, before anything is allocated for it. */
bool measure_body(const char *body, size_t size, size_t *n_values, problem *p);

/* Takes a body that has been measured. `out` must not move; free it after a failure too. */
bool parse_request(api_request *out, bool is_chat, const char *body, size_t size,
                   const junco_reply_options *defaults, problem *p);
void free_request(api_request *q);

/* ---- turns.c and tools.c ---- */

/* Each reads its own fields of q->root. */
bool parse_turns(api_request *q, problem *p);
bool parse_tools(api_request *q, problem *p);
bool parse_response_format(api_request *q, problem *p);

#endif
