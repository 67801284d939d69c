#version 450
/* The recurrence for one strip of a value head's state, which stays in registers throughout: each
 * thread has a quarter of a column. With S decayed, e = beta (v - k S), and the result is
 * q S + (q . k) e, so the threads meet once for each token. */
layout(local_size_x = 128) in;
layout(constant_id = 0) const uint QUADS = 8; /* the head's size over 16 */

#include "common.glsl"

WRITES(0, float, results);
WRITES(1, float, states);
READS(2, float, inputs);
READS(2, vec4, quads);

layout(push_constant) uniform Arguments {
    VIEWS;
    uint n_key_heads, n_channels, n_tokens;
};

shared vec4 parts[2][128]; /* for even and odd tokens */

void main()
{
    const uint size = QUADS * 16;
    const uint h = gl_WorkGroupID.y;
    const uint column = gl_WorkGroupID.x * 32 + THREAD % 32;
    const uint first_line = THREAD / 32 * QUADS * 4;
    const uint strip = ROW(1, 0) + (h * size + gl_WorkGroupID.x * 32) * size;
    const uint first = strip + first_line * 32 + THREAD % 32;
    vec4 state[QUADS];
    [[unroll]] for (uint i = 0; i < QUADS; i++) {
        const uint at = first + i * 128;
        state[i] = vec4(states[at], states[at + 32], states[at + 64], states[at + 96]);
    }
    for (uint token = 0; token < n_tokens; token++) {
        const uint row = ROW(2, token);
        const uint q = (row + h % n_key_heads * size + first_line) / 4;
        const uint k = q + n_key_heads * size / 4;
        const float decay = inputs[row + n_channels + 2 * h];
        const float beta = inputs[row + n_channels + 2 * h + 1];
        vec3 sums = vec3(0);
        [[unroll]] for (uint i = 0; i < QUADS; i++) {
            state[i] *= decay;
            sums += vec3(dot(quads[k + i], state[i]), dot(quads[q + i], state[i]),
                         dot(quads[q + i], quads[k + i]));
        }
        parts[token % 2][THREAD] = vec4(sums, 0);
        barrier();
        sums = vec3(0);
        [[unroll]] for (uint i = 0; i < 4; i++) {
            sums += parts[token % 2][i * 32 + THREAD % 32].xyz;
        }
        const float change = beta * (inputs[row + (2 * n_key_heads + h) * size + column] - sums.x);
        [[unroll]] for (uint i = 0; i < QUADS; i++) {
            state[i] += quads[k + i] * change;
        }
        if (THREAD < 32) {
            results[ROW(0, token) + h * size + column] = sums.y + sums.z * change;
        }
    }
    [[unroll]] for (uint i = 0; i < QUADS; i++) {
        [[unroll]] for (uint j = 0; j < 4; j++) {
            states[first + i * 128 + j * 32] = state[i][j];
        }
    }
}
