/* A chat on a terminal. */
#include "cli.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef HAVE_LIBEDIT
#include <editline/readline.h>
#endif

static const char HELP[] =
    "/reset starts afresh, /think and /no-think switch thinking, and /exit or Ctrl-D leaves.\n"
    "Ctrl-C stops a reply. End a line with \\ to carry on in the next.\n";

/* A line without its newline, for the caller to free, or NULL at the end. */
static char *read_line(const char *prompt)
{
#ifdef HAVE_LIBEDIT
    if (isatty(STDOUT_FILENO)) {
        char *edited = readline(prompt);
        if (edited && *edited) {
            add_history(edited);
        }
        return edited;
    }
#endif
    char *line = NULL;
    fputs(prompt, stderr);
    if (getline(&line, &(size_t){0}, stdin) < 0) {
        free(line);
        return NULL;
    }
    char *end = strpbrk(line, "\r\n");
    if (end) {
        *end = 0;
    }
    return line;
}

static char *read_message(void)
{
    char *message = read_line("> ");
    while (message && *message && message[strlen(message) - 1] == '\\') {
        char *more = read_line("  ");
        char *joined = NULL;
        if (more && asprintf(&joined, "%.*s\n%s", (int)strlen(message) - 1, message, more) < 0) {
            joined = NULL;
        }
        free(more);
        free(message);
        message = joined;
    }
    return message;
}

/* A failure is reported, and the chat goes on. */
static void take_turn(settings *s, const session *open, const char *message)
{
    junco_error error;
    junco_reply *reply = NULL;
    if (strcmp(message, "/reset") == 0) {
        (void)succeeded(junco_conversation_reset(open->conversation, &error), &error);
    } else if (strcmp(message, "/think") == 0 && !junco_engine_model(open->engine)->can_think) {
        report_failure("this model cannot think");
    } else if (strcmp(message, "/think") == 0 || strcmp(message, "/no-think") == 0) {
        s->reply.thinking = message[1] == 't' ? JUNCO_THINKING_ON : JUNCO_THINKING_OFF;
    } else if (message[0] == '/' && !strpbrk(message + 1, " /\n")) {
        fputs(HELP, stderr);
    } else if (succeeded(junco_conversation_send_text(&reply, open->conversation, message,
                                                      &s->reply, &error),
                         &error)) {
        (void)show_reply(s, open, reply, &(junco_finish){JUNCO_FINISH_NONE});
    }
}

bool chat(const settings *s, const session *open)
{
    if (!junco_engine_model(open->engine)->has_chat_template) {
        return complain("the model has no chat template that works; use its Instruct version, or "
                        "--raw -p TEXT");
    }
    /* The library takes UTF-8, so the line editor must read that whatever the user's locale. */
    if (!setlocale(LC_CTYPE, "C.UTF-8")) {
        (void)setlocale(LC_CTYPE, "");
    }
    settings current = *s;
    fputs(HELP, stderr);
    char *message = read_message();
    for (; message && strcmp(message, "/exit") != 0 && !ferror(stdout); message = read_message()) {
        if (*message) {
            take_turn(&current, open, message);
        }
        free(message);
    }
    fputs(message ? "" : "\n", stderr);
    free(message);
    return !ferror(stdout);
}
