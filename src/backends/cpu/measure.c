/* The machine's limits, from short trials on all of the pool's threads. The multipliers' is the
 * best. Memory is shared with whatever else runs, as it is for decoding, so its speed is the mean.
 */
#include "backends/cpu/cpu.h"

#include "base/error.h"
#include "platform/clock.h"

#include <math.h>
#include <string.h>

enum {
    N_ITEMS = 256,
    ROUNDS_PER_ITEM = 4096,
    BYTES_PER_ITEM = 2 << 20,
};
static const double SECONDS_PER_LIMIT = 0.4;

typedef struct job {
    const jn_kernels *kernels;
    uint8_t *data;
} job;

static void multiply(const void *argument, size_t item, size_t thread)
{
    (void)item;
    (void)thread;
    (void)((const job *)argument)->kernels->multiply_flat_out(ROUNDS_PER_ITEM);
}

static void fill(const void *argument, size_t item, size_t thread)
{
    (void)thread;
    memset(((const job *)argument)->data + item * BYTES_PER_ITEM, 1, BYTES_PER_ITEM);
}

static void read_through(const void *argument, size_t item, size_t thread)
{
    const job *j = argument;
    (void)thread;
    (void)j->kernels->read_flat_out(j->data + item * BYTES_PER_ITEM, BYTES_PER_ITEM);
}

typedef struct rates {
    double best, mean; /* in items a second */
} rates;

static rates time_items(const jn_cpu *cpu, jn_task_fn *task, const job *j, size_t n_items)
{
    const double start = jn_clock_seconds();
    double best = INFINITY;
    double before = start;
    size_t n_done = 0;
    for (; before - start < SECONDS_PER_LIMIT; n_done += n_items) {
        jn_pool_run(cpu->pool, task, j, n_items);
        const double after = jn_clock_seconds();
        best = fmin(best, after - before);
        before = after;
    }
    return (rates){(double)n_items / best, (double)n_done / (before - start)};
}

junco_status jn_cpu_measure(jn_cpu *cpu, size_t buffer_bytes, junco_machine_limits *limits,
                            junco_error *error)
{
    const size_t n_items = buffer_bytes / BYTES_PER_ITEM;
    jn_pages pages = {0};
    if (!jn_pages_reserve(&pages, n_items, BYTES_PER_ITEM)) {
        return jn_fail_memory(error, "measuring the memory's speed");
    }
    jn_pages_expect_dense(&pages);
    const job j = {cpu->kernels, pages.data};
    jn_pool_run(cpu->pool, fill, &j, n_items);
    limits->read_bytes_per_s = time_items(cpu, read_through, &j, n_items).mean * BYTES_PER_ITEM;
    jn_pages_free(&pages);
    limits->int8_macs_per_s = time_items(cpu, multiply, &j, N_ITEMS).best *
                              (double)cpu->kernels->multiply_flat_out(ROUNDS_PER_ITEM);
    return JUNCO_OK;
}
