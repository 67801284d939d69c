/* Sizes and durations, as people write and read them. */
#include "cli.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char PREFIXES[] = "KMG";

/* The digits, with any decimal point, that start `word`, or else 0. `*unit` is what follows. */
static double leading_number(const char *word, const char **unit)
{
    char *end = NULL;
    const double number = strtod(word, &end);
    *unit = word + strspn(word, "0123456789.");
    return end == *unit ? number : 0;
}

bool parse_size(const char *name, const char *word, uint64_t *bytes)
{
    if (strcasecmp(word, "unlimited") == 0) {
        *bytes = JUNCO_MEMORY_UNLIMITED;
        return true;
    }
    const char *unit = NULL;
    double number = leading_number(word, &unit);
    const char *prefix = *unit ? strchr(PREFIXES, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        number *= (double)(1024U << 10 * (prefix - PREFIXES));
        unit += strcasecmp(unit + 1, "iB") == 0 ? 2 : 1;
    }
    if ((*unit && strcasecmp(unit, "B") != 0) || (!prefix && strchr(word, '.')) || number < 1 ||
        number > 0x1p62) {
        return complain("%s takes a size such as 2.5G, 800M or a number of bytes, or `unlimited`, "
                        "not \"%s\"",
                        name, word);
    }
    *bytes = (uint64_t)number;
    return true;
}

bool parse_duration(const char *name, const char *word, double *seconds)
{
    const char *unit = NULL;
    *seconds = leading_number(word, &unit);
    *seconds *= strcasecmp(unit, "h") == 0   ? 3600
                : strcasecmp(unit, "m") == 0 ? 60
                                             : strcasecmp(unit, "s") == 0;
    return (*seconds > 0 && *seconds <= 24 * 3600) ||
           complain("%s takes a time such as 90s, 15m or 1h, up to 24h, not \"%s\"", name, word);
}

label size_label(uint64_t bytes)
{
    label out = {"unlimited"};
    if (bytes != JUNCO_MEMORY_UNLIMITED) {
        const int power = bytes >= 1 << 30 ? 2 : bytes >= 1 << 20;
        snprintf(out.text, sizeof out.text, "%.*f %ciB", power,
                 (double)bytes / (1024U << 10 * power), PREFIXES[power]);
    }
    return out;
}
