/* Quantised products for many tokens. Each slab of the panel is unpacked once, and every token is
 * run against it. The multipliers set their pace. */
#ifndef JN_BACKENDS_CPU_SIMD_TILED_H
#define JN_BACKENDS_CPU_SIMD_TILED_H

#ifdef HAS_VNNI
#include "backends/cpu/simd/multiply_vnni.h"
#else
#include "backends/cpu/simd/multiply.h"
#endif

#if defined(__x86_64__) && !defined(HAS_VNNI) /* which has held.h instead */
#define MOST_BANDED_TOKENS 16 /* past which the multipliers hide the memory either way */

/* With few tokens, memory sets the pace too, and a panel's slabs are too scattered for it. So this
 * takes a band of rows from end to end, while the next comes in the order of its addresses. */
INLINE void banded_product(const jn_product *p, layout l)
{
    tile *tiles = p->tile;
    const size_t n_tokens = jn_round_up(p->n_tokens, JN_TOKEN_TILE);
    const size_t slab_bytes = slab_bytes_of(l);
    const size_t step = jn_divide_up(band_share(l), n_tokens / JN_TOKEN_TILE);
    memset(p->out, 0, n_tokens * JN_PANEL_ROWS * sizeof *p->out);
    for (size_t row = 0; row < JN_PANEL_ROWS; row += BAND_ROWS) {
        stream next = {address_of_row(p, row + BAND_ROWS), step};
        for (size_t slab = 0; slab * JN_SLAB < p->n_columns; slab++) {
            const size_t n_blocks = l.wide ? 1 : jn_min(8, p->n_columns / 32 - 8 * slab);
            const uint8_t *rows = p->weights + row * p->row_bytes + slab * slab_bytes;
            NO_UNROLL
            for (size_t i = 0; i < TILE_VECTORS; i++) {
                unpack_tile(&tiles[i], l, rows + i * WORDS * p->row_bytes, p->row_bytes, WORDS,
                            n_blocks);
            }
            const jn_codes *x = p->codes + slab * p->input_stride;
            for (size_t t = 0; t < n_tokens; t += JN_TOKEN_TILE) {
                multiply_band(p->out + t * JN_PANEL_ROWS + row, l, tiles, x + t, n_blocks, &next);
            }
        }
    }
}
#endif

INLINE void tiled_product(const jn_product *p, layout l)
{
#ifdef MOST_BANDED_TOKENS
    if (p->n_tokens <= MOST_BANDED_TOKENS && p->n_rows == JN_PANEL_ROWS) {
        banded_product(p, l);
        return;
    }
#endif
    tile *tiles = p->tile;
    const size_t n_filled = jn_divide_up(p->n_rows, WORDS);
    const size_t n_tiles = jn_round_up(n_filled, TILE_VECTORS);
    const size_t n_tokens = jn_round_up(p->n_tokens, JN_TOKEN_TILE);
    const size_t slab_bytes = slab_bytes_of(l);
    const size_t n_slabs = jn_divide_up(p->n_columns, JN_SLAB);
    /* The next slab's rows are asked for a few at a time, between the multiplications. */
    const size_t rows_per_call =
        jn_divide_up(JN_PANEL_ROWS, n_tokens / JN_TOKEN_TILE * n_tiles / TILE_VECTORS);
    memset(tiles + n_filled, 0, (n_tiles - n_filled) * sizeof *tiles);
    memset(p->out, 0, n_tokens * JN_PANEL_ROWS * sizeof *p->out);

    for (size_t slab = 0; slab < n_slabs; slab++) {
        const size_t n_blocks = l.wide ? 1 : jn_min(8, p->n_columns / 32 - 8 * slab);
        for (size_t i = 0; i < n_filled; i++) {
            unpack_tile(&tiles[i], l, p->weights + i * WORDS * p->row_bytes + slab * slab_bytes,
                        p->row_bytes, p->n_rows - i * WORDS, n_blocks);
        }
        const size_t next =
            slab + 1 < n_slabs ? (slab + 1) * slab_bytes : JN_PANEL_ROWS * p->row_bytes;
        const jn_codes *x = p->codes + slab * p->input_stride;
        size_t n_asked = 0;
        for (size_t t = 0; t < n_tokens; t += JN_TOKEN_TILE) {
            for (size_t i = 0; i < n_tiles; i += TILE_VECTORS) {
                for (const size_t end = jn_min(n_asked + rows_per_call, JN_PANEL_ROWS);
                     n_asked < end; n_asked++) {
                    prefetch(p->weights, next + n_asked * p->row_bytes, slab_bytes + 63);
                }
                multiply_tiles(p->out + t * JN_PANEL_ROWS + i * WORDS, l, tiles + i, x + t,
                               n_blocks);
            }
        }
    }
}

#endif
