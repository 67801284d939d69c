/* Finding the file that holds a model's encoders. Publishers name it in many ways, so names only
 * give the order in which files are tried, and the engine says which one fits. */
#include "cli.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const char BETWEEN_WORDS[] = "-_. ";

static bool has_word(const char *name, const char *word, size_t size)
{
    while (*name) {
        const size_t n = strcspn(name, BETWEEN_WORDS);
        if (n == size && strncasecmp(name, word, n) == 0) {
            return true;
        }
        name += n + strspn(name + n, BETWEEN_WORDS);
    }
    return false;
}

/* Two for each word of `name` that the model's name has too, less one for each other. */
static int likeness(const char *name, const char *model)
{
    int score = 0;
    for (const char *word = name; *word;) {
        const size_t n = strcspn(word, BETWEEN_WORDS);
        score += has_word(model, word, n) ? 2 : -1;
        word += n + strspn(word + n, BETWEEN_WORDS);
    }
    return score;
}

static void put_likeliest_first(struct dirent **entries, int n_entries, const char *model)
{
    for (int i = 1; i < n_entries; i++) {
        struct dirent *other = entries[i];
        const int lead = likeness(other->d_name, model) - likeness(entries[0]->d_name, model);
        if (lead > 0 || (lead == 0 && strcmp(other->d_name, entries[0]->d_name) < 0)) {
            entries[i] = entries[0];
            entries[0] = other;
        }
    }
}

static int is_candidate(const struct dirent *entry)
{
    return fnmatch("*mmproj*.gguf", entry->d_name, FNM_CASEFOLD | FNM_PERIOD) == 0;
}

/* `folder` is empty or ends in a slash. */
static bool try_file(session *open, const char *folder, const char *name, junco_error *error)
{
    char *path = NULL;
    if (asprintf(&path, "%s%s", folder, name) < 0) {
        *error = (junco_error){JUNCO_ERR_MEMORY, "out of memory for the path"};
        return false;
    }
    if (junco_engine_attach_mmproj(open->engine, path, error) != JUNCO_OK) {
        free(path);
        return false;
    }
    open->mmproj = path;
    return true;
}

static bool search(session *open, const char *folder, const char *model, bool is_needed)
{
    struct dirent **entries = NULL;
    const int n_entries = scandir(*folder ? folder : ".", &entries, is_candidate, NULL);
    if (n_entries <= 0) {
        free(entries);
        return !is_needed ||
               complain("images and audio need the mmproj file that was published with %s; put it "
                        "beside the model, or name it with --mmproj",
                        model);
    }
    junco_error first;
    for (int i = 0; i < n_entries && !open->mmproj; i++) {
        put_likeliest_first(entries + i, n_entries - i, model);
        (void)try_file(open, folder, entries[i]->d_name, i == 0 ? &first : &(junco_error){0});
    }
    if (open->mmproj) {
        fputs("[using ", stderr);
        write_text(stderr, open->mmproj, strlen(open->mmproj));
        fputs("]\n", stderr);
    } else if (is_needed) {
        report_failure("no mmproj file beside the model fits it (%d tried), so name one with "
                       "--mmproj; the likeliest was %s: %s",
                       n_entries, entries[0]->d_name, first.message);
    }
    for (int i = 0; i < n_entries; i++) {
        free(entries[i]);
    }
    free(entries);
    return open->mmproj || !is_needed;
}

static bool search_beside(const settings *s, session *open, bool is_needed)
{
    const char *model = base_name(s->model);
    char *folder = strndup(s->model, (size_t)(model - s->model));
    const bool ok =
        folder ? search(open, folder, model, is_needed) : complain("out of memory for the path");
    free(folder);
    return ok;
}

bool attach_any_mmproj(const settings *s, session *open)
{
    return search_beside(s, open, false);
}

bool attach_mmproj(const settings *s, session *open)
{
    if (open->mmproj || (!s->mmproj && !junco_engine_model(open->engine)->takes_mmproj)) {
        return true;
    }
    if (s->mmproj) {
        junco_error error;
        return try_file(open, "", s->mmproj, &error) || complain("--mmproj: %s", error.message);
    }
    return search_beside(s, open, true);
}
