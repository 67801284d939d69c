#include "cli.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
    const char *name;
    command which;
    bool (*run)(const settings *s);
    const char *summary;
} entry;

static const entry COMMANDS[] = {
    {"run", RUN, run_command, "Answer a prompt, or chat on a terminal"},
    {"tokenize", TOKENIZE, tokenize_command, "Turn stdin into a JSON array of token ids"},
    {"inspect", INSPECT, inspect_command, "Describe a GGUF file, and say whether junco can run it"},
    {"plan", PLAN, plan_command,
     "Predict memory and speed, and say which of several files to ship"},
    {"perplexity", PERPLEXITY, perplexity_command, "Measure how well the model predicts a text"},
    {"bench", BENCH, bench_command, "Time prefill and decode against this machine's limits"},
};

enum { N_COMMANDS = sizeof COMMANDS / sizeof *COMMANDS };

bool open_session(session *out, const settings *s)
{
    junco_error error;
    *out = (session){0};
    if (!succeeded(junco_engine_open(&out->engine, s->model, &s->engine, &error), &error)) {
        return false;
    }
    start_budget(&out->memory, out->engine, s->engine.memory_bytes);
    return (!s->mmproj || attach_mmproj(s, out)) &&
           succeeded(
               junco_conversation_create(&out->conversation, out->engine, &s->conversation, &error),
               &error);
}

void close_session(session *open)
{
    junco_conversation_close(open->conversation);
    junco_engine_close(open->engine);
    free(open->mmproj);
}

static void print_usage(FILE *stream)
{
    fputs("Usage: junco COMMAND MODEL.gguf [options]\n\n", stream);
    for (size_t i = 0; i < N_COMMANDS; i++) {
        fprintf(stream, "  %-12s%s\n", COMMANDS[i].name, COMMANDS[i].summary);
    }
    fputs(
        "\n`junco COMMAND --help` lists a command's options, and `junco --version` the version.\n",
        stream);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("junco %s\n", junco_version());
        return EXIT_SUCCESS;
    }
    for (const entry *c = COMMANDS; c < COMMANDS + N_COMMANDS; c++) {
        if (strcmp(argv[1], c->name) != 0) {
            continue;
        }
        settings s;
        if (!parse_options(&s, c->which, argc - 1, argv + 1)) {
            return EXIT_USAGE;
        }
        if (s.help) {
            printf("Usage: junco %s MODEL.gguf%s [options]\n%s.\n\n", c->name,
                   c->which == PLAN ? "..." : "", c->summary);
            print_options(c->which);
            return EXIT_SUCCESS;
        }
        return c->run(&s) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    report_failure("\"%s\" is not a command; see `junco --help`", argv[1]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    (void)signal(SIGPIPE, SIG_IGN);
    const int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        report_failure("cannot write the output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
