/* Quantised products for many tokens with `sdot` or `smmla`, in place of tiled.h and in the same
 * order. Every vector instruction takes a multiplication's turn, but a load does not, so whatever
 * can be prepared is loaded. docs/arm.md counts the instructions. */
#ifndef JN_BACKENDS_CPU_SIMD_TILED_ARM_H
#define JN_BACKENDS_CPU_SIMD_TILED_ARM_H

#include "backends/cpu/simd/few_arm.h"
#include "backends/cpu/simd/tile_arm.h"

enum { TOKEN_CELLS = STEP_TOKENS / CELL_TOKENS };

typedef vint cells[TOKEN_CELLS][ROW_CELLS];

/* Loops over the cells that are held in registers. */
#define EACH_CELL(t, r, n_tokens)                                                                  \
    UNROLLED (r, ROW_CELLS)                                                                        \
        UNROLLED (t, (n_tokens) / CELL_TOKENS)

/* The scales and sums of the tokens of one step, as cells want them. */
typedef union token_factors {
    struct {
        vfloat scales[TOKEN_CELLS];
        vint high[STEP_TOKENS], low[STEP_TOKENS]; /* each group's sum is 128 high + low */
    } wide;
    struct {
        vfloat scales[TOKEN_CELLS], sums[TOKEN_CELLS];
    } narrow[8];
} token_factors;

/* A load that stays where it is written. The compilers would otherwise load a value once and copy
 * it for each cell, or load ahead and spill. */
INLINE vint fetch(const void *bytes)
{
    typedef vint loose_vint __attribute__((aligned(1), may_alias));
    return *(const volatile loose_vint *)bytes;
}

/* Until the product ends, two tokens' rows of `out` hold their cells. */
INLINE float *cell_at(float *out, size_t t, size_t r)
{
    return out + (t * CELL_TOKENS + r % CELL_TOKENS) * JN_PANEL_ROWS + r / CELL_TOKENS * WORDS;
}

/* Adds up to 32 columns. The tokens' are mixed, and `stride` bytes apart. Rows are fetched a turn
 * early, for the cores that run in order. */
INLINE void add_runs(cells sums, size_t n_tokens, const row_ints *w, const void *x, size_t stride,
                     size_t n_columns)
{
    vint tokens[TOKEN_CELLS];
    vint next = fetch(w);
    UNROLLED (run, n_columns / RUN) {
        const int8_t *columns = (const int8_t *)x + run * RUN / 16 * 16;
        UNROLLED (t, run * RUN % (16 / CELL_TOKENS) ? 0 : n_tokens / CELL_TOKENS) {
            tokens[t] = fetch(columns + (t * CELL_TOKENS + run % CELL_TOKENS) * stride);
        }
        UNROLLED (r, ROW_CELLS) {
            const size_t turn = run * ROW_CELLS + r;
            const vint rows = next;
            if (turn + 1 < n_columns / RUN * ROW_CELLS) {
                next = fetch((const uint8_t *)w + (turn + 1) * sizeof next);
            }
            UNROLLED (t, n_tokens / CELL_TOKENS) {
                sums[t][r] = multiply_run(sums[t][r], rows, tokens[t], run % (16 / RUN));
            }
        }
    }
}

/* ROUNDER plus the sum of each minimum times its group's inputs. */
INLINE void sum_mins(cells sums, size_t n_tokens, layout l, const tile *w, const token_factors *f)
{
    static const vint start = {ROUNDER_BITS >> 7, ROUNDER_BITS >> 7, ROUNDER_BITS >> 7,
                               ROUNDER_BITS >> 7};
    EACH_CELL (t, r, n_tokens) {
        sums[t][r] = fetch(&start);
    }
    add_runs(sums, n_tokens, w->wide.mins, f->wide.high, sizeof(vint), JN_SLAB / l.group);
    EACH_CELL (t, r, n_tokens) {
        sums[t][r] <<= 7;
    }
    add_runs(sums, n_tokens, w->wide.mins, f->wide.low, sizeof(vint), JN_SLAB / l.group);
}

INLINE void multiply_wide(float *out, size_t n_tokens, layout l, const tile *w, const jn_codes *x,
                          const token_factors *f)
{
    cells so_far;
    cells sums;
    EACH_CELL (t, r, n_tokens) {
        so_far[t][r] = zeros();
        sums[t][r] = folds_scales(l) ? so_far[t][r] : zeros();
    }
    NO_UNROLL
    for (size_t first = 0; first < JN_SLAB / l.group; first += 32 / l.group) {
        UNROLLED (i, 32 / l.group) {
            const size_t g = first + i;
            add_runs(so_far, n_tokens, w->codes + g * (l.group / RUN), x->codes + g * l.group,
                     sizeof *x, l.group);
            vint falls = {0};
            EACH_CELL (t, r, folds_scales(l) ? 0 : n_tokens) {
                falls = t ? falls : fetch(&w->wide.falls[g][r]);
                vint sum = vmlaq_s32(sums[t][r], so_far[t][r], falls);
                HOLD(sum);
                sums[t][r] = sum;
            }
        }
    }
    cells min_sums;
    if (l.has_min) {
        sum_mins(min_sums, n_tokens, l, w, f);
    }
    vfloat d = {0};
    vfloat m = {0};
    vfloat scales[TOKEN_CELLS];
    EACH_CELL (t, r, n_tokens) {
        d = t ? d : w->wide.d[r];
        m = t || !l.has_min ? m : w->wide.m[r];
        scales[t] = r ? scales[t] : f->wide.scales[t];
        const vfloat sum = to_floats(folds_scales(l) ? so_far[t][r] : sums[t][r]);
        const vfloat block =
            l.has_min
                ? fma_(d, sum, fma_(m, (vfloat)min_sums[t][r], (vfloat)fetch(&w->wide.bias[r])))
                : d * sum;
        float *total = cell_at(out, t, r);
        store(total, fma_(scales[t], block, load(total)));
    }
}

INLINE void multiply_narrow(float *out, size_t n_tokens, layout l, const tile *w, const jn_codes *x,
                            const token_factors *f, size_t n_blocks)
{
    static const vint start = {ROUNDER_BITS, ROUNDER_BITS, ROUNDER_BITS, ROUNDER_BITS};
    vfloat totals[TOKEN_CELLS][ROW_CELLS];
    EACH_CELL (t, r, n_tokens) {
        totals[t][r] = load(cell_at(out, t, r));
    }
    NO_UNROLL
    for (size_t g = 0; g < n_blocks; g++) {
        cells sums;
        EACH_CELL (t, r, n_tokens) {
            sums[t][r] = fetch(&start);
        }
        add_runs(sums, n_tokens, w->codes + g * (32 / RUN), x->codes + 32 * g, sizeof *x, 32);
        vfloat d = {0};
        vfloat scales[TOKEN_CELLS];
        EACH_CELL (t, r, n_tokens) {
            d = t ? d : (vfloat)fetch(&w->narrow[g].d[r]);
            scales[t] = r ? scales[t] : (vfloat)fetch(&f->narrow[g].scales[t]);
            const vfloat sum = (vfloat)sums[t][r];
            const vfloat addend = (vfloat)fetch(&w->narrow[g].addend[r]);
            const vfloat block =
                l.has_min ? fma_(d, sum - ROUNDER, addend * (vfloat)fetch(&f->narrow[g].sums[t]))
                          : fma_(d, sum, addend);
            vfloat total = fma_(scales[t], block, totals[t][r]);
            HOLD(total);
            totals[t][r] = total;
        }
    }
    EACH_CELL (t, r, n_tokens) {
        store(cell_at(out, t, r), totals[t][r]);
    }
}

/* For cell t, whose tokens start at `x`. */
INLINE void prepare_wide(token_factors *f, size_t t, layout l, const jn_codes *x)
{
    float scales[CELL_TOKENS];
    vint high[CELL_TOKENS];
    vint low[CELL_TOKENS];
    UNROLLED (i, CELL_TOKENS) {
        const int16x8_t first = vld1q_s16(group_sums(l, x + i, 0));
        const int16x8_t second = vld1q_s16(group_sums(l, x + i, 1));
        scales[i] = x[i].wide.scale;
        high[i] = (vint)vshrn_high_n_s16(vshrn_n_s16(first, 7), second, 7);
        low[i] = (vint)(vuzp1q_s8((int8x16_t)first, (int8x16_t)second) & 127);
    }
    f->wide.scales[t] = spread_tokens(scales);
    if (l.has_min) {
        mix_tokens(high);
        mix_tokens(low);
        memcpy(f->wide.high + t * CELL_TOKENS, high, sizeof high);
        memcpy(f->wide.low + t * CELL_TOKENS, low, sizeof low);
    }
}

INLINE void prepare_narrow(token_factors *f, size_t t, layout l, const jn_codes *x)
{
    UNROLLED (g, 8) {
        float scales[CELL_TOKENS];
        float sums[CELL_TOKENS];
        UNROLLED (i, CELL_TOKENS) {
            scales[i] = x[i].narrow.scales[g];
            sums[i] = (float)x[i].narrow.sums[g];
        }
        f->narrow[g].scales[t] = spread_tokens(scales);
        if (l.has_min) {
            f->narrow[g].sums[t] = spread_tokens(sums);
        }
    }
}

/* One slab of the panel, as the steps over its tokens see it. */
typedef struct unpacked_slab {
    const tile *tiles;
    size_t n_tiles;
    size_t n_blocks;
    const uint8_t *weights;
    size_t row_bytes;
    size_t next, end; /* in the weights, the next row to ask for and where to stop */
    size_t rows_per_tile;
} unpacked_slab;

INLINE void multiply_tokens(float *out, size_t n_tokens, layout l, unpacked_slab *s,
                            const jn_codes *x)
{
    token_factors f;
    NO_UNROLL
    for (size_t t = 0; t < n_tokens / CELL_TOKENS; t++) {
        (l.wide ? prepare_wide : prepare_narrow)(&f, t, l, x + t * CELL_TOKENS);
    }
    for (const tile *w = s->tiles; w < s->tiles + s->n_tiles; w++, out += TILE_ROWS) {
        for (size_t i = 0; s->next < s->end && i < s->rows_per_tile; i++) {
            prefetch(s->weights, s->next, slab_bytes_of(l) + 63);
            s->next += s->row_bytes;
        }
        if (l.wide) {
            multiply_wide(out, n_tokens, l, w, x, &f);
        } else {
            multiply_narrow(out, n_tokens, l, w, x, &f, s->n_blocks);
        }
    }
}

/* Turns cells into tokens' rows. */
INLINE void unmix_results(float *out, size_t n_tokens)
{
    for (size_t t = 0; CELL_TOKENS > 1 && t < n_tokens; t += CELL_TOKENS) {
        UNROLL
        for (size_t row = 0; row < JN_PANEL_ROWS; row += WORDS) {
            float *first = out + t * JN_PANEL_ROWS + row;
            vint v[2] = {(vint)load(first), (vint)load(first + JN_PANEL_ROWS)};
            mix_tokens(v);
            store(first, (vfloat)v[0]);
            store(first + JN_PANEL_ROWS, (vfloat)v[1]);
        }
    }
}

/* The most of an even number of tokens that can go in long steps, and leave whole token tiles. */
INLINE size_t count_stepped(size_t n_tokens)
{
    const size_t n = STEP_TOKENS % JN_TOKEN_TILE ? n_tokens / STEP_TOKENS * STEP_TOKENS : 0;
    return (n_tokens - n) % JN_TOKEN_TILE ? n - STEP_TOKENS : n;
}

INLINE void many_product(const jn_product *p, layout l)
{
    const size_t n_tokens =
        jn_round_up(p->n_tokens, STEP_TOKENS % JN_TOKEN_TILE ? 2 : JN_TOKEN_TILE);
    const size_t n_stepped = count_stepped(n_tokens);
    const size_t n_slabs = jn_divide_up(p->n_columns, JN_SLAB);
    unpacked_slab s = {.tiles = p->tile,
                       .n_tiles = jn_divide_up(p->n_rows, TILE_ROWS),
                       .weights = p->weights,
                       .row_bytes = p->row_bytes};
    s.rows_per_tile = jn_divide_up(JN_PANEL_ROWS, jn_divide_up(n_tokens, STEP_TOKENS) * s.n_tiles);
    memset(p->out, 0, n_tokens * JN_PANEL_ROWS * sizeof *p->out);

    for (size_t i = 0; i < n_slabs; i++) {
        s.n_blocks = l.wide ? 1 : jn_min(8, p->n_columns / 32 - 8 * i);
        unpack_tiles(p->tile, l, *p, i * slab_bytes_of(l), s.n_blocks);
        s.next = i + 1 < n_slabs ? (i + 1) * slab_bytes_of(l) : JN_PANEL_ROWS * s.row_bytes;
        s.end = s.next + JN_PANEL_ROWS * s.row_bytes;
        const jn_codes *x = p->codes + i * p->input_stride;
        size_t t = 0;
        for (; t < n_stepped; t += STEP_TOKENS) {
            multiply_tokens(p->out + t * JN_PANEL_ROWS, STEP_TOKENS, l, &s, x + t);
        }
        for (; t < n_tokens; t += JN_TOKEN_TILE) {
            multiply_tokens(p->out + t * JN_PANEL_ROWS, JN_TOKEN_TILE, l, &s, x + t);
        }
    }
    unmix_results(p->out, n_tokens);
}

INLINE void tiled_product(const jn_product *p, layout l)
{
    if (p->n_tokens <= 2) {
        few_product(*p, l, 2);
    } else if (p->n_tokens <= 4) {
        few_product(*p, l, 4);
    } else {
        many_product(p, l);
    }
}

#endif
