#version 450
/* A matrix times one token, which reads each weight once. Sixteen neighbouring threads take
 * neighbouring units of the same four rows, and keep their inputs in registers. */
layout(local_size_x = 64) in;

#include "product.glsl"

shared vec4 parts[64];

void main()
{
    const uint token = gl_WorkGroupID.x;
    const uint first_row = gl_WorkGroupID.y * 16;
    vec4 sums = vec4(0);
    for (uint unit = THREAD % 16; unit * 32 < n_columns; unit += 16) {
        const uint at = (ROW(2, token) + first_column(unit)) / 4;
        vec4 x[8];
        [[unroll]] for (uint i = 0; i < 8; i++) {
            x[i] = uintBitsToFloat(inputs[at + i / 4 * (GAP / 4) + i % 4]);
        }
        for (uint row = 0; row < 4; row++) {
            vec4 w[8];
            unpack(weights_of(first_row + THREAD / 16 * 4 + row), unit, n_columns, w);
            vec4 sum = w[0] * x[0];
            [[unroll]] for (uint i = 1; i < 8; i++) {
                sum += w[i] * x[i];
            }
            /* Turning the sums spares an index, which could put them in memory. */
            sums = vec4(sums.yzw, sums.x + (sum.x + sum.y + (sum.z + sum.w)));
        }
    }
    parts[THREAD] = sums;
    barrier();
    if (THREAD < 16 && first_row + THREAD < n_rows) {
        float sum = 0.0;
        for (uint i = 0; i < 16; i++) {
            sum += parts[THREAD / 4 * 16 + i][THREAD % 4];
        }
        put(token, first_row + THREAD, sum);
    }
}
