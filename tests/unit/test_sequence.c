/* Same input, same bits: whatever the threads, the chunks, or the way that the cache was filled. */
#include "support/unit.h"

#include "backends/cpu/cpu.h"
#include "base/array.h"
#include "formats/blocks.h"
#include "models/load.h"
#include "runtime/sequence.h"
#include "support/random.h"
#include "support/tiny_model.h"

#include <math.h>

enum { N_TOKENS = 530 }; /* three segments of the cache, and more than one slice of a product */

typedef struct rig {
    gguf_writer writer;
    jn_gguf *gguf;
    jn_model *model;
    jn_runtime *runtime;
    jn_sequence *sequence;
    junco_token tokens[N_TOKENS];
    float logits[N_TOKENS][TINY_GEMMA_VOCAB];
    float expected[N_TOKENS][TINY_GEMMA_VOCAB];
    size_t n_before;
    size_t row_bytes; /* of the logits */
} rig;

static rig *open_rig(tiny_options options)
{
    rig *r = allocated(1, sizeof *r);
    tiny_model_write(&r->writer, options);
    r->gguf = gguf_writer_open(&r->writer);
    assert_ok(jn_model_load(&r->model, r->gguf, &failure));
    r->row_bytes = jn_model_describe(r->model)->n_vocab * sizeof(float);
    for (size_t i = 0; i < N_TOKENS; i++) {
        r->tokens[i] = (junco_token)random_below(TINY_VOCAB);
    }
    return r;
}

static void restart(rig *r, size_t n_threads, size_t chunk_tokens, junco_kv_type kv_type)
{
    jn_sequence_destroy(r->sequence);
    jn_runtime_destroy(r->runtime);
    assert_ok(jn_runtime_create(&r->runtime, n_threads, NULL, &failure));
    assert_ok(jn_sequence_create(&r->sequence, r->runtime, r->model,
                                 &(jn_sequence_options){N_TOKENS, chunk_tokens, kv_type},
                                 &failure));
    memset(r->logits, 0, sizeof r->logits);
}

static void close_rig(rig *r)
{
    jn_sequence_destroy(r->sequence);
    jn_runtime_destroy(r->runtime);
    jn_model_destroy(r->model);
    jn_gguf_close(r->gguf);
    gguf_writer_free(&r->writer);
    free(r);
}

static void keep_logits(void *user, size_t index, const float *logits)
{
    rig *r = user;
    memcpy(r->logits[r->n_before + index], logits, r->row_bytes);
}

static void feed_to(rig *r, size_t end, size_t n_logits)
{
    r->n_before = jn_sequence_length(r->sequence);
    const size_t n = end - r->n_before;
    const jn_feed feed = {.tokens = r->tokens + r->n_before,
                          .n_tokens = n,
                          .n_logits = n_logits < n ? n_logits : n,
                          .on_logits = keep_logits,
                          .user = r};
    assert_ok(jn_sequence_feed(r->sequence, &feed, &failure));
}

static void record_expected(rig *r, size_t n_tokens, junco_kv_type kv_type)
{
    restart(r, 1, N_TOKENS, kv_type);
    feed_to(r, n_tokens, n_tokens);
    memcpy(r->expected, r->logits, sizeof r->logits);
    assert_true(isfinite(r->expected[n_tokens - 1][0]));
    assert_memory_not_equal(r->expected[0], r->expected[1], sizeof r->expected[0]);
}

static void check_same_bits(tiny_options options, junco_kv_type kv_type)
{
    rig *r = open_rig(options);
    record_expected(r, N_TOKENS, kv_type);
    restart(r, 2, 1, kv_type);
    feed_to(r, N_TOKENS, N_TOKENS);
    assert_memory_equal(r->logits, r->expected, sizeof r->logits);

    restart(r, 5, 64, kv_type);
    for (size_t end = 0; end < N_TOKENS;) {
        end += 1 + random_below(random_below(2) ? 5 : 90);
        feed_to(r, end < N_TOKENS ? end : N_TOKENS, N_TOKENS);
    }
    assert_memory_equal(r->logits, r->expected, sizeof r->logits);

    restart(r, 3, 0, kv_type);
    feed_to(r, N_TOKENS, 1);
    assert_memory_equal(jn_sequence_logits(r->sequence), r->expected[N_TOKENS - 1], r->row_bytes);
    close_rig(r);
}

TEST(qwen35_gives_the_same_bits)
{
    check_same_bits((tiny_options){0}, JUNCO_KV_F16);
}

TEST(gemma4_gives_the_same_bits_as_its_ring_wraps_and_its_prompts_skip_layers)
{
    check_same_bits((tiny_options){.architecture = "gemma4", .head_size = 32}, JUNCO_KV_F16);
}

TEST(the_plain_family_gives_the_same_bits_with_odd_head_sizes)
{
    check_same_bits((tiny_options){.architecture = "qwen2", .is_small = true, .head_size = 42},
                    JUNCO_KV_F32);
    check_same_bits((tiny_options){.architecture = "llama", .is_small = true, .head_size = 10},
                    JUNCO_KV_F16);
}

TEST(the_8_bit_cache_gives_the_same_bits)
{
    check_same_bits((tiny_options){.is_small = true}, JUNCO_KV_Q8);
    check_same_bits((tiny_options){.architecture = "gemma4", .is_small = true, .head_size = 32},
                    JUNCO_KV_Q8);
    check_same_bits((tiny_options){.architecture = "qwen2", .is_small = true, .head_size = 42},
                    JUNCO_KV_Q8);
}

TEST(the_8_bit_cache_takes_34_bytes_where_f16_takes_64)
{
    const jn_attention_shape shape = {.n_kv_heads = 3, .head_size = 128};
    const size_t n_runs = (size_t)JN_SEGMENT_TOKENS * 2 * 3 * 128 / 32;
    assert_int_equal(jn_cpu_segment_bytes(&shape, JUNCO_KV_Q8), n_runs * 34);
    assert_int_equal(jn_cpu_segment_bytes(&shape, JUNCO_KV_F16), n_runs * 64);
}

TEST(the_8_bit_cache_stays_near_f32_at_any_head_size)
{
    enum { N = 70 };
    static const size_t head_sizes[] = {10, 42, 64, 290};
    for (size_t i = 0; i < JN_COUNT(head_sizes); i++) {
        rig *r = open_rig(
            (tiny_options){.architecture = "llama", .is_small = true, .head_size = head_sizes[i]});
        record_expected(r, N, JUNCO_KV_F32);
        restart(r, 2, 0, JUNCO_KV_Q8);
        feed_to(r, N, N);
        float error = 0;
        float size = 0;
        for (size_t t = 0; t < N; t++) {
            for (size_t id = 0; id < TINY_VOCAB; id++) {
                error += fabsf(r->logits[t][id] - r->expected[t][id]);
                size += fabsf(r->expected[t][id]);
            }
        }
        assert_true(error > 0 && error < 0.02F * size);
        close_rig(r);
    }
}

static void feed_something_else(rig *r, size_t n_tokens)
{
    assert_ok(jn_sequence_feed(
        r->sequence, &(jn_feed){.tokens = r->tokens + 7, .n_tokens = n_tokens}, &failure));
}

/* Leaves NaN in the caches, which nothing that comes later may read. */
static void feed_poison(rig *r, size_t n_tokens)
{
    float poison[8];
    memset(poison, 0xFF, sizeof poison);
    const jn_feed feed = {
        .tokens = &(junco_token){-1}, .embeddings = &(const float *){poison}, .n_tokens = 1};
    for (size_t i = 0; i < n_tokens; i++) {
        assert_ok(jn_sequence_feed(r->sequence, &feed, &failure));
    }
}

static void check_truncation(junco_kv_type kv_type)
{
    rig *r = open_rig((tiny_options){.architecture = "qwen3", .is_small = true});
    record_expected(r, 300, kv_type);
    restart(r, 2, 0, kv_type);
    feed_to(r, 250, N_TOKENS);
    feed_poison(r, 20);
    assert_true(jn_sequence_truncate(r->sequence, 250));
    assert_null(jn_sequence_logits(r->sequence));
    feed_to(r, 251, 1);
    feed_to(r, 300, N_TOKENS);
    assert_memory_equal(r->logits, r->expected, sizeof r->logits);
    close_rig(r);
}

TEST(a_truncated_cache_forgets_what_followed)
{
    check_truncation(JUNCO_KV_F16);
    check_truncation(JUNCO_KV_Q8);
}

TEST(recurrent_state_steps_back_only_to_a_snapshot_or_the_start)
{
    rig *r = open_rig((tiny_options){.is_small = true});
    record_expected(r, 60, JUNCO_KV_F16);
    restart(r, 2, 0, JUNCO_KV_F16);
    feed_something_else(r, 9);
    assert_true(jn_sequence_truncate(r->sequence, 0));
    feed_to(r, 20, N_TOKENS);
    jn_snapshot *snapshot = NULL;
    assert_ok(jn_sequence_snapshot(r->sequence, &snapshot, &failure));
    feed_something_else(r, 30);
    assert_false(jn_sequence_truncate(r->sequence, 20));
    jn_sequence_restore(r->sequence, snapshot);
    feed_to(r, 60, N_TOKENS);
    assert_memory_equal(r->logits, r->expected, sizeof r->logits);
    jn_snapshot_destroy(snapshot);
    close_rig(r);
}

static void check_ring(junco_kv_type kv_type)
{
    enum { SPARE = 256 - TINY_WINDOW + 1 }; /* with these chunks the ring is one segment */
    rig *r = open_rig((tiny_options){.architecture = "gemma4", .is_small = true});
    record_expected(r, N_TOKENS, kv_type);
    restart(r, 2, 64, kv_type);
    feed_to(r, 100, N_TOKENS);
    feed_poison(r, SPARE);
    assert_false(jn_sequence_truncate(r->sequence, 99));
    assert_true(jn_sequence_truncate(r->sequence, 100));
    assert_false(jn_sequence_truncate(r->sequence, 99));
    feed_to(r, 200, N_TOKENS);
    jn_snapshot *snapshot = NULL;
    assert_ok(jn_sequence_snapshot(r->sequence, &snapshot, &failure));
    feed_poison(r, 300);
    assert_false(jn_sequence_truncate(r->sequence, 200));
    jn_sequence_restore(r->sequence, snapshot);
    feed_to(r, N_TOKENS, N_TOKENS);
    assert_memory_equal(r->logits, r->expected, sizeof r->logits);
    jn_snapshot_destroy(snapshot);
    close_rig(r);
}

TEST(a_ring_steps_back_as_far_as_it_remembers_and_further_to_a_snapshot)
{
    check_ring(JUNCO_KV_F16);
    check_ring(JUNCO_KV_Q8);
}

TEST(embeddings_stand_in_for_tokens)
{
    rig *r = open_rig((tiny_options){.is_small = true});
    record_expected(r, 5, JUNCO_KV_F16);
    float rows[5 * 8];
    const float *embeddings[5];
    const jn_gguf_tensor *table = jn_gguf_find_tensor(r->gguf, "token_embd.weight");
    for (size_t i = 0; i < 5; i++) {
        jn_dequantize(rows + 8 * i, JN_F16, table->data + (size_t)r->tokens[i] * 16, 8);
        embeddings[i] = rows + 8 * i;
        r->tokens[i] = i == 2 ? r->tokens[i] : -1;
    }
    restart(r, 2, 2, JUNCO_KV_F16);
    assert_ok(jn_sequence_feed(
        r->sequence,
        &(jn_feed){.tokens = r->tokens, .embeddings = embeddings, .n_tokens = 5, .n_logits = 1},
        &failure));
    assert_memory_equal(jn_sequence_logits(r->sequence), r->expected[4], r->row_bytes);
    close_rig(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(qwen35_gives_the_same_bits),
        cmocka_unit_test(gemma4_gives_the_same_bits_as_its_ring_wraps_and_its_prompts_skip_layers),
        cmocka_unit_test(the_plain_family_gives_the_same_bits_with_odd_head_sizes),
        cmocka_unit_test(the_8_bit_cache_gives_the_same_bits),
        cmocka_unit_test(the_8_bit_cache_takes_34_bytes_where_f16_takes_64),
        cmocka_unit_test(the_8_bit_cache_stays_near_f32_at_any_head_size),
        cmocka_unit_test(a_truncated_cache_forgets_what_followed),
        cmocka_unit_test(recurrent_state_steps_back_only_to_a_snapshot_or_the_start),
        cmocka_unit_test(a_ring_steps_back_as_far_as_it_remembers_and_further_to_a_snapshot),
        cmocka_unit_test(embeddings_stand_in_for_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
