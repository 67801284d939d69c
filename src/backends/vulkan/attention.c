/* Attention, with a dispatch for each segment, since each is a buffer of its own.
 *
 * A segment leaves a partial for each query. As many sets of partials as fit the scratch are made
 * side by side, which gives a single token enough workgroups, and later segments continue them. */
#include "backends/vulkan/gpu.h"

enum { BLOCK_ROWS = 8, FEW_ROWS = 2 /* queries in a workgroup, for several tokens and for one */ };

typedef struct job {
    jn_gpu *gpu;
    const jn_op_attention *a;
    uint32_t size, group;
    uint32_t kv_bytes; /* of a value */
    uint32_t n_pairs, half_run;
    size_t first, n_tokens; /* of the slice */
} job;

static uint32_t value_bytes(junco_kv_type kv_type)
{
    return kv_type == JUNCO_KV_Q8 ? 1 : kv_type == JUNCO_KV_F32 ? 4 : 2;
}

size_t jn_vk_segment_bytes(const jn_attention_shape *shape, junco_kv_type kv_type)
{
    const size_t padded = jn_round_up(shape->head_size, 32);
    const size_t token_bytes = kv_type == JUNCO_KV_Q8
                                   ? 2 * padded / 32 * 34
                                   : (shape->head_size + padded) * value_bytes(kv_type);
    return shape->n_kv_heads * JN_SEGMENT_TOKENS * token_bytes;
}

static size_t partial_bytes(size_t head_size)
{
    return (jn_round_up(head_size, 32) + 4) * sizeof(float);
}

size_t jn_vk_attention_bytes(const jn_attention_shape *shape)
{
    return shape->n_heads * partial_bytes(shape->head_size);
}

static jn_vk_view segment_at(const job *j, size_t segment)
{
    const uint8_t *data = j->a->segments[segment % j->a->n_segments].data;
    const jn_vk_view view = jn_vk_bytes(j->gpu, data + j->a->offset, 1,
                                        jn_vk_segment_bytes(j->a->shape, j->a->kv_type), 0);
    if (view.offset % 16) {
        jn_vk_misuse(j->gpu, "a cache that is not aligned");
    }
    return view;
}

static jn_vk_view slice_of(const job *j, jn_rows rows, size_t width)
{
    return jn_vk_rows(j->gpu, rows, j->first, j->n_tokens, width);
}

static void run(const job *j, jn_vk_work work)
{
    work.may_split = j->a->n_tokens > 1;
    jn_vk_dispatch(j->gpu, &work);
}

static void store(job *j)
{
    const jn_op_attention *a = j->a;
    const size_t width = a->shape->n_kv_heads * j->size;
    const size_t stride = jn_max(jn_max(a->k.stride, a->v.stride), a->rotations.stride);
    for (j->first = 0; j->first < a->n_tokens; j->first += j->n_tokens) {
        const size_t position = a->n_before + j->first;
        const size_t slot = position % JN_SEGMENT_TOKENS;
        j->n_tokens = jn_vk_slice(j->gpu, jn_min(a->n_tokens - j->first, JN_SEGMENT_TOKENS - slot),
                                  stride, 0, 0);
        const size_t end = slot + j->n_tokens;
        run(j, (jn_vk_work){.kernel = {JN_SHADER_STORE, {j->kv_bytes}},
                            .views = {segment_at(j, position / JN_SEGMENT_TOKENS),
                                      slice_of(j, a->rotations, a->shape->rotary_size),
                                      slice_of(j, a->k, width),
                                      jn_vk_constant(j->gpu, a->k_norm.weights, j->size),
                                      slice_of(j, a->v, width),
                                      jn_vk_constant(j->gpu, a->v_norm.weights, j->size)},
                            .arguments = {j->size, j->n_pairs, j->half_run, slot, end,
                                          jn_vk_bits(a->k_norm.epsilon),
                                          jn_vk_bits(a->v_norm.epsilon)},
                            .groups = {jn_divide_up(end, 4) - slot / 4, a->shape->n_kv_heads, 2},
                            .cost = 32 * j->n_tokens * width});
    }
}

/* The position after the last that the slice's token sees. */
static size_t end_for(const job *j, size_t token)
{
    return j->a->shape->bidirectional ? j->a->n_positions : j->a->n_before + j->first + token + 1;
}

static void attend_to_segment(const job *j, size_t segment, jn_vk_view partials, jn_vk_view queries,
                              bool continues)
{
    const jn_attention_shape *shape = j->a->shape;
    const size_t n_rows = j->n_tokens * j->group;
    const uint32_t block_rows = j->a->n_tokens > 1 ? BLOCK_ROWS : FEW_ROWS;
    uint32_t lanes = 8;
    while (lanes < 64 && 4 * lanes < j->size) {
        lanes *= 2;
    }
    run(j, (jn_vk_work){
               .kernel = {JN_SHADER_ATTEND, {j->kv_bytes, block_rows}},
               .views = {partials, queries, segment_at(j, segment)},
               .arguments = {j->size, j->group, n_rows, end_for(j, 0) - segment * JN_SEGMENT_TOKENS,
                             !shape->bidirectional, shape->window, continues, lanes},
               .groups = {jn_divide_up(n_rows, block_rows), shape->n_kv_heads},
               .cost = (uint64_t)4 * JN_SEGMENT_TOKENS * j->n_tokens * shape->n_heads * j->size});
}

static void attend_slice(const job *j)
{
    const jn_op_attention *a = j->a;
    const jn_attention_shape *shape = a->shape;
    const size_t n_rows = j->n_tokens * shape->n_heads;
    const size_t head_stride = (size_t)j->size * (shape->gated ? 2 : 1);
    const jn_vk_view q = slice_of(j, a->q, shape->n_heads * head_stride);
    const jn_vk_view queries =
        jn_vk_scratch(j->gpu, 0, 0, n_rows, jn_round_up(j->size, 32) * sizeof(float));
    run(j, (jn_vk_work){.kernel = {JN_SHADER_QUERIES, {j->kv_bytes}},
                        .views = {queries, slice_of(j, a->rotations, shape->rotary_size), q,
                                  jn_vk_constant(j->gpu, a->q_norm.weights, j->size)},
                        .arguments = {j->size, j->n_pairs, j->half_run, head_stride, j->group,
                                      j->n_tokens, jn_vk_bits(a->q_norm.epsilon),
                                      jn_vk_bits(shape->score_scale)},
                        .groups = {j->n_tokens, shape->n_heads},
                        .cost = 16 * n_rows * j->size});

    const size_t first =
        shape->window ? jn_less(end_for(j, 0), shape->window) / JN_SEGMENT_TOKENS : 0;
    const size_t n_segments = jn_divide_up(end_for(j, j->n_tokens - 1), JN_SEGMENT_TOKENS) - first;
    const size_t stride = partial_bytes(j->size);
    const size_t set_bytes = jn_round_up(n_rows * stride, j->gpu->driver->view_alignment);
    const size_t n_sets = jn_max(1, jn_min(n_segments, j->gpu->scratch[1].size_bytes / set_bytes));
    for (size_t i = 0; i < n_segments; i++) {
        attend_to_segment(j, first + i,
                          jn_vk_scratch(j->gpu, 1, i % n_sets * set_bytes, n_rows, stride), queries,
                          i >= n_sets);
    }

    jn_vk_view partials = jn_vk_scratch(j->gpu, 1, 0, n_rows, stride);
    partials.size += (n_sets - 1) * set_bytes;
    run(j, (jn_vk_work){
               .kernel = {JN_SHADER_MERGE, {j->kv_bytes}},
               .views = {slice_of(j, a->out, shape->n_heads * j->size), partials,
                         shape->gated ? q : (jn_vk_view){0}},
               .arguments = {j->size, j->group, j->n_tokens, n_sets, set_bytes / sizeof(float)},
               .groups = {j->n_tokens, shape->n_heads},
               .cost = 8 * n_sets * n_rows * j->size});
}

void jn_vk_attend(jn_device *device, const jn_op_attention *attention)
{
    const jn_op_attention *a = attention;
    const jn_attention_shape *shape = a->shape;
    job j = {.gpu = (jn_gpu *)device,
             .a = a,
             .size = shape->head_size,
             .group = shape->n_heads / shape->n_kv_heads,
             .kv_bytes = value_bytes(a->kv_type),
             .n_pairs = shape->rotary_run >= 2 ? shape->rotary_size / 2 : 0,
             .half_run = shape->rotary_run / 2};
    if (a->k.data) {
        store(&j);
    }
    const size_t stride = jn_max(jn_max(a->q.stride, a->out.stride), a->rotations.stride);
    const size_t most = jn_min(a->n_tokens, (size_t)JN_VK_MAX_GROUPS * BLOCK_ROWS / j.group);
    const size_t step = jn_vk_slice(j.gpu, most, stride, jn_vk_attention_bytes(shape),
                                    (uint64_t)4 * JN_SEGMENT_TOKENS * shape->n_heads * j.size);
    for (j.first = 0; a->q.data && j.first < a->n_tokens; j.first += step) {
        j.n_tokens = jn_min(step, a->n_tokens - j.first);
        attend_slice(&j);
    }
}
