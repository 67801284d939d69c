/* Stepping a sequence back: by cutting it short, or to a snapshot. */
#include "runtime/sequence_state.h"

#include "backends/cpu/cpu.h"
#include "base/error.h"
#include "runtime/devices.h"

#include <stdlib.h>

uint64_t jn_snapshot_bytes(const jn_model *model, const jn_run_memory *memory)
{
    const jn_attention_kind *sliding = &model->attention[JN_SLIDING];
    return model->state_floats * sizeof(float) +
           (uint64_t)memory->n_ring_segments * sliding->n_caches *
               jn_cpu_segment_bytes(&sliding->shape, memory->kv_type);
}

void jn_sequence_set_length(jn_sequence *sequence, size_t n_tokens, size_t reached)
{
    sequence->length = n_tokens;
    sequence->reached = reached;
    sequence->logits = NULL;
    jn_segments_trim(&sequence->memory.segments[JN_FULL],
                     jn_divide_up(n_tokens + 1, JN_SEGMENT_TOKENS));
}

static void copy_pages(const jn_pages *to, const jn_pages *from)
{
    if (from->data) {
        /* A device may round its pages up. */
        memcpy(to->data, from->data, jn_min(to->size_bytes, from->size_bytes));
    }
}

static void copy_segments(const jn_segments *to, const jn_segments *from)
{
    for (size_t i = 0; i < from->count; i++) {
        copy_pages(&to->items[i], &from->items[i]);
    }
}

junco_status jn_snapshot_reserve(const jn_sequence *s, jn_snapshot **snapshot, junco_error *error)
{
    const jn_segments *ring = &s->memory.segments[JN_SLIDING];
    jn_snapshot *copy = *snapshot = *snapshot ? *snapshot : calloc(1, sizeof *copy);
    if (copy) {
        copy->runtime = s->runtime;
        copy->is_gone = false;
        JN_TRY(jn_runtime_claim(s->runtime, &copy->claimed_bytes,
                                jn_snapshot_bytes(s->model, &s->memory), error));
    }
    if (!copy || !jn_pages_reserve(&copy->states, s->memory.states.size_bytes, 1)) {
        return jn_fail_memory(error, "a copy of the conversation's state");
    }
    jn_pages_expect_dense(&copy->states);
    jn_segments_trim(&copy->ring, ring->count); /* a sequence that changes device starts again */
    return jn_segments_reserve(&copy->ring, ring->count, ring->count ? ring->items->size_bytes : 0,
                               NULL, error);
}

void jn_snapshot_finish(const jn_sequence *s, jn_snapshot *snapshot, size_t length)
{
    copy_segments(&snapshot->ring, &s->memory.segments[JN_SLIDING]);
    snapshot->length = length;
    snapshot->reached = s->reached;
}

/* Whether the ring still has all that a token at `position` would see. */
static bool ring_holds(const jn_sequence *sequence, size_t position)
{
    const size_t window = sequence->model->attention[JN_SLIDING].shape.window;
    const size_t room = sequence->memory.n_ring_segments * JN_SEGMENT_TOKENS;
    return window == 0 || sequence->reached <= room ||
           sequence->reached + window <= position + 1 + room;
}

bool jn_sequence_truncate(jn_sequence *sequence, size_t n_tokens)
{
    jn_sequence_settle(sequence);
    if (n_tokens >= sequence->length) {
        return n_tokens == sequence->length;
    }
    const jn_pages *states = &sequence->memory.states;
    if (n_tokens > 0 && (states->data || !ring_holds(sequence, n_tokens))) {
        return false;
    }
    if (states->data) {
        memset(states->data, 0, states->size_bytes);
    }
    jn_sequence_set_length(sequence, n_tokens, n_tokens ? sequence->reached : 0);
    return true;
}

junco_status jn_sequence_snapshot(const jn_sequence *sequence, jn_snapshot **snapshot,
                                  junco_error *error)
{
    JN_TRY(jn_snapshot_reserve(sequence, snapshot, error));
    copy_pages(&(*snapshot)->states, &sequence->memory.states);
    jn_snapshot_finish(sequence, *snapshot, sequence->length);
    return JUNCO_OK;
}

void jn_sequence_restore(jn_sequence *sequence, const jn_snapshot *snapshot)
{
    jn_sequence_settle(sequence);
    if (snapshot->length == 0) {
        (void)jn_sequence_truncate(sequence, 0);
        return;
    }
    copy_pages(&sequence->memory.states, &snapshot->states);
    copy_segments(&sequence->memory.segments[JN_SLIDING], &snapshot->ring);
    jn_sequence_set_length(sequence, snapshot->length, snapshot->reached);
}

/* A read can fail, and a long span be cancelled. */
junco_status jn_sequence_back_up(jn_sequence *s, size_t n_span, junco_error *error)
{
    if (s->length > 0 && s->model->info.forgets &&
        (n_span > s->chunk_tokens || jn_runtime_streams(s->runtime))) {
        return jn_sequence_snapshot(s, &s->backup, error);
    }
    jn_snapshot_destroy(s->backup);
    s->backup = NULL;
    return JUNCO_OK;
}

/* Without a backup, which happens only if streaming began just now, all has to be read again. */
void jn_sequence_roll_back(jn_sequence *s, size_t length)
{
    if (s->backup) {
        jn_sequence_restore(s, s->backup);
    } else {
        (void)jn_sequence_truncate(s, s->model->info.forgets ? 0 : length);
    }
}

static void drop(jn_spare *spare)
{
    jn_snapshot *snapshot = (jn_snapshot *)spare;
    jn_pages_free(&snapshot->states);
    jn_segments_free(&snapshot->ring);
    snapshot->is_gone = true;
}

void jn_snapshot_offer(jn_snapshot *snapshot)
{
    if (snapshot->is_offered) {
        return;
    }
    jn_runtime *runtime = snapshot->runtime;
    snapshot->is_offered = true;
    snapshot->spare = (jn_spare){.size_bytes = snapshot->claimed_bytes, .drop = drop};
    jn_spares_offer(&runtime->budget.spares, &snapshot->spare);
    jn_runtime_yield(runtime, &snapshot->claimed_bytes, 0);
}

bool jn_snapshot_take_back(jn_snapshot *snapshot)
{
    jn_budget *budget = &snapshot->runtime->budget;
    if (snapshot->is_offered &&
        jn_spares_take_back(&budget->spares, &snapshot->spare, &budget->claimed_bytes)) {
        snapshot->claimed_bytes = snapshot->spare.size_bytes;
    }
    snapshot->is_offered = false;
    return !snapshot->is_gone;
}

bool jn_snapshot_is_gone(const jn_snapshot *snapshot)
{
    return snapshot->is_gone;
}

void jn_snapshot_destroy(jn_snapshot *snapshot)
{
    if (snapshot) {
        (void)jn_snapshot_take_back(snapshot);
        drop(&snapshot->spare);
        jn_runtime_yield(snapshot->runtime, &snapshot->claimed_bytes, 0);
        free(snapshot);
    }
}
