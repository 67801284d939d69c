/* The gated delta rule in three steps: the convolution, the recurrence and the gated norm. */
#include "backends/vulkan/gpu.h"

enum { MOST_TOKENS = 256 }; /* the recurrence takes them one by one, however small the heads */

size_t jn_vk_delta_bytes(const jn_delta_shape *shape)
{
    return jn_round_up(jn_delta_channels(shape) + 2 * shape->n_value_heads, 4) * sizeof(float);
}

static uint64_t token_cost(const jn_delta_shape *shape)
{
    return (uint64_t)16 * shape->n_value_heads * shape->head_size * shape->head_size;
}

static void run_slice(jn_gpu *gpu, const jn_op_delta *d, size_t first, size_t n)
{
    const jn_delta_weights *w = d->weights;
    const size_t size = d->shape->head_size;
    const size_t n_heads = d->shape->n_value_heads;
    const size_t n_channels = jn_delta_channels(d->shape);
    const size_t matrix_floats = n_heads * size * size;
    const jn_rows history = {d->state + matrix_floats, 0};
    const jn_vk_view inputs = jn_vk_scratch(gpu, 0, 0, n, jn_vk_delta_bytes(d->shape));
    const jn_vk_view results = jn_vk_scratch(gpu, 1, 0, n, n_heads * size * sizeof(float));
    jn_vk_work steps[] = {
        {.kernel = {JN_SHADER_CONVOLVE, {0}},
         .views = {inputs, jn_vk_rows(gpu, history, 0, 1, (JN_CONVOLUTION_TAPS - 1) * n_channels),
                   jn_vk_rows(gpu, d->qkv, first, n, n_channels),
                   jn_vk_constant(gpu, w->taps, JN_CONVOLUTION_TAPS * n_channels),
                   jn_vk_rows(gpu, d->alpha, first, n, n_heads),
                   jn_vk_rows(gpu, d->beta, first, n, n_heads),
                   jn_vk_constant(gpu, w->decay_rate, n_heads),
                   jn_vk_constant(gpu, w->decay_bias, n_heads)},
         .arguments = {size, d->shape->n_key_heads, n_channels, n},
         .groups = {jn_divide_up(n, 4), n_channels / size},
         .cost = 32 * n * n_channels},
        {.kernel = {JN_SHADER_DELTA, {size / 16}},
         .views = {results, jn_vk_rows(gpu, (jn_rows){d->state, 0}, 0, 1, matrix_floats), inputs},
         .arguments = {d->shape->n_key_heads, n_channels, n},
         .groups = {size / 32, n_heads},
         .cost = n * token_cost(d->shape)},
        {.kernel = {JN_SHADER_GATE, {0}},
         .views = {jn_vk_rows(gpu, d->out, first, n, n_heads * size), results,
                   jn_vk_rows(gpu, d->gate, first, n, n_heads * size),
                   jn_vk_constant(gpu, w->norm.weights, size)},
         .arguments = {size, jn_vk_bits(w->norm.epsilon)},
         .groups = {n, n_heads},
         .cost = 16 * n * n_heads * size},
    };
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        steps[i].may_split = d->n_tokens > 1;
        jn_vk_dispatch(gpu, &steps[i]);
    }
}

void jn_vk_delta_rule(jn_device *device, const jn_op_delta *delta)
{
    jn_gpu *gpu = (jn_gpu *)device;
    const size_t stride =
        jn_max(jn_max(jn_max(delta->qkv.stride, delta->gate.stride), delta->out.stride),
               jn_max(delta->alpha.stride, delta->beta.stride));
    const size_t step = jn_vk_slice(gpu, jn_min(delta->n_tokens, MOST_TOKENS), stride,
                                    jn_vk_delta_bytes(delta->shape), token_cost(delta->shape));
    for (size_t first = 0; first < delta->n_tokens; first += step) {
        run_slice(gpu, delta, first, jn_min(step, delta->n_tokens - first));
    }
}
