/* `junco push`: copying a model into the folder where an app's ModelStore looks. That takes
 * NAME.part for a copy in progress, and NAME.download for a download of its own. */
#include "store/adb.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* With less free than this, Android warns and clears caches. */
enum { SPARE_BYTES = 500 * 1000 * 1000, MAX_FILE_NAME_BYTES = 200 };

typedef struct parcel {
    char *from; /* absolute, through no link */
    char to[PLACE_BYTES];
    uint64_t size_bytes;
    bool is_there;
} parcel;

typedef struct delivery {
    phone device;
    char folder[PLACE_BYTES / 2];
    parcel *parcels; /* the parts of the model, and then any mmproj */
    size_t n_parcels;
} delivery;

/* `prefix` goes before its name on the phone. */
static bool add_parcel(delivery *d, const char *path, const char *prefix)
{
    parcel *p = &d->parcels[d->n_parcels++];
    char problem[PROBLEM_BYTES];
    p->from = realpath(path, NULL);
    if (!p->from) {
        return complain("cannot open %s: %s", path, strerror(errno));
    }
    if (!is_sound(p->from, false, problem)) {
        return complain("%s %s", path, problem);
    }
    p->size_bytes = size_of_file(p->from);
    const char *suffix = has_model_suffix(path) ? NULL : suffix_by_content(p->from);
    char name[MAX_FILE_NAME_BYTES + 1];
    bool is_plain =
        print_to(name, sizeof name, "%s%s%s", prefix, base_name(path), suffix ? suffix : "") &&
        name[0] != '.';
    for (const char *c = name; *c; c++) {
        is_plain &= !iscntrl((unsigned char)*c) && *c != '\\';
    }
    print_to(p->to, sizeof p->to, "%s/%s", d->folder, name);
    return is_plain ||
           complain("an app's store takes no name that starts with a dot, has a backslash or a "
                    "control character, or is over 200 bytes; rename %s",
                    path);
}

/* Many models' encoders are published as mmproj-F16.gguf, and on the phone they share a folder. */
static bool add_mmproj_parcel(delivery *d, const char *path, const char *model_path)
{
    const char *model = base_name(model_path);
    const char *dot = strrchr(model, '.');
    char family[MAX_FILE_NAME_BYTES];
    char prefix[MAX_FILE_NAME_BYTES] = "";
    print_to(family, sizeof family, "%.*s", (int)strcspn(model, "-_. "), model);
    if (!strcasestr(base_name(path), family)) {
        print_to(prefix, sizeof prefix, "%.*s-", (int)(dot ? dot - model : 100), model);
    }
    return add_parcel(d, path, prefix);
}

static bool takes_mmproj(const char *model)
{
    junco_inspection *inspection = NULL;
    const bool takes_one = junco_inspection_open(&inspection, model, NULL) == JUNCO_OK &&
                           junco_inspection_model(inspection)->takes_mmproj;
    junco_inspection_close(inspection);
    return takes_one;
}

static bool add_mmproj(delivery *d, const settings *s)
{
    if (!takes_mmproj(s->model)) {
        return !s->mmproj || complain("%s takes no mmproj; leave out --mmproj", s->model);
    }
    junco_error error;
    session open = {0};
    bool ok = succeeded(junco_engine_open(&open.engine, s->model, &s->engine, &error), &error) &&
              (s->mmproj ? attach_mmproj(s, &open) : attach_any_mmproj(s, &open));
    if (ok && !open.mmproj) {
        note("no mmproj beside the model fits it, so the app will have only text; see --mmproj");
    }
    ok = ok && (!open.mmproj || add_mmproj_parcel(d, open.mmproj, s->model));
    junco_engine_close(open.engine);
    free(open.mmproj);
    return ok;
}

static bool pack(delivery *d, const settings *s)
{
    const size_t size = strlen(s->model);
    const size_t n_parts = count_parts(s->model, size);
    char *part = strdup(s->model);
    d->parcels = calloc(n_parts + 1, sizeof *d->parcels);
    bool ok = (part && d->parcels) || complain("out of memory for the model's files");
    for (size_t i = 0; ok && i < n_parts; i++) {
        if (n_parts > 1) {
            choose_part(part, size, i);
        }
        ok = add_parcel(d, part, "");
    }
    free(part);
    return ok && add_mmproj(d, s);
}

/* The app must make its own folder: it could not read one that adb had made. */
static bool find_folder(delivery *d, const char *package)
{
    return adb_shell(&d->device, "if [ -d $1 ]; then echo yes; fi", (const char *[]){d->folder}) &&
           (strcmp(d->device.answer, "yes") == 0 ||
            complain("the phone has no %s; install %s and start it once, so that its ModelStore "
                     "makes that folder",
                     d->folder, package));
}

/* The number that the phone's answer starts with, or UNKNOWN_SIZE. */
static uint64_t take_answer(const char **at)
{
    uint64_t number = 0;
    *at += strspn(*at, " ");
    return take_number(at, &number) ? number : UNKNOWN_SIZE;
}

/* Also deletes what an earlier copy or download left, which frees its room. */
static bool compare(phone *device, parcel *p)
{
    const char *const words[] = {p->to};
    const char *answer = device->answer;
    if (!adb_shell(device, "rm -f $1.part $1.download; stat -c %s $1 2>/dev/null || true", words)) {
        return false;
    }
    if (take_answer(&answer) != p->size_bytes || load_libcrypto()) {
        return true;
    }
    digest here;
    if (!hash_file(p->from, base_name(p->to), &here) ||
        !adb_shell(device, "sha256sum <$1 2>/dev/null || true", words)) {
        return false;
    }
    p->is_there = starts_with(device->answer, here.hex);
    return true;
}

static bool require_room_on_phone(delivery *d)
{
    uint64_t needed_bytes = 0;
    for (const parcel *p = d->parcels; p < d->parcels + d->n_parcels; p++) {
        needed_bytes += p->is_there ? 0 : p->size_bytes;
    }
    const char *answer = d->device.answer;
    if (!adb_shell(&d->device, "stat -f -c '%a %S' $1 || true", (const char *[]){d->folder})) {
        return false;
    }
    const uint64_t n_blocks = take_answer(&answer);
    const uint64_t block_bytes = take_answer(&answer);
    return needed_bytes == 0 || block_bytes == UNKNOWN_SIZE ||
           n_blocks * block_bytes >= needed_bytes + SPARE_BYTES ||
           complain("the phone has %s free, and needs %s and %s to spare; free some, or use a "
                    "smaller model",
                    size_label(n_blocks * block_bytes).text, size_label(needed_bytes).text,
                    size_label(SPARE_BYTES).text);
}

/* One command checks and renames, since the app takes a .part that stands still as abandoned. Some
 * phones' storage has no modes to change, and there the app can read the file anyway. */
static bool deliver(phone *device, const parcel *p)
{
    char partial[PLACE_BYTES + 8];
    char size[24];
    print_to(partial, sizeof partial, "%s.part", p->to);
    print_to(size, sizeof size, "%" PRIu64, p->size_bytes);
    note("pushing %s: %s", base_name(p->to), size_label(p->size_bytes).text);
    return adb_push(device, p->from, partial) &&
           adb_shell(device,
                     "if [ \"$(stat -c %s $1)\" = $3 ]; then chmod a+r $1 2>/dev/null; "
                     "mv -f $1 $2 && echo whole; else rm -f $1; fi",
                     (const char *[]){partial, p->to, size}) &&
           (strcmp(device->answer, "whole") == 0 ||
            complain("not all of %s reached the phone; check its storage and the cable, and push "
                     "again",
                     base_name(p->to)));
}

static void show_delivery(const delivery *d, bool json)
{
    fputs(json ? "{\"files\": [" : "", stdout);
    for (const parcel *p = d->parcels; p < d->parcels + d->n_parcels; p++) {
        if (!json) {
            printf("%-15s%s\n", p->is_there ? "already there" : "pushed", p->to);
            continue;
        }
        printf("%s{\"from\": ", p == d->parcels ? "" : ", ");
        json_optional(p->from);
        fputs(", \"to\": ", stdout);
        json_optional(p->to);
        json_bytes("bytes", p->size_bytes);
        printf(", \"was_there\": %s}", p->is_there ? "true" : "false");
    }
    fputs(json ? "]}\n" : "", stdout);
}

bool push_command(const settings *s)
{
    delivery d = {.device.serial = s->serial};
    print_to(d.folder, sizeof d.folder, "/sdcard/Android/data/%s/files", s->package);
    bool ok = pack(&d, s) && find_folder(&d, s->package);
    for (size_t i = 0; ok && i < d.n_parcels; i++) {
        ok = compare(&d.device, &d.parcels[i]);
    }
    ok = ok && require_room_on_phone(&d);
    for (size_t i = d.n_parcels; ok && i-- > 0;) { /* so that the model is the last to appear */
        ok = d.parcels[i].is_there || deliver(&d.device, &d.parcels[i]);
    }
    if (ok) {
        show_delivery(&d, s->json);
    }
    for (size_t i = 0; i < d.n_parcels; i++) {
        free(d.parcels[i].from);
    }
    free(d.parcels);
    return ok;
}
