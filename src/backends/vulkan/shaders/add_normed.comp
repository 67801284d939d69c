#version 450
/* For one token, out = (out + norm(x)) * factor. Without an x, out = norm(out). */
layout(local_size_x = 128) in;

#include "common.glsl"
#include "reduce.glsl"

WRITES(0, float, results);
READS(1, float, inputs);
READS(2, float, weights);

layout(push_constant) uniform Arguments {
    VIEWS;
    uint width;
    float epsilon, factor;
};

float input_at(uint i)
{
    return HAS(1) ? inputs[ROW(1, gl_WorkGroupID.x) + i] : results[ROW(0, gl_WorkGroupID.x) + i];
}

void main()
{
    float squares = 0.0;
    for (uint i = THREAD; i < width; i += 128) {
        const float x = input_at(i);
        squares += x * x;
    }
    const float scale = norm_factor(squares, width, epsilon);
    for (uint i = THREAD; i < width; i += 128) {
        const uint at = ROW(0, gl_WorkGroupID.x) + i;
        const float x = input_at(i) * scale * (HAS(2) ? weights[ROW(2, 0) + i] : 1.0);
        results[at] = HAS(1) ? (results[at] + x) * factor : x;
    }
}
