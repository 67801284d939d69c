/* unpack_arm.h's cells with `smmla`, which multiplies eight columns of two tokens by those of two
 * rows. A cell's words are [token][row]. */
#ifndef JN_BACKENDS_CPU_SIMD_CELLS_I8MM_H
#define JN_BACKENDS_CPU_SIMD_CELLS_I8MM_H

/* Six tokens take 7 loads for 12 multiplications, and four take 6 for 8, which is as many as a
 * Cortex-X can load. Eight would need every register for sums. */
enum { CELL_ROWS = 2, CELL_TOKENS = 2, STEP_TOKENS = 6 };

/* 16 columns of two tokens become the first eight of both, and the last eight of both. */
INLINE void mix_tokens(vint v[CELL_TOKENS])
{
    const vint first = zip64(v[0], v[1], false);
    v[1] = zip64(v[0], v[1], true);
    v[0] = first;
}

#define INTERLEAVE interleave

static void interleave(jn_codes pair[2])
{
    for (size_t column = 0; column < JN_SLAB; column += 16) {
        vint v[2] = {load_bytes(pair[0].codes + column), load_bytes(pair[1].codes + column)};
        mix_tokens(v);
        memcpy(pair[0].codes + column, &v[0], sizeof *v);
        memcpy(pair[1].codes + column, &v[1], sizeof *v);
    }
}

/* 16 columns of four rows, as [run of columns][cell]. */
INLINE void mix_rows(vint out[4], const vint rows[4])
{
    UNROLL
    for (size_t i = 0; i < 4; i++) {
        out[i] = zip64(rows[i % 2 * 2], rows[i % 2 * 2 + 1], i / 2);
    }
}

/* The row, of four, that each word of their cell r belongs to. */
INLINE vuint rows_of_cell(size_t r)
{
    return (vuint){0, 1, 0, 1} + (uint32_t)(2 * r);
}

/* Likewise for the words of a vector of mixed codes. */
INLINE vuint rows_of_codes(size_t r)
{
    return (vuint){0, 0, 1, 1} + (uint32_t)(2 * r);
}

/* Mixes bytes that come four to a word, with a word for each of four rows. */
INLINE vint mix_words(const vint *words, size_t run, size_t r)
{
    return zip32(words[2 * run], words[2 * run + 1], r);
}

/* From a word for each of four rows, the words for their cell r. */
INLINE vint spread_rows(vint four, size_t r)
{
    return zip64(four, four, r);
}

INLINE vfloat spread_tokens(const float values[CELL_TOKENS])
{
    return (vfloat){values[0], values[0], values[1], values[1]};
}

/* With the intrinsic, GCC copies cells from register to register and spills them. */
INLINE vint multiply_run(vint cell, vint rows, vint tokens, size_t run)
{
    (void)run;
    __asm__ volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(cell) : "w"(tokens), "w"(rows));
    return cell;
}

#endif
