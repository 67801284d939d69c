/* Stored models as rows of a table, or as JSON. */
#include "store/store.h"

#include <string.h>

static const char *const STATES[] = {[READY] = "ready",
                                     [MISSING] = "missing",
                                     [UNFINISHED] = "unfinished",
                                     [DOWNLOADING] = "downloading",
                                     [DAMAGED] = "damaged"};

static void json_place(const char *name, const remote *r, file_state state, uint64_t size_bytes,
                       uint64_t whole_bytes)
{
    fputs("{\"name\": ", stdout);
    json_optional(name);
    fputs(", \"path\": ", stdout);
    json_optional(path_of(r, WHOLE).text);
    printf(", \"state\": \"%s\"", STATES[state]);
    json_bytes("bytes", size_bytes);
    json_bytes("whole_bytes", whole_bytes == UNKNOWN_SIZE ? JUNCO_MEMORY_UNLIMITED : whole_bytes);
}

static void json_files(const stored_model *m)
{
    fputs(", \"mmproj\": ", stdout);
    json_optional(m->n_files > m->n_parts ? path_of(&m->files[m->n_parts].from, WHOLE).text : NULL);
    fputs(", \"files\": [", stdout);
    for (const stored_file *f = m->files; f < m->files + m->n_files; f++) {
        fputs(f == m->files ? "" : ", ", stdout);
        json_place(f->from.name, &f->from, f->state, f->size_bytes, f->whole_bytes);
        fputs(", \"sha256\": ", stdout);
        json_optional(*f->sha256.hex ? f->sha256.hex : NULL);
        printf(", \"was_compared\": %s, \"problem\": ", f->was_compared ? "true" : "false");
        json_optional(*f->problem ? f->problem : NULL);
        putchar('}');
    }
    fputs("]}", stdout);
}

static void start_json(void)
{
    fputs("{\"store\": ", stdout);
    json_optional(store_folder());
    fputs(", \"models\": [", stdout);
}

void show_model(listing *l, const stored_model *m)
{
    uint64_t size_bytes = 0;
    uint64_t whole_bytes = 0;
    for (const stored_file *f = m->files; f < m->files + m->n_files; f++) {
        const bool is_known = whole_bytes != UNKNOWN_SIZE && f->whole_bytes != UNKNOWN_SIZE;
        size_bytes += f->size_bytes;
        whole_bytes = is_known ? whole_bytes + f->whole_bytes : UNKNOWN_SIZE;
    }
    if (!l->json) {
        printf("%-11s %10s  ", STATES[model_state(m)], size_label(size_bytes).text);
        write_text(stdout, model_name(m), strlen(model_name(m)));
        putchar('\n');
    } else {
        if (l->n_shown == 0) {
            start_json();
        }
        fputs(l->n_shown ? ", " : "", stdout);
        json_place(model_name(m), &m->files->from, model_state(m), size_bytes, whole_bytes);
        json_files(m);
    }
    l->n_shown++;
}

void end_listing(const listing *l, bool has_succeeded)
{
    if (l->n_shown == 0 && !has_succeeded) {
        return;
    }
    if (l->json) {
        if (l->n_shown == 0) {
            start_json();
        }
        puts("]}");
    } else if (l->n_shown == 0) {
        note("%s holds no models; `junco list --aliases` has some to pull", store_folder());
    }
}
