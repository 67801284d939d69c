#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_prompt(const settings *s, budget *from, text *prompt)
{
    if (s->prompt || (!s->file && s->has_media_on_stdin)) {
        const char *given = s->prompt ? s->prompt : "";
        *prompt = (text){.data = strdup(given), .size = strlen(given)};
        if (!prompt->data) {
            return complain("out of memory for the prompt");
        }
    } else if (!read_text(s->file ? s->file : "-", JUNCO_MAX_MESSAGE_BYTES, from, prompt)) {
        return false;
    }
    /* Editors and `echo` end a text in a newline that its writer did not mean. */
    while (!s->prompt && !s->raw && prompt->size > 0 && prompt->data[prompt->size - 1] == '\n') {
        prompt->data[--prompt->size] = 0;
    }
    return prompt->size > 0 || s->raw || s->n_media > 0 ||
           complain("the prompt is empty; give it with -p TEXT, -f FILE or a pipe");
}

/* Takes what `junco tokenize` prints, or numbers with commas or spaces between them. `ids` has
 * room for one in every two bytes, and one more. */
static bool parse_ids(const text *prompt, junco_token *ids, size_t *n_ids)
{
    static const char between[] = "[], \t\n";
    for (const char *at = prompt->data; *at && *n_ids <= prompt->size / 2;) {
        if (strchr(between, *at)) {
            at++;
            continue;
        }
        char *end = NULL;
        const long long id = strtoll(at, &end, 10);
        if (*at < '0' || *at > '9' || id > INT32_MAX) {
            return complain("--ids needs a list such as [1, 2, 3], but the prompt has \"%.20s\"",
                            at);
        }
        ids[(*n_ids)++] = (junco_token)id;
        at = end;
    }
    return true;
}

static bool send_prompt(const settings *s, session *open, const text *prompt, junco_reply **reply)
{
    draft d = empty_draft(s, open);
    const bool ok = attach_given_files(&d) && send_draft(&d, prompt->data, reply);
    clear_draft(&d);
    return ok;
}

static bool continue_prompt(const settings *s, session *open, const text *prompt,
                            junco_reply **reply)
{
    claim held = {.from = &open->memory};
    if (!set_claim(&held, BYTES_TO_TOKENIZE * (uint64_t)prompt->size, "the prompt")) {
        return false;
    }
    junco_error error;
    junco_token *ids = s->ids ? calloc(prompt->size / 2 + 1, sizeof *ids) : NULL;
    size_t n_ids = 0;
    bool ok = false;
    if (s->ids) {
        ok = ids ? parse_ids(prompt, ids, &n_ids) : complain("out of memory for the prompt");
    } else {
        ok = succeeded(junco_engine_tokenize(open->engine, prompt->data, prompt->size,
                                             JUNCO_TOKENIZE_SPECIAL | JUNCO_TOKENIZE_BOS, &ids,
                                             &n_ids, &error),
                       &error);
    }
    ok = ok && succeeded(junco_conversation_complete(reply, open->conversation, ids, n_ids,
                                                     &s->reply, &error),
                         &error);
    (s->ids ? free : junco_free)(ids);
    end_claim(&held);
    return ok;
}

bool run_command(const settings *s)
{
    session open = {0};
    if (!s->prompt && !s->file && isatty(STDIN_FILENO)) {
        const bool ok = open_session(&open, s) && chat(s, &open);
        close_session(&open);
        return ok;
    }
    settings once = *s;
    once.conversation.flags |= JUNCO_CONVERSATION_SINGLE_TURN;
    text prompt = {0};
    junco_reply *reply = NULL;
    junco_reply_stats stats = {0};
    bool ok = open_session(&open, &once) && read_prompt(s, &open.memory, &prompt) &&
              (s->raw || s->ids ? continue_prompt : send_prompt)(s, &open, &prompt, &reply);
    free_text(&prompt);
    ok = ok && show_reply(s, &open, reply, &stats);
    close_session(&open);
    return ok && (stats.finish != JUNCO_FINISH_CANCELLED || complain("interrupted"));
}
