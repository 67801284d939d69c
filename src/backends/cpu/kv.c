#include "backends/cpu/kv.h"

#include "formats/blocks.h"

#include <math.h>
#include <string.h>

enum { TOKENS_PER_ITEM = 4 };

typedef struct scratch {
    float values[JN_MAX_HEAD_SIZE];
    uint16_t halves[JN_MAX_HEAD_SIZE];
    jn_codes codes[JN_MAX_HEAD_SIZE / JN_SLAB];
} scratch;

jn_kv jn_kv_of(const jn_cpu *cpu, const jn_op_attention *attention)
{
    const size_t size = attention->shape->head_size;
    const size_t padded = jn_round_up(size, JN_STRIP);
    const size_t float_bytes = attention->kv_type == JUNCO_KV_F32 ? 4 : 2;
    const bool is_q8 = attention->kv_type == JUNCO_KV_Q8;
    const size_t key_lines = is_q8 ? padded : size;
    return (jn_kv){cpu,       attention,
                   size,      is_q8 ? sizeof(jn_square) / JN_STRIP : float_bytes * JN_STRIP,
                   key_lines, JN_SEGMENT_TOKENS / JN_STRIP * (key_lines + padded)};
}

size_t jn_cpu_segment_bytes(const jn_attention_shape *shape, junco_kv_type kv_type)
{
    const jn_kv kv = jn_kv_of(NULL, &(jn_op_attention){.shape = shape, .kv_type = kv_type});
    return shape->n_kv_heads * kv.n_lines * kv.line_bytes;
}

static inline void turn(float *restrict x, float *restrict partners, const float *cosines,
                        const float *sines, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        const float a = x[i];
        const float b = partners[i];
        x[i] = a * cosines[i] - b * sines[i];
        partners[i] = a * sines[i] + b * cosines[i];
    }
}

static void position_head(const jn_kv *kv, float *x, jn_norm norm, size_t token)
{
    const size_t n_pairs = kv->a->shape->rotary_size / 2;
    const size_t half = kv->a->shape->rotary_run / 2;
    const float *cosines = jn_row(kv->a->rotations, token);
    if (norm.weights) {
        jn_cpu_rms_norm(kv->cpu, x, x, norm, kv->size);
    }
    for (size_t i = 0; half == 1 && i < n_pairs; i++) {
        turn(x + 2 * i, x + 2 * i + 1, cosines + i, cosines + n_pairs + i, 1);
    }
    for (size_t i = 0; half > 1 && i < n_pairs; i += half) {
        turn(x + 2 * i, x + 2 * i + half, cosines + i, cosines + n_pairs + i, half);
    }
}

static inline void butterflies(float *restrict out, const float *restrict x, float factor)
{
    for (size_t i = 0; i < JN_STRIP / 2; i++) {
        out[i] = (x[2 * i] + x[2 * i + 1]) * factor;
        out[JN_STRIP / 2 + i] = (x[2 * i] - x[2 * i + 1]) * factor;
    }
}

void jn_kv_spread(const jn_kv *kv, float *x)
{
    for (size_t i = 0; kv->a->kv_type == JUNCO_KV_Q8 && i + JN_STRIP <= kv->size; i += JN_STRIP) {
        float a[JN_STRIP];
        float b[JN_STRIP];
        butterflies(a, x + i, 1);
        butterflies(b, a, 1);
        butterflies(a, b, 1);
        butterflies(b, a, 1);
        butterflies(x + i, b, 1 / sqrtf(JN_STRIP));
    }
}

/* The head's values in the cache's type, padded with zeros to whole strips. */
static const uint8_t *as_cached(const jn_kv *kv, const float *x, scratch *s)
{
    const size_t n = jn_round_up(kv->size, JN_STRIP);
    memcpy(s->values, x, kv->size * sizeof *x);
    memset(s->values + kv->size, 0, (n - kv->size) * sizeof *x);
    if (kv->a->kv_type == JUNCO_KV_F32) {
        return (const uint8_t *)s->values;
    }
    kv->cpu->kernels->to_half(s->halves, s->values, n);
    return (const uint8_t *)s->halves;
}

static inline void scatter(uint8_t *to, const uint8_t *from, size_t n, size_t value_bytes)
{
    for (size_t i = 0; i < n; i++) {
        memcpy(to + i * JN_STRIP * value_bytes, from + i * value_bytes, value_bytes);
    }
}

static void store_floats(const jn_kv *kv, size_t segment, size_t kv_head, size_t slot,
                         const float *k, const float *v, scratch *s)
{
    const size_t value_bytes = kv->line_bytes / JN_STRIP;
    uint8_t *column =
        (uint8_t *)jn_key_strip(kv, segment, kv_head, slot) + slot % JN_STRIP * value_bytes;
    if (value_bytes == 2) {
        scatter(column, as_cached(kv, k, s), kv->size, 2);
    } else {
        scatter(column, as_cached(kv, k, s), kv->size, 4);
    }
    const uint8_t *values = as_cached(kv, v, s);
    for (size_t i = 0; i < kv->size; i += JN_STRIP) {
        memcpy(jn_value_strip(kv, segment, kv_head, i, slot), values + i * value_bytes,
               kv->line_bytes);
    }
}

/* The 32 codes from dimension `first` on, and their scale. */
static const uint8_t *codes_from(const scratch *s, size_t first, uint16_t *scale)
{
    const jn_codes *slab = &s->codes[first / JN_SLAB];
    *scale = jn_float_to_half(slab->narrow.scales[first % JN_SLAB / JN_STRIP]);
    return (const uint8_t *)slab->codes + first % JN_SLAB;
}

static void store_codes(const jn_kv *kv, size_t segment, size_t kv_head, size_t slot,
                        const float *k, const float *v, scratch *s)
{
    const size_t at = slot % JN_STRIP;
    jn_square *square = jn_key_strip(kv, segment, kv_head, slot);
    kv->cpu->kernels->quantize(s->codes, 1, k, kv->size, JN_INPUT_NARROW);
    for (size_t i = 0; i < kv->size; i += JN_STRIP, square++) {
        scatter((uint8_t *)square->codes + at, codes_from(s, i, &square->scales[at]), JN_STRIP, 1);
    }
    kv->cpu->kernels->quantize(s->codes, 1, v, kv->size, JN_INPUT_NARROW);
    for (size_t i = 0; i < kv->size; i += JN_STRIP) {
        square = jn_value_strip(kv, segment, kv_head, i, slot - at);
        memcpy(square->codes[at], codes_from(s, i, &square->scales[at]), JN_STRIP);
    }
}

static void store_token(const jn_kv *kv, size_t token, size_t kv_head, scratch *s)
{
    const size_t segment = (kv->a->n_before + token) / JN_SEGMENT_TOKENS;
    const size_t slot = (kv->a->n_before + token) % JN_SEGMENT_TOKENS;
    float *k = jn_row(kv->a->k, token) + kv_head * kv->size;
    float *v = jn_row(kv->a->v, token) + kv_head * kv->size;
    position_head(kv, k, kv->a->k_norm, token);
    if (kv->a->v_norm.weights) {
        jn_cpu_rms_norm(kv->cpu, v, v, kv->a->v_norm, kv->size);
    }
    if (kv->a->kv_type == JUNCO_KV_Q8) {
        jn_kv_spread(kv, k);
        jn_kv_spread(kv, v);
        store_codes(kv, segment, kv_head, slot, k, v, s);
    } else {
        store_floats(kv, segment, kv_head, slot, k, v, s);
    }
}

static void prepare_tokens(const void *argument, size_t item, size_t thread)
{
    const jn_kv *kv = argument;
    const size_t end = jn_min((item + 1) * TOKENS_PER_ITEM, kv->a->n_tokens);
    for (size_t token = item * TOKENS_PER_ITEM; token < end; token++) {
        for (size_t head = 0; kv->a->q.data && head < kv->a->shape->n_heads; head++) {
            position_head(kv, jn_query_of(kv, token, head), kv->a->q_norm, token);
            jn_kv_spread(kv, jn_query_of(kv, token, head));
        }
        for (size_t head = 0; kv->a->k.data && head < kv->a->shape->n_kv_heads; head++) {
            store_token(kv, token, head, jn_cpu_scratch(kv->cpu, thread));
        }
    }
}

void jn_kv_take_in(const jn_kv *kv)
{
    jn_pool_run(kv->cpu->pool, prepare_tokens, kv, jn_divide_up(kv->a->n_tokens, TOKENS_PER_ITEM));
}
