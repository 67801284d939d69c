#include "store/adb.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns an errno. */
static int start_adb(pid_t *child, const char **argv, int out_fd, int error_fd)
{
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause) {
        return cause;
    }
    cause = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    cause = cause ? cause : posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO);
    cause = cause ? cause : posix_spawn_file_actions_adddup2(&actions, error_fd, STDERR_FILENO);
    cause = cause ? cause : posix_spawnp(child, "adb", &actions, NULL, (char **)argv, environ);
    path_buffer in_sdk;
    if (cause == ENOENT && variable("ANDROID_HOME") &&
        print_to(in_sdk.text, sizeof in_sdk.text, "%s/platform-tools/adb",
                 variable("ANDROID_HOME"))) {
        cause = posix_spawn(child, in_sdk.text, &actions, NULL, (char **)argv, environ);
    }
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static void read_back(FILE *file, char *out, size_t capacity)
{
    const ssize_t n = pread(fileno(file), out, capacity - 1, 0);
    size_t size = n > 0 ? (size_t)n : 0;
    while (size > 0 && (unsigned char)out[size - 1] <= ' ') {
        size--;
    }
    out[size] = 0;
}

static bool call(phone *p, const char *const words[3], bool shows_output, FILE *out, FILE *errors)
{
    const char *argv[7] = {"adb", "-s", p->serial};
    const size_t n = p->serial ? 3 : 1;
    memcpy(argv + n, words, 3 * sizeof *words);
    pid_t child = 0;
    const int cause =
        start_adb(&child, argv, shows_output ? STDERR_FILENO : fileno(out), fileno(errors));
    if (cause) {
        return complain("cannot run adb: %s; install Android's platform tools (Debian: adb), or "
                        "set ANDROID_HOME",
                        strerror(cause));
    }
    int status = 0;
    if (waitpid(child, &status, 0) == child && status == 0) {
        read_back(out, p->answer, sizeof p->answer);
        return true;
    }
    read_back(errors, p->answer, sizeof p->answer);
    return complain("`adb %s` failed (%s); connect and unlock the phone, allow USB debugging, "
                    "choose among several with --serial, and push again",
                    words[0], *p->answer ? p->answer : "it gave no reason");
}

/* Its output goes to files, since a server that adb starts could hold a pipe open. */
static bool adb(phone *p, const char *const words[3], bool shows_output)
{
    FILE *files[] = {tmpfile(), tmpfile()};
    const bool ok = files[0] && files[1]
                        ? call(p, words, shows_output, files[0], files[1])
                        : complain("cannot make a temporary file: %s", strerror(errno));
    for (size_t i = 0; i < 2; i++) {
        if (files[i]) {
            (void)fclose(files[i]);
        }
    }
    return ok;
}

static void put_quoted(FILE *line, const char *word)
{
    fputc('\'', line);
    for (; *word; word++) {
        fputs(*word == '\'' ? "'\\''" : (char[]){*word, 0}, line);
    }
    fputc('\'', line);
}

bool adb_shell(phone *p, const char *script, const char *const *words)
{
    char *joined = NULL;
    size_t size = 0;
    FILE *line = open_memstream(&joined, &size);
    for (const char *at = script; line && *at; at++) {
        if (at[0] == '$' && at[1] >= '1' && at[1] <= '9') {
            put_quoted(line, words[*++at - '1']);
        } else {
            fputc(*at, line);
        }
    }
    const bool ok = line && fclose(line) == 0
                        ? adb(p, (const char *[]){"shell", joined, NULL}, false)
                        : complain("out of memory for adb's command");
    free(joined);
    return ok;
}

bool adb_push(phone *p, const char *from, const char *to)
{
    return adb(p, (const char *[]){"push", from, to}, true);
}
