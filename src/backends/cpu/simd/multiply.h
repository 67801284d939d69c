/* The inner loops of tiled products: TILE_VECTORS tiles times JN_TOKEN_TILE tokens. */
#ifndef JN_BACKENDS_CPU_SIMD_MULTIPLY_H
#define JN_BACKENDS_CPU_SIMD_MULTIPLY_H

#include "backends/cpu/simd/tile.h"

typedef vint cells[TILE_VECTORS][JN_TOKEN_TILE];

#define INTERLEAVE NULL

/* One part, from the given quad of the 32 columns that start at `column`. */
INLINE void multiply_part(cells parts, layout l, const tile *w, const jn_codes *x, size_t column,
                          size_t first_quad)
{
    UNROLL
    for (size_t i = 0; i < steps_per_part(l); i++) {
        const size_t quad = first_quad + i;
        EACH_CELL (r, t) {
            vint part = step(i ? parts[r][t] : (vint){0}, w[r].codes[column / 4 + quad],
                             x[t].codes + column, quad, l);
            PIN(part);
            parts[r][t] = part;
        }
    }
}

INLINE void multiply_wide(float *out, layout l, const tile *w, const jn_codes *x)
{
    cells sums;
    EACH_CELL (r, t) {
        sums[r][t] = (vint){0};
    }
    NO_UNROLL
    for (size_t column = 0; column < JN_SLAB; column += 32) {
        UNROLL
        for (size_t quad = 0; quad < 8; quad += steps_per_part(l)) {
            cells parts;
            multiply_part(parts, l, w, x, column, quad);
            const size_t g = column / l.group + 4 * quad / l.group;
            EACH_CELL (r, t) {
                vint sum = add_scaled_part(sums[r][t], parts[r][t], w[r].wide.scales[g]);
                PIN(sum);
                sums[r][t] = sum;
            }
        }
    }
    EACH_CELL (r, t) {
        finish_wide(out + t * JN_PANEL_ROWS + r * WORDS, l, &w[r], &x[t], sums[r][t]);
    }
}

INLINE void multiply_narrow(float *out, layout l, const tile *w, const jn_codes *x, size_t n_blocks)
{
    NO_UNROLL
    for (size_t g = 0; g < n_blocks; g++) {
        cells sums;
        UNROLL
        for (size_t quad = 0; quad < 8; quad += steps_per_part(l)) {
            cells parts;
            multiply_part(parts, l, w, x, 32 * g, quad);
            EACH_CELL (r, t) {
                const vint start = splat_int(x[t].narrow.sums[g]) * -tile_offset(l);
                vint sum = add_part(quad ? sums[r][t] : start, parts[r][t]);
                PIN(sum);
                sums[r][t] = sum;
            }
        }
        EACH_CELL (r, t) {
            float *total = out + t * JN_PANEL_ROWS + r * WORDS;
            store(total, add_block(l, load(total), splat(x[t].narrow.scales[g]), w[r].narrow.d[g],
                                   sums[r][t], w[r].narrow.m[g], splat_int(x[t].narrow.sums[g])));
        }
    }
}

#endif
