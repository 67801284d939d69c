#include "runtime/memory.h"

#include "backends/cpu/cpu.h"
#include "base/array.h"
#include "base/sizes.h"

#include <stdlib.h>

static bool reserve_segments(jn_run_memory *m, const jn_model *model, size_t n_cached)
{
    const size_t layer_bytes = jn_cpu_segment_bytes(&model->attention, m->kv_type);
    while (m->n_segments * JN_SEGMENT_TOKENS < n_cached) {
        jn_pages *segments =
            jn_grow(m->segments, &m->segment_capacity, m->n_segments + 1, sizeof *segments);
        if (!segments) {
            return false;
        }
        m->segments = segments;
        segments[m->n_segments] = (jn_pages){0};
        if (!jn_pages_reserve(&segments[m->n_segments], model->n_caches, layer_bytes)) {
            return false;
        }
        m->n_segments++;
    }
    return true;
}

static bool reserve_states(jn_run_memory *m, const jn_model *model)
{
    if (m->states.data || model->n_states == 0) {
        return true;
    }
    if (!jn_pages_reserve(&m->states, model->n_states,
                          jn_cpu_delta_state_floats(&model->delta) * sizeof(float))) {
        return false;
    }
    jn_pages_expect_dense(&m->states);
    /* Reading first would map the kernel's shared page of zeros, and fault again at the write. */
    for (size_t at = 0; at < m->states.size_bytes; at += 4096) {
        ((volatile uint8_t *)m->states.data)[at] = 0;
    }
    return true;
}

bool jn_run_memory_reserve(jn_run_memory *memory, const jn_model *model, size_t n_tokens,
                           size_t n_logits, size_t n_cached)
{
    for (size_t i = 0; i < JN_N_BUFFERS; i++) {
        memory->strides[i] = jn_padded_stride(model->widths[i]);
        if (!jn_pages_reserve(&memory->buffers[i], n_tokens, memory->strides[i] * sizeof(float))) {
            return false;
        }
    }
    return jn_pages_reserve(&memory->rotations, n_tokens,
                            model->attention.rotary_size * sizeof(float)) &&
           jn_pages_reserve(&memory->embedding_row, model->info.d_model, sizeof(float)) &&
           jn_pages_reserve(&memory->logits, n_logits, model->info.n_vocab * sizeof(float)) &&
           reserve_states(memory, model) && reserve_segments(memory, model, n_cached);
}

void jn_run_memory_trim(jn_run_memory *memory, size_t n_cached)
{
    while (memory->n_segments > jn_divide_up(n_cached, JN_SEGMENT_TOKENS)) {
        jn_pages_free(&memory->segments[--memory->n_segments]);
    }
}

void jn_run_memory_free(jn_run_memory *memory)
{
    for (size_t i = 0; i < JN_N_BUFFERS; i++) {
        jn_pages_free(&memory->buffers[i]);
    }
    jn_pages_free(&memory->rotations);
    jn_pages_free(&memory->embedding_row);
    jn_pages_free(&memory->logits);
    jn_pages_free(&memory->states);
    jn_run_memory_trim(memory, 0);
    free(memory->segments);
}
