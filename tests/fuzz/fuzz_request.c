/* The body of a request to the server, as a chat and as a completion. */
#include "fuzz/target.h"

#include "serve/request.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds)
{
    if (!holds) {
        abort();
    }
}

static void check_part(const part *given)
{
    require(given->data[given->size] == 0);
    if (given->kind == IMAGE_PART || given->kind == AUDIO_PART) {
        uint8_t *file = malloc(given->size / 4 * 3 + 2);
        require(file != NULL);
        (void)decode_base64(given->data, given->size, file, &(size_t){0});
        free(file);
    }
}

/* Each call is followed by its result, in order, and there are no other results. */
static void check_turns(const api_request *q)
{
    for (size_t next = 0; next < q->n_turns;) {
        const turn *t = &q->turns[next++];
        require(t->role != JUNCO_ROLE_TOOL);
        for (const part *at = t->parts; at < t->parts + t->n_parts; at++) {
            check_part(at);
            if (at->kind == CALL_PART) {
                require(next < q->n_turns && strcmp(q->turns[next].call_id, at->id) == 0);
                next++;
            }
        }
    }
}

static void parse(const char *body, size_t size, bool is_chat)
{
    junco_reply_options defaults;
    junco_reply_options_init(&defaults, sizeof defaults);
    api_request q;
    problem p = {0};
    if (parse_request(&q, is_chat, body, size, &defaults, &p)) {
        require(p.status == 0 && (is_chat ? q.n_turns > 0 : q.prompt || q.n_tokens > 0));
        check_turns(&q);
    } else {
        require(p.status == 400 && *p.message);
    }
    free_request(&q);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool is_loaded;
    is_loaded = is_loaded || load_jansson();
    require(is_loaded);
    if (measure_body((const char *)data, size, &(size_t){0}, &(problem){0})) {
        parse((const char *)data, size, true);
        parse((const char *)data, size, false);
    }
    return 0;
}
