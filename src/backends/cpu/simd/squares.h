/* Attention's products with the 8-bit cache. Codes become floats, but are never multiplied by their
 * scales: a key's scale goes on its sum over the square, and a value's on its weight. */
#ifndef JN_BACKENDS_CPU_SIMD_SQUARES_H
#define JN_BACKENDS_CPU_SIMD_SQUARES_H

enum {
    CELL_COLUMNS = STRIP_VECTORS * WORDS,
    SQUARES_AHEAD_BYTES = 4 * sizeof(jn_square),
    FEW_ROWS = 2 * JN_TOKEN_TILE, /* more share one conversion of the codes */
};

/* JN_TOKEN_TILE rows times one square. */
typedef struct square_step {
    const float *a;
    size_t a_stride;
    const jn_square *square;
    const float *widened; /* its codes, for a product with many rows */
    const float *scales;
    size_t n_lines;
    float *out;
    size_t out_stride;
    bool adds;
} square_step;

INLINE void square_cell(square_step s, size_t column, bool of_keys, bool is_widened)
{
    vfloat sums[JN_TOKEN_TILE][STRIP_VECTORS] = {{{0}}};
    for (size_t i = 0; i < s.n_lines; i++) {
        vfloat line[STRIP_VECTORS];
        if (!is_widened) { /* each cell asks for its share, so that memory is never idle */
            prefetch(s.square->codes, SQUARES_AHEAD_BYTES + column * JN_STRIP + i * CELL_COLUMNS,
                     CELL_COLUMNS);
        }
        UNROLL
        for (size_t c = 0; c < STRIP_VECTORS; c++) {
            line[c] = is_widened ? load(s.widened + i * JN_STRIP + column + c * WORDS)
                                 : load_codes(s.square->codes[i] + column, c);
            PIN(line[c]);
        }
        UNROLL
        for (size_t r = 0; r < JN_TOKEN_TILE; r++) {
            const vfloat factor = splat(s.a[r * s.a_stride + i]);
            UNROLL
            for (size_t c = 0; c < STRIP_VECTORS; c++) {
                sums[r][c] = fma_(line[c], factor, sums[r][c]);
            }
        }
    }
    UNROLL
    for (size_t r = 0; r < JN_TOKEN_TILE; r++) {
        UNROLL
        for (size_t c = 0; c < STRIP_VECTORS; c++) {
            float *out = s.out + r * s.out_stride + column + c * WORDS;
            const vfloat before = s.adds ? load(out) : (vfloat){0};
            store(out, of_keys ? fma_(sums[r][c], load(s.scales + column + c * WORDS), before)
                               : sums[r][c] + before);
        }
    }
}

INLINE void square_rows(square_step s, bool of_keys, bool is_widened)
{
    _Alignas(VECTOR_BYTES) float weights[JN_TOKEN_TILE * JN_STRIP];
    if (!of_keys) {
        UNROLL
        for (size_t i = 0; i < JN_TOKEN_TILE * (size_t)JN_STRIP; i += WORDS) {
            const vfloat a = load(s.a + i / JN_STRIP * s.a_stride + i % JN_STRIP);
            store(weights + i, (vfloat)((vint)(a * load(s.scales + i % JN_STRIP)) & (a != 0.0F)));
        }
        s.a = weights;
        s.a_stride = JN_STRIP;
    }
    NO_UNROLL
    for (size_t column = 0; column < JN_STRIP; column += CELL_COLUMNS) {
        square_cell(s, column, of_keys, is_widened);
    }
}

INLINE void widen_square(float *out, const jn_square *square)
{
    for (size_t i = 0; i < JN_STRIP; i++) {
        prefetch(square->codes[i], SQUARES_AHEAD_BYTES, JN_STRIP);
        UNROLL
        for (size_t c = 0; c < LINE_VECTORS; c++) {
            store(out + i * JN_STRIP + c * WORDS, load_codes(square->codes[i], c));
        }
    }
}

INLINE void square_product(const jn_strip_product *p, bool of_keys, bool is_widened)
{
    const jn_square *square = p->strip;
    _Alignas(VECTOR_BYTES) float scales[JN_STRIP];
    for (size_t done = 0; done < p->depth; done += JN_STRIP, square++) {
        prefetch(square->scales, SQUARES_AHEAD_BYTES, sizeof square->scales);
        UNROLL
        for (size_t i = 0; i < JN_STRIP; i += WORDS) {
            store(scales + i, load_halves(square->scales + i));
        }
        if (is_widened) {
            widen_square(p->tile, square);
        }
        const size_t n_lines = of_keys ? jn_min(p->depth - done, JN_STRIP) : JN_STRIP;
        for (size_t row = 0; row < p->n_rows; row += JN_TOKEN_TILE) {
            square_rows((square_step){p->a + row * p->a_stride + done, p->a_stride, square, p->tile,
                                      scales, n_lines, p->out + row * p->out_stride, p->out_stride,
                                      done > 0},
                        of_keys, is_widened);
        }
    }
}

static void key_product_q8(const jn_strip_product *product)
{
    if (product->n_rows > FEW_ROWS) {
        square_product(product, true, true);
    } else {
        square_product(product, true, false);
    }
}

static void value_product_q8(const jn_strip_product *product)
{
    if (product->n_rows > FEW_ROWS) {
        square_product(product, false, true);
    } else {
        square_product(product, false, false);
    }
}

#endif
