/* The inner loops of tiled products with `smmla`, in place of multiply.h.
 *
 * It multiplies eight columns of two tokens by those of two rows, and gives [token][row]. So cell
 * (r, t) holds tokens t / 2 * 2 and the next, by rows t % 2 * 2 and the next of tile r. */
#ifndef JN_BACKENDS_CPU_SIMD_MULTIPLY_I8MM_H
#define JN_BACKENDS_CPU_SIMD_MULTIPLY_I8MM_H

#include "backends/cpu/simd/tile.h"

typedef vint cells[TILE_VECTORS][JN_TOKEN_TILE];

#define INTERLEAVE interleave

/* Leaves columns 0 to 7 of every 16 in pair[0], of both tokens, and columns 8 to 15 in pair[1]. */
static void interleave(jn_codes pair[2])
{
    for (size_t column = 0; column < JN_SLAB; column += 16) {
        const vint first = load_bytes(pair[0].codes + column);
        const vint second = load_bytes(pair[1].codes + column);
        vst1q_s8(pair[0].codes + column, (int8x16_t)zip64(first, second, false));
        vst1q_s8(pair[1].codes + column, (int8x16_t)zip64(first, second, true));
    }
}

INLINE void multiply_group(cells parts, layout l, const tile *w, const jn_codes *x, size_t column)
{
    UNROLL
    for (size_t eight = 0; eight < l.group / 8; eight++) {
        EACH_CELL (r, t) {
            const int8x16_t tokens =
                vld1q_s8(x[t / 2 * 2 + eight % 2].codes + column + eight / 2 * 16);
            const int8x16_t rows = (int8x16_t)w[r].codes[column / 4 + 2 * eight + t % 2];
            parts[r][t] = vmmlaq_s32(eight ? parts[r][t] : (vint){0}, tokens, rows);
        }
    }
}

/* Token t's four rows. */
INLINE vint rows_of(const vint four[JN_TOKEN_TILE], size_t t)
{
    return zip64(four[t / 2 * 2], four[t / 2 * 2 + 1], t % 2);
}

/* The two rows of cell t, twice. Loading them so needs no shuffle. */
INLINE vint twice(const void *rows, size_t t)
{
    int64_t two = 0;
    memcpy(&two, (const uint8_t *)rows + t % 2 * sizeof two, sizeof two);
    return (vint)vdupq_n_s64(two);
}

INLINE void multiply_wide(float *out, layout l, const tile *w, const jn_codes *x)
{
    cells sums;
    EACH_CELL (r, t) {
        sums[r][t] = (vint){0};
    }
    NO_UNROLL
    for (size_t g = 0; g < JN_SLAB / l.group; g++) {
        cells parts;
        multiply_group(parts, l, w, x, g * l.group);
        EACH_CELL (r, t) {
            sums[r][t] = vmlaq_s32(sums[r][t], parts[r][t], twice(&w[r].wide.scales[g], t));
        }
    }
    EACH_CELL (r, t) {
        finish_wide(out + t * JN_PANEL_ROWS + r * WORDS, l, &w[r], &x[t], rows_of(sums[r], t));
    }
}

INLINE void multiply_narrow(float *out, layout l, const tile *w, const jn_codes *x, size_t n_blocks)
{
    cells totals;
    cells by_token;
    EACH_CELL (r, t) {
        by_token[r][t] = (vint)load(out + t * JN_PANEL_ROWS + r * WORDS);
    }
    EACH_CELL (r, t) {
        totals[r][t] = rows_of(by_token[r], t); /* the shuffle is its own inverse */
    }
    NO_UNROLL
    for (size_t g = 0; g < n_blocks; g++) {
        cells parts;
        multiply_group(parts, l, w, x, 32 * g);
        EACH_CELL (r, t) {
            const jn_codes *two = x + t / 2 * 2;
            const vfloat scales = vcombine_f32(vdup_n_f32(two[0].narrow.scales[g]),
                                               vdup_n_f32(two[1].narrow.scales[g]));
            const vint input_sums =
                vcombine_s32(vdup_n_s32(two[0].narrow.sums[g]), vdup_n_s32(two[1].narrow.sums[g]));
            totals[r][t] = (vint)add_block(l, (vfloat)totals[r][t], scales,
                                           (vfloat)twice(&w[r].narrow.d[g], t), parts[r][t],
                                           (vfloat)twice(&w[r].narrow.m[g], t), input_sums);
        }
    }
    EACH_CELL (r, t) {
        store(out + t * JN_PANEL_ROWS + r * WORDS, (vfloat)rows_of(totals[r], t));
    }
}

#endif
