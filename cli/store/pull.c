/* `junco pull`: getting all the files of a model. */
#include "store/http.h"

#include <signal.h>
#include <string.h>

bool can_pull(void)
{
    const char *lack = load_libcurl() ? load_libcurl() : load_libcrypto();
    return !lack || complain("%s", lack);
}

static bool can_download(void)
{
    (void)signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error like a full disk */
    return can_pull() && open_store(true);
}

/* So that a last file which is absent, or will not fit, is found before the first is downloaded. */
static bool require_room_for_all(const stored_model *m)
{
    uint64_t total_bytes = 0;
    for (const stored_file *f = m->files; f < m->files + m->n_files; f++) {
        uint64_t bytes = 0;
        if (f->state != READY && !ask_bytes_left(&f->from, &bytes)) {
            return false;
        }
        total_bytes = total_bytes + bytes < INT64_MAX ? total_bytes + bytes : INT64_MAX;
    }
    return require_room(base_name(m->files->from.place), total_bytes);
}

static bool pull_file(stored_file *f, const digest *given)
{
    if (f->state != READY) {
        const int lock = lock_file(&f->from, true);
        if (lock < 0) {
            return false;
        }
        look_at(f); /* another pull may have finished it */
        const bool ok = f->state == READY || f->state == DAMAGED || download_file(&f->from, given);
        unlock_file(&f->from, lock);
        look_at(f);
        if (!ok) {
            return false;
        }
    }
    if (f->state == DAMAGED) {
        return complain_of_damage(f);
    }
    return !*given->hex || strcmp(given->hex, f->sha256.hex) == 0 ||
           complain("the stored %s has the SHA-256 %s, not %s; check --sha256, or `junco rm` the "
                    "model and pull it again",
                    base_name(f->from.place), f->sha256.hex, given->hex);
}

bool pull_model(stored_model *m, const char *sha256)
{
    digest given = {0};
    (void)parse_digest(&given, sha256, sha256 ? strlen(sha256) : 0);
    size_t n_wanted = 0;
    for (const stored_file *f = m->files; f < m->files + m->n_files; f++) {
        if (f->state == DAMAGED) {
            return complain_of_damage(f);
        }
        n_wanted += f->state != READY;
    }
    bool ok = (n_wanted == 0 || can_download()) && (n_wanted <= 1 || require_room_for_all(m));
    for (size_t i = 0; ok && i < m->n_files; i++) {
        ok = pull_file(&m->files[i], i == m->named_part ? &given : &(digest){0});
    }
    return ok;
}

bool pull_command(const settings *s)
{
    stored_model m;
    const bool ok = find_model(&m, s->model) && pull_model(&m, s->sha256);
    if (ok && s->json) {
        listing l = {.json = true};
        show_model(&l, &m);
        end_listing(&l, true);
    } else if (ok) {
        puts(path_of(&m.files->from, WHOLE).text);
    }
    free_model(&m);
    return ok;
}
