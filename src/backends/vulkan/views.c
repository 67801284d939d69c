/* From the addresses in an operation to views of the GPU's buffers. */
#include "backends/vulkan/gpu.h"

#include "base/error.h"

void jn_vk_misuse(jn_gpu *gpu, const char *what)
{
    if (jn_vk_is_well(gpu)) {
        jn_set_error(&gpu->failure, JUNCO_ERR_ARGUMENT,
                     "the GPU was given %s; report this as a bug in junco, and use another device",
                     what);
    }
}

jn_vk_view jn_vk_bytes(jn_gpu *gpu, const void *data, size_t n_rows, size_t size, size_t stride)
{
    if (!data || size == 0) {
        return (jn_vk_view){0};
    }
    jn_vk_view view = jn_vk_find_shared(gpu->sharing, data, (n_rows - 1) * stride + size);
    if (!view.buffer) {
        jn_vk_misuse(gpu, "memory that it has not shared");
    }
    view.stride = stride;
    return view;
}

jn_vk_view jn_vk_rows(jn_gpu *gpu, jn_rows rows, size_t first, size_t n_rows, size_t width)
{
    return jn_vk_bytes(gpu, rows.data ? jn_row(rows, first) : NULL, n_rows, width * sizeof(float),
                       rows.stride * sizeof(float));
}

jn_vk_view jn_vk_constant(jn_gpu *gpu, const float *data, size_t n)
{
    jn_vk_view view = {0};
    if (data && jn_vk_is_well(gpu)) {
        (void)jn_vk_find_constant(&gpu->weights, gpu->owner, data, n * sizeof *data, &view,
                                  gpu->tally ? &gpu->tally->copied_bytes : &(uint64_t){0},
                                  &gpu->failure);
    }
    return view;
}

jn_vk_view jn_vk_scratch(jn_gpu *gpu, size_t which, size_t offset, size_t n_rows, size_t stride)
{
    if (offset + n_rows * stride > gpu->scratch[which].size_bytes) {
        jn_vk_misuse(gpu, "more work than was reserved");
    }
    return (jn_vk_view){gpu->scratch[which].handle, offset, n_rows * stride, stride, false};
}

size_t jn_vk_slice(const jn_gpu *gpu, size_t n_tokens, size_t stride, size_t scratch_bytes,
                   uint64_t cost)
{
    size_t n = jn_min(n_tokens, JN_VK_MAX_GROUPS);
    n = stride ? jn_min(n, gpu->driver->view_bytes / sizeof(float) / stride) : n;
    n = scratch_bytes ? jn_min(n, gpu->scratch[0].size_bytes / scratch_bytes) : n;
    return jn_max(1, cost ? (size_t)jn_smaller(n, gpu->cost_limit / cost) : n);
}
