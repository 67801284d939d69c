#include "runtime/sequence.h"

#include "base/error.h"
#include "base/sizes.h"
#include "runtime/chunk.h"

#include <stdlib.h>

enum {
    DEFAULT_CHUNK_TOKENS = 256, /* unpacking the weights is then about 2% of a product */
    LOGIT_ROWS = 32,            /* the most that are held at once */
};

struct jn_sequence {
    jn_runtime *runtime;
    const jn_model *model;
    size_t max_tokens;
    size_t chunk_tokens;
    size_t length;
    const float *logits; /* within memory.logits, or NULL */
    jn_run_memory memory;
};

struct jn_snapshot {
    size_t length;
    jn_pages states;
};

junco_status jn_sequence_create(jn_sequence **out, jn_runtime *runtime, const jn_model *model,
                                const jn_sequence_options *options, junco_error *error)
{
    *out = calloc(1, sizeof **out);
    if (!*out) {
        return jn_fail_memory(error, "the conversation");
    }
    const size_t chunk_tokens =
        options->chunk_tokens ? options->chunk_tokens : DEFAULT_CHUNK_TOKENS;
    **out = (jn_sequence){.runtime = runtime,
                          .model = model,
                          .max_tokens = options->max_tokens,
                          .chunk_tokens = jn_min(chunk_tokens, options->max_tokens),
                          .memory = {.kv_type = options->kv_type}};
    return JUNCO_OK;
}

void jn_sequence_destroy(jn_sequence *sequence)
{
    if (sequence) {
        jn_run_memory_free(&sequence->memory);
        free(sequence);
    }
}

size_t jn_sequence_length(const jn_sequence *sequence)
{
    return sequence->length;
}

size_t jn_sequence_chunk_tokens(const jn_sequence *sequence)
{
    return sequence->chunk_tokens;
}

const float *jn_sequence_logits(const jn_sequence *sequence)
{
    return sequence->logits;
}

junco_status jn_check_ids(const junco_token *tokens, size_t n_tokens, size_t n_vocab,
                          junco_error *error)
{
    for (size_t i = 0; i < n_tokens; i++) {
        if (tokens[i] < 0 || (size_t)tokens[i] >= n_vocab) {
            return jn_fail(error, JUNCO_ERR_ARGUMENT,
                           "token id %d is outside the vocabulary; use ids from 0 to %zu",
                           (int)tokens[i], n_vocab - 1);
        }
    }
    return JUNCO_OK;
}

junco_status jn_sequence_check(const jn_sequence *sequence, size_t n_before,
                               const junco_token *tokens, size_t n_tokens, junco_error *error)
{
    if (n_tokens > sequence->max_tokens - n_before) {
        return jn_fail(error, JUNCO_ERR_CONTEXT_FULL,
                       "%zu tokens do not fit a context of %zu; shorten the text, start afresh "
                       "or use a larger context",
                       n_before + n_tokens, sequence->max_tokens);
    }
    return tokens ? jn_check_ids(tokens, n_tokens, sequence->model->info.n_vocab, error) : JUNCO_OK;
}

/* What the last layer does after its mixer reaches nothing but the head, so there it covers only
 * the `n_wanted` last tokens. */
static void run_layers(jn_ops *ops, size_t n_wanted)
{
    const jn_model *model = ops->model;
    for (size_t i = 0; i < model->info.n_layers; i++) {
        const jn_layer *layer = &model->layers[i];
        layer->mixer.run(ops, layer->mixer.weights, JN_STAGE_PROJECT);
        layer->mixer.run(ops, layer->mixer.weights, JN_STAGE_MIX);
        ops->first = i + 1 == model->info.n_layers ? ops->end - n_wanted : 0;
        if (ops->first < ops->end) {
            layer->mixer.run(ops, layer->mixer.weights, JN_STAGE_OUTPUT);
            layer->mlp.run(ops, layer->mlp.weights, JN_STAGE_MLP);
        }
    }
}

/* Everything that can fail comes before the caches change. */
static junco_status run_chunk(jn_sequence *s, jn_ops *ops, const jn_feed *feed, size_t n_done,
                              size_t n_wanted, junco_error *error)
{
    const jn_model *model = s->model;
    const size_t length = s->length + ops->end;
    s->logits = NULL;
    if (!jn_run_memory_reserve(&s->memory, model, ops->end, jn_min(n_wanted, LOGIT_ROWS), length)) {
        return jn_fail_memory(error, "the conversation's cache");
    }
    JN_TRY(jn_embed(ops, feed->tokens ? feed->tokens + n_done : NULL,
                    feed->tokens ? NULL : feed->embeddings + n_done * model->info.d_model, error));
    jn_set_positions(ops, s->length);

    jn_cpu *cpu = jn_runtime_acquire(s->runtime);
    const bool has_room = jn_cpu_reserve_products(cpu, ops->end, model->longest_row) &&
                          jn_cpu_reserve_attention(cpu, &model->attention, length);
    if (has_room) {
        ops->cpu = cpu;
        run_layers(ops, n_wanted);
        s->length = length;
    }
    jn_runtime_release(s->runtime);
    return has_room ? JUNCO_OK : jn_fail_memory(error, "the model's activations");
}

static void give_logits(jn_sequence *s, jn_ops *ops, const jn_feed *feed, size_t n_done)
{
    const size_t n_tokens = ops->end;
    for (; ops->first < n_tokens; ops->first = ops->end) {
        ops->end = jn_min(ops->first + LOGIT_ROWS, n_tokens);
        float *logits = s->memory.logits.data;
        (void)jn_runtime_acquire(s->runtime);
        jn_head(ops, logits);
        jn_runtime_release(s->runtime);
        for (size_t t = ops->first; t < ops->end; t++, logits += s->model->info.n_vocab) {
            s->logits = logits;
            if (feed->on_logits) {
                feed->on_logits(feed->user, n_done + t, logits);
            }
        }
    }
}

junco_status jn_sequence_feed(jn_sequence *sequence, const jn_feed *feed, junco_error *error)
{
    JN_TRY(jn_sequence_check(sequence, sequence->length, feed->tokens, feed->n_tokens, error));
    for (size_t n_done = 0; n_done < feed->n_tokens;) {
        if (feed->cancel && atomic_load(feed->cancel)) {
            return jn_fail(error, JUNCO_ERR_CANCELLED, "cancelled after %zu of %zu tokens", n_done,
                           feed->n_tokens);
        }
        const size_t n = jn_min(sequence->chunk_tokens, feed->n_tokens - n_done);
        const size_t n_later = feed->n_tokens - n_done - n;
        const size_t n_wanted = feed->n_logits > n_later ? jn_min(n, feed->n_logits - n_later) : 0;
        jn_ops ops = {.model = sequence->model,
                      .memory = &sequence->memory,
                      .n_before = sequence->length,
                      .end = n};
        JN_TRY(run_chunk(sequence, &ops, feed, n_done, n_wanted, error));
        give_logits(sequence, &ops, feed, n_done);
        n_done += n;
    }
    return JUNCO_OK;
}

static void set_length(jn_sequence *sequence, size_t n_tokens)
{
    sequence->length = n_tokens;
    sequence->logits = NULL;
    jn_run_memory_trim(&sequence->memory, n_tokens + 1);
}

bool jn_sequence_truncate(jn_sequence *sequence, size_t n_tokens)
{
    if (n_tokens >= sequence->length) {
        return n_tokens == sequence->length;
    }
    const jn_pages *states = &sequence->memory.states;
    if (states->data && n_tokens > 0) {
        return false;
    }
    if (states->data) {
        memset(states->data, 0, states->size_bytes);
    }
    set_length(sequence, n_tokens);
    return true;
}

junco_status jn_sequence_snapshot(const jn_sequence *sequence, jn_snapshot **snapshot,
                                  junco_error *error)
{
    const jn_pages *states = &sequence->memory.states;
    if (!*snapshot) {
        *snapshot = calloc(1, sizeof **snapshot);
    }
    if (!*snapshot || !jn_pages_reserve(&(*snapshot)->states, states->size_bytes, 1)) {
        return jn_fail_memory(error, "a copy of the recurrent state");
    }
    if (states->data) {
        jn_pages_expect_dense(&(*snapshot)->states);
        memcpy((*snapshot)->states.data, states->data, states->size_bytes);
    }
    (*snapshot)->length = sequence->length;
    return JUNCO_OK;
}

void jn_sequence_restore(jn_sequence *sequence, const jn_snapshot *snapshot)
{
    if (snapshot->length == 0 || !sequence->memory.states.data) {
        (void)jn_sequence_truncate(sequence, snapshot->length);
        return;
    }
    memcpy(sequence->memory.states.data, snapshot->states.data, snapshot->states.size_bytes);
    set_length(sequence, snapshot->length);
}

void jn_snapshot_destroy(jn_snapshot *snapshot)
{
    if (snapshot) {
        jn_pages_free(&snapshot->states);
        free(snapshot);
    }
}
