/* Letting any command take a stored model in place of a file. */
#include "store/store.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* In a process of its own, since libcurl and its libraries would otherwise stay resident, outside
 * the memory budget. */
static bool pull_apart(stored_model *m, const char *sha256)
{
    if (model_state(m) == READY) {
        return pull_model(m, sha256); /* which then only compares the hash */
    }
    (void)signal(SIGCHLD, SIG_DFL); /* if it were ignored, there would be no status to wait for */
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(pull_model(m, sha256) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) {
        return complain("cannot start the download: %s; use `junco pull` first", strerror(errno));
    }
    return WIFEXITED(status) ? status == 0
                             : complain("the download was killed; run this again to carry on");
}

/* A file always wins over a name, and costs one system call. `*owned` is for the caller to free. */
static bool resolve(const char **word, bool pulls, const char *sha256, char **owned)
{
    if (!*word || access(*word, F_OK) == 0 || !is_store_name(*word)) {
        return !sha256 || complain("--sha256 is for a model that is pulled, not for a file");
    }
    stored_model m;
    bool ok = find_model(&m, *word) && (pulls ? pull_apart(&m, sha256) : require_ready(&m));
    if (ok) {
        *word = *owned = strdup(path_of(&m.files->from, WHOLE).text);
        ok = *owned || complain("out of memory for the path");
    }
    free_model(&m);
    return ok;
}

bool with_stored_models(settings *s, command which, bool (*run)(const settings *s))
{
    if (which & MANAGING) {
        return run(s);
    }
    char *owned[MAX_MODELS + 1] = {0};
    const bool pulls = which & (RUN | SERVE);
    bool ok = true;
    for (size_t i = 0; ok && i < s->n_models; i++) {
        ok = resolve(&s->models[i], pulls, s->sha256, &owned[i]);
    }
    s->model = s->models[0];
    ok = ok && resolve(&s->mmproj, pulls, NULL, &owned[MAX_MODELS]) && run(s);
    for (size_t i = 0; i <= MAX_MODELS; i++) {
        free(owned[i]);
    }
    return ok;
}
