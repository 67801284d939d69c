/* unpack_arm.h's cells with `sdot`, which multiplies four columns of one token by those of four
 * rows. cells_i8mm.h describes each function. */
#ifndef JN_BACKENDS_CPU_SIMD_CELLS_DOTPROD_H
#define JN_BACKENDS_CPU_SIMD_CELLS_DOTPROD_H

#include "backends/cpu/simd/unpack.h"

enum { CELL_ROWS = 4, CELL_TOKENS = 1, STEP_TOKENS = 4 };

INLINE void mix_tokens(const vint v[CELL_TOKENS])
{
    (void)v;
}

#define INTERLEAVE NULL

INLINE void mix_rows(vint out[4], const vint rows[4])
{
    transpose(out, rows);
}

INLINE vuint rows_of_cell(size_t r)
{
    (void)r;
    return (vuint){0, 1, 2, 3};
}

INLINE vuint rows_of_codes(size_t r)
{
    return rows_of_cell(r);
}

INLINE vint mix_words(const vint *words, size_t run, size_t r)
{
    (void)r;
    return words[run];
}

INLINE vint spread_rows(vint four, size_t r)
{
    (void)r;
    return four;
}

INLINE vfloat spread_tokens(const float values[CELL_TOKENS])
{
    return splat(values[0]);
}

#define SDOT(cell, rows, tokens, lane)                                                             \
    __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[" #lane "]" : "+w"(cell) : "w"(rows), "w"(tokens))

INLINE vint multiply_run(vint cell, vint rows, vint tokens, size_t run)
{
    if (run == 0) { /* NOLINT(bugprone-branch-clone): the lanes in the assembly differ */
        SDOT(cell, rows, tokens, 0);
    } else if (run == 1) {
        SDOT(cell, rows, tokens, 1);
    } else if (run == 2) {
        SDOT(cell, rows, tokens, 2);
    } else {
        SDOT(cell, rows, tokens, 3);
    }
    return cell;
}

#endif
