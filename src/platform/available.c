/* How much memory this process could take: what the system has available, within its cgroups. */
#include "platform/memory.h"

#include "base/array.h"
#include "base/sizes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_BYTES = 1024 };

typedef struct hierarchy {
    const char *controller; /* as /proc/self/cgroup names it, with its colons */
    const char *mount;
    const char *limits[2];
    const char *used; /* the line of memory.stat for what cannot be reclaimed */
} hierarchy;

static const hierarchy HIERARCHIES[] = {
    {"::", "/sys/fs/cgroup", {"memory.max", "memory.high"}, "anon "},
    {":memory:", "/sys/fs/cgroup/memory", {"memory.limit_in_bytes"}, "total_rss "},
};

/* The number after `label` on the first line that starts with it, or else `fallback`. */
static uint64_t read_number(const char *folder, const char *name, const char *label,
                            uint64_t fallback)
{
    char line[PATH_BYTES + 64];
    snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *file = fopen(line, "re");
    if (!file) {
        return fallback;
    }
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        found = strncmp(line, label, strlen(label)) == 0;
    }
    (void)fclose(file);
    const char *start = line + strlen(label);
    char *end = NULL;
    const uint64_t number = found ? strtoull(start, &end, 10) : 0;
    return found && end != start ? number : fallback;
}

/* A limit anywhere above the group holds too. A container sees only the top of its path. */
static uint64_t room_in_group(const char *root, const hierarchy *h, const char *group)
{
    char folder[PATH_BYTES];
    snprintf(folder, sizeof folder, "%s%s%.*s", root, h->mount, (int)strcspn(group, "\n"), group);
    uint64_t room = UINT64_MAX;
    const size_t top = strlen(root) + strlen(h->mount);
    for (char *cut = folder + strlen(folder); cut && (size_t)(cut - folder) >= top;
         cut = strrchr(folder, '/')) {
        *cut = 0;
        uint64_t limit = UINT64_MAX;
        for (size_t i = 0; i < 2 && h->limits[i]; i++) {
            limit = jn_smaller(limit, read_number(folder, h->limits[i], "", UINT64_MAX));
        }
        if (limit < UINT64_MAX / 4) { /* the first version writes "none" as nearly 2^63 */
            room = jn_smaller(room, jn_less(limit, read_number(folder, "memory.stat", h->used, 0)));
        }
    }
    return room;
}

uint64_t jn_memory_available(const char *root)
{
    const uint64_t kibibytes = read_number(root, "proc/meminfo", "MemAvailable:", UINT64_MAX);
    uint64_t room = kibibytes < UINT64_MAX / 1024 ? kibibytes * 1024 : UINT64_MAX;
    char line[PATH_BYTES];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    while (file && fgets(line, sizeof line, file)) {
        const char *rest = line + strspn(line, "0123456789");
        for (const hierarchy *h = HIERARCHIES; h < HIERARCHIES + JN_COUNT(HIERARCHIES); h++) {
            if (strncmp(rest, h->controller, strlen(h->controller)) == 0) {
                room = jn_smaller(room, room_in_group(root, h, rest + strlen(h->controller)));
            }
        }
    }
    if (file) {
        (void)fclose(file);
    }
    return room;
}
