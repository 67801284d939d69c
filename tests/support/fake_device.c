#include "support/fake_device.h"

#include "backends/cpu/cpu.h"
#include "base/error.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MATRICES = 256 };

fake_device fakes[JN_N_DEVICES];

typedef struct open_fake {
    jn_cpu cpu; /* whose table is replaced */
    fake_device *fake;
    bool is_probing;
    bool has_submission;
    struct {
        const void *owner;
        jn_matrix matrix;
    } loaded[MAX_MATRICES];
} open_fake;

static bool has_fault(const jn_device *device, fault which)
{
    const open_fake *f = (const open_fake *)device;
    return f->fake->fault == which &&
           (f->is_probing ? f->fake->faults_in_probes : f->fake->n_good_finishes == 0);
}

static junco_status share(jn_device *device, size_t size, jn_pages *pages, junco_error *error)
{
    ((open_fake *)device)->is_probing = false;
    return has_fault(device, LACKS_MEMORY) ? jn_fail(error, JUNCO_ERR_MEMORY, "no fake memory")
                                           : jn_cpu_table.share(device, size, pages, error);
}

static junco_status reserve(jn_device *device, const jn_demands *demands, junco_error *error)
{
    if (((open_fake *)device)->fake->refuses_q8 && demands->attention &&
        demands->kv_type == JUNCO_KV_Q8) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED, "no fake q8");
    }
    return jn_cpu_table.reserve(device, demands, error);
}

static junco_status load(jn_device *device, const void *owner, const jn_matrix *matrix,
                         uint64_t *copied_bytes, junco_error *error)
{
    open_fake *f = (open_fake *)device;
    size_t free_slot = MAX_MATRICES;
    for (size_t i = 0; i < MAX_MATRICES; i++) {
        if (f->loaded[i].owner && f->loaded[i].matrix.data == matrix->data) {
            return JUNCO_OK;
        }
        free_slot = f->loaded[i].owner ? free_slot : i;
    }
    if (free_slot == MAX_MATRICES) {
        return jn_fail_memory(error, "fake matrices");
    }
    f->loaded[free_slot].owner = owner;
    f->loaded[free_slot].matrix = *matrix;
    f->fake->loaded_bytes += matrix->n_rows * matrix->row_bytes;
    *copied_bytes += f->fake->copies_weights ? matrix->n_rows * matrix->row_bytes : 0;
    return JUNCO_OK;
}

/* NULL is every owner. */
static void forget(jn_device *device, const void *owner)
{
    open_fake *f = (open_fake *)device;
    for (size_t i = 0; i < MAX_MATRICES; i++) {
        if (f->loaded[i].owner && (!owner || f->loaded[i].owner == owner)) {
            f->fake->loaded_bytes -= f->loaded[i].matrix.n_rows * f->loaded[i].matrix.row_bytes;
            f->loaded[i].owner = NULL;
        }
    }
}

static uint64_t scratch_bytes(const jn_device *device)
{
    return jn_cpu_reserved_bytes((const jn_cpu *)device);
}

static void mark(jn_device *device, const void *owner, const char *label, jn_tally *tally)
{
    open_fake *f = (open_fake *)device;
    (void)owner;
    f->is_probing = strncmp(label, "probe", 5) == 0;
    tally->seconds += f->fake->is_slow ? 1000 : 0;
    tally->n_submissions += !f->has_submission;
    f->has_submission = true;
}

static void spoil(const jn_device *device, jn_rows out, size_t n_tokens, size_t width)
{
    const bool gives_nan = has_fault(device, GIVES_NAN) || has_fault(device, IS_LOST);
    for (size_t i = 0; (gives_nan || has_fault(device, GIVES_ZEROS)) && i < n_tokens * width; i++) {
        jn_row(out, i / width)[i % width] = gives_nan ? NAN : 0;
    }
}

static void project(jn_device *device, jn_op_input input, const jn_op_product *products, size_t n)
{
    jn_cpu_table.project(device, input, products, n);
    for (size_t i = 0; i < n; i++) {
        spoil(device, products[i].out, input.n_tokens, products[i].weights->n_rows);
    }
}

static void attend(jn_device *device, const jn_op_attention *a)
{
    jn_cpu_table.attend(device, a);
    spoil(device, a->out, a->q.data ? a->n_tokens : 0, a->shape->n_heads * a->shape->head_size);
}

static junco_status finish(jn_device *device, junco_error *error)
{
    open_fake *f = (open_fake *)device;
    if (has_fault(device, IS_LOST)) {
        return jn_fail(error, JUNCO_ERR_IO, "the fake was lost");
    }
    f->has_submission = false;
    f->fake->n_finishes++;
    f->fake->n_probe_finishes += f->is_probing;
    f->fake->n_good_finishes -= !f->is_probing && f->fake->n_good_finishes > 0;
    return JUNCO_OK;
}

static void close_fake(jn_device *device)
{
    open_fake *f = (open_fake *)device;
    forget(device, NULL);
    f->fake->n_closes++;
    jn_cpu_free(&f->cpu);
    free(f);
}

static junco_status open_as(fake_device *fake, jn_device **out, junco_error *error)
{
    static jn_device_table table;
    table = (jn_device_table){share,
                              reserve,
                              load,
                              forget,
                              scratch_bytes,
                              mark,
                              project,
                              jn_cpu_table.add_normed,
                              jn_cpu_table.look_up,
                              attend,
                              jn_cpu_table.delta_rule,
                              finish,
                              close_fake};
    if (fake->kills_the_process) {
        (void)raise(SIGKILL);
    }
    open_fake *f = fake->is_missing ? NULL : calloc(1, sizeof *f);
    *out = (jn_device *)f;
    if (!f) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED, "the fake is missing");
    }
    f->fake = fake;
    fake->n_opens++;
    const junco_status status = jn_cpu_init(&f->cpu, 1, NULL, error);
    f->cpu.device = (jn_device){&table, "fake", "1", !fake->copies_weights};
    return status;
}

static junco_status open_gpu(jn_device **out, const jn_device_options *options, junco_error *error)
{
    (void)options;
    return open_as(&fakes[JN_ON_GPU], out, error);
}

static uint64_t fingerprint(const jn_device_options *options)
{
    (void)options;
    return fakes[JN_ON_GPU].fingerprint;
}

static void describe(const jn_device *device, char *out, size_t size)
{
    jn_copy_text(out, size, device->name);
}

/* The linker finds this before the library's. */
const jn_accelerator_kind *jn_accelerator_kind_of(jn_device_id id)
{
    static const jn_accelerator_kind kind = {open_gpu, fingerprint, describe};
    (void)id;
    return &kind;
}
