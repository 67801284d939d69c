/* `junco list`: what is in the store, or what could be. */
#include "store/store.h"

static void json_alias(const alias *a)
{
    remote file;
    fputs("{\"name\": ", stdout);
    json_optional(a->name);
    fputs(", \"title\": ", stdout);
    json_optional(a->title);
    printf(", \"about_gb\": %s, \"model\": ", a->gigabytes);
    json_optional(alias_file(a, false, &file) ? file.name : NULL);
    fputs(", \"mmproj\": ", stdout);
    json_optional(alias_file(a, true, &file) ? file.name : NULL);
    putchar('}');
}

static void list_aliases(bool json)
{
    fputs(json ? "{\"aliases\": [" : "", stdout);
    for (size_t i = 0; alias_at(i); i++) {
        const alias *a = alias_at(i);
        if (json) {
            fputs(i ? ", " : "", stdout);
            json_alias(a);
        } else {
            printf("%-21s%4s GB  %s: %s\n", a->name, a->gigabytes, a->title, a->remark);
        }
    }
    fputs(json ? "]}\n" : "", stdout);
}

static bool list_model(stored_model *m, void *user)
{
    show_model(user, m);
    return true;
}

bool list_command(const settings *s)
{
    if (s->aliases) {
        list_aliases(s->json);
        return true;
    }
    listing l = {.json = s->json};
    const bool ok = for_each_model(list_model, &l);
    end_listing(&l, ok);
    return ok;
}
