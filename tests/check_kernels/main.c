/* junco-check-kernels [--time] [TIER...]
 *
 * Checks every tier that this CPU can run, or those named, which it then must be able to run. It
 * needs no files, so `adb push` can put it on a phone. */
#include "check_kernels/check.h"

#include "base/sizes.h"
#include "platform/cpu.h"
#include "support/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_BUFFERS = 32, MAX_REPORTS = 20, EXIT_SKIPPED = 77 };

static struct {
    void *pages;
    size_t size;
} buffers[MAX_BUFFERS];
static size_t n_buffers;
static size_t n_checks;
static size_t n_failures;

void *guarded(size_t count, size_t item_size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t size = jn_round_up(count * item_size, page);
    uint8_t *pages =
        mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || n_buffers == MAX_BUFFERS ||
        mprotect(pages + size, page, PROT_NONE) != 0) {
        abort();
    }
    buffers[n_buffers].pages = memset(pages, 0xFF, size); /* as floats, these are NaN */
    buffers[n_buffers++].size = size + page;
    return pages + size - count * item_size;
}

float *guarded_floats(size_t n, float size)
{
    float *values = guarded(n, sizeof *values);
    random_floats(values, n, size);
    return values;
}

void release_buffers(void)
{
    for (; n_buffers > 0; n_buffers--) {
        munmap(buffers[n_buffers - 1].pages, buffers[n_buffers - 1].size);
    }
}

void expect_same(const char *name, const void *actual, const void *expected, size_t size)
{
    n_checks++;
    if (memcmp(actual, expected, size) != 0 && ++n_failures <= MAX_REPORTS) {
        printf("  %s: the bits differ\n", name);
    }
}

void expect_close(const char *name, const float *actual, const float *expected, size_t n,
                  float tolerance)
{
    size_t i = 0;
    while (i < n && fabsf(actual[i] - expected[i]) <= tolerance * fmaxf(1, fabsf(expected[i]))) {
        i++;
    }
    n_checks++;
    if (i < n && ++n_failures <= MAX_REPORTS) {
        printf("  %s: value %zu of %zu is %.9g, not %.9g\n", name, i, n, (double)actual[i],
               (double)expected[i]);
    }
}

static bool is_named(const char *name, int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], name) == 0) {
            return true;
        }
    }
    return false;
}

int main(int argc, char **argv)
{
    const bool times = is_named("--time", argc, argv);
    const int n_named = argc - 1 - times;
    unsigned features = jn_cpu_features();
#ifdef JN_EMULATED_AVX512
    if (!(features & JN_CPU_AVX2)) {
        puts("skipped: emulating AVX-512 needs AVX2");
        return EXIT_SKIPPED;
    }
    puts("AVX-512 is emulated");
    features |= JN_CPU_AVX512 | JN_CPU_VNNI;
#endif
    int n_run = 0;
    for (size_t i = 0; jn_tier_at(i); i++) {
        const jn_kernels *k = jn_tier_at(i)->kernels;
        if (n_named && !is_named(k->name, argc, argv)) {
            continue;
        }
        if (jn_tier_at(i)->needs & ~features) {
            printf("%-8s skipped: this CPU cannot run it\n", k->name);
            continue;
        }
        const size_t n_failed_before = n_failures;
        n_run++;
        n_checks = 0;
        random_seed(1);
        check_products(k);
        check_floats(k);
        printf("%-8s %zu checks, %zu failed\n", k->name, n_checks, n_failures - n_failed_before);
        if (times) {
            time_products(k);
        }
    }
    if (n_run < n_named) {
        puts("some tier that was named is unknown, or did not run");
    }
    return n_failures > 0 || n_run < n_named;
}
