/* The store's folders and files. Whatever is not a whole file starts with a dot, which no published
 * name may. */
#include "store/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char FORMAT[] = "junco-store 1\n";
static const char *const SUFFIXES[] = {[PARTIAL] = ".part", [RECORD] = ".record", [LOCK] = ".lock"};

static char root[PATH_BYTES - 2 * PLACE_BYTES];

static bool find_root(void)
{
    static const char *const homes[][2] = {{"JUNCO_STORE", ""},
                                           {"XDG_DATA_HOME", "/junco/models"},
                                           {"HOME", "/.local/share/junco/models"}};
    for (size_t i = 0; i < sizeof homes / sizeof *homes; i++) {
        const char *home = variable(homes[i][0]);
        if (home) {
            int size = (int)strlen(home);
            while (size > 1 && home[size - 1] == '/') {
                size--;
            }
            return print_to(root, sizeof root, "%.*s%s", size, home, homes[i][1]);
        }
    }
    return false;
}

static path_buffer within_store(const char *place)
{
    path_buffer out;
    print_to(out.text, sizeof out.text, "%s/%s", root, place);
    return out;
}

const char *store_folder(void)
{
    return root;
}

bool has_store(void)
{
    return find_root() && access(within_store("format").text, F_OK) == 0;
}

static bool cannot_write(const char *path)
{
    return complain("cannot write %s: %s; check the storage, or set JUNCO_STORE to another folder",
                    path, strerror(errno));
}

/* Whatever is then made at `path` finds out whether this worked. */
static void make_folders_for(path_buffer path)
{
    for (char *slash = strchr(path.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path.text, 0777);
        *slash = '/';
    }
}

bool open_store(bool will_write)
{
    if (!find_root()) {
        return complain("the model store has no folder; set JUNCO_STORE to one");
    }
    const path_buffer path = within_store("format");
    FILE *file = fopen(path.text, "re");
    if (!file && errno != ENOENT) {
        return complain("cannot read %s: %s; set JUNCO_STORE to a folder that you may use",
                        path.text, strerror(errno));
    }
    if (!file) {
        if (will_write) {
            make_folders_for(path);
        }
        return !will_write || replace_file(path.text, FORMAT);
    }
    char found[32] = "";
    found[fread(found, 1, sizeof found - 1, file)] = 0;
    (void)fclose(file);
    return strcmp(found, FORMAT) == 0 ||
           complain("the store %s has the format \"%.*s\", and this junco knows only 1; upgrade "
                    "junco, or set JUNCO_STORE to another folder",
                    root, (int)strcspn(found, "\n"), found);
}

path_buffer path_of(const remote *r, role which)
{
    if (which == WHOLE) {
        return within_store(r->place);
    }
    const char *file = base_name(r->place);
    path_buffer out;
    print_to(out.text, sizeof out.text, "%s/%.*s.%s%s", root, (int)(file - r->place), r->place,
             file, SUFFIXES[which]);
    return out;
}

uint64_t size_of_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size
                                                               : UNKNOWN_SIZE;
}

bool move_file(const char *from, const char *to)
{
    if (rename(from, to) != 0) {
        return cannot_write(to);
    }
    path_buffer folder;
    print_to(folder.text, sizeof folder.text, "%.*s", (int)(base_name(to) - to), to);
    const int fd = open(folder.text, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd); /* not every file system can */
        close(fd);
    }
    return true;
}

bool replace_file(const char *path, const char *content)
{
    path_buffer next;
    print_to(next.text, sizeof next.text, "%.*s.new-%d", (int)(base_name(path) - path), path,
             (int)getpid());
    FILE *file = fopen(next.text, "we");
    if (!file) {
        return cannot_write(path);
    }
    const bool is_written =
        (fputs(content, file) >= 0 && fflush(file) == 0 && fsync(fileno(file)) == 0) ||
        cannot_write(path);
    (void)fclose(file);
    const bool ok = is_written && move_file(next.text, path);
    unlink(next.text);
    return ok;
}

static bool take_lock(int fd, const remote *r, bool waits)
{
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        return true;
    }
    if (errno == EWOULDBLOCK && !waits) {
        return complain("another junco is pulling %s; stop it, or let it finish",
                        base_name(r->place));
    }
    if (errno == EWOULDBLOCK) {
        note("waiting for another junco, which is pulling %s", base_name(r->place));
    }
    return flock(fd, LOCK_EX) == 0 || cannot_write(path_of(r, LOCK).text);
}

/* The holder deletes the lock's file and its empty folders, so one that was waited for may no
 * longer be the one that has the name, and a folder that was just made may be gone. */
int lock_file(const remote *r, bool waits)
{
    const path_buffer path = path_of(r, LOCK);
    for (int n_misses = 0;;) {
        make_folders_for(path);
        const int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (fd < 0 && errno == ENOENT && ++n_misses < 10) {
            continue;
        }
        if (fd < 0) {
            (void)cannot_write(path.text);
            return -1;
        }
        struct stat held;
        struct stat named;
        const bool is_taken = take_lock(fd, r, waits);
        if (is_taken && fstat(fd, &held) == 0 && stat(path.text, &named) == 0 &&
            held.st_ino == named.st_ino) {
            return fd;
        }
        close(fd);
        if (!is_taken) {
            return -1;
        }
    }
}

void unlock_file(const remote *r, int lock)
{
    path_buffer path = path_of(r, LOCK);
    unlink(path.text);
    close(lock);
    for (char *slash = strrchr(path.text, '/'); slash > path.text + strlen(root);
         slash = strrchr(path.text, '/')) {
        *slash = 0;
        if (rmdir(path.text) != 0) {
            return;
        }
    }
}

bool is_locked(const remote *r)
{
    const int fd = open(path_of(r, LOCK).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    const bool is_held = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return is_held;
}

typedef struct findings {
    remote *files;
    size_t count;
} findings;

/* Adds the file that `entry` is, or is the beginning of. */
static bool add_finding(findings *all, const char *folder, const char *entry)
{
    const bool is_partial = entry[0] == '.';
    const int size = (int)strlen(entry) - (is_partial ? (int)strlen(SUFFIXES[PARTIAL]) + 1 : 0);
    remote r;
    if ((is_partial && (!ends_with(entry, SUFFIXES[PARTIAL]) || size <= 0)) ||
        !print_to(r.place, sizeof r.place, "%s/%.*s", folder, size, entry + is_partial)) {
        return true;
    }
    record known;
    remote parsed;
    read_record(&known, path_of(&r, RECORD).text);
    const bool is_known = !parse_remote(&parsed, known.name) && strcmp(parsed.place, r.place) == 0;
    print_to(r.name, sizeof r.name, "%s", is_known ? parsed.name : r.place);
    remote *more = realloc(all->files, (all->count + 1) * sizeof *more);
    if (!more) {
        return complain("out of memory for the list of models");
    }
    all->files = more;
    more[all->count++] = r;
    return true;
}

static bool walk(findings *all, const char *folder)
{
    const path_buffer path = within_store(folder);
    DIR *entries = opendir(path.text);
    if (!entries) {
        return errno == ENOENT || complain("cannot list %s: %s", path.text, strerror(errno));
    }
    bool ok = true;
    for (const struct dirent *e = readdir(entries); ok && e; e = readdir(entries)) {
        char place[PLACE_BYTES];
        struct stat status;
        if (!print_to(place, sizeof place, "%s/%s", folder, e->d_name) ||
            lstat(within_store(place).text, &status) != 0) {
            continue;
        }
        ok = S_ISDIR(status.st_mode) ? e->d_name[0] == '.' || walk(all, place)
                                     : add_finding(all, folder, e->d_name);
    }
    closedir(entries);
    return ok;
}

static int by_place(const void *a, const void *b)
{
    return strcmp(((const remote *)a)->place, ((const remote *)b)->place);
}

bool list_store(remote **out, size_t *n_found)
{
    findings all = {0};
    const bool ok = walk(&all, "hf") && walk(&all, "url");
    if (all.files) {
        qsort(all.files, all.count, sizeof *all.files, by_place);
    }
    *out = all.files;
    *n_found = all.count;
    return ok;
}
