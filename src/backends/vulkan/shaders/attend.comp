#version 450
/* A few queries of one KV head, against one segment. The scores never leave shared memory.
 *
 * Each query's result is a partial: the values summed with the weights exp(score - largest), and
 * after them `largest` and the weights' total. It replaces the partial that is there, or if it
 * `continues`, is merged with it. */
layout(local_size_x = 64) in;
layout(constant_id = 1) const uint ROWS = 8; /* queries; a power of two */

#include "common.glsl"

WRITES(0, vec4, partials);
READS(1, vec4, queries);
READS(2, uint, words);
READS(2, uvec2, pairs);
READS(2, vec4, quads);

layout(push_constant) uniform Arguments {
    VIEWS;
    uint head_size, group, n_rows;
    int first_end; /* the slot after the last that the first token sees; it may be outside */
    uint step;     /* by which that moves with each token */
    uint window, continues;
    uint lanes; /* threads that share out a value's dimensions; a power of two */
};

#include "cache.glsl"

const float MASKED = -3e38;

#define KV_HEAD gl_WorkGroupID.y
#define FIRST_ROW (gl_WorkGroupID.x * ROWS)

shared float scores[256 * ROWS]; /* [slot, row] */
shared float largests[64], totals[64];
shared float keeps[ROWS]; /* the factor for each earlier partial */

/* Rows past the end repeat the last. */
uint row_at(uint r)
{
    return KV_HEAD * n_rows + min(FIRST_ROW + r, n_rows - 1);
}

uvec2 slots_seen_by(uint r)
{
    const int end = first_end + int(min(FIRST_ROW + r, n_rows - 1) / group * step);
    return uvec2(clamp(ivec2(window == 0 ? 0 : end - int(window), end), 0, 256));
}

/* Four columns of a line, without their scales. */
vec4 quad_at(uint line, uint column)
{
    const uint at = ROW(2, 0) + word_of(line, column);
    if (KV_BYTES == 1) {
        return vec4(bytes_of(words[at] ^ 0x80808080u)) - 128.0;
    }
    return KV_BYTES == 2 ? from_halves(pairs[at / 2]) : quads[at / 4];
}

/* Each thread takes four keys. */
void score(uvec2 seen)
{
    const uint slot = THREAD * 4;
    const uint first = key_line(KV_HEAD, slot, 0);
    const uint last = first + key_lines() - 1;
    vec4 sums[ROWS];
    [[unroll]] for (uint r = 0; r < ROWS; r++) {
        sums[r] = vec4(0);
    }
    for (uint i = 0; i < (slot + 4 > seen.x && slot < seen.y ? head_size : 0); i += 4) {
        mat4 k;
        [[unroll]] for (uint j = 0; j < 4; j++) {
            k[j] = quad_at(min(first + i + j, last), slot % 32);
        }
        if (KV_BYTES == 1) {
            const uint at = ROW(2, 0) + scale_word_of(first + i, slot);
            const vec4 scales = from_halves(pairs[at / 2]);
            k = mat4(k[0] * scales, k[1] * scales, k[2] * scales, k[3] * scales);
        }
        [[unroll]] for (uint r = 0; r < ROWS; r++) {
            const vec4 q = queries[(ROW(1, row_at(r)) + i) / 4];
            sums[r] = sums[r] + k[0] * q.x + k[1] * q.y + k[2] * q.z + k[3] * q.w;
        }
    }
    [[unroll]] for (uint r = 0; r < ROWS; r++) {
        const uvec2 own = slots_seen_by(r);
        [[unroll]] for (uint j = 0; j < 4; j++) {
            const bool is_seen = slot + j >= own.x && slot + j < own.y;
            scores[(slot + j) * ROWS + r] = is_seen ? sums[r][j] : MASKED;
        }
    }
}

/* Each thread takes part of the row THREAD % ROWS. */
void exponentiate()
{
    const uint summary = ROW(0, row_at(THREAD % ROWS) + 1) / 4 - 1;
    const vec2 earlier = continues != 0 ? partials[summary].xy : vec2(MASKED, 0);
    float largest = earlier.x;
    for (uint i = THREAD; i < 256 * ROWS; i += 64) {
        largest = max(largest, scores[i]);
    }
    largests[THREAD] = largest;
    barrier();
    for (uint i = THREAD % ROWS; i < 64; i += ROWS) {
        largest = max(largest, largests[i]);
    }
    float total = 0.0;
    for (uint i = THREAD; i < 256 * ROWS; i += 64) {
        const float weight = scores[i] == MASKED ? 0.0 : exp(scores[i] - largest);
        scores[i] = weight;
        total += weight;
    }
    totals[THREAD] = total;
    barrier();
    if (THREAD < ROWS) {
        const float keep = earlier.x == MASKED ? 0.0 : exp(earlier.x - largest);
        total = earlier.y * keep;
        for (uint i = THREAD; i < 64; i += ROWS) {
            total += totals[i];
        }
        keeps[THREAD] = keep;
        if (FIRST_ROW + THREAD < n_rows) {
            partials[summary] = vec4(largest, total, 0, 0);
        }
    }
}

/* Each thread takes four dimensions. Where that leaves threads over, they share out the slots too,
 * and there is only one pass, after which the scores make room for adding up their sums. */
void weigh_values(uvec2 seen, uint dimension)
{
    const bool is_inside = dimension < round_up(head_size, 32);
    const uint first = value_line(KV_HEAD, 0, dimension);
    vec4 sums[ROWS];
    [[unroll]] for (uint r = 0; r < ROWS; r++) {
        sums[r] = vec4(0);
    }
    for (uint slot = seen.x + THREAD / lanes; slot < (is_inside ? seen.y : 0); slot += 64 / lanes) {
        vec4 v = quad_at(first + slot, dimension % 32);
        if (KV_BYTES == 1) {
            const uint scales = words[ROW(2, 0) + scale_word_of(first + slot, slot)];
            v *= unpackHalf2x16(scales >> slot % 2 * 16).x;
        }
        [[unroll]] for (uint r = 0; r < ROWS; r++) {
            sums[r] += v * scores[slot * ROWS + r];
        }
    }
    if (lanes < 64) {
        barrier();
        [[unroll]] for (uint r = 0; r < ROWS; r++) {
            [[unroll]] for (uint j = 0; j < 4; j++) {
                scores[(r * 4 + j) * 64 + THREAD] = sums[r][j];
            }
        }
        barrier();
        for (uint other = THREAD + lanes; other < (THREAD < lanes ? 64 : 0); other += lanes) {
            [[unroll]] for (uint r = 0; r < ROWS; r++) {
                const uint at = r * 256 + other;
                sums[r] += vec4(scores[at], scores[at + 64], scores[at + 128], scores[at + 192]);
            }
        }
    }
    [[unroll]] for (uint r = 0; r < ROWS; r++) {
        if (is_inside && THREAD < lanes && FIRST_ROW + r < n_rows) {
            const uint at = (ROW(0, row_at(r)) + dimension) / 4;
            partials[at] = continues != 0 ? partials[at] * keeps[r] + sums[r] : sums[r];
        }
    }
}

void main()
{
    const uvec2 seen = uvec2(slots_seen_by(0).x, slots_seen_by(ROWS - 1).y);
    if (seen.x >= seen.y && continues != 0) {
        return;
    }
    score(seen);
    barrier();
    exponentiate();
    barrier();
    for (uint first = 0; first < head_size; first += 256) {
        weigh_values(seen, first + THREAD % lanes * 4);
    }
}
