/* rounded.h's parts with `smmla`, which multiplies bytes eight times as fast as floats.
 *
 * A slab is scaled so that its largest value is LARGEST, and each value is cut into 256 h + l.
 * Three of the four products of those bytes are taken. Leaving out l times l costs 5e-5 of the
 * product of two slabs' RMS if their values are normally distributed.
 *
 * Two tokens, or rows, share two jn_shorts. The first has their h and the second their l, eight
 * columns of each in turn. */
#ifndef JN_BACKENDS_CPU_SIMD_SHORTS_I8MM_H
#define JN_BACKENDS_CPU_SIMD_SHORTS_I8MM_H

enum { LARGEST = 127 * 256, SHORT_PAIRS = 4 /* of rows, in registers beside four tokens */ };

typedef struct short_tile {
    jn_shorts rows[JN_STRIP];
    vfloat scales[LINE_VECTORS];
} short_tile;

INLINE void shorten_slab(jn_shorts *tokens, size_t token, jn_type type, const uint8_t *slab,
                         size_t n)
{
    uint8_t room[JN_SLAB * sizeof(float)];
    const size_t n_whole = jn_round_up(n, 8);
    const size_t vector_bytes = bytes_of_values(type, WORDS);
    slab = padded_slab(room, type, slab, n, n_whole);
    vfloat values[JN_SLAB / WORDS];
    vfloat sizes[2] = {{0}};
    for (size_t i = 0; i < n_whole / WORDS; i += 2) {
        UNROLL
        for (size_t j = 0; j < 2; j++) {
            const vfloat v = load_as(type, slab + (i + j) * vector_bytes);
            sizes[j] = vmaxq_f32(sizes[j], vabsq_f32(v));
            values[i + j] = v;
        }
    }
    const float largest = vmaxvq_f32(vmaxq_f32(sizes[0], sizes[1]));
    const vfloat factor = splat(largest > NEGLIGIBLE ? LARGEST / largest : 0);
    int8_t *high = (int8_t *)tokens[token / 2 * 2].codes + token % 2 * 8;
    int8_t *low = (int8_t *)tokens[token / 2 * 2 + 1].codes + token % 2 * 8;
    for (size_t i = 0; i < n_whole / WORDS; i += 2) {
        const int16x8_t eight = vuzp1q_s16((int16x8_t)fma_(values[i], factor, ROUNDER),
                                           (int16x8_t)fma_(values[i + 1], factor, ROUNDER));
        vst1_s8(high + 8 * i, vrshrn_n_s16(eight, 8));
        vst1_s8(low + 8 * i, vmovn_s16(eight));
    }
    tokens[token].scale = largest * (16.0F / LARGEST); /* two of these restore the sums' 256 */
}

INLINE void pack_row(short_tile *out, size_t row, jn_type type, const uint8_t *slab, size_t depth)
{
    shorten_slab(out->rows, row, type, slab, depth);
    out->scales[row / WORDS][row % WORDS] = out->rows[row].scale;
}

INLINE void pack_rows(short_tile *out, const jn_product *p, jn_type type, size_t row, size_t column,
                      size_t depth)
{
    NO_UNROLL
    for (size_t r = 0; r < JN_STRIP; r++) {
        pack_row(out, r, type, slab_at(p, type, row + r, column), depth);
    }
}

INLINE void pack_strip(short_tile *out, const float *strip, size_t depth)
{
    NO_UNROLL
    for (size_t first = 0; first < JN_STRIP; first += 4) {
        vint columns[4][JN_SLAB / 4];
        for (size_t line = 0; line < depth; line += 4) {
            vint by_line[4];
            vint by_column[4];
            UNROLL
            for (size_t i = 0; i < 4; i++) {
                by_line[i] = (vint)line_of(strip + first, depth, line + i);
            }
            transpose(by_column, by_line);
            UNROLL
            for (size_t i = 0; i < 4; i++) {
                columns[i][line / 4] = by_column[i];
            }
        }
        NO_UNROLL
        for (size_t i = 0; i < 4; i++) {
            pack_row(out, first + i, JN_F32, (const uint8_t *)columns[i], depth);
        }
    }
}

/* [pair of tokens][pair of rows][0 for h times h, 1 for the other two] */
typedef vint short_cells[JN_TOKEN_TILE / 2][SHORT_PAIRS][2];

INLINE void add_eight_columns(short_cells sums, const jn_shorts *w, const jn_shorts *x,
                              size_t column)
{
    int8x16_t tokens[JN_TOKEN_TILE];
    UNROLL
    for (size_t i = 0; i < JN_TOKEN_TILE; i++) {
        tokens[i] = (int8x16_t)load_bytes(x[i].codes + column);
    }
    UNROLL
    for (size_t r = 0; r < SHORT_PAIRS; r++) {
        const int8x16_t high = (int8x16_t)load_bytes(w[2 * r].codes + column);
        const int8x16_t low = (int8x16_t)load_bytes(w[2 * r + 1].codes + column);
        UNROLL
        for (size_t t = 0; t < JN_TOKEN_TILE / 2; t++) {
            vint *cell = sums[t][r];
            cell[1] = vmmlaq_s32(cell[1], tokens[2 * t + 1], high);
            cell[0] = vmmlaq_s32(cell[0], tokens[2 * t], high);
            cell[1] = vmmlaq_s32(cell[1], tokens[2 * t], low);
        }
    }
}

static void multiply_shorts(float *out, size_t stride, bool adds, const short_tile *w,
                            const jn_shorts *x, size_t depth)
{
    NO_UNROLL
    for (size_t row = 0; row < JN_STRIP; row += (size_t)2 * SHORT_PAIRS) {
        short_cells sums = {{{{0}}}};
        NO_UNROLL
        for (size_t column = 0; column < depth; column += 8) {
            add_eight_columns(sums, w->rows + row, x, column);
        }
        UNROLL
        for (size_t t = 0; t < JN_TOKEN_TILE; t++) {
            UNROLL
            for (size_t r = 0; r < SHORT_PAIRS; r += 2) {
                const vint *first = sums[t / 2][r];
                const vint *second = sums[t / 2][r + 1];
                const vint sum =
                    zip64(first[0] * 256 + first[1], second[0] * 256 + second[1], t % 2);
                store_scaled(out + t * stride + row + 2 * r, adds, sum,
                             w->scales[(row + 2 * r) / WORDS] * x[t].scale);
            }
        }
    }
}

#endif
