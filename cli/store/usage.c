/* The options of the store's commands. Every build has this file. */
#include "cli.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool is_package(const char *id)
{
    const char *at = id;
    while (strspn(at, LETTERS) > 0) {
        at += strspn(at, LETTERS "0123456789_");
        if (*at != '.') {
            return !*at && strchr(id, '.') && strlen(id) < 256;
        }
        at++;
    }
    return false;
}

bool check_store_options(const settings *s, command which, const char *name)
{
    if (!s->model && (which & (PULL | REMOVE))) {
        return complain("give the model's name, as in `junco %s qwen3.5:0.8b`", name);
    }
    if (s->sha256 && (strspn(s->sha256, "0123456789abcdefABCDEF") != 64 || s->sha256[64])) {
        return complain("--sha256 takes 64 hexadecimal digits, not \"%.80s\"", s->sha256);
    }
    return which != PUSH || (s->package && is_package(s->package)) ||
           complain("give --package an app's id, such as dev.junco.chat");
}
