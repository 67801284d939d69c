/* Products of floats: unquantised matrices, attention's strips and the delta rule. */
#ifndef JN_BACKENDS_CPU_SIMD_FLOATS_H
#define JN_BACKENDS_CPU_SIMD_FLOATS_H

INLINE size_t value_bytes(jn_type type)
{
    return type == JN_F32 ? 4 : 2;
}

INLINE vfloat load_as(jn_type type, const uint8_t *bytes)
{
    if (type == JN_F32) {
        return (vfloat)load_bytes(bytes);
    }
    return type == JN_F16 ? load_halves(bytes) : load_bfloats(bytes);
}

typedef vfloat float_cells[FLOAT_TILE_ROWS][JN_TOKEN_TILE];

INLINE void add_columns(float_cells sums, jn_type type, const uint8_t *const *rows,
                        const float *const *x, size_t n_tokens, size_t column)
{
    vfloat w[FLOAT_TILE_ROWS];
    UNROLL
    for (size_t r = 0; r < FLOAT_TILE_ROWS; r++) {
        w[r] = load_as(type, rows[r] + column * value_bytes(type));
    }
    UNROLL
    for (size_t t = 0; t < n_tokens; t++) {
        vfloat input = load(x[t] + column);
        PIN(input);
        UNROLL
        for (size_t r = 0; r < FLOAT_TILE_ROWS; r++) {
            sums[r][t] = fma_(w[r], input, sums[r][t]);
        }
    }
}

/* Word i of a sum takes every WORDS-th column, in order, however many tokens there are. Rows and
 * tokens past the end repeat the last. */
INLINE void float_cell(const jn_product *p, jn_type type, size_t row, size_t token, size_t n_tokens)
{
    const uint8_t *rows[FLOAT_TILE_ROWS];
    const float *x[JN_TOKEN_TILE];
    float_cells sums;
    UNROLL
    for (size_t r = 0; r < FLOAT_TILE_ROWS; r++) {
        rows[r] = p->weights + jn_min(row + r, p->n_rows - 1) * p->row_bytes;
        UNROLL
        for (size_t t = 0; t < n_tokens; t++) {
            x[t] = p->floats + jn_min(token + t, p->n_tokens - 1) * p->input_stride;
            sums[r][t] = (vfloat){0};
        }
    }
    const size_t n_whole = p->n_columns / WORDS * WORDS;
    const size_t n_left = p->n_columns - n_whole;
    if (n_left) { /* first, so that no sum is live across the calls to memcpy */
        uint8_t row_tails[FLOAT_TILE_ROWS][VECTOR_BYTES] = {{0}};
        float x_tails[JN_TOKEN_TILE][WORDS] = {{0}};
        const uint8_t *short_rows[FLOAT_TILE_ROWS];
        const float *short_x[JN_TOKEN_TILE];
        UNROLL
        for (size_t r = 0; r < FLOAT_TILE_ROWS; r++) {
            short_rows[r] = memcpy(row_tails[r], rows[r] + n_whole * value_bytes(type),
                                   n_left * value_bytes(type));
        }
        UNROLL
        for (size_t t = 0; t < n_tokens; t++) {
            short_x[t] = memcpy(x_tails[t], x[t] + n_whole, n_left * sizeof(float));
        }
        add_columns(sums, type, short_rows, short_x, n_tokens, 0);
    }
    uintptr_t ahead = address_of_row(p, row + FLOAT_TILE_ROWS);
    for (size_t column = 0; column < n_whole; column += WORDS) {
        if (token == 0) {
            stream_in(&ahead, value_bytes(type) * FLOAT_TILE_ROWS * WORDS);
        }
        add_columns(sums, type, rows, x, n_tokens, column);
    }
    UNROLL
    for (size_t r = 0; r < FLOAT_TILE_ROWS; r++) {
        UNROLL
        for (size_t t = 0; t < n_tokens; t++) {
            p->out[(token + t) * JN_PANEL_ROWS + jn_min(row + r, p->n_rows - 1)] =
                sum_floats(sums[r][t]);
        }
    }
}

INLINE void float_product(const jn_product *p, jn_type type, size_t tokens_at_once)
{
    for (size_t token = 0; token < p->n_tokens; token += tokens_at_once) {
        for (size_t row = 0; row < p->n_rows; row += FLOAT_TILE_ROWS) {
            float_cell(p, type, row, token, tokens_at_once);
        }
    }
}

/* Where a line is only two vectors, there are registers for more rows. */
enum { STRIP_TILES = WORDS == 16 ? 2 : 1, STRIP_ROWS = STRIP_TILES * JN_TOKEN_TILE };

INLINE void strip_cell(const jn_strip_product *p, jn_type type, size_t row, size_t n_rows,
                       size_t column)
{
    const size_t line_bytes = JN_STRIP * value_bytes(type);
    const uint8_t *strip = (const uint8_t *)p->strip + column * value_bytes(type);
    const float *a = p->a + row * p->a_stride;
    vfloat sums[STRIP_ROWS][STRIP_VECTORS] = {{{0}}};
    for (size_t i = 0; i < p->depth; i++) {
        prefetch(strip, i * line_bytes + 4096, line_bytes);
        UNROLL
        for (size_t c = 0; c < STRIP_VECTORS; c++) {
            const vfloat line =
                load_as(type, strip + i * line_bytes + c * WORDS * value_bytes(type));
            UNROLL
            for (size_t r = 0; r < n_rows; r++) {
                sums[r][c] = fma_(line, splat(a[r * p->a_stride + i]), sums[r][c]);
            }
        }
    }
    UNROLL
    for (size_t r = 0; r < n_rows; r++) {
        UNROLL
        for (size_t c = 0; c < STRIP_VECTORS; c++) {
            store(p->out + (row + r) * p->out_stride + column + c * WORDS, sums[r][c]);
        }
    }
}

INLINE void strip_rows(const jn_strip_product *p, jn_type type, size_t row, size_t n_rows)
{
    NO_UNROLL
    for (size_t column = 0; column < JN_STRIP; column += (size_t)STRIP_VECTORS * WORDS) {
        strip_cell(p, type, row, n_rows, column);
    }
}

INLINE void strip_product(const jn_strip_product *p, jn_type type)
{
    size_t row = 0;
    for (; row + STRIP_ROWS <= p->n_rows; row += STRIP_ROWS) {
        strip_rows(p, type, row, STRIP_ROWS);
    }
    if (STRIP_TILES > 1 && row < p->n_rows) {
        strip_rows(p, type, row, JN_TOKEN_TILE);
    }
}

static void strip_product_f16(const jn_strip_product *product)
{
    strip_product(product, JN_F16);
}

static void strip_product_f32(const jn_strip_product *product)
{
    strip_product(product, JN_F32);
}

enum { LINE_VECTORS = JN_STRIP / WORDS };

/* Turns `recalled`, which is k S for token t, into that for the next token if there is one. So the
 * state is read and written once for each token. */
INLINE void delta_step(const jn_delta_strip *s, size_t t, vfloat recalled[LINE_VECTORS],
                       bool has_next)
{
    const size_t size = s->size;
    const float *q = s->q + t * size;
    const float *k = s->k + t * size;
    const vfloat decay = splat(s->decay[t]);
    float *state = s->state;
    vfloat change[LINE_VECTORS];
    vfloat out[LINE_VECTORS];
    UNROLL
    for (size_t c = 0; c < LINE_VECTORS; c++) {
        change[c] = fma_(-decay, recalled[c], load(s->v + t * size + c * WORDS)) * s->beta[t];
        out[c] = recalled[c] = (vfloat){0};
    }
    for (size_t i = 0; i < size; i++, state += JN_STRIP) {
        const vfloat key = splat(k[i]);
        const vfloat query = splat(q[i]);
        const vfloat next_key = splat(has_next ? k[size + i] : 0);
        if (!has_next) {
            prefetch(state, size * JN_STRIP * sizeof *state, JN_STRIP * sizeof *state);
        }
        UNROLL
        for (size_t c = 0; c < LINE_VECTORS; c++) {
            const vfloat value = fma_(key, change[c], load(state + c * WORDS) * decay);
            store(state + c * WORDS, value);
            out[c] = fma_(query, value, out[c]);
            recalled[c] = has_next ? fma_(next_key, value, recalled[c]) : recalled[c];
        }
    }
    UNROLL
    for (size_t c = 0; c < LINE_VECTORS; c++) {
        store(s->out + t * size + c * WORDS, out[c]);
    }
}

static void delta(const jn_delta_strip *s)
{
    vfloat recalled[LINE_VECTORS] = {{0}};
    for (size_t i = 0; i < s->size; i++) {
        UNROLL
        for (size_t c = 0; c < LINE_VECTORS; c++) {
            recalled[c] =
                fma_(splat(s->k[i]), load(s->state + i * JN_STRIP + c * WORDS), recalled[c]);
        }
    }
    for (size_t t = 0; t + 1 < s->n_tokens; t++) {
        delta_step(s, t, recalled, true);
    }
    delta_step(s, s->n_tokens - 1, recalled, false);
}

#endif
