#include "text/tokenizer.h"

#include "base/error.h"
#include "base/sizes.h"
#include "base/utf8.h"
#include "text/bpe.h"
#include "text/split.h"
#include "text/unicode.h"

#include <stdio.h>
#include <stdlib.h>

#define SPACE_MARK "\xE2\x96\x81" /* U+2581, which stands for a space in SentencePiece */

enum { ALPHABET_END = 256 + 68 };

/* What a byte-level file's tokenizer.ggml.pre stands for. */
typedef struct scheme {
    const char *name;
    jn_split_rule rule;
    bool normalizes;
    bool takes_whole_words; /* a word that is a token skips the merges */
} scheme;

static const scheme SCHEMES[] = {
    {"qwen35", JN_SPLIT_QWEN35, true, false},
    {"qwen2", JN_SPLIT_QWEN2, true, false},
    {"deepseek-r1-qwen", JN_SPLIT_QWEN2, true, false},
    {"llama-bpe", JN_SPLIT_LLAMA3, false, true},
    {"llama3", JN_SPLIT_LLAMA3, false, true},
    {"llama-v3", JN_SPLIT_LLAMA3, false, true},
    {"tekken", JN_SPLIT_TEKKEN, false, true},
    {"smollm", JN_SPLIT_SMOLLM, false, false},
    {"gpt-2", JN_SPLIT_GPT2, false, false},
};

struct jn_tokenizer {
    jn_tokenizer_info info;
    jn_vocabulary vocabulary;
    const scheme *scheme; /* NULL for SentencePiece and Gemma, which merge characters */
    bool is_gemma;        /* spelt as SentencePiece is, but with a list of merges */
    junco_token unknown;
    junco_token byte_tokens[256];
    /* Byte-level tokens spell each byte as a printable character. */
    uint16_t character_of[256];
    int16_t byte_of[ALPHABET_END];
    /* Filters that spare most look-ups for special tokens and phrases. */
    bool has_phrases;
    bool starts_special[256];
    bool ends_special[256];
    bool is_special_size[JN_MAX_SPECIAL_BYTES + 1];
};

static junco_status find_scheme(jn_tokenizer *t, const jn_gguf *gguf, junco_error *error)
{
    jn_str model = {0};
    JN_TRY(jn_gguf_get_string(gguf, "tokenizer.ggml.model", JN_REQUIRED, &model, error));
    t->is_gemma = jn_str_is(model, "gemma4");
    if (t->is_gemma || jn_str_is(model, "llama")) {
        return JUNCO_OK;
    }
    if (!jn_str_is(model, "gpt2")) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the model's tokenizer is \"%.*s\"; junco has byte-level BPE (gpt2), "
                       "SentencePiece (llama) and gemma4, so use another model",
                       JN_STR_ARGS(model));
    }
    jn_str name = jn_str_from("missing");
    JN_TRY(jn_gguf_get_string(gguf, "tokenizer.ggml.pre", JN_OPTIONAL, &name, error));
    for (size_t i = 0; i < JN_COUNT(SCHEMES); i++) {
        if (jn_str_is(name, SCHEMES[i].name)) {
            t->scheme = &SCHEMES[i];
            return JUNCO_OK;
        }
    }
    return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                   "tokenizer.ggml.pre is %.*s, and junco knows qwen35, qwen2, deepseek-r1-qwen, "
                   "llama-bpe, tekken, smollm and gpt-2; use a newer conversion or another model",
                   JN_STR_ARGS(name));
}

/* `usual` is the id in vocabularies that are not byte-level. */
static junco_status read_id(const jn_tokenizer *t, const jn_gguf *gguf, const char *key,
                            int64_t usual, junco_token *out, junco_error *error)
{
    const int64_t n_tokens = (int64_t)t->vocabulary.n_tokens;
    int64_t id = !t->scheme && usual < n_tokens ? usual : JN_NO_TOKEN;
    JN_TRY(jn_gguf_get_int(gguf, key, JN_OPTIONAL, 0, n_tokens - 1, &id, error));
    *out = (junco_token)id;
    return JUNCO_OK;
}

static void index_bytes(jn_tokenizer *t)
{
    memset(t->byte_of, -1, sizeof t->byte_of);
    for (unsigned byte = 0, n_moved = 0; byte < 256; byte++) {
        const bool printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
        t->character_of[byte] = (uint16_t)(printable ? byte : 256 + n_moved++);
        t->byte_of[t->character_of[byte]] = (int16_t)byte;
        char spelling[8];
        const size_t size = t->scheme
                                ? jn_utf8_encode(t->character_of[byte], spelling)
                                : (size_t)snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        const junco_token token =
            jn_vocabulary_find(&t->vocabulary, (jn_str){spelling, size}, t->scheme != NULL);
        t->byte_tokens[byte] =
            t->scheme || jn_tokenizer_kind(t, token) == JN_TOKEN_BYTE ? token : JN_NO_TOKEN;
    }
}

static bool is_special(jn_token_kind kind)
{
    return kind == JN_TOKEN_CONTROL || kind == JN_TOKEN_USER_DEFINED || kind == JN_TOKEN_UNKNOWN;
}

static void index_specials(jn_tokenizer *t)
{
    for (size_t id = 0; id < t->vocabulary.n_tokens; id++) {
        const jn_token_kind kind = (jn_token_kind)t->vocabulary.kinds[id];
        t->has_phrases |= kind == JN_TOKEN_PHRASE;
        const jn_str text = is_special(kind) || kind == JN_TOKEN_PHRASE
                                ? jn_vocabulary_spelling(&t->vocabulary, (junco_token)id)
                                : (jn_str){0};
        if (text.size > 0 && text.size <= JN_MAX_SPECIAL_BYTES) {
            t->starts_special[(uint8_t)text.data[0]] = true;
            t->ends_special[(uint8_t)text.data[text.size - 1]] = true;
            t->is_special_size[text.size] = true;
        }
    }
}

static junco_status load(jn_tokenizer *t, const jn_gguf *gguf, junco_error *error)
{
    jn_tokenizer_info *info = &t->info;
    JN_TRY(find_scheme(t, gguf, error));
    const bool gemma = t->is_gemma;
    JN_TRY(jn_vocabulary_load(&t->vocabulary, gguf, t->scheme || gemma,
                              gemma ? jn_kind_by_gemma_spelling : jn_kind_by_type, error));
    info->n_tokens = t->vocabulary.n_tokens;
    info->index_bytes = t->vocabulary.size_bytes;
    JN_TRY(read_id(t, gguf, "tokenizer.ggml.unknown_token_id", gemma ? 3 : 0, &t->unknown, error));
    JN_TRY(read_id(t, gguf, "tokenizer.ggml.bos_token_id", gemma ? 2 : 1, &info->bos, error));
    JN_TRY(read_id(t, gguf, "tokenizer.ggml.eos_token_id", gemma ? 1 : 2, &info->eos, error));
    JN_TRY(read_id(t, gguf, "tokenizer.ggml.eot_token_id", JN_NO_TOKEN, &info->eot, error));
    /* Older files leave these out. */
    info->add_bos =
        !t->scheme || t->scheme->rule == JN_SPLIT_LLAMA3 || t->scheme->rule == JN_SPLIT_TEKKEN;
    info->add_space_prefix = true;
    JN_TRY(
        jn_gguf_get_bool(gguf, "tokenizer.ggml.add_bos_token", JN_OPTIONAL, &info->add_bos, error));
    JN_TRY(jn_gguf_get_bool(gguf, "tokenizer.ggml.add_space_prefix", JN_OPTIONAL,
                            &info->add_space_prefix, error));
    /* Gemma is trained with a BOS, though some of its files say that it needs none. */
    info->add_bos = (info->add_bos || gemma) && info->bos != JN_NO_TOKEN;
    info->add_space_prefix = info->add_space_prefix && !t->scheme && !gemma;
    index_bytes(t);
    index_specials(t);
    return JUNCO_OK;
}

junco_status jn_tokenizer_create(jn_tokenizer **out, const jn_gguf *gguf, junco_error *error)
{
    *out = NULL;
    jn_tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
    if (!tokenizer) {
        return jn_fail_memory(error, "the tokenizer");
    }
    const junco_status status = load(tokenizer, gguf, error);
    if (status != JUNCO_OK) {
        jn_tokenizer_destroy(tokenizer);
        return status;
    }
    *out = tokenizer;
    return JUNCO_OK;
}

void jn_tokenizer_destroy(jn_tokenizer *tokenizer)
{
    if (tokenizer) {
        jn_vocabulary_free(&tokenizer->vocabulary);
        free(tokenizer);
    }
}

const jn_tokenizer_info *jn_tokenizer_describe(const jn_tokenizer *tokenizer)
{
    return &tokenizer->info;
}

jn_token_kind jn_tokenizer_kind(const jn_tokenizer *tokenizer, junco_token token)
{
    const bool exists = token >= 0 && (size_t)token < tokenizer->vocabulary.n_tokens;
    return exists ? (jn_token_kind)tokenizer->vocabulary.kinds[token] : JN_TOKEN_UNUSED;
}

jn_str jn_tokenizer_spelling(const jn_tokenizer *tokenizer, junco_token token)
{
    return jn_vocabulary_spelling(&tokenizer->vocabulary, token);
}

junco_token jn_tokenizer_find(const jn_tokenizer *tokenizer, jn_str spelling)
{
    const junco_token special = jn_vocabulary_find(&tokenizer->vocabulary, spelling, false);
    return special != JN_NO_TOKEN ? special
                                  : jn_vocabulary_find(&tokenizer->vocabulary, spelling, true);
}

/* ---- Encoding. The functions return false if memory runs out. ---- */

typedef struct encoder {
    const jn_tokenizer *t;
    jn_tokens *out;
    jn_bpe bpe;
    jn_bytes normalized;
    jn_bytes word; /* as the vocabulary spells it */
} encoder;

static bool emit(encoder *e, junco_token token)
{
    return token == JN_NO_TOKEN || jn_tokens_append(e->out, &token, 1);
}

static bool encode_word(encoder *e)
{
    const jn_tokenizer *t = e->t;
    const jn_str word = {e->word.items, e->word.count};
    e->word.count = 0;
    const junco_token whole = word.size && t->scheme && t->scheme->takes_whole_words
                                  ? jn_vocabulary_find(&t->vocabulary, word, true)
                                  : JN_NO_TOKEN;
    if (whole != JN_NO_TOKEN || word.size == 0) {
        return emit(e, whole);
    }
    bool ok = jn_bpe_merge(&e->bpe, &t->vocabulary, word);
    bool after_unknown = false;
    for (size_t at = 0; ok && at < word.size; at += e->bpe.symbols[at].size) {
        const jn_symbol symbol = e->bpe.symbols[at];
        const bool is_known = symbol.token != JN_NO_TOKEN;
        for (size_t i = 0; ok && i < (is_known ? 1 : symbol.size); i++) {
            const junco_token token =
                is_known ? symbol.token : t->byte_tokens[(uint8_t)word.data[at + i]];
            ok = emit(e, token != JN_NO_TOKEN || after_unknown ? token : t->unknown);
            after_unknown = token == JN_NO_TOKEN;
        }
    }
    return ok;
}

static bool encode_characters(encoder *e, jn_str text)
{
    bool ok = !e->t->info.add_space_prefix || jn_bytes_append(&e->word, SPACE_MARK, 3);
    for (size_t i = 0; ok && i < text.size; i++) {
        ok = text.data[i] == ' ' ? jn_bytes_append(&e->word, SPACE_MARK, 3)
                                 : jn_bytes_append(&e->word, text.data + i, 1);
    }
    return ok && encode_word(e);
}

/* A byte that the vocabulary has no token for is left out, as the reference leaves it out. */
static bool encode_byte_level(encoder *e, jn_str text)
{
    const jn_tokenizer *t = e->t;
    bool ok = !t->scheme->normalizes || jn_normalize(text, &e->normalized, &text);
    for (size_t at = 0; ok && at < text.size;) {
        for (const size_t end = jn_split_word(t->scheme->rule, text, at); ok && at < end; at++) {
            const uint8_t byte = (uint8_t)text.data[at];
            char spelling[4];
            ok = t->byte_tokens[byte] == JN_NO_TOKEN ||
                 jn_bytes_append(&e->word, spelling,
                                 jn_utf8_encode(t->character_of[byte], spelling));
        }
        ok = ok && encode_word(e);
    }
    return ok;
}

static bool encode_plain(encoder *e, const char *data, size_t size)
{
    const jn_str text = {data, size};
    return size == 0 || (e->t->scheme ? encode_byte_level(e, text) : encode_characters(e, text));
}

/* The longest phrase at `at`, or special token that may be used there. */
static junco_token match_special(const jn_tokenizer *t, jn_marked text, size_t at,
                                 bool parse_special, size_t *size)
{
    const char *start = text.data + at;
    const size_t limit = jn_min(JN_MAX_SPECIAL_BYTES, text.size - at);
    size_t n_trusted = 0;
    while (parse_special && n_trusted < limit && !(text.plain && text.plain[at + n_trusted])) {
        n_trusted++;
    }
    for (*size = t->has_phrases ? limit : n_trusted; *size > 0; --*size) {
        if (!t->is_special_size[*size] || !t->ends_special[(uint8_t)start[*size - 1]]) {
            continue;
        }
        const jn_str spelling = {start, *size};
        junco_token token = jn_vocabulary_find(&t->vocabulary, spelling, false);
        if (*size <= n_trusted && is_special(jn_tokenizer_kind(t, token))) {
            return token;
        }
        token = jn_vocabulary_find(&t->vocabulary, spelling, true);
        if (jn_tokenizer_kind(t, token) == JN_TOKEN_PHRASE) {
            return token;
        }
    }
    return JN_NO_TOKEN;
}

junco_status jn_tokenizer_encode(const jn_tokenizer *tokenizer, jn_marked text, bool parse_special,
                                 jn_tokens *out, junco_error *error)
{
    if (text.size > JUNCO_MAX_TEXT_BYTES) {
        return jn_fail(error, JUNCO_ERR_LIMIT,
                       "the text has %zu bytes; tokenize at most %d at a time", text.size,
                       JUNCO_MAX_TEXT_BYTES);
    }
    encoder e = {.t = tokenizer, .out = out};
    bool ok = true;
    size_t n_done = 0;
    for (size_t at = 0; ok && at < text.size;) {
        size_t size = 0;
        const junco_token special = tokenizer->starts_special[(uint8_t)text.data[at]]
                                        ? match_special(tokenizer, text, at, parse_special, &size)
                                        : JN_NO_TOKEN;
        if (special != JN_NO_TOKEN) {
            ok = encode_plain(&e, text.data + n_done, at - n_done) && emit(&e, special);
            n_done = at + size;
        }
        at += jn_max(size, 1);
    }
    ok = ok && (n_done == text.size || encode_plain(&e, text.data + n_done, text.size - n_done));
    jn_bpe_free(&e.bpe);
    free(e.normalized.items);
    free(e.word.items);
    return ok ? JUNCO_OK : jn_fail_memory(error, "the text's tokens");
}

/* ---- Decoding ---- */

size_t jn_tokenizer_bytes(const jn_tokenizer *tokenizer, junco_token token, char *out)
{
    const jn_tokenizer *t = tokenizer;
    const jn_token_kind kind = jn_tokenizer_kind(t, token);
    if (kind == JN_TOKEN_UNUSED) {
        return 0;
    }
    for (unsigned byte = 0; kind == JN_TOKEN_BYTE && byte < 256; byte++) {
        if (t->byte_tokens[byte] == token) {
            *out = (char)byte;
            return 1;
        }
    }
    const jn_str text = jn_vocabulary_spelling(&t->vocabulary, token);
    if (kind == JN_TOKEN_CONTROL || (t->scheme && kind != JN_TOKEN_NORMAL)) {
        memcpy(out, text.data, text.size);
        return text.size;
    }
    size_t size = 0;
    for (size_t at = 0; at < text.size;) {
        if (text.data[at] > ' ' && text.data[at] < 0x7F) { /* which every scheme leaves alone */
            out[size++] = text.data[at++];
            continue;
        }
        const jn_char c = jn_char_at(text, at);
        const int byte = t->scheme ? (c.code < ALPHABET_END ? t->byte_of[c.code] : -1)
                                   : (c.code == 0x2581 ? ' ' : -1);
        if (byte < 0) {
            memcpy(out + size, text.data + at, c.size);
            size += c.size;
        } else {
            out[size++] = (char)byte;
        }
        at += c.size;
    }
    return size;
}

bool jn_tokenizer_decode(const jn_tokenizer *tokenizer, junco_token token, jn_bytes *out)
{
    char bytes[JN_MAX_TOKEN_BYTES];
    const size_t size = jn_tokenizer_bytes(tokenizer, token, bytes);
    return size == 0 || jn_bytes_append(out, bytes, size);
}
