#include "support/unit.h"

#include "backends/cpu/pool.h"
#include "platform/cpu.h"
#include "support/folder.h"
#include "support/random.h"

#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { MAX_ITEMS = 300, N_THREADS = 5 };

static int n_visits[MAX_ITEMS];
static atomic_int n_inside[N_THREADS];
static atomic_int n_overlaps;

static void visit(const void *job, size_t item, size_t thread)
{
    n_overlaps += atomic_fetch_add(&n_inside[thread], 1);
    n_visits[item] += *(const int *)job;
    n_inside[thread]--;
}

TEST(each_item_is_done_once_with_its_own_job)
{
    jn_pool *pool = NULL;
    assert_ok(jn_pool_create(&pool, N_THREADS, &failure));
    for (int round = 1; round < 2000; round++) {
        const size_t n_items = random_below(round % 2 ? 4 : MAX_ITEMS);
        memset(n_visits, 0, sizeof n_visits);
        jn_pool_run(pool, visit, &round, n_items);
        for (size_t i = 0; i < MAX_ITEMS; i++) {
            assert_int_equal(n_visits[i], i < n_items ? round : 0);
        }
    }
    assert_int_equal(n_overlaps, 0);
    jn_pool_destroy(pool);
    assert_refused(jn_pool_create(&pool, JUNCO_MAX_THREADS + 1, &failure), JUNCO_ERR_ARGUMENT,
                   "at most 64");
}

static atomic_int n_arrived;
static atomic_int n_done_by[2];

/* Worker 1 holds its first item until the caller has done all that it can get. */
static void be_unequal(const void *job, size_t item, size_t thread)
{
    (void)job;
    (void)item;
    if (n_done_by[thread]++ == 0) {
        n_arrived++;
        for (int i = 0; i < 20000 && (n_arrived < 2 || (thread == 1 && n_done_by[0] < 75)); i++) {
            usleep(1000);
        }
    }
}

TEST(an_idle_pool_sleeps_and_a_slow_thread_gets_less)
{
    jn_pool *pool = NULL;
    assert_ok(jn_pool_create(&pool, 2, &failure));
    usleep(200000);
    const clock_t before = clock();
    usleep(300000);
    assert_in_range(clock() - before, 0, CLOCKS_PER_SEC / 20);
    jn_pool_run(pool, be_unequal, NULL, 100);
    assert_in_range(n_done_by[0], 75, 99);
    jn_pool_destroy(pool);
}

/* Four cores, which have these values in the file `name`. `chosen` has a 1 for each that is kept.
 */
static void check_cores(const char *name, const char *const values[4], const char *quota,
                        const char *chosen, size_t n_threads)
{
    char root[] = "/tmp/junco-cores-XXXXXX";
    assert_non_null(mkdtemp(root));
    jn_cores cores = {.chosen = {true, true, true, true}};
    for (size_t i = 0; i < 4; i++) {
        char path[128];
        snprintf(path, sizeof path, "devices/system/cpu/cpu%zu/%s", i, name);
        assert_true(folder_write(root, path, values[i]));
    }
    assert_true(folder_write(root, "fs/cgroup/cpu.max", quota));
    jn_cores_narrow(&cores, root);
    assert_true(folder_remove(root));
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(cores.chosen[i], chosen[i] == '1');
    }
    assert_int_equal(cores.n_threads, n_threads);
}

TEST(small_cores_are_left_out_unless_there_are_no_others)
{
    static const char a55[] = "0x00000000412fd050\n";
    static const char a78[] = "0x00000000411fd410\n";
    static const char midr[] = "regs/identification/midr_el1";
    static const char unlimited[] = "max 100000\n";
    check_cores("cpu_capacity", (const char *[]){"280\n", "280\n", "830\n", "1024\n"}, unlimited,
                "0011", 2);
    check_cores("cpu_capacity", (const char *[]){"765\n", "765\n", "765\n", "1024\n"}, unlimited,
                "1111", 4);
    check_cores(midr, (const char *[]){a55, a78, a78, a78}, unlimited, "0111", 3);
    check_cores(midr, (const char *[]){a55, a55, a55, a55}, unlimited, "1111", 4);
    check_cores("topology/thread_siblings_list",
                (const char *[]){"0,2\n", "1,3\n", "0,2\n", "1,3\n"}, unlimited, "1111", 2);
    check_cores("online", (const char *[]){"1", "1", "1", "1"}, "250000 100000\n", "1111", 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_is_done_once_with_its_own_job),
        cmocka_unit_test(an_idle_pool_sleeps_and_a_slow_thread_gets_less),
        cmocka_unit_test(small_cores_are_left_out_unless_there_are_no_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
