/* The device itself, and what its operations are recorded with. Private to this folder. */
#ifndef JN_BACKENDS_VULKAN_GPU_H
#define JN_BACKENDS_VULKAN_GPU_H

#include "backends/vulkan/pipelines.h"
#include "backends/vulkan/sharing.h"
#include "backends/vulkan/weights.h"

#include <string.h>

enum {
    JN_VK_MAX_GROUPS = 65535, /* on each axis; every device takes that many */
    JN_VK_MAX_ACCESSES = 128,
};

/* Bytes that a dispatch since the last barrier binds. */
typedef struct jn_vk_access {
    VkDescriptorBufferInfo bytes;
    bool writes;
} jn_vk_access;

typedef struct jn_gpu {
    jn_device device;
    jn_vk_sharing *sharing;
    jn_vk_driver *driver; /* the sharing's */
    jn_vk_weights weights;
    jn_vk_pipelines pipelines;
    bool uses_fp16;
    jn_vk_buffer scratch[2]; /* of one size: the inputs of an operation's main step, and results */
    jn_vk_buffer spare;      /* is bound in place of an operand that there is none of */
    junco_error failure;     /* the first, after which nothing is recorded */

    const void *owner;
    const char *label;
    jn_tally *tally;
    bool is_labelled; /* the label is open in the batch */

    jn_vk_batch batches[2]; /* one is recorded while the other runs */
    jn_vk_batch *batch;
    uint64_t cost, cost_limit; /* of a batch */
    double clock;
    jn_vk_access accesses[JN_VK_MAX_ACCESSES];
    size_t n_accesses;
} jn_gpu;

/* One dispatch. */
typedef struct jn_vk_work {
    jn_vk_kernel kernel;
    jn_vk_view views[JN_VK_BINDINGS]; /* in order of binding */
    uint32_t arguments[8];
    uint32_t groups[3]; /* 0 is 1 */
    uint64_t cost;      /* in multiply-adds, roughly */
    bool may_split;     /* it counts towards ending the batch, as a single token's work does not */
} jn_vk_work;

static inline uint32_t jn_vk_bits(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline bool jn_vk_is_well(const jn_gpu *gpu)
{
    return gpu->failure.status == JUNCO_OK;
}

/* record.c */
void jn_vk_dispatch(jn_gpu *gpu, const jn_vk_work *work);
void jn_vk_mark(jn_device *device, const void *owner, const char *label, jn_tally *tally);
junco_status jn_vk_drain(jn_gpu *gpu, junco_error *error); /* finishes, and keeps the mark */

/* views.c. Each gives a view of none for NULL, and fails the device for what it cannot bind. */
void jn_vk_misuse(jn_gpu *gpu, const char *what);
jn_vk_view jn_vk_bytes(jn_gpu *gpu, const void *data, size_t n_rows, size_t size, size_t stride);
jn_vk_view jn_vk_rows(jn_gpu *gpu, jn_rows rows, size_t first, size_t n_rows, size_t width);
jn_vk_view jn_vk_constant(jn_gpu *gpu, const float *data, size_t n);
jn_vk_view jn_vk_scratch(jn_gpu *gpu, size_t which, size_t offset, size_t n_rows, size_t stride);

/* How many tokens, from 1 to `n_tokens`, fit one binding at `stride` floats each, and the scratch
 * at `scratch_bytes` each, and a batch at `cost` each. Any of those may be 0. */
size_t jn_vk_slice(const jn_gpu *gpu, size_t n_tokens, size_t stride, size_t scratch_bytes,
                   uint64_t cost);

/* The operations of jn_device_table, and the scratch that each needs for a token. */
void jn_vk_project(jn_device *device, jn_op_input input, const jn_op_product *products,
                   size_t n_products);
void jn_vk_add_normed(jn_device *device, jn_rows out, jn_rows x, size_t n_tokens, size_t width,
                      jn_norm norm, float factor);
void jn_vk_look_up(jn_device *device, const jn_op_look_up *look_up);
void jn_vk_attend(jn_device *device, const jn_op_attention *attention);
void jn_vk_delta_rule(jn_device *device, const jn_op_delta *delta);
size_t jn_vk_product_bytes(size_t n_columns);
size_t jn_vk_attention_bytes(const jn_attention_shape *shape);
size_t jn_vk_delta_bytes(const jn_delta_shape *shape);

/* What one layer takes of a segment. */
size_t jn_vk_segment_bytes(const jn_attention_shape *shape, junco_kv_type kv_type);

#endif
