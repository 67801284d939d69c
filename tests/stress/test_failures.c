/* Allocations, mappings, new threads and operations on files fail in turn. It takes minutes to try
 * every call in every plight, so that needs JUNCO_FAIL_EVERY_CALL in the environment. Otherwise a
 * call is passed over if an earlier one had the same callers. */
#include "support/unit.h"

#include "base/hash.h"
#include "stress/system.h"
#include "stress/trip.h"
#include "support/fake_device.h"
#include "support/folder.h"

#include <execinfo.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum plight {
    ONE_CALL,   /* fails; the app tries its step again */
    EXHAUSTION, /* lasts; the app closes everything */
    SHORTAGE,   /* lasts until a step fails; the app then tries it again */
    N_PLIGHTS,
} plight;

static const char *const PLIGHTS[] = {"one call", "exhaustion", "a shortage"};

typedef struct trial {
    const route *way;
    site at;
    uint64_t digests[MAX_STEPS]; /* of each step, when nothing fails */
    size_t n_good;
    plight plight;
    size_t n_wrong;
} trial;

enum { MAX_CALLS = 1 << 15 };

/* AddressSanitizer makes a route slower, and each object of an arena an allocation. */
#ifdef IS_SANITIZED
enum { N_CALLERS = 5, N_USUAL_PLIGHTS = 1 };
#else
enum { N_CALLERS = 12, N_USUAL_PLIGHTS = 2 };
#endif

/* For each call of a route on which nothing fails, a hash of its callers. */
static uint64_t origins[MAX_CALLS];
static atomic_size_t n_calls;

static void note_origin(void)
{
    void *callers[N_CALLERS];
    const size_t n = (size_t)backtrace(callers, N_CALLERS);
    origins[n_calls++ % MAX_CALLS] =
        jn_hash(JN_HASH_START, (const void *)callers, n * sizeof *callers);
}

static bool is_repeat(size_t call)
{
    for (size_t i = 0; i < call; i++) {
        if (origins[i] == origins[call]) {
            return true;
        }
    }
    return false;
}

static void expect(trial *tr, bool condition, const char *where, const char *wrong, const trip *t)
{
    if (!condition && tr->n_wrong++ < 20) {
        print_error("%s, %s from call %zu, %s(): %s %s. The last error, %d: %s\n", tr->way->name,
                    PLIGHTS[tr->plight], tr->n_good, system_failure().name, where, wrong,
                    t->error.status, t->error.message);
    }
}

static junco_status take(trip *t, const trip_step *s)
{
    t->digest = 0;
    t->error = (junco_error){0};
    return s->take(t);
}

static void check_failure(trial *tr, const trip *t, const trip_step *s, junco_status status)
{
    const failed_call call = system_failure();
    /* Shared memory is a file. */
    const bool is_typed = call.wanted == FILES
                              ? status == JUNCO_ERR_IO || strstr(t->error.message, "buffer")
                              : status == JUNCO_ERR_MEMORY;
    expect(tr, call.name != NULL, s->name, "failed for no reason", t);
    expect(tr, is_typed, s->name, "gave the wrong status", t);
    expect(tr, t->error.status == status && strchr(t->error.message, ';'), s->name,
           "gave no cause and remedy", t);
}

/* Returns whether to go on. */
static bool take_or_retake(trial *tr, trip *t, size_t index)
{
    const trip_step *s = &tr->way->steps[index];
    const size_t n_messages = junco_conversation_length(t->conversation);
    junco_status status = take(t, s);
    if (status != JUNCO_OK) {
        check_failure(tr, t, s, status);
        expect(tr, junco_conversation_length(t->conversation) == n_messages, s->name,
               "failed, but changed the history", t);
        if (tr->plight == EXHAUSTION) {
            return false;
        }
        system_recover();
        status = take(t, s);
        expect(tr, status == JUNCO_OK, s->name, "failed again", t);
    }
    const bool is_right = status == JUNCO_OK && t->digest == tr->digests[index];
    expect(tr, status != JUNCO_OK || is_right, s->name, "gave another result", t);
    return is_right;
}

static void attempt(trial *tr)
{
    (void)unlink(tr->at.saved);
    (void)folder_remove(tr->at.cache);
    const holdings before = system_holdings();
    trip t = {.at = &tr->at};
    system_fail(tr->n_good, tr->plight != ONE_CALL);
    for (size_t i = 0; tr->way->steps[i].name && take_or_retake(tr, &t, i); i++) {
    }
    trip_close(&t);
    system_recover();
    const holdings after = system_holdings();
    expect(tr, after.of[HEAP] == before.of[HEAP], "closing", "left memory", &t);
    expect(tr, after.of[MAPPINGS] == before.of[MAPPINGS], "closing", "left a mapping", &t);
    expect(tr, after.of[THREADS] == before.of[THREADS], "closing", "left a thread", &t);
    expect(tr, after.of[FILES] == before.of[FILES], "closing", "left a file open", &t);
}

static void rehearse(trial *tr)
{
    trip t = {.at = &tr->at};
    junco_status status = JUNCO_OK;
    n_calls = 0;
    system_watch(note_origin);
    for (size_t i = 0; status == JUNCO_OK && tr->way->steps[i].name; i++) {
        status = take(&t, &tr->way->steps[i]);
        tr->digests[i] = t.digest;
    }
    trip_close(&t);
    system_watch(NULL);
    failure = t.error;
    assert_ok(status);
    assert_in_range(n_calls, 1, MAX_CALLS);
}

static void fail_each_call(const route *way, size_t n_failed[N_RESOURCES])
{
    const bool takes_all = getenv("JUNCO_FAIL_EVERY_CALL") != NULL;
    const size_t n_plights = takes_all ? (size_t)N_PLIGHTS : (size_t)N_USUAL_PLIGHTS;
    trial tr = {.way = way, .at = site_make(way)};
    rehearse(&tr);
    for (; tr.n_good < n_calls; tr.n_good++) {
        if (takes_all || !is_repeat(tr.n_good)) {
            for (size_t i = 0; i < n_plights; i++) {
                tr.plight = (plight)i;
                attempt(&tr);
            }
            n_failed[system_failure().wanted] += system_failure().name != NULL;
        }
    }
    site_remove(&tr.at);
    print_message("%s: %zu allocations, %zu on mappings, %zu threads, %zu on files\n", way->name,
                  n_failed[HEAP], n_failed[MAPPINGS], n_failed[THREADS], n_failed[FILES]);
    assert_int_equal(tr.n_wrong, 0);
    assert_true(n_failed[HEAP] > 0 && n_failed[MAPPINGS] > 0 && n_failed[FILES] > 0);
}

TEST(a_chat_survives_each_failure)
{
    fail_each_call(&CHAT, (size_t[N_RESOURCES]){0});
}

TEST(schemas_and_tools_survive_each_failure)
{
    fail_each_call(&TOOLS, (size_t[N_RESOURCES]){0});
}

TEST(images_and_audio_survive_each_failure)
{
    fail_each_call(&MEDIA, (size_t[N_RESOURCES]){0});
}

TEST(streaming_survives_each_failure)
{
    size_t n_failed[N_RESOURCES] = {0};
    fail_each_call(&STREAMED, n_failed);
    assert_true(n_failed[THREADS] > 0);
}

TEST(inspecting_and_exporting_survive_each_failure)
{
    fail_each_call(&INSPECTION, (size_t[N_RESOURCES]){0});
}

TEST(a_gpus_placement_survives_each_failure)
{
    fail_each_call(&ON_GPU, (size_t[N_RESOURCES]){0});
    assert_true(fakes[JN_ON_GPU].n_finishes > 0);
}

TEST(an_npus_graphs_survive_each_failure)
{
    site at = site_make(&ON_NPU);
    trip t = {.at = &at};
    junco_npu_stats stats;
    assert_int_equal(trip_follow(&t, ON_NPU.steps), JUNCO_OK);
    assert_ok(junco_engine_npu(t.engine, &stats, sizeof stats, &failure));
    assert_true(stats.n_layers > 0 && stats.n_cached_graphs > 0);
    trip_close(&t);
    site_remove(&at);
    fail_each_call(&ON_NPU, (size_t[N_RESOURCES]){0});
}

static mode_t kind_of(const char *path)
{
    struct stat info = {0};
    return lstat(path, &info) == 0 ? info.st_mode & S_IFMT : 0;
}

static junco_status save_with_failure(junco_conversation *conversation, const char *path,
                                      size_t n_good, bool lasts)
{
    system_fail(n_good, lasts);
    const junco_status status = junco_conversation_save(conversation, path, &failure);
    system_recover();
    return status;
}

TEST(no_failure_lets_a_save_harm_another_file_or_a_link)
{
    site at = site_make(&CHAT);
    junco_engine *engine = NULL;
    junco_conversation *conversation = NULL;
    char link[TRIP_PATH + 16];
    char partial[TRIP_PATH + 16];
    snprintf(link, sizeof link, "%s/link", at.folder);
    snprintf(partial, sizeof partial, "%s.junco-part", at.saved);
    assert_ok(junco_engine_open(&engine, at.model, NULL, &failure));
    assert_ok(junco_conversation_create(&conversation, engine, NULL, &failure));
    assert_ok(junco_conversation_save(conversation, at.saved, &failure));
    assert_int_equal(symlink("chat.junco", link), 0);
    for (size_t i = 0; i < 2 || system_failure().name; i++) {
        const bool lasts = i % 2;
        assert_int_not_equal(save_with_failure(conversation, at.mmproj, i / 2, lasts), JUNCO_OK);
        if (save_with_failure(conversation, link, i / 2, lasts) != JUNCO_OK) {
            assert_null(strstr(failure.message, "someone else"));
        }
        assert_int_equal(kind_of(link), S_IFLNK);
        assert_true(lasts || kind_of(partial) == 0);
        assert_ok(junco_conversation_restore(conversation, at.saved, NULL, 0, &failure));
        assert_ok(junco_conversation_save(conversation, at.saved, &failure));
        assert_int_equal(kind_of(partial), 0);
    }
    junco_conversation_close(conversation);
    junco_engine_close(engine);
    site_remove(&at);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chat_survives_each_failure),
        cmocka_unit_test(schemas_and_tools_survive_each_failure),
        cmocka_unit_test(images_and_audio_survive_each_failure),
        cmocka_unit_test(streaming_survives_each_failure),
        cmocka_unit_test(inspecting_and_exporting_survive_each_failure),
        cmocka_unit_test(a_gpus_placement_survives_each_failure),
        cmocka_unit_test(an_npus_graphs_survive_each_failure),
        cmocka_unit_test(no_failure_lets_a_save_harm_another_file_or_a_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
