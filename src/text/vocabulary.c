#include "text/vocabulary.h"

#include "base/error.h"
#include "base/sizes.h"
#include "platform/clock.h"

#include <stdlib.h>

enum {
    ID_BITS = 23,
    ID_MASK = (1 << ID_BITS) - 1,
    MAX_TOKENS = 1 << 22,
    BATCH = 16, /* look-ups whose cache misses overlap */
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

/* Seeded, so that no file can be made to collide. */
static uint64_t hash_of(const jn_vocabulary *v, jn_str text)
{
    uint64_t hash = v->seed + text.size;
    size_t at = 0;
    for (; at + 4 < text.size; at += 4) {
        uint32_t word = 0;
        memcpy(&word, text.data + at, sizeof word);
        hash = mix(hash, word);
    }
    uint32_t last = 0;
    if (text.size >= 4) {
        memcpy(&last, text.data + text.size - 4, sizeof last);
    }
    for (; text.size < 4 && at < text.size; at++) {
        last = last << 8 | (uint8_t)text.data[at];
    }
    return mix(mix(hash, last), v->seed);
}

static uint32_t tag_of(uint64_t hash)
{
    return (uint32_t)(hash >> 32) & ~(uint32_t)ID_MASK;
}

jn_str jn_vocabulary_spelling(const jn_vocabulary *vocabulary, junco_token token)
{
    const uint8_t *cursor = vocabulary->spellings + vocabulary->offsets[token];
    return jn_gguf_next_string(&cursor);
}

static junco_token token_in(uint32_t slot)
{
    return (junco_token)(slot & ID_MASK) - 1; /* JN_NO_TOKEN for an empty one */
}

static bool is_normal(const jn_vocabulary *v, size_t id)
{
    return v->kinds[id] == JN_TOKEN_NORMAL || v->kinds[id] == JN_TOKEN_PHRASE;
}

/* The slot that holds the token, or the empty one where it would go. */
static uint32_t *probe(const jn_vocabulary *v, jn_str spelling, uint64_t hash, bool normal)
{
    for (size_t i = hash & (v->n_slots - 1);; i = (i + 1) & (v->n_slots - 1)) {
        const uint32_t slot = v->slots[i];
        if (!slot || ((slot & ~(uint32_t)ID_MASK) == tag_of(hash) &&
                      is_normal(v, (size_t)token_in(slot)) == normal &&
                      jn_str_equal(jn_vocabulary_spelling(v, token_in(slot)), spelling))) {
            return &v->slots[i];
        }
    }
}

junco_token jn_vocabulary_find(const jn_vocabulary *vocabulary, jn_str spelling, bool normal)
{
    return token_in(*probe(vocabulary, spelling, hash_of(vocabulary, spelling), normal));
}

/* 1 + the rank, or 0. */
static uint32_t find_merge(const jn_vocabulary *v, junco_token token, size_t left_size)
{
    uint32_t merge = v->first_merges[token];
    while (merge && v->merges[merge - 1].left_size != left_size) {
        merge = v->merges[merge - 1].next;
    }
    return merge;
}

junco_token jn_vocabulary_merge(const jn_vocabulary *vocabulary, jn_str text, size_t left_size,
                                uint32_t *rank)
{
    const junco_token token = jn_vocabulary_find(vocabulary, text, true);
    if (token == JN_NO_TOKEN) {
        return token;
    }
    if (!vocabulary->scores) {
        *rank = find_merge(vocabulary, token, left_size);
        return *rank ? token : JN_NO_TOKEN;
    }
    uint32_t bits = 0; /* a float's, turned so that higher scores give lower numbers */
    memcpy(&bits, vocabulary->scores->data + (size_t)token * sizeof bits, sizeof bits);
    *rank = bits >> 31 ? bits : ~bits & INT32_MAX;
    return token;
}

/* `count` is 0 for any. */
static junco_status find_array(const jn_gguf *gguf, const char *key, jn_gguf_kind kind,
                               size_t count, const jn_gguf_value **out, junco_error *error)
{
    const jn_gguf_value *value = jn_gguf_find_value(gguf, key);
    if (!value || !value->is_array || (value->kind != kind && value->count > 0)) {
        return jn_fail(error, JUNCO_ERR_FORMAT, "%s is %s; " JN_DAMAGED, key,
                       value ? "of the wrong type" : "missing");
    }
    if (count && value->count != count) {
        return jn_fail(error, JUNCO_ERR_FORMAT, "%s has %zu items for %zu tokens; " JN_DAMAGED, key,
                       value->count, count);
    }
    if (value->count > MAX_TOKENS || value->size_bytes > INT32_MAX) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "%s has over 4 million items or 2 GB; use another model", key);
    }
    *out = value;
    return JUNCO_OK;
}

static junco_status load_kinds(jn_vocabulary *v, const jn_gguf *gguf, junco_error *error)
{
    static const char key[] = "tokenizer.ggml.token_type";
    const jn_gguf_value *kinds = jn_gguf_find_value(gguf, key);
    memset(v->kinds, JN_TOKEN_NORMAL, v->n_tokens);
    if (!kinds) {
        return JUNCO_OK;
    }
    JN_TRY(find_array(gguf, key, kinds->kind, v->n_tokens, &kinds, error));
    for (size_t i = 0; i < v->n_tokens; i++) {
        int64_t kind = 0;
        if (!jn_gguf_int_at(kinds, i, &kind) || kind < 0 || kind > JN_TOKEN_BYTE) {
            return jn_fail(error, JUNCO_ERR_FORMAT, "token %zu has an unknown type; " JN_DAMAGED,
                           i);
        }
        v->kinds[i] = (uint8_t)(kind ? kind : JN_TOKEN_UNUSED);
    }
    return JUNCO_OK;
}

/* Of tokens that are spelt alike, the first is the one that text becomes. */
static junco_status index_tokens(jn_vocabulary *v, jn_kind_rule *kind_rule, junco_error *error)
{
    const uint8_t *cursor = v->spellings;
    for (size_t first = 0; first < v->n_tokens; first += BATCH) {
        const size_t n = jn_min(BATCH, v->n_tokens - first);
        jn_str spellings[BATCH];
        uint64_t hashes[BATCH];
        for (size_t i = 0; i < n; i++) {
            v->offsets[first + i] = (uint32_t)(cursor - v->spellings);
            spellings[i] = jn_gguf_next_string(&cursor);
            if (spellings[i].size > JN_MAX_TOKEN_BYTES) {
                return jn_fail(error, JUNCO_ERR_FORMAT,
                               "token %zu has %zu bytes, and the limit is %d; " JN_DAMAGED,
                               first + i, spellings[i].size, JN_MAX_TOKEN_BYTES);
            }
            v->kinds[first + i] =
                (uint8_t)kind_rule(spellings[i], (jn_token_kind)v->kinds[first + i]);
            hashes[i] = hash_of(v, spellings[i]);
            __builtin_prefetch(&v->slots[hashes[i] & (v->n_slots - 1)]);
        }
        for (size_t i = 0; i < n; i++) {
            uint32_t *slot = probe(v, spellings[i], hashes[i], is_normal(v, first + i));
            *slot = *slot ? *slot : tag_of(hashes[i]) | (uint32_t)(first + i + 1);
        }
    }
    return JUNCO_OK;
}

static bool is_joined(jn_str spelling, jn_str left, jn_str right)
{
    return spelling.size == left.size + right.size &&
           memcmp(spelling.data, left.data, left.size) == 0 &&
           memcmp(spelling.data + left.size, right.data, right.size) == 0;
}

/* The token that a merge makes, normal if there is such a one. Lists usually follow the tokens'
 * order, with one or several merges for each, so guesses from `latest` spare the hash table. */
static junco_token find_joined(const jn_vocabulary *v, jn_str left, jn_str right,
                               junco_token latest)
{
    for (junco_token guess = latest; guess <= latest + 1 && (size_t)guess < v->n_tokens; guess++) {
        if (is_joined(jn_vocabulary_spelling(v, guess), left, right) &&
            is_normal(v, (size_t)guess)) {
            return guess;
        }
    }
    char joined[JN_MAX_TOKEN_BYTES];
    memcpy(joined, left.data, left.size);
    memcpy(joined + left.size, right.data, right.size);
    const jn_str whole = {joined, left.size + right.size};
    const junco_token token = jn_vocabulary_find(v, whole, true);
    return token != JN_NO_TOKEN ? token : jn_vocabulary_find(v, whole, false);
}

/* `text` is "left right". */
static bool add_merge(jn_vocabulary *v, jn_str text, size_t rank, junco_token *latest)
{
    const char *space = text.size > 2 ? memchr(text.data + 1, ' ', text.size - 2) : NULL;
    if (!space || text.size > JN_MAX_TOKEN_BYTES + 1) {
        return false;
    }
    const size_t left_size = (size_t)(space - text.data);
    const junco_token token = find_joined(v, (jn_str){text.data, left_size},
                                          (jn_str){space + 1, text.size - left_size - 1}, *latest);
    if (token == JN_NO_TOKEN || !is_normal(v, (size_t)token)) {
        return token != JN_NO_TOKEN; /* text never makes a special token, but the file is sound */
    }
    if (!find_merge(v, token, left_size)) {
        v->merges[rank] = (jn_merge){v->first_merges[token], (uint32_t)left_size};
        v->first_merges[token] = (uint32_t)rank + 1;
    }
    *latest = token;
    return true;
}

static junco_status load_merges(jn_vocabulary *v, const jn_gguf *gguf, junco_error *error)
{
    const jn_gguf_value *merges = NULL;
    JN_TRY(find_array(gguf, "tokenizer.ggml.merges", JN_GGUF_STRING, 0, &merges, error));
    v->first_merges = calloc(v->n_tokens, sizeof *v->first_merges);
    v->merges = calloc(merges->count + 1, sizeof *v->merges);
    if (!v->first_merges || !v->merges) {
        return jn_fail_memory(error, "the tokenizer");
    }
    v->size_bytes += v->n_tokens * sizeof *v->first_merges + merges->count * sizeof *v->merges;
    const uint8_t *cursor = merges->data;
    junco_token latest = 0;
    for (size_t rank = 0; rank < merges->count; rank++) {
        const jn_str text = jn_gguf_next_string(&cursor);
        if (!add_merge(v, text, rank, &latest)) {
            return jn_fail(error, JUNCO_ERR_FORMAT,
                           "merge %zu, \"%.*s\", makes no known token; " JN_DAMAGED, rank,
                           JN_STR_ARGS(text));
        }
    }
    return JUNCO_OK;
}

junco_status jn_vocabulary_load(jn_vocabulary *vocabulary, const jn_gguf *gguf, bool has_merges,
                                jn_kind_rule *kind_rule, junco_error *error)
{
    jn_vocabulary *v = vocabulary;
    const jn_gguf_value *tokens = NULL;
    JN_TRY(find_array(gguf, "tokenizer.ggml.tokens", JN_GGUF_STRING, 0, &tokens, error));
    if (tokens->count == 0) {
        return jn_fail(error, JUNCO_ERR_FORMAT, "tokenizer.ggml.tokens is empty; " JN_DAMAGED);
    }
    v->n_tokens = tokens->count;
    v->spellings = tokens->data;
    v->seed = mix((uintptr_t)v, (uint64_t)(jn_clock_seconds() * 1e9));
    v->n_slots = 16;
    while (v->n_slots < v->n_tokens * 2) {
        v->n_slots *= 2;
    }
    v->offsets = calloc(v->n_tokens, sizeof *v->offsets);
    v->kinds = malloc(v->n_tokens);
    v->slots = calloc(v->n_slots, sizeof *v->slots);
    if (!v->offsets || !v->kinds || !v->slots) {
        return jn_fail_memory(error, "the tokenizer");
    }
    v->size_bytes = v->n_tokens * (sizeof *v->offsets + 1) + v->n_slots * sizeof *v->slots;
    JN_TRY(load_kinds(v, gguf, error));
    JN_TRY(index_tokens(v, kind_rule, error));
    return has_merges ? load_merges(v, gguf, error)
                      : find_array(gguf, "tokenizer.ggml.scores", JN_GGUF_F32, v->n_tokens,
                                   &v->scores, error);
}

void jn_vocabulary_free(jn_vocabulary *vocabulary)
{
    free(vocabulary->offsets);
    free(vocabulary->kinds);
    free(vocabulary->slots);
    free(vocabulary->first_merges);
    free(vocabulary->merges);
}
