/* A pass writes its drafts' keys and values to the caches, so what those slots held is kept to be
 * put back. It leaves the recurrent state alone, and keeps the drafts' inputs in a journal: those
 * that are taken join the state in the next pass. */
#include "runtime/sequence_state.h"

#include "base/error.h"
#include "runtime/devices.h"
#include "runtime/slots.h"

/* A resident model's passes are soon bound by arithmetic, so further drafts gain too little to be
 * worth much memory. A streamed one's are bound by storage. */
enum { RESIDENT_DRAFTS = 7, CHEAP_BYTES = 4 << 20 };

_Static_assert(JN_LOGIT_ROWS - JUNCO_MAX_DRAFT_TOKENS > 0,
               "the CPU's scratch is planned for those");

/* For one token, in all the layers. */
static size_t journal_floats(const jn_model *model)
{
    return model->state_floats ? model->state_floats / jn_delta_state_floats(&model->delta) *
                                     jn_journal_floats(&model->delta)
                               : 0;
}

static uint64_t bytes_for(const jn_model *model, junco_kv_type kv_type, size_t n_drafts)
{
    const uint64_t logit_bytes = model->info.n_vocab * sizeof(float);
    const uint64_t each =
        logit_bytes + journal_floats(model) * sizeof(float) + jn_slot_bytes(model, kv_type);
    return n_drafts ? logit_bytes + n_drafts * each : 0;
}

static size_t usual_drafts(const jn_model *model, junco_kv_type kv_type, bool streams)
{
    return streams || bytes_for(model, kv_type, JUNCO_MAX_DRAFT_TOKENS) <= CHEAP_BYTES
               ? JUNCO_MAX_DRAFT_TOKENS
               : RESIDENT_DRAFTS;
}

uint64_t jn_ahead_bytes(const jn_model *model, const jn_sequence_options *options, bool streams)
{
    const size_t n_drafts = usual_drafts(model, options->kv_type, streams);
    return bytes_for(model, options->kv_type, jn_min(n_drafts, jn_chunk_tokens(options) - 1));
}

static float *logits_at(const jn_sequence *s, size_t index)
{
    return (float *)s->ahead.pages.data + index * s->model->info.n_vocab;
}

static float *journal_of(const jn_sequence *s)
{
    return logits_at(s, s->ahead.capacity + 1);
}

static jn_slots slots_of(const jn_sequence *s)
{
    const jn_ahead *a = &s->ahead;
    return (jn_slots){s->model, &s->memory, a->position, a->n_drafts,
                      (uint8_t *)(journal_of(s) + a->capacity * journal_floats(s->model))};
}

static jn_ops ops_with_journal(jn_sequence *s, size_t n_drafts)
{
    return (jn_ops){.model = s->model,
                    .memory = &s->memory,
                    .n_before = s->length,
                    .n_span = n_drafts + 1,
                    .end = n_drafts + 1,
                    .route.phase = JN_DECODE,
                    .journal = {journal_of(s), s->ahead.n_taken, n_drafts},
                    .journal_rows = s->ahead.capacity,
                    .needs_cpu = true};
}

static void note_claims(jn_sequence *s)
{
    jn_budget *budget = &s->runtime->budget;
    budget->drafting_bytes -= s->drafting_bytes;
    s->drafting_bytes = s->ahead.claimed_bytes + jn_mtp_held(s->mtp);
    budget->drafting_bytes += s->drafting_bytes;
}

static void take_back(jn_sequence *s)
{
    jn_ahead *a = &s->ahead;
    if (a->n_taken < a->n_drafts) {
        jn_slots_put_back(slots_of(s), a->n_taken);
        jn_segments_trim(&s->memory.segments[JN_SLIDING],
                         jn_max(a->n_ring_segments, jn_divide_up(s->length, JN_SEGMENT_TOKENS)));
    }
    a->n_drafts = 0;
    a->n_taken = s->model->state_floats ? a->n_taken : 0;
}

/* Gives the recurrent state the tokens that were taken, where no pass is to. */
static void catch_up(jn_sequence *s)
{
    if (s->ahead.n_taken == 0) {
        return;
    }
    const jn_ops ops = ops_with_journal(s, 0);
    jn_take_turn(s->runtime);
    for (size_t i = 0; i < s->model->info.n_layers; i++) {
        const jn_part *mixer = &s->model->layers[i].mixer;
        if (mixer->rule) {
            const jn_op_delta delta = {.shape = &s->model->delta,
                                       .weights = mixer->rule,
                                       .state = (float *)s->memory.states.data + mixer->state,
                                       .journal = jn_journal_of(&ops, mixer->state)};
            jn_cpu_delta_rule(&s->runtime->cpu, &delta);
        }
    }
    (void)jn_end_turn(s->runtime, JUNCO_OK);
    s->ahead.n_taken = 0;
}

static void let_go(jn_sequence *s)
{
    jn_ahead *a = &s->ahead;
    take_back(s);
    catch_up(s);
    for (size_t i = 0; a->capacity > 0 && i <= a->capacity; i++) {
        if (s->logits == logits_at(s, i)) {
            s->logits =
                memcpy(s->memory.logits.data, s->logits, s->model->info.n_vocab * sizeof(float));
        }
    }
    jn_pages_free(&a->pages);
    a->capacity = 0;
    jn_runtime_yield(s->runtime, &a->claimed_bytes, 0);
    note_claims(s);
}

void jn_sequence_settle(jn_sequence *sequence)
{
    let_go(sequence);
    jn_mtp_destroy(sequence->mtp);
    sequence->mtp = NULL;
    note_claims(sequence);
}

static jn_run_needs needs_of(const jn_sequence *s, size_t n_tokens)
{
    return (jn_run_needs){n_tokens, n_tokens, 1, s->length + n_tokens};
}

/* What drafting may hold in all, once the sequence has grown by a token. */
static uint64_t slack_of(const jn_sequence *s, bool with_mtp)
{
    const jn_budget *b = &s->runtime->budget;
    const uint64_t own = s->memory.claimed_bytes + s->drafting_bytes;
    const uint64_t needed = jn_sum(jn_run_memory_bytes(&s->memory, s->model, needs_of(s, 1)));
    return jn_budget_slack(b, jn_less(b->limit_bytes, jn_less(b->claimed_bytes, own) + needed),
                           with_mtp);
}

static uint64_t own_slack(const jn_sequence *s)
{
    return jn_less(slack_of(s, s->mtp), jn_mtp_held(s->mtp));
}

static void make_way(jn_sequence *s)
{
    if (s->drafting_bytes > 0 && s->drafting_bytes > slack_of(s, s->mtp)) {
        jn_sequence_settle(s);
        jn_runtime_rebalance(s->runtime);
    }
}

/* How many of so many drafts the budget has room for. */
static size_t count_affordable(const jn_sequence *s, size_t n_drafts)
{
    const uint64_t slack = own_slack(s);
    while (n_drafts > 0 && bytes_for(s->model, s->memory.kv_type, n_drafts) >= slack) {
        n_drafts--;
    }
    return n_drafts;
}

/* A ring has spare slots for a chunk. */
static size_t count_possible(jn_sequence *s, size_t n_drafts)
{
    n_drafts = jn_min(n_drafts, jn_less(jn_min(s->chunk_tokens, s->max_tokens - s->length), 1));
    n_drafts = count_affordable(s, n_drafts);
    return n_drafts > 0 && jn_runtime_decodes_on_cpu(s->runtime, s->memory.sharer) ? n_drafts : 0;
}

size_t jn_sequence_draft_room(jn_sequence *sequence)
{
    return count_possible(sequence, usual_drafts(sequence->model, sequence->memory.kv_type,
                                                 jn_runtime_streams(sequence->runtime)));
}

/* It takes room for the usual number at once, since each claim may move streamed weights. */
static bool make_room(jn_sequence *s, size_t n_drafts)
{
    jn_ahead *a = &s->ahead;
    if (n_drafts <= a->capacity) {
        return true;
    }
    let_go(s);
    const size_t capacity = jn_max(n_drafts, jn_sequence_draft_room(s));
    const uint64_t bytes = bytes_for(s->model, s->memory.kv_type, capacity);
    if (jn_runtime_claim(s->runtime, &a->claimed_bytes, bytes, NULL) != JUNCO_OK ||
        !jn_pages_reserve(&a->pages, (size_t)bytes, 1)) {
        let_go(s);
        return false;
    }
    a->capacity = capacity;
    note_claims(s);
    return true;
}

/* The first token of the pass is number 0, and its drafts follow. */
static void take_token(jn_sequence *s, size_t index)
{
    s->length++;
    s->reached = jn_max(s->reached, s->length);
    s->logits = logits_at(s, index);
    s->ahead.n_taken = index;
    if (s->mtp) {
        jn_mtp_follow(s->mtp, &s->memory, s->ahead.tokens, index, index + 1);
    }
}

/* It takes the turn with the devices only if it succeeds. */
static junco_status prepare(jn_sequence *s, jn_pass *pass, junco_error *error)
{
    const size_t n = pass->ops.n_span;
    jn_run_needs needs = needs_of(s, n);
    needs.n_span = needs.n_chunk = s->ahead.capacity + 1;
    JN_TRY(jn_run_memory_reserve(&s->memory, s->model, needs, error));
    JN_TRY(jn_sequence_back_up(s, n, error));
    if (s->backup && s->ahead.n_taken > 0) { /* streaming began just now */
        catch_up(s);
        pass->ops.journal.n_pending = 0;
        JN_TRY(jn_sequence_back_up(s, n, error));
    }
    JN_TRY(jn_embed(&pass->ops, s->ahead.tokens, NULL, error));
    jn_set_positions(&pass->ops, s->length);
    return jn_pass_resume(pass, error);
}

static junco_status run_ahead(jn_sequence *s, const jn_feed *feed, size_t n_drafts,
                              junco_error *error)
{
    jn_ahead *a = &s->ahead;
    a->tokens[0] = *feed->tokens;
    for (size_t i = 0; i < n_drafts; i++) {
        a->tokens[i + 1] = feed->drafts[i];
    }
    if (jn_runtime_streams(s->runtime)) {
        catch_up(s); /* a failed pass goes back to a copy of the state, but not of the journal */
    }
    jn_pass pass = {.runtime = s->runtime,
                    .ops = ops_with_journal(s, n_drafts),
                    .n_chunk = s->chunk_tokens,
                    .n_wanted = n_drafts + 1,
                    .cancel = feed->cancel};
    jn_route_leave_uncounted(&pass.ops.route, n_drafts);
    a->n_ring_segments = s->memory.segments[JN_SLIDING].count;
    s->logits = NULL;
    JN_TRY(prepare(s, &pass, error));
    a->position = s->length + 1;
    a->n_drafts = n_drafts;
    a->n_taken = 0;
    jn_slots_keep(slots_of(s));
    junco_status status = jn_pass_layers(&pass, error);
    status =
        status == JUNCO_OK ? jn_pass_head(&pass, 0, n_drafts + 1, logits_at(s, 0), error) : status;
    const junco_status paused = jn_pass_pause(&pass, error);
    status = paused == JUNCO_OK ? status : paused;
    if (status != JUNCO_OK) {
        s->reached = jn_max(s->reached, ++s->length);
        jn_sequence_roll_back(s, pass.ops.n_before);
        return status;
    }
    s->last_pass = (jn_pass_cost){n_drafts, pass.ops.work_seconds};
    take_token(s, 0);
    return JUNCO_OK;
}

bool jn_sequence_has_tried(const jn_sequence *sequence, junco_token token)
{
    const jn_ahead *a = &sequence->ahead;
    return a->n_taken < a->n_drafts && a->tokens[a->n_taken + 1] == token;
}

static bool is_decode(const jn_feed *feed)
{
    return feed->n_tokens == 1 && feed->n_logits == 1 && !feed->is_prompt && !feed->embeddings &&
           !feed->on_logits && !feed->logits && !feed->snapshot;
}

junco_status jn_ahead_feed(jn_sequence *s, const jn_feed *feed, bool *is_done, junco_error *error)
{
    *is_done = is_decode(feed) && jn_sequence_has_tried(s, *feed->tokens);
    if (*is_done) {
        for (jn_place place = JN_PROJECTIONS; place <= JN_HEAD; place++) {
            jn_ledger_add(&s->runtime->placer.ledger, jn_spot(JN_DECODE, place), JN_ON_CPU,
                          &(jn_usage){.n_tokens = 1});
        }
        s->last_pass = (jn_pass_cost){0};
        take_token(s, s->ahead.n_taken + 1);
        return JUNCO_OK;
    }
    take_back(s);
    make_way(s);
    if (!is_decode(feed)) {
        let_go(s);
        return JUNCO_OK;
    }
    const size_t n_drafts = feed->n_drafts ? count_possible(s, feed->n_drafts) : 0;
    *is_done = n_drafts > 0 ? make_room(s, n_drafts)
                            : s->ahead.n_taken > 0 &&
                                  jn_runtime_decodes_on_cpu(s->runtime, s->memory.sharer);
    if (*is_done) {
        return run_ahead(s, feed, n_drafts, error);
    }
    catch_up(s);
    return JUNCO_OK;
}

jn_pass_cost jn_sequence_last_pass(const jn_sequence *sequence)
{
    return sequence->last_pass;
}

bool jn_sequence_start_mtp(jn_sequence *sequence)
{
    jn_sequence *s = sequence;
    if (s->mtp || !s->model->mtp) {
        return s->mtp != NULL;
    }
    /* A block is of no use without room to try a draft. */
    const uint64_t needed =
        jn_mtp_bytes(s->model, s->memory.kv_type) +
        jn_larger(s->ahead.claimed_bytes, bytes_for(s->model, s->memory.kv_type, 1));
    if (needed < slack_of(s, true) && count_possible(s, 1) > 0) {
        s->mtp = jn_mtp_create(s->runtime, s->model, s->memory.kv_type);
        note_claims(s);
    }
    return s->mtp != NULL;
}

jn_pass_cost jn_sequence_predict(jn_sequence *sequence, junco_token next, size_t n_ids,
                                 junco_token *drafts, size_t n_drafts)
{
    return sequence->mtp ? jn_mtp_predict(sequence->mtp, next, n_ids, drafts, n_drafts)
                         : (jn_pass_cost){0};
}
