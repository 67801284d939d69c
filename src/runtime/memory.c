#include "runtime/memory.h"

#include "base/array.h"
#include "runtime/chunk.h"

#include <stdlib.h>

bool jn_segments_reserve(jn_segments *segments, size_t count, size_t size_bytes)
{
    while (segments->count < count) {
        jn_pages *items =
            jn_grow(segments->items, &segments->capacity, segments->count + 1, sizeof *items);
        if (!items) {
            return false;
        }
        segments->items = items;
        items[segments->count] = (jn_pages){0};
        if (!jn_pages_reserve(&items[segments->count], size_bytes, 1)) {
            return false;
        }
        segments->count++;
    }
    return true;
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
}

static bool reserve_attention(jn_run_memory *m, const jn_attention_kind *kind, jn_reach reach,
                              jn_run_needs needs)
{
    const size_t count = jn_divide_up(needs.n_cached, JN_SEGMENT_TOKENS);
    return jn_pages_reserve(&m->rotations[reach], needs.n_span,
                            kind->shape.rotary_size * sizeof(float)) &&
           jn_segments_reserve(&m->segments[reach],
                               reach == JN_SLIDING ? jn_min(count, m->n_ring_segments) : count,
                               kind->n_caches * jn_cpu_segment_bytes(&kind->shape, m->kv_type));
}

static bool reserve_states(jn_run_memory *m, const jn_model *model)
{
    if (m->states.data || model->state_floats == 0) {
        return true;
    }
    if (!jn_pages_reserve(&m->states, model->state_floats, sizeof(float))) {
        return false;
    }
    jn_pages_expect_dense(&m->states);
    /* Reading first would map the kernel's shared page of zeros, and fault again at the write. */
    for (size_t at = 0; at < m->states.size_bytes; at += 4096) {
        ((volatile uint8_t *)m->states.data)[at] = 0;
    }
    return true;
}

bool jn_run_memory_reserve(jn_run_memory *memory, const jn_model *model, jn_run_needs needs)
{
    bool ok = true;
    for (jn_buffer i = JN_BUFFER_STREAM; ok && i < JN_N_BUFFERS; i++) {
        memory->strides[i] = jn_padded_stride(model->widths[i]);
        ok =
            jn_pages_reserve(&memory->buffers[i], i < JN_BUFFER_WIDE ? needs.n_span : needs.n_chunk,
                             memory->strides[i] * sizeof(float));
    }
    for (jn_reach i = JN_FULL; ok && i < JN_N_REACHES; i++) {
        ok = !model->attention[i].n_caches ||
             reserve_attention(memory, &model->attention[i], i, needs);
    }
    const size_t layer_row_bytes =
        model->layer_table.tensor ? jn_acquire(&model->layer_table).row_bytes : 0;
    return ok && jn_pages_reserve(&memory->embedding_row, model->info.d_model, sizeof(float)) &&
           jn_pages_reserve(&memory->layer_rows, needs.n_span, layer_row_bytes) &&
           jn_pages_reserve(&memory->logits, needs.n_logits, model->info.n_vocab * sizeof(float)) &&
           reserve_states(memory, model);
}

void jn_run_memory_free(jn_run_memory *memory)
{
    for (size_t i = 0; i < JN_N_BUFFERS; i++) {
        jn_pages_free(&memory->buffers[i]);
    }
    for (size_t i = 0; i < JN_N_REACHES; i++) {
        jn_pages_free(&memory->rotations[i]);
        jn_segments_free(&memory->segments[i]);
    }
    jn_pages_free(&memory->embedding_row);
    jn_pages_free(&memory->layer_rows);
    jn_pages_free(&memory->logits);
    jn_pages_free(&memory->states);
}
