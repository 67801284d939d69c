#include "support/tiny_maker.h"

#include "base/utf8.h"
#include "support/random.h"

#include <math.h>
#include <stdio.h>

static const char CHAT_TEMPLATE[] =
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n{{ '<think>\\n' if enable_thinking else '<think>\\n\\n</think>\\n\\n' "
    "}}";

bool is_kept(const char *left_out, const char *name)
{
    return !left_out || strcmp(left_out, name) != 0;
}

void put_size(const maker *m, const char *name, size_t value)
{
    char key[80];
    snprintf(key, sizeof key, "%s.%s", m->options.architecture, name);
    if (is_kept(m->options.left_out, key)) {
        gguf_put_u32(m->writer, key, (uint32_t)value);
    }
}

static void *put_tensor(const maker *m, const char *name, jn_type type, size_t n_columns,
                        size_t n_rows)
{
    char full[80];
    snprintf(full, sizeof full, "%sblk.%d.%s", m->layer_prefix, m->layer, name);
    const char *used = m->layer < 0 ? name : full;
    return is_kept(m->options.left_out, used)
               ? gguf_put_tensor(m->writer, used, type, n_rows > 1 ? 2 : 1,
                                 (size_t[]){n_columns, n_rows}, NULL)
               : NULL;
}

void put_matrix(maker *m, const char *name, size_t n_columns, size_t n_rows)
{
    static const jn_type types[] = {JN_Q4_K, JN_Q8_0, JN_Q6_K, JN_F16, JN_Q5_K, JN_Q4_0, JN_Q4_K};
    jn_type type = types[m->n_matrices++ % JN_COUNT(types)];
    type = m->options.is_small || n_columns % jn_type_find(type)->block_values ? JN_F16 : type;
    void *data = put_tensor(m, name, type, n_columns, n_rows);
    if (data) {
        random_weights(data, type, n_columns * n_rows, 2.0F / sqrtf((float)n_columns));
    }
}

void put_floats(const maker *m, const char *name, size_t n_columns, size_t n_rows, float mean)
{
    float *data = put_tensor(m, name, JN_F32, n_columns, n_rows);
    const bool is_exact = m->options.has_tools && strcmp(name, "output_norm.weight") == 0;
    for (size_t i = 0; data && i < n_columns * n_rows; i++) {
        data[i] = is_exact ? mean : mean + 0.5F * random_float();
    }
}

static void put_tokenizer(gguf_writer *writer, const char *left_out, size_t n_tokens)
{
    static const char *const added[] = {
        "<|im_start|>", "<|im_end|>",   "<think>",        "</think>",        "ab",
        "<tool_call>",  "</tool_call>", "\n</parameter>", "<tool_response>", "</tool_response>"};
    static const int32_t added_kinds[] = {3, 3, 4, 4, 1, 4, 4, 4, 4, 4};
    char characters[256][4];
    jn_str tokens[TINY_TOOLS_VOCAB];
    int32_t kinds[TINY_TOOLS_VOCAB];
    for (uint32_t i = 0, n_moved = 0; i < 256; i++) {
        const bool moves = i <= 32 || (i >= 127 && i <= 160) || i == 173;
        tokens[i] =
            (jn_str){characters[i], jn_utf8_encode(moves ? 256 + n_moved++ : i, characters[i])};
        kinds[i] = 1;
    }
    for (size_t i = 0; i < JN_COUNT(added); i++) {
        tokens[256 + i] = jn_str_from(added[i]);
        kinds[256 + i] = added_kinds[i];
    }
    if (is_kept(left_out, "tokenizer.ggml.model")) {
        gguf_put_string(writer, "tokenizer.ggml.model", "gpt2");
    }
    if (is_kept(left_out, "tokenizer.ggml.pre")) {
        gguf_put_string(writer, "tokenizer.ggml.pre", "qwen35");
    }
    if (is_kept(left_out, "tokenizer.ggml.tokens")) {
        gguf_put_strs(writer, "tokenizer.ggml.tokens", tokens, n_tokens);
    }
    if (is_kept(left_out, "tokenizer.ggml.token_type")) {
        gguf_put_array(writer, "tokenizer.ggml.token_type", JN_GGUF_I32, kinds, n_tokens);
    }
    if (is_kept(left_out, "tokenizer.ggml.merges")) {
        gguf_put_strings(writer, "tokenizer.ggml.merges", (const char *[]){"a b"}, 1);
    }
}

void tiny_tokenizer_write(gguf_writer *writer, const char *left_out)
{
    put_tokenizer(writer, left_out, TINY_VOCAB);
}

static void put_attention(maker *m, size_t width, size_t n_heads, size_t n_kv_heads)
{
    const char *family = m->options.architecture;
    const size_t size = m->options.head_size;
    put_matrix(m, "attn_q.weight", width, n_heads * size * (strcmp(family, "qwen35") == 0 ? 2 : 1));
    put_matrix(m, "attn_k.weight", width, n_kv_heads * size);
    put_matrix(m, "attn_v.weight", width, n_kv_heads * size);
    put_matrix(m, "attn_output.weight", n_heads * size, width);
    if (strcmp(family, "qwen2") == 0) {
        put_floats(m, "attn_q.bias", n_heads * size, 1, 0);
        put_floats(m, "attn_k.bias", n_kv_heads * size, 1, 0);
        put_floats(m, "attn_v.bias", n_kv_heads * size, 1, 0);
    } else if (strcmp(family, "llama") != 0) {
        put_floats(m, "attn_q_norm.weight", size, 1, 1);
        put_floats(m, "attn_k_norm.weight", size, 1, 1);
    }
}

static void put_delta_net(maker *m, size_t width, size_t n_keys, size_t size)
{
    const size_t n_values = 2 * n_keys;
    if (m->layer == 0) {
        put_size(m, "full_attention_interval", 2);
        put_size(m, "ssm.group_count", n_keys);
        put_size(m, "ssm.time_step_rank", n_values);
        put_size(m, "ssm.state_size", size);
    }
    put_matrix(m, "attn_qkv.weight", width, 2 * n_values * size);
    put_matrix(m, "attn_gate.weight", width, n_values * size);
    put_matrix(m, "ssm_alpha.weight", width, n_values);
    put_matrix(m, "ssm_beta.weight", width, n_values);
    put_matrix(m, "ssm_out.weight", n_values * size, width);
    put_floats(m, "ssm_conv1d.weight", 4, 2 * n_values * size, 0);
    put_floats(m, "ssm_a", n_values, 1, -1);
    put_floats(m, "ssm_dt.bias", n_values, 1, -3);
    put_floats(m, "ssm_norm.weight", size, 1, 1);
}

static void put_mtp_ends(maker *m, size_t width)
{
    m->layer = (int)m->options.n_layers;
    put_size(m, "nextn_predict_layers", 1);
    put_matrix(m, "nextn.eh_proj.weight", 2 * width, width);
    put_floats(m, "nextn.enorm.weight", width, 1, 1);
    put_floats(m, "nextn.hnorm.weight", width, 1, 1);
    put_floats(m, "nextn.shared_head_norm.weight", width, 1, 1);
}

void tiny_model_write(gguf_writer *writer, tiny_options options)
{
    const bool is_small = options.is_small;
    const size_t width = tiny_width(options);
    const size_t hidden = is_small ? 12 : 288;
    const size_t n_kv_heads = is_small ? 1 : 2;
    options.architecture = options.architecture ? options.architecture : "qwen35";
    options.head_size = options.head_size ? options.head_size : width / 4;
    options.n_layers = options.n_layers ? options.n_layers : 2;
    const size_t n_blocks = options.n_layers + options.has_mtp;
    const bool is_hybrid = strcmp(options.architecture, "qwen35") == 0;
    maker m = {writer, options, -1, 0, ""};
    random_seed(1);
    if (strncmp(options.architecture, "mmproj", strlen("mmproj")) == 0) {
        write_mmproj(&m, strcmp(options.architecture, "mmproj") == 0 ? width : 2 * width);
        return;
    }
    if (is_kept(options.left_out, "general.architecture")) {
        gguf_put_string(writer, "general.architecture", options.architecture);
    }
    if (strcmp(options.architecture, "gemma4") == 0) {
        write_gemma4(&m);
        return;
    }
    put_size(&m, "block_count", n_blocks);
    put_size(&m, "context_length", options.has_tools ? 8192 : 1024);
    put_size(&m, "embedding_length", width);
    put_size(&m, "feed_forward_length", hidden);
    put_size(&m, "attention.head_count", 3 * n_kv_heads);
    put_size(&m, "attention.head_count_kv", n_kv_heads);
    put_size(&m, "attention.key_length", options.head_size);
    put_tokenizer(writer, options.left_out, options.has_tools ? TINY_TOOLS_VOCAB : TINY_VOCAB);
    gguf_put_string(writer, "tokenizer.chat_template",
                    options.chat_template ? options.chat_template
                    : options.has_tools   ? TINY_QWEN_TOOLS_TEMPLATE
                                          : CHAT_TEMPLATE);
    if (options.has_tools) {
        put_caller(&m, (tiny_caller){TINY_TOOLS_VOCAB, 0, TINY_CALL, TINY_END, TINY_VALUE_END});
    } else {
        put_matrix(&m, "token_embd.weight", width, TINY_VOCAB);
    }
    put_floats(&m, "output_norm.weight", width, 1, 1);
    for (m.layer = 0; (size_t)m.layer < n_blocks; m.layer++) {
        put_floats(&m, "attn_norm.weight", width, 1, 1);
        if (is_hybrid && m.layer % 2 == 0 && (size_t)m.layer < options.n_layers) {
            put_delta_net(&m, width, n_kv_heads, is_small ? 32 : 64);
        } else {
            put_attention(&m, width, 3 * n_kv_heads, n_kv_heads);
        }
        put_floats(&m, is_hybrid ? "post_attention_norm.weight" : "ffn_norm.weight", width, 1, 1);
        put_matrix(&m, "ffn_gate.weight", width, hidden);
        put_matrix(&m, "ffn_up.weight", width, hidden);
        put_matrix(&m, "ffn_down.weight", hidden, width);
    }
    if (options.has_mtp) {
        put_mtp_ends(&m, width);
    }
}

junco_status tiny_engine_open(junco_engine **out, gguf_writer *writer, junco_error *error)
{
    junco_engine_options options;
    junco_engine_options_init(&options, sizeof options);
    options.n_threads = 2;
    gguf_writer_finish(writer);
    return junco_engine_open_memory(out, writer->file.items, writer->file.count, &options, error);
}
