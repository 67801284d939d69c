#version 450
/* One token's input to a product: normalised, clipped, and padded with zeros to whole units. As
 * halves it is scaled to fit them, and the last 16 bytes of its row start with what undoes that. */
layout(local_size_x = 128) in;
layout(constant_id = 0) const uint INPUT_BYTES = 4;

#include "common.glsl"
#include "reduce.glsl"

WRITES(0, uint, results);
READS(1, float, inputs);
READS(2, float, weights);

layout(push_constant) uniform Arguments {
    VIEWS;
    uint width;
    float epsilon, low, high;
};

float value_at(uint i, float factor)
{
    if (i >= width) {
        return 0.0;
    }
    float x = inputs[ROW(1, gl_WorkGroupID.x) + i];
    if (HAS(2)) {
        x = x * factor * weights[ROW(2, 0) + i];
    }
    return low <= high ? clip(x, low, high) : x;
}

void main()
{
    const uint token = gl_WorkGroupID.x;
    float factor = 1.0;
    if (HAS(2)) {
        float squares = 0.0;
        for (uint i = THREAD; i < width; i += 128) {
            const float x = inputs[ROW(1, token) + i];
            squares += x * x;
        }
        factor = norm_factor(squares, width, epsilon);
    }
    if (INPUT_BYTES == 4) {
        for (uint i = THREAD; i < round_up(width, 32); i += 128) {
            results[ROW(0, token) + i] = floatBitsToUint(value_at(i, factor));
        }
        return;
    }
    float largest = 1e-30;
    for (uint i = THREAD; i < width; i += 128) {
        largest = max(largest, abs(value_at(i, factor)));
    }
    const float scale = reduce(largest, true) / 32768.0;
    for (uint i = 2 * THREAD; i < round_up(width, 32); i += 256) {
        const vec2 pair = vec2(value_at(i, factor), value_at(i + 1, factor));
        results[ROW(0, token) + i / 2] = to_halves(pair / scale);
    }
    if (THREAD == 0) {
        results[ROW(0, token + 1) - 4] = floatBitsToUint(scale);
    }
}
