/* The names of published files, and where each belongs in the store. Nothing is ever unescaped, and
 * nothing that a server says is used, so no name can gain a slash or a dot on the way. */
#include "store/store.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_SEGMENT_BYTES = 200, MAX_DEPTH = 16 };

static const char HUB_PAGES[] = "https://huggingface.co/";
static const char TOO_LONG[] = "it is too long";
static const char SPLIT_FORM[] = "-#####-of-00###.gguf";

bool is_web_address(const char *word)
{
    return starts_with(word, "http://") || starts_with(word, "https://");
}

bool is_remote_name(const char *word)
{
    return starts_with(word, "hf:") || is_web_address(word);
}

size_t origin_size(const char *address)
{
    const size_t scheme_size = strcspn(address, "/") + 2;
    return scheme_size + strcspn(address + scheme_size, "/?#");
}

bool has_model_suffix(const char *name)
{
    return ends_with(name, ".gguf") || ends_with(name, ".litertlm");
}

/* Writes as %XX each byte that is not a letter, a digit or in `kept`. */
static bool escape(char out[NAME_BYTES], const char *from, size_t size, const char *kept)
{
    size_t n = 0;
    for (size_t i = 0; i < size; i++) {
        const unsigned char c = (unsigned char)from[i];
        if (n + 4 > NAME_BYTES) {
            return false;
        }
        if ((c < 0x80 && isalnum(c)) || strchr(kept, c)) {
            out[n++] = (char)c;
        } else {
            n += (size_t)snprintf(out + n, 4, "%%%02X", c);
        }
    }
    out[n] = 0;
    return n + 4 <= NAME_BYTES; /* so that the result would pass too */
}

static const char *check_place(const char *place)
{
    size_t depth = 0;
    for (const char *at = place;; at++) {
        const size_t size = strcspn(at, "/");
        if (size == 0 || *at == '.') {
            return "a part of it is empty or starts with a dot";
        }
        if (size > MAX_SEGMENT_BYTES || ++depth > MAX_DEPTH) {
            return TOO_LONG;
        }
        at += size;
        if (!*at) {
            return NULL;
        }
    }
}

/* Ends the string at `*at` at the next `separator`, and moves past that. NULL if there is none. */
static char *cut(char **at, char separator)
{
    char *piece = *at;
    char *end = strchr(piece, separator);
    if (!end) {
        return NULL;
    }
    *end = 0;
    *at = end + 1;
    return piece;
}

static const char *set_hub_file(remote *out, const char *owner, const char *repository,
                                const char *revision, const char *file)
{
    const bool is_main = strcmp(revision, "main") == 0;
    if (!print_to(out->name, sizeof out->name, "hf:%s/%s%s%s/%s", owner, repository,
                  is_main ? "" : "@", is_main ? "" : revision, file) ||
        !print_to(out->place, sizeof out->place, "hf/%s/%s/%s/%s", owner, repository, revision,
                  file)) {
        return TOO_LONG;
    }
    return check_place(out->place);
}

static bool escape_hub_path(char out[NAME_BYTES], const char *from, size_t size)
{
    return escape(out, from, size, "-._~/%+=,@");
}

static const char *parse_hub_name(remote *out, const char *word)
{
    char copy[NAME_BYTES];
    if (!escape_hub_path(copy, word, strlen(word))) {
        return TOO_LONG;
    }
    char *file = copy;
    const char *owner = cut(&file, '/');
    char *rest = cut(&file, '/');
    if (!rest) {
        return "it names no file";
    }
    const char *repository = cut(&rest, '@');
    return set_hub_file(out, owner, repository ? repository : rest, repository ? rest : "main",
                        file);
}

/* Whether a path on Hugging Face is that of a file or of its page, and then any `problem`. */
static bool parse_hub_link(remote *out, const char *path, const char **problem)
{
    char copy[NAME_BYTES];
    char *file = copy;
    if (!escape_hub_path(copy, path, strcspn(path, "?#"))) {
        return false;
    }
    const char *owner = cut(&file, '/');
    const char *repository = cut(&file, '/');
    const char *view = cut(&file, '/');
    const char *revision = cut(&file, '/');
    if (!revision || strchr(repository, '@') ||
        (strcmp(view, "resolve") != 0 && strcmp(view, "blob") != 0)) {
        return false;
    }
    *problem = set_hub_file(out, owner, repository, revision, file);
    return true;
}

/* FNV-1a. */
static uint64_t mix(uint64_t hash, const char *from, const char *to)
{
    for (; from < to; from++) {
        hash = (hash ^ (unsigned char)*from) * 0x100000001B3U;
    }
    return hash;
}

/* Addresses that differ only in the file's name share a folder, as parts and an mmproj must. */
static const char *parse_address(remote *out, const char *word)
{
    if (!escape(out->name, word, strcspn(word, "#"), "-._~:/?[]@!$&'()*+,;=%")) {
        return TOO_LONG;
    }
    const char *host = strchr(out->name, '/') + 2;
    const char *path = out->name + origin_size(out->name);
    const char *query = path + strcspn(path, "?");
    const char *file = query;
    while (file > path && file[-1] != '/') {
        file--;
    }
    if (memchr(host, '@', (size_t)(path - host))) {
        return "it holds a user's name or password, which the store would keep";
    }
    if (host == path || file == query) {
        return "it names no file";
    }
    const uint64_t hash =
        mix(mix(0xCBF29CE484222325U, out->name, file), query, query + strlen(query));
    if (!print_to(out->place, sizeof out->place, "url/%016" PRIx64 "/%.*s", hash,
                  (int)(query - file), file)) {
        return TOO_LONG;
    }
    return check_place(out->place);
}

const char *parse_remote(remote *out, const char *word)
{
    const char *problem = NULL;
    if (starts_with(word, "hf:")) {
        return parse_hub_name(out, word + strlen(starts_with(word, "hf://") ? "hf://" : "hf:"));
    }
    if (starts_with(word, HUB_PAGES) && parse_hub_link(out, word + strlen(HUB_PAGES), &problem)) {
        return problem;
    }
    return is_web_address(word) ? parse_address(out, word) : "it has no scheme that junco knows";
}

bool address_of(const remote *r, const char *hub, char out[NAME_BYTES])
{
    if (is_web_address(r->name)) {
        return print_to(out, NAME_BYTES, "%s", r->name);
    }
    const char *owner = r->place + strlen("hf/");
    const char *revision = strchr(strchr(owner, '/') + 1, '/');
    return print_to(out, NAME_BYTES, "%s/%.*s/resolve%s", hub, (int)(revision - owner), owner,
                    revision) ||
           complain("HF_ENDPOINT is too long; correct it");
}

size_t count_parts(const char *path, size_t size)
{
    if (size < strlen(SPLIT_FORM)) {
        return 1;
    }
    const char *tail = path + size - strlen(SPLIT_FORM);
    for (size_t i = 0; SPLIT_FORM[i]; i++) {
        if (SPLIT_FORM[i] == '#' ? !isdigit((unsigned char)tail[i]) : tail[i] != SPLIT_FORM[i]) {
            return 1;
        }
    }
    uint64_t number = 0;
    uint64_t count = 0;
    (void)take_number(&(const char *){tail + strlen("-")}, &number);
    (void)take_number(&(const char *){tail + strlen("-#####-of-")}, &count);
    return number >= 1 && number <= count ? (size_t)count : 1;
}

void choose_part(char *path, size_t size, size_t index)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%05zu", index + 1);
    memcpy(path + size - strlen(SPLIT_FORM) + 1, digits, 5);
}
