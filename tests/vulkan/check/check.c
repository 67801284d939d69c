#include "vulkan/check/check.h"

#include "support/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_BUFFERS = 256, MAX_REPORTS = 20 };

/* Rounding to the cache's type may fall either way for values that differ in their last bits. The
 * errors of rounded inputs are largest where one product multiplies another. */
static const struct {
    const char *name;
    double bound;
} KINDS[N_KINDS] = {
    [PRODUCT] = {"products", 5e-5},
    [PRODUCT_FP16] = {"products of fp16 inputs", 1e-2},
    [PRODUCT_INT8] = {"products of int8 inputs", 2e-1},
    [NORM] = {"norms", 1e-5},
    [LOOK_UP] = {"look-ups", 1e-6},
    [ATTENTION_F32] = {"attention, f32 cache", 1e-4},
    [ATTENTION_F16] = {"attention, f16 cache", 1e-2},
    [ATTENTION_Q8] = {"attention, q8 cache", 1e-1},
    [DELTA_RULE] = {"the delta rule", 1e-4},
};

const char OWNER[] = "probe.check";

static jn_pages buffers[MAX_BUFFERS];
static size_t n_buffers;
static struct {
    void *pages;
    size_t size;
} mappings[MAX_BUFFERS];
static size_t n_mappings;

static struct {
    size_t n_checks[N_KINDS];
    double worst[N_KINDS];
    size_t n_all, n_failures;
} results;

void must(junco_status status, const junco_error *error)
{
    if (status != JUNCO_OK) {
        printf("  failed: %s\n", error->message);
        fflush(stdout);
        abort();
    }
}

static void need(bool holds)
{
    must(holds ? JUNCO_OK : JUNCO_ERR_MEMORY, &(junco_error){.message = "out of memory"});
}

jn_pages make_pages(jn_device *device, size_t size_bytes)
{
    junco_error error;
    need(n_buffers < MAX_BUFFERS);
    if (device) {
        must(device->table->share(device, size_bytes, &buffers[n_buffers], &error), &error);
    } else {
        need(jn_pages_reserve(&buffers[n_buffers], size_bytes, 1));
    }
    return buffers[n_buffers++];
}

static size_t count_floats(operand o)
{
    return o.lead + o.n_rows * o.actual.stride;
}

operand make_operand(const subject *s, size_t n_rows, size_t width, size_t lead, float size)
{
    const size_t stride = lead % 4 ? width + lead : jn_padded_stride(width);
    operand o = {{NULL, stride}, {NULL, stride}, n_rows, width, lead};
    const size_t n = count_floats(o);
    float *actual = make_pages(s->device, n * sizeof(float)).data;
    float *expected = make_pages(NULL, n * sizeof(float)).data;
    random_floats(expected, n, size);
    memcpy(actual, expected, n * sizeof(float));
    o.actual.data = actual + lead;
    o.expected.data = expected + lead;
    return o;
}

float *make_constant(size_t n, float middle, float size)
{
    float *values = make_pages(NULL, n * sizeof(float)).data;
    for (size_t i = 0; i < n; i++) {
        values[i] = middle + size * random_float();
    }
    return values;
}

jn_matrix make_matrix(const subject *s, jn_type type, size_t n_rows, size_t n_columns,
                      size_t offset)
{
    enum { DISTINCT_ROWS = 1021 }; /* the rest repeat them, which is quicker */
    const jn_type_info *info = jn_type_find(type);
    const size_t row_bytes = n_columns / info->block_values * info->block_bytes;
    const size_t used = jn_round_up(offset + n_rows * row_bytes, 16);
    const size_t page = jn_page_bytes();
    const size_t size = jn_round_up(used, page);
    uint8_t *pages =
        mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    need(pages != MAP_FAILED && n_mappings < MAX_BUFFERS);
    mappings[n_mappings].pages = memset(pages, 0xFF, size); /* as floats, these are NaN */
    mappings[n_mappings++].size = size + page;
    uint8_t *data = pages + size - used + offset;
    random_weights(data, type, jn_min(n_rows, DISTINCT_ROWS) * n_columns,
                   2 / sqrtf((float)n_columns));
    for (size_t row = DISTINCT_ROWS; row < n_rows; row++) {
        memcpy(data + row * row_bytes, data + row % DISTINCT_ROWS * row_bytes, row_bytes);
    }
    need(mprotect(pages, size, PROT_READ) == 0 && mprotect(pages + size, page, PROT_NONE) == 0);
    const jn_matrix matrix = {data, type, n_rows, n_columns, row_bytes, NULL, NULL};
    if (s->device->table->load) {
        junco_error error;
        must(s->device->table->load(s->device, OWNER, &matrix, &(uint64_t){0}, &error), &error);
    }
    return matrix;
}

void release(const subject *s)
{
    if (s->device->table->forget) {
        s->device->table->forget(s->device, OWNER);
    }
    while (n_buffers > 0) {
        jn_pages_free(&buffers[--n_buffers]);
    }
    for (; n_mappings > 0; n_mappings--) {
        munmap(mappings[n_mappings - 1].pages, mappings[n_mappings - 1].size);
    }
}

void begin(jn_device *device, jn_demands demands)
{
    junco_error error;
    must(device->table->reserve(device, &demands, &error), &error);
    if (device->table->mark) {
        device->table->mark(device, OWNER, OWNER, NULL);
    }
}

void finish(jn_device *device)
{
    junco_error error;
    if (device->table->finish) {
        must(device->table->finish(device, &error), &error);
    }
}

void expect(const char *name, bool holds)
{
    results.n_all++;
    if (!holds && ++results.n_failures <= MAX_REPORTS) {
        printf("  wrong: %s\n", name);
    }
}

void expect_close(const char *name, kind what, operand result)
{
    const float *actual = result.actual.data - result.lead;
    const float *expected = result.expected.data - result.lead;
    double squares = 0;
    double largest = 0;
    bool strayed = false;
    for (size_t i = 0; i < count_floats(result); i++) {
        const double error = fabs((double)actual[i] - expected[i]);
        if (i < result.lead || (i - result.lead) % result.actual.stride >= result.width) {
            strayed = strayed || error != 0;
        } else {
            squares += (double)expected[i] * expected[i];
            largest = isnan(error) ? INFINITY : fmax(largest, error);
        }
    }
    const double share = largest / sqrt(squares / (double)(result.n_rows * result.width));
    char text[256];
    snprintf(text, sizeof text, "%s is off by %.2g%s", name, share,
             strayed ? ", and wrote outside its rows" : "");
    expect(text, share <= KINDS[what].bound && !strayed);
    results.n_checks[what]++;
    results.worst[what] = fmax(results.worst[what], share);
}

bool report(const char *name)
{
    const bool held = results.n_failures == 0;
    for (kind k = PRODUCT; k < N_KINDS; k++) {
        if (results.n_checks[k]) {
            printf("  %-24s %4zu checks, worst error %.1e of %.0e allowed\n", KINDS[k].name,
                   results.n_checks[k], results.worst[k], KINDS[k].bound);
        }
    }
    printf("%s: %zu checks, %zu failed\n", name, results.n_all, results.n_failures);
    memset(&results, 0, sizeof results);
    return held;
}
