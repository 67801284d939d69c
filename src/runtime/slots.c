#include "runtime/slots.h"

#include "backends/cpu/kv.h"

#include <string.h>

typedef struct cursor {
    uint8_t *copy;
    bool puts_back;
} cursor;

size_t jn_slot_bytes(const jn_model *model, junco_kv_type kv_type)
{
    size_t bytes = 0;
    for (jn_reach i = JN_FULL; i < JN_N_REACHES; i++) {
        const jn_attention_kind *kind = &model->attention[i];
        bytes += kind->n_caches * jn_cpu_segment_bytes(&kind->shape, kv_type) / JN_SEGMENT_TOKENS;
    }
    return bytes;
}

/* Inlined, so that `size` is a constant. */
static inline void move(cursor *c, void *cached, size_t size, size_t count, size_t stride)
{
    uint8_t *at = cached;
    uint8_t *copy = c->copy;
    for (size_t i = 0; c->puts_back && i < count; i++) {
        memcpy(at + i * stride, copy + i * size, size);
    }
    for (size_t i = 0; !c->puts_back && i < count; i++) {
        memcpy(copy + i * size, at + i * stride, size);
    }
    c->copy += count * size;
}

static void move_squares(cursor *c, const jn_kv *kv, size_t segment, size_t head, size_t slot)
{
    const size_t at = slot % JN_STRIP;
    jn_square *keys = jn_key_strip(kv, segment, head, slot);
    for (size_t i = 0; i < kv->size; i += JN_STRIP, keys++) {
        jn_square *values = jn_value_strip(kv, segment, head, i, slot - at);
        move(c, &keys->scales[at], sizeof *keys->scales, 1, 0);
        move(c, (uint8_t *)keys->codes + at, 1, JN_STRIP, JN_STRIP);
        move(c, &values->scales[at], sizeof *values->scales, 1, 0);
        move(c, values->codes[at], JN_STRIP, 1, 0);
    }
}

static inline void move_floats(cursor *c, const jn_kv *kv, size_t segment, size_t head, size_t slot,
                               size_t value_bytes)
{
    uint8_t *keys = jn_key_strip(kv, segment, head, slot);
    move(c, keys + slot % JN_STRIP * value_bytes, value_bytes, kv->size, kv->line_bytes);
    for (size_t i = 0; i < kv->size; i += JN_STRIP) {
        move(c, jn_value_strip(kv, segment, head, i, slot), JN_STRIP * value_bytes, 1, 0);
    }
}

/* The tokens are the inner loop, since neighbours' keys share their cache lines. Gives the bytes
 * that each has moved. */
static size_t move_head(const jn_slots *s, const jn_kv *kv, size_t head, size_t first, cursor start)
{
    const size_t stride = jn_slot_bytes(s->model, s->memory->kv_type);
    size_t n_moved = 0;
    for (size_t t = first; t < s->n_tokens; t++) {
        const size_t segment = (s->position + t) / JN_SEGMENT_TOKENS;
        const size_t slot = (s->position + t) % JN_SEGMENT_TOKENS;
        cursor c = {start.copy + t * stride, start.puts_back};
        if (s->memory->kv_type == JUNCO_KV_Q8) {
            move_squares(&c, kv, segment, head, slot);
        } else if (s->memory->kv_type == JUNCO_KV_F32) {
            move_floats(&c, kv, segment, head, slot, sizeof(float));
        } else {
            move_floats(&c, kv, segment, head, slot, sizeof(uint16_t));
        }
        n_moved = (size_t)(c.copy - start.copy) - t * stride;
    }
    return n_moved;
}

static void move_all(const jn_slots *s, size_t first, bool puts_back)
{
    cursor c = {s->copy, puts_back};
    for (jn_reach reach = JN_FULL; reach < JN_N_REACHES; reach++) {
        const jn_attention_kind *kind = &s->model->attention[reach];
        jn_op_attention cache = {.shape = &kind->shape,
                                 .segments = s->memory->segments[reach].items,
                                 .n_segments = s->memory->segments[reach].count,
                                 .kv_type = s->memory->kv_type};
        const jn_kv kv = jn_kv_of(NULL, &cache);
        for (size_t i = 0; i < kind->n_caches; i++) {
            cache.offset = i * jn_cpu_segment_bytes(&kind->shape, cache.kv_type);
            for (size_t head = 0; head < kind->shape.n_kv_heads; head++) {
                c.copy += move_head(s, &kv, head, first, c);
            }
        }
    }
}

void jn_slots_keep(jn_slots slots)
{
    move_all(&slots, 0, false);
}

void jn_slots_put_back(jn_slots slots, size_t first)
{
    move_all(&slots, first, true);
}
