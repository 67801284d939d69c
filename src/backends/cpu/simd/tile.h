/* Unpacking one slab of a panel into a tile that stays in the first-level cache. */
#ifndef JN_BACKENDS_CPU_SIMD_TILE_H
#define JN_BACKENDS_CPU_SIMD_TILE_H

#include "backends/cpu/simd/unpack.h"

/* 256 columns of WORDS rows. In every vector, word i belongs to row i. */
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

/* Unpacks `n` neighbouring pieces, and the `n` that lie `apart` from them. All are made before any
 * is stored, so that the bytes which they share are loaded and transposed once. */
INLINE void unpack_pieces(vint *out, layout l, const uint8_t *block, size_t row_bytes, size_t piece,
                          size_t n, size_t apart)
{
    vint v[4][4];
    UNROLL
    for (size_t i = 0; i < 2 * n; i++) {
        UNROLL
        for (size_t j = 0; j < 4; j++) {
            const size_t own = piece + i / 2 + i % 2 * apart;
            v[i][j] = tile_codes(codes_of(l, words_of(block, row_bytes, j), own), l);
        }
    }
    UNROLL
    for (size_t i = 0; i < 2 * n; i++) {
        UNROLL
        for (size_t j = 0; j < 4; j++) {
            out[4 * (piece + i / 2 + i % 2 * apart) + j] = v[i][j];
        }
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

/* What finish_wide() needs of a block. */
INLINE void unpack_finish(tile *out, layout l, const uint8_t *block, size_t row_bytes)
{
    vint pairs[8];
    UNROLL
    for (size_t i = 0; i < 128 / l.group; i++) {
        const vint pair = pair_of(l, block, row_bytes, i, l.has_min);
        pairs[i] = tile_pairs(l.has_min ? pair : (vint)((vshort)pair * (int16_t)-tile_offset(l)));
    }
    unpack_factors(l, block, row_bytes, &out->wide.d, &out->wide.m);
    UNROLL
    for (size_t i = 0; i < 128 / l.group; i++) {
        out->wide.pairs[i] = pairs[i];
    }
}

INLINE vint scale_of_group(layout l, const uint8_t *block, size_t row_bytes, size_t g)
{
    return tile_scales(pair_of(l, block, row_bytes, g / 2, false), g % 2);
}

INLINE void unpack_wide(tile *out, layout l, const uint8_t *block, size_t row_bytes)
{
    const size_t apart = l.type == JN_Q6_K ? 4 : (l.type == JN_IQ4_XS ? 1 : 2);
    const size_t n = WORDS == 16 && apart > 1 ? 2 : 1; /* which takes many registers */
    UNROLL
    for (size_t i = 0; i < 8; i += n) {
        unpack_pieces(out->codes, l, block, row_bytes, i / apart * 2 * apart + i % apart, n, apart);
    }
    vint scales[16];
    UNROLL
    for (size_t g = 0; g < JN_SLAB / l.group; g++) {
        scales[g] = scale_of_group(l, block, row_bytes, g);
#ifdef HAS_VNNI
        scales[g] &= 0xFFFF; /* for short parts */
#endif
    }
    unpack_finish(out, l, block, row_bytes);
    UNROLL
    for (size_t g = 0; g < JN_SLAB / l.group; g++) {
        out->wide.scales[g] = scales[g];
    }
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
        unpack_pieces(out->codes + 8 * g, l, block, row_bytes, 0, 1, 1);
        unpack_factors(l, block, row_bytes, &out->narrow.d[g], &out->narrow.m[g]);
    }
}

typedef vint cells[TILE_VECTORS][JN_TOKEN_TILE];

#define EACH_TOKEN(t, n)                                                                           \
    UNROLL                                                                                         \
    for (size_t t = 0; (t) < (n); (t)++)

#define CELLS_OF(r, t, n_tiles, n)                                                                 \
    EACH_TOKEN (t, n)                                                                              \
        UNROLL                                                                                     \
    for (size_t r = 0; (r) < (n_tiles); (r)++)

/* Ends a wide block for `n` tokens, whose totals are `stride` apart: adds the minimums or the
 * offset, and takes the float step. Neighbouring tiles that end together share the loads from `x`.
 */
INLINE void finish_wide(float *totals, size_t stride, layout l, const tile *w, size_t n_tiles,
                        const jn_codes *x, vint (*sums)[JN_TOKEN_TILE], size_t n)
{
    cells extras;
    CELLS_OF (r, t, n_tiles, n) {
        extras[r][t] = l.has_min ? (vint){0} : sums[r][t];
    }
    const size_t n_pairs = l.has_min || tile_offset(l) ? 128 / l.group : 0;
    UNROLL
    for (size_t pair = 0; pair < n_pairs; pair++) {
        CELLS_OF (r, t, n_tiles, n) {
            extras[r][t] =
                add_pair(extras[r][t], w[r].wide.pairs[pair], group_sums(l, x + t, 0), pair);
        }
    }
    vfloat d[TILE_VECTORS];
    vfloat m[TILE_VECTORS];
    vfloat scales[JN_TOKEN_TILE];
    CELLS_OF (r, t, n_tiles, n) { /* before any store, or they are loaded again for each cell */
        d[r] = w[r].wide.d;
        m[r] = w[r].wide.m;
        scales[t] = splat(x[t].wide.scale);
    }
    CELLS_OF (r, t, n_tiles, n) {
        float *total = totals + t * stride + r * WORDS;
        store(total, add_block(l, load(total), scales[t], d[r],
                               l.has_min ? sums[r][t] : extras[r][t], m[r], extras[r][t]));
    }
}

#define INTERLEAVE NULL

/* Part `i` of `n` of the next tokens' codes. They are not read in the order that they lie, and
 * those of long rows outgrow the second-level cache. */
INLINE void ask_for_next(const jn_codes *x, size_t i, size_t n)
{
    const size_t size = JN_TOKEN_TILE * sizeof *x / n;
    UNROLL
    for (size_t at = 0; at < size; at += 64) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): they need not exist. */
        __builtin_prefetch((const void *)((uintptr_t)x + (n + i) * size + at));
    }
}

/* Loop over the vectors of rows `r` and the tokens `t` that are held in registers, or `n` of those.
 */
#define SOME_CELLS(r, t, first, n)                                                                 \
    UNROLL                                                                                         \
    for (size_t t = (first); (t) < (first) + (n); (t)++)                                           \
        UNROLL                                                                                     \
    for (size_t r = 0; (r) < TILE_VECTORS; (r)++)
#define EACH_CELL(r, t) SOME_CELLS (r, t, 0, JN_TOKEN_TILE)

INLINE void finish_narrow(float *out, layout l, const tile *w, const jn_codes *x, size_t g,
                          cells sums)
{
    vfloat d[TILE_VECTORS];
    vfloat m[TILE_VECTORS];
    vfloat scales[JN_TOKEN_TILE];
    EACH_CELL (r, t) { /* before any store, or they are loaded again for each cell */
        d[r] = w[r].narrow.d[g];
        m[r] = w[r].narrow.m[g];
        scales[t] = splat(x[t].narrow.scales[g]);
    }
    EACH_CELL (r, t) {
        float *total = out + t * JN_PANEL_ROWS + r * WORDS;
        store(total, add_block(l, load(total), scales[t], d[r], sums[r][t], m[r],
                               splat_int(x[t].narrow.sums[g])));
    }
}

#endif
