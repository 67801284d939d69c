/* One file's download. Whenever it is killed, the record describes the version of the file that the
 * partial one is the beginning of. */
#include "store/http.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MAX_FRUITLESS_TRIES = 7, MAX_WAIT_SECONDS = 600, MAX_TOKEN_BYTES = 2048 };

typedef enum verdict {
    GOING,
    ARRIVED,
    AGAIN,    /* after `wait_seconds`, or else after a growing pause */
    FAILED,   /* for the reason in `problem` */
    REPORTED, /* failed, and has said so */
} verdict;

typedef struct download {
    const remote *from;
    const char *title;
    char address[NAME_BYTES], token[MAX_TOKEN_BYTES];
    record known;
    int fd; /* of the partial file; -1 to ask only for the size */
    uint64_t size_bytes;
    bool has_had_answer, is_spliced;
    progress shown;
    verdict outcome; /* this and the rest are of the latest try */
    double wait_seconds;
    char problem[PROBLEM_BYTES];
} download;

/* Ends a try, and yields false. */
#define end_try(d, how, ...)                                                                       \
    ((d)->outcome = (how), print_to((d)->problem, PROBLEM_BYTES, __VA_ARGS__), false)

bool require_room(const char *what, uint64_t bytes)
{
    struct statvfs disk;
    if (statvfs(store_folder(), &disk) != 0 || disk.f_blocks == 0) {
        return true; /* a write will tell */
    }
    const uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    return bytes <= free_bytes ||
           complain("%s needs %s more, but %s has only %s free; make room, or set JUNCO_STORE to a "
                    "folder on another disk",
                    what, size_label(bytes).text, store_folder(), size_label(free_bytes).text);
}

static bool read_token(download *d)
{
    const char *token = variable("HF_TOKEN") ? variable("HF_TOKEN") : "";
    token += strspn(token, " \t\r\n");
    size_t size = 0;
    while (token[size] > ' ' && token[size] <= '~') {
        size++;
    }
    return (!token[size + strspn(token + size, " \t\r\n")] &&
            print_to(d->token, sizeof d->token, "%.*s", (int)size, token)) ||
           complain("HF_TOKEN is too long, or holds a space or a special character; copy it again");
}

static bool start_download(download *d, const remote *r)
{
    *d = (download){.from = r, .title = base_name(r->place), .fd = -1};
    read_record(&d->known, path_of(r, RECORD).text);
    print_to(d->known.name, sizeof d->known.name, "%s", r->name);
    if (!is_remote_name(r->name)) {
        return complain("where %s came from is not recorded; pull it by its first name", r->place);
    }
    if (is_web_address(r->name)) {
        return address_of(r, "", d->address);
    }
    char hub[NAME_BYTES];
    print_to(hub, sizeof hub, "%s",
             variable("HF_ENDPOINT") ? variable("HF_ENDPOINT") : "https://huggingface.co");
    while (ends_with(hub, "/")) {
        hub[strlen(hub) - 1] = 0;
    }
    if (!is_web_address(hub)) {
        return complain("HF_ENDPOINT is \"%.100s\"; give an address that starts with https://",
                        hub);
    }
    return read_token(d) && address_of(r, hub, d->address);
}

static bool cannot_store(download *d)
{
    return end_try(d, FAILED,
                   "writing to %s failed: %s; make room there, and pull again to carry on",
                   store_folder(), strerror(errno));
}

static bool empty_file(download *d)
{
    d->size_bytes = 0;
    d->is_spliced = false;
    return ftruncate(d->fd, 0) == 0 || cannot_store(d);
}

static bool start_again(download *d, const char *why)
{
    d->wait_seconds = 0;
    return (d->fd < 0 || empty_file(d)) && end_try(d, AGAIN, "%s; try again later", why);
}

static bool refuse_status(download *d, const response *r)
{
    const int status = r->status;
    if (status == 416 && d->size_bytes > 0) {
        return start_again(d, "it has become shorter on the server");
    }
    if (status == 408 || status == 429 || status / 100 == 5) {
        d->wait_seconds = seconds_to_wait(r);
        return end_try(d, AGAIN, "the server is busy or failing (HTTP %d); try again later",
                       status);
    }
    if (status != 401 && status != 403) {
        return end_try(d, FAILED, "the server answered with HTTP %d; check the name", status);
    }
    return end_try(d, FAILED, "the server refused it (HTTP %d); check the name%s", status,
                   is_web_address(d->from->name) ? ", and that a signed address has not expired"
                   : *d->token ? ", that HF_TOKEN is valid, and that its owner has accepted the "
                                 "model's terms"
                               : ", and if the model is gated, accept its terms and set HF_TOKEN");
}

/* Whether a range belongs after what has arrived. Not every server heeds If-Range. */
static bool carries_on(const download *d, const response *r, const record *offered)
{
    const record *had = &d->known;
    const bool is_same_version =
        strcmp(had->published.hex, offered->published.hex) == 0 &&
        (*had->published.hex || strcmp(had->validator, offered->validator) == 0) &&
        (had->size_bytes == UNKNOWN_SIZE || had->size_bytes == offered->size_bytes);
    return r->range_start == d->size_bytes && (d->size_bytes == 0 || is_same_version);
}

static bool take_digest(void *user, const response *r)
{
    *(digest *)user = r->status == 200 ? r->linked_sha256 : (digest){0};
    return false;
}

/* Some mirrors of Hugging Face tell the hash only to a HEAD, which is how its own client asks. */
static digest ask_digest(const download *d)
{
    digest told = {0};
    char problem[PROBLEM_BYTES];
    const request q = {.address = d->address,
                       .token = *d->token ? d->token : NULL,
                       .is_head = true,
                       .on_response = take_digest,
                       .user = &told};
    if (!is_web_address(d->from->name) && d->fd >= 0) {
        (void)http_request(&q, problem);
    }
    return told;
}

static record describe_offer(const download *d, const response *r)
{
    record offered = d->known;
    const bool is_strong = *r->etag && !starts_with(r->etag, "W/");
    print_to(offered.validator, sizeof offered.validator, "%s",
             is_strong ? r->etag : r->last_modified);
    offered.published = *r->linked_sha256.hex ? r->linked_sha256 : ask_digest(d);
    offered.found = (digest){0};
    offered.size_bytes = r->status == 206 ? r->range_whole_bytes : r->length_bytes;
    if (offered.size_bytes == UNKNOWN_SIZE) {
        offered.size_bytes = r->linked_bytes;
    }
    return offered;
}

static bool on_response(void *user, const response *r)
{
    download *d = user;
    d->has_had_answer = true;
    if (r->status != 200 && r->status != 206) {
        return refuse_status(d, r);
    }
    const record offered = describe_offer(d, r);
    if (d->fd < 0) {
        d->known = offered;
        return end_try(d, ARRIVED, "only the size was wanted");
    }
    if (*offered.given.hex && *offered.published.hex &&
        strcmp(offered.given.hex, offered.published.hex) != 0) {
        return end_try(d, FAILED,
                       "the server says that its SHA-256 is %s, not %s; check --sha256, or `junco "
                       "rm` what an earlier pull began",
                       offered.published.hex, offered.given.hex);
    }
    if (r->status == 206 && !carries_on(d, r, &offered)) {
        return start_again(d, "it has changed on the server");
    }
    if (r->status == 200 && d->size_bytes > 0) {
        note("the server sends all of %s again: it has changed, or cannot be resumed", d->title);
        if (!empty_file(d)) {
            return false;
        }
    }
    d->known = offered;
    d->is_spliced = d->size_bytes > 0;
    const bool has_size = offered.size_bytes != UNKNOWN_SIZE && offered.size_bytes >= d->size_bytes;
    if ((has_size && !require_room(d->title, offered.size_bytes - d->size_bytes)) ||
        !write_record(&d->known, path_of(d->from, RECORD).text)) {
        d->outcome = REPORTED;
        return false;
    }
    note("pulling %s: %s%s%s", d->title,
         has_size ? size_label(offered.size_bytes).text : "size unknown",
         d->is_spliced ? ", carrying on from " : "",
         d->is_spliced ? size_label(d->size_bytes).text : "");
    d->shown = start_progress("pulling", d->title, d->size_bytes, offered.size_bytes);
    return true;
}

static bool on_data(void *user, const char *data, size_t size)
{
    download *d = user;
    if (d->size_bytes + size > d->known.size_bytes) {
        return empty_file(d) &&
               end_try(d, FAILED, "the server sent more than its %" PRIu64 " bytes; use another",
                       d->known.size_bytes);
    }
    for (size_t done = 0; done < size;) {
        const ssize_t n = write(d->fd, data + done, size - done);
        if (n < 0) {
            return cannot_store(d);
        }
        done += (size_t)n;
        d->size_bytes += (uint64_t)n;
    }
    show_progress(&d->shown, d->size_bytes);
    return true;
}

static void try_once(download *d)
{
    const record *k = &d->known;
    const bool has_hash = *k->published.hex || *k->given.hex;
    const bool can_resume = (has_hash || *k->validator) && d->size_bytes <= k->size_bytes;
    d->outcome = GOING;
    d->wait_seconds = -1;
    if (d->size_bytes > 0 && !can_resume && !empty_file(d)) {
        return;
    }
    if (d->size_bytes > 0 && d->size_bytes == k->size_bytes) {
        d->outcome = ARRIVED;
        return;
    }
    /* A published hash names the version better than the tag of whichever server has the file. */
    const request q = {.address = d->address,
                       .token = *d->token ? d->token : NULL,
                       .start = d->size_bytes,
                       .if_range = *k->published.hex ? "" : k->validator,
                       .on_response = on_response,
                       .on_data = on_data,
                       .user = d};
    const transfer_end end = http_request(&q, d->problem);
    end_progress(&d->shown);
    if (end == TRANSFER_DONE && k->size_bytes != UNKNOWN_SIZE && d->size_bytes < k->size_bytes) {
        (void)end_try(d, AGAIN, "the connection ended early; check it");
    } else if (end != TRANSFER_STOPPED) {
        const bool may_mend =
            end == TRANSFER_BROKEN || (end == TRANSFER_UNREACHED && d->has_had_answer);
        d->outcome = end == TRANSFER_DONE ? ARRIVED : may_mend ? AGAIN : FAILED;
    }
}

/* Only tries that get no further than any before are counted. */
static bool fetch(download *d)
{
    uint64_t most_bytes = d->size_bytes;
    int n_fruitless = 0;
    for (try_once(d); d->outcome == AGAIN; try_once(d)) {
        n_fruitless = d->size_bytes > most_bytes ? 0 : n_fruitless + 1;
        most_bytes = d->size_bytes > most_bytes ? d->size_bytes : most_bytes;
        const double seconds = d->wait_seconds >= 0 ? d->wait_seconds : (1 << n_fruitless) >> 1;
        if (seconds > MAX_WAIT_SECONDS) {
            (void)end_try(d, FAILED, "the server asks for a wait of %.0f minutes; pull again then",
                          seconds / 60);
        }
        if (d->outcome == FAILED || n_fruitless == MAX_FRUITLESS_TRIES) {
            break;
        }
        const char *remedy = strrchr(d->problem, ';');
        note("%s: %.*s; trying again in %.0f s", d->title,
             (int)(remedy ? remedy - d->problem : PROBLEM_BYTES), d->problem, seconds);
        sleep((unsigned)seconds);
    }
    const char *host = strchr(d->address, '/') + 2;
    return d->outcome == ARRIVED ||
           (d->outcome != REPORTED &&
            complain("cannot download %s from %.*s: %s", d->title,
                     (int)(d->address + origin_size(d->address) - host), host, d->problem));
}

bool ask_bytes_left(const remote *r, uint64_t *bytes)
{
    download d;
    if (!start_download(&d, r) || !fetch(&d)) {
        return false;
    }
    const uint64_t whole = d.known.size_bytes == UNKNOWN_SIZE ? 0 : d.known.size_bytes;
    const uint64_t begun = size_of_file(path_of(r, PARTIAL).text);
    *bytes = begun == UNKNOWN_SIZE ? whole : begun < whole ? whole - begun : 0;
    return true;
}

/* Whether what has arrived is the file, or else why not, in `problem`. */
static bool is_right(download *d, const char *path)
{
    const record *k = &d->known;
    if (!is_sound(path, !has_model_suffix(d->title), d->problem)) {
        return false;
    }
    const digest *expected[] = {&k->given, &k->published};
    for (size_t i = 0; i < 2; i++) {
        if (*expected[i]->hex && strcmp(expected[i]->hex, k->found.hex) != 0) {
            return end_try(d, FAILED, "has the SHA-256 %s, not %s; %s", k->found.hex,
                           expected[i]->hex,
                           i == 0 ? "check --sha256, and pull again" : "pull it again");
        }
    }
    return true;
}

static bool fetch_and_check(download *d, const char *path)
{
    while (fetch(d) && hash_file(path, d->title, &d->known.found)) {
        if (is_right(d, path)) {
            return true;
        }
        const bool was_spliced = d->is_spliced;
        if (!empty_file(d) || !was_spliced) {
            return complain("the download of %s was deleted, since it %s", d->title, d->problem);
        }
        note("%s is wrong after being resumed, so it starts again", d->title);
    }
    return false;
}

bool download_file(const remote *r, const digest *given)
{
    download d;
    if (!start_download(&d, r)) {
        return false;
    }
    d.known.given = *given->hex ? *given : d.known.given;
    const path_buffer partial = path_of(r, PARTIAL);
    const path_buffer record_path = path_of(r, RECORD);
    d.fd = open(partial.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (d.fd < 0) {
        return complain("cannot write %s: %s; check the storage", partial.text, strerror(errno));
    }
    d.size_bytes = size_of_file(partial.text);
    d.is_spliced = d.size_bytes > 0;
    bool ok = fetch_and_check(&d, partial.text);
    if (ok && fsync(d.fd) != 0) { /* what was read back may never have reached the disk */
        ok = complain("cannot write %s: %s; make room, and pull again", partial.text,
                      strerror(errno));
        (void)empty_file(&d);
    }
    close(d.fd);
    if (!ok && d.size_bytes == 0) {
        unlink(partial.text);
        unlink(record_path.text);
    }
    d.known.size_bytes = d.size_bytes;
    ok = ok && write_record(&d.known, record_path.text) &&
         move_file(partial.text, path_of(r, WHOLE).text);
    if (ok && !*d.known.given.hex && !*d.known.published.hex) {
        note("there was no SHA-256 to compare %s with; it has %s", d.title, d.known.found.hex);
    }
    return ok;
}
