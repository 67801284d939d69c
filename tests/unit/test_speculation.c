/* Replies that draft, event by event against replies that do not. */
#include "support/twins.h"

#include "chat/conversation.h"
#include "generate/lookup.h"
#include "runtime/devices.h"
#include "runtime/sequence_state.h"

enum { N_FINISHES = JUNCO_FINISH_TOOL_CALLS + 1, NEVER = 1 << 20 };

static const char TOOLS[] =
    "[{\"name\": \"f\", \"parameters\": {\"properties\": {\"a\": {\"enum\": [\"xyxyxy\", \"yx\"]}, "
    "\"b\": {\"type\": \"string\", \"maxLength\": 12}}, \"required\": [\"a\", \"b\"]}}]";
static const char SCHEMA[] = "{\"type\": \"array\", \"items\": {\"enum\": [\"red\", \"green\"]}, "
                             "\"minItems\": 4, \"maxItems\": 8}";

typedef struct script {
    size_t n_before_cancel, n_before_close; /* tokens */
    bool only_mtp;
    uint64_t (*next_budget)(const rig *r); /* optional; for every few tokens */
} script;

static const script WHOLE = {NEVER, NEVER, false, NULL};

typedef struct tally {
    size_t n_drafted, n_accepted, most_drafts;
    size_t n_cut[N_FINISHES]; /* replies that ended so with drafts still waiting */
} tally;

/* Odds under which drafts always pay, so that no clock decides what is tested. */
static jn_odds sure_odds(bool only_mtp)
{
    jn_odds odds = {0};
    jn_odds_time_pass(&odds, 0, 1);
    jn_odds_time_pass(&odds, JUNCO_MAX_DRAFT_TOKENS, 1);
    jn_odds_time_steps(&odds, 1, 1e-6);
    for (size_t i = 0; only_mtp && i < 4000; i++) {
        jn_odds_score(&odds, JN_FROM_LOOKUP, i % JN_LONGEST_MATCH, false);
        jn_odds_score(&odds, JN_FROM_MTP, i % 2, true);
    }
    return odds;
}

static void assert_same_event(const twins *t, const junco_event *a, const junco_event *b)
{
    assert_int_equal(a->kind, b->kind);
    assert_int_equal(a->token, b->token);
    assert_string_equal(a->text, b->text);
    assert_string_equal(a->tool_name ? a->tool_name : "", b->tool_name ? b->tool_name : "");
    if (a->kind == JUNCO_EVENT_TOKEN) {
        assert_int_equal(memcmp((const void *)a->logits, b->logits, t->n_vocab * sizeof(float)), 0);
    }
    assert_int_equal(a->stats->finish, b->stats->finish);
    assert_int_equal(a->stats->n_generated_tokens, b->stats->n_generated_tokens);
    assert_int_equal(a->stats->n_cached_tokens, b->stats->n_cached_tokens);
    assert_int_equal(a->stats->n_prompt_tokens, b->stats->n_prompt_tokens);
    assert_int_equal(b->stats->n_drafted_tokens + b->stats->n_accepted_tokens, 0);
    assert_in_range(a->stats->n_accepted_tokens, 0, a->stats->n_drafted_tokens);
    assert_same_tokens_and_logits(t);
}

/* While weights are streamed a prompt is read in other pieces. */
static const junco_event *next_event(junco_reply *reply)
{
    const junco_event *event = NULL;
    do {
        assert_ok(junco_reply_next(reply, &event, &failure));
    } while (event->kind == JUNCO_EVENT_PREFILL);
    return event;
}

/* False if the context has no room for the text. */
static bool reply_alike(const twins *t, const char *text, script s, tally *sum)
{
    junco_conversation *c = t->r->conversation;
    junco_reply *replies[2];
    const junco_status status =
        junco_conversation_send_text(&replies[0], c, text, &t->r->options, &failure);
    assert_int_equal(
        junco_conversation_send_text(&replies[1], t->plain, text, &t->r->options, &failure),
        status);
    if (status == JUNCO_ERR_CONTEXT_FULL) {
        return false;
    }
    assert_ok(status);
    const jn_odds odds = sure_odds(s.only_mtp);
    const jn_ahead *ahead = &c->cache.sequence->ahead;
    junco_reply_stats stats = {0};
    bool are_waiting = false;
    while (stats.finish == JUNCO_FINISH_NONE && stats.n_generated_tokens < s.n_before_close) {
        if (stats.n_generated_tokens == s.n_before_cancel) {
            junco_reply_cancel(replies[0]);
            junco_reply_cancel(replies[1]);
        }
        if (s.next_budget && random_below(5) == 0) {
            assert_ok(junco_engine_set_memory(t->r->engine, s.next_budget(t->r), &failure));
        }
        c->odds = odds;
        are_waiting = ahead->n_taken < ahead->n_drafts;
        const junco_event *event = next_event(replies[0]);
        assert_same_event(t, event, next_event(replies[1]));
        sum->most_drafts =
            jn_max(sum->most_drafts, event->stats->n_drafted_tokens - stats.n_drafted_tokens);
        stats = *event->stats;
    }
    sum->n_drafted += stats.n_drafted_tokens;
    sum->n_accepted += stats.n_accepted_tokens;
    sum->n_cut[stats.finish] += are_waiting;
    junco_reply_close(replies[0]);
    junco_reply_close(replies[1]);
    assert_int_equal(ahead->claimed_bytes, 0);
    assert_same_tokens_and_logits(t);
    return true;
}

/* Sampling among a few tokens makes a text that often repeats itself, and often does not. */
static script choose_settings(junco_reply_options *o, bool has_tools, char stop[3])
{
    static const char *stops[1];
    junco_reply_options_init(o, sizeof *o);
    o->seed = random_bits();
    o->max_tokens = 2 + random_below(60);
    o->thinking = random_below(8) ? JUNCO_THINKING_OFF : JUNCO_THINKING_ON;
    o->temperature = random_below(4) ? 100 : 0;
    o->top_k = 2 + (int32_t)random_below(4);
    o->top_p = 1;
    o->presence_penalty = random_below(4) ? 0 : 0.1F;
    o->frequency_penalty = random_below(4) ? 0 : 0.01F;
    o->repetition_penalty = random_below(4) ? 1 : 1.05F;
    const size_t kind = random_below(6);
    o->tools = has_tools && kind == 0 ? TOOLS : NULL;
    o->schema = kind == 1 ? SCHEMA : NULL;
    o->flags = kind > 2 ? JUNCO_REPLY_IGNORE_EOS : 0;
    if (o->tools) {
        o->flags = JUNCO_REPLY_ONE_TOOL_CALL;
        o->max_tokens = 120;
        o->thinking = JUNCO_THINKING_OFF;
    }
    stop[0] = "\"]}"[random_below(3)];
    stop[1] = "\"]}"[random_below(3)];
    stops[0] = stop;
    o->stop_strings = stops;
    o->n_stop_strings = random_below(3) == 0;
    return (script){.n_before_cancel = random_below(6) ? NEVER : random_below(20),
                    .n_before_close = random_below(6) ? NEVER : random_below(20),
                    .only_mtp = random_below(4) == 0};
}

static void chat_at_random(tiny_options model, size_t n_chats, tally *sum)
{
    twins t = open_twins(model);
    for (size_t chat = 0; chat < n_chats; chat++) {
        random_seed(chat);
        t.r->settings.context_tokens = 400 + random_below(300);
        t.r->settings.kv_type = (junco_kv_type)(chat % 3);
        restart_twins(&t);
        char stop[3] = "";
        while (
            reply_alike(&t, "1212", choose_settings(&t.r->options, model.has_tools, stop), sum)) {
            if (random_below(4) == 0) {
                assert_same_files(&t);
                const size_t n = jn_less(junco_conversation_length(t.plain), 2);
                assert_ok(junco_conversation_rewind(t.r->conversation, n, &failure));
                assert_ok(junco_conversation_rewind(t.plain, n, &failure));
            }
        }
        assert_same_files(&t);
    }
    close_twins(&t);
}

static tally chat_alike(tiny_options model, size_t n_chats)
{
    tally sum = {0};
    chat_at_random(model, n_chats, &sum);
    assert_in_range(sum.n_accepted, 10, sum.n_drafted - 10);
    return sum;
}

TEST(every_family_replies_alike)
{
    static const char *const families[] = {"qwen35", "gemma4", "llama", "qwen2", "qwen3"};
    for (size_t i = 0; i < JN_COUNT(families); i++) {
        (void)chat_alike((tiny_options){.architecture = families[i], .is_small = true}, 3);
    }
    (void)chat_alike((tiny_options){.architecture = "qwen35", .is_small = true, .has_mtp = true},
                     3);
}

/* No draft is made past the last token that a reply or the context has room for. */
TEST(a_reply_may_end_in_any_way_among_its_drafts)
{
    for (size_t i = 0; i < JN_COUNT(FAMILIES); i++) {
        const tally sum = chat_alike(
            (tiny_options){.architecture = FAMILIES[i], .is_small = true, .has_tools = true}, 6);
        for (junco_finish f = JUNCO_FINISH_NONE; f <= JUNCO_FINISH_TOOL_CALLS; f++) {
            assert_true(sum.n_cut[f] > 0 || f == JUNCO_FINISH_MAX_TOKENS ||
                        f == JUNCO_FINISH_CONTEXT_FULL);
        }
    }
}

TEST(drafts_fill_the_context_to_its_last_token)
{
    for (size_t i = 0; i < JN_COUNT(FAMILIES); i++) {
        twins t = open_twins((tiny_options){.architecture = FAMILIES[i], .is_small = true});
        t.r->settings.context_tokens = 530;
        t.r->options.max_tokens = SIZE_MAX;
        t.r->options.temperature = 0;
        restart_twins(&t);
        tally sum = {0};
        size_t n_held = 0;
        assert_true(reply_alike(&t, "1", WHOLE, &sum));
        (void)junco_conversation_tokens(t.r->conversation, &n_held);
        assert_int_equal(n_held, 530);
        assert_true(sum.n_accepted > 100);
        assert_same_files(&t);
        close_twins(&t);
    }
}

static twins open_budgeted(bool has_mtp)
{
    twins t = open_twins((tiny_options){
        .architecture = "qwen35", .has_mtp = has_mtp, .n_layers = 12, .head_size = 16});
    t.r->settings.context_tokens = 128;
    t.r->settings.chunk_tokens = 16;
    t.r->settings.flags = JUNCO_CONVERSATION_SINGLE_TURN;
    t.r->options.max_tokens = 24;
    t.r->options.temperature = 0;
    return t;
}

static tally reply_within(twins *t, uint64_t memory_bytes, script s)
{
    tally sum = {0};
    t->r->engine_options.memory_bytes = memory_bytes;
    restart_twins(t);
    assert_true(reply_alike(t, "1212", s, &sum));
    assert_same_files(t);
    return sum;
}

TEST(the_plan_counts_drafts_but_never_needs_or_streams_for_them)
{
    for (size_t has_mtp = 0; has_mtp < 2; has_mtp++) {
        twins t = open_budgeted(has_mtp);
        const script s = {NEVER, NEVER, has_mtp, NULL};
        const junco_plan on = plan_for(t.r, 0, 0);
        const junco_plan off = plan_for(t.r, 0, JUNCO_CONVERSATION_NO_SPECULATION);
        assert_true(on.scratch_bytes > off.scratch_bytes);
        assert_int_equal(on.peak_rss_bytes - off.peak_rss_bytes,
                         on.scratch_bytes - off.scratch_bytes);
        assert_int_equal(on.smallest_budget_bytes, off.smallest_budget_bytes);
        assert_int_equal(plan_for(t.r, off.peak_rss_bytes, 0).streamed_weight_bytes, 0);

        const size_t most_drafts = reply_within(&t, 0, s).most_drafts;
        assert_int_equal(reply_within(&t, on.peak_rss_bytes, s).most_drafts, most_drafts);
        assert_int_equal(weights_of(t.r).read_bytes, 0);
        assert_true(reply_within(&t, off.peak_rss_bytes, s).most_drafts < most_drafts);
        assert_int_equal(weights_of(t.r).read_bytes, 0);
        (void)reply_within(&t, on.smallest_budget_bytes, s);
        close_twins(&t);
    }
}

TEST(streamed_weights_make_room_for_drafts_and_for_the_mtp_block)
{
    twins t = open_budgeted(true);
    const uint64_t budget =
        plan_for(t.r, 0, JUNCO_CONVERSATION_NO_SPECULATION).peak_rss_bytes - 400000;
    const junco_plan plan = plan_for(t.r, budget, 0);
    assert_true(plan.streamed_weight_bytes >
                plan_for(t.r, budget, JUNCO_CONVERSATION_NO_SPECULATION).streamed_weight_bytes);
    const tally sum = reply_within(&t, budget, (script){NEVER, NEVER, true, NULL});
    assert_int_equal(sum.most_drafts, JUNCO_MAX_DRAFT_TOKENS);
    assert_true(t.r->engine->runtime->budget.has_mtp);
    assert_in_range(weights_of(t.r).streamed_bytes, 1, plan.streamed_weight_bytes);
    close_twins(&t);
}

TEST(a_trimmed_head_drafts_the_likeliest_of_its_ids)
{
    enum { N_IDS = 37 };
    twins t = open_twins((tiny_options){.architecture = "qwen35", .has_mtp = true});
    junco_conversation *const both[] = {t.r->conversation, t.plain};
    junco_token drafts[2] = {0};
    const float *logits[2];
    for (size_t i = 0; i < 2; i++) {
        jn_sequence *s = both[i]->cache.sequence;
        assert_true(jn_sequence_start_mtp(s));
        assert_ok(junco_conversation_prefill(both[i], (junco_token[]){5, 6, 7}, 3, NULL, &failure));
        assert_int_equal(jn_sequence_predict(s, 8, i ? SIZE_MAX : N_IDS, &drafts[i], 1).n_drafts,
                         1);
        logits[i] = jn_mtp_logits(s->mtp);
    }
    assert_memory_equal(logits[0], logits[1], N_IDS * sizeof(float));
    assert_true(drafts[0] < N_IDS && drafts[1] >= N_IDS);
    for (size_t id = 0; id < t.n_vocab; id++) {
        assert_true(logits[1][id] <= logits[1][drafts[id >= N_IDS]]);
    }
    close_twins(&t);
}

TEST(a_model_runs_without_an_mtp_block_that_is_incomplete)
{
    twins t = open_twins((tiny_options){.architecture = "qwen35",
                                        .is_small = true,
                                        .has_mtp = true,
                                        .left_out = "blk.2.nextn.hnorm.weight"});
    assert_false(jn_sequence_start_mtp(t.r->conversation->cache.sequence));
    assert_true(reply_alike(&t, "1212", WHOLE, &(tally){0}));
    close_twins(&t);
}

/* From little more than what is held now, to room for everything. */
static uint64_t any_budget(const rig *r)
{
    const jn_budget *b = &r->engine->runtime->budget;
    const uint64_t least = b->claimed_bytes + jn_split_bytes(jn_layout_fit(&b->layout, 0)) +
                           2 * plan_for(r, 1 << 30, 0).cache_bytes;
    return least + random_below((size_t)b->layout.splits[0].streamed_bytes);
}

TEST(the_budget_may_change_under_drafts)
{
    for (size_t has_mtp = 0; has_mtp < 2; has_mtp++) {
        twins t = open_budgeted(has_mtp);
        t.r->options.max_tokens = 40;
        assert_true(reply_within(&t, 0, (script){NEVER, NEVER, has_mtp, any_budget}).n_drafted > 0);
        assert_true(weights_of(t.r).read_bytes > 0);
        close_twins(&t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_family_replies_alike),
        cmocka_unit_test(a_reply_may_end_in_any_way_among_its_drafts),
        cmocka_unit_test(drafts_fill_the_context_to_its_last_token),
        cmocka_unit_test(the_plan_counts_drafts_but_never_needs_or_streams_for_them),
        cmocka_unit_test(streamed_weights_make_room_for_drafts_and_for_the_mtp_block),
        cmocka_unit_test(a_trimmed_head_drafts_the_likeliest_of_its_ids),
        cmocka_unit_test(a_model_runs_without_an_mtp_block_that_is_incomplete),
        cmocka_unit_test(the_budget_may_change_under_drafts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
