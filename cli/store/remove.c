/* `junco rm`: deleting models, or what there is of them. An engine that has one open carries on. */
#include "store/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool remove_file(const remote *r)
{
    const int lock = lock_file(r, false);
    bool ok = lock >= 0;
    for (role which = WHOLE; ok && which < LOCK; which++) {
        const path_buffer path = path_of(r, which);
        ok = unlink(path.text) == 0 || errno == ENOENT ||
             complain("cannot delete %s: %s", path.text, strerror(errno));
    }
    if (lock >= 0) {
        unlock_file(r, lock);
    }
    return ok;
}

/* Whether another model is beside the mmproj, such as another quantisation of the same one. */
static bool is_shared(const remote *mmproj)
{
    remote *all = NULL;
    size_t n_all = 0;
    const size_t folder_size = (size_t)(base_name(mmproj->place) - mmproj->place);
    bool has_user = !list_store(&all, &n_all);
    for (size_t i = 0; i < n_all; i++) {
        const char *file = base_name(all[i].place);
        has_user |= strncmp(all[i].place, mmproj->place, folder_size) == 0 &&
                    ends_with(file, ".gguf") && !strcasestr(file, "mmproj");
    }
    free(all);
    return has_user;
}

/* Leaves in `m` the files that were deleted, as they were. */
static bool remove_model(stored_model *m)
{
    if (model_state(m) == MISSING) {
        return complain("%s is not in the store; see `junco list`", model_name(m));
    }
    if (model_state(m) == DOWNLOADING) {
        return complain("another junco is pulling %s; stop it, or let it finish", model_name(m));
    }
    for (size_t i = 0; i < m->n_files; i++) {
        const remote *r = &m->files[i].from;
        if (i == m->n_parts && m->files[i].state != MISSING && is_shared(r)) {
            note("keeping %s, for the other model beside it", base_name(r->place));
            m->n_files = i;
        } else if (!remove_file(r)) {
            return false;
        }
    }
    return true;
}

bool remove_command(const settings *s)
{
    listing l = {.json = true};
    bool ok = true;
    for (size_t i = 0; i < s->n_models; i++) {
        stored_model m;
        const bool is_removed = find_model(&m, s->models[i]) && remove_model(&m);
        if (is_removed && s->json) {
            show_model(&l, &m);
        } else if (is_removed) {
            note("removed %s", model_name(&m));
        }
        ok &= is_removed;
        free_model(&m);
    }
    if (s->json) {
        end_listing(&l, ok);
    }
    return ok;
}
