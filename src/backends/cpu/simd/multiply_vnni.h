/* multiply.h with VNNI, where the multiplications are so few that every other step shows.
 *
 * A part is the dot product of one group of a wide block, before its scale. It can need 17 bits,
 * and then takes a 32-bit multiplication and an addition. Where the input's reach shows that it
 * fits 16, as it nearly always does, it is short: one `vpdpwssd` gives the same sum. */
#ifndef JN_BACKENDS_CPU_SIMD_MULTIPLY_VNNI_H
#define JN_BACKENDS_CPU_SIMD_MULTIPLY_VNNI_H

#include "backends/cpu/simd/tile.h"

INLINE bool are_parts_short(layout l, const jn_codes *x)
{
    if (!l.largest_code) {
        return false;
    }
    const int most = INT16_MAX / (l.offset ? l.offset : l.largest_code);
    bool all = true;
    EACH_TOKEN (t, JN_TOKEN_TILE) {
        all &= (l.group == 16 ? x[t].wide.reach16 : x[t].wide.reach32) <= most;
    }
    return all || (int)l.group * INT8_MAX <= most;
}

/* A short part takes out the codes' offset as it starts. Only its low half counts. */
INLINE vint start_of_part(layout l, const jn_codes *x, size_t g)
{
    vushort factor = (vushort){0} - (uint16_t)l.offset;
    PIN(factor); /* one multiplication, where the compiler would take two steps */
    const uint8_t *sums = (const uint8_t *)x + offsetof(jn_codes, wide.sums16);
    return (vint)((vushort)splat_word_at(sums + g * sizeof(int16_t)) * factor);
}

INLINE void add_quads(cells parts, const tile *w, const jn_codes *x, size_t first, size_t n)
{
    UNROLL
    for (size_t i = 0; i < n; i++) {
        const size_t quad = first + i;
        const vint codes[] = {w[0].codes[quad], w[1].codes[quad], w[2].codes[quad],
                              w[3].codes[quad]};
        EACH_TOKEN (t, JN_TOKEN_TILE) {
            vint own[] = {parts[0][t], parts[1][t], parts[2][t], parts[3][t]};
            add_byte_quads_to_four(own, codes, splat_word_at(x[t].codes + 4 * quad));
            UNROLL
            for (size_t r = 0; r < TILE_VECTORS; r++) {
                parts[r][t] = own[r];
            }
        }
    }
}

INLINE void add_group_parts(cells sums, layout l, const tile *w, const jn_codes *x, size_t g,
                            bool is_short)
{
    cells parts;
    EACH_CELL (r, t) {
        parts[r][t] =
            !is_short || !l.offset ? new_zero() : (r ? parts[0][t] : start_of_part(l, x + t, g));
    }
    add_quads(parts, w, x, g * (l.group / 4), l.group / 4);
    EACH_CELL (r, t) {
        const vint scales = w[r].wide.scales[g]; /* 16 bits, signed if there is no minimum */
        sums[r][t] = is_short ? add_short_pairs(sums[r][t], parts[r][t], scales)
                              : add_scaled_part(sums[r][t], parts[r][t],
                                                l.has_min ? scales : tile_scales(scales, false));
    }
}

INLINE void multiply_wide(float *out, layout l, const tile *w, const jn_codes *x, bool is_short)
{
    cells sums;
    EACH_CELL (r, t) {
        sums[r][t] = (vint){0};
    }
    NO_UNROLL
    for (size_t g = 0; g < JN_SLAB / l.group; g++) {
        ask_for_next(x, g, JN_SLAB / l.group);
        add_group_parts(sums, l, w, x, g, is_short);
    }
    l.offset = is_short ? 0 : l.offset;
    UNROLL
    for (size_t r = 0; r < TILE_VECTORS; r += 2) {
        finish_wide(out + r * WORDS, JN_PANEL_ROWS, l, &w[r], 2, x, &sums[r], JN_TOKEN_TILE);
    }
}

INLINE void multiply_narrow(float *out, layout l, const tile *w, const jn_codes *x, size_t n_blocks)
{
    NO_UNROLL
    for (size_t g = 0; g < n_blocks; g++) {
        ask_for_next(x, g, 8);
        /* Or the compiler keeps an address for each cell, and spills them. */
        __asm__("" : "+r"(out));
        cells sums;
        EACH_CELL (r, t) {
            sums[r][t] = splat_int(x[t].narrow.sums[g] * -tile_offset(l));
        }
        add_quads(sums, w, x, 8 * g, 8);
        finish_narrow(out, l, w, x, g, sums);
    }
}

INLINE void multiply_tiles(float *out, layout l, const tile *w, const jn_codes *x, size_t n_blocks)
{
    if (!l.wide) {
        multiply_narrow(out, l, w, x, n_blocks);
    } else if (are_parts_short(l, x)) {
        multiply_wide(out, l, w, x, true);
    } else {
        multiply_wide(out, l, w, x, false);
    }
}

#endif
