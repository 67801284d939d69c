/* Takes a head from input_at() into shared memory, normalised by weight_at() and rotated. */
#include "head.glsl"
#include "reduce.glsl"

READS(1, float, rotations);

void position(uint token, uint first, bool has_norm, float epsilon, uint n_pairs)
{
    barrier(); /* the last head is done with */
    float squares = 0.0;
    for (uint i = THREAD; i < head_size; i += 64) {
        const float x = input_at(token, first + i);
        head[i] = x;
        squares += x * x;
    }
    if (has_norm) {
        const float factor = norm_factor(squares, head_size, epsilon);
        for (uint i = THREAD; i < head_size; i += 64) {
            head[i] = head[i] * factor * weight_at(i);
        }
    }
    barrier();
    for (uint pair = THREAD; pair < n_pairs; pair += 64) {
        const uint i = pair + pair / half_run * half_run;
        const float cosine = rotations[ROW(1, token) + pair];
        const float sine = rotations[ROW(1, token) + n_pairs + pair];
        const vec2 x = vec2(head[i], head[i + half_run]);
        head[i] = x.x * cosine - x.y * sine;
        head[i + half_run] = x.x * sine + x.y * cosine;
    }
    barrier();
}
