/* What `junco run` keeps from turn to turn: --session, taking turns back, and tools' results. */
#include "history.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static junco_message_info message_at(const session *open, size_t index)
{
    junco_message_info info = {.text = ""};
    (void)junco_conversation_message(open->conversation, index, &info, sizeof info, NULL);
    return info;
}

bool save_conversation(const session *open, const char *path)
{
    junco_error error;
    return !path || succeeded(junco_conversation_save(open->conversation, path, &error), &error);
}

/* The mmproj file is looked for only if the history turns out to need it. */
static bool restore(const settings *s, session *open, junco_restored *restored)
{
    junco_error error;
    junco_conversation *c = open->conversation;
    junco_status status =
        junco_conversation_restore(c, s->session, restored, sizeof *restored, &error);
    if (status == JUNCO_ERR_UNSUPPORTED && !open->mmproj &&
        junco_engine_model(open->engine)->takes_mmproj) {
        if (!attach_any_mmproj(s, open)) {
            return false;
        }
        status = junco_conversation_restore(c, s->session, restored, sizeof *restored, &error);
    }
    return succeeded(status, &error);
}

/* A new file is written at once, so that a wrong path costs no answer. */
bool resume_conversation(const settings *s, session *open)
{
    junco_restored restored;
    if (!s->session || (access(s->session, F_OK) != 0 && errno == ENOENT)) {
        return save_conversation(open, s->session);
    }
    if (!restore(s, open, &restored)) {
        return false;
    }
    const junco_message_info first = message_at(open, 0);
    const char *wanted = s->conversation.system_prompt;
    if (wanted && (first.role != JUNCO_ROLE_SYSTEM || strcmp(first.text, wanted) != 0)) {
        return complain("%s began with another system prompt; leave out --system, or name a new "
                        "file",
                        s->session);
    }
    if (*restored.reason) {
        report_failure("warning: %s is read again from its start: %s", s->session, restored.reason);
    }
    return true;
}

size_t count_open_calls(const session *open)
{
    size_t n = junco_conversation_length(open->conversation);
    size_t n_results = 0;
    for (; n > 0 && message_at(open, n - 1).role == JUNCO_ROLE_TOOL; n--) {
        n_results++;
    }
    const size_t n_calls = n > 0 ? message_at(open, n - 1).n_tool_calls : 0;
    return n_calls > n_results ? n_calls - n_results : 0;
}

bool add_tool_result(const session *open, const char *result)
{
    junco_error error;
    junco_message *message = NULL;
    if (count_open_calls(open) == 0) {
        return complain("no call of a tool is waiting for a result; send a message instead");
    }
    const bool ok =
        succeeded(junco_message_create(&message, JUNCO_ROLE_TOOL, &error), &error) &&
        succeeded(junco_message_add_text(message, result, strlen(result), &error), &error) &&
        succeeded(junco_conversation_add(open->conversation, message, &error), &error);
    junco_message_close(message);
    return ok;
}

bool take_back(const session *open, bool with_question)
{
    junco_error error;
    size_t n = junco_conversation_length(open->conversation);
    while (with_question && n > 0 && message_at(open, n - 1).role != JUNCO_ROLE_USER) {
        n--;
    }
    if (n == 0 || message_at(open, n - 1).role == JUNCO_ROLE_SYSTEM) {
        return complain("there is nothing to take back; send a message first");
    }
    const bool has_answer = message_at(open, n - 1).role == JUNCO_ROLE_ASSISTANT;
    return succeeded(
        junco_conversation_rewind(open->conversation, n - (with_question || has_answer), &error),
        &error);
}

bool answer_history(const settings *s, session *open, junco_reply **reply)
{
    junco_error error;
    return succeeded_within(
        &open->memory, "",
        junco_conversation_send(reply, open->conversation, NULL, &s->reply, &error), &error);
}
