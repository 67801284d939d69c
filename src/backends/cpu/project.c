/* Matrix products. The input is prepared once, a few tokens to an item; then each item is a panel
 * of one matrix's rows, run against all the tokens. */
#include "backends/cpu/cpu.h"

#include "base/sizes.h"

#include <string.h>

enum {
    MIN_TILED_TOKENS = 3, /* unpacking a tile costs about as much as one direct product */
    SLICE_TOKENS = 512,   /* the most whose results a thread holds at once */
};

typedef struct scratch {
    uint8_t tile[JN_TILE_BYTES];
    float results[2][SLICE_TOKENS * JN_PANEL_ROWS];
} scratch;

_Static_assert(sizeof(scratch) <= JN_SCRATCH_BYTES, "a thread's scratch must hold a slice");

typedef struct job {
    const jn_cpu *cpu;
    jn_rows x;
    size_t n_tokens;
    size_t n_columns;
    jn_norm norm;
    const jn_cpu_product *products;
    bool tiled;
    size_t n_coded; /* n_tokens, rounded up to whole token tiles if `tiled` */
    bool wants[3];  /* by jn_input_form */
    jn_rows floats; /* `x` after the norm */
} job;

bool jn_cpu_reserve_products(jn_cpu *cpu, size_t n_tokens, size_t n_columns)
{
    const size_t n_codes = jn_round_up(n_tokens, JN_TOKEN_TILE) * jn_divide_up(n_columns, JN_SLAB);
    return jn_pages_reserve(&cpu->inputs[JN_INPUT_WIDE], n_codes, sizeof(jn_codes)) &&
           jn_pages_reserve(&cpu->inputs[JN_INPUT_NARROW], n_codes, sizeof(jn_codes)) &&
           jn_pages_reserve(&cpu->inputs[JN_INPUT_FLOATS], n_tokens * jn_padded_stride(n_columns),
                            sizeof(float));
}

static void encode_token(const job *j, jn_input_form form, size_t token)
{
    const jn_kernels *kernels = j->cpu->kernels;
    jn_codes *codes = (jn_codes *)j->cpu->inputs[form].data + token;
    const size_t n_slabs = jn_divide_up(j->n_columns, JN_SLAB);
    if (token < j->n_tokens) {
        kernels->quantize(codes, j->n_coded, jn_row(j->floats, token), j->n_columns, form);
    } else {
        for (size_t slab = 0; slab < n_slabs; slab++) {
            memset(codes + slab * j->n_coded, 0, sizeof *codes);
        }
    }
    for (size_t slab = 0; j->tiled && kernels->interleave && token % 2 && slab < n_slabs; slab++) {
        kernels->interleave(codes - 1 + slab * j->n_coded);
    }
}

static void prepare_tokens(const void *argument, size_t item, size_t thread)
{
    const job *j = argument;
    (void)thread;
    for (size_t t = item * JN_TOKEN_TILE; t < jn_min((item + 1) * JN_TOKEN_TILE, j->n_coded); t++) {
        if (j->norm.weights && t < j->n_tokens) {
            jn_cpu_rms_norm(j->cpu, jn_row(j->floats, t), jn_row(j->x, t), j->norm, j->n_columns);
        }
        for (jn_input_form form = JN_INPUT_WIDE; form <= JN_INPUT_NARROW; form++) {
            if (j->wants[form]) {
                encode_token(j, form, t);
            }
        }
    }
}

/* `product` has the fields that do not depend on the matrix. */
static void multiply(const job *j, const jn_matrix *matrix, size_t row, size_t token,
                     jn_product *product)
{
    const jn_input_form form = jn_input_form_of(matrix->type);
    product->weights = matrix->data + row * matrix->row_bytes;
    product->row_bytes = matrix->row_bytes;
    if (form == JN_INPUT_FLOATS) {
        product->floats = jn_row(j->floats, token);
        product->input_stride = j->floats.stride;
    } else {
        product->codes = (const jn_codes *)j->cpu->inputs[form].data + token;
        product->input_stride = j->n_coded;
    }
    (j->tiled ? j->cpu->kernels->tiled : j->cpu->kernels->direct)[matrix->type](product);
}

static void add(float *restrict out, const float *restrict x, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        out[i] += x[i];
    }
}

static size_t count_panels(const jn_cpu_product *product)
{
    return jn_divide_up(product->weights->n_rows, JN_PANEL_ROWS);
}

static void do_panel(const void *argument, size_t item, size_t thread)
{
    const job *j = argument;
    const jn_cpu_product *p = j->products;
    for (; item >= count_panels(p); p++) {
        item -= count_panels(p);
    }
    scratch *s = jn_cpu_scratch(j->cpu, thread);
    const size_t row = item * JN_PANEL_ROWS;
    const size_t n_rows = jn_min(JN_PANEL_ROWS, p->weights->n_rows - row);
    for (size_t first = 0; first < j->n_tokens; first += SLICE_TOKENS) {
        jn_product product = {.n_rows = n_rows,
                              .n_columns = j->n_columns,
                              .n_tokens = jn_min(SLICE_TOKENS, j->n_tokens - first),
                              .out = s->results[0],
                              .tile = s->tile};
        multiply(j, p->weights, row, first, &product);
        if (p->gate) {
            product.out = s->results[1];
            multiply(j, p->gate, row, first, &product);
        }
        for (size_t t = 0; t < product.n_tokens; t++) {
            float *result = s->results[0] + t * JN_PANEL_ROWS;
            float *out = jn_row(p->out, first + t) + row;
            if (p->bias) {
                add(result, p->bias + row, n_rows);
            }
            if (p->gate) {
                j->cpu->kernels->silu_gate(out, result, s->results[1] + t * JN_PANEL_ROWS, n_rows);
            } else if (p->adds) {
                add(out, result, n_rows);
            } else {
                memcpy(out, result, n_rows * sizeof *out);
            }
        }
    }
}

void jn_cpu_project(const jn_cpu *cpu, jn_rows x, size_t n_tokens, jn_norm norm,
                    const jn_cpu_product *products, size_t n_products)
{
    job j = {.cpu = cpu,
             .x = x,
             .n_tokens = n_tokens,
             .n_columns = products->weights->n_columns,
             .norm = norm,
             .products = products,
             .tiled = n_tokens >= MIN_TILED_TOKENS,
             .floats = x};
    j.n_coded = j.tiled ? jn_round_up(n_tokens, JN_TOKEN_TILE) : n_tokens;
    if (norm.weights) {
        j.floats = (jn_rows){cpu->inputs[JN_INPUT_FLOATS].data, jn_padded_stride(j.n_columns)};
    }
    size_t n_panels = 0;
    for (const jn_cpu_product *p = products; p < products + n_products; p++) {
        j.wants[jn_input_form_of(p->weights->type)] = true;
        j.wants[jn_input_form_of((p->gate ? p->gate : p->weights)->type)] = true;
        n_panels += count_panels(p);
    }
    jn_pool_run(cpu->pool, prepare_tokens, &j, jn_divide_up(n_tokens, JN_TOKEN_TILE));
    jn_pool_run(cpu->pool, do_panel, &j, n_panels);
}
