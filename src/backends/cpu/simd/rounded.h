/* Products of 16-bit integers, which x86 multiplies twice as fast as floats.
 *
 * Each slab of a row or of a token's input is scaled to a length of LENGTH and rounded. So no value
 * passes 16 bits and no sum 31, and the error is 1.4e-4 of the slab's RMS, where F16's is 2e-4. */
#ifndef JN_BACKENDS_CPU_SIMD_ROUNDED_H
#define JN_BACKENDS_CPU_SIMD_ROUNDED_H

enum {
    LENGTH = 32760,
    SLAB_VECTORS = JN_SLAB / WORDS,
    SHORT_VECTORS = 2, /* of rows, in registers beside four tokens */
    SHORT_ROWS = 32,   /* in the first-level cache */
};

/* In every vector, word i is two columns of row i. */
typedef struct short_tile {
    vint pairs[JN_SLAB / 2][SHORT_VECTORS];
    vfloat scales[SHORT_VECTORS];
} short_tile;

enum { TILE_ROWS = SHORT_VECTORS * WORDS, SHORT_TILES = SHORT_ROWS / TILE_ROWS };

_Static_assert(SHORT_TILES * sizeof(short_tile) <= JN_TILE_BYTES, "the tiles must fit");

INLINE size_t bytes_of_values(jn_type type, size_t n)
{
    return type == JN_Q8_0 ? n / 32 * 34 : n * value_bytes(type);
}

INLINE vfloat slab_vector(jn_type type, const uint8_t *slab, size_t index)
{
    if (type != JN_Q8_0) {
        return load_as(type, slab + index * WORDS * value_bytes(type));
    }
    const uint8_t *block = slab + bytes_of_values(type, index * WORDS);
    return to_floats(load_signed_bytes(block + 2 + index * WORDS % 32)) *
           halves_of_words(splat_word_at(block), false);
}

/* `n` values of the type, and zeros after them. */
INLINE void shorten_slab(jn_shorts *out, jn_type type, const uint8_t *slab, size_t n)
{
    uint8_t padded[JN_SLAB * sizeof(float)];
    if (n < JN_SLAB) {
        memset(padded, 0, sizeof padded);
        slab = memcpy(padded, slab, bytes_of_values(type, n));
    }
    vfloat values[SLAB_VECTORS];
    vfloat squares[4] = {{0}};
    UNROLL
    for (size_t i = 0; i < SLAB_VECTORS; i++) {
        values[i] = slab_vector(type, slab, i);
        squares[i % 4] = fma_(values[i], values[i], squares[i % 4]);
    }
    const float length = sqrtf(sum_floats((squares[0] + squares[1]) + (squares[2] + squares[3])));
    const vfloat factor = splat(length > 0x1p-50F ? LENGTH / length : 0);
    UNROLL
    for (size_t i = 0; i < SLAB_VECTORS; i += 2) { /* rounds as round_to_ints() does */
        const vuint low = (vuint)fma_(values[i], factor, splat(0x1.8p23F));
        const vuint high = (vuint)fma_(values[i + 1], factor, splat(0x1.8p23F));
        const vuint both = (low & 0xFFFF) | high << 16;
        memcpy(out->codes + i * WORDS, &both, sizeof both);
    }
    out->scale = length / LENGTH;
}

static void shorten(jn_shorts *out, size_t stride, const float *x, size_t n)
{
    for (size_t done = 0; done < n; done += JN_SLAB, out += stride) {
        shorten_slab(out, JN_F32, (const uint8_t *)(x + done), n - done);
    }
}

/* Fills one vector's share of a tile from `row` on. Rows past the end repeat the last. */
INLINE void pack_rows(short_tile *out, size_t vector, const jn_product *p, jn_type type, size_t row,
                      size_t column)
{
    jn_shorts rows[WORDS];
    NO_UNROLL
    for (size_t r = 0; r < WORDS; r++) {
        const uint8_t *slab = p->weights + jn_min(row + r, p->n_rows - 1) * p->row_bytes +
                              bytes_of_values(type, column);
        shorten_slab(&rows[r], type, slab, p->n_columns - column);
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
            out->pairs[pair + j][vector] = by_pair[j];
        }
    }
}

static void multiply_shorts(float *out, const short_tile *w, const jn_shorts *x)
{
    vint sums[JN_TOKEN_TILE][SHORT_VECTORS] = {{{0}}};
    NO_UNROLL
    for (size_t first = 0; first < JN_SLAB / 2; first += 8) {
        UNROLL
        for (size_t pair = first; pair < first + 8; pair++) {
            vint rows[SHORT_VECTORS];
            UNROLL
            for (size_t r = 0; r < SHORT_VECTORS; r++) {
                vint loaded = w->pairs[pair][r];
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
    }
    UNROLL
    for (size_t t = 0; t < JN_TOKEN_TILE; t++) {
        UNROLL
        for (size_t r = 0; r < SHORT_VECTORS; r++) {
            float *total = out + t * JN_PANEL_ROWS + r * WORDS;
            store(total, fma_(to_floats(sums[t][r]), w->scales[r] * x[t].scale, load(total)));
        }
    }
}

INLINE void rounded_product(const jn_product *p, jn_type type)
{
    short_tile *tiles = p->tile;
    const size_t n_tokens = jn_round_up(p->n_tokens, JN_TOKEN_TILE);
    const size_t slab_bytes = bytes_of_values(type, JN_SLAB);
    const size_t rows_per_step = jn_divide_up(SHORT_ROWS, n_tokens / JN_TOKEN_TILE);
    memset(p->out, 0, n_tokens * JN_PANEL_ROWS * sizeof *p->out);
    for (size_t row = 0; row < p->n_rows; row += SHORT_ROWS) {
        for (size_t column = 0; column < p->n_columns; column += JN_SLAB) {
            NO_UNROLL
            for (size_t i = 0; i < SHORT_ROWS / WORDS; i++) {
                pack_rows(&tiles[i / SHORT_VECTORS], i % SHORT_VECTORS, p, type, row + i * WORDS,
                          column);
            }
            /* The next tiles' rows are asked for a few at a time, between the multiplications. */
            const size_t next = row * p->row_bytes + (column + JN_SLAB < p->n_columns
                                                          ? bytes_of_values(type, column + JN_SLAB)
                                                          : SHORT_ROWS * p->row_bytes);
            const jn_shorts *x = p->shorts + column / JN_SLAB * p->input_stride;
            size_t n_asked = 0;
            for (size_t t = 0; t < n_tokens; t += JN_TOKEN_TILE) {
                for (const size_t end = jn_min(n_asked + rows_per_step, SHORT_ROWS); n_asked < end;
                     n_asked++) {
                    prefetch(p->weights, next + n_asked * p->row_bytes, slab_bytes + 63);
                }
                for (size_t i = 0; i < SHORT_TILES; i++) {
                    multiply_shorts(p->out + t * JN_PANEL_ROWS + row + i * TILE_ROWS, &tiles[i],
                                    x + t);
                }
            }
        }
    }
}

#endif
