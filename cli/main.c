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
    {"serve", SERVE, serve_command, "Answer OpenAI's API over HTTP"},
    {"pull", PULL, pull_command, "Download a model into the store"},
    {"list", LIST, list_command, "List the stored models, or the aliases"},
    {"rm", REMOVE, remove_command, "Delete stored models"},
    {"verify", VERIFY, verify_command, "Check that stored models are as they arrived"},
    {"push", PUSH, push_command, "Copy a model to an app on a phone, through adb"},
    {"tokenize", TOKENIZE, tokenize_command, "Turn stdin into a JSON array of token ids"},
    {"inspect", INSPECT, inspect_command,
     "Describe a model's file, and say whether junco can run it"},
    {"plan", PLAN, plan_command,
     "Predict memory and speed, and say which of several files to ship"},
    {"perplexity", PERPLEXITY, perplexity_command, "Measure how well the model predicts a text"},
    {"bench", BENCH, bench_command, "Time prefill and decode against this machine's limits"},
    {"compile", COMPILE, compile_command, "Compile a model's graphs for an NPU, ahead of time"},
    {"export", EXPORT, export_command, "Write a model's MLPs or projections as ONNX or TFLite"},
    {"doctor", DOCTOR, doctor_command, "List this machine's kernels, devices and libraries"},
};

enum { N_COMMANDS = sizeof COMMANDS / sizeof *COMMANDS };

static void print_usage(FILE *stream)
{
    fputs("Usage: junco COMMAND MODEL [options]\n\n", stream);
    for (size_t i = 0; i < N_COMMANDS; i++) {
        fprintf(stream, "  %-12s%s\n", COMMANDS[i].name, COMMANDS[i].summary);
    }
    fputs("\nMODEL is a file, an alias such as qwen3.5:0.8b, hf:OWNER/REPO/FILE or a URL.", stream);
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
            printf("Usage: junco %s%s%s [options]\n%s.\n\n", c->name,
                   most_models(c->which) ? " MODEL" : "", most_models(c->which) > 1 ? "..." : "",
                   c->summary);
            print_options(c->which);
            return EXIT_SUCCESS;
        }
        return with_stored_models(&s, c->which, c->run) ? EXIT_SUCCESS : failure_status();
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
