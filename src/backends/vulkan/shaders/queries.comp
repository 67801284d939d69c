#version 450
/* Makes one query ready to multiply keys. Results are rows of whole strips, ordered by KV head,
 * then by token, and then by the query heads that share that KV head. */
layout(local_size_x = 64) in;

#include "common.glsl"

WRITES(0, float, results);
READS(2, float, inputs);
READS(3, float, weights);

layout(push_constant) uniform Arguments {
    VIEWS;
    uint head_size, n_rotated_pairs, half_run, head_stride, group, n_tokens;
    float norm_epsilon, score_scale;
};

float input_at(uint token, uint i)
{
    return inputs[ROW(2, token) + i];
}

float weight_at(uint i)
{
    return weights[ROW(3, 0) + i];
}

#include "cache.glsl"
#include "position.glsl"

void main()
{
    const uint token = gl_WorkGroupID.x;
    const uint h = gl_WorkGroupID.y;
    position(token, h * head_stride, HAS(3), norm_epsilon, n_rotated_pairs);
    const uint row = (h / group * n_tokens + token) * group + h % group;
    for (uint i = THREAD; i < round_up(head_size, 32); i += 64) {
        results[ROW(0, row) + i] = spread(i) * score_scale;
    }
}
