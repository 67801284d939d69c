/* One layer's cache of keys and values, as the CPU lays it out.
 *
 * For each KV head a segment holds strips of 32 keys, [head_size, 32], and then strips of 32
 * dimensions of the values, [JN_SEGMENT_TOKENS, 32]. So one kernel does both products.
 * In the 8-bit cache a strip is a run of jn_square, and each product has its own kernel. */
#ifndef JN_BACKENDS_CPU_KV_H
#define JN_BACKENDS_CPU_KV_H

#include "backends/cpu/cpu.h"

typedef struct jn_kv {
    const jn_cpu *cpu;
    const jn_op_attention *a;
    size_t size; /* of a head */
    /* One KV head's part of a segment, in lines of JN_STRIP values. */
    size_t line_bytes;
    size_t key_lines; /* in each strip of keys */
    size_t n_lines;
} jn_kv;

jn_kv jn_kv_of(const jn_cpu *cpu, const jn_op_attention *attention);

/* Normalises and rotates the heads that the operation has, and stores its keys and values. */
void jn_kv_take_in(const jn_kv *kv);

/* For the 8-bit cache, takes the Hadamard transform of each whole run of 32 values, so that one
 * large channel does not coarsen the codes of the rest. It keeps dot products, and undoes itself.
 */
void jn_kv_spread(const jn_kv *kv, float *x);

static inline void *jn_kv_line(const jn_kv *kv, size_t segment, size_t kv_head, size_t line)
{
    return (uint8_t *)kv->a->segments[segment % kv->a->n_segments].data + kv->a->offset +
           (kv_head * kv->n_lines + line) * kv->line_bytes;
}

/* The strip that has the key in `slot`. */
static inline void *jn_key_strip(const jn_kv *kv, size_t segment, size_t kv_head, size_t slot)
{
    return jn_kv_line(kv, segment, kv_head, slot / JN_STRIP * kv->key_lines);
}

/* A strip of values from `slot` on. In the 8-bit cache that must be the first of a square. */
static inline void *jn_value_strip(const jn_kv *kv, size_t segment, size_t kv_head,
                                   size_t first_dimension, size_t slot)
{
    return jn_kv_line(kv, segment, kv_head,
                      JN_SEGMENT_TOKENS / JN_STRIP * (kv->key_lines + first_dimension) + slot);
}

static inline float *jn_query_of(const jn_kv *kv, size_t token, size_t head)
{
    return jn_row(kv->a->q, token) + head * kv->size * (kv->a->shape->gated ? 2 : 1);
}

#endif
