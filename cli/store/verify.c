/* `junco verify`: whether stored files are still as they arrived. It needs no network. */
#include "store/store.h"

#include <string.h>

static void check_content(stored_file *f)
{
    digest found;
    if (!hash_file(path_of(&f->from, WHOLE).text, base_name(f->from.place), &found)) {
        print_to(f->problem, sizeof f->problem, "cannot be read");
    } else if (strcmp(found.hex, f->sha256.hex) != 0) {
        print_to(f->problem, sizeof f->problem, "has the SHA-256 %s, but arrived with %s",
                 found.hex, f->sha256.hex);
    }
    f->state = *f->problem ? DAMAGED : READY;
}

/* A model that has not all arrived is not at fault. */
static bool verify_model(stored_model *m, void *user)
{
    bool ok = true;
    for (stored_file *f = m->files; f < m->files + m->n_files; f++) {
        if (f->state == READY) {
            check_content(f);
        }
        ok &= f->state != DAMAGED || complain_of_damage(f);
    }
    show_model(user, m);
    return ok;
}

bool verify_command(const settings *s)
{
    const char *lack = load_libcrypto();
    if (lack) {
        return complain("%s", lack);
    }
    listing l = {.json = s->json};
    bool ok = s->n_models > 0 || for_each_model(verify_model, &l);
    for (size_t i = 0; i < s->n_models; i++) {
        stored_model m;
        ok &= find_model(&m, s->models[i]) && verify_model(&m, &l) &&
              (model_state(&m) == READY ||
               complain("%s is not whole in the store; `junco pull` downloads it", model_name(&m)));
        free_model(&m);
    }
    end_listing(&l, ok);
    return ok;
}
