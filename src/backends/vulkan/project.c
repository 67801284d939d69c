/* Matrix products, and the two operations that are a single step for each token. */
#include "backends/vulkan/gpu.h"

enum {
    MIN_TILED_TOKENS = 5,
    TILE = 64,        /* rows and tokens of a workgroup in tiled.comp */
    DIRECT_ROWS = 16, /* likewise in direct.comp */
};

static const jn_range NO_CLIP = {1, -1};

/* Some of an operation's tokens, with their input ready. */
typedef struct slice {
    jn_gpu *gpu;
    size_t first, n_tokens;
    bool is_tiled, may_split;
    uint32_t input_bytes; /* of each value */
    jn_vk_view x;
} slice;

static size_t prepared_bytes(size_t n_columns, size_t value_bytes)
{
    return jn_round_up(n_columns, 32) * value_bytes + 16;
}

size_t jn_vk_product_bytes(size_t n_columns)
{
    return prepared_bytes(n_columns, sizeof(float));
}

/* unpack.glsl's ALIGNMENT */
static uint32_t alignment_of(jn_vk_view rows, jn_type type, size_t n_columns)
{
    const jn_type_info *info = jn_type_find(type);
    const size_t bits =
        rows.offset | rows.stride | (info->block_values > 1 ? info->block_bytes : 0);
    return bits % 4 || n_columns % 32 ? 2 : bits % 16 ? 4 : 16;
}

/* A few tokens' input can be read where it lies, unless a result might overwrite it. */
static bool is_ready(const slice *s, const jn_op_input *input, const jn_op_product *products,
                     size_t n_products)
{
    const jn_matrix *matrix = products->weights;
    bool ready = !s->is_tiled && !s->gpu->driver->is_discrete && !input->norm.weights &&
                 !matrix->clips && matrix->n_columns % 32 == 0 &&
                 (s->x.offset | s->x.stride) % 16 == 0;
    for (const jn_op_product *p = products; ready && p < products + n_products; p++) {
        const jn_vk_view out =
            jn_vk_rows(s->gpu, p->out, s->first, s->n_tokens, p->weights->n_rows);
        ready = out.buffer != s->x.buffer || out.offset >= s->x.offset + s->x.size ||
                s->x.offset >= out.offset + out.size;
    }
    return ready;
}

static void prepare(slice *s, jn_norm norm, const jn_matrix *matrix)
{
    const size_t width = matrix->n_columns;
    const jn_range clip = matrix->clips ? matrix->clips->input : NO_CLIP;
    const jn_vk_work work = {
        .kernel = {JN_SHADER_PREPARE, {s->input_bytes}},
        .views = {jn_vk_scratch(s->gpu, 0, 0, s->n_tokens, prepared_bytes(width, s->input_bytes)),
                  s->x, jn_vk_constant(s->gpu, norm.weights, width)},
        .arguments = {width, jn_vk_bits(norm.epsilon), jn_vk_bits(clip.low), jn_vk_bits(clip.high)},
        .groups = {s->n_tokens},
        .cost = 8 * s->n_tokens * width,
        .may_split = s->may_split};
    jn_vk_dispatch(s->gpu, &work);
    s->x = work.views[0];
}

/* Rows `row` to `row + n_rows` of p's weights, which lie in one piece. */
static void multiply(const slice *s, const jn_op_product *p, size_t row, size_t n_rows,
                     jn_vk_view out, jn_vk_view times)
{
    const jn_matrix *m = p->weights;
    const jn_range clip = m->clips ? m->clips->output : NO_CLIP;
    jn_vk_view weights = jn_vk_find_rows(&s->gpu->weights, m, row);
    jn_vk_view bias = jn_vk_constant(s->gpu, m->bias, m->n_rows);
    weights.size = n_rows * m->row_bytes;
    bias.offset += row * sizeof(float);
    bias.size = n_rows * sizeof(float);
    const jn_vk_work work = {
        .kernel = {s->is_tiled ? JN_SHADER_TILED : JN_SHADER_DIRECT,
                   {m->type, alignment_of(weights, m->type, m->n_columns), s->input_bytes}},
        .views = {out, weights, s->x, bias, times},
        .arguments = {s->n_tokens, n_rows, m->n_columns, p->curve, p->combine, jn_vk_bits(p->cap),
                      jn_vk_bits(clip.low), jn_vk_bits(clip.high)},
        .groups = {jn_divide_up(s->n_tokens, s->is_tiled ? TILE : 1),
                   jn_divide_up(n_rows, s->is_tiled ? TILE : DIRECT_ROWS)},
        .cost = (uint64_t)jn_round_up(s->n_tokens, s->is_tiled ? TILE : 1) * n_rows * m->n_columns,
        .may_split = s->may_split};
    jn_vk_dispatch(s->gpu, &work);
}

static size_t rows_in_piece(const slice *s, const jn_matrix *matrix, size_t row)
{
    const jn_vk_view view = jn_vk_find_rows(&s->gpu->weights, matrix, row);
    if (!view.buffer) {
        jn_vk_misuse(s->gpu, "a matrix that it has not loaded");
    }
    return view.size / matrix->row_bytes;
}

/* How many rows, from `row` on, one dispatch takes. */
static size_t count_rows(const slice *s, const jn_op_product *p, size_t row)
{
    size_t n = (size_t)DIRECT_ROWS * JN_VK_MAX_GROUPS;
    if (s->may_split) {
        const size_t n_tokens = jn_round_up(s->n_tokens, s->is_tiled ? TILE : 1);
        n = jn_min(
            n, jn_max(TILE, s->gpu->cost_limit / n_tokens / p->weights->n_columns / TILE * TILE));
    }
    if (p->times) {
        n = jn_min(n, s->gpu->scratch[1].size_bytes / sizeof(float) / s->n_tokens);
        n = jn_min(n, rows_in_piece(s, p->times, row));
    }
    return jn_min(n, rows_in_piece(s, p->weights, row));
}

static void add_product(const slice *s, const jn_op_product *p)
{
    for (size_t row = 0; row < p->weights->n_rows;) {
        const size_t n_rows = count_rows(s, p, row);
        if (!jn_vk_is_well(s->gpu)) {
            return;
        }
        jn_vk_view times = {0};
        if (p->times) {
            times = jn_vk_scratch(s->gpu, 1, 0, s->n_tokens, n_rows * sizeof(float));
            multiply(s, &(jn_op_product){.weights = p->times}, row, n_rows, times, (jn_vk_view){0});
        }
        const jn_rows out = {p->out.data + row, p->out.stride};
        multiply(s, p, row, n_rows, jn_vk_rows(s->gpu, out, s->first, s->n_tokens, n_rows), times);
        row += n_rows;
    }
}

void jn_vk_project(jn_device *device, jn_op_input input, const jn_op_product *products,
                   size_t n_products)
{
    jn_gpu *gpu = (jn_gpu *)device;
    const size_t n_columns = products->weights->n_columns;
    size_t stride = input.x.stride;
    for (size_t i = 0; i < n_products; i++) {
        stride = jn_max(stride, products[i].out.stride);
    }
    size_t step = jn_vk_slice(gpu, input.n_tokens, stride, jn_vk_product_bytes(n_columns), 0);
    step = step < input.n_tokens && step > TILE ? step / TILE * TILE : step;
    slice s = {.gpu = gpu, .is_tiled = step >= MIN_TILED_TOKENS, .may_split = input.n_tokens > 1};
    s.input_bytes = s.is_tiled && gpu->uses_fp16 ? 2 : 4;
    for (; s.first < input.n_tokens; s.first += step) {
        s.n_tokens = jn_min(step, input.n_tokens - s.first);
        s.x = jn_vk_rows(gpu, input.x, s.first, s.n_tokens, n_columns);
        if (!is_ready(&s, &input, products, n_products)) {
            prepare(&s, input.norm, products->weights);
        }
        for (size_t i = 0; i < n_products; i++) {
            add_product(&s, &products[i]);
        }
    }
}

void jn_vk_add_normed(jn_device *device, jn_rows out, jn_rows x, size_t n_tokens, size_t width,
                      jn_norm norm, float factor)
{
    jn_gpu *gpu = (jn_gpu *)device;
    const size_t step = jn_vk_slice(gpu, n_tokens, jn_max(out.stride, x.stride), 0, 0);
    for (size_t first = 0; first < n_tokens; first += step) {
        const size_t n = jn_min(step, n_tokens - first);
        const jn_vk_work work = {.kernel = {JN_SHADER_ADD_NORMED, {0}},
                                 .views = {jn_vk_rows(gpu, out.data ? out : x, first, n, width),
                                           jn_vk_rows(gpu, out.data ? x : out, first, n, width),
                                           jn_vk_constant(gpu, norm.weights, width)},
                                 .arguments = {width, jn_vk_bits(norm.epsilon), jn_vk_bits(factor)},
                                 .groups = {n},
                                 .cost = 8 * n * width,
                                 .may_split = n_tokens > 1};
        jn_vk_dispatch(gpu, &work);
    }
}

void jn_vk_look_up(jn_device *device, const jn_op_look_up *look_up)
{
    jn_gpu *gpu = (jn_gpu *)device;
    const jn_op_look_up *l = look_up;
    const jn_type_info *info = jn_type_find(l->type);
    const size_t size = l->width / info->block_values * info->block_bytes;
    const size_t stride = jn_max(l->out.stride, jn_divide_up(l->stride_bytes, sizeof(float)));
    const size_t step = jn_vk_slice(gpu, l->n_tokens, stride, 0, 0);
    for (size_t first = 0; first < l->n_tokens; first += step) {
        const size_t n = jn_min(step, l->n_tokens - first);
        const jn_vk_work work = {.kernel = {JN_SHADER_LOOK_UP, {l->type, 2}},
                                 .views = {jn_vk_rows(gpu, l->out, first, n, l->width),
                                           jn_vk_bytes(gpu, l->bytes + first * l->stride_bytes, n,
                                                       size, l->stride_bytes)},
                                 .arguments = {l->width, jn_vk_bits(l->factor)},
                                 .groups = {n},
                                 .cost = 8 * n * l->width,
                                 .may_split = l->n_tokens > 1};
        jn_vk_dispatch(gpu, &work);
    }
}
