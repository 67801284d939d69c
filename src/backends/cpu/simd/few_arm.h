/* Quantised products for one, two or four tokens with `sdot` or `smmla`, in place of direct.h. Four
 * rows at a time are read from end to end, and their codes never leave the registers.
 *
 * One token takes each row's bytes as they lie and adds up the words afterwards, which costs less
 * than mixing them. */
#ifndef JN_BACKENDS_CPU_SIMD_FEW_ARM_H
#define JN_BACKENDS_CPU_SIMD_FEW_ARM_H

#include "backends/cpu/simd/unpack_arm.h"

/* While four rows are read, the next four are asked for in the order of their addresses, and this
 * much further ahead. */
enum { LEAD_BYTES = 2048 };

/* More come by way of the tiled product, whose tokens are mixed. */
enum { MOST_DIRECT_TOKENS = 1 };

/* The n cells, as [token][row], of one piece or of that and the next. `x` has their columns. */
INLINE void multiply_pieces(vint sums[4], size_t n, layout l, const four_rows *rows,
                            packed_bytes *p, const int8_t *x, size_t first, size_t n_pieces)
{
    vint parts[4];
    UNROLLED (i, n == 1 ? 4 : n) {
        parts[i] = zeros();
    }
    UNROLL
    for (size_t piece = first; piece < first + n_pieces; piece++) {
        read_piece(p, l, rows, piece);
        vint tokens[4];
        UNROLLED (t, n) {
            tokens[t] = load_bytes(x + t * sizeof(jn_codes) + 16 * piece);
        }
        UNROLLED (i, 4) {
            const vint codes = signed_codes(p, l, piece, i);
            const size_t run = i / CELLS_IN_FOUR;
            if (n == 1) {
                parts[i] = add_byte_quads(parts[i], codes, tokens[0]);
                HOLD(parts[i]);
            }
            UNROLLED (t, n == 1 ? 0 : n / CELL_TOKENS) {
                vint *part = &parts[t * CELLS_IN_FOUR + i % CELLS_IN_FOUR];
                *part =
                    multiply_run(*part, codes, tokens[t * CELL_TOKENS + run % CELL_TOKENS], run);
            }
        }
    }
    UNROLLED (i, n) {
        sums[i] = n == 1 ? sum_lanes(parts) : parts[i];
    }
}

/* Leaves a vector of four rows for each token. */
INLINE void unmix_sums(vint sums[4], size_t n)
{
    UNROLLED (t, n == 1 ? 0 : n / CELL_TOKENS) {
        mix_tokens(sums + t * CELL_TOKENS);
    }
}

INLINE vint min_sums_of(layout l, const block_heads *h, const jn_codes *x)
{
    vint sum = {0};
    UNROLLED (pair, l.has_min ? 128 / l.group : 0) {
        const vbyte first = {0, Z, 4, Z, 8, Z, 12, Z, 1, Z, 5, Z, 9, Z, 13, Z};
        const vint mins = look_up(h->mins[pair / 2], (vint)(first + (uint8_t)(pair % 2 * 2)));
        sum = add_pair(sum, mins, group_sums(l, x, 0), pair);
    }
    return sum;
}

/* Asks for one of `n_shares` of as many bytes as a slab of four rows has. */
INLINE void prefetch_share(layout l, const uint8_t *base, size_t ahead, size_t share,
                           size_t n_shares)
{
    const size_t start = jn_round_up(4 * slab_bytes_of(l) * share / n_shares, 64);
    const size_t end = jn_round_up(4 * slab_bytes_of(l) * (share + 1) / n_shares, 64);
    prefetch(base, ahead + start, end - start);
}

INLINE void few_wide(vfloat totals[4], size_t n, layout l, const four_rows *rows, const jn_codes *x,
                     const uint8_t *base, size_t ahead)
{
    block_heads h;
    read_heads(&h, l, rows);
    const size_t n_pieces = l.group / 16;
    packed_bytes p = {.is_mixed = n > 1};
    vint sums[4] = {{0}};
    UNROLL
    for (size_t turn = 0; turn < 16; turn += n_pieces) {
        prefetch_share(l, base, ahead, turn / n_pieces, 16 / n_pieces);
        const size_t piece = piece_in_turn(l, turn);
        vint parts[4];
        multiply_pieces(parts, n, l, rows, &p, x->codes, piece, n_pieces);
        UNROLLED (i, n) {
            const vuint which = n == 1 ? (vuint){0, 1, 2, 3} : rows_of_cell(i % CELLS_IN_FOUR);
            sums[i] = vmlaq_s32(sums[i], parts[i], scales_for(l, &h, piece / n_pieces, which));
            HOLD(sums[i]);
        }
    }
    unmix_sums(sums, n);
    UNROLLED (t, n) {
        totals[t] = add_block(l, totals[t], splat(x[t].wide.scale), h.d, sums[t], h.m,
                              min_sums_of(l, &h, x + t));
    }
}

/* One token's sums for a narrow block. Taking the offset from those is cheaper than from codes. */
INLINE vint lone_sums(layout l, const four_rows *rows, const jn_codes *x, size_t g)
{
    const vint tokens[2] = {load_bytes(x->codes + 32 * g), load_bytes(x->codes + 32 * g + 16)};
    vint parts[4];
    UNROLLED (j, 4) {
        const vint first = codes_of(l, row_of(rows, j), 0);
        const vint second = codes_of(l, row_of(rows, j), 1);
        parts[j] = add_byte_quads(add_byte_quads(zeros(), first, tokens[0]), second, tokens[1]);
    }
    vint offsets = splat_int(l.offset);
    PIN(offsets); /* or Clang multiplies outside the vectors */
    return l.offset ? sum_lanes(parts) - offsets * x->narrow.sums[g] : sum_lanes(parts);
}

INLINE void few_block(vfloat totals[4], size_t n, layout l, four_rows rows, const jn_codes *x,
                      size_t g)
{
    block_heads h;
    read_heads(&h, l, &rows);
    vint sums[4];
    if (n == 1) {
        sums[0] = lone_sums(l, &rows, x, g);
    } else {
        packed_bytes p = {.is_mixed = true};
        multiply_pieces(sums, n, l, &rows, &p, x->codes + 32 * g, 0, 2);
        unmix_sums(sums, n);
        h.d = signed_factor(l, h.d);
    }
    UNROLLED (t, n) {
        totals[t] = add_block(l, totals[t], splat(x[t].narrow.scales[g]), h.d, sums[t], h.m,
                              splat_int(x[t].narrow.sums[g]));
        HOLD(totals[t]);
    }
}

INLINE void few_narrow(vfloat totals[4], size_t n, layout l, four_rows rows, const jn_codes *x,
                       const uint8_t *base, size_t ahead, size_t n_blocks)
{
    if (n == 1 && n_blocks == 8) { /* a loop's own instructions would be a quarter of the work */
        UNROLLED (g, 8) {
            prefetch_share(l, base, ahead, g, 8);
            few_block(totals, n, l, rows_after(rows, g * l.block_bytes), x, g);
        }
        return;
    }
    NO_UNROLL
    for (size_t g = 0; g < n_blocks; g++, move_on(&rows, l.block_bytes)) {
        prefetch(base, ahead + 4 * g * l.block_bytes, 4 * l.block_bytes);
        few_block(totals, n, l, rows, x, g);
    }
}

/* For the first n tokens, which must be mixed if there are several. */
INLINE void few_product(jn_product p, layout l, size_t n)
{
    for (size_t row = 0; row < p.n_rows; row += 4) {
        four_rows rows = rows_from(&p, row, 0);
        size_t ahead = (row + 4) * p.row_bytes + LEAD_BYTES;
        vfloat totals[4] = {{0}};
        for (size_t slab = 0; slab < jn_divide_up(p.n_columns, JN_SLAB); slab++) {
            const jn_codes *x = p.codes + slab * p.input_stride;
            if (l.wide) {
                few_wide(totals, n, l, &rows, x, p.weights, ahead);
            } else {
                few_narrow(totals, n, l, rows, x, p.weights, ahead,
                           jn_min(8, p.n_columns / 32 - 8 * slab));
            }
            ahead += 4 * slab_bytes_of(l);
            move_on(&rows, slab_bytes_of(l));
        }
        UNROLLED (t, n) {
            store(p.out + t * JN_PANEL_ROWS + row, totals[t]);
        }
    }
}

INLINE void direct_product(const jn_product *p, layout l)
{
    jn_product one = *p;
    for (size_t t = 0; t < p->n_tokens; t++, one.codes++, one.out += JN_PANEL_ROWS) {
        few_product(one, l, 1);
    }
}

#endif
