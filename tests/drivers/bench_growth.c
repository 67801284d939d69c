/* bench_growth MODEL [MMPROJ] prints the CPU time that it takes to give input to the library and
 * build its prompt, at the usual size and at ten times that. The model does not run. */
#include "junco.h"

#include "base/array.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { N_REPEATS = 5 };

static junco_error error;

static void need(bool holds)
{
    if (!holds) {
        fprintf(stderr, "%s\n", *error.message ? error.message : "out of memory");
        exit(1);
    }
}

static double cpu_ms(void)
{
    return 1e3 * (double)clock() / CLOCKS_PER_SEC;
}

static junco_message *write_message(junco_role role, size_t size)
{
    static const char words[] = "the quick brown fox ";
    junco_message *message = NULL;
    need(junco_message_create(&message, role, &error) == JUNCO_OK);
    for (size_t i = 0; i < size; i += strlen(words)) {
        need(junco_message_add_text(message, words, strlen(words), &error) == JUNCO_OK);
    }
    return message;
}

/* Closes the message. */
static void build_prompt(junco_conversation *conversation, junco_message *message,
                         const char *tools)
{
    junco_reply *reply = NULL;
    junco_reply_options options;
    junco_reply_options_init(&options, sizeof options);
    options.tools = tools;
    need(junco_conversation_send(&reply, conversation, message, &options, &error) == JUNCO_OK);
    junco_reply_close(reply);
    junco_message_close(message);
}

static void give_text(junco_conversation *conversation, size_t n_bytes)
{
    build_prompt(conversation, write_message(JUNCO_ROLE_USER, n_bytes), NULL);
}

static void give_history(junco_conversation *conversation, size_t n_messages)
{
    for (size_t i = 0; i < n_messages; i++) {
        junco_message *message = write_message(i % 2 ? JUNCO_ROLE_ASSISTANT : JUNCO_ROLE_USER, 60);
        need(junco_conversation_add(conversation, message, &error) == JUNCO_OK);
        junco_message_close(message);
    }
    give_text(conversation, 60);
}

static void give_tools(junco_conversation *conversation, size_t n_tools)
{
    jn_bytes tools = {0};
    for (size_t i = 0; i < n_tools; i++) {
        char tool[256];
        snprintf(tool, sizeof tool,
                 "%c{\"name\": \"t%zu\", \"description\": \"A tool.\", \"parameters\": {\"type\": "
                 "\"object\", \"properties\": {\"a\": {\"type\": \"string\"}, \"b\": {\"type\": "
                 "\"integer\", \"minimum\": %zu}}}}%s",
                 i ? ',' : '[', i, i, i + 1 == n_tools ? "]" : "");
        need(jn_bytes_append(&tools, tool, strlen(tool)));
    }
    build_prompt(conversation, write_message(JUNCO_ROLE_USER, 60), tools.items);
    free(tools.items);
}

static void give_picture(junco_conversation *conversation, size_t n_megapixels)
{
    const size_t width = n_megapixels < 100 ? 4000 : 12000;
    const size_t height = n_megapixels * 1000000 / width;
    uint8_t *pixels = calloc(height, 3 * width);
    need(pixels != NULL);
    const junco_image image = {sizeof image, pixels, .width = width, .height = height};
    junco_message *message = write_message(JUNCO_ROLE_USER, 60);
    need(junco_message_add_image(message, &image, &error) == JUNCO_OK);
    free(pixels);
    build_prompt(conversation, message, NULL);
}

static void report(junco_engine *engine, void (*give)(junco_conversation *, size_t), size_t usual,
                   const char *unit)
{
    const junco_conversation_options options = {.struct_size = sizeof options,
                                                .context_tokens = 1 << 17};
    for (size_t count = usual; count <= 10 * usual; count *= 10) {
        double least = 0;
        for (size_t i = 0; i < N_REPEATS; i++) {
            junco_conversation *conversation = NULL;
            need(junco_conversation_create(&conversation, engine, &options, &error) == JUNCO_OK);
            const double start = cpu_ms();
            give(conversation, count);
            const double taken = cpu_ms() - start;
            least = i == 0 || taken < least ? taken : least;
            junco_conversation_close(conversation);
        }
        printf("%6zu %-10s %8.1f ms\n", count, unit, least);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3) {
        fputs("usage: bench_growth MODEL [MMPROJ]\n", stderr);
        return 2;
    }
    junco_engine *engine = NULL;
    const junco_engine_options options = {.struct_size = sizeof options, .n_threads = 1};
    need(junco_engine_open(&engine, argv[1], &options, &error) == JUNCO_OK);
    report(engine, give_text, 8000, "bytes");
    report(engine, give_history, 40, "messages");
    report(engine, give_tools, 12, "tools");
    if (argc == 3) {
        need(junco_engine_attach_mmproj(engine, argv[2], &error) == JUNCO_OK);
        report(engine, give_picture, 12, "megapixels");
    }
    junco_engine_close(engine);
    return 0;
}
