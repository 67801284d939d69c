/* A chat on a terminal. */
#include "history.h"
#include "litertlm.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef HAVE_LIBEDIT
#include <editline/readline.h>
#endif

static const char HELP[] =
    "/reset starts afresh, /think and /no-think switch thinking, and /exit or Ctrl-D leaves.\n"
    "/retry answers again, /undo takes your last message back, and /save FILE keeps a copy.\n"
    "/memory shows the memory budget, and /memory SIZE changes it.\n"
    "Ctrl-C stops a reply. End a line with \\ to carry on in the next.\n";
static const char MEDIA_HELP[] =
    "/image FILE and /audio FILE attach to your next message, and /drop takes them off again.\n";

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

static void print_help(const session *open)
{
    fputs(HELP, stderr);
    const junco_model_info *model = junco_engine_model(open->engine);
    fputs(model->takes_mmproj || model->encoders ? MEDIA_HELP : "", stderr);
}

static void print_attachments(const draft *d)
{
    fprintf(stderr, "[%zu file%s attached: type a message, or just press Enter]\n",
            d->n_attachments, d->n_attachments == 1 ? "" : "s");
}

/* What follows the command `name` in `message`, or NULL if it is not that command. */
static const char *argument_of(const char *message, const char *name)
{
    const size_t size = strlen(name);
    if (strncmp(message, name, size) != 0 || (message[size] && message[size] != ' ')) {
        return NULL;
    }
    return message + size + strspn(message + size, " ");
}

static void attach(draft *d, media_kind kind, const char *typed)
{
    char *path = typed_path(typed);
    if (!path) {
        report_failure("out of memory for the path");
    } else if (!*path) {
        report_failure("give the file, as in %s",
                       kind == IMAGE ? "/image bird.jpg" : "/audio song.wav");
    } else if (attach_file(d, kind, path)) {
        print_attachments(d);
    }
    free(path);
}

static void show_or_change_budget(budget *b, const char *typed)
{
    uint64_t bytes = 0;
    if (is_litertlm(b->engine)) {
        report_failure("a .litertlm model has no memory budget; use a GGUF file of the model");
        return;
    }
    if (strlen(typed) > 0 && !(parse_size("/memory", typed, &bytes) && change_budget(b, bytes))) {
        return;
    }
    const junco_weight_stats stats = weight_stats(b->engine);
    fprintf(stderr, "[budget %s%s | weights: %s resident, %s streamed]\n",
            size_label(b->total_bytes ? b->total_bytes : stats.budget_bytes).text,
            b->total_bytes ? "" : ", from available memory", size_label(stats.resident_bytes).text,
            size_label(stats.streamed_bytes).text);
}

static void remind_of_calls(const session *open)
{
    const size_t n = count_open_calls(open);
    if (n > 0) {
        fprintf(stderr, "[%zu call%s waiting: type /result TEXT for each]\n", n, n == 1 ? "" : "s");
    }
}

/* A message joins the history only with an answer. Until then its files stay attached. Without a
 * message it answers the history. */
static void answer(draft *d, const char *message)
{
    junco_reply *reply = NULL;
    junco_reply_stats stats = {0};
    if ((message ? send_draft(d, message, &reply) : answer_history(d->s, d->open, &reply)) &&
        show_reply(d->s, d->open, reply, &stats) && stats.n_generated_tokens > 0) {
        (void)save_conversation(d->open, d->s->session);
        remind_of_calls(d->open);
        if (message) {
            clear_draft(d);
        }
    }
    if (d->n_attachments > 0) {
        print_attachments(d);
    }
}

static void save_copy(const session *open, const char *typed)
{
    char *path = typed_path(typed);
    if (!path || !*path) {
        report_failure("give the file, as in /save birds.junco");
    } else if (save_conversation(open, path)) {
        fputs("[saved: carry on from it with --session]\n", stderr);
    }
    free(path);
}

/* False if the message is none of those commands. */
static bool change_history(draft *d, const char *message)
{
    junco_error error;
    const session *open = d->open;
    const char *copy = argument_of(message, "/save");
    const char *result = argument_of(message, "/result");
    if (copy) {
        save_copy(open, copy);
    } else if (result) {
        if (add_tool_result(open, result) && count_open_calls(open) == 0) {
            answer(d, NULL);
        }
    } else if (strcmp(message, "/retry") == 0) {
        if (take_back(open, false)) {
            answer(d, NULL);
        }
    } else if (strcmp(message, "/undo") == 0) {
        if (take_back(open, true)) {
            fputs("[your last message is taken back]\n", stderr);
            (void)save_conversation(open, d->s->session);
        }
    } else if (strcmp(message, "/reset") == 0) {
        clear_draft(d);
        (void)(succeeded(junco_conversation_reset(open->conversation, &error), &error) &&
               save_conversation(open, d->s->session));
    } else {
        return false;
    }
    return true;
}

/* A failure is reported, and the chat goes on. */
static void take_turn(settings *s, draft *d, const char *message)
{
    if (change_history(d, message)) {
        return;
    }
    const session *open = d->open;
    const char *image = argument_of(message, "/image");
    const char *audio = argument_of(message, "/audio");
    const char *memory = argument_of(message, "/memory");
    if (image || audio) {
        attach(d, image ? IMAGE : AUDIO, image ? image : audio);
    } else if (memory) {
        show_or_change_budget(&d->open->memory, memory);
    } else if (strcmp(message, "/drop") == 0) {
        clear_draft(d);
    } else if (strcmp(message, "/think") == 0 && !junco_engine_model(open->engine)->can_think) {
        report_failure("this model cannot think");
    } else if (strcmp(message, "/think") == 0 || strcmp(message, "/no-think") == 0) {
        s->reply.thinking = message[1] == 't' ? JUNCO_THINKING_ON : JUNCO_THINKING_OFF;
    } else if (message[0] == '/' && !strpbrk(message + 1, " /\n")) {
        print_help(open);
    } else if (*message || d->n_attachments > 0) {
        answer(d, message);
    }
}

bool chat(const settings *s, session *open)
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
    draft next = empty_draft(&current, open);
    if (!attach_given_files(&next)) {
        clear_draft(&next);
        return false;
    }
    print_help(open);
    const size_t n_messages = junco_conversation_length(open->conversation);
    if (n_messages > 1) {
        fprintf(stderr, "[carrying on after %zu messages]\n", n_messages);
        remind_of_calls(open);
    }
    if (next.n_attachments > 0) {
        print_attachments(&next);
    }
    char *message = read_message();
    for (; message && strcmp(message, "/exit") != 0 && !ferror(stdout); message = read_message()) {
        take_turn(&current, &next, message);
        free(message);
    }
    fputs(message ? "" : "\n", stderr);
    free(message);
    clear_draft(&next);
    return !ferror(stdout);
}
