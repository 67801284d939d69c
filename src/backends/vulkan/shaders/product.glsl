/* The operands of both kinds of matrix product, and what becomes of each sum. */
#include "common.glsl"
#include "unpack.glsl"

WRITES(0, float, results);
READS(2, uvec4, inputs); /* rows of whole units */
READS(3, float, bias);
READS(4, float, times);

layout(push_constant) uniform Arguments {
    VIEWS;
    uint n_tokens, n_rows, n_columns, curve, combine;
    float cap, low, high;
};

const uint LINEAR = 0, SIGMOID = 1, GELU = 3;
const uint REPLACE = 0, ADD = 1;

uint weights_of(uint row)
{
    return start[1] + min(row, n_rows - 1) * stride[1];
}

void put(uint token, uint row, float x)
{
    if (HAS(3)) {
        x += bias[ROW(3, 0) + row];
    }
    x = low <= high ? clip(x, low, high) : x;
    if (curve != LINEAR) {
        const float gate = sigmoid(curve == GELU ? 1.5957691216 * (x + 0.044715 * x * x * x) : x);
        x = curve == SIGMOID ? gate : x * gate;
    }
    if (HAS(4)) {
        x *= times[ROW(4, token) + row];
    }
    if (cap != 0.0) {
        x = cap * (2.0 * sigmoid(2.0 * x / cap) - 1.0);
    }
    const uint at = ROW(0, token) + row;
    if (combine != REPLACE) {
        x = combine == ADD ? results[at] + x : results[at] * x;
    }
    results[at] = x;
}
