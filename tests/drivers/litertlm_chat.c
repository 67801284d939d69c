/* Chats as its arguments say, and prints a line of JSON for each reply or failure.
 *
 *     litertlm_chat MODEL LIBRARY_FOLDER STEP...
 *
 * Before the rest:   fd  system=TEXT  context=N
 * Of later replies:  temperature=X  top_k=N  top_p=X  seed=N  penalty=X  max=N  stop=TEXT
 * Of the next reply: cancel=N  close=N    after so many pieces
 * Of a message:      text=TEXT  image=WIDTH,FILE (of RGB bytes)  audio=FILE (16 kHz, 16 bits)
 * Of the history:   rewind=N  history=TEXT,... (the user's and the model's in turn)  list
 * Actions:           send  add=ROLE  reset  swap (to a second conversation)  refusals
 *                    race (sends to both conversations at once)  dump (the message, as it is sent)
 */
#include "chat/litertlm/json.h"
#include "platform/thread.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct chat {
    junco_engine *engine;
    junco_conversation *conversation, *other;
    junco_message *message;
    junco_reply_options options;
    const char *stop;
    size_t cancel_after, close_after;
    FILE *out;
} chat;

static void print_string(FILE *out, const char *text)
{
    putc('"', out);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c == '"' || *c == '\\') {
            fprintf(out, "\\u%04x", *c);
        } else {
            putc(*c, out);
        }
    }
    putc('"', out);
}

static junco_error error;

static bool check(junco_status status)
{
    if (status != JUNCO_OK) {
        printf("{\"status\": %d, \"error\": ", status);
        print_string(stdout, error.message);
        puts("}");
    }
    return status == JUNCO_OK;
}

static void send(void *user)
{
    chat *c = user;
    junco_error failure = {0};
    junco_reply *reply = NULL;
    const junco_event *e = NULL;
    junco_status status =
        junco_conversation_send(&reply, c->conversation, c->message, &c->options, &failure);
    fputs("{\"pieces\": [", c->out);
    for (size_t n = 0; status == JUNCO_OK && n != c->close_after; n++) {
        if (n == c->cancel_after) {
            junco_reply_cancel(reply);
        }
        status = junco_reply_next(reply, &e, &failure);
        if (status != JUNCO_OK || e->kind == JUNCO_EVENT_END) {
            break;
        }
        fprintf(c->out, "%s[\"%s\", ", n ? ", " : "",
                e->kind == JUNCO_EVENT_TEXT ? "text" : "thought");
        print_string(c->out, e->text);
        putc(']', c->out);
    }
    fprintf(c->out, "], \"status\": %d, \"error\": ", status);
    print_string(c->out, status == JUNCO_OK ? "" : failure.message);
    if (e) {
        fprintf(c->out, ", \"finish\": %d, \"prompt\": %zu, \"prefilled\": %zu, \"generated\": %zu",
                e->stats->finish, e->stats->n_prompt_tokens, e->stats->n_prefilled_tokens,
                e->stats->n_generated_tokens);
    }
    fputs("}\n", c->out);
    junco_reply_close(reply);
}

static void race(chat *c)
{
    char *text = NULL;
    size_t size = 0;
    chat second = *c;
    second.conversation = c->other;
    second.out = open_memstream(&text, &size);
    jn_thread *thread = jn_thread_create(send, &second);
    send(c);
    jn_thread_join(thread);
    (void)fclose(second.out);
    fputs(text, stdout);
    free(text);
}

static void try_what_is_unsupported(const chat *c)
{
    junco_engine *e = c->engine;
    junco_token token = 0;
    size_t size = 0;
    (void)check(junco_engine_set_memory(e, 1U << 30, &error));
    (void)check(junco_engine_plan(e, NULL, &(junco_plan){0}, sizeof(junco_plan), &error));
    (void)check(
        junco_engine_measure(e, &(junco_machine_limits){0}, sizeof(junco_machine_limits), &error));
    (void)check(
        junco_engine_weights(e, &(junco_weight_stats){0}, sizeof(junco_weight_stats), &error));
    (void)check(junco_engine_heat(e, &(junco_heat){0}, sizeof(junco_heat), &error));
    (void)check(junco_engine_attach_mmproj(e, "mmproj.gguf", &error));
    (void)check(junco_engine_tokenize(e, "a", 1, 0, &(junco_token *){NULL}, &size, &error));
    (void)check(junco_engine_detokenize(e, &token, 1, &(char *){NULL}, &size, &error));
    (void)check(junco_buffer_create(&(junco_buffer *){NULL}, e, 4, &error));
    (void)check(junco_conversation_decode(c->conversation, token, &error));
    (void)check(junco_conversation_complete(&(junco_reply *){NULL}, c->conversation, &token, 1,
                                            NULL, &error));
    junco_conversation_options dropping;
    junco_conversation_options_init(&dropping, sizeof dropping);
    dropping.flags = JUNCO_CONVERSATION_DROP_OLDEST;
    (void)check(junco_conversation_create(&(junco_conversation *){NULL}, e, &dropping, &error));
    (void)check(junco_conversation_fork(&(junco_conversation *){NULL}, c->conversation, &error));
    (void)check(junco_conversation_save(c->conversation, "chat.junco", &error));
    (void)check(junco_conversation_restore(c->conversation, "chat.junco", NULL, 0, &error));
    if (junco_conversation_logits(c->conversation) ||
        junco_conversation_tokens(c->conversation, &size)) {
        abort();
    }
}

/* What follows "NAME=" in the step, or NULL. */
static const char *value_of(const char *step, const char *name)
{
    const size_t size = strlen(name);
    return strncmp(step, name, size) == 0 && step[size] == '=' ? step + size + 1 : NULL;
}

static size_t number(const char *text)
{
    return strtoul(text, NULL, 10);
}

static void add_medium(junco_message *message, const char *path, size_t width)
{
    enum { MOST_BYTES = 32 << 20 };
    FILE *file = fopen(path, "rb");
    uint8_t *data = malloc(MOST_BYTES);
    if (!file || !data) {
        abort();
    }
    const size_t size = fread(data, 1, MOST_BYTES, file);
    if (width) {
        const junco_image image = {sizeof image,    data, width, size / 3 / width, 0, 0,
                                   JUNCO_PIXELS_RGB};
        (void)check(junco_message_add_image(message, &image, &error));
    } else {
        const junco_audio audio = {sizeof audio, data, size / 2, 1, 16000, JUNCO_SAMPLES_S16};
        (void)check(junco_message_add_audio(message, &audio, &error));
    }
    (void)fclose(file);
    free(data);
}

static void set_option(chat *c, const char *step)
{
    junco_reply_options *o = &c->options;
    const char *equals = strchr(step, '=');
    const char *v = equals ? equals + 1 : "";
    o->temperature = value_of(step, "temperature") ? strtof(v, NULL) : o->temperature;
    o->top_p = value_of(step, "top_p") ? strtof(v, NULL) : o->top_p;
    o->repetition_penalty = value_of(step, "penalty") ? strtof(v, NULL) : o->repetition_penalty;
    o->top_k = value_of(step, "top_k") ? (int32_t)number(v) : o->top_k;
    o->seed = value_of(step, "seed") ? number(v) : o->seed;
    o->max_tokens = value_of(step, "max") ? number(v) : o->max_tokens;
    c->cancel_after = value_of(step, "cancel") ? number(v) : c->cancel_after;
    c->close_after = value_of(step, "close") ? number(v) : c->close_after;
    c->stop = value_of(step, "stop") ? v : c->stop;
    o->stop_strings = &c->stop;
    o->n_stop_strings = *c->stop != '\0';
}

static void set_history(const chat *c, const char *texts)
{
    junco_message *messages[8] = {0};
    size_t n = 0;
    for (; *texts && n < JN_COUNT(messages); n++) {
        const size_t size = strcspn(texts, ",");
        const junco_role role = n % 2 ? JUNCO_ROLE_ASSISTANT : JUNCO_ROLE_USER;
        (void)(check(junco_message_create(&messages[n], role, &error)) &&
               check(junco_message_add_text(messages[n], texts, size, &error)));
        texts += size + (texts[size] != '\0');
    }
    (void)check(junco_conversation_set_history(c->conversation,
                                               (const junco_message *const *)messages, n, &error));
    while (n > 0) {
        junco_message_close(messages[--n]);
    }
}

static void list_history(const chat *c)
{
    putchar('[');
    junco_message_info info;
    for (size_t i = 0; i < junco_conversation_length(c->conversation); i++) {
        if (check(junco_conversation_message(c->conversation, i, &info, sizeof info, &error))) {
            fputs(i ? ", " : "", stdout);
            print_string(stdout, info.text);
        }
    }
    puts("]");
}

static void take_step(chat *c, const char *step, const char *next)
{
    const char *text = value_of(step, "text");
    const char *image = value_of(step, "image");
    const char *audio = value_of(step, "audio");
    if (!c->message && (text || image || audio)) {
        const bool is_answer = next && strcmp(next, "add=assistant") == 0;
        (void)check(junco_message_create(
            &c->message, is_answer ? JUNCO_ROLE_ASSISTANT : JUNCO_ROLE_USER, &error));
    }
    if (text) {
        (void)check(junco_message_add_text(c->message, text, strlen(text), &error));
    } else if (image || audio) {
        add_medium(c->message, image ? strchr(image, ',') + 1 : audio, image ? number(image) : 0);
    } else if (strcmp(step, "send") == 0 || strcmp(step, "race") == 0 || value_of(step, "add")) {
        if (*step == 'a') {
            (void)check(junco_conversation_add(c->conversation, c->message, &error));
        } else if (*step == 'r') {
            race(c);
        } else {
            send(c);
        }
        junco_message_close(c->message);
        c->message = NULL;
        c->cancel_after = c->close_after = SIZE_MAX;
    } else if (strcmp(step, "reset") == 0) {
        (void)check(junco_conversation_reset(c->conversation, &error));
    } else if (value_of(step, "rewind")) {
        (void)check(
            junco_conversation_rewind(c->conversation, number(value_of(step, "rewind")), &error));
    } else if (value_of(step, "history")) {
        set_history(c, value_of(step, "history"));
    } else if (strcmp(step, "list") == 0) {
        list_history(c);
    } else if (strcmp(step, "swap") == 0) {
        junco_conversation *first = c->conversation;
        c->conversation = c->other;
        c->other = first;
    } else if (strcmp(step, "dump") == 0) {
        jn_bytes json = {0};
        puts(c->message && jn_lm_write_message(&json, c->message) ? json.items : "null");
        free(json.items);
    } else if (strcmp(step, "refusals") == 0) {
        try_what_is_unsupported(c);
    } else {
        set_option(c, step);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        return 2;
    }
    chat c = {.stop = "", .cancel_after = SIZE_MAX, .close_after = SIZE_MAX, .out = stdout};
    junco_engine_options engine;
    junco_conversation_options conversation;
    junco_engine_options_init(&engine, sizeof engine);
    junco_conversation_options_init(&conversation, sizeof conversation);
    junco_reply_options_init(&c.options, sizeof c.options);
    c.options.temperature = 0;
    engine.n_threads = 1;
    engine.library_folders = (const char *const *)argv + 2;
    engine.n_library_folders = 1;
    int fd = -1;
    for (int i = 3; i < argc; i++) {
        const char *system = value_of(argv[i], "system");
        const char *context = value_of(argv[i], "context");
        conversation.system_prompt = system ? system : conversation.system_prompt;
        conversation.context_tokens = context ? number(context) : conversation.context_tokens;
        fd = fd < 0 && strcmp(argv[i], "fd") == 0 ? open(argv[1], O_RDONLY | O_CLOEXEC) : fd;
    }
    const bool ok =
        check(fd < 0 ? junco_engine_open(&c.engine, argv[1], &engine, &error)
                     : junco_engine_open_fd(&c.engine, fd, 0, 0, &engine, &error)) &&
        check(junco_conversation_create(&c.conversation, c.engine, &conversation, &error)) &&
        check(junco_conversation_create(&c.other, c.engine, &conversation, &error));
    if (fd >= 0) {
        (void)close(fd);
    }
    for (int i = 3; ok && i < argc; i++) {
        take_step(&c, argv[i], argv[i + 1]);
    }
    junco_engine_close(c.engine); /* first, since handles may be closed in any order */
    junco_conversation_close(c.conversation);
    junco_conversation_close(c.other);
    junco_message_close(c.message);
    return 0;
}
