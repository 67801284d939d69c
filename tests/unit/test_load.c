/* Well-formed files whose model or tokenizer contradicts itself, or is not one that junco runs. */
#include "support/unit.h"

#include "support/tiny_model.h"

#include <math.h>

static gguf_writer writer;

static gguf_writer *without(const char *name)
{
    tiny_model_write(&writer, (tiny_options){.is_small = true, .left_out = name});
    return &writer;
}

static junco_status try_to_open(void)
{
    junco_engine *engine = NULL;
    const junco_status status = tiny_engine_open(&engine, &writer, &failure);
    junco_engine_close(engine);
    gguf_writer_free(&writer);
    return status;
}

static junco_status try_size(const char *key, uint32_t value)
{
    gguf_put_u32(without(key), key, value);
    return try_to_open();
}

static junco_status try_string(const char *key, const char *value)
{
    gguf_put_string(without(key), key, value);
    return try_to_open();
}

static junco_status try_tensor(const char *name, uint32_t type, size_t n_columns, size_t n_rows)
{
    gguf_put_tensor(without(name), name, type, 2, (size_t[]){n_columns, n_rows}, NULL);
    return try_to_open();
}

static junco_status try_kv_heads(const int32_t *counts)
{
    gguf_put_array(without("qwen35.attention.head_count_kv"), "qwen35.attention.head_count_kv",
                   JN_GGUF_I32, counts, 2);
    return try_to_open();
}

TEST(settings_are_bounded_and_must_agree)
{
    assert_ok(try_size("qwen35.context_length", UINT32_MAX));
    assert_refused(try_size("qwen35.block_count", 0), JUNCO_ERR_FORMAT, "block_count");
    assert_refused(try_size("qwen35.block_count", UINT32_MAX), JUNCO_ERR_FORMAT, "block_count");
    assert_refused(try_size("qwen35.block_count", 3), JUNCO_ERR_FORMAT,
                   "blk.2.attn_norm.weight is missing");
    assert_refused(try_size("qwen35.nextn_predict_layers", 2), JUNCO_ERR_FORMAT,
                   "nextn_predict_layers");
    assert_refused(try_size("qwen35.attention.head_count", 0), JUNCO_ERR_FORMAT, "head_count");
    assert_refused(try_size("qwen35.attention.head_count_kv", 2), JUNCO_ERR_FORMAT,
                   "not a multiple");
    assert_refused(try_size("qwen35.rope.dimension_count", 4), JUNCO_ERR_FORMAT, "dimension_count");
    assert_refused(try_size("qwen35.rope.dimension_count", 1), JUNCO_ERR_FORMAT, "odd");
    assert_refused(try_size("qwen35.full_attention_interval", 0), JUNCO_ERR_FORMAT, "interval");
    assert_refused(try_size("qwen35.ssm.group_count", 3), JUNCO_ERR_FORMAT, "not a multiple");
    assert_refused(try_string("qwen35.embedding_length", "8"), JUNCO_ERR_FORMAT, "an integer");
    gguf_put_f32(without(NULL), "qwen35.rope.freq_base", NAN);
    assert_refused(try_to_open(), JUNCO_ERR_FORMAT, "freq_base");
    assert_ok(try_kv_heads((int32_t[]){0, 1}));
    assert_refused(try_kv_heads((int32_t[]){0, 0}), JUNCO_ERR_FORMAT, "not a size");
    assert_refused(try_kv_heads((int32_t[]){3, 1}), JUNCO_ERR_UNSUPPORTED,
                   "differs between layers");
}

TEST(every_tensor_must_have_its_shape_and_a_type_that_runs)
{
    assert_ok(try_tensor("blk.1.ffn_up.weight", JN_BF16, 8, 12));
    assert_ok(try_tensor("v.blk.0.attn_q.weight", 16, 256, 1));
    assert_refused(try_tensor("blk.1.ffn_up.weight", JN_F32, 12, 8), JUNCO_ERR_FORMAT,
                   "make it [8, 12]");
    assert_refused(try_tensor("output.weight", JN_F32, 8, 100), JUNCO_ERR_FORMAT, "output.weight");
    assert_refused(try_tensor("token_embd.weight", JN_F32, 8, 100), JUNCO_ERR_FORMAT,
                   "the model only 100");
    assert_refused(try_tensor("blk.0.ssm_out.weight", 16, 256, 8), JUNCO_ERR_UNSUPPORTED,
                   "IQ2_XXS");
    assert_non_null(strstr(failure.message, "Q4_K_M"));
}

TEST(a_model_that_would_run_wrongly_is_refused)
{
    assert_refused(try_string("general.architecture", "mamba"), JUNCO_ERR_UNSUPPORTED, "\"mamba\"");
    assert_refused(try_string("general.architecture", "clip"), JUNCO_ERR_UNSUPPORTED, "mmproj");
    assert_refused(try_string("qwen35.rope.scaling.type", "yarn"), JUNCO_ERR_UNSUPPORTED, "YaRN");
    assert_refused(try_size("qwen35.expert_count", 8), JUNCO_ERR_UNSUPPORTED, "experts");
    assert_refused(try_size("qwen35.ssm.conv_kernel", 3), JUNCO_ERR_UNSUPPORTED, "conv_kernel");
    assert_refused(try_size("qwen35.ssm.v_head_reordered", 0), JUNCO_ERR_UNSUPPORTED,
                   "checkpoint's order");
    assert_refused(try_tensor("blk.1.ffn_up.bias", JN_F32, 12, 1), JUNCO_ERR_UNSUPPORTED,
                   "ffn_up.bias");
}

static junco_status try_gemma(const char *key, uint32_t value)
{
    tiny_model_write(&writer,
                     (tiny_options){.architecture = "gemma4", .is_small = true, .left_out = key});
    gguf_put_u32(&writer, key, value);
    return try_to_open();
}

TEST(gemma4_must_be_of_the_kind_that_runs)
{
    assert_ok(try_gemma("gemma4.attention.sliding_window", 1));
    assert_refused(try_gemma("gemma4.embedding_length_per_layer_input", 0), JUNCO_ERR_UNSUPPORTED,
                   "not E2B or E4B");
    assert_refused(try_gemma("gemma4.attention.sliding_window", 0), JUNCO_ERR_FORMAT, "window");
    assert_refused(try_gemma("gemma4.attention.sliding_window_pattern", 5), JUNCO_ERR_FORMAT,
                   "every layer");
    assert_refused(try_gemma("gemma4.attention.shared_kv_layers", 4), JUNCO_ERR_FORMAT,
                   "no earlier layer fills");
    assert_refused(try_gemma("gemma4.attention.shared_kv_layers", 5), JUNCO_ERR_FORMAT,
                   "shared_kv_layers");
    assert_refused(try_gemma("gemma4.attention.shared_kv_layers", 0), JUNCO_ERR_FORMAT,
                   "blk.4.attn_k.weight is missing");
}

TEST(the_tokenizer_is_checked)
{
    assert_refused(try_string("tokenizer.ggml.model", "bert"), JUNCO_ERR_UNSUPPORTED, "\"bert\"");
    assert_refused(try_string("tokenizer.ggml.pre", "falcon"), JUNCO_ERR_UNSUPPORTED, "falcon");
    assert_refused(try_string("tokenizer.ggml.tokens", "a"), JUNCO_ERR_FORMAT, "wrong type");
    assert_refused(try_string("tokenizer.ggml.model", "llama"), JUNCO_ERR_FORMAT,
                   "scores is missing");
    assert_ok(try_size("tokenizer.ggml.eos_token_id", TINY_VOCAB - 1));
    assert_refused(try_size("tokenizer.ggml.eos_token_id", TINY_VOCAB), JUNCO_ERR_FORMAT,
                   "eos_token_id");
    gguf_put_array(without("tokenizer.ggml.token_type"), "tokenizer.ggml.token_type", JN_GGUF_I32,
                   (int32_t[]){1}, 1);
    assert_refused(try_to_open(), JUNCO_ERR_FORMAT, "1 items for 261 tokens");
    static const char *const merges[] = {"a c", "ab", " ", ""};
    for (size_t i = 0; i < JN_COUNT(merges); i++) {
        gguf_put_strings(without("tokenizer.ggml.merges"), "tokenizer.ggml.merges", &merges[i], 1);
        assert_refused(try_to_open(), JUNCO_ERR_FORMAT, "makes no known token");
    }
    static const char oversized[5000];
    jn_str tokens[TINY_VOCAB] = {{oversized, sizeof oversized}};
    gguf_put_strs(without("tokenizer.ggml.tokens"), "tokenizer.ggml.tokens", tokens, TINY_VOCAB);
    assert_refused(try_to_open(), JUNCO_ERR_FORMAT, "5000 bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_are_bounded_and_must_agree),
        cmocka_unit_test(every_tensor_must_have_its_shape_and_a_type_that_runs),
        cmocka_unit_test(a_model_that_would_run_wrongly_is_refused),
        cmocka_unit_test(gemma4_must_be_of_the_kind_that_runs),
        cmocka_unit_test(the_tokenizer_is_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
