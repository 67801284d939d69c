#include "runtime/profile.h"

#include "base/error.h"
#include "platform/clock.h"
#include "platform/thread.h"
#include "runtime/chunk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRIES = 256, NAME_BYTES = 96, TYPES_BYTES = 48 };

typedef struct entry {
    jn_phase phase;
    char operation[NAME_BYTES];
    char types[TYPES_BYTES];
    uint64_t n_calls, weight_bytes, macs;
    double seconds;
} entry;

struct jn_profile {
    atomic_bool is_on;
    jn_lock *lock;
    size_t count;
    entry entries[MAX_ENTRIES + JN_N_PHASES]; /* the last are for whatever else a phase does */
};

jn_profile *jn_profile_create(void)
{
    jn_profile *profile = calloc(1, sizeof *profile);
    if (profile) {
        profile->lock = jn_lock_create();
    }
    if (profile && !profile->lock) {
        free(profile);
        return NULL;
    }
    return profile;
}

void jn_profile_destroy(jn_profile *profile)
{
    if (profile) {
        jn_lock_destroy(profile->lock);
        free(profile);
    }
}

void jn_profile_enable(jn_profile *profile, bool is_on)
{
    jn_lock_acquire(profile->lock);
    profile->count = is_on ? 0 : profile->count;
    atomic_store(&profile->is_on, is_on);
    jn_lock_release(profile->lock);
}

double jn_profile_now(const jn_profile *profile)
{
    return profile && atomic_load(&profile->is_on) ? jn_clock_seconds() : 0;
}

static entry *find(jn_profile *profile, const entry *like)
{
    for (entry *e = profile->entries; e < profile->entries + profile->count; e++) {
        if (e->phase == like->phase && strcmp(e->operation, like->operation) == 0 &&
            strcmp(e->types, like->types) == 0) {
            return e;
        }
    }
    return NULL;
}

static void add(jn_profile *profile, entry more)
{
    jn_lock_acquire(profile->lock);
    entry *sum = find(profile, &more);
    if (!sum && profile->count >= MAX_ENTRIES) {
        jn_copy_text(more.operation, sizeof more.operation, "the rest");
        *more.types = 0;
        sum = find(profile, &more);
    }
    if (sum) {
        sum->n_calls++;
        sum->weight_bytes += more.weight_bytes;
        sum->macs += more.macs;
        sum->seconds += more.seconds;
    } else {
        profile->entries[profile->count++] = more;
    }
    jn_lock_release(profile->lock);
}

void jn_profile_add(jn_profile *profile, double start, jn_phase phase, const char *operation)
{
    if (start != 0) {
        entry e = {.phase = phase, .n_calls = 1, .seconds = jn_clock_seconds() - start};
        jn_copy_text(e.operation, sizeof e.operation, operation);
        add(profile, e);
    }
}

static void append(char *text, size_t size, jn_str word)
{
    const size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%.*s", used ? "+" : "", JN_STR_ARGS(word));
}

/* "blk.3.ffn_up.weight" is "ffn_up". */
static jn_str short_name(jn_str name)
{
    size_t end = name.size;
    while (end > 0 && name.data[end - 1] != '.') {
        end--;
    }
    end = end ? end - 1 : name.size;
    size_t start = end;
    while (start > 0 && name.data[start - 1] != '.') {
        start--;
    }
    return (jn_str){name.data + start, end - start};
}

static void add_matrix(entry *e, const jn_weight *weight, size_t n_tokens)
{
    const char *type = jn_type_find(weight->tensor->type)->name;
    append(e->operation, sizeof e->operation, short_name(weight->tensor->name));
    if (!strstr(e->types, type)) {
        append(e->types, sizeof e->types, jn_str_from(type));
    }
    e->weight_bytes += (uint64_t)weight->n_rows * jn_row_bytes(weight);
    e->macs += (uint64_t)weight->n_rows * weight->n_columns * n_tokens;
}

void jn_profile_add_products(jn_profile *profile, double start, jn_phase phase,
                             const jn_projection *projections, size_t n_projections,
                             size_t n_tokens)
{
    if (start == 0) {
        return;
    }
    entry e = {.phase = phase, .n_calls = 1, .seconds = jn_clock_seconds() - start};
    for (const jn_projection *p = projections; p < projections + n_projections; p++) {
        add_matrix(&e, p->weight, n_tokens);
        if (p->times) {
            add_matrix(&e, p->times, n_tokens);
        }
    }
    add(profile, e);
}

static int by_phase_and_time(const void *left, const void *right)
{
    const entry *a = left;
    const entry *b = right;
    return a->phase != b->phase ? (int)a->phase - (int)b->phase
                                : (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

/* The callback gets a copy, so that it runs with no lock held. */
junco_status jn_profile_report(jn_profile *profile, junco_profile_fn on_row, void *user,
                               junco_error *error)
{
    entry *copy = malloc(sizeof profile->entries);
    if (!copy) {
        return jn_fail_memory(error, "the profile");
    }
    jn_lock_acquire(profile->lock);
    const size_t count = profile->count;
    memcpy(copy, profile->entries, count * sizeof *copy);
    jn_lock_release(profile->lock);
    qsort(copy, count, sizeof *copy, by_phase_and_time);
    for (const entry *e = copy; e < copy + count; e++) {
        on_row(user, &(junco_profile_row){jn_phase_names[e->phase], e->operation, e->types,
                                          e->n_calls, e->seconds, e->weight_bytes, e->macs});
    }
    free(copy);
    return JUNCO_OK;
}
