/* Quantised products for a short prompt or many drafts, with VNNI. Registers hold the codes of 64
 * columns while every token passes by, so nothing is unpacked twice and no tile is stored. */
#ifndef JN_BACKENDS_CPU_SIMD_HELD_H
#define JN_BACKENDS_CPU_SIMD_HELD_H

#include "backends/cpu/simd/row_set.h"

enum {
    MOST_HELD_TOKENS = 48, /* past which the tiled product wins, with half as many loads */
    HELD_STEP = 2,         /* tokens that pass at once */
    HELD_RUNS = 2,         /* of 32 columns */
    RUN_QUADS = 8,
};

typedef struct run {
    vint codes[RUN_QUADS];
    size_t index; /* in the slab */
} run;

/* By token, run, and group of the run. */
typedef vint held_parts[HELD_STEP][HELD_RUNS][2];

INLINE void hold(run *r, layout l, const row_set *set, lanes b, size_t first_quad,
                 size_t first_turn)
{
    UNROLL
    for (size_t i = 0; i < RUN_QUADS; i++) {
        r->codes[i] = ask_ahead(set, l, first_turn + i, quad_of(l, b, first_quad + i));
    }
}

INLINE void add_runs(held_parts parts, layout l, const run *runs, size_t n_runs, const jn_codes *x)
{
    UNROLL
    for (size_t i = 0; i < RUN_QUADS * n_runs; i++) {
        const run *r = &runs[i % n_runs];
        const size_t quad = i / n_runs;
        EACH_TOKEN (t, HELD_STEP) {
            vint *part = &parts[t][i % n_runs][4 * quad / l.group];
            *part = add_byte_quads_at(*part, r->codes[quad], x[t].codes + 32 * r->index + 4 * quad);
        }
    }
}

/* Read once for the four quarters of a wide block. */
typedef struct heads {
    vint scale_pairs[8];
    tile finish;
} heads;

INLINE void read_heads(heads *h, layout l, const row_set *set)
{
    UNROLL
    for (size_t i = 0; i < 128 / l.group; i++) {
        h->scale_pairs[i] = pair_of(l, set->block, set->row_bytes, i, false);
    }
    unpack_finish(&h->finish, l, set->block, set->row_bytes);
}

/* The first quarter starts the tokens' `sums`, and the last adds them to their totals. */
INLINE void held_wide(vfloat *totals, vint *sums, layout l, const row_set *set, const heads *h,
                      const jn_codes *x, size_t n, size_t quarter)
{
    const size_t n_groups = 32 / l.group;
    run runs[HELD_RUNS];
    vint scales[HELD_RUNS][2];
    UNROLL
    for (size_t i = 0; i < HELD_RUNS; i++) {
        const size_t turn = HELD_RUNS * quarter + i;
        runs[i].index = run_at(l, turn);
        hold(&runs[i], l, set, words_of(set->block, set->row_bytes, 0), RUN_QUADS * runs[i].index,
             RUN_QUADS * turn);
        UNROLL
        for (size_t part = 0; part < n_groups; part++) {
            const size_t g = n_groups * runs[i].index + part;
            scales[i][part] = tile_scales(h->scale_pairs[g / 2], g % 2);
        }
    }
    const jn_codes *end = x + n;
    do {
        held_parts parts = {{{{0}}}};
        add_runs(parts, l, runs, HELD_RUNS, x);
        vint own[JN_TOKEN_TILE];
        EACH_TOKEN (t, HELD_STEP) {
            own[t] = quarter ? sums[t] : (vint){0};
            UNROLL
            for (size_t i = 0; i < HELD_RUNS * n_groups; i++) {
                own[t] = add_scaled_part(own[t], parts[t][i % HELD_RUNS][i / HELD_RUNS],
                                         scales[i % HELD_RUNS][i / HELD_RUNS]);
            }
            if (quarter < 3) {
                sums[t] = own[t];
            }
        }
        if (quarter == 3) {
            finish_wide((float *)totals, WORDS, l, &h->finish, 1, x, &own, HELD_STEP);
        }
        totals += HELD_STEP;
        sums += HELD_STEP;
        x += HELD_STEP;
    } while (x < end);
}

/* Narrow blocks from `first`: HELD_RUNS of a whole slab, or else one that is odd. */
INLINE void held_narrow(vfloat *totals, layout l, const row_set *set, const jn_codes *x, size_t n,
                        size_t first, bool is_odd)
{
    const size_t n_runs = is_odd ? 1 : HELD_RUNS;
    run runs[HELD_RUNS];
    vfloat d[HELD_RUNS];
    vfloat m[HELD_RUNS];
    UNROLL
    for (size_t i = 0; i < n_runs; i++) {
        const size_t g = first + i;
        runs[i].index = g;
        const lanes b = is_odd ? words_of(set->block, set->row_bytes, 0)
                               : slab_words_of(l, set->block, set->row_bytes, g);
        factors_in(l, bytes_at(b, 0), &d[i], &m[i]);
        hold(&runs[i], l, set, b, 0, is_odd ? 0 : RUN_QUADS * g);
    }
    const jn_codes *end = x + n;
    do {
        held_parts parts;
        UNROLL
        for (size_t i = 0; i < HELD_STEP * n_runs; i++) {
            parts[i / n_runs][i % n_runs][0] = narrow_start(l, x + i / n_runs, first + i % n_runs);
        }
        add_runs(parts, l, runs, n_runs, x);
        EACH_TOKEN (t, HELD_STEP) {
            UNROLL
            for (size_t i = 0; i < n_runs; i++) {
                totals[t] =
                    narrow_finish(l, totals[t], parts[t][i][0], d[i], m[i], x + t, first + i);
            }
        }
        totals += HELD_STEP;
        x += HELD_STEP;
    } while (x < end);
}

INLINE void held_slab(vfloat *totals, vint *sums, layout l, row_set *set, const jn_codes *x,
                      size_t n)
{
    heads h;
    if (l.wide) {
        read_heads(&h, l, set);
    }
    UNROLL
    for (size_t quarter = 0; quarter < 4; quarter++) {
        if (quarter) {
            forget_addresses(set);
        }
        if (l.wide) {
            held_wide(totals, sums, l, set, &h, x, n, quarter);
        } else {
            held_narrow(totals, l, set, x, n, HELD_RUNS * quarter, false);
        }
    }
}

INLINE void held_rows(const jn_product *p, layout l, size_t row, size_t token, size_t n)
{
    row_set set = row_set_at(p, row);
    vfloat totals[MOST_HELD_TOKENS];
    vint sums[MOST_HELD_TOKENS];
    memset(totals, 0, jn_round_up(n, HELD_STEP) * sizeof *totals);
    const jn_codes *x = p->codes + token;
    for (size_t slab = 0; slab < p->n_columns / JN_SLAB; slab++, x += p->input_stride) {
        held_slab(totals, sums, l, &set, x, n);
        move_along(&set, slab_bytes_of(l));
    }
    const size_t n_odd = count_odd_blocks(p, l);
    NO_UNROLL
    for (size_t g = 0; g < n_odd; g++) {
        held_narrow(totals, l, &set, x, n, g, true);
        move_along(&set, l.block_bytes);
    }
    for (size_t t = 0; t < n; t++) {
        store_total(p->out + (token + t) * JN_PANEL_ROWS + row, &set, totals[t]);
    }
}

#endif
