#version 450
/* Stores one KV head's keys or values in a segment. Up to four neighbouring slots share a word, so
 * a workgroup takes four, and each word stays with one thread. */
layout(local_size_x = 64) in;

#include "common.glsl"

WRITES(0, uint, cache);
READS(2, float, keys);
READS(3, float, key_weights);
READS(4, float, values);
READS(5, float, value_weights);

layout(push_constant) uniform Arguments {
    VIEWS;
    uint head_size, n_rotated_pairs, half_run, first_slot, end_slot;
    float key_epsilon, value_epsilon;
};

#define OF_KEYS (gl_WorkGroupID.z == 0)

float input_at(uint token, uint i)
{
    return OF_KEYS ? keys[ROW(2, token) + i] : values[ROW(4, token) + i];
}

float weight_at(uint i)
{
    return OF_KEYS ? key_weights[ROW(3, 0) + i] : value_weights[ROW(5, 0) + i];
}

#include "cache.glsl"
#include "position.glsl"

shared float largest[16]; /* of each run of 32 */

/* Replaces field `index`, counted round the word, of those of `size` bytes. */
void put(uint word, uint index, uint size, uint bits)
{
    const uint at = ROW(0, 0) + word;
    const int shift = int(index * size % 4 * 8);
    cache[at] = size == 4 ? bits : bitfieldInsert(cache[at], bits, shift, int(size * 8));
}

void store_scales(uint kv_head, uint slot)
{
    float transformed[8];
    for (uint i = 0; i < 8; i++) {
        transformed[i] = spread(i * 64 + THREAD);
    }
    barrier();
    for (uint i = 0; i < 8; i++) {
        head[i * 64 + THREAD] = transformed[i];
    }
    barrier();
    const uint first = THREAD * 32;
    if (first < head_size) {
        float most = 0.0;
        for (uint i = first; i < first + 32; i++) {
            most = abs(head[i]) > most || isnan(head[i]) ? abs(head[i]) : most;
        }
        largest[THREAD] = most;
        const uint line =
            OF_KEYS ? key_line(kv_head, slot, first) : value_line(kv_head, slot, first);
        put(scale_word_of(line, slot), slot, 2, to_halves(vec2(most / 127.0, 0)));
    }
    barrier();
}

uint bits_of(uint i)
{
    if (KV_BYTES == 1) {
        const float most = largest[i / 32];
        return most > 1e-30 ? uint(int(roundEven(head[i] * (127.0 / most)))) & 255u : 0;
    }
    return KV_BYTES == 2 ? to_halves(vec2(spread(i), 0)) : floatBitsToUint(spread(i));
}

void store_values(uint kv_head, uint slot)
{
    const uint n = 4 / KV_BYTES;
    for (uint i = THREAD * n; i < round_up(head_size, 32); i += 64 * n) {
        uint word = 0;
        for (uint j = 0; j < n; j++) {
            word |= bits_of(i + j) << j * 8 * KV_BYTES;
        }
        put(word_of(value_line(kv_head, slot, i), i % 32), 0, 4, word);
    }
}

void main()
{
    const uint kv_head = gl_WorkGroupID.y;
    const uint first = (first_slot / 4 + gl_WorkGroupID.x) * 4;
    for (uint slot = max(first, first_slot); slot < min(first + 4, end_slot); slot++) {
        position(slot - first_slot, kv_head * head_size, OF_KEYS ? HAS(3) : HAS(5),
                 OF_KEYS ? key_epsilon : value_epsilon, OF_KEYS ? n_rotated_pairs : 0);
        if (KV_BYTES == 1) {
            store_scales(kv_head, slot);
        }
        if (OF_KEYS) {
            for (uint i = THREAD; i < key_lines(); i += 64) {
                put(word_of(key_line(kv_head, slot, i), slot % 32), slot, KV_BYTES, bits_of(i));
            }
        } else {
            store_values(kv_head, slot);
        }
    }
}
