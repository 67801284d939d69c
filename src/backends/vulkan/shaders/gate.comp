#version 450
/* The gated norm of one head of the delta rule's result. */
layout(local_size_x = 64) in;

#include "common.glsl"
#include "reduce.glsl"

WRITES(0, float, results);
READS(1, float, inputs);
READS(2, float, gates);
READS(3, float, weights);

layout(push_constant) uniform Arguments {
    VIEWS;
    uint head_size;
    float epsilon;
};

void main()
{
    const uint token = gl_WorkGroupID.x;
    const uint first = gl_WorkGroupID.y * head_size;
    float squares = 0.0;
    for (uint i = THREAD; i < head_size; i += 64) {
        const float x = inputs[ROW(1, token) + first + i];
        squares += x * x;
    }
    const float factor = norm_factor(squares, head_size, epsilon);
    for (uint i = THREAD; i < head_size; i += 64) {
        const float gate = gates[ROW(2, token) + first + i];
        const float weight = HAS(3) ? weights[ROW(3, 0) + i] : 1.0;
        const float x = inputs[ROW(1, token) + first + i] * factor * weight;
        results[ROW(0, token) + first + i] = x * gate * sigmoid(gate);
    }
}
