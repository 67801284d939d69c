#include "platform/sysfs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool jn_sysfs_line(const char *folder, const char *name, char line[JN_SYSFS_LINE_BYTES])
{
    char path[512];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    const bool found = file && fgets(line, JN_SYSFS_LINE_BYTES, file);
    if (file) {
        (void)fclose(file);
    }
    char *end = found ? strchr(line, '\n') : line;
    if (end) {
        *end = 0;
    }
    return found;
}

bool jn_sysfs_numbers(const char *folder, const char *name, unsigned long long numbers[2])
{
    char line[JN_SYSFS_LINE_BYTES];
    const bool found = jn_sysfs_line(folder, name, line);
    char *rest = line;
    numbers[0] = strtoull(rest, &rest, 0);
    numbers[1] = strtoull(rest, NULL, 0);
    return found;
}
