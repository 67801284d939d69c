/* Quantised products for up to a token tile with VNNI, in place of direct.h. The sums stay in
 * registers, and each vector of codes is used for every token and dropped. */
#ifndef JN_BACKENDS_CPU_SIMD_FEW_H
#define JN_BACKENDS_CPU_SIMD_FEW_H

#include "backends/cpu/simd/held.h"

enum { MOST_DIRECT_TOKENS = MOST_HELD_TOKENS };

/* Adds the products of a group, from the given quad of a block whose inputs start at `column`. */
INLINE void add_group(vint *sums, layout l, const row_set *set, lanes b, const jn_codes *x,
                      size_t n, size_t column, size_t first_quad, size_t first_turn)
{
    UNROLL
    for (size_t i = 0; i < l.group / 4; i++) {
        const size_t quad = first_quad + i;
        const vint codes = quad_of(l, b, quad);
        EACH_TOKEN (t, n) {
            sums[t] = add_byte_quads_at(sums[t], codes, x[t].codes + column + 4 * quad);
        }
        sums[0] = ask_ahead(set, l, first_turn + i, sums[0]);
    }
}

INLINE void few_wide(vfloat *totals, layout l, const row_set *set, const jn_codes *x, size_t n)
{
    const lanes b = words_of(set->block, set->row_bytes, 0);
    vint sums[JN_TOKEN_TILE] = {{0}};
    UNROLL
    for (size_t i = 0; i < 8; i++) {
        const size_t first = 8 * run_at(l, i);
        UNROLL
        for (size_t quad = first; quad < first + 8; quad += l.group / 4) {
            vint parts[JN_TOKEN_TILE] = {{0}};
            add_group(parts, l, set, b, x, n, 0, quad, 8 * i + quad % 8);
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
    finish_wide((float *)totals, WORDS, l, &w, 1, x, &sums, n);
}

/* `b` has block g of the slab in view. */
INLINE void few_narrow(vfloat *totals, layout l, const row_set *set, lanes b, const jn_codes *x,
                       size_t n, size_t g, size_t first_turn)
{
    vfloat d;
    vfloat m;
    factors_in(l, bytes_at(b, 0), &d, &m);
    vint sums[JN_TOKEN_TILE];
    EACH_TOKEN (t, n) {
        sums[t] = narrow_start(l, x + t, g);
    }
    add_group(sums, l, set, b, x, n, 32 * g, 0, first_turn);
    EACH_TOKEN (t, n) {
        totals[t] = narrow_finish(l, totals[t], sums[t], d, m, x + t, g);
    }
}

INLINE void few_slab(vfloat *totals, layout l, const row_set *set, const jn_codes *x, size_t n)
{
    if (l.wide) {
        few_wide(totals, l, set, x, n);
        return;
    }
    UNROLL
    for (size_t g = 0; g < 8; g++) {
        few_narrow(totals, l, set, slab_words_of(l, set->block, set->row_bytes, g), x, n, g, 8 * g);
    }
}

INLINE void few_rows(const jn_product *p, layout l, size_t row, size_t n)
{
    row_set set = row_set_at(p, row);
    vfloat totals[JN_TOKEN_TILE] = {{0}};
    const jn_codes *x = p->codes;
    for (size_t slab = 0; slab < p->n_columns / JN_SLAB; slab++, x += p->input_stride) {
        few_slab(totals, l, &set, x, n);
        move_along(&set, slab_bytes_of(l));
    }
    const size_t n_odd = count_odd_blocks(p, l);
    NO_UNROLL
    for (size_t g = 0; g < n_odd; g++) {
        few_narrow(totals, l, &set, words_of(set.block, set.row_bytes, 0), x, n, g, 0);
        move_along(&set, l.block_bytes);
    }
    EACH_TOKEN (t, n) {
        store_total(p->out + t * JN_PANEL_ROWS + row, &set, totals[t]);
    }
}

INLINE void direct_product(const jn_product *p, layout l)
{
    for (size_t row = 0; row < p->n_rows; row += p->n_rows - row >= WORDS ? WORDS : 1) {
        if (p->n_tokens == 1) {
            few_rows(p, l, row, 1);
        } else if (p->n_tokens > HELD_STEP && p->n_tokens <= JN_TOKEN_TILE) {
            few_rows(p, l, row, JN_TOKEN_TILE);
        } else {
            for (size_t t = 0; t < p->n_tokens; t += MOST_HELD_TOKENS) {
                held_rows(p, l, row, t, jn_min(MOST_HELD_TOKENS, p->n_tokens - t));
            }
        }
    }
}

#endif
