/* A file's record: lines of a key, a space and a value. Unknown keys are passed over. */
#include "store/store.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_RECORD_BYTES = 2 * NAME_BYTES };

static bool set_field(record *r, const char *key, const char *value)
{
    if (strcmp(key, "name") == 0) {
        return print_to(r->name, sizeof r->name, "%s", value);
    }
    if (strcmp(key, "validator") == 0) {
        return print_to(r->validator, sizeof r->validator, "%s", value);
    }
    if (strcmp(key, "size") == 0) {
        return take_number(&value, &r->size_bytes) && !*value;
    }
    digest *hash = strcmp(key, "given-sha256") == 0       ? &r->given
                   : strcmp(key, "published-sha256") == 0 ? &r->published
                   : strcmp(key, "sha256") == 0           ? &r->found
                                                          : NULL;
    return !hash || parse_digest(hash, value, strlen(value));
}

bool parse_record(record *out, const char *lines)
{
    *out = (record){.size_bytes = UNKNOWN_SIZE};
    char line[MAX_RECORD_BYTES];
    for (const char *at = lines; *at;) {
        size_t size = 0;
        while (at[size] >= ' ' && at[size] <= '~') {
            size++;
        }
        if (at[size] != '\n' || !print_to(line, sizeof line, "%.*s", (int)size, at)) {
            return false;
        }
        char *space = strchr(line, ' ');
        if (!space) {
            return false;
        }
        *space = 0;
        if (!set_field(out, line, space + 1)) {
            return false;
        }
        at += size + 1;
    }
    return *out->name != 0;
}

void read_record(record *out, const char *path)
{
    char lines[MAX_RECORD_BYTES] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        lines[fread(lines, 1, sizeof lines - 1, file)] = 0;
        (void)fclose(file);
    }
    if (!parse_record(out, lines)) {
        *out = (record){.size_bytes = UNKNOWN_SIZE};
    }
}

bool write_record(const record *r, const char *path)
{
    char size[24] = "";
    if (r->size_bytes != UNKNOWN_SIZE) {
        snprintf(size, sizeof size, "%" PRIu64, r->size_bytes);
    }
    const char *const fields[][2] = {
        {"name", r->name},
        {"size", size},
        {"validator", r->validator},
        {"given-sha256", r->given.hex},
        {"published-sha256", r->published.hex},
        {"sha256", r->found.hex},
    };
    char lines[MAX_RECORD_BYTES] = "";
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        const size_t n = strlen(lines);
        if (*fields[i][1]) {
            print_to(lines + n, sizeof lines - n, "%s %s\n", fields[i][0], fields[i][1]);
        }
    }
    return replace_file(path, lines);
}
