/* What the sections of a .litertlm file hold, and so where it can run. */
#include "formats/litertlm.h"

#include "base/array.h"
#include "base/error.h"
#include "base/sizes.h"
#include "formats/flat_reader.h"

const char *const jn_backend_names[] = {"cpu", "gpu", "npu"};

const char *jn_section_type_name(unsigned type)
{
    static const char *const names[] = {"unknown",
                                        "binary",
                                        "deprecated",
                                        "tflite",
                                        "sentencepiece",
                                        "llm_metadata",
                                        "tokenizer_json",
                                        "tflite_weights",
                                        "embedding_metadata",
                                        "executor_metadata",
                                        "tts_metadata",
                                        "asr_metadata"};
    return names[type < JN_COUNT(names) ? type : 0];
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool jn_is_word(jn_str text, const char *word)
{
    bool is_same = text.size == strlen(word);
    for (size_t i = 0; is_same && i < text.size; i++) {
        is_same = lower(text.data[i]) == lower(word[i]);
    }
    return is_same;
}

/* ---- The settings, a protocol buffer ---- */

typedef struct field {
    uint64_t number;
    uint64_t bits; /* of an integer or a float */
    jn_str bytes;  /* of a string or a message */
} field;

static bool take_bytes(jn_str *from, uint64_t size, jn_str *out)
{
    if (size > from->size) {
        return false;
    }
    *out = (jn_str){from->data, (size_t)size};
    *from = (jn_str){from->data + size, from->size - (size_t)size};
    return true;
}

static bool take_varint(jn_str *from, uint64_t *out)
{
    jn_str byte;
    *out = 0;
    for (unsigned shift = 0; shift < 64 && take_bytes(from, 1, &byte); shift += 7) {
        *out |= (uint64_t)((uint8_t)*byte.data & 0x7FU) << shift;
        if ((uint8_t)*byte.data < 0x80) {
            return true;
        }
    }
    return false;
}

static bool take_field(jn_str *from, field *out)
{
    enum { VARINT = 0, FIXED64 = 1, SIZED = 2, FIXED32 = 5 };
    uint64_t key = 0;
    uint64_t size = 0;
    jn_str fixed;
    if (!take_varint(from, &key) || key >> 3 == 0) {
        return false;
    }
    *out = (field){.number = key >> 3};
    switch (key & 7) {
    case VARINT:
        return take_varint(from, &out->bits);
    case SIZED:
        return take_varint(from, &size) && take_bytes(from, size, &out->bytes);
    case FIXED64:
    case FIXED32:
        if (!take_bytes(from, (key & 7) == FIXED64 ? 8 : 4, &fixed)) {
            return false;
        }
        memcpy(&out->bits, fixed.data, fixed.size);
        return true;
    default:
        return false;
    }
}

static bool read_sampler(jn_litertlm_settings *s, jn_str message)
{
    enum { TOP_K = 2, TOP_P = 3, TEMPERATURE = 4 };
    for (field f; message.size;) {
        if (!take_field(&message, &f)) {
            return false;
        }
        if (f.number == TOP_K) {
            s->top_k = f.bits <= INT32_MAX ? (int32_t)f.bits : 0;
        } else if (f.number == TOP_P || f.number == TEMPERATURE) {
            memcpy(f.number == TOP_P ? &s->top_p : &s->temperature, &f.bits, sizeof(float));
        }
    }
    return true;
}

static bool read_settings(jn_litertlm_settings *s, jn_str message)
{
    enum { SAMPLER = 4, CONTEXT = 5, FAMILY = 6, CHANNEL = 8, THINKS = 11 };
    static const char *const families[] = {
        "",       "generic", "gemma3n", "function_gemma", "gemma3",   "qwen3",    "", "qwen2.5",
        "gemma4", "fastvlm", "",        "lfm2",           "minicpm5", "minicpmv4"};
    for (field f; message.size;) {
        if (!take_field(&message, &f) || (f.number == SAMPLER && !read_sampler(s, f.bytes))) {
            return false;
        }
        field family;
        if (f.number == CONTEXT) {
            s->context_tokens = f.bits <= INT32_MAX ? (size_t)f.bits : 0;
        } else if (f.number == THINKS || f.number == CHANNEL) {
            s->can_think |= f.number == CHANNEL || f.bits;
        } else if (f.number == FAMILY && take_field(&f.bytes, &family)) {
            s->family = families[family.number < JN_COUNT(families) ? family.number : 0];
        }
    }
    return true;
}

/* ---- Graphs ---- */

static jn_str up_to_nul(jn_str bytes, size_t from, size_t most)
{
    const size_t start = jn_min(from, bytes.size);
    const size_t size = jn_min(bytes.size - start, most);
    const char *nul = memchr(bytes.data + start, 0, size);
    return (jn_str){bytes.data + start, nul ? (size_t)(nul - bytes.data) - start : size};
}

/* LiteRT's compiler leaves the NPU's maker and its chip in an entry of the graph's metadata. */
static bool read_stamp(jn_litertlm_section *section, jn_str graph)
{
    enum { BUFFERS = 4, METADATA = 6, NAME_BYTES = 125, MAX_ENTRIES = 4096 };
    jn_flat_reader flat = {(const uint8_t *)graph.data, graph.size, false};
    const jn_flat_table model = jn_flat_read_root(&flat);
    const jn_flat_tables entries = jn_flat_read_tables(&flat, model, METADATA);
    for (size_t i = 0; i < jn_min(entries.count, MAX_ENTRIES); i++) {
        const jn_flat_table entry = jn_flat_read_item(&flat, entries, i);
        if (!jn_str_is(jn_flat_read_bytes(&flat, entry, 0), "LiteRtStamp")) {
            continue;
        }
        const jn_flat_table buffer =
            jn_flat_read_item(&flat, jn_flat_read_tables(&flat, model, BUFFERS),
                              jn_flat_read_scalar(&flat, entry, 1, 4));
        jn_str stamp = jn_flat_read_bytes(&flat, buffer, 0);
        jn_str rest = graph; /* a large graph keeps its buffers after the FlatBuffer */
        if (stamp.size == 0 &&
            !(take_bytes(&rest, jn_flat_read_scalar(&flat, buffer, 1, 8), &stamp) &&
              take_bytes(&rest, jn_flat_read_scalar(&flat, buffer, 2, 8), &stamp))) {
            return false;
        }
        section->npu_maker = up_to_nul(stamp, 0, NAME_BYTES);
        section->npu_soc = up_to_nul(stamp, NAME_BYTES, NAME_BYTES);
    }
    return !flat.is_damaged;
}

static bool read_graph(jn_litertlm *file, jn_litertlm_section *section, jn_str graph)
{
    static const char *const roles[JN_N_MODALITIES] = {
        "tf_lite_prefill_decode", "tf_lite_vision_encoder", "tf_lite_audio_encoder_hw"};
    for (size_t m = 0; m < JN_N_MODALITIES; m++) {
        if (jn_is_word(section->role, roles[m]) || (m == JN_MODALITY_TEXT && !section->role.size)) {
            file->graphs[m] = section;
        }
    }
    file->has_aux |= jn_is_word(section->role, "tf_lite_aux");
    return graph.size >= 8 && memcmp(graph.data + 4, "TFL3", 4) == 0 && read_stamp(section, graph);
}

junco_status jn_litertlm_read_contents(jn_litertlm *file, junco_error *error)
{
    file->settings.family = "";
    for (size_t i = 0; i < file->n_sections; i++) {
        jn_litertlm_section *s = &file->sections[i];
        const jn_str bytes = {(const char *)file->data + s->begin, (size_t)(s->end - s->begin)};
        if ((s->type == JN_HOLDS_TFLITE && !read_graph(file, s, bytes)) ||
            (s->type == JN_HOLDS_SETTINGS && !read_settings(&file->settings, bytes))) {
            return jn_fail(error, JUNCO_ERR_FORMAT,
                           "%s is damaged or unfinished: section %zu does not hold the %s that its "
                           "header promises; download it again",
                           file->file.name, i, s->type == JN_HOLDS_TFLITE ? "graph" : "settings");
        }
    }
    return JUNCO_OK;
}

/* ---- Back ends ---- */

static bool lists(jn_str list, const char *word)
{
    size_t start = 0;
    for (size_t at = 0; at <= list.size; at++) {
        if (at == list.size || list.data[at] == ',' || list.data[at] == ' ') {
            if (jn_is_word((jn_str){list.data + start, at - start}, word)) {
                return true;
            }
            start = at + 1;
        }
    }
    return false;
}

junco_status jn_litertlm_allows(const jn_litertlm *file, jn_modality modality, jn_backend backend,
                                junco_error *error)
{
    const jn_litertlm_section *graph = file->graphs[modality];
    const bool is_compiled = graph->npu_maker.size > 0;
    if (backend == JN_BACKEND_NPU &&
        !(modality == JN_MODALITY_TEXT ? file->has_aux : is_compiled)) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the file was not made for an NPU: %s; get the model's file for this chip",
                       modality == JN_MODALITY_TEXT ? "it has no TF_LITE_AUX section"
                                                    : "this encoder is not compiled for one");
    }
    if (backend != JN_BACKEND_NPU && is_compiled) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the file runs only on the NPU of %.*s %.*s; get the model's general file",
                       JN_STR_ARGS(graph->npu_maker), JN_STR_ARGS(graph->npu_soc));
    }
    if (graph->constraint.size && !lists(graph->constraint, jn_backend_names[backend])) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the file allows only %.*s; ask for that, or get another file of the model",
                       JN_STR_ARGS(graph->constraint));
    }
    return JUNCO_OK;
}

junco_status jn_litertlm_check(const jn_litertlm *file, junco_error *error)
{
    bool has_tokenizer = false;
    bool has_settings = false; /* without which the library aborts */
    for (size_t i = 0; i < file->n_sections; i++) {
        has_tokenizer |= file->sections[i].type == JN_HOLDS_SENTENCEPIECE ||
                         file->sections[i].type == JN_HOLDS_TOKENIZER_JSON;
        has_settings |= file->sections[i].type == JN_HOLDS_SETTINGS &&
                        file->sections[i].end > file->sections[i].begin;
    }
    const char *lacking = !has_tokenizer                    ? "tokenizer"
                          : !file->graphs[JN_MODALITY_TEXT] ? "graph that generates text"
                          : !has_settings                   ? "llm_metadata section"
                                                            : NULL;
    if (lacking) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "%s has no %s; get the .litertlm file of a chat model", file->file.name,
                       lacking);
    }
    for (jn_backend b = JN_BACKEND_CPU; b < JN_N_BACKENDS; b++) {
        if (jn_litertlm_allows(file, JN_MODALITY_TEXT, b, NULL) == JUNCO_OK) {
            return JUNCO_OK;
        }
    }
    return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                   "%s allows none of cpu, gpu and npu; get the model's general file",
                   file->file.name);
}
