/* Long runs, and many threads at once. */
#include "support/unit.h"

#include "platform/memory.h"
#include "stress/system.h"
#include "stress/trip.h"

#include <dirent.h>
#include <pthread.h>

#ifdef IS_SANITIZED
enum { N_ROUNDS = 400, N_LOADS = 10 };
#else
enum { N_ROUNDS = 10000, N_LOADS = 100 };
#endif

static const route *const ROUTES[] = {&CHAT, &TOOLS, &MEDIA, &STREAMED, &INSPECTION};
enum { N_ROUTES = JN_COUNT(ROUTES) };

/* What the library has asked for, and what the kernel sees of the whole process. */
typedef struct footprint {
    holdings held;
    size_t n_mappings, n_threads, n_descriptors;
    uint64_t anon_bytes;
} footprint;

static size_t count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    size_t n = 0;
    while (listing && readdir(listing)) {
        n++;
    }
    assert_true(listing && closedir(listing) == 0);
    return n - 2;
}

static size_t count_lines(const char *path)
{
    FILE *file = fopen(path, "re");
    size_t n = 0;
    for (char line[4096]; file && fgets(line, sizeof line, file);) {
        n++;
    }
    assert_true(file && fclose(file) == 0);
    return n;
}

static footprint measure(void)
{
    junco_memory_usage usage;
    jn_memory_trim();
    assert_ok(jn_memory_read(&usage, &failure));
    return (footprint){system_holdings(), count_lines("/proc/self/maps"),
                       count_entries("/proc/self/task"), count_entries("/proc/self/fd"),
                       usage.anon_bytes};
}

static void expect_flat(const footprint *before)
{
    const footprint after = measure();
    print_message("KiB %zu to %zu, mappings %zu to %zu, threads %zu to %zu, files %zu to %zu\n",
                  (size_t)(before->anon_bytes >> 10), (size_t)(after.anon_bytes >> 10),
                  before->n_mappings, after.n_mappings, before->n_threads, after.n_threads,
                  before->n_descriptors, after.n_descriptors);
    for (size_t i = 0; i < N_RESOURCES; i++) {
        assert_int_equal(after.held.of[i], before->held.of[i]);
    }
    assert_in_range(after.held.heap_bytes, 0, before->held.heap_bytes + 1024);
    assert_int_equal(after.n_descriptors, before->n_descriptors);
    /* A thread may be listed for a moment after it was joined. */
    assert_in_range(after.n_threads, 1, before->n_threads + 8);
#ifndef IS_SANITIZED /* a sanitizer keeps freed memory */
    /* The C library keeps some stacks and heaps of threads, which may become huge pages. */
    assert_in_range(after.n_mappings, 1, before->n_mappings + 16);
    assert_in_range(after.anon_bytes, 1, before->anon_bytes + (8 << 20));
#endif
}

/* Rounds differ in how far the reply gets, how it is stopped, and the order of closing. */
static void take_round(junco_engine *engine, size_t round)
{
    const junco_conversation_options settings = {
        .struct_size = sizeof settings, .context_tokens = 256, .chunk_tokens = 16};
    junco_reply_options options;
    junco_reply_options_init(&options, sizeof options);
    options.seed = round;
    options.schema = round % 5 ? NULL : "{\"type\": \"string\", \"minLength\": 99}";
    options.flags = options.schema ? 0 : JUNCO_REPLY_IGNORE_EOS;
    options.thinking = JUNCO_THINKING_OFF;
    junco_conversation *conversation = NULL;
    junco_reply *reply = NULL;
    const junco_event *event = NULL;
    assert_ok(junco_conversation_create(&conversation, engine, &settings, &failure));
    assert_ok(junco_conversation_send_text(&reply, conversation, "Hi", &options, &failure));
    for (size_t i = 0; i < round % 11; i++) {
        assert_ok(junco_reply_next(reply, &event, &failure));
    }
    assert_true(round % 11 < 10 || event->stats->n_generated_tokens > 1);
    junco_conversation_cancel(conversation);
    if (round % 2) {
        junco_conversation_close(conversation);
        conversation = NULL;
    }
    while (round % 3 && (!event || event->kind != JUNCO_EVENT_END)) {
        assert_ok(junco_reply_next(reply, &event, &failure));
    }
    assert_true(round % 3 == 0 || event->stats->finish == JUNCO_FINISH_CANCELLED);
    junco_reply_close(reply);
    junco_conversation_close(conversation);
}

/* Whatever the engine still charges to its budget shows in this. */
static uint64_t find_least_budget(junco_engine *engine)
{
    uint64_t refused = 1;
    uint64_t taken = 1 << 30;
    while (taken - refused > 1) {
        const uint64_t tried = (refused + taken) / 2;
        *(junco_engine_set_memory(engine, tried, NULL) == JUNCO_OK ? &taken : &refused) = tried;
    }
    assert_ok(junco_engine_set_memory(engine, JUNCO_MEMORY_UNLIMITED, &failure));
    return taken;
}

TEST(rounds_of_create_generate_cancel_and_close_leave_nothing)
{
    site at = site_make(&CHAT);
    junco_engine *engine = NULL;
    const junco_engine_options options = {.struct_size = sizeof options, .n_threads = 1};
    assert_ok(junco_engine_open(&engine, at.model, &options, &failure));
    for (size_t round = 0; round < 55; round++) {
        take_round(engine, round);
    }
    const uint64_t least_budget = find_least_budget(engine);
    const footprint before = measure();
    for (size_t round = 0; round < N_ROUNDS; round++) {
        take_round(engine, round);
    }
    assert_int_equal(find_least_budget(engine), least_budget);
    expect_flat(&before);
    junco_engine_close(engine);
    site_remove(&at);
}

static uint64_t follow(const site *at, const trip_step *first)
{
    trip t = {.at = at};
    const junco_status status = trip_follow(&t, first);
    trip_close(&t);
    failure = t.error;
    assert_ok(status);
    return t.digest;
}

TEST(loading_and_unloading_leave_nothing)
{
    site sites[N_ROUTES];
    uint64_t digests[N_ROUTES];
    for (size_t i = 0; i < N_ROUTES; i++) {
        sites[i] = site_make(ROUTES[i]);
        digests[i] = follow(&sites[i], ROUTES[i]->steps);
    }
    const footprint before = measure();
    for (size_t i = 0; i < N_LOADS; i++) {
        const size_t which = i % N_ROUTES;
        assert_int_equal(follow(&sites[which], ROUTES[which]->steps), digests[which]);
    }
    expect_flat(&before);
    for (size_t i = 0; i < N_ROUTES; i++) {
        site_remove(&sites[i]);
    }
}

typedef struct traveller {
    site at;
    trip trip;
    const trip_step *first;
    bool borrows_engine;
    uint64_t expected;
    junco_status status;
    pthread_t thread;
} traveller;

static void *travel(void *argument)
{
    traveller *t = argument;
    t->status = trip_follow(&t->trip, t->first);
    t->trip.engine = t->borrows_engine ? NULL : t->trip.engine;
    trip_close(&t->trip);
    return NULL;
}

static void travel_together(traveller *all, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        all[i].trip.at = &all[i].at;
        assert_int_equal(pthread_create(&all[i].thread, NULL, travel, &all[i]), 0);
    }
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(pthread_join(all[i].thread, NULL), 0);
    }
    for (size_t i = 0; i < count; i++) {
        failure = all[i].trip.error;
        assert_ok(all[i].status);
        assert_int_equal(all[i].trip.digest, all[i].expected);
        site_remove(&all[i].at);
    }
}

/* Each has an engine of its own, or shares one that nothing has used yet. */
TEST(engines_and_conversations_at_once_give_the_bits_of_each_alone)
{
    enum { N_SHARERS = 3 };
    static traveller all[N_ROUTES + 2 * N_SHARERS];
    size_t count = 0;
    for (; count < N_ROUTES; count++) {
        traveller *t = &all[count];
        *t = (traveller){.at = site_make(ROUTES[count]), .first = ROUTES[count]->steps};
        t->expected = follow(&t->at, t->first);
    }
    trip owners[2] = {{.at = &all[1].at}, {.at = &all[2].at}};
    for (size_t i = 0; i < JN_COUNT(owners); i++) {
        const route *way = ROUTES[1 + i];
        const trip_step *first = way->steps;
        for (; strcmp(first->name, "create") != 0; first++) {
            assert_int_equal(first->take(&owners[i]), JUNCO_OK);
        }
        for (size_t n = 0; n < N_SHARERS; n++) {
            all[count++] = (traveller){.at = site_make(way),
                                       .trip.engine = owners[i].engine,
                                       .first = first,
                                       .borrows_engine = true,
                                       .expected = all[1 + i].expected};
        }
    }
    travel_together(all, count);
    trip_close(&owners[0]);
    trip_close(&owners[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounds_of_create_generate_cancel_and_close_leave_nothing),
        cmocka_unit_test(loading_and_unloading_leave_nothing),
        cmocka_unit_test(engines_and_conversations_at_once_give_the_bits_of_each_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
