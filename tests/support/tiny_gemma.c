/* Tiny Gemma 4 models and their encoders. */
#include "support/tiny_maker.h"

#include <stdio.h>
#include <stdlib.h>

static const char CHAT_TEMPLATE[] =
    "{{ bos_token }}{{ '<|turn>system\\n<|think|>\\n<turn|>\\n' if enable_thinking }}"
    "{% for m in messages %}<|turn>{{ 'model' if m.role == 'assistant' else m.role }}\n"
    "{% if m.content is string %}{{ m.content }}{% else %}{% for p in m.content %}"
    "{{ p.text if p.type == 'text' else '<|image|>' if p.type == 'image' else '<|audio|>' }}"
    "{% endfor %}{% endif %}<turn|>\n{% endfor %}{{ '<|turn>model\\n' }}";

void gemma_tokenizer_write(gguf_writer *writer, gemma_words words)
{
    enum { MAX_TOKENS = 256 + 64 };
    char bytes[256][8];
    const char *tokens[MAX_TOKENS];
    int32_t kinds[MAX_TOKENS];
    const size_t n_tokens = words.n_words + 256;
    if (n_tokens > MAX_TOKENS) {
        abort();
    }
    for (size_t i = 0; i < words.n_words; i++) {
        tokens[i] = words.words[i];
        kinds[i] = words.kinds && words.kinds[i] ? words.kinds[i] : 1;
    }
    for (size_t i = 0; i < 256; i++) {
        snprintf(bytes[i], sizeof *bytes, "<0x%02X>", (uint8_t)i);
        tokens[words.n_words + i] = bytes[i];
        kinds[words.n_words + i] = 1;
    }
    gguf_put_string(writer, "tokenizer.ggml.model", "gemma4");
    gguf_put_strings(writer, "tokenizer.ggml.tokens", tokens, n_tokens);
    gguf_put_array(writer, "tokenizer.ggml.token_type", JN_GGUF_I32, kinds, n_tokens);
    gguf_put_strings(writer, "tokenizer.ggml.merges", words.merges ? words.merges : tokens,
                     words.n_merges);
}

static void put_norms(const maker *m, const char *const *names, size_t width)
{
    for (; *names; names++) {
        char name[64];
        snprintf(name, sizeof name, "%s.weight", *names);
        put_floats(m, name, width, 1, 1);
    }
}

#define PUT_NORMS(m, width, ...) put_norms(m, (const char *[]){__VA_ARGS__, NULL}, width)

/* Five layers: sliding, full, sliding, and then one of each that borrow those caches. */
void write_gemma4(maker *m)
{
    static const char *const words[] = {"<pad>",           "<eos>",
                                        "<bos>",           "<unk>",
                                        "<|turn>",         "<turn|>",
                                        "<|think|>",       "<|channel>",
                                        "<channel|>",      "<|image>",
                                        "<|image|>",       "<image|>",
                                        "<|audio>",        "<|audio|>",
                                        "<audio|>",        "▁",
                                        "<|tool_call>",    "<tool_call|>",
                                        "<|\"|>",          "<|tool>",
                                        "<tool|>",         "<|tool_response>",
                                        "<tool_response|>"};
    static const bool slides[] = {true, false, true, false, true};
    enum { END = 5, CALL = TINY_GEMMA_VOCAB - 256, QUOTE = CALL + 2 };
    const size_t n_words = m->options.has_tools ? JN_COUNT(words) : CALL;
    const size_t width = tiny_width(m->options);
    const size_t hidden = m->options.is_small ? 12 : 288;
    const size_t extra = m->options.is_small ? 4 : 256;
    const size_t size = m->options.head_size;
    put_size(m, "block_count", JN_COUNT(slides));
    put_size(m, "context_length", 8192);
    put_size(m, "embedding_length", width);
    put_size(m, "embedding_length_per_layer_input", extra);
    put_size(m, "feed_forward_length", hidden);
    put_size(m, "final_logit_softcapping", 30);
    put_size(m, "attention.head_count", 2);
    put_size(m, "attention.head_count_kv", 1);
    put_size(m, "attention.key_length", 2 * size);
    put_size(m, "attention.key_length_swa", size);
    put_size(m, "attention.sliding_window", TINY_WINDOW);
    put_size(m, "attention.shared_kv_layers", 2);
    if (is_kept(m->options.left_out, "gemma4.attention.sliding_window_pattern")) {
        gguf_put_array(m->writer, "gemma4.attention.sliding_window_pattern", JN_GGUF_BOOL, slides,
                       JN_COUNT(slides));
    }
    gemma_tokenizer_write(m->writer, (gemma_words){.words = words, .n_words = n_words});
    gguf_put_string(m->writer, "tokenizer.chat_template",
                    m->options.chat_template ? m->options.chat_template
                    : m->options.has_tools   ? TINY_GEMMA_TOOLS_TEMPLATE
                                             : CHAT_TEMPLATE);
    if (m->options.has_tools) {
        put_caller(m, (tiny_caller){n_words + 256, n_words, CALL, END, QUOTE});
    } else {
        put_matrix(m, "token_embd.weight", width, TINY_GEMMA_VOCAB);
    }
    put_matrix(m, "per_layer_token_embd.weight", extra * JN_COUNT(slides), n_words + 256);
    put_matrix(m, "per_layer_model_proj.weight", width, extra * JN_COUNT(slides));
    PUT_NORMS(m, extra, "per_layer_proj_norm");
    PUT_NORMS(m, width, "output_norm");
    for (m->layer = 0; m->layer < (int)JN_COUNT(slides); m->layer++) {
        const size_t head = slides[m->layer] ? size : 2 * size;
        PUT_NORMS(m, width, "attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm",
                  "post_norm");
        put_floats(m, "attn_q_norm.weight", head, 1, 0);
        put_floats(m, "layer_output_scale.weight", 1, 1, 1);
        put_matrix(m, "attn_q.weight", width, 2 * head);
        put_matrix(m, "attn_output.weight", 2 * head, width);
        if (m->layer < 4) { /* the fourth layer's are dead */
            PUT_NORMS(m, head, "attn_k_norm");
            put_matrix(m, "attn_k.weight", width, head);
            put_matrix(m, "attn_v.weight", width, head);
        }
        put_matrix(m, "ffn_gate.weight", width, hidden);
        put_matrix(m, "ffn_up.weight", width, hidden);
        put_matrix(m, "ffn_down.weight", hidden, width);
        put_matrix(m, "inp_gate.weight", width, extra);
        put_matrix(m, "proj.weight", extra, width);
    }
}

static void put_clipped(maker *m, const char *stem, size_t n_columns, size_t n_rows)
{
    static const char *const endings[] = {"input_min", "input_max", "output_min", "output_max"};
    char name[64];
    snprintf(name, sizeof name, "%s.weight", stem);
    put_matrix(m, name, n_columns, n_rows);
    for (size_t i = 0; i < JN_COUNT(endings); i++) {
        snprintf(name, sizeof name, "%s.%s", stem, endings[i]);
        put_floats(m, name, 1, 1, i % 2 ? 2.5F : -2.5F);
    }
}

static void begin_encoder(maker *m, const char *kind, const char *type, size_t width)
{
    char key[64];
    snprintf(key, sizeof key, "clip.has_%s_encoder", kind + strlen("clip."));
    if (is_kept(m->options.left_out, key)) {
        gguf_put_bool(m->writer, key, true);
    }
    snprintf(key, sizeof key, "%s.projector_type", kind);
    if (is_kept(m->options.left_out, key)) {
        gguf_put_string(m->writer, key, type);
    }
    m->options.architecture = kind;
    put_size(m, "block_count", 1);
    put_size(m, "embedding_length", width);
    put_size(m, "feed_forward_length", 2 * width);
    put_size(m, "attention.head_count", 2);
    m->layer = 0;
    put_clipped(m, "attn_q", width, width);
    put_clipped(m, "attn_k", width, width);
    put_clipped(m, "attn_v", width, width);
    put_clipped(m, "attn_out", width, width);
    put_clipped(m, "ffn_up", width, 2 * width);
    put_clipped(m, "ffn_down", 2 * width, width);
    PUT_NORMS(m, width, "attn_post_norm", "ffn_post_norm", "ln2");
}

void write_mmproj(maker *m, size_t n_results)
{
    const size_t width = m->options.is_small ? 8 : 32;
    gguf_put_string(m->writer, "general.architecture", "clip");

    m->layer_prefix = "v.";
    begin_encoder(m, "clip.vision", "gemma4v", width);
    put_clipped(m, "ffn_gate", width, 2 * width);
    PUT_NORMS(m, width, "ln1");
    PUT_NORMS(m, width / 2, "attn_q_norm", "attn_k_norm");
    m->layer = -1;
    const size_t places[] = {width, m->options.is_small ? 64 : 3360, 2};
    float *table = gguf_put_tensor(m->writer, "v.position_embd.weight", JN_F32, 3, places, NULL);
    for (size_t i = 0; i < places[0] * places[1] * places[2]; i++) {
        table[i] = (float)(i * 7 % 11) / 11;
    }
    put_matrix(m, "v.patch_embd.weight", 768, width);
    put_matrix(m, "mm.input_projection.weight", width, n_results);

    m->layer_prefix = "a.";
    begin_encoder(m, "clip.audio", "gemma4a", width);
    put_clipped(m, "ffn_up_1", width, 2 * width);
    put_clipped(m, "ffn_down_1", 2 * width, width);
    put_clipped(m, "conv_pw1", width, 2 * width);
    put_clipped(m, "conv_pw2", width, width);
    put_matrix(m, "attn_k_rel.weight", width, width);
    put_floats(m, "conv_dw.weight", 5, width, 0);
    PUT_NORMS(m, width / 2, "per_dim_scale");
    PUT_NORMS(m, width, "ffn_norm", "ffn_norm_1", "ffn_post_norm_1", "attn_pre_norm", "conv_norm",
              "norm_conv");
    m->layer = -1;
    put_floats(m, "a.conv1d.0.weight", 9, 128, 0);
    put_matrix(m, "a.conv1d.1.weight", 1152, 32);
    PUT_NORMS(m, 128, "a.conv1d.0.norm");
    PUT_NORMS(m, 32, "a.conv1d.1.norm");
    put_matrix(m, "a.input_projection.weight", 1024, width);
    put_matrix(m, "a.pre_encode.out.weight", width, 3 * width);
    put_floats(m, "a.pre_encode.out.bias", 3 * width, 1, 0);
    put_matrix(m, "mm.a.input_projection.weight", 3 * width, n_results);
}
