/* The inner loops of tiled products: TILE_VECTORS tiles times JN_TOKEN_TILE tokens. */
#ifndef JN_BACKENDS_CPU_SIMD_MULTIPLY_H
#define JN_BACKENDS_CPU_SIMD_MULTIPLY_H

#include "backends/cpu/simd/tile.h"

enum { BAND_ROWS = TILE_VECTORS * WORDS };

/* Where the next band's weights are being asked for, and how far that moves for 32 columns. */
typedef struct stream {
    uintptr_t at;
    size_t step;
} stream;

/* The bytes of 32 columns of a band. */
INLINE size_t band_share(layout l)
{
    return BAND_ROWS * l.block_bytes / (l.wide ? 8 : 1);
}

/* One part of `n` tokens from `first`, from the given quad of the 32 columns that start at
 * `column`. */
INLINE void multiply_part(cells parts, layout l, const tile *w, const jn_codes *x, size_t first,
                          size_t n, size_t column, size_t first_quad, uintptr_t *ahead)
{
    UNROLL
    for (size_t i = 0; i < steps_per_part(l); i++) {
        const size_t quad = first_quad + i;
        if (ahead && first == 0) {
            stream_part(ahead, band_share(l), quad, 8);
        }
        SOME_CELLS (r, t, first, n) {
            vint part = step(i ? parts[r][t] : (vint){0}, w[r].codes[column / 4 + quad],
                             x[t].codes + column, quad, l);
            PIN(part);
            parts[r][t] = part;
        }
    }
}

/* Adds a part to every cell. AVX2's 16 registers cannot hold all the sums and all the parts, so
 * where parts are short it takes a token at a time. */
INLINE void add_parts(cells sums, layout l, const tile *w, const jn_codes *x, size_t column,
                      size_t quad, uintptr_t *ahead)
{
    const size_t n = VECTOR_BYTES == 32 && steps_per_part(l) <= 2 ? 1 : JN_TOKEN_TILE;
    const size_t g = column / l.group + 4 * quad / l.group;
    UNROLL
    for (size_t first = 0; first < JN_TOKEN_TILE; first += n) {
        cells parts;
        multiply_part(parts, l, w, x, first, n, column, quad, ahead);
        SOME_CELLS (r, t, first, n) {
            vint sum;
            if (l.wide) {
                sum = add_scaled_part(sums[r][t], parts[r][t], w[r].wide.scales[g]);
            } else {
                sum = add_part(quad ? sums[r][t] : splat_int(x[t].narrow.sums[g]) * -tile_offset(l),
                               parts[r][t]);
            }
            PIN(sum);
            sums[r][t] = sum;
        }
    }
}

/* Starts 32 columns. Without a stream, it is the codes that are asked for. */
INLINE uintptr_t move_on(stream *next, const jn_codes *x, size_t eighth)
{
    if (!next) {
        ask_for_next(x, eighth, 8);
        return 0;
    }
    next->at += next->step;
    return next->at - next->step;
}

INLINE void multiply_wide(float *out, layout l, const tile *w, const jn_codes *x, stream *next)
{
    cells sums;
    EACH_CELL (r, t) {
        sums[r][t] = (vint){0};
    }
    NO_UNROLL
    for (size_t column = 0; column < JN_SLAB; column += 32) {
        uintptr_t ahead = move_on(next, x, column / 32);
        UNROLL
        for (size_t quad = 0; quad < 8; quad += steps_per_part(l)) {
            add_parts(sums, l, w, x, column, quad, next ? &ahead : NULL);
        }
    }
    UNROLL
    for (size_t r = 0; r < TILE_VECTORS; r++) {
        finish_wide(out + r * WORDS, JN_PANEL_ROWS, l, &w[r], 1, x, &sums[r], JN_TOKEN_TILE);
    }
}

INLINE void multiply_narrow(float *out, layout l, const tile *w, const jn_codes *x, size_t n_blocks,
                            stream *next)
{
    NO_UNROLL
    for (size_t g = 0; g < n_blocks; g++) {
        cells sums;
        uintptr_t ahead = move_on(next, x, g);
        UNROLL
        for (size_t quad = 0; quad < 8; quad += steps_per_part(l)) {
            add_parts(sums, l, w, x, 32 * g, quad, next ? &ahead : NULL);
        }
        finish_narrow(out, l, w, x, g, sums);
    }
}

INLINE void multiply_band(float *out, layout l, const tile *w, const jn_codes *x, size_t n_blocks,
                          stream *next)
{
    if (l.wide) {
        multiply_wide(out, l, w, x, next);
    } else {
        multiply_narrow(out, l, w, x, n_blocks, next);
    }
}

INLINE void multiply_tiles(float *out, layout l, const tile *w, const jn_codes *x, size_t n_blocks)
{
    multiply_band(out, l, w, x, n_blocks, NULL);
}

#endif
