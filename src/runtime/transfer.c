/* A sequence's state as blocks of bytes, for copying it to a file or to another sequence. */
#include "runtime/sequence_state.h"

#include "backends/cpu/cpu.h"
#include "base/error.h"

static size_t segment_bytes(const jn_sequence *s, jn_reach reach)
{
    const jn_attention_kind *kind = &s->model->attention[reach];
    return kind->n_caches * jn_cpu_segment_bytes(&kind->shape, s->memory.kv_type);
}

jn_state_shape jn_sequence_shape(const jn_sequence *sequence)
{
    const size_t sliding_bytes = segment_bytes(sequence, JN_SLIDING);
    return (jn_state_shape){.kv_type = sequence->memory.kv_type,
                            .state_bytes = sequence->model->state_floats * sizeof(float),
                            .sliding_segment_bytes = sliding_bytes,
                            .n_ring_segments = sliding_bytes ? sequence->memory.n_ring_segments : 0,
                            .full_segment_bytes = segment_bytes(sequence, JN_FULL)};
}

jn_mark jn_sequence_mark(const jn_sequence *sequence, const jn_snapshot *snapshot)
{
    return snapshot ? (jn_mark){snapshot->length, snapshot->reached}
                    : (jn_mark){sequence->length, sequence->reached};
}

bool jn_sequence_block(const jn_sequence *sequence, const jn_snapshot *snapshot, size_t index,
                       jn_stretch *block)
{
    const jn_run_memory *m = &sequence->memory;
    const jn_state_shape shape = jn_sequence_shape(sequence);
    const size_t n_segments =
        jn_divide_up(jn_sequence_mark(sequence, snapshot).length, JN_SEGMENT_TOKENS);
    const struct {
        const jn_pages *items;
        size_t count;
        uint64_t size_bytes;
    } runs[] = {
        {snapshot ? &snapshot->states : &m->states, n_segments && shape.state_bytes,
         shape.state_bytes},
        {snapshot ? snapshot->ring.items : m->segments[JN_SLIDING].items,
         jn_min(n_segments, (size_t)shape.n_ring_segments), shape.sliding_segment_bytes},
        {m->segments[JN_FULL].items, !snapshot && shape.full_segment_bytes ? n_segments : 0,
         shape.full_segment_bytes},
    };
    for (size_t i = 0; i < sizeof runs / sizeof runs[0]; index -= runs[i++].count) {
        if (index < runs[i].count) {
            *block = (jn_stretch){runs[i].items[index].data, (size_t)runs[i].size_bytes};
            return true;
        }
    }
    return false;
}

junco_status jn_sequence_make_blank(jn_sequence *sequence, jn_mark mark, junco_error *error)
{
    jn_run_memory *m = &sequence->memory;
    JN_TRY(jn_sequence_follow_devices(sequence, error));
    const junco_status status =
        jn_run_memory_reserve(m, sequence->model, (jn_run_needs){.n_cached = mark.length}, error);
    if (status == JUNCO_OK) {
        jn_sequence_set_length(sequence, mark.length, mark.reached);
    } else {
        jn_run_memory_free(m);
    }
    return status;
}

junco_status jn_snapshot_make_blank(const jn_sequence *sequence, jn_mark mark,
                                    jn_snapshot **snapshot, junco_error *error)
{
    JN_TRY(jn_snapshot_reserve(sequence, snapshot, error));
    jn_segments_trim(&(*snapshot)->ring, jn_divide_up(mark.length, JN_SEGMENT_TOKENS));
    (*snapshot)->length = mark.length;
    (*snapshot)->reached = mark.reached;
    return JUNCO_OK;
}

junco_status jn_sequence_copy_logits(jn_sequence *to, const jn_sequence *from, junco_error *error)
{
    if (from->logits) {
        JN_TRY(jn_run_memory_reserve(&to->memory, to->model, (jn_run_needs){.n_logits = 1}, error));
        to->logits =
            memcpy(to->memory.logits.data, from->logits, to->model->info.n_vocab * sizeof(float));
    }
    return JUNCO_OK;
}
