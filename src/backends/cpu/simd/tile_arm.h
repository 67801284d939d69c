/* Unpacking one slab of eight rows for tiled_arm.h. All of it is kept as cells want it. */
#ifndef JN_BACKENDS_CPU_SIMD_TILE_ARM_H
#define JN_BACKENDS_CPU_SIMD_TILE_ARM_H

#include "backends/cpu/simd/unpack_arm.h"

enum { TILE_ROWS = 8, ROW_CELLS = TILE_ROWS / CELL_ROWS };

/* The bits of ROUNDER. A sum below 2^22 that starts from them is also the float ROUNDER + sum, and
 * fma(d, that, -d * ROUNDER) is d * sum rounded once, because an F16 times ROUNDER is exact. The
 * conversion that this saves takes as long as two multiplications. */
enum { ROUNDER_BITS = 0x4B400000 };

typedef vint row_ints[ROW_CELLS];
typedef vfloat row_floats[ROW_CELLS];

typedef struct tile {
    row_ints codes[JN_SLAB / RUN]; /* from signed_codes() */
    union {
        struct {
            /* Each group's scale less the next one's. These multiply the sums of all the columns
             * so far, which saves starting a sum for each group. */
            row_ints falls[16];
            row_ints mins[16 / RUN]; /* as if they were codes */
            row_floats d, m, bias;   /* the bias is -m * ROUNDER */
        } wide;
        struct {
            row_floats d;
            row_floats addend; /* m if the type has it, or else -d * ROUNDER */
        } narrow[8];
    };
} tile;

_Static_assert(JN_PANEL_ROWS / TILE_ROWS * sizeof(tile) <= JN_TILE_BYTES, "the tiles must fit");

/* Whether a code times its scale fits a byte, so that the tile needs no scales. Q3_K's products run
 * from -124 to 128, so the tile negates both them and d. */
INLINE bool folds_scales(layout l)
{
    return l.type == JN_Q2_K || l.type == JN_Q3_K;
}

/* In these, `cell` is the first of the four rows' cells in the tile. */
INLINE void put_floats(row_floats out, size_t cell, vfloat four)
{
    UNROLLED (r, CELLS_IN_FOUR) {
        out[cell + r] = (vfloat)spread_rows((vint)four, r);
    }
}

INLINE void put_codes(row_ints *out, size_t cell, layout l, const four_rows *rows,
                      const block_heads *h)
{
    packed_bytes p = {.is_mixed = true};
    UNROLLED (turn, l.wide ? 16 : 2) {
        const size_t piece = piece_in_turn(l, turn);
        read_piece(&p, l, rows, piece);
        UNROLLED (i, 4) {
            const size_t r = i % CELLS_IN_FOUR;
            vbyte codes = (vbyte)signed_codes(&p, l, piece, i);
            if (folds_scales(l)) {
                const vbyte scales = (vbyte)h->scales[piece / 4];
                const vuint bytes = (4 * rows_of_codes(r) + (uint32_t)(piece % 4)) * 0x01010101;
                codes *= (vbyte)look_up((vint)(l.type == JN_Q3_K ? -scales : scales), (vint)bytes);
            }
            out[piece * 16 / RUN + i / CELLS_IN_FOUR][cell + r] = (vint)codes;
        }
    }
}

INLINE void put_scales(tile *out, size_t cell, layout l, const block_heads *h)
{
    const size_t n_groups = JN_SLAB / l.group;
    UNROLLED (r, CELLS_IN_FOUR) {
        vint next = {0};
        UNROLLED (i, folds_scales(l) ? 0 : n_groups) {
            const vint scales = scales_for(l, h, n_groups - 1 - i, rows_of_cell(r));
            out->wide.falls[n_groups - 1 - i][cell + r] = scales - next;
            next = scales;
        }
        UNROLLED (run, l.has_min ? n_groups / RUN : 0) {
            out->wide.mins[run][cell + r] = mix_words(h->mins, run, r);
        }
    }
}

INLINE void unpack_wide(tile *out, size_t cell, layout l, four_rows rows)
{
    block_heads h;
    read_heads(&h, l, &rows);
    put_floats(out->wide.d, cell, l.type == JN_Q3_K ? -h.d : h.d);
    if (l.has_min) {
        put_floats(out->wide.m, cell, h.m);
        put_floats(out->wide.bias, cell, h.m * -ROUNDER);
    }
    put_scales(out, cell, l, &h);
    put_codes(out->codes, cell, l, &rows, &h);
}

INLINE void unpack_narrow(tile *out, size_t cell, layout l, four_rows rows, size_t n_blocks)
{
    NO_UNROLL
    for (size_t g = 0; g < n_blocks; g++, move_on(&rows, l.block_bytes)) {
        block_heads h;
        read_heads(&h, l, &rows);
        const vfloat d = signed_factor(l, h.d);
        put_codes(out->codes + g * 32 / RUN, cell, l, &rows, &h);
        put_floats(out->narrow[g].d, cell, d);
        put_floats(out->narrow[g].addend, cell, l.has_min ? h.m : d * -ROUNDER);
    }
}

/* Fills whole tiles from the blocks at `offset` in each row. */
INLINE void unpack_tiles(tile *tiles, layout l, jn_product p, size_t offset, size_t n_blocks)
{
    NO_UNROLL
    for (size_t row = 0; row < jn_round_up(p.n_rows, TILE_ROWS); row += 4) {
        tile *out = &tiles[row / TILE_ROWS];
        const size_t cell = row % TILE_ROWS / CELL_ROWS;
        if (l.wide) {
            unpack_wide(out, cell, l, rows_from(&p, row, offset));
        } else {
            unpack_narrow(out, cell, l, rows_from(&p, row, offset), n_blocks);
        }
    }
}

#endif
