/* Quantised products for a few tokens with VNNI, in place of direct.h. Each vector of a tile is
 * made in a register, used for every token and dropped, while the rows that follow are on their way
 * from memory. */
#ifndef JN_BACKENDS_CPU_SIMD_FEW_H
#define JN_BACKENDS_CPU_SIMD_FEW_H

#include "backends/cpu/simd/tile.h"

enum { MOST_DIRECT_TOKENS = 8 }; /* past which a tile in the cache repays its making */

/* WORDS rows at one block. */
typedef struct row_set {
    const uint8_t *block;
    size_t row_bytes;
    uintptr_t ahead; /* the next byte to ask for */
} row_set;

/* The share of 32 columns. */
INLINE void ask_ahead(row_set *set, layout l)
{
    KEEP_PLACE(set->ahead);
    stream_in(&set->ahead, WORDS * l.block_bytes / (l.wide ? 8 : 1));
}

/* Adds the products of a group, from the given quad of a block whose inputs start at `column`. */
INLINE void add_group(vint *sums, layout l, const row_set *set, const jn_codes *x, size_t n,
                      size_t column, size_t first_quad)
{
    UNROLL
    for (size_t i = 0; i < l.group / 4; i++) {
        const size_t quad = first_quad + i;
        const lanes b = words_of(set->block, set->row_bytes, quad % 4);
        const vint codes = tile_codes(codes_of(l, b, quad / 4), l);
        EACH_TOKEN (t, n) {
            sums[t] = add_byte_quads_at(sums[t], codes, x[t].codes + column + 4 * quad);
        }
    }
}

INLINE void few_wide(float *totals, layout l, row_set *set, const jn_codes *x, size_t n)
{
    vint sums[JN_TOKEN_TILE] = {{0}};
    UNROLL
    for (size_t i = 0; i < 8; i++) {
        /* Runs that share bytes come together. */
        const size_t run = l.type == JN_Q6_K ? i / 4 * 4 + i % 2 * 2 + i / 2 % 2 : i;
        ask_ahead(set, l);
        UNROLL
        for (size_t quad = 8 * run; quad < 8 * run + 8; quad += l.group / 4) {
            vint parts[JN_TOKEN_TILE] = {{0}};
            add_group(parts, l, set, x, n, 0, quad);
            const vint scales = scale_of_group(l, set->block, set->row_bytes, 4 * quad / l.group);
            EACH_TOKEN (t, n) {
                vint sum = add_scaled_part(sums[t], parts[t], scales);
                PIN(sum);
                sums[t] = sum;
            }
        }
    }
    tile w;
    unpack_finish(&w, l, set->block, set->row_bytes);
    finish_wide(totals, WORDS, l, &w, x, sums, n);
}

/* Block g of a slab. */
INLINE void few_narrow(float *totals, layout l, row_set *set, const jn_codes *x, size_t n, size_t g)
{
    ask_ahead(set, l);
    vint sums[JN_TOKEN_TILE];
    EACH_TOKEN (t, n) {
        sums[t] = splat_int(x[t].narrow.sums[g]) * -tile_offset(l);
    }
    add_group(sums, l, set, x, n, 32 * g, 0);
    vfloat d;
    vfloat m;
    unpack_factors(l, set->block, set->row_bytes, &d, &m);
    EACH_TOKEN (t, n) {
        store(totals + t * WORDS,
              add_block(l, load(totals + t * WORDS), splat(x[t].narrow.scales[g]), d, sums[t], m,
                        splat_int(x[t].narrow.sums[g])));
    }
}

/* With `row_bytes` 0, one row is repeated in every word. */
INLINE void few_rows(const jn_product *p, layout l, size_t row, size_t row_bytes, size_t token,
                     size_t n)
{
    const size_t n_blocks = p->n_columns / (l.wide ? JN_SLAB : 32);
    const size_t slab_blocks = l.wide ? 1 : 8;
    row_set set = {p->weights + row * p->row_bytes, row_bytes, address_of_row(p, row + WORDS)};
    float totals[JN_TOKEN_TILE * WORDS] = {0};
    const jn_codes *x = p->codes + token;
    for (size_t first = 0; first < n_blocks; first += slab_blocks, x += p->input_stride) {
        NO_UNROLL
        for (size_t g = 0; g < jn_min(slab_blocks, n_blocks - first);
             g++, set.block += l.block_bytes) {
            /* Or the compiler keeps an address for each row, and spills them. */
            __asm__("" : "+r"(set.block), "+r"(set.row_bytes));
            if (l.wide) {
                few_wide(totals, l, &set, x, n);
            } else {
                few_narrow(totals, l, &set, x, n, g);
            }
        }
    }
    EACH_TOKEN (t, n) {
        float *out = p->out + (token + t) * JN_PANEL_ROWS + row;
        if (row_bytes) {
            store(out, load(totals + t * WORDS));
        } else {
            *out = totals[t * WORDS];
        }
    }
}

INLINE void direct_product(const jn_product *p, layout l)
{
    for (size_t row = 0; row < p->n_rows;) {
        const bool whole = p->n_rows - row >= WORDS;
        const size_t row_bytes = whole ? p->row_bytes : 0;
        if (p->n_tokens == 1) {
            few_rows(p, l, row, row_bytes, 0, 1);
        }
        for (size_t t = 0; p->n_tokens > 1 && t < p->n_tokens; t += JN_TOKEN_TILE) {
            few_rows(p, l, row, row_bytes, t, JN_TOKEN_TILE);
        }
        row += whole ? WORDS : 1;
    }
}

#endif
