/* Products, norms and look-ups, against double precision. */
#include "vulkan/check/check.h"

#include "base/array.h"
#include "formats/blocks.h"
#include "support/random.h"

#include <math.h>
#include <stdio.h>

/* A brief run takes the first few. */
static const jn_type TYPES[] = {JN_Q4_K, JN_Q6_K, JN_F16,  JN_F32,    JN_BF16,
                                JN_Q4_0, JN_Q4_1, JN_Q5_0, JN_Q5_1,   JN_Q8_0,
                                JN_Q2_K, JN_Q3_K, JN_Q5_K, JN_IQ4_NL, JN_IQ4_XS};

static size_t count_types(const subject *s)
{
    return s->is_brief ? 3 : JN_COUNT(TYPES);
}

static double clip(double x, jn_range range)
{
    return fmin(fmax(x, range.low), range.high);
}

static void normalise(float *out, const float *x, jn_norm norm, size_t n)
{
    double squares = 0;
    for (size_t i = 0; i < n; i++) {
        squares += (double)x[i] * x[i];
    }
    for (size_t i = 0; i < n; i++) {
        out[i] = norm.weights
                     ? (float)(x[i] / sqrt(squares / (double)n + norm.epsilon) * norm.weights[i])
                     : x[i];
    }
}

/* `weights` is that row, unpacked. */
static double multiply(const jn_matrix *m, size_t row, const float *weights, const float *x)
{
    double sum = m->bias ? m->bias[row] : 0;
    for (size_t i = 0; i < m->n_columns; i++) {
        sum += (double)weights[i] * x[i];
    }
    return m->clips ? clip(sum, m->clips->output) : sum;
}

static double follow(jn_curve curve, double x)
{
    const double sigmoid = 1 / (1 + exp(-x));
    const double gelu = x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2;
    return curve == JN_SIGMOID ? sigmoid
           : curve == JN_SILU  ? x * sigmoid
           : curve == JN_GELU  ? gelu
                               : x;
}

static void work_out(const jn_op_product *p, const float *inputs, operand out)
{
    const jn_matrix *w = p->weights;
    const size_t n = w->n_columns;
    float *unpacked = make_constant(2 * n, 0, 0);
    for (size_t row = 0; row < w->n_rows; row++) {
        jn_dequantize(unpacked, w->type, w->data + row * w->row_bytes, n);
        if (p->times) {
            jn_dequantize(unpacked + n, p->times->type, p->times->data + row * p->times->row_bytes,
                          n);
        }
        for (size_t t = 0; t < out.n_rows; t++) {
            float *at = jn_row(out.expected, t) + row;
            double y = follow(p->curve, multiply(w, row, unpacked, inputs + t * n));
            y *= p->times ? multiply(p->times, row, unpacked + n, inputs + t * n) : 1;
            y = p->cap != 0 ? p->cap * tanh(y / p->cap) : y;
            *at = (float)(p->combine == JN_ADD ? *at + y : p->combine == JN_MULTIPLY ? *at * y : y);
        }
    }
}

static kind kind_of(const subject *s, const jn_op_product *p, size_t n_tokens)
{
    const bool is_quantised = jn_type_find(p->weights->type)->block_values > 1 ||
                              (p->times && jn_type_find(p->times->type)->block_values > 1);
    return s->is_cpu && is_quantised        ? PRODUCT_INT8
           : s->allows_fp16 && n_tokens > 1 ? PRODUCT_FP16
                                            : PRODUCT;
}

/* Each result gets rows of its own, unless `in_place`. */
static void try_products(const subject *s, const char *what, operand x, jn_norm norm,
                         jn_op_product *products, size_t n_products, bool in_place)
{
    const jn_clips *clips = products->weights->clips;
    float *inputs = make_constant(x.n_rows * x.width, 0, 0);
    for (size_t t = 0; t < x.n_rows; t++) {
        normalise(inputs + t * x.width, jn_row(x.expected, t), norm, x.width);
    }
    for (size_t i = 0; clips && i < x.n_rows * x.width; i++) {
        inputs[i] = (float)clip(inputs[i], clips->input);
    }
    operand outs[4];
    for (size_t i = 0; i < n_products; i++) {
        outs[i] = in_place ? x : make_operand(s, x.n_rows, products[i].weights->n_rows, x.lead, 1);
        products[i].out = outs[i].actual;
        work_out(&products[i], inputs, outs[i]);
    }
    begin(s->device, (jn_demands){.n_tokens = x.n_rows, .longest_row = x.width});
    s->device->table->project(s->device, (jn_op_input){x.actual, x.n_rows, norm, false}, products,
                              n_products);
    finish(s->device);
    for (size_t i = 0; i < n_products; i++) {
        const jn_matrix *m = products[i].weights;
        char name[128];
        snprintf(name, sizeof name, "%s %zu: %s, %zu by %zu at %u, for %zu tokens", what, i,
                 jn_type_find(m->type)->name, m->n_rows, m->n_columns,
                 (unsigned)((uintptr_t)m->data % 16), x.n_rows);
        expect_close(name, kind_of(s, &products[i], x.n_rows), outs[i]);
    }
    release(s);
}

static void try_plain(const subject *s, jn_type type, size_t n_rows, size_t n_columns,
                      size_t offset, size_t n_tokens, size_t lead)
{
    const jn_matrix matrix = make_matrix(s, type, n_rows, n_columns, offset);
    try_products(s, "product", make_operand(s, n_tokens, n_columns, lead, 1), (jn_norm){0},
                 &(jn_op_product){.weights = &matrix}, 1, false);
}

static void try_type(const subject *s, jn_type type)
{
    const size_t block = jn_type_find(type)->block_values;
    const size_t whole = block == 256 ? 768 : 608;
    const size_t odd_offset = type == JN_F32 ? 4 : 2;
    try_plain(s, type, 67, whole, 0, 1, 0);
    try_plain(s, type, 131, whole, 0, 70, 0);
    if (s->is_brief && type != JN_F16) {
        return;
    }
    try_plain(s, type, 19, block == 1 ? 77 : block, odd_offset, 3, 1);
    try_plain(s, type, 1, block == 1 ? 1 : 3 * block, 12 + odd_offset % 4, 2, 4);
    try_plain(s, type, 65, block == 1 ? 301 : 5 * block, odd_offset, 9, 3);
    if (type == JN_Q4_K || type == JN_F32) {
        try_plain(s, type, 33, 512, 4, 1, 0);
    }
}

static void try_options(const subject *s, size_t n_tokens)
{
    static const jn_clips clips[2] = {{{-1.2F, 0.9F}, {-1.5F, 1.1F}}, {{-1.2F, 0.9F}, {-0.7F, 2}}};
    for (unsigned round = 0; round < 6; round++) {
        jn_matrix m[3] = {make_matrix(s, JN_Q4_K, 75, 512, 0), make_matrix(s, JN_F16, 75, 512, 0),
                          make_matrix(s, JN_Q6_K, 75, 512, 0)};
        jn_op_product products[4];
        for (unsigned i = 0; i < 4; i++) {
            m[i % 3].bias = (round + i) % 3 ? make_constant(75, 0, 1) : NULL;
            m[i % 3].clips = round >= 4 ? &clips[i % 2] : NULL;
            products[i] = (jn_op_product){.weights = &m[i % 3],
                                          .times = (round / 2 + i) % 2 ? &m[(i + 1) % 3] : NULL,
                                          .curve = (jn_curve)((round + i) % 4),
                                          .cap = (round + 2 * i) % 5 == 0 ? 1.5F : 0,
                                          .combine = (jn_combine)((round + i) % 3)};
        }
        const jn_norm norm = {round % 2 ? make_constant(512, 1, 0.5F) : NULL, 0.01F};
        try_products(s, "option", make_operand(s, n_tokens, 512, round, 2), norm, products, 4,
                     false);
    }
    const jn_matrix square = make_matrix(s, JN_Q4_K, 256, 256, 0);
    try_products(s, "in place", make_operand(s, n_tokens, 256, 0, 1), (jn_norm){0},
                 &(jn_op_product){.weights = &square, .combine = JN_ADD}, 1, true);
}

/* Far outside the range of halves, either way, and deep into each curve's tails. */
static void try_extremes(const subject *s, size_t n_tokens)
{
    static const float sizes[] = {1e9F, 1e-9F, 1e3F};
    for (size_t i = 0; i < JN_COUNT(sizes); i++) {
        const jn_matrix m = make_matrix(s, JN_F16, 40, 96, 0);
        jn_op_product products[] = {
            {.weights = &m}, {.weights = &m, .curve = JN_GELU}, {.weights = &m, .curve = JN_SILU}};
        try_products(s, "extreme", make_operand(s, n_tokens, 96, 0, sizes[i]), (jn_norm){0},
                     products, 3, false);
    }
}

void check_products(const subject *s)
{
    for (size_t i = 0; i < count_types(s); i++) {
        try_type(s, TYPES[i]);
    }
    try_options(s, 1);
    try_options(s, 11);
    try_extremes(s, 1);
    try_extremes(s, 7);
    /* Several slices of tokens and of rows, where bindings are small. */
    jn_matrix pair[] = {make_matrix(s, JN_Q6_K, 1500, 256, 0),
                        make_matrix(s, JN_F16, 1500, 256, 0)};
    pair[0].bias = make_constant(1500, 0, 1);
    try_products(s, "wide", make_operand(s, 100, 256, 0, 1), (jn_norm){0},
                 &(jn_op_product){.weights = &pair[0], .times = &pair[1], .curve = JN_SILU}, 1,
                 false);
    if (!s->is_brief && !s->is_cpu) {
        try_plain(s, JN_F32, 8300, 4096, 0, 1, 0);  /* more than the 128 MB that a phone binds */
        try_plain(s, JN_F16, 1100000, 32, 0, 1, 0); /* more rows than one dispatch has workgroups */
        try_plain(s, JN_Q4_K, 5, 16384, 0, 140, 0); /* more tokens than fit the scratch */
    }
}

static void try_norm(const subject *s, size_t n_tokens, size_t width, bool adds)
{
    const operand x = make_operand(s, n_tokens, width, width % 5, 3);
    const operand out = adds ? make_operand(s, n_tokens, width, 1, 1) : x;
    const jn_norm norm = {make_constant(width, 1, 0.5F), 0.01F};
    for (size_t t = 0; t < n_tokens; t++) {
        normalise(jn_row(x.expected, t), jn_row(x.expected, t), norm, width);
        for (size_t i = 0; adds && i < width; i++) {
            jn_row(out.expected, t)[i] =
                (jn_row(out.expected, t)[i] + jn_row(x.expected, t)[i]) * 0.75F;
        }
    }
    begin(s->device, (jn_demands){.n_tokens = n_tokens});
    s->device->table->add_normed(s->device, adds ? out.actual : (jn_rows){0}, x.actual, n_tokens,
                                 width, norm, adds ? 0.75F : 1);
    finish(s->device);
    expect_close(adds ? "an added norm" : "a norm in place", NORM, out);
    release(s);
}

static void try_look_up(const subject *s, jn_type type, size_t n_tokens, size_t n_blocks)
{
    const jn_type_info *info = jn_type_find(type);
    const size_t width = n_blocks * info->block_values;
    const size_t stride = (n_blocks + 1) * info->block_bytes;
    const operand out = make_operand(s, n_tokens, width, 3, 1);
    uint8_t *table = make_pages(s->device, n_tokens * stride).data;
    random_weights(table, type, n_tokens * (width + info->block_values), 1);
    const jn_op_look_up look_up = {
        table + info->block_bytes, stride, type, width, 1.5F, out.actual, n_tokens};
    for (size_t t = 0; t < n_tokens; t++) {
        float *row = jn_row(out.expected, t);
        jn_dequantize(row, type, look_up.bytes + t * stride, width);
        for (size_t i = 0; i < width; i++) {
            row[i] *= look_up.factor;
        }
    }
    begin(s->device, (jn_demands){.n_tokens = n_tokens});
    s->device->table->look_up(s->device, &look_up);
    finish(s->device);
    expect_close(info->name, LOOK_UP, out);
    release(s);
}

void check_rows(const subject *s)
{
    static const size_t widths[] = {1, 31, 256, 1537};
    for (size_t i = 0; i < JN_COUNT(widths); i++) {
        try_norm(s, 1 + 30 * i, widths[i], true);
        try_norm(s, 4 - i, widths[i], false);
    }
    for (size_t i = 0; i < count_types(s); i++) {
        const bool is_float = jn_type_find(TYPES[i])->block_values == 1;
        try_look_up(s, TYPES[i], 1, 1);
        try_look_up(s, TYPES[i], 67, is_float ? 2101 : 9);
    }
}
