/* The Vulkan back end behind the shim: its faults, its other kinds of GPU, and what it counts. */
#include "backends/vulkan/vulkan.h"
#include "base/array.h"
#include "base/error.h"
#include "platform/thread.h"
#include "support/folder.h"
#include "support/unit.h"
#include "vulkan/shim/shim.h"

#include <dlfcn.h>
#include <glob.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WIDTH = 32 };

static const char *const FOLDERS[] = {"/no/such/folder", SHIM};
static shim_counts *counts;
static float ones[WIDTH * WIDTH];
static const jn_matrix MATRIX = {(const uint8_t *)ones, JN_F32, WIDTH, WIDTH,
                                 sizeof(float) * WIDTH, ones,   NULL};

/* One product of ones, with a bias of ones. */
typedef struct rig {
    jn_device *device;
    jn_pages pages; /* the input, and then the result */
    jn_tally tally;
    uint64_t copied_bytes;
} rig;

static junco_status open_with(rig *r, const char *settings, const char *cache_folder)
{
    *r = (rig){0};
    setenv("JUNCO_FAKE_VULKAN", settings, 1);
    return jn_vulkan_open(&r->device,
                          &(jn_device_options){.library_folders = FOLDERS,
                                               .n_library_folders = 2,
                                               .cache_folder = cache_folder},
                          &failure);
}

static junco_status set_up(rig *r, const char *settings, const char *cache_folder)
{
    JN_TRY(open_with(r, settings, cache_folder));
    const jn_device_table *table = r->device->table;
    JN_TRY(table->share(r->device, sizeof(float) * 2 * WIDTH, &r->pages, &failure));
    memcpy(r->pages.data, ones, sizeof(float) * WIDTH);
    JN_TRY(table->reserve(r->device, &(jn_demands){.n_tokens = 1, .longest_row = WIDTH}, &failure));
    return table->load(r->device, ones, &MATRIX, &r->copied_bytes, &failure);
}

static float *result_of(const rig *r)
{
    return (float *)r->pages.data + WIDTH;
}

static void record(rig *r, const char *label, const jn_matrix *matrix)
{
    r->device->table->mark(r->device, ones, label, &r->tally);
    r->device->table->project(r->device, (jn_op_input){.x = {r->pages.data, WIDTH}, .n_tokens = 1},
                              &(jn_op_product){.weights = matrix, .out = {result_of(r), WIDTH}}, 1);
}

static junco_status run(rig *r, const char *label)
{
    *result_of(r) = -1;
    record(r, label, &MATRIX);
    return r->device->table->finish(r->device, &failure);
}

static void assert_runs(rig *r, const char *label)
{
    assert_ok(run(r, label));
    assert_true(*result_of(r) == WIDTH + 1);
}

/* The pages outlive the device, and nothing outlives them. */
static void tear_down(rig *r)
{
    if (r->device) {
        r->device->table->close(r->device);
    }
    if (r->pages.data) {
        assert_memory_equal(r->pages.data, ones, sizeof(float) * WIDTH);
        *result_of(r) = 0;
    }
    jn_pages_free(&r->pages);
    assert_int_equal(counts->n_alive, 0);
}

TEST(a_missing_or_old_driver_is_refused_with_the_remedy)
{
    rig r;
    assert_refused(open_with(&r, "no-driver", NULL), JUNCO_ERR_UNSUPPORTED, "install the GPU's");
    assert_refused(open_with(&r, "old", NULL), JUNCO_ERR_UNSUPPORTED,
                   "needs 1.1; update its driver");
    assert_null(r.device);
    tear_down(&r);

    char folder[] = "/tmp/junco-loader-XXXXXX";
    assert_true(mkdtemp(folder) && folder_write(folder, "libvulkan.so", "no library"));
    const char *const folders[] = {folder, SHIM};
    assert_refused(
        jn_vulkan_open(&r.device,
                       &(jn_device_options){.library_folders = folders, .n_library_folders = 2},
                       &failure),
        JUNCO_ERR_UNSUPPORTED, "is not a Vulkan loader");
    assert_true(folder_remove(folder));
}

TEST(every_allocation_may_fail)
{
    static const char *const kinds[] = {"", "android", "discrete,no-import"};
    for (size_t i = 0; i < JN_COUNT(kinds); i++) {
        junco_status status = JUNCO_ERR_MEMORY;
        unsigned n = 0;
        while (status != JUNCO_OK) {
            rig r;
            char settings[64];
            snprintf(settings, sizeof settings, "%s,no-memory=%u", kinds[i], ++n);
            status = set_up(&r, settings, NULL);
            status = status == JUNCO_OK ? run(&r, "prefill") : status;
            if (status != JUNCO_OK) {
                assert_refused(status, JUNCO_ERR_MEMORY, "the GPU is out of memory");
            }
            tear_down(&r);
        }
        assert_in_range(n, 6, 12);
    }
}

TEST(the_drivers_count_of_allocations_is_kept_to)
{
    rig r;
    jn_pages pages[20] = {0};
    assert_ok(set_up(&r, "allocations=20", NULL));
    for (size_t i = 0; i < 30; i++) { /* too many to import, so the later ones are copied */
        const jn_matrix row = {
            (const uint8_t *)(ones + i * WIDTH), JN_F32, 1, WIDTH, MATRIX.row_bytes, NULL, NULL};
        assert_ok(r.device->table->load(r.device, ones, &row, &r.copied_bytes, &failure));
    }
    assert_in_range(r.copied_bytes / MATRIX.row_bytes, 20, 29);
    junco_status status = JUNCO_OK;
    for (size_t i = 0; status == JUNCO_OK && i < JN_COUNT(pages); i++) {
        status = r.device->table->share(r.device, 1, &pages[i], &failure);
    }
    assert_refused(status, JUNCO_ERR_MEMORY, "out of memory allocations");
    assert_runs(&r, "prefill");
    for (size_t i = 0; i < JN_COUNT(pages); i++) {
        jn_pages_free(&pages[i]);
    }
    tear_down(&r);
}

TEST(a_lost_device_is_an_error_that_lasts)
{
    static const char *const settings[] = {"lost=4", "no-import,lost-at-token=2", "android,lost=4"};
    for (size_t i = 0; i < JN_COUNT(settings); i++) {
        rig r;
        assert_ok(set_up(&r, settings[i], NULL));
        assert_runs(&r, "probe.mlp");
        assert_runs(&r, "decode.mlp");
        assert_runs(&r, "prefill.mlp");
        assert_refused(run(&r, "decode.mlp"), JUNCO_ERR_IO, "VK_ERROR_DEVICE_LOST");
        assert_refused(run(&r, "prefill.mlp"), JUNCO_ERR_IO, "VK_ERROR_DEVICE_LOST");
        r.device->table->forget(r.device, ones);
        tear_down(&r);
    }
}

TEST(wrong_results_come_when_they_are_asked_for)
{
    static const char *const settings[] = {"zeros=3", "nan=3", "no-import,nan-at-token=2"};
    for (size_t i = 0; i < JN_COUNT(settings); i++) {
        rig r;
        assert_ok(set_up(&r, settings[i], NULL));
        assert_runs(&r, "decode.mlp");
        assert_runs(&r, "probe.mlp");
        assert_ok(run(&r, "decode.mlp"));
        assert_true(i == 0 ? *result_of(&r) == 0 : isnan(*result_of(&r)));
        tear_down(&r);
    }
}

TEST(weights_are_imported_only_where_that_works)
{
    static const struct {
        const char *settings, *words;
    } cases[] = {{"", "shares imported pages, imports weights"},
                 {"no-file-import", "shares imported pages, copies weights"},
                 {"discrete", "shares imported pages, copies weights"},
                 {"no-import", "shares host-visible memory, copies weights"},
                 {"android", "shares AHardwareBuffers, copies weights"}};
    for (size_t i = 0; i < JN_COUNT(cases); i++) {
        rig r;
        char line[200];
        assert_ok(set_up(&r, cases[i].settings, NULL));
        jn_vulkan_describe(r.device, line, sizeof line);
        assert_non_null(strstr(line, cases[i].words));
        assert_int_equal(r.device->loads_in_place, i == 0);
        assert_int_equal(r.copied_bytes, i == 0 ? 0 : sizeof ones);
        assert_int_equal(r.pages.lender->hardware_buffer != NULL, i == 4);
        assert_runs(&r, "prefill");
        tear_down(&r);
    }
}

/* The first is imported with its neighbour's page. The driver then turns against such pages. */
TEST(a_mapped_file_is_used_in_place_or_else_copied)
{
    const int file = memfd_create("weights", 0);
    assert_true(write(file, "pad", 4) > 0 && write(file, ones, sizeof ones) > 0 &&
                write(file, ones, sizeof ones) > 0);
    const size_t size = 4 + 2 * sizeof ones;
    uint8_t *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    rig r;
    assert_ok(set_up(&r, "", NULL));
    for (size_t i = 0; i < 2; i++) {
        jn_matrix matrix = MATRIX;
        matrix.data = data + 4 + i * sizeof ones;
        assert_ok(r.device->table->load(r.device, ones, &matrix, &r.copied_bytes, &failure));
        assert_int_equal(r.copied_bytes, i * sizeof ones);
        *result_of(&r) = -1;
        record(&r, "prefill", &matrix);
        assert_ok(r.device->table->finish(r.device, &failure));
        assert_true(*result_of(&r) == WIDTH + 1);
        setenv("JUNCO_FAKE_VULKAN", "no-file-import", 1);
    }
    tear_down(&r);
    assert_true(munmap(data, size) == 0 && close(file) == 0);
}

TEST(what_it_cannot_run_is_refused)
{
    rig r;
    assert_ok(set_up(&r, "phone", NULL));
    const jn_attention_shape huge = {.n_heads = 1024, .n_kv_heads = 1024, .head_size = 512};
    assert_refused(r.device->table->reserve(r.device, &(jn_demands){.attention = &huge}, &failure),
                   JUNCO_ERR_UNSUPPORTED, "segment of the cache");
    assert_refused(r.device->table->share(r.device, SIZE_MAX, &(jn_pages){0}, &failure),
                   JUNCO_ERR_MEMORY, "share a buffer");
    assert_runs(&r, "prefill");
    r.device->table->forget(r.device, ones);
    assert_refused(run(&r, "prefill"), JUNCO_ERR_ARGUMENT, "a matrix that it has not loaded");
    tear_down(&r);

    float outside[WIDTH] = {0};
    assert_ok(set_up(&r, "", NULL));
    record(&r, "prefill", &MATRIX);
    r.device->table->add_normed(r.device, (jn_rows){0}, (jn_rows){outside, WIDTH}, 1, WIDTH,
                                (jn_norm){ones, 1}, 1);
    assert_refused(r.device->table->finish(r.device, &failure), JUNCO_ERR_ARGUMENT,
                   "memory that it has not shared");
    tear_down(&r);
}

TEST(tokens_allocate_nothing_and_independent_work_has_no_barrier)
{
    rig r;
    jn_pages outs[3] = {0};
    jn_op_product products[3];
    assert_ok(set_up(&r, "phone", NULL));
    for (size_t i = 0; i < 3; i++) {
        assert_ok(r.device->table->share(r.device, sizeof(float) * WIDTH, &outs[i], &failure));
        products[i] = (jn_op_product){.weights = &MATRIX, .out = {outs[i].data, WIDTH}};
    }
    assert_runs(&r, "decode");
    const unsigned n_allocations = counts->n_allocations;
    const unsigned n_barriers = counts->n_barriers; /* those that open and close a batch */
    r.device->table->project(r.device, (jn_op_input){.x = {r.pages.data, WIDTH}, .n_tokens = 1},
                             products, 3);
    assert_ok(r.device->table->finish(r.device, &failure));
    assert_ok(r.device->table->finish(r.device, &failure)); /* which has nothing to submit */
    assert_int_equal(counts->n_dispatches, 4);
    assert_int_equal(counts->n_barriers, 2 * n_barriers);
    assert_int_equal(counts->n_allocations, n_allocations);
    assert_int_equal(counts->n_submissions, 2);
    for (size_t i = 0; i < 3; i++) {
        jn_pages_free(&outs[i]);
    }
    record(&r, "decode", &MATRIX); /* which closing drops */
    tear_down(&r);
}

/* A tile costs as much for 5 tokens as for 64, so this is 2.2 batches' worth. Each product adds
 * its bias to the results. */
TEST(long_work_is_split)
{
    enum { ROWS = 1024, COLUMNS = 1024 };
    const size_t n_tokens = 5;
    const size_t n_products = 140;
    rig r;
    jn_pages rows = {0};
    float *weights = allocated((size_t)ROWS * COLUMNS, sizeof(float));
    const jn_matrix matrix = {(const uint8_t *)weights, JN_F32, ROWS, COLUMNS,
                              sizeof(float) * COLUMNS,  ones,   NULL};
    assert_ok(set_up(&r, "", NULL));
    const jn_device_table *table = r.device->table;
    assert_ok(table->share(r.device, n_tokens * sizeof(float) * (COLUMNS + ROWS), &rows, &failure));
    assert_ok(table->reserve(r.device, &(jn_demands){.n_tokens = n_tokens, .longest_row = COLUMNS},
                             &failure));
    assert_ok(table->load(r.device, ones, &matrix, &r.copied_bytes, &failure));
    const jn_rows x = {rows.data, COLUMNS + ROWS};
    const jn_op_product product = {
        .weights = &matrix, .combine = JN_ADD, .out = {x.data + COLUMNS, x.stride}};
    table->mark(r.device, ones, "prefill", &r.tally);
    for (size_t i = 0; i < n_products; i++) {
        table->project(r.device, (jn_op_input){.x = x, .n_tokens = n_tokens}, &product, 1);
    }
    assert_ok(table->finish(r.device, &failure));
    assert_true(jn_row(product.out, n_tokens - 1)[ROWS - 1] == (float)n_products);
    assert_int_equal(r.tally.n_submissions, 3);
    assert_int_equal(counts->n_submissions, 3);
    jn_pages_free(&rows);
    tear_down(&r);
    free(weights);
}

/* A segment costs as much for one position as for all, so this too is two batches' worth. */
TEST(but_one_token_is_not)
{
    enum { SIZE = 512, N_HEADS = 64 };
    rig r;
    jn_pages segment = {0};
    jn_pages rows = {0};
    const jn_attention_shape shape = {.n_heads = N_HEADS, .n_kv_heads = 1, .head_size = SIZE};
    assert_ok(set_up(&r, "", NULL));
    const jn_device_table *table = r.device->table;
    assert_ok(table->share(r.device, (size_t)JN_SEGMENT_TOKENS * SIZE * 4, &segment, &failure));
    assert_ok(table->share(r.device, sizeof(float) * N_HEADS * SIZE, &rows, &failure));
    assert_ok(table->reserve(r.device, &(jn_demands){.attention = &shape}, &failure));
    const jn_rows heads = {rows.data, (size_t)N_HEADS * SIZE};
    for (size_t i = 0; i < 260; i++) {
        table->attend(r.device, &(jn_op_attention){.shape = &shape,
                                                   .q = heads,
                                                   .out = heads,
                                                   .n_tokens = 1,
                                                   .segments = &segment,
                                                   .n_segments = 1});
    }
    assert_ok(table->finish(r.device, &failure));
    assert_int_equal(counts->n_submissions, 1);
    jn_pages_free(&segment);
    jn_pages_free(&rows);
    tear_down(&r);
}

static size_t cache_bytes_read(const char *folder)
{
    rig r;
    assert_ok(set_up(&r, "", folder));
    assert_runs(&r, "prefill");
    tear_down(&r);
    return counts->cache_bytes;
}

TEST(the_pipeline_cache_is_used_only_if_it_is_whole)
{
    char folder[] = "/tmp/junco-pipelines-XXXXXX";
    char pattern[64];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/*", mkdtemp(folder));
    assert_int_equal(cache_bytes_read(folder), 0);
    const size_t size = cache_bytes_read(folder);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_true(size >= 32 && found.gl_pathc == 1);
    FILE *file = fopen(found.gl_pathv[0], "r+e");
    assert_true(file && fputc(0xEE, file) != EOF && fclose(file) == 0);
    assert_int_equal(cache_bytes_read(folder), 0);
    assert_int_equal(cache_bytes_read(folder), size);
    assert_int_equal(truncate(found.gl_pathv[0], 20), 0);
    assert_int_equal(cache_bytes_read(folder), 0);
    globfree(&found);
    assert_true(folder_remove(folder));
    assert_int_equal(cache_bytes_read(folder), 0); /* and it cannot be saved */
}

typedef struct sharer {
    jn_device *device;
    size_t n_shared;
} sharer;

static void share_and_free(void *argument)
{
    sharer *s = argument;
    for (size_t i = 0; i < 100; i++) {
        jn_pages pages = {0};
        s->n_shared += s->device->table->share(s->device, 1000 * i + 1, &pages, NULL) == JUNCO_OK;
        jn_pages_free(&pages);
    }
}

TEST(other_threads_share_while_one_works)
{
    rig r;
    assert_ok(set_up(&r, "android", NULL));
    assert_runs(&r, "decode");
    sharer sharers[2] = {{r.device, 0}, {r.device, 0}};
    jn_thread *threads[] = {jn_thread_create(share_and_free, &sharers[0]),
                            jn_thread_create(share_and_free, &sharers[1])};
    for (size_t i = 0; i < 50; i++) {
        assert_runs(&r, "decode");
    }
    jn_thread_join(threads[0]);
    jn_thread_join(threads[1]);
    assert_int_equal(sharers[0].n_shared + sharers[1].n_shared, 200);
    tear_down(&r);
}

static void assert_changed(uint64_t *fingerprint, const jn_device_options *options)
{
    assert_int_not_equal(jn_vulkan_fingerprint(options), *fingerprint);
    *fingerprint = jn_vulkan_fingerprint(options);
}

TEST(the_fingerprint_follows_the_loader_and_the_drivers)
{
    char folder[] = "/tmp/junco-drivers-XXXXXX";
    const char *const folders[] = {mkdtemp(folder)};
    const jn_device_options options = {.library_folders = folders, .n_library_folders = 1};
    uint64_t fingerprint = jn_vulkan_fingerprint(&options);
    setenv("XDG_DATA_HOME", folder, 1);
    assert_int_equal(jn_vulkan_fingerprint(&options), fingerprint);
    assert_true(folder_write(folder, "libvulkan.so.1", "a loader"));
    assert_changed(&fingerprint, &options);
    assert_true(folder_write(folder, "vulkan/icd.d/new.json",
                             "{\"ICD\": {\"library_path\" : \"../new.so\"}}"));
    assert_changed(&fingerprint, &options);
    assert_true(folder_write(folder, "vulkan/new.so", "a driver"));
    assert_changed(&fingerprint, &options);
    assert_true(folder_write(folder, "vulkan/new.so", "its next version"));
    assert_changed(&fingerprint, &options);
    setenv("MESA_VK_DEVICE_SELECT", "1002:1234", 1);
    assert_changed(&fingerprint, &options);
    unsetenv("MESA_VK_DEVICE_SELECT");
    unsetenv("XDG_DATA_HOME");
    assert_true(folder_remove(folder));
}

static void *run_all(void *n_failed)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_or_old_driver_is_refused_with_the_remedy),
        cmocka_unit_test(every_allocation_may_fail),
        cmocka_unit_test(the_drivers_count_of_allocations_is_kept_to),
        cmocka_unit_test(a_lost_device_is_an_error_that_lasts),
        cmocka_unit_test(wrong_results_come_when_they_are_asked_for),
        cmocka_unit_test(weights_are_imported_only_where_that_works),
        cmocka_unit_test(a_mapped_file_is_used_in_place_or_else_copied),
        cmocka_unit_test(what_it_cannot_run_is_refused),
        cmocka_unit_test(tokens_allocate_nothing_and_independent_work_has_no_barrier),
        cmocka_unit_test(long_work_is_split),
        cmocka_unit_test(but_one_token_is_not),
        cmocka_unit_test(the_pipeline_cache_is_used_only_if_it_is_whole),
        cmocka_unit_test(other_threads_share_while_one_works),
        cmocka_unit_test(the_fingerprint_follows_the_loader_and_the_drivers),
    };
    *(int *)n_failed = cmocka_run_group_tests(tests, NULL, NULL);
    return NULL;
}

int main(void)
{
    void *shim = dlopen(SHIM "/libvulkan.so.1", RTLD_NOW);
    counts = shim ? dlsym(shim, "fake_vulkan_counts") : NULL;
    for (size_t i = 0; i < JN_COUNT(ones); i++) {
        ones[i] = 1;
    }
    int n_failed = 1;
    pthread_t thread;
    pthread_attr_t small;
    return !counts || pthread_attr_init(&small) || pthread_attr_setstacksize(&small, STACK_BYTES) ||
           pthread_create(&thread, &small, run_all, &n_failed) || pthread_join(thread, NULL) ||
           n_failed;
}
