/* From a name to the files that go by it, and the state that they are in. */
#include "store/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void look_at(stored_file *f)
{
    /* A pull writes the record and then renames the file, so they are read in the other order. */
    const uint64_t begun_bytes = size_of_file(path_of(&f->from, PARTIAL).text);
    const uint64_t size = size_of_file(path_of(&f->from, WHOLE).text);
    record known;
    read_record(&known, path_of(&f->from, RECORD).text);
    *f = (stored_file){.from = f->from, .size_bytes = size, .whole_bytes = known.size_bytes};
    if (size == UNKNOWN_SIZE) {
        const bool is_begun = begun_bytes != UNKNOWN_SIZE;
        f->state = is_locked(&f->from) ? DOWNLOADING : is_begun ? UNFINISHED : MISSING;
        f->size_bytes = is_begun ? begun_bytes : 0;
        return;
    }
    f->sha256 = known.found;
    f->was_compared = *known.given.hex || *known.published.hex;
    if (!*known.found.hex) {
        print_to(f->problem, sizeof f->problem, "has lost the record of its size and hash");
    } else if (size != known.size_bytes) {
        print_to(f->problem, sizeof f->problem, "has %" PRIu64 " bytes, but arrived with %" PRIu64,
                 size, known.size_bytes);
    }
    f->state = *f->problem ? DAMAGED : READY;
}

static bool gather(stored_model *out, const remote *named)
{
    const size_t name_size = strcspn(named->name, "?");
    const size_t n_parts = count_parts(named->name, name_size);
    *out = (stored_model){.files = calloc(n_parts + 1, sizeof *out->files)};
    if (!out->files) {
        return complain("out of memory for the model's files");
    }
    for (size_t i = 0; i < n_parts; i++) {
        remote *part = &out->files[i].from;
        *part = *named;
        if (n_parts > 1) {
            choose_part(part->name, name_size, i);
            choose_part(part->place, strlen(part->place), i);
        }
        out->named_part = strcmp(part->place, named->place) == 0 ? i : out->named_part;
    }
    out->known_as = alias_of(&out->files->from);
    out->n_parts = n_parts;
    out->n_files =
        n_parts + (out->known_as && alias_file(out->known_as, true, &out->files[n_parts].from));
    for (size_t i = 0; i < out->n_files; i++) {
        look_at(&out->files[i]);
    }
    return true;
}

/* Counts the stored files that have this name, place or path, and gives one. */
static bool match_stored(const char *word, remote *match, size_t *n_matches)
{
    remote *all = NULL;
    size_t n_all = 0;
    const bool ok = list_store(&all, &n_all);
    *n_matches = 0;
    for (size_t i = 0; i < n_all; i++) {
        if (strcmp(word, base_name(all[i].place)) == 0 || strcmp(word, all[i].place) == 0 ||
            strcmp(word, path_of(&all[i], WHOLE).text) == 0) {
            *n_matches += *n_matches == 0 || strcmp(match->place, all[i].place) != 0;
            *match = all[i];
        }
    }
    free(all);
    return ok;
}

bool is_store_name(const char *word)
{
    if (is_remote_name(word) ||
        (strchr(word, ':') && !strchr(word, '/') && !has_model_suffix(word))) {
        return true;
    }
    remote match;
    size_t n_matches = 0;
    return has_store() && match_stored(word, &match, &n_matches) && n_matches > 0;
}

static bool find_file(remote *out, const char *word)
{
    const alias *a = find_alias(word);
    if (a) {
        return alias_file(a, false, out) || complain("the alias %s names no valid file", a->name);
    }
    if (is_remote_name(word)) {
        const char *problem = parse_remote(out, word);
        return !problem ||
               complain("cannot use that name, since %s; give hf:OWNER/REPO[@REVISION]/FILE, or "
                        "https://HOST/PATH/FILE",
                        problem);
    }
    size_t n_matches = 0;
    if (!match_stored(word, out, &n_matches)) {
        return false;
    }
    if (n_matches > 1) {
        return complain("the store has %zu files called %s; give a name from `junco list`",
                        n_matches, word);
    }
    return n_matches == 1 ||
           complain("\"%.200s\" is not an alias, a stored file, hf:OWNER/REPO/FILE or a URL; see "
                    "`junco list --aliases` and `junco list`",
                    word);
}

bool find_model(stored_model *out, const char *word)
{
    remote named;
    *out = (stored_model){0};
    return open_store(false) && find_file(&named, word) && gather(out, &named);
}

void free_model(stored_model *m)
{
    free(m->files);
    *m = (stored_model){0};
}

const char *model_name(const stored_model *m)
{
    return m->known_as ? m->known_as->name : m->files->from.name;
}

file_state model_state(const stored_model *m)
{
    file_state worst = READY;
    bool has_some = false;
    for (size_t i = 0; i < m->n_files; i++) {
        worst = m->files[i].state > worst ? m->files[i].state : worst;
        has_some |= m->files[i].state != MISSING;
    }
    return worst == MISSING && has_some ? UNFINISHED : worst;
}

bool require_ready(const stored_model *m)
{
    for (const stored_file *f = m->files; f < m->files + m->n_parts; f++) {
        if (f->state == DAMAGED) {
            return complain_of_damage(f);
        }
        if (f->state != READY) {
            return complain("%s is %s; `junco pull` downloads it", model_name(m),
                            model_state(m) == MISSING ? "not in the store" : "not whole yet");
        }
    }
    return true;
}

bool complain_of_damage(const stored_file *f)
{
    return complain("%s %s; `junco rm` that path, and pull the model again",
                    path_of(&f->from, WHOLE).text, f->problem);
}

/* Blanks the places of the model's files, so that none is visited again. */
static void cross_off(remote *all, size_t n_all, const stored_model *m)
{
    for (size_t i = 0; i < n_all; i++) {
        for (size_t j = 0; j < m->n_files; j++) {
            if (strcmp(all[i].place, m->files[j].from.place) == 0) {
                all[i].place[0] = 0;
            }
        }
    }
}

bool for_each_model(bool (*visit)(stored_model *m, void *user), void *user)
{
    remote *all = NULL;
    size_t n_all = 0;
    bool ok = open_store(false) && list_store(&all, &n_all);
    for (int pass = 0; pass < 2; pass++) { /* aliases go first, and take their mmproj with them */
        for (size_t i = 0; i < n_all; i++) {
            stored_model m = {0};
            if (*all[i].place && (pass == 1 || alias_of(&all[i]))) {
                ok &= gather(&m, &all[i]) && visit(&m, user);
                cross_off(all, n_all, &m);
            }
            free_model(&m);
        }
    }
    free(all);
    return ok;
}
