#include "history.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_prompt(const settings *s, budget *from, text *prompt)
{
    if (s->prompt && !s->raw) {
        if (!take_text(s->prompt, prompt)) {
            return false;
        }
    } else if (s->prompt || (!s->file && s->has_media_on_stdin)) {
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

static bool send_results(const settings *s, session *open, junco_reply **reply)
{
    const size_t n_open = count_open_calls(open);
    bool ok = n_open == s->n_tool_results ||
              complain("%s has %zu open calls of tools; give --tool-result once for each",
                       s->session, n_open);
    for (size_t i = 0; ok && i < n_open; i++) {
        text result;
        ok = take_text(s->tool_results[i], &result) && add_tool_result(open, result.data);
        free_text(&result);
    }
    return ok && answer_history(s, open, reply);
}

static bool answer_once(const settings *s, session *open)
{
    text prompt = {0};
    junco_reply *reply = NULL;
    junco_reply_stats stats = {0};
    bool ok =
        s->n_tool_results > 0
            ? send_results(s, open, &reply)
            : read_prompt(s, &open->memory, &prompt) &&
                  (s->raw || s->ids ? continue_prompt : send_prompt)(s, open, &prompt, &reply);
    free_text(&prompt);
    ok = ok && show_reply(s, open, reply, &stats) && save_conversation(open, s->session);
    return ok && (stats.finish != JUNCO_FINISH_CANCELLED || complain("interrupted"));
}

static bool read_json(const char *path, text *out)
{
    return !path || read_text(path, JUNCO_MAX_JSON_BYTES, NULL, out);
}

static void choose_tools(junco_reply_options *reply, const char *choice)
{
    if (strcmp(choice, "none") == 0) {
        reply->tool_choice = JUNCO_TOOLS_NONE;
    } else if (strcmp(choice, "auto") != 0) {
        reply->tool_choice = JUNCO_TOOLS_REQUIRED;
        reply->required_tool = strcmp(choice, "required") == 0 ? NULL : choice;
    }
}

bool run_command(const settings *s)
{
    const bool chats = !s->prompt && !s->file && s->n_tool_results == 0 && isatty(STDIN_FILENO);
    settings whole = *s;
    session open = {0};
    text schema = {0};
    text tools = {0};
    text system = {0};
    bool ok = read_json(s->schema_file, &schema) && read_json(s->tools_file, &tools) &&
              (!s->conversation.system_prompt || take_text(s->conversation.system_prompt, &system));
    whole.conversation.system_prompt = system.data;
    whole.reply.schema = schema.data;
    whole.reply.tools = tools.data;
    choose_tools(&whole.reply, s->tool_choice ? s->tool_choice : "auto");
    whole.conversation.flags |= chats || s->session ? 0U : JUNCO_CONVERSATION_SINGLE_TURN;
    ok = ok && open_session(&open, &whole) && resume_conversation(&whole, &open) &&
         (chats ? chat : answer_once)(&whole, &open);
    close_session(&open);
    free_text(&schema);
    free_text(&tools);
    free_text(&system);
    return ok;
}
