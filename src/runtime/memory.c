#include "runtime/memory.h"

#include "base/array.h"
#include "base/error.h"
#include "runtime/chunk.h"

#include <stdlib.h>

static junco_status reserve(const jn_run_memory *owner, jn_pages *pages, uint64_t size,
                            junco_error *error)
{
    if (size <= pages->size_bytes) {
        return JUNCO_OK;
    }
    const bool is_possible = size <= SIZE_MAX / 2;
    if (is_possible && owner && owner->device) {
        return owner->device->table->share(owner->device, (size_t)size, pages, error);
    }
    if (is_possible && owner && owner->sharer != JN_ON_CPU) {
        return jn_runtime_share(owner->runtime, owner->sharer, (size_t)size, pages, error);
    }
    return is_possible && jn_pages_reserve(pages, (size_t)size, 1)
               ? JUNCO_OK
               : jn_fail_memory(error, "the model's caches and activations");
}

junco_status jn_segments_reserve(jn_segments *segments, size_t count, size_t size_bytes,
                                 const jn_run_memory *owner, junco_error *error)
{
    while (segments->count < count) {
        jn_pages *items =
            jn_grow(segments->items, &segments->capacity, segments->count + 1, sizeof *items);
        if (!items) {
            return jn_fail_memory(error, "the model's caches");
        }
        segments->items = items;
        items[segments->count] = (jn_pages){0};
        JN_TRY(reserve(owner, &items[segments->count], size_bytes, error));
        segments->count++;
    }
    return JUNCO_OK;
}

void jn_segments_trim(jn_segments *segments, size_t count)
{
    while (segments->count > count) {
        jn_pages_free(&segments->items[--segments->count]);
    }
}

void jn_segments_free(jn_segments *segments)
{
    jn_segments_trim(segments, 0);
    free(segments->items);
    *segments = (jn_segments){0};
}

enum { N_ACTIVATIONS = JN_N_BUFFERS + JN_N_REACHES + 2, N_SCRATCH = N_ACTIVATIONS + 1 };

/* The activations, and then the logits. */
static jn_pages *scratch_at(const jn_run_memory *memory, size_t index)
{
    jn_run_memory *m = (jn_run_memory *)memory;
    jn_pages *const rest[] = {&m->rotations[JN_FULL], &m->rotations[JN_SLIDING], &m->embedding_row,
                              &m->layer_rows, &m->logits};
    return index < JN_N_BUFFERS ? &m->buffers[index] : rest[index - JN_N_BUFFERS];
}

typedef struct sizes {
    uint64_t scratch[N_SCRATCH];
    size_t n_segments[JN_N_REACHES];
    size_t segment_bytes[JN_N_REACHES];
} sizes;

static sizes sizes_for(const jn_run_memory *m, const jn_model *model, jn_run_needs needs)
{
    sizes s = {0};
    uint64_t *size = s.scratch;
    for (jn_buffer i = JN_BUFFER_STREAM; i < JN_N_BUFFERS; i++) {
        *size++ = (uint64_t)(i < JN_BUFFER_WIDE ? needs.n_span : needs.n_chunk) *
                  jn_padded_stride(model->widths[i]) * sizeof(float);
    }
    for (jn_reach i = JN_FULL; i < JN_N_REACHES; i++) {
        const jn_attention_kind *kind = &model->attention[i];
        const size_t count = kind->n_caches ? jn_divide_up(needs.n_cached, JN_SEGMENT_TOKENS) : 0;
        *size++ = (uint64_t)needs.n_span * kind->shape.rotary_size * sizeof(float);
        s.n_segments[i] = i == JN_SLIDING ? jn_min(count, m->n_ring_segments) : count;
        s.segment_bytes[i] = kind->n_caches * jn_cpu_segment_bytes(&kind->shape, m->kv_type);
    }
    *size++ = model->info.d_model * sizeof(float);
    *size++ =
        model->layer_table.tensor ? (uint64_t)needs.n_span * jn_row_bytes(&model->layer_table) : 0;
    *size = (uint64_t)needs.n_logits * model->info.n_vocab * sizeof(float);
    return s;
}

jn_run_bytes jn_run_memory_bytes(const jn_run_memory *memory, const jn_model *model,
                                 jn_run_needs needs)
{
    const sizes s = sizes_for(memory, model, needs);
    jn_run_bytes bytes = {model->state_floats * sizeof(float), 0};
    for (size_t i = 0; i < JN_N_REACHES; i++) {
        bytes.caches +=
            (uint64_t)jn_max(s.n_segments[i], memory->segments[i].count) * s.segment_bytes[i];
    }
    for (size_t i = 0; i < N_SCRATCH; i++) {
        bytes.scratch += jn_larger(s.scratch[i], scratch_at(memory, i)->size_bytes);
    }
    return bytes;
}

static junco_status reserve_states(jn_run_memory *m, const jn_model *model, junco_error *error)
{
    if (m->states.data || model->state_floats == 0) {
        return JUNCO_OK;
    }
    JN_TRY(reserve(m, &m->states, (uint64_t)model->state_floats * sizeof(float), error));
    jn_pages_expect_dense(&m->states);
    /* Reading first would map the kernel's shared page of zeros, and fault again at the write. */
    for (size_t at = 0; m->states.data && at < m->states.size_bytes; at += 4096) {
        ((volatile uint8_t *)m->states.data)[at] = 0;
    }
    return JUNCO_OK;
}

junco_status jn_run_memory_reserve(jn_run_memory *memory, const jn_model *model, jn_run_needs needs,
                                   junco_error *error)
{
    if (memory->runtime) {
        JN_TRY(jn_runtime_claim(memory->runtime, &memory->claimed_bytes,
                                jn_sum(jn_run_memory_bytes(memory, model, needs)), error));
    }
    const sizes s = sizes_for(memory, model, needs);
    JN_TRY(reserve_states(memory, model, error));
    for (size_t i = 0; i < N_SCRATCH; i++) {
        JN_TRY(reserve(memory, scratch_at(memory, i), s.scratch[i], error));
    }
    for (size_t i = 0; i < JN_N_REACHES; i++) {
        JN_TRY(jn_segments_reserve(&memory->segments[i], s.n_segments[i], s.segment_bytes[i],
                                   memory, error));
    }
    for (size_t i = 0; i < JN_N_BUFFERS; i++) {
        memory->strides[i] = jn_padded_stride(model->widths[i]);
    }
    return JUNCO_OK;
}

void jn_run_memory_shed(jn_run_memory *memory, const jn_model *model)
{
    for (size_t i = 0; i < N_ACTIVATIONS; i++) {
        jn_pages_free(scratch_at(memory, i));
    }
    const uint64_t bytes = jn_sum(jn_run_memory_bytes(memory, model, (jn_run_needs){0}));
    jn_runtime_yield(memory->runtime, &memory->claimed_bytes, bytes);
}

void jn_run_memory_free(jn_run_memory *memory)
{
    for (size_t i = 0; i < N_SCRATCH; i++) {
        jn_pages_free(scratch_at(memory, i));
    }
    for (size_t i = 0; i < JN_N_REACHES; i++) {
        jn_segments_free(&memory->segments[i]);
    }
    jn_pages_free(&memory->states);
    jn_runtime_yield(memory->runtime, &memory->claimed_bytes, 0);
}
