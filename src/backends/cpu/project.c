/* Matrix products. The input is prepared once, a few tokens to an item; then each item is a panel
 * of one matrix's rows, run against all the tokens. */
#include "backends/cpu/cpu.h"

#include "base/sizes.h"

#include <string.h>

enum {
    SLICE_TOKENS = 512, /* the most whose results a thread holds at once */
};

typedef struct scratch {
    uint8_t tile[JN_TILE_BYTES];
    float results[2][SLICE_TOKENS * JN_PANEL_ROWS];
} scratch;

_Static_assert(sizeof(scratch) <= JN_SCRATCH_BYTES, "a thread's scratch must hold a slice");

typedef struct job {
    const jn_cpu *cpu;
    jn_op_input input;
    size_t n_columns;
    const jn_op_product *products;
    bool tiled;
    size_t n_coded; /* the tokens, rounded up to whole token tiles unless one goes direct */
    bool wants[JN_N_INPUT_FORMS];
    jn_rows floats; /* the input after its norm and clip */
} job;

bool jn_cpu_reserve_products(jn_cpu *cpu, size_t n_tokens, size_t n_columns)
{
    const size_t n_codes = jn_round_up(n_tokens, JN_TOKEN_TILE) * jn_divide_up(n_columns, JN_SLAB);
    return jn_pages_reserve(&cpu->inputs[JN_INPUT_WIDE], n_codes, sizeof(jn_codes)) &&
           jn_pages_reserve(&cpu->inputs[JN_INPUT_NARROW], n_codes, sizeof(jn_codes)) &&
           jn_pages_reserve(&cpu->inputs[JN_INPUT_SHORTS], n_codes, sizeof(jn_shorts)) &&
           jn_pages_reserve(&cpu->inputs[JN_INPUT_FLOATS], n_tokens * jn_padded_stride(n_columns),
                            sizeof(float));
}

static void encode_token(const job *j, jn_input_form form, size_t token)
{
    const jn_kernels *kernels = j->cpu->kernels;
    jn_codes *codes = (jn_codes *)j->cpu->inputs[form].data + token;
    const size_t n_slabs = jn_divide_up(j->n_columns, JN_SLAB);
    if (token < j->input.n_tokens) {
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

/* Tokens past the end repeat the last, which belongs to the same item. */
static void shorten_token(const job *j, size_t token)
{
    j->cpu->kernels->shorten(j->cpu->inputs[JN_INPUT_SHORTS].data, j->n_coded, token,
                             jn_row(j->floats, jn_min(token, j->input.n_tokens - 1)), j->n_columns);
}

static void condition_token(const job *j, size_t token)
{
    const jn_clips *clips = j->products->weights->clips;
    const float *x = jn_row(j->input.x, token);
    float *out = jn_row(j->floats, token);
    if (j->input.norm.weights) {
        jn_cpu_rms_norm(j->cpu, out, x, j->input.norm, j->n_columns);
        x = out;
    }
    if (clips) {
        j->cpu->kernels->clamp(out, x, clips->input, j->n_columns);
    }
}

static void prepare_tokens(const void *argument, size_t item, size_t thread)
{
    const job *j = argument;
    (void)thread;
    for (size_t t = item * JN_TOKEN_TILE; t < jn_min((item + 1) * JN_TOKEN_TILE, j->n_coded); t++) {
        if (t < j->input.n_tokens) {
            condition_token(j, t);
        }
        for (jn_input_form form = JN_INPUT_WIDE; form <= JN_INPUT_NARROW; form++) {
            if (j->wants[form]) {
                encode_token(j, form, t);
            }
        }
        if (j->wants[JN_INPUT_SHORTS]) {
            shorten_token(j, t);
        }
    }
}

static jn_input_form form_for(const job *j, const jn_matrix *matrix)
{
    return j->input.may_round && j->cpu->kernels->rounded[matrix->type]
               ? JN_INPUT_SHORTS
               : jn_input_form_of(matrix->type);
}

static void add(float *restrict out, const float *restrict x, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        out[i] += x[i];
    }
}

/* `product` has the fields that do not depend on the matrix. */
static void multiply(const job *j, const jn_matrix *matrix, size_t row, size_t token,
                     jn_product *product)
{
    const jn_kernels *kernels = j->cpu->kernels;
    const jn_input_form form = form_for(j, matrix);
    const bool is_tiled = j->tiled || (form == JN_INPUT_FLOATS && product->n_tokens > 1);
    jn_product_fn *kernel = (is_tiled ? kernels->tiled : kernels->direct)[matrix->type];
    product->weights = matrix->data + row * matrix->row_bytes;
    product->row_bytes = matrix->row_bytes;
    product->input_stride = j->n_coded;
    if (form == JN_INPUT_FLOATS) {
        product->floats = jn_row(j->floats, token);
        product->input_stride = j->floats.stride;
    } else if (form == JN_INPUT_SHORTS) {
        product->shorts = (const jn_shorts *)j->cpu->inputs[form].data + token;
        kernel = kernels->rounded[matrix->type];
    } else {
        product->codes = (const jn_codes *)j->cpu->inputs[form].data + token;
    }
    kernel(product);
    for (size_t t = 0; (matrix->bias || matrix->clips) && t < product->n_tokens; t++) {
        float *result = product->out + t * JN_PANEL_ROWS;
        if (matrix->bias) {
            add(result, matrix->bias + row, product->n_rows);
        }
        if (matrix->clips) {
            kernels->clamp(result, result, matrix->clips->output, product->n_rows);
        }
    }
}

static void finish(const jn_kernels *kernels, const jn_op_product *p, float *out, float *result,
                   const float *times, size_t n)
{
    if (p->combine == JN_REPLACE && p->cap == 0) {
        kernels->activate(out, p->curve, result, times, n);
        return;
    }
    if (p->curve != JN_LINEAR || p->times) {
        kernels->activate(result, p->curve, result, times, n);
    }
    if (p->cap != 0) {
        kernels->soft_cap(result, p->cap, n);
    }
    if (p->combine == JN_ADD) {
        add(out, result, n);
    } else {
        kernels->scale(out, result, 1, p->combine == JN_MULTIPLY ? out : NULL, n);
    }
}

static size_t count_panels(const jn_op_product *product)
{
    return jn_divide_up(product->weights->n_rows, JN_PANEL_ROWS);
}

static void do_panel(const void *argument, size_t item, size_t thread)
{
    const job *j = argument;
    const jn_op_product *p = j->products;
    for (; item >= count_panels(p); p++) {
        item -= count_panels(p);
    }
    scratch *s = jn_cpu_scratch(j->cpu, thread);
    const size_t row = item * JN_PANEL_ROWS;
    const size_t n_rows = jn_min(JN_PANEL_ROWS, p->weights->n_rows - row);
    for (size_t first = 0; first < j->input.n_tokens; first += SLICE_TOKENS) {
        jn_product product = {.n_rows = n_rows,
                              .n_columns = j->n_columns,
                              .n_tokens = jn_min(SLICE_TOKENS, j->input.n_tokens - first),
                              .out = s->results[0],
                              .tile = s->tile};
        multiply(j, p->weights, row, first, &product);
        if (p->times) {
            product.out = s->results[1];
            multiply(j, p->times, row, first, &product);
        }
        for (size_t t = 0; t < product.n_tokens; t++) {
            const size_t at = t * JN_PANEL_ROWS;
            if (t + JN_ROWS_AHEAD < product.n_tokens) {
                jn_cpu_ask_for(jn_row(p->out, first + t + JN_ROWS_AHEAD) + row, n_rows);
            }
            finish(j->cpu->kernels, p, jn_row(p->out, first + t) + row, s->results[0] + at,
                   p->times ? s->results[1] + at : NULL, n_rows);
        }
    }
}

void jn_cpu_project(const jn_cpu *cpu, jn_op_input input, const jn_op_product *products,
                    size_t n_products)
{
    job j = {.cpu = cpu,
             .input = input,
             .n_columns = products->weights->n_columns,
             .products = products,
             .floats = input.x};
    if (input.norm.weights || products->weights->clips) {
        j.floats = (jn_rows){cpu->inputs[JN_INPUT_FLOATS].data, jn_padded_stride(j.n_columns)};
    }
    size_t n_panels = 0;
    for (const jn_op_product *p = products; p < products + n_products; p++) {
        j.wants[form_for(&j, p->weights)] = true;
        j.wants[form_for(&j, p->times ? p->times : p->weights)] = true;
        n_panels += count_panels(p);
    }
    j.tiled = input.n_tokens > cpu->most_direct_tokens || j.wants[JN_INPUT_SHORTS];
    j.n_coded =
        j.tiled || input.n_tokens > 1 ? jn_round_up(input.n_tokens, JN_TOKEN_TILE) : input.n_tokens;
    jn_pool_run(cpu->pool, prepare_tokens, &j, jn_divide_up(input.n_tokens, JN_TOKEN_TILE));
    jn_pool_run(cpu->pool, do_panel, &j, n_panels);
}
