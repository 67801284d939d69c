#include "runtime/mtp.h"

#include "base/error.h"
#include "runtime/devices.h"

#include <stdlib.h>

enum { BATCH_PAIRS = JN_LOGIT_ROWS }; /* which wait, so that the weights are read once for many */

struct jn_mtp {
    jn_runtime *runtime;
    const jn_model *owner;
    jn_run_memory memory; /* JN_INPUT has the states of the pairs that wait, and then the latest */
    size_t length;        /* pairs in its cache */
    junco_token tokens[BATCH_PAIRS];
    size_t n_waiting;
    bool has_state; /* the latest, whose token is not known yet */
};

const jn_weight *jn_mtp_matrix(const jn_model *model, size_t index)
{
    const jn_model *block = model->mtp;
    const jn_part *const parts[] = {&block->joiner, &block->layers->mixer, &block->layers->mlp};
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; index -= parts[i++]->n_matrices) {
        if (index < parts[i]->n_matrices) {
            return &parts[i]->matrices[index];
        }
    }
    return NULL;
}

uint64_t jn_mtp_weight_bytes(const jn_model *model)
{
    uint64_t bytes = 0;
    const jn_weight *w = NULL;
    for (size_t i = 0; jn_gguf_file(model->gguf, 0) && (w = jn_mtp_matrix(model, i)); i++) {
        bytes += w->tensor->size_bytes + 2 * jn_page_bytes();
    }
    return bytes;
}

static size_t ring_segments(const jn_model *block)
{
    return jn_divide_up(block->attention[JN_SLIDING].shape.window + BATCH_PAIRS, JN_SEGMENT_TOKENS);
}

static jn_run_needs needs_of(const jn_model *block)
{
    return (jn_run_needs){BATCH_PAIRS, BATCH_PAIRS, 1, ring_segments(block) * JN_SEGMENT_TOKENS};
}

uint64_t jn_mtp_bytes(const jn_model *model, junco_kv_type kv_type)
{
    const jn_run_memory memory = {.kv_type = kv_type, .n_ring_segments = ring_segments(model->mtp)};
    return jn_sum(jn_run_memory_bytes(&memory, model->mtp, needs_of(model->mtp)));
}

jn_mtp *jn_mtp_create(jn_runtime *runtime, const jn_model *model, junco_kv_type kv_type)
{
    jn_mtp *mtp = calloc(1, sizeof *mtp);
    if (!mtp) {
        return NULL;
    }
    *mtp = (jn_mtp){.runtime = runtime,
                    .owner = model,
                    .memory = {.runtime = runtime,
                               .kv_type = kv_type,
                               .n_ring_segments = ring_segments(model->mtp)}};
    runtime->budget.wants_mtp = true;
    if (jn_run_memory_reserve(&mtp->memory, model->mtp, needs_of(model->mtp), NULL) != JUNCO_OK) {
        jn_mtp_destroy(mtp);
        return NULL;
    }
    return mtp;
}

void jn_mtp_destroy(jn_mtp *mtp)
{
    if (mtp) {
        jn_run_memory_free(&mtp->memory);
        free(mtp);
    }
}

uint64_t jn_mtp_held(const jn_mtp *mtp)
{
    return mtp ? mtp->memory.claimed_bytes : 0;
}

const float *jn_mtp_logits(const jn_mtp *mtp)
{
    return mtp->memory.logits.data;
}

static float *row_of(const jn_run_memory *memory, jn_buffer buffer, size_t index)
{
    return (float *)memory->buffers[buffer].data + index * memory->strides[buffer];
}

static void set_state(jn_mtp *m, size_t pair, const float *state)
{
    const size_t d_model = m->owner->info.d_model;
    memcpy(row_of(&m->memory, JN_BUFFER_INPUT, pair) + d_model, state, d_model * sizeof *state);
}

/* All the pairs fill the cache. With `n_ids`, the last goes on to that many logits. */
static void run_block(jn_ops *ops, jn_norm state_norm, size_t n_ids)
{
    const jn_model *block = ops->model;
    const size_t d_model = block->info.d_model;
    const jn_part *mixer = &block->layers->mixer;
    jn_norm_in_place(ops, (jn_activation){JN_BUFFER_INPUT, d_model, d_model}, state_norm);
    jn_run_part(ops, &block->joiner);
    ops->end = ops->n_span - (n_ids > 0);
    if (ops->end > 0) {
        mixer->run(ops, mixer->weights, JN_STAGE_CACHE);
    }
    if (n_ids > 0) {
        ops->first = ops->end++;
        jn_run_mixer(ops, mixer);
        ops->place = JN_MLP;
        jn_run_part(ops, &block->layers->mlp);
        ops->place = JN_HEAD;
        jn_weight head = block->head;
        head.n_rows = n_ids;
        jn_head(ops, &head, ops->memory->logits.data);
    }
}

/* Runs the pairs that wait at `position`, and adds the time to `*seconds`. */
static bool run_pairs(jn_mtp *m, size_t position, jn_norm state_norm, size_t n_ids, double *seconds)
{
    const size_t n = m->n_waiting;
    jn_ops ops = {.model = m->owner->mtp,
                  .memory = &m->memory,
                  .n_before = position,
                  .n_span = n,
                  .end = n,
                  .route.phase = JN_DECODE,
                  .is_drafting = true};
    m->n_waiting = 0;
    jn_route_leave_uncounted(&ops.route, n);
    if (jn_embed(&ops, m->tokens, NULL, NULL) != JUNCO_OK) {
        return false;
    }
    for (size_t i = 0; i < n; i++) {
        memcpy(row_of(&m->memory, JN_BUFFER_INPUT, i), row_of(&m->memory, JN_BUFFER_STREAM, i),
               m->owner->info.d_model * sizeof(float));
    }
    jn_set_positions(&ops, position);
    if (jn_runtime_begin(m->runtime, &ops, NULL, NULL) != JUNCO_OK) {
        return false;
    }
    const jn_budget *budget = &m->runtime->budget;
    const bool is_resident = !budget->model || budget->has_mtp;
    if (is_resident) {
        run_block(&ops, state_norm, n_ids);
    }
    const bool is_done = jn_runtime_end(m->runtime, &ops, NULL) == JUNCO_OK && is_resident;
    *seconds += ops.work_seconds;
    return is_done;
}

/* The model's own pairs stay in the cache. */
static bool run_waiting(jn_mtp *m, size_t n_ids, double *seconds)
{
    const size_t n = m->n_waiting;
    const bool is_done = run_pairs(m, m->length, m->owner->head_norm, n_ids, seconds);
    m->length += is_done ? n : 0;
    return is_done;
}

void jn_mtp_follow(jn_mtp *mtp, const jn_run_memory *memory, const junco_token *tokens,
                   size_t first, size_t end)
{
    const size_t window = mtp->owner->mtp->attention[JN_SLIDING].shape.window;
    for (size_t t = jn_max(first, jn_less(end, window + 1)); t < end; t++) {
        if (mtp->has_state && tokens[t] >= 0) {
            mtp->tokens[mtp->n_waiting++] = tokens[t];
        }
        if (mtp->n_waiting == BATCH_PAIRS) {
            (void)run_waiting(mtp, 0, &(double){0});
        }
        set_state(mtp, mtp->n_waiting, row_of(memory, JN_BUFFER_STREAM, t));
        mtp->has_state = true;
    }
}

static junco_token likeliest(const float *logits, size_t n_ids)
{
    size_t best = 0;
    float largest = logits[0];
    for (size_t i = 1; i < n_ids; i++) {
        if (logits[i] > largest) {
            best = i;
            largest = logits[i];
        }
    }
    return (junco_token)best;
}

/* Each further draft pairs the one before with the block's own last state. */
jn_pass_cost jn_mtp_predict(jn_mtp *mtp, junco_token next, size_t n_ids, junco_token *drafts,
                            size_t n_drafts)
{
    jn_pass_cost cost = {0};
    if (!mtp->has_state || n_drafts == 0) {
        return cost;
    }
    n_ids = jn_min(n_ids, mtp->owner->info.n_vocab);
    size_t last = mtp->n_waiting++;
    mtp->tokens[last] = next;
    mtp->has_state = false;
    for (bool is_done = run_waiting(mtp, n_ids, &cost.seconds); is_done; last = 0) {
        mtp->tokens[0] = drafts[cost.n_drafts++] = likeliest(jn_mtp_logits(mtp), n_ids);
        if (cost.n_drafts == n_drafts) {
            break;
        }
        set_state(mtp, 0, row_of(&mtp->memory, JN_BUFFER_STREAM, last));
        mtp->n_waiting = 1;
        is_done = run_pairs(mtp, mtp->length + cost.n_drafts - 1, mtp->owner->mtp->head_norm, n_ids,
                            &cost.seconds);
    }
    return cost;
}
