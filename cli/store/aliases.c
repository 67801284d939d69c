/* The short names in data/aliases.tsv. */
#include "store/store.h"

#include <string.h>

static const alias ALIASES[] = {
#include "aliases.inc"
};

const alias *alias_at(size_t index)
{
    return index < sizeof ALIASES / sizeof *ALIASES ? &ALIASES[index] : NULL;
}

const alias *find_alias(const char *name)
{
    size_t i = 0;
    while (alias_at(i) && strcasecmp(ALIASES[i].name, name) != 0) {
        i++;
    }
    return alias_at(i);
}

bool alias_file(const alias *a, bool is_mmproj, remote *out)
{
    const char *file = is_mmproj ? a->mmproj : a->model;
    char name[NAME_BYTES];
    return strcmp(file, "-") != 0 && print_to(name, sizeof name, "hf:%s/%s", a->repository, file) &&
           !parse_remote(out, name);
}

const alias *alias_of(const remote *model_file)
{
    for (size_t i = 0; alias_at(i); i++) {
        remote r;
        if (alias_file(&ALIASES[i], false, &r) && strcmp(r.place, model_file->place) == 0) {
            return &ALIASES[i];
        }
    }
    return NULL;
}
