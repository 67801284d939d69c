/* Text, taken as the name of a published file, as a record, and as the head of a response. */
#include "fuzz/target.h"

#include "store/http.h"

#include <stdlib.h>
#include <string.h>

static void require(bool is_true)
{
    if (!is_true) {
        abort();
    }
}

static void require_printable(const char *string)
{
    for (; *string; string++) {
        require(*string >= ' ' && *string <= '~');
    }
}

/* A name stays within the store, and means the same when it is read back from a record. */
static void try_name(const char *word)
{
    remote first;
    remote again;
    char address[NAME_BYTES];
    if (parse_remote(&first, word)) {
        return;
    }
    require_printable(first.name);
    require_printable(first.place);
    require(starts_with(first.place, "hf/") || starts_with(first.place, "url/"));
    require(!strstr(first.place, "/.") && !strstr(first.place, "//") && *base_name(first.place));
    require(!parse_remote(&again, first.name) && strcmp(again.place, first.place) == 0);
    require(address_of(&first, "https://hub", address) && is_web_address(address));
    const size_t n_parts = count_parts(first.name, strcspn(first.name, "?"));
    require(n_parts == count_parts(first.place, strlen(first.place)));
    if (n_parts > 1) {
        choose_part(first.name, strcspn(first.name, "?"), n_parts - 1);
        choose_part(first.place, strlen(first.place), n_parts - 1);
        require(!parse_remote(&again, first.name) && strcmp(again.place, first.place) == 0);
    }
}

static void try_head(const char *lines, size_t size)
{
    response r = {0};
    for (size_t start = 0, i = 0; i <= size; i++) {
        if (i == size || lines[i] == '\n') {
            parse_header(&r, lines + start, i - start);
            start = i + 1;
        }
    }
    require_printable(r.etag);
    require_printable(r.last_modified);
    require_printable(published_digest(&r).hex);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *string = strndup((const char *)data, size);
    record known;
    if (!string) {
        return 0;
    }
    try_name(string);
    if (parse_record(&known, string)) {
        require_printable(known.validator);
    }
    try_head((const char *)data, size);
    free(string);
    return 0;
}
