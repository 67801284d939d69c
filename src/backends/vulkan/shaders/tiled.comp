#version 450
/* A matrix times many tokens, in tiles of 64 rows by 64 tokens. For each unit, half of the threads
 * unpack a row into shared memory and the others fetch a token. Each then multiplies 4 by 8. */
layout(local_size_x = 128) in;
layout(constant_id = 2) const uint INPUT_BYTES = 4; /* or 2 for halves */

#include "product.glsl"

shared vec4 weight_tile[8 * 64];
shared uvec2 input_tile[4 * 64 * INPUT_BYTES];

void fetch_weights(uint row, uint unit)
{
    vec4 w[8];
    unpack(weights_of(gl_WorkGroupID.y * 64 + row), unit, n_columns, w);
    [[unroll]] for (uint i = 0; i < 8; i++) {
        weight_tile[i * 64 + row] = w[i];
    }
}

void fetch_input(uint token, uint unit)
{
    const uint row = ROW(2, min(gl_WorkGroupID.x * 64 + token, n_tokens - 1)) / 4;
    for (uint i = 0; i < 8; i += 4 / INPUT_BYTES) {
        const uint column = first_column(unit) + i / 4 * GAP + i % 4 * 4;
        const uvec4 x = inputs[row + column * INPUT_BYTES / 16];
        const uint at = (i * 64 + token) * (INPUT_BYTES / 2);
        input_tile[at] = x.xy;
        input_tile[at + (INPUT_BYTES == 2 ? 64 : 1)] = x.zw;
    }
}

vec4 input_at(uint i)
{
    if (INPUT_BYTES == 2) {
        return from_halves(input_tile[i]);
    }
    return uintBitsToFloat(uvec4(input_tile[2 * i], input_tile[2 * i + 1]));
}

void main()
{
    const uint lane = THREAD % 16;
    const uint own_tokens = THREAD / 16 * 8;
    const uint first_token = gl_WorkGroupID.x * 64 + own_tokens;
    vec4 sums[8];
    [[unroll]] for (uint t = 0; t < 8; t++) {
        sums[t] = vec4(0);
    }
    for (uint unit = 0; unit * 32 < n_columns; unit++) {
        if (THREAD < 64) {
            fetch_weights(THREAD, unit);
        } else {
            fetch_input(THREAD - 64, unit);
        }
        barrier();
        for (uint i = 0; i < (first_token < n_tokens ? 8 * 64 : 0); i += 64) {
            const uint at = i + lane;
            const mat4 w = transpose(mat4(weight_tile[at], weight_tile[at + 16],
                                          weight_tile[at + 32], weight_tile[at + 48]));
            [[unroll]] for (uint t = 0; t < 8; t++) {
                const vec4 x = input_at(i + own_tokens + t);
                sums[t] = sums[t] + w[0] * x.x + w[1] * x.y + w[2] * x.z + w[3] * x.w;
            }
        }
        barrier();
    }
    /* The sums move up one by one, since an index could put them in memory. */
    for (uint token = first_token; token < min(first_token + 8, n_tokens); token++) {
        vec4 sum = sums[0];
        if (INPUT_BYTES == 2) {
            sum *= uintBitsToFloat(inputs[ROW(2, token + 1) / 4 - 1].x);
        }
        const uint end = min(gl_WorkGroupID.y * 64 + 64, n_rows);
        for (uint row = gl_WorkGroupID.y * 64 + lane; row < end; row += 16) {
            put(token, row, sum.x);
            sum = sum.yzwx;
        }
        [[unroll]] for (uint t = 0; t < 7; t++) {
            sums[t] = sums[t + 1];
        }
    }
}
