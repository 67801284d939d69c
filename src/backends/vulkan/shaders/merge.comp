#version 450
/* Turns one query's partials into its result, and gates that. */
layout(local_size_x = 64) in;

#include "common.glsl"

WRITES(0, float, results);
READS(1, float, partials);
READS(2, float, gates); /* each follows its query */

layout(push_constant) uniform Arguments {
    VIEWS;
    uint head_size, group, n_tokens, n_partials, partial_floats;
};

#include "cache.glsl"
#include "head.glsl"

void main()
{
    const uint token = gl_WorkGroupID.x;
    const uint h = gl_WorkGroupID.y;
    const uint first = ROW(1, (h / group * n_tokens + token) * group + h % group);
    const uint end = first + n_partials * partial_floats;
    const uint summary = round_up(head_size, 32);
    float largest = partials[first + summary];
    for (uint at = first; at < end; at += partial_floats) {
        largest = max(largest, partials[at + summary]);
    }
    for (uint i = THREAD; i < head_size; i += 64) {
        vec2 sum = vec2(0);
        for (uint at = first; at < end; at += partial_floats) {
            const float factor = exp(max(partials[at + summary] - largest, -100.0));
            sum += vec2(partials[at + i], partials[at + summary + 1]) * factor;
        }
        head[i] = sum.x / sum.y;
    }
    barrier();
    const uint first_gate = ROW(2, token) + (2 * h + 1) * head_size;
    for (uint i = THREAD; i < head_size; i += 64) {
        const float gate = HAS(2) ? sigmoid(gates[first_gate + i]) : 1.0;
        results[ROW(0, token) + h * head_size + i] = spread(i) * gate;
    }
}
