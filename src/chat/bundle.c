#include "chat/bundle.h"

#include "base/error.h"
#include "generate/utf8_stream.h"
#include "models/load.h"
#include "models/mmproj.h"

#include <stdlib.h>

bool jn_append_printable(jn_bytes *out, jn_str text)
{
    jn_utf8_stream stream = {0};
    bool ok = jn_bytes_append(out, "", 0);
    for (size_t i = 0; ok && i < text.size; i++) {
        ok = jn_utf8_stream_push(&stream, (jn_str){text.data[i] ? text.data + i : "\xFF", 1}, out);
    }
    return ok && jn_utf8_stream_flush(&stream, out);
}

static bool copy_string(const jn_gguf *gguf, const char *key, jn_bytes *out)
{
    jn_str text = {0};
    (void)jn_gguf_get_string(gguf, key, JN_OPTIONAL, &text, NULL);
    return jn_append_printable(out, text);
}

static junco_status describe_file(jn_bundle *b, junco_error *error)
{
    if (!copy_string(b->gguf, "general.name", &b->name) ||
        !copy_string(b->gguf, "general.architecture", &b->architecture)) {
        return jn_fail_memory(error, "the model");
    }
    b->info.name = b->name.items;
    b->info.architecture = b->architecture.items;
    b->info.file_bytes = jn_gguf_size_bytes(b->gguf);
    b->info.n_files = jn_gguf_n_parts(b->gguf);
    for (size_t i = 0; i < jn_gguf_n_tensors(b->gguf); i++) {
        const size_t *dims = jn_gguf_tensor_at(b->gguf, i)->dims;
        b->info.n_parameters += (uint64_t)dims[0] * dims[1] * dims[2] * dims[3];
    }
    return JUNCO_OK;
}

static junco_status load_model(jn_bundle *b, junco_error *error)
{
    JN_TRY(jn_model_load(&b->model, b->gguf, error));
    const jn_model_info *model = jn_model_describe(b->model);
    b->info.n_parameters = model->n_parameters;
    b->info.n_layers = model->n_layers;
    b->info.embedding_length = model->d_model;
    b->info.n_vocab = model->n_vocab;
    b->info.trained_context_tokens = model->trained_context;
    b->info.layer_macs = model->layer_macs;
    b->info.decode_bytes = model->decode_bytes;
    b->info.takes_mmproj = jn_mmproj_is_taken(b->model);
    return JUNCO_OK;
}

static junco_status load_tokenizer(jn_bundle *b, junco_error *error)
{
    JN_TRY(jn_tokenizer_create(&b->tokenizer, b->gguf, error));
    const jn_tokenizer_info *tokenizer = jn_tokenizer_describe(b->tokenizer);
    if (!b->model) {
        b->info.n_vocab = tokenizer->n_tokens;
    } else if (tokenizer->n_tokens > b->info.n_vocab) {
        return jn_fail(error, JUNCO_ERR_FORMAT,
                       "the tokenizer has %zu tokens but the model only %zu; " JN_DAMAGED,
                       tokenizer->n_tokens, b->info.n_vocab);
    }
    b->info.bos_token = tokenizer->add_bos ? tokenizer->bos : JN_NO_TOKEN;
    b->markers = jn_markers_find(b->tokenizer);
    return JUNCO_OK;
}

static bool mentions(jn_str text, const char *word)
{
    const size_t size = strlen(word);
    for (size_t at = 0; at + size <= text.size; at++) {
        if (text.data[at] == word[0] && memcmp(text.data + at, word, size) == 0) {
            return true;
        }
    }
    return false;
}

/* A template that does not work stops only what needs it. */
static junco_status load_template(jn_bundle *b, junco_error *error)
{
    jn_str source = {0};
    JN_TRY(jn_gguf_get_string(b->gguf, "tokenizer.chat_template", JN_OPTIONAL, &source, error));
    if (source.size == 0) {
        return jn_fail(
            error, JUNCO_ERR_UNSUPPORTED,
            "the model has no chat template; use its Instruct version, or give it a raw prompt");
    }
    JN_TRY(jn_jinja_parse(&b->chat_template, source, error));
    b->has_thinking_switch = mentions(source, "enable_thinking");
    b->info.has_chat_template = true;
    b->info.can_think = b->markers.think_open != JN_NO_TOKEN &&
                        (b->has_thinking_switch || mentions(source, "<think>"));
    return JUNCO_OK;
}

junco_status jn_bundle_load(jn_bundle *bundle, bool with_model, junco_error *error)
{
    bundle->info = (junco_model_info){.name = "", .architecture = "", .bos_token = JN_NO_TOKEN};
    JN_TRY(describe_file(bundle, error));
    JN_TRY(with_model ? load_model(bundle, error) : JUNCO_OK);
    JN_TRY(load_tokenizer(bundle, error));
    if (load_template(bundle, &bundle->template_problem) == JUNCO_ERR_MEMORY) {
        return jn_fail_memory(error, "the chat template");
    }
    return JUNCO_OK;
}

void jn_bundle_free(jn_bundle *bundle)
{
    jn_jinja_free(bundle->chat_template);
    jn_tokenizer_destroy(bundle->tokenizer);
    jn_model_destroy(bundle->model);
    jn_gguf_close(bundle->gguf);
    free(bundle->name.items);
    free(bundle->architecture.items);
}
