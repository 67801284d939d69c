/* Small jobs on strings. */
#include "store/store.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

bool print_to(char *out, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int n = vsnprintf(out, size, format, arguments);
    va_end(arguments);
    return n >= 0 && (size_t)n < size;
}

bool starts_with(const char *string, const char *prefix)
{
    return strncasecmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix)
{
    const size_t size = strlen(string);
    return size >= strlen(suffix) && strcasecmp(string + size - strlen(suffix), suffix) == 0;
}

bool take_number(const char **at, uint64_t *number)
{
    const size_t n_digits = strspn(*at, "0123456789");
    if (n_digits == 0 || n_digits > 18) {
        return false;
    }
    *number = strtoull(*at, NULL, 10);
    *at += n_digits;
    return true;
}

const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void note(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fputc('[', stderr);
    write_text(stderr, line, strlen(line));
    fputs("]\n", stderr);
}
