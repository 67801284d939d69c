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
    return jn_find_text(text, word) < text.size;
}

/* What the template writes for a call, if the vocabulary has the markers for it. */
static jn_syntax find_call_syntax(jn_str source, jn_call_markers markers)
{
    if (markers.open == JN_NO_TOKEN || markers.close == JN_NO_TOKEN || !mentions(source, "tools")) {
        return JN_SYNTAX_NONE;
    }
    if (markers.quote != JN_NO_TOKEN) {
        return mentions(source, "<|tool_call>") ? JN_SYNTAX_GEMMA : JN_SYNTAX_NONE;
    }
    return !mentions(source, "<tool_call>")  ? JN_SYNTAX_NONE
           : mentions(source, "<function=")  ? JN_SYNTAX_XML
           : mentions(source, "\"arguments") ? JN_SYNTAX_JSON
                                             : JN_SYNTAX_NONE;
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
    b->call_syntax = find_call_syntax(source, b->markers.calls);
    b->info.has_chat_template = true;
    b->info.can_think = b->markers.think_open != JN_NO_TOKEN &&
                        (b->has_thinking_switch || mentions(source, "<think>"));
    return JUNCO_OK;
}

static junco_status describe_litertlm(jn_bundle *b, junco_error *error)
{
    const jn_litertlm *file = b->litertlm;
    const jn_litertlm_section *text = file->graphs[JN_MODALITY_TEXT];
    bool ok = jn_bytes_append(&b->backends, "", 0) && jn_bytes_append(&b->npu_target, "", 0);
    for (jn_backend i = JN_BACKEND_CPU; ok && text && i < JN_N_BACKENDS; i++) {
        ok = jn_litertlm_allows(file, JN_MODALITY_TEXT, i, NULL) != JUNCO_OK ||
             (jn_bytes_append(&b->backends, ",", b->backends.count > 0) &&
              jn_append_printable(&b->backends, jn_str_from(jn_backend_names[i])));
    }
    if (ok && text && text->npu_maker.size) {
        ok = jn_append_printable(&b->npu_target, text->npu_maker) &&
             jn_bytes_append(&b->npu_target, " ", 1) &&
             jn_append_printable(&b->npu_target, text->npu_soc);
    }
    b->info.format = "litertlm";
    if (!ok) {
        return jn_fail_memory(error, "the model");
    }
    b->info.backends = b->backends.items;
    b->info.npu_target = b->npu_target.items;
    b->info.architecture = file->settings.family;
    b->info.file_bytes = file->size_bytes;
    b->info.n_files = 1;
    b->info.trained_context_tokens = file->settings.context_tokens;
    b->info.has_chat_template = text != NULL;
    b->info.can_think = file->settings.can_think;
    b->info.encoders = (file->graphs[JN_MODALITY_VISION] ? JUNCO_ENCODER_VISION : 0) |
                       (file->graphs[JN_MODALITY_AUDIO] ? JUNCO_ENCODER_AUDIO : 0);
    return jn_litertlm_check(file, error);
}

junco_status jn_gguf_open_source(jn_gguf **out, jn_source from, junco_error *error)
{
    return from.path   ? jn_gguf_open_path(out, from.path, error)
           : from.data ? jn_gguf_open_memory(out, from.data, (size_t)from.length, error)
                       : jn_gguf_open_fd(out, from.fd, from.offset, from.length, error);
}

junco_status jn_bundle_open(jn_bundle *bundle, jn_source from, junco_error *error)
{
    JN_TRY(jn_litertlm_open(&bundle->litertlm, from, error));
    return bundle->litertlm ? JUNCO_OK : jn_gguf_open_source(&bundle->gguf, from, error);
}

junco_status jn_bundle_load(jn_bundle *bundle, bool with_model, junco_error *error)
{
    bundle->info = (junco_model_info){.name = "",
                                      .architecture = "",
                                      .bos_token = JN_NO_TOKEN,
                                      .format = "gguf",
                                      .backends = "",
                                      .npu_target = ""};
    if (bundle->litertlm) {
        return describe_litertlm(bundle, error);
    }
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
    jn_litertlm_close(bundle->litertlm);
    free(bundle->backends.items);
    free(bundle->npu_target.items);
    free(bundle->name.items);
    free(bundle->architecture.items);
}
