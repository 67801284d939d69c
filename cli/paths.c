/* The names of files, as people give them. */
#include "cli.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Takes away quotes and backslashes, much as a shell would. */
static void unquote(char *path)
{
    char *to = path;
    char quote = 0;
    for (const char *from = path; *from; from++) {
        if (*from == '\\' && from[1] && (!quote || (quote == '"' && strchr("\"\\$`", from[1])))) {
            *to++ = *++from;
        } else if (quote ? *from == quote : *from == '\'' || *from == '"') {
            quote = (char)(quote ? 0 : *from);
        } else {
            *to++ = *from;
        }
    }
    *to = 0;
}

/* File managers copy a file as an address such as file:///my%20photo.jpg. */
static void decode_address(char *path)
{
    static const char scheme[] = "file://";
    if (strncmp(path, scheme, strlen(scheme)) != 0) {
        return;
    }
    char *to = path;
    for (const char *from = path + strlen(scheme); *from; from++) {
        if (*from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
            *to++ = (char)strtol((char[]){from[1], from[2], 0}, NULL, 16);
            from += 2;
        } else {
            *to++ = *from;
        }
    }
    *to = 0;
}

static char *with_home(const char *path)
{
    const char *home = strncmp(path, "~/", 2) == 0 ? getenv("HOME") : NULL;
    char *whole = NULL;
    return asprintf(&whole, "%s%s", home ? home : "", home ? path + 1 : path) < 0 ? NULL : whole;
}

char *typed_path(const char *typed)
{
    size_t size = strlen(typed);
    while (size > 0 && isspace((unsigned char)typed[size - 1])) {
        size--;
    }
    char *trimmed = strndup(typed, size);
    char *path = trimmed ? with_home(trimmed) : NULL;
    if (path && access(path, F_OK) != 0) { /* a name may really have quotes in it */
        unquote(trimmed);
        decode_address(trimmed);
        free(path);
        path = with_home(trimmed);
    }
    free(trimmed);
    return path;
}
