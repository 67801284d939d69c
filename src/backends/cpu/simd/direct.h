/* Quantised products for a few tokens, which read the weights as they lie. Memory sets their pace.
 */
#ifndef JN_BACKENDS_CPU_SIMD_DIRECT_H
#define JN_BACKENDS_CPU_SIMD_DIRECT_H

#include "backends/cpu/simd/unpack.h"

INLINE vint wide_sum(layout l, lanes b, const jn_codes *x, uintptr_t *ahead)
{
    vint sum = {0};
    UNROLL
    for (size_t half = 0; half < 32 / l.group; half++) {
        const vint scales = scales_of(l, b, half);
        UNROLL
        for (size_t i = 0; i < 8; i++) {
            const size_t g = 8 * half + i;
            stream_part(ahead, WORDS / 4 * l.block_bytes, g, JN_SLAB / l.group);
            if (l.group == 16) {
                sum = add_scaled16(sum, codes_of(l, b, g), x->codes + 16 * g, scales, i);
            } else {
                const vint codes[2] = {codes_of(l, b, 2 * g), codes_of(l, b, 2 * g + 1)};
                sum = add_scaled32(sum, codes, x->codes + 32 * g, scales, i, !l.largest_code);
            }
            PIN(sum);
        }
        if (l.offset) {
            sum = add_dot_shorts(sum, (vint)((vshort)scales * (int16_t)-l.offset),
                                 group_sums(l, x, half));
        }
    }
    return sum;
}

INLINE vint wide_min_sum(layout l, lanes b, const jn_codes *x)
{
    vint sum = {0};
    const size_t n_halves = l.has_min ? 32 / l.group : 0;
    UNROLL
    for (size_t half = 0; half < n_halves; half++) {
        sum = add_dot_shorts(sum, mins_of(l, b, half), group_sums(l, x, half));
    }
    return sum;
}

INLINE vfloat direct_wide(layout l, const jn_product *p, const uint8_t *rows, size_t row_bytes,
                          const jn_codes *x, uintptr_t ahead)
{
    vfloat total = {0};
    for (size_t slab = 0; slab < p->n_columns / JN_SLAB; slab++) {
        const jn_codes *input = x + slab * p->input_stride;
        vint sums[4];
        vint min_sums[4];
        vint heads[4];
        NO_UNROLL
        for (size_t j = 0; j < 4; j++) {
            const lanes b = lanes_of(rows + slab * l.block_bytes, row_bytes, j);
            const vint min_sum = wide_min_sum(l, b, input);
            const vint head = bytes_at(b, l.head);
            sums[j] = wide_sum(l, b, input, &ahead);
            min_sums[j] = min_sum;
            heads[j] = head;
        }
        vfloat d;
        vfloat m;
        factors_of(l, heads, &d, &m);
        total = add_block(l, total, splat(input->wide.scale), d, sum_lanes(sums), m,
                          sum_lanes(min_sums));
    }
    return total;
}

INLINE vfloat direct_narrow(layout l, const jn_product *p, const uint8_t *rows, size_t row_bytes,
                            const jn_codes *x, uintptr_t ahead)
{
    vfloat total = {0};
    for (size_t block = 0; block < p->n_columns / 32; block++) {
        const jn_codes *input = x + block / 8 * p->input_stride;
        const size_t g = block % 8;
        vint sums[4];
        vint heads[4];
        UNROLL
        for (size_t j = 0; j < 4; j++) {
            stream_part(&ahead, WORDS * l.block_bytes, j, 4);
            const lanes b = lanes_of(rows + block * l.block_bytes, row_bytes, j);
            const vint codes[2] = {codes_of(l, b, 0), codes_of(l, b, 1)};
            sums[j] = dot32(codes, input->codes + 32 * g, !l.largest_code);
            heads[j] = bytes_at(b, 0);
        }
        vfloat d;
        vfloat m;
        factors_of(l, heads, &d, &m);
        const vint input_sum = splat_int(input->narrow.sums[g]);
        total = add_block(l, total, splat(input->narrow.scales[g]), d,
                          sum_lanes(sums) - input_sum * l.offset, m, input_sum);
    }
    return total;
}

INLINE void direct_product(const jn_product *p, layout l)
{
    for (size_t row = 0; row < p->n_rows;) {
        /* Rows that do not fill a vector go one at a time, repeated in every lane. */
        const bool whole = p->n_rows - row >= WORDS;
        const size_t row_bytes = whole ? p->row_bytes : 0;
        const uint8_t *rows = p->weights + row * p->row_bytes;
        const uintptr_t ahead = address_of_row(p, row + WORDS);
        for (size_t t = 0; t < p->n_tokens; t++) {
            const vfloat total = l.wide ? direct_wide(l, p, rows, row_bytes, p->codes + t, ahead)
                                        : direct_narrow(l, p, rows, row_bytes, p->codes + t, ahead);
            float *out = p->out + t * JN_PANEL_ROWS + row;
            if (whole) {
                store(out, total);
            } else {
                *out = total[0];
            }
        }
        row += whole ? WORDS : 1;
    }
}

#endif
