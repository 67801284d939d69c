/* Where an engine's parts have run, for how long, and what this machine has to run them on. */
#include "bridge.h"

enum { N_ROW_STRINGS = 7, MAX_PASSED_OVER = 8 };

/* Fills an array with as many records as fit, and counts them all. */
typedef struct collector {
    JNIEnv *env;
    jobjectArray records;
    jint count;
} collector;

static void collect(collector *c, const jlong *numbers, size_t n_numbers,
                    const char *const *strings, size_t n_strings)
{
    JNIEnv *env = c->env;
    const jint index = c->count++;
    if ((*env)->ExceptionCheck(env) || index >= (*env)->GetArrayLength(env, c->records)) {
        return;
    }
    jbyteArray record = new_record(env, numbers, n_numbers, strings, n_strings);
    if (record) {
        (*env)->SetObjectArrayElement(env, c->records, index, record);
        (*env)->DeleteLocalRef(env, record);
    }
}

static void collect_row(void *user, const junco_placement_row *row)
{
    const size_t n = row->n_passed_over < MAX_PASSED_OVER ? row->n_passed_over : MAX_PASSED_OVER;
    const jlong numbers[] = {(jlong)n,
                             row->is_fallback,
                             (jlong)row->n_layers,
                             (jlong)row->n_tokens,
                             bits_of(row->seconds),
                             (jlong)row->n_submissions,
                             (jlong)row->copied_bytes,
                             (jlong)row->copied_cache_bytes,
                             row->is_emulated};
    const char *strings[N_ROW_STRINGS + 2 * MAX_PASSED_OVER] = {row->phase,
                                                                row->part,
                                                                row->device,
                                                                row->device_name,
                                                                row->summary,
                                                                row->note,
                                                                row->unverified ? row->unverified
                                                                                : ""};
    size_t n_strings = N_ROW_STRINGS;
    for (size_t i = 0; i < n; i++) {
        strings[n_strings++] = row->passed_over[i].device;
        strings[n_strings++] = row->passed_over[i].reason;
    }
    collect(user, numbers, COUNT(numbers), strings, n_strings);
}

NATIVE(jint, placement, jlong engine, jobjectArray records)
{
    junco_error error;
    collector c = {env, records, 0};
    (void)succeeded(env, owner, junco_engine_placement(pointer_of(engine), collect_row, &c, &error),
                    &error);
    return c.count;
}

NATIVE(void, setProfiling, jlong engine, jboolean is_on)
{
    junco_error error;
    (void)succeeded(env, owner, junco_engine_set_profiling(pointer_of(engine), is_on, &error),
                    &error);
}

static void collect_operation(void *user, const junco_profile_row *row)
{
    const jlong numbers[] = {(jlong)row->n_calls, bits_of(row->seconds), (jlong)row->weight_bytes,
                             (jlong)row->macs};
    const char *const strings[] = {row->phase, row->operation, row->types};
    collect(user, numbers, COUNT(numbers), strings, COUNT(strings));
}

NATIVE(jint, profile, jlong engine, jobjectArray records)
{
    junco_error error;
    collector c = {env, records, 0};
    (void)succeeded(env, owner,
                    junco_engine_profile(pointer_of(engine), collect_operation, &c, &error),
                    &error);
    return c.count;
}

static void collect_finding(void *user, const junco_finding *finding)
{
    const jlong is_present = finding->is_present;
    const char *const strings[] = {finding->kind, finding->name, finding->detail};
    collect(user, &is_present, 1, strings, COUNT(strings));
}

NATIVE(jint, survey, jint flags, jbyteArray library_folders, jint n_library_folders,
       jobjectArray records)
{
    collector c = {env, records, 0};
    bytes joined;
    if (borrow(env, library_folders, &joined)) {
        const char *folders[JUNCO_MAX_LIBRARY_FOLDERS];
        split_strings(joined.data, n_library_folders, folders, COUNT(folders));
        junco_error error;
        junco_engine_options o;
        junco_engine_options_init(&o, sizeof o);
        o.flags = (uint32_t)flags;
        o.library_folders = folders;
        o.n_library_folders = (size_t)n_library_folders;
        const junco_status status = junco_survey(&o, collect_finding, &c, &error);
        give_back(env, &joined);
        (void)succeeded(env, owner, status, &error);
    }
    return c.count;
}
