#include "platform/memory.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add_field(const char *line, const char *name, uint64_t *bytes)
{
    const size_t size = strlen(name);
    if (strncmp(line, name, size) == 0) {
        *bytes += strtoull(line + size, NULL, 10) * 1024;
    }
}

junco_status jn_memory_read(junco_memory_usage *usage, junco_error *error)
{
    *usage = (junco_memory_usage){0};
    FILE *file = fopen("/proc/self/status", "re");
    if (!file) {
        return jn_fail(error, JUNCO_ERR_IO,
                       "cannot open /proc/self/status; memory figures need /proc to be mounted");
    }
    char line[128];
    while (fgets(line, sizeof line, file)) {
        add_field(line, "VmRSS:", &usage->rss_bytes);
        add_field(line, "VmHWM:", &usage->peak_rss_bytes);
        add_field(line, "RssAnon:", &usage->anon_bytes);
        add_field(line, "RssShmem:", &usage->anon_bytes);
    }
    (void)fclose(file);
    return JUNCO_OK;
}
