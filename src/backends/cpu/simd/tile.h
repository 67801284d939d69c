/* Unpacking one slab of a panel into a tile that stays in the first-level cache. */
#ifndef JN_BACKENDS_CPU_SIMD_TILE_H
#define JN_BACKENDS_CPU_SIMD_TILE_H

#include "backends/cpu/simd/unpack.h"

/* 256 columns of WORDS rows. In every vector, word i belongs to row i; only i8mm's codes differ. */
typedef struct tile {
    vint codes[JN_SLAB / 4];
    union {
        struct {
            vint scales[16];
            vint pairs[8]; /* of minimums, or else of scales times minus the offset */
            vfloat d, m;
        } wide;
        struct {
            vfloat d[8], m[8];
        } narrow;
    };
} tile;

_Static_assert(JN_PANEL_ROWS / WORDS * sizeof(tile) <= JN_TILE_BYTES, "a panel's tiles must fit");

/* Unpacks two pieces, `apart` from each other, so that bytes which hold both are loaded once. */
INLINE void unpack_pieces(vint *out, layout l, const uint8_t *block, size_t row_bytes, size_t piece,
                          size_t apart)
{
    vint v[2][4];
    UNROLL
    for (size_t i = 0; i < 2; i++) {
        UNROLL
        for (size_t j = 0; j < 4; j++) {
            v[i][j] = tile_codes(codes_of(l, lanes_of(block, row_bytes, j), piece + i * apart), l);
        }
    }
    UNROLL
    for (size_t i = 0; i < 2; i++) {
        vint *four = out + 4 * (piece + i * apart);
#ifdef HAS_I8MM
        UNROLL
        for (size_t j = 0; j < 4; j++) { /* eight columns of two rows */
            four[j] = zip64(v[i][j % 2 * 2], v[i][j % 2 * 2 + 1], j / 2);
        }
#else
        transpose(four, v[i]);
#endif
    }
}

INLINE void unpack_factors(layout l, const uint8_t *block, size_t row_bytes, vfloat *d, vfloat *m)
{
    vint heads[4];
    UNROLL
    for (size_t j = 0; j < 4; j++) {
        heads[j] = bytes_at(lanes_of(block, row_bytes, j), l.head);
    }
    factors_of(l, heads, d, m);
}

INLINE void unpack_wide(tile *out, layout l, const uint8_t *block, size_t row_bytes)
{
    const size_t apart = l.type == JN_Q6_K ? 4 : (l.type == JN_IQ4_XS ? 1 : 2);
    UNROLL
    for (size_t i = 0; i < 8; i++) {
        unpack_pieces(out->codes, l, block, row_bytes, i / apart * 2 * apart + i % apart, apart);
    }
    UNROLL
    for (size_t half = 0; half < 32 / l.group; half++) {
        vint by_row[2][4];
        UNROLL
        for (size_t j = 0; j < 4; j++) {
            const lanes b = lanes_of(block, row_bytes, j);
            by_row[0][j] = scales_of(l, b, half);
            by_row[1][j] = l.has_min ? mins_of(l, b, half) : (vint){0};
        }
        vint scales[4];
        vint mins[4];
        transpose(scales, by_row[0]);
        transpose(mins, by_row[1]);
        UNROLL
        for (size_t i = 0; i < 4; i++) {
            const size_t pair = 4 * half + i;
            const vint offsets = (vint)((vshort)scales[i] * (int16_t)-tile_offset(l));
            out->wide.scales[2 * pair] = tile_scales(scales[i], false);
            out->wide.scales[2 * pair + 1] = tile_scales(scales[i], true);
            out->wide.pairs[pair] = tile_pairs(l.has_min ? mins[i] : offsets);
        }
    }
    unpack_factors(l, block, row_bytes, &out->wide.d, &out->wide.m);
}

INLINE void unpack_tile(tile *out, layout l, const uint8_t *rows, size_t row_bytes, size_t n_rows,
                        size_t n_blocks)
{
    uint8_t padded[WORDS][8 * 34]; /* the largest slab is Q8_0's */
    if (n_rows < WORDS) {
        memset(padded, 0, sizeof padded);
        for (size_t row = 0; row < n_rows; row++) {
            memcpy(padded[row], rows + row * row_bytes, n_blocks * l.block_bytes);
        }
        rows = (const uint8_t *)padded;
        row_bytes = sizeof padded[0];
    }
    if (l.wide) {
        unpack_wide(out, l, rows, row_bytes);
        return;
    }
    for (size_t g = 0; g < n_blocks; g++) {
        const uint8_t *block = rows + g * l.block_bytes;
        unpack_pieces(out->codes + 8 * g, l, block, row_bytes, 0, 1);
        unpack_factors(l, block, row_bytes, &out->narrow.d[g], &out->narrow.m[g]);
    }
}

/* Ends a wide block for one token: adds the minimums or the offset, and takes the float step. */
INLINE void finish_wide(float *out, layout l, const tile *w, const jn_codes *x, vint sum)
{
    vint extra = l.has_min ? (vint){0} : sum;
    const size_t n_pairs = l.has_min || tile_offset(l) ? 128 / l.group : 0;
    UNROLL
    for (size_t pair = 0; pair < n_pairs; pair++) {
        extra = add_pair(extra, w->wide.pairs[pair], group_sums(l, x, 0), pair);
    }
    store(out, add_block(l, load(out), splat(x->wide.scale), w->wide.d, l.has_min ? sum : extra,
                         w->wide.m, extra));
}

/* Loops over the vectors of rows `r` and the tokens `t` that are held in registers. */
#define EACH_CELL(r, t)                                                                            \
    UNROLL                                                                                         \
    for (size_t t = 0; (t) < JN_TOKEN_TILE; (t)++)                                                 \
        UNROLL                                                                                     \
    for (size_t r = 0; (r) < TILE_VECTORS; (r)++)

#endif
