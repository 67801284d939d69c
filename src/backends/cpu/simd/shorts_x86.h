/* rounded.h's parts on x86, which multiplies pairs of 16-bit numbers.
 *
 * A slab is scaled to a length of LENGTH. So no value passes 16 bits and no sum 31, and rounding
 * moves a value by 1.4e-4 of the slab's RMS on average. */
#ifndef JN_BACKENDS_CPU_SIMD_SHORTS_X86_H
#define JN_BACKENDS_CPU_SIMD_SHORTS_X86_H

enum {
    LENGTH = 32760,
    SLAB_VECTORS = JN_SLAB / WORDS,
    SHORT_VECTORS = 2, /* of rows, in registers beside four tokens */
    N_GROUPS = LINE_VECTORS / SHORT_VECTORS,
};

/* In every vector, word i is two columns of row i: some column, and the one WORDS after it. */
typedef struct short_tile {
    vint pairs[N_GROUPS][JN_SLAB / 2][SHORT_VECTORS];
    vfloat scales[LINE_VECTORS];
} short_tile;

INLINE vint *pairs_at(short_tile *w, size_t vector, size_t pair)
{
    return &w->pairs[vector / SHORT_VECTORS][pair][vector % SHORT_VECTORS];
}

INLINE size_t count_pairs(size_t depth)
{
    return jn_round_up(depth, (size_t)2 * WORDS) / 2;
}

INLINE vint pair_up(vfloat first, vfloat second, vfloat factor)
{
    const vuint low = (vuint)fma_(first, factor, ROUNDER);
    const vuint high = (vuint)fma_(second, factor, ROUNDER);
    return (vint)((low & 0xFFFF) | high << 16);
}

INLINE vfloat slab_vector(jn_type type, const uint8_t *slab, size_t index)
{
    if (type != JN_Q8_0) {
        return load_as(type, slab + index * WORDS * value_bytes(type));
    }
    const uint8_t *block = slab + bytes_of_values(type, index * WORDS);
    return load_codes(block + 2, index % (32 / WORDS)) *
           halves_of_words(splat_word_at(block), false);
}

INLINE void shorten_slab(jn_shorts *tokens, size_t token, jn_type type, const uint8_t *slab,
                         size_t n)
{
    uint8_t room[JN_SLAB * sizeof(float)];
    vfloat values[SLAB_VECTORS];
    vfloat squares[4] = {{0}};
    slab = padded_slab(room, type, slab, n, JN_SLAB);
    UNROLL
    for (size_t i = 0; i < SLAB_VECTORS; i++) {
        values[i] = slab_vector(type, slab, i);
        squares[i % 4] = fma_(values[i], values[i], squares[i % 4]);
    }
    const float length = sqrtf(sum_floats((squares[0] + squares[1]) + (squares[2] + squares[3])));
    const vfloat factor = splat(length > NEGLIGIBLE ? LENGTH / length : 0);
    UNROLL
    for (size_t i = 0; i < SLAB_VECTORS; i += 2) {
        const vint both = pair_up(values[i], values[i + 1], factor);
        memcpy(tokens[token].codes + i * WORDS, &both, sizeof both);
    }
    tokens[token].scale = length / LENGTH;
}

INLINE void pack_rows(short_tile *out, const jn_product *p, jn_type type, size_t row, size_t column,
                      size_t depth)
{
    NO_UNROLL
    for (size_t vector = 0; vector < LINE_VECTORS; vector++, row += WORDS) {
        jn_shorts rows[WORDS];
        NO_UNROLL
        for (size_t r = 0; r < WORDS; r++) {
            shorten_slab(rows, r, type, slab_at(p, type, row + r, column), depth);
            out->scales[vector][r] = rows[r].scale;
        }
        NO_UNROLL
        for (size_t pair = 0; pair < JN_SLAB / 2; pair += 4) {
            vint by_row[4];
            vint by_pair[4];
            UNROLL
            for (size_t j = 0; j < 4; j++) {
                by_row[j] = bytes_at(lanes_of((const uint8_t *)rows, sizeof *rows, j), 4 * pair);
            }
            transpose(by_pair, by_row);
            UNROLL
            for (size_t j = 0; j < 4; j++) {
                *pairs_at(out, vector, pair + j) = by_pair[j];
            }
        }
    }
}

INLINE void pack_strip(short_tile *out, const float *strip, size_t depth)
{
    NO_UNROLL
    for (size_t vector = 0; vector < LINE_VECTORS; vector++, strip += WORDS) {
        vfloat squares[4] = {{0}};
        for (size_t line = 0; line < depth; line += 4) {
            UNROLL
            for (size_t i = 0; i < 4; i++) {
                const vfloat v = line_of(strip, depth, line + i);
                squares[i] = fma_(v, v, squares[i]);
            }
        }
        const vfloat lengths = square_roots((squares[0] + squares[1]) + (squares[2] + squares[3]));
        const vfloat factors = (vfloat)((vint)((float)LENGTH / lengths) & (lengths > NEGLIGIBLE));
        out->scales[vector] = lengths / (float)LENGTH;
        for (size_t first = 0; first < count_pairs(depth); first += WORDS) {
            UNROLL
            for (size_t i = 0; i < WORDS; i++) {
                *pairs_at(out, vector, first + i) =
                    pair_up(line_of(strip, depth, 2 * first + i),
                            line_of(strip, depth, 2 * first + WORDS + i), factors);
            }
        }
    }
}

typedef vint short_cells[JN_TOKEN_TILE][SHORT_VECTORS];

INLINE void add_pair_of_columns(short_cells sums, const vint *w, const jn_shorts *x, size_t pair)
{
    vint rows[SHORT_VECTORS];
    UNROLL
    for (size_t r = 0; r < SHORT_VECTORS; r++) {
        vint loaded = w[r];
        PIN(loaded);
        rows[r] = loaded;
    }
    UNROLL
    for (size_t t = 0; t < JN_TOKEN_TILE; t++) {
        const vint input = splat_word_at(x[t].codes + 2 * pair);
        UNROLL
        for (size_t r = 0; r < SHORT_VECTORS; r++) {
            vint sum = add_short_pairs(sums[t][r], rows[r], input);
            PIN(sum);
            sums[t][r] = sum;
        }
    }
}

static void multiply_shorts(float *out, size_t stride, bool adds, const short_tile *w,
                            const jn_shorts *x, size_t depth)
{
    NO_UNROLL
    for (size_t group = 0; group < N_GROUPS; group++) {
        short_cells sums = {{{0}}};
        NO_UNROLL
        for (size_t first = 0; first < count_pairs(depth); first += 8) {
            UNROLL
            for (size_t i = 0; i < 8; i++) {
                add_pair_of_columns(sums, w->pairs[group][first + i], x, first + i);
            }
        }
        UNROLL
        for (size_t t = 0; t < JN_TOKEN_TILE; t++) {
            UNROLL
            for (size_t r = 0; r < SHORT_VECTORS; r++) {
                const size_t vector = group * SHORT_VECTORS + r;
                store_scaled(out + t * stride + vector * WORDS, adds, sums[t][r],
                             w->scales[vector] * x[t].scale);
            }
        }
    }
}

#endif
