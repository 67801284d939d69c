/* Trying drafts that the caller gives, which must leave no trace. */
#include "support/twins.h"

#include "chat/conversation.h"
#include "runtime/sequence_state.h"
#include "support/fake_device.h"

#include <unistd.h>

enum { N_TEXT = 600, MOST = JUNCO_MAX_DRAFT_TOKENS };

typedef struct walk {
    twins t;
    junco_token text[N_TEXT + MOST];
    size_t length;
    size_t n_tried, n_saved_passes;
} walk;

static walk *open_walk(tiny_options model, size_t context_tokens)
{
    walk *w = allocated(1, sizeof *w);
    w->t = open_twins(model);
    w->t.r->settings.context_tokens = context_tokens;
    restart_twins(&w->t);
    for (size_t i = 0; i < JN_COUNT(w->text); i++) {
        w->text[i] = (junco_token)random_below(w->t.n_vocab);
    }
    return w;
}

static void close_walk(walk *w)
{
    close_twins(&w->t);
    free(w);
}

static void prefill(walk *w, size_t n_tokens)
{
    const junco_token *tokens = w->text + w->length;
    assert_ok(junco_conversation_prefill(w->t.r->conversation, tokens, n_tokens, NULL, &failure));
    assert_ok(junco_conversation_prefill(w->t.plain, tokens, n_tokens, NULL, &failure));
    w->length += n_tokens;
}

/* Decodes the next token with drafts of which the first `n_right` are. Gives how many were tried.
 */
static size_t decode(walk *w, size_t n_drafts, size_t n_right)
{
    const junco_token token = w->text[w->length++];
    junco_token drafts[MOST] = {0};
    for (size_t i = 0; i < n_drafts; i++) {
        drafts[i] = (w->text[w->length + i] + (i >= n_right)) % (junco_token)w->t.n_vocab;
    }
    size_t n_tried = 0;
    assert_ok(junco_conversation_decode_ahead(w->t.r->conversation, token, drafts, n_drafts,
                                              &n_tried, &failure));
    assert_ok(junco_conversation_decode(w->t.plain, token, &failure));
    assert_same_tokens_and_logits(&w->t);
    w->n_tried += n_tried;
    return n_tried;
}

/* Cuts both caches back as a reply does, by truncating or by reading again. */
static void step_back(walk *w, size_t n_tokens)
{
    junco_conversation *const both[] = {w->t.r->conversation, w->t.plain};
    size_t n_cached[2];
    junco_reply_options options = w->t.r->options;
    options.max_tokens = 0;
    w->length -= n_tokens;
    for (size_t i = 0; i < 2; i++) {
        junco_reply *reply = NULL;
        const junco_event *event = NULL;
        assert_ok(
            junco_conversation_complete(&reply, both[i], w->text, w->length, &options, &failure));
        do {
            assert_ok(junco_reply_next(reply, &event, &failure));
        } while (event->kind != JUNCO_EVENT_END);
        n_cached[i] = event->stats->n_cached_tokens;
        junco_reply_close(reply);
    }
    assert_int_equal(n_cached[0], n_cached[1]);
}

static void swap_for_fork(junco_conversation **conversation)
{
    junco_conversation *fork = NULL;
    assert_ok(junco_conversation_fork(&fork, *conversation, &failure));
    junco_conversation_close(*conversation);
    *conversation = fork;
}

static void wander(walk *w, size_t end)
{
    while (w->length < end) {
        const size_t choice = random_below(200);
        if (choice == 0) {
            assert_same_files(&w->t);
        } else if (choice == 1) {
            swap_for_fork(&w->t.r->conversation);
            swap_for_fork(&w->t.plain);
        } else if (choice == 2 && w->length > 8) {
            step_back(w, random_below(8));
        } else if (choice < 6) {
            prefill(w, jn_min(2 + random_below(60), end - w->length));
        } else {
            const size_t n_drafts = random_below(4) ? random_below(MOST + 1) : 0;
            (void)decode(w, n_drafts, random_below(n_drafts + 3));
        }
    }
    assert_same_files(&w->t);
}

/* The context is filled, across segments and twice round Gemma's ring. */
TEST(drafts_change_no_bit_in_any_family_or_cache)
{
    static const char *const families[] = {"qwen35", "gemma4", "llama", "qwen2", "qwen3"};
    for (size_t i = 0; i < 3 * JN_COUNT(families); i++) {
        walk *w = open_walk(
            (tiny_options){.architecture = families[i / 3], .is_small = true, .head_size = 40},
            N_TEXT);
        random_seed(i);
        w->t.r->settings.kv_type = (junco_kv_type)(i % 3);
        w->t.r->engine_options.n_threads = 1 + i % 2;
        restart_twins(&w->t);
        wander(w, N_TEXT);
        assert_true(w->n_tried > N_TEXT / 2);
        close_walk(w);
    }
}

TEST(nor_with_quantised_weights)
{
    for (size_t i = 0; i < JN_COUNT(FAMILIES); i++) {
        walk *w = open_walk((tiny_options){.architecture = FAMILIES[i]}, 64);
        for (size_t n_drafts = 0; n_drafts <= MOST; n_drafts++) {
            assert_int_equal(decode(w, n_drafts, n_drafts % 3), n_drafts);
            for (size_t k = 0; k < n_drafts % 3; k++) {
                assert_int_equal(decode(w, 1, 0), 0);
            }
        }
        assert_same_files(&w->t);
        close_walk(w);
    }
}

TEST(a_ring_grows_only_for_drafts_that_are_taken)
{
    walk *w = open_walk((tiny_options){.architecture = "gemma4", .is_small = true}, N_TEXT);
    w->t.r->settings.chunk_tokens = 256;
    restart_twins(&w->t);
    const jn_segments *ring = &w->t.r->conversation->cache.sequence->memory.segments[JN_SLIDING];
    prefill(w, 250);
    assert_int_equal(decode(w, MOST, 0), MOST);
    assert_int_equal(ring->count, 2);
    assert_same_files(&w->t);
    assert_int_equal(ring->count, 1);
    for (size_t i = 0; i < 8; i++) {
        (void)decode(w, MOST, 9);
    }
    assert_same_files(&w->t);
    wander(w, N_TEXT);
    close_walk(w);
}

static void find_head(void *user, const junco_placement_row *row)
{
    if (strcmp(row->phase, "decode") == 0 && strcmp(row->part, "head") == 0) {
        *(junco_placement_row *)user = *row;
    }
}

TEST(a_right_draft_runs_nothing_and_only_then_is_reported)
{
    walk *w = open_walk((tiny_options){.architecture = "qwen35", .is_small = true}, 64);
    junco_placement_row first = {0};
    assert_int_equal(decode(w, 5, 3), 5);
    assert_ok(junco_engine_placement(w->t.r->engine, find_head, &first, &failure));
    for (size_t i = 1; i <= 4; i++) {
        junco_placement_row row = {0};
        (void)decode(w, 0, 0);
        assert_ok(junco_engine_placement(w->t.r->engine, find_head, &row, &failure));
        assert_int_equal(row.n_tokens, 1 + i);
        assert_int_equal(row.seconds > first.seconds, i == 4);
    }
    close_walk(w);
}

TEST(the_smallest_budget_can_be_set_under_drafts)
{
    walk *w = open_walk((tiny_options){.architecture = "qwen35", .n_layers = 6}, 64);
    rig *r = w->t.r;
    r->settings.flags = JUNCO_CONVERSATION_SINGLE_TURN;
    r->settings.chunk_tokens = MOST + 1;
    restart_twins(&w->t);
    prefill(w, 32);
    assert_int_equal(decode(w, MOST, 2), MOST);
    assert_ok(
        junco_engine_set_memory(r->engine, plan_for(r, 0, 0).smallest_budget_bytes, &failure));
    (void)decode(w, 0, 0);
    (void)decode(w, 0, 0);
    assert_true(decode(w, MOST, 2) < MOST);
    assert_same_files(&w->t);
    close_walk(w);
}

TEST(drafts_stop_at_the_chunk_and_the_context_and_bad_ones_are_refused)
{
    walk *w = open_walk((tiny_options){.architecture = "gemma4", .is_small = true}, 10);
    w->t.r->settings.chunk_tokens = 4;
    restart_twins(&w->t);
    junco_conversation *c = w->t.r->conversation;
    const junco_token bad[MOST + 1] = {1, TINY_GEMMA_VOCAB};
    size_t n_tried = 1;
    assert_refused(junco_conversation_decode_ahead(c, 1, bad, 2, &n_tried, &failure),
                   JUNCO_ERR_ARGUMENT, "outside the vocabulary");
    assert_int_equal(n_tried, 0);
    assert_refused(junco_conversation_decode_ahead(c, -1, bad, 1, NULL, &failure),
                   JUNCO_ERR_ARGUMENT, "outside the vocabulary");
    assert_refused(junco_conversation_decode_ahead(c, 1, bad, MOST + 1, NULL, &failure),
                   JUNCO_ERR_LIMIT, "at most 15 drafts");
    assert_refused(junco_conversation_decode_ahead(c, 1, NULL, 1, NULL, &failure),
                   JUNCO_ERR_ARGUMENT, "drafts");
    for (size_t i = 0; i < 10; i++) {
        assert_int_equal(decode(w, MOST, 0), jn_min(3, 9 - i));
    }
    assert_refused(junco_conversation_decode_ahead(c, 1, bad, 1, NULL, &failure),
                   JUNCO_ERR_CONTEXT_FULL, "do not fit");
    assert_same_files(&w->t);
    close_walk(w);
}

/* The file ends with the last MLP, which is streamed first, so the pass fails when every mixer has
 * taken its tokens in. */
TEST(a_read_that_fails_under_drafts_changes_nothing)
{
    const tiny_options model = {.architecture = "qwen35", .n_layers = 6};
    walk *w = open_walk(model, 256);
    rig *r = w->t.r;
    r->settings.flags = JUNCO_CONVERSATION_SINGLE_TURN;
    r->settings.chunk_tokens = 8;
    restart_twins(&w->t);
    prefill(w, 20);
    assert_int_equal(decode(w, 4, 2), 4);
    (void)decode(w, 0, 0);
    (void)decode(w, 0, 0);
    const uint64_t least = plan_for(r, 0, 0).smallest_budget_bytes;
    const off_t file_bytes = (off_t)junco_engine_model(r->engine)->file_bytes;
    assert_int_equal(truncate(r->model, file_bytes - 20000), 0);
    assert_ok(junco_engine_set_memory(r->engine, least + 100000, &failure));
    assert_true(weights_of(r).streamed_bytes > 0);
    const junco_token *next = w->text + w->length;
    assert_int_equal(
        junco_conversation_decode_ahead(r->conversation, *next, next + 1, 4, NULL, &failure),
        JUNCO_ERR_IO);
    write_model(r->model, model);
    (void)decode(w, 0, 0);
    assert_same_files(&w->t);
    assert_int_equal(decode(w, 4, 2), 4);
    wander(w, 60);
    close_walk(w);
}

TEST(drafts_need_only_decode_to_be_on_the_cpu)
{
    static const char *const placements[] = {"decode=cpu", "decode.head=cpu", "prefill=cpu"};
    for (size_t i = 0; i < JN_COUNT(placements); i++) {
        walk *w = open_walk((tiny_options){.architecture = "qwen35"}, 64);
        fakes[JN_ON_GPU] = (fake_device){0};
        w->t.r->engine_options.devices = "gpu";
        w->t.r->engine_options.placement = placements[i];
        restart_twins(&w->t);
        prefill(w, 10);
        assert_int_equal(decode(w, 4, 2), i == 0 ? 4 : 0);
        (void)decode(w, 0, 0);
        prefill(w, 5);
        (void)decode(w, 4, 4);
        (void)decode(w, 0, 0);
        assert_true(fakes[JN_ON_GPU].n_finishes > 0);

        fakes[JN_ON_GPU].fault = IS_LOST;
        prefill(w, 5);
        (void)decode(w, 0, 0);
        assert_int_equal(decode(w, 4, 1), 4);
        (void)decode(w, 0, 0);
        (void)decode(w, 0, 0);
        close_walk(w);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drafts_change_no_bit_in_any_family_or_cache),
        cmocka_unit_test(nor_with_quantised_weights),
        cmocka_unit_test(a_ring_grows_only_for_drafts_that_are_taken),
        cmocka_unit_test(a_right_draft_runs_nothing_and_only_then_is_reported),
        cmocka_unit_test(the_smallest_budget_can_be_set_under_drafts),
        cmocka_unit_test(drafts_stop_at_the_chunk_and_the_context_and_bad_ones_are_refused),
        cmocka_unit_test(a_read_that_fails_under_drafts_changes_nothing),
        cmocka_unit_test(drafts_need_only_decode_to_be_on_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
