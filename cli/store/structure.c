/* Whether a file is the model that it is meant to be. The library says what else it is. */
#include "store/store.h"

#include <inttypes.h>
#include <string.h>

enum { HEAD_BYTES = 1024 };

static void read_head(const char *path, char head[HEAD_BYTES])
{
    FILE *file = fopen(path, "re");
    head[file ? fread(head, 1, HEAD_BYTES - 1, file) : 0] = 0;
    if (file) {
        (void)fclose(file);
    }
}

const char *suffix_by_content(const char *path)
{
    char head[HEAD_BYTES];
    read_head(path, head);
    return starts_with(head, "GGUF") ? ".gguf" : starts_with(head, "LITERTLM") ? ".litertlm" : NULL;
}

/* What servers send in place of a file. */
static bool is_stand_in(const char *path)
{
    char head[HEAD_BYTES];
    read_head(path, head);
    const char *visible = head + strspn(head, "\xEF\xBB\xBF \t\r\n");
    return !size_of_file(path) || starts_with(head, "version https://git-lfs") ||
           starts_with(visible, "<!") || starts_with(visible, "<html") ||
           starts_with(visible, "<?xml");
}

/* The library's sentences start with the file's quoted path, which here is a temporary one. */
static const char *without_subject(const char *message, const char *path)
{
    const char *quote = message[0] == '\'' ? strstr(message, "' ") : NULL;
    const bool has_path = quote && strncmp(message + 1, path, strlen(path)) == 0;
    return has_path ? message + strlen(path) + strlen("'' ") : quote ? quote + 2 : NULL;
}

bool is_sound(const char *path, bool may_be_other, char problem[PROBLEM_BYTES])
{
    if (may_be_other && !suffix_by_content(path) && !is_stand_in(path)) {
        return true;
    }
    junco_error error;
    uint64_t whole_bytes = 0;
    const uint64_t size = size_of_file(path);
    const junco_status status = junco_file_whole_size(path, &whole_bytes, &error);
    if (status == JUNCO_OK && size < whole_bytes) {
        print_to(problem, PROBLEM_BYTES,
                 "is cut off at %" PRIu64 " bytes of at least %" PRIu64 "; get a whole copy", size,
                 whole_bytes);
        return false;
    }
    if (status == JUNCO_OK || (status == JUNCO_ERR_UNSUPPORTED && suffix_by_content(path))) {
        return true; /* a newer junco may run it */
    }
    const char *rest = without_subject(error.message, path);
    print_to(problem, PROBLEM_BYTES, "%s%s",
             rest ? "" : "is no good: ", rest ? rest : error.message);
    return false;
}
