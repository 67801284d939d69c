/* The CPU behind the table that every device has. */
#include "backends/cpu/cpu.h"

#include "base/error.h"
#include "formats/blocks.h"

static jn_cpu *cpu_of(jn_device *device)
{
    return (jn_cpu *)device;
}

static junco_status share(jn_device *device, size_t size_bytes, jn_pages *pages, junco_error *error)
{
    (void)device;
    jn_pages_free(pages);
    return jn_pages_reserve(pages, size_bytes, 1) ? JUNCO_OK : jn_fail_memory(error, "a buffer");
}

static junco_status reserve(jn_device *device, const jn_demands *d, junco_error *error)
{
    /* jn_attend_nearby() multiplies that many rows, however few the tokens. */
    const size_t n_rows = jn_max(d->n_tokens, JN_NEARBY_KEYS);
    return jn_cpu_reserve_products(cpu_of(device), n_rows, d->longest_row) &&
                   (!d->attention ||
                    jn_cpu_reserve_attention(cpu_of(device), d->attention, d->n_positions))
               ? JUNCO_OK
               : jn_fail_memory(error, "the model's activations");
}

static void project(jn_device *device, jn_op_input input, const jn_op_product *products,
                    size_t n_products)
{
    jn_cpu_project(cpu_of(device), input, products, n_products);
}

static void add_normed(jn_device *device, jn_rows out, jn_rows x, size_t n_tokens, size_t width,
                       jn_norm norm, float factor)
{
    jn_cpu_add_normed(cpu_of(device), out, x, n_tokens, width, norm, factor);
}

static void look_up(jn_device *device, const jn_op_look_up *l)
{
    for (size_t t = 0; t < l->n_tokens; t++) {
        float *row = jn_row(l->out, t);
        jn_dequantize(row, l->type, l->bytes + t * l->stride_bytes, l->width);
        cpu_of(device)->kernels->scale(row, row, l->factor, NULL, l->width);
    }
}

static void attend(jn_device *device, const jn_op_attention *attention)
{
    jn_cpu_attend(cpu_of(device), attention);
}

static void delta_rule(jn_device *device, const jn_op_delta *delta)
{
    jn_cpu_delta_rule(cpu_of(device), delta);
}

/* It has no use for the functions that are left out. */
const jn_device_table jn_cpu_table = {.share = share,
                                      .reserve = reserve,
                                      .project = project,
                                      .add_normed = add_normed,
                                      .look_up = look_up,
                                      .attend = attend,
                                      .delta_rule = delta_rule};
