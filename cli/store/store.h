/* The model store, whose layout docs/store.md fixes. As in cli.h, a function that returns bool has
 * reported its own failure, unless it is a question or a parser. */
#ifndef CLI_STORE_STORE_H
#define CLI_STORE_STORE_H

#include "cli.h"

enum { NAME_BYTES = 4096, PLACE_BYTES = 1024, PATH_BYTES = 4096, PROBLEM_BYTES = 768 };

#define UNKNOWN_SIZE UINT64_MAX

/* ---- words.c ---- */

/* As snprintf(), but says whether it all fitted. */
bool print_to(char *out, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Both ignore case. */
bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);

/* Reads the digits at `*at`, and moves past them. False if there are none, or over 18. */
bool take_number(const char **at, uint64_t *number);

/* NULL if the variable is unset or empty. */
const char *variable(const char *name);

/* A line on stderr that is not a failure. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- sha256.c ---- */

/* In lower-case hexadecimal, or empty if it is not known. */
typedef struct digest {
    char hex[65];
} digest;

bool parse_digest(digest *out, const char *hex, size_t size);

/* NULL, or why this junco cannot hash. */
const char *load_libcrypto(void);

/* `title` is for the progress. */
bool hash_file(const char *path, const char *title, digest *out);

/* ---- library.c ---- */

typedef struct symbol {
    const char *name;
    void *address_out; /* of a pointer to a function */
} symbol;

/* Opens a library for the rest of the process. False, quietly, if it or a symbol is missing. */
bool bind_library(const char *file, const symbol *symbols, size_t n_symbols);

/* ---- names.c ---- */

/* A published file. Both strings are printable ASCII. */
typedef struct remote {
    char name[NAME_BYTES];   /* hf:OWNER/REPO[@REVISION]/FILE, or a URL */
    char place[PLACE_BYTES]; /* within the store; no part of it is empty or starts with a dot */
} remote;

bool is_web_address(const char *word);
bool is_remote_name(const char *word);

/* NULL, or what is wrong with the name. */
const char *parse_remote(remote *out, const char *word);

/* `hub` is the address of Hugging Face, with no slash at its end. */
bool address_of(const remote *r, const char *hub, char out[NAME_BYTES]);

/* The size of "https://host:port" at the start of a web address. */
size_t origin_size(const char *address);

bool has_model_suffix(const char *name);

/* The number of files of the split model that the first `size` bytes of `path` name, or else 1. */
size_t count_parts(const char *path, size_t size);

/* Makes such a path that of another part, counting from 0. */
void choose_part(char *path, size_t size, size_t index);

/* ---- aliases.c ---- */

typedef struct alias {
    const char *name, *title, *gigabytes, *remark, *repository, *model, *mmproj;
} alias;

const alias *alias_at(size_t index); /* NULL past the last */
const alias *find_alias(const char *name);
const alias *alias_of(const remote *model_file);

/* False if it has no such file. */
bool alias_file(const alias *a, bool is_mmproj, remote *out);

/* ---- record.c ---- */

/* What is known of a file, or of the version of it that is being downloaded. */
typedef struct record {
    char name[NAME_BYTES];
    uint64_t size_bytes;
    char validator[256];     /* a strong ETag or a Last-Modified date */
    digest given, published; /* by the user, and by the server */
    digest found;            /* once it is whole */
} record;

bool parse_record(record *out, const char *lines);

/* One that is missing or damaged is read as empty. */
void read_record(record *out, const char *path);
bool write_record(const record *r, const char *path);

/* ---- layout.c ---- */

typedef struct path_buffer {
    char text[PATH_BYTES];
} path_buffer;

typedef enum role { WHOLE, PARTIAL, RECORD, LOCK } role;

/* Whether there is a store at all. */
bool has_store(void);

/* Finds the store, and checks its format. It must precede the calls below. */
bool open_store(bool will_write);
const char *store_folder(void);
path_buffer path_of(const remote *r, role which);

uint64_t size_of_file(const char *path); /* UNKNOWN_SIZE if it is missing */

/* Replaces a small file, whole or not at all. */
bool replace_file(const char *path, const char *content);

/* Renames a file of the store, so that a loss of power does not undo it. */
bool move_file(const char *from, const char *to);

/* Takes a file's name for this process alone, until unlock_file() or its end. -1 is a failure. */
int lock_file(const remote *r, bool waits);

/* Also removes the folders that this leaves empty. */
void unlock_file(const remote *r, int lock);
bool is_locked(const remote *r);

/* Every file that is whole or begun, by place, for the caller to free after a failure too. One
 * whose record is lost has its place as its name. */
bool list_store(remote **out, size_t *n_found);

/* ---- model.c ---- */

/* From best to worst. */
typedef enum file_state { READY, MISSING, UNFINISHED, DOWNLOADING, DAMAGED } file_state;

typedef struct stored_file {
    remote from;
    file_state state;
    uint64_t size_bytes, whole_bytes;
    digest sha256;
    bool was_compared; /* with a hash from the user or the server */
    char problem[PROBLEM_BYTES];
} stored_file;

/* The files that go by one name: a model's parts, and then any mmproj. */
typedef struct stored_model {
    const alias *known_as; /* or NULL */
    stored_file *files;
    size_t n_parts, n_files;
    size_t named_part; /* the one that the user gave */
} stored_model;

/* Whether find_model() would take a word that is not the name of a local file. */
bool is_store_name(const char *word);

/* Takes an alias, a remote name, or the name or path of a stored file, and opens the store. Free
 * `out` after a failure too. */
bool find_model(stored_model *out, const char *word);
void free_model(stored_model *m);

/* Brings all but `from` up to date, without reading the file. */
void look_at(stored_file *f);

const char *model_name(const stored_model *m);
file_state model_state(const stored_model *m);

/* Fails, with the remedy, unless its parts are ready. */
bool require_ready(const stored_model *m);
bool complain_of_damage(const stored_file *f); /* which is always false */

/* Goes on after a visit fails. */
bool for_each_model(bool (*visit)(stored_model *m, void *user), void *user);

/* ---- show.c ---- */

/* A command's result, as JSON or a table. Set `json` and zero the rest. */
typedef struct listing {
    bool json;
    size_t n_shown;
} listing;

void show_model(listing *l, const stored_model *m);
void end_listing(const listing *l, bool has_succeeded);

/* ---- structure.c ---- */

/* Whether a file is a whole model, or else what it is, in `problem`. With `may_be_other`, one that
 * is neither a model nor a known stand-in for one passes too. */
bool is_sound(const char *path, bool may_be_other, char problem[PROBLEM_BYTES]);

/* ".gguf" or ".litertlm" by a file's first bytes, or else NULL. */
const char *suffix_by_content(const char *path);

/* ---- progress.c ---- */

typedef struct progress {
    const char *verb, *title;
    uint64_t whole_bytes, shown_bytes;
    double shown_at, bytes_per_s;
    bool is_shown;
} progress;

progress start_progress(const char *verb, const char *title, uint64_t bytes, uint64_t whole_bytes);
void show_progress(progress *p, uint64_t bytes);
void end_progress(progress *p);

/* ---- pull.c and download.c ---- */

/* Downloads whichever of a model's files are not there. `sha256` may be NULL. */
bool pull_model(stored_model *m, const char *sha256);

/* Asks the server how many bytes are still to come; 0 if it does not say. */
bool ask_bytes_left(const remote *r, uint64_t *bytes);

/* Downloads a file whose lock the caller holds, checks it, and gives it its name. */
bool download_file(const remote *r, const digest *given);

bool require_room(const char *what, uint64_t bytes);

#endif
