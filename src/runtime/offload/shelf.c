#include "runtime/offload/shelf.h"

#include "base/digest.h"
#include "base/error.h"
#include "platform/note.h"
#include "platform/thread.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { READ_BYTES = 256 << 10, ABANDONED_SECONDS = 3600 };

static const char LABEL[] = "junco.label";

typedef struct label {
    jn_ranges ranges;
    uint64_t sum; /* of those, and of every other file's name and bytes */
} label;

junco_status jn_entry_locate(jn_entry *entry, const jn_device_options *options, jn_device_id id,
                             const jn_npu *npu, const jn_graph *graph, junco_error *error)
{
    uint64_t key[4] = {options->allows_fp16};
    char name[64];
    jn_digest(key, graph->digest, sizeof graph->digest);
    jn_digest(key, npu->version, strlen(npu->version));
    jn_digest(key, JN_VERSION, sizeof JN_VERSION);
    snprintf(name, sizeof name, "%s-%016" PRIx64 "%016" PRIx64, jn_device_names[id], key[0],
             key[1]);
    if (!options->cache_folder || !jn_path_join(entry->shelf, options->cache_folder, "graphs") ||
        !jn_path_join(entry->path, entry->shelf, name) || !jn_folder_make(entry->shelf)) {
        return jn_fail(error, JUNCO_ERR_IO,
                       "there is nowhere to keep compiled graphs; give a cache folder that can be "
                       "written");
    }
    return JUNCO_OK;
}

typedef struct reading {
    uint64_t sum;
    size_t n_files;
    void *buffer;
} reading;

/* What cannot be read changes the sum, which is all that matters. */
static void add_file(void *user, const jn_folder_entry *e)
{
    reading *r = user;
    uint64_t digest[4] = {0};
    jn_file file = {0};
    r->n_files++;
    if (strncmp(e->name, LABEL, strlen(LABEL)) == 0) {
        return;
    }
    jn_digest(digest, e->name, strlen(e->name));
    bool ok = r->buffer && jn_file_open(&file, e->path, NULL) == JUNCO_OK;
    for (uint64_t at = 0; ok && at < file.size_bytes; at += READ_BYTES) {
        const size_t size = (size_t)jn_smaller(READ_BYTES, file.size_bytes - at);
        ok = jn_file_read(&file, at, size, r->buffer, NULL) == JUNCO_OK;
        jn_digest(digest, r->buffer, ok ? size : 0);
    }
    jn_file_close(&file);
    r->sum += digest[0];
}

static reading read_entry(const char *path, jn_ranges ranges)
{
    uint64_t digest[4] = {0};
    jn_digest(digest, &ranges, sizeof ranges);
    reading r = {.sum = digest[0], .buffer = malloc(READ_BYTES)};
    jn_folder_list(path, add_file, &r);
    free(r.buffer);
    r.buffer = NULL;
    return r;
}

jn_entry_state jn_entry_check(const jn_entry *entry, jn_ranges *ranges)
{
    jn_bytes bytes = {0};
    label found = {0};
    if (jn_folder_read(entry->path, LABEL, &bytes, NULL) == JUNCO_OK &&
        bytes.count == sizeof found) {
        memcpy(&found, bytes.items, sizeof found);
    }
    free(bytes.items);
    const reading r = read_entry(entry->path, found.ranges);
    if (r.n_files == 0) {
        return JN_ENTRY_MISSING;
    }
    if (r.sum != found.sum) {
        jn_folder_remove(entry->path);
        return JN_ENTRY_DAMAGED;
    }
    *ranges = found.ranges;
    jn_folder_touch(entry->path);
    return JN_ENTRY_WHOLE;
}

typedef struct census {
    const char *newest; /* which stays */
    uint64_t bytes;
    char oldest[JN_PATH_BYTES];
    double oldest_age;
} census;

static void count_file(void *user, const jn_folder_entry *e)
{
    ((census *)user)->bytes += e->size_bytes;
}

static void count_entry(void *user, const jn_folder_entry *e)
{
    census *c = user;
    if (strchr(e->name, '.')) { /* it is being compiled, or was when its process died */
        if (e->age_seconds > ABANDONED_SECONDS) {
            jn_folder_remove(e->path);
        }
        return;
    }
    jn_folder_list(e->path, count_file, c);
    if (strcmp(e->path, c->newest) != 0 && (!*c->oldest || e->age_seconds > c->oldest_age)) {
        jn_copy_text(c->oldest, sizeof c->oldest, e->path);
        c->oldest_age = e->age_seconds;
    }
}

static void trim(const jn_entry *entry, uint64_t most_bytes)
{
    for (uint64_t before = UINT64_MAX;;) {
        census c = {.newest = entry->path};
        jn_folder_list(entry->shelf, count_entry, &c);
        if (c.bytes <= most_bytes || c.bytes >= before || !*c.oldest) {
            return;
        }
        jn_folder_remove(c.oldest);
        before = c.bytes;
    }
}

junco_status jn_entry_make(const jn_entry *entry, jn_npu *npu, const jn_graph *graph,
                           jn_ranges ranges, uint64_t most_bytes, junco_error *error)
{
    char draft[JN_PATH_BYTES + 16];
    snprintf(draft, sizeof draft, "%s.%d", entry->path, (int)jn_thread_id(NULL));
    jn_folder_remove(draft);
    junco_status status =
        jn_folder_make(draft)
            ? npu->table->compile(npu, graph, draft, error)
            : jn_fail(error, JUNCO_ERR_IO, "cannot write in %.300s; check it and its free space",
                      entry->shelf);
    if (status == JUNCO_OK) {
        const label made = {ranges, read_entry(draft, ranges).sum};
        status = jn_folder_write(draft, LABEL, &made, sizeof made, error);
    }
    /* If it cannot be moved, another process has just made the same. */
    if (status != JUNCO_OK || !jn_folder_move(draft, entry->path)) {
        jn_folder_remove(draft);
    }
    trim(entry, most_bytes);
    return status;
}
