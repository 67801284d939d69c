#version 450
/* What the delta rule takes in, for one head of four tokens: the convolution, with queries and keys
 * at their set lengths, and after all the channels each value head's decay and beta. Only the first
 * four tokens read the history, so their workgroup renews it. */
layout(local_size_x = 64) in;

#include "common.glsl"
#include "reduce.glsl"

WRITES(0, float, results);
WRITES(1, float, history);
READS(2, float, inputs);
READS(3, float, taps);
READS(4, float, alphas);
READS(5, float, betas);
READS(6, float, decay_rates);
READS(7, float, decay_biases);

layout(push_constant) uniform Arguments {
    VIEWS;
    uint head_size, n_key_heads, n_channels, n_tokens;
};

shared float head[256];

/* Inputs are numbered from the oldest in the history. */
float input_at(uint index, uint channel)
{
    return index < 3 ? history[ROW(1, 0) + index * n_channels + channel]
                     : inputs[ROW(2, index - 3) + channel];
}

/* log() is only accurate in absolute terms near 1, so small results take a series. */
float softplus(float x)
{
    const float e = exp(min(x, 20.0));
    const float series = e * (1.0 - e * (0.5 - e * (1.0 / 3.0 - e * (0.25 - e * 0.2))));
    return x < -3.0 ? series : x <= 20.0 ? log(1.0 + e) : x;
}

void put_rates(uint token, uint value_head)
{
    const float alpha = alphas[ROW(4, token) + value_head] + decay_biases[ROW(7, 0) + value_head];
    const uint at = ROW(0, token) + n_channels + 2 * value_head;
    results[at] = exp(decay_rates[ROW(6, 0) + value_head] * softplus(alpha));
    results[at + 1] = sigmoid(betas[ROW(5, token) + value_head]);
}

void main()
{
    const uint h = gl_WorkGroupID.y;
    const uint first = h * head_size;
    const uint first_token = gl_WorkGroupID.x * 4;
    for (uint token = first_token; token < min(first_token + 4, n_tokens); token++) {
        float squares = 0.0;
        for (uint i = THREAD; i < head_size; i += 64) {
            float sum = 0.0;
            for (uint tap = 0; tap < 4; tap++) {
                const float weight = taps[ROW(3, 0) + tap * n_channels + first + i];
                sum += input_at(token + tap, first + i) * weight;
            }
            head[i] = sum * sigmoid(sum);
            squares += head[i] * head[i];
        }
        float factor = 1.0;
        if (h < 2 * n_key_heads) {
            squares = reduce(squares, false) + 1e-6;
            factor = inversesqrt(h < n_key_heads ? squares * float(head_size) : squares);
        } else if (THREAD == 0) {
            put_rates(token, h - 2 * n_key_heads);
        }
        for (uint i = THREAD; i < head_size; i += 64) {
            results[ROW(0, token) + first + i] = head[i] * factor;
        }
    }
    for (uint i = first + THREAD; i < (first_token == 0 ? first + head_size : 0); i += 64) {
        for (uint index = 0; index < 3; index++) {
            history[ROW(1, 0) + index * n_channels + i] = input_at(n_tokens + index, i);
        }
    }
}
