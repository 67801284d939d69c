#version 450
/* One token's row of a table, as floats. */
layout(local_size_x = 64) in;

#include "common.glsl"
#include "unpack.glsl"

WRITES(0, float, results);

layout(push_constant) uniform Arguments {
    VIEWS;
    uint width;
    float factor;
};

void main()
{
    const uint token = gl_WorkGroupID.x;
    for (uint unit = THREAD; unit * 32 < width; unit += 64) {
        vec4 values[8];
        unpack(start[1] + token * stride[1], unit, width, values);
        for (uint i = 0; i < 32; i++) {
            const uint column = first_column(unit) + i / 16 * GAP + i % 16;
            if (column < width) {
                results[ROW(0, token) + column] = values[i / 4][i % 4] * factor;
            }
        }
    }
}
