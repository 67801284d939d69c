/* Products of values rounded to 16-bit integers, for tiers that multiply those at least twice as
 * fast as floats. Each slab of a row, and of a token's input, has a scale of its own.
 *
 * The tier's header supplies a short_tile, which holds one slab of JN_STRIP rows, and:
 *   shorten_slab()     one token's jn_shorts, from `n` values of a type;
 *   pack_rows()        a tile from a matrix, and pack_strip() one whose rows are a strip's columns;
 *   multiply_shorts()  a tile times JN_TOKEN_TILE tokens. */
#ifndef JN_BACKENDS_CPU_SIMD_ROUNDED_H
#define JN_BACKENDS_CPU_SIMD_ROUNDED_H

static const float NEGLIGIBLE = 0x1p-50F; /* a slab that is smaller is taken for zeros */

INLINE size_t bytes_of_values(jn_type type, size_t n)
{
    return type == JN_Q8_0 ? n / 32 * 34 : n * value_bytes(type);
}

/* Rows past the end repeat the last. */
INLINE const uint8_t *slab_at(const jn_product *p, jn_type type, size_t row, size_t column)
{
    return p->weights + jn_min(row, p->n_rows - 1) * p->row_bytes + bytes_of_values(type, column);
}

/* The slab if it has `n_wanted` values, and otherwise a copy that zeros fill up. */
INLINE const uint8_t *padded_slab(uint8_t *room, jn_type type, const uint8_t *slab, size_t n,
                                  size_t n_wanted)
{
    if (n >= n_wanted) {
        return slab;
    }
    memset(room, 0, bytes_of_values(type, n_wanted));
    return memcpy(room, slab, bytes_of_values(type, n));
}

INLINE vfloat line_of(const float *strip, size_t depth, size_t line)
{
    return line < depth ? load(strip + line * JN_STRIP) : (vfloat){0};
}

INLINE void store_scaled(float *out, bool adds, vint sum, vfloat scales)
{
    store(out, adds ? fma_(to_floats(sum), scales, load(out)) : to_floats(sum) * scales);
}

#ifdef HAS_I8MM
#include "backends/cpu/simd/shorts_i8mm.h"
#else
#include "backends/cpu/simd/shorts_x86.h"
#endif

_Static_assert(sizeof(short_tile) <= JN_TILE_BYTES, "the tile must fit");

static void shorten(jn_shorts *out, size_t stride, size_t token, const float *x, size_t n)
{
    for (size_t done = 0; done < n; done += JN_SLAB, out += stride) {
        shorten_slab(out, token, JN_F32, (const uint8_t *)(x + done), jn_min(n - done, JN_SLAB));
    }
}

INLINE void rounded_product(const jn_product *p, jn_type type)
{
    const size_t n_tokens = jn_round_up(p->n_tokens, JN_TOKEN_TILE);
    const size_t slab_bytes = bytes_of_values(type, JN_SLAB);
    const size_t rows_per_step = jn_divide_up(JN_STRIP, n_tokens / JN_TOKEN_TILE);
    for (size_t row = 0; row < p->n_rows; row += JN_STRIP) {
        for (size_t column = 0; column < p->n_columns; column += JN_SLAB) {
            const size_t depth = jn_min(p->n_columns - column, JN_SLAB);
            pack_rows(p->tile, p, type, row, column, depth);
            /* The next tile's rows are asked for a few at a time, between the multiplications. */
            const size_t next = row * p->row_bytes + (column + JN_SLAB < p->n_columns
                                                          ? bytes_of_values(type, column + JN_SLAB)
                                                          : JN_STRIP * p->row_bytes);
            const jn_shorts *x = p->shorts + column / JN_SLAB * p->input_stride;
            size_t n_asked = 0;
            for (size_t t = 0; t < n_tokens; t += JN_TOKEN_TILE) {
                for (const size_t end = jn_min(n_asked + rows_per_step, JN_STRIP); n_asked < end;
                     n_asked++) {
                    prefetch(p->weights, next + n_asked * p->row_bytes, slab_bytes + 63);
                }
                multiply_shorts(p->out + t * JN_PANEL_ROWS + row, JN_PANEL_ROWS, column > 0,
                                p->tile, x + t, depth);
            }
        }
    }
}

static void strip_product_rounded(const jn_strip_product *p)
{
    pack_strip(p->tile, p->strip, p->depth);
    /* Whatever strip lies next is asked for likewise. */
    const size_t strip_bytes = p->depth * JN_STRIP * sizeof(float);
    const size_t step_bytes = jn_round_up(strip_bytes * JN_TOKEN_TILE / p->n_rows, 64);
    for (size_t row = 0; row < p->n_rows; row += JN_TOKEN_TILE) {
        prefetch(p->strip, strip_bytes + row / JN_TOKEN_TILE * step_bytes, step_bytes);
        multiply_shorts(p->out + row * p->out_stride, p->out_stride, false, p->tile,
                        p->shorts + row, p->depth);
    }
}

#endif
