/* Reading the same block of four rows for `sdot` or `smmla`.
 *
 * A CELL is a vector of four results: CELL_TOKENS tokens by CELL_ROWS rows. One instruction adds a
 * RUN of columns to it, and wants the bytes of its rows, and of its tokens, MIXED in one vector. */
#ifndef JN_BACKENDS_CPU_SIMD_UNPACK_ARM_H
#define JN_BACKENDS_CPU_SIMD_UNPACK_ARM_H

#include "backends/cpu/simd/unpack.h"
#ifdef HAS_I8MM
#include "backends/cpu/simd/cells_i8mm.h"
#else
#include "backends/cpu/simd/cells_dotprod.h"
#endif

enum { RUN = 16 / CELL_ROWS, CELLS_IN_FOUR = 4 / CELL_ROWS /* rows */ };

/* GCC would copy one register of zeros, which takes a turn where clearing does not. */
INLINE vint zeros(void)
{
    vint v;
    __asm__ volatile("movi %0.2d, #0" : "=w"(v));
    return v;
}

/* A loop whose count is a constant once it is inlined. */
#define UNROLLED(i, n)                                                                             \
    UNROLL                                                                                         \
    for (size_t i = 0, i##_end = (n); (i) < i##_end; (i)++)

typedef struct four_rows {
    const uint8_t *blocks[4];
} four_rows;

/* Rows past the product's end repeat its last. */
INLINE four_rows rows_from(const jn_product *p, size_t row, size_t offset)
{
    four_rows rows;
    UNROLLED (j, 4) {
        rows.blocks[j] = p->weights + jn_min(row + j, p->n_rows - 1) * p->row_bytes + offset;
    }
    return rows;
}

INLINE four_rows rows_after(four_rows rows, size_t n_bytes)
{
    UNROLLED (j, 4) {
        rows.blocks[j] += n_bytes;
    }
    return rows;
}

/* The same for a loop, where the compiler would keep an address for each load. */
INLINE void move_on(four_rows *rows, size_t n_bytes)
{
    *rows = rows_after(*rows, n_bytes);
    UNROLLED (j, 4) {
        __asm__("" : "+r"(rows->blocks[j]));
    }
}

INLINE lanes row_of(const four_rows *rows, size_t j)
{
    return lanes_of(rows->blocks[j], 0, 0);
}

/* Bytes that wait in registers for a later piece. Each array holds 16 bytes of each row, mixed if
 * `is_mixed`, and is for the even or the odd pieces. */
typedef struct packed_bytes {
    bool is_mixed;
    vint lows[2][4], tops[2][4];
} packed_bytes;

INLINE void arrange(vint out[4], const vint by_row[4], bool is_mixed)
{
    vint mixed[4];
    mix_rows(mixed, by_row);
    UNROLLED (i, 4) {
        out[i] = is_mixed ? mixed[i] : by_row[i];
    }
}

INLINE void read_bytes(vint out[4], const four_rows *rows, size_t offset, bool is_mixed)
{
    vint by_row[4];
    UNROLLED (j, 4) {
        by_row[j] = load_bytes(rows->blocks[j] + offset);
    }
    arrange(out, by_row, is_mixed);
}

/* The order in which a block's pieces of 16 columns must be read. */
INLINE size_t piece_in_turn(layout l, size_t turn)
{
    return l.type == JN_Q6_K ? turn / 8 * 8 + turn % 2 * 4 + (turn & 2) + turn / 4 % 2 : turn;
}

/* Reads what the piece needs and earlier ones did not. The common types are mixed while they are
 * still packed, which halves the shuffles. */
INLINE void read_piece(packed_bytes *p, layout l, const four_rows *rows, size_t piece)
{
    vint *lows = p->lows[piece % 2];
    vint *tops = p->tops[piece % 2];
    if (l.type == JN_Q4_K || l.type == JN_Q5_K) {
        if (piece % 4 < 2) {
            const size_t start = l.type == JN_Q4_K ? 16 : 48;
            read_bytes(lows, rows, start + piece / 4 * 32 + piece % 2 * 16, p->is_mixed);
        }
        if (l.type == JN_Q5_K && piece % 8 < 2) {
            read_bytes(tops, rows, 16 + piece % 2 * 16, p->is_mixed);
        }
    } else if (l.type == JN_Q6_K) {
        if (piece % 8 < 4) {
            read_bytes(lows, rows, piece / 8 * 64 + piece % 4 * 16, p->is_mixed);
        }
        if (piece % 8 < 2) {
            read_bytes(tops, rows, 128 + piece / 8 * 32 + piece % 2 * 16, p->is_mixed);
        }
    } else if (l.type != JN_Q4_0) {
        vint by_row[4];
        UNROLLED (j, 4) {
            by_row[j] = (vint)((vbyte)codes_of(l, row_of(rows, j), piece) - (uint8_t)l.offset);
        }
        arrange(lows, by_row, p->is_mixed);
    } else if (piece == 0) {
        read_bytes(lows, rows, 2, p->is_mixed);
        UNROLLED (i, 4) {
            lows[i] = (vint)((vbyte)lows[i] ^ 0x88); /* takes 8 from each nibble, as signed */
            PIN(lows[i]);
        }
    }
}

/* A code from a nibble of `lows` and `width` bits of `tops`, less its offset, in two steps. */
INLINE vint join_bits(layout l, vint lows, bool is_high, vint tops, int from, int width)
{
    const uint8x16_t nibble = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const vint table = move_bits((vint)nibble, from % 4, width, 4);
    const uint8x16_t top = vqtbl1q_u8((uint8x16_t)table - (uint8_t)l.offset,
                                      (uint8x16_t)move_bits(tops, from / 4 * 4, 4, 0));
    uint8x16_t low_bits = vdupq_n_u8(15);
    PIN(low_bits); /* or Clang makes it anew for each use */
    return (vint)(is_high ? vsriq_n_u8(top, (uint8x16_t)lows, 4)
                          : vbslq_u8(low_bits, (uint8x16_t)lows, top));
}

/* Vector i of the piece that was just read, less the offset. Q4_0's codes come times 16. */
INLINE vint signed_codes(const packed_bytes *p, layout l, size_t piece, size_t i)
{
    const vint lows = p->lows[l.type == JN_Q4_0 ? 0 : piece % 2][i];
    switch (l.type) {
    case JN_Q4_0:
        return (vint)(piece ? (vbyte)lows & 0xF0 : (vbyte)lows << 4);
    case JN_Q4_K:
        return move_bits(lows, (int)(piece / 2 % 2 * 4), 4, 0);
    case JN_Q5_K:
        return join_bits(l, lows, piece / 2 % 2, p->tops[piece % 2][i], (int)(piece / 2), 1);
    case JN_Q6_K:
        return join_bits(l, lows, piece / 4 % 2, p->tops[piece % 2][i], (int)(piece & 6), 2);
    default:
        return lows;
    }
}

/* The d that goes with signed_codes(). */
INLINE vfloat signed_factor(layout l, vfloat d)
{
    return l.type == JN_Q4_0 ? d * 0.0625F : d;
}

/* All of a block but its codes. In every vector, word j belongs to row j. */
typedef struct block_heads {
    vfloat d, m;
    vint scales[4], mins[4]; /* a byte for each group; scales are signed unless there are mins */
} block_heads;

INLINE vint bytes_of_shorts(vint first, vint second)
{
    return (vint)vuzp1q_u8((uint8x16_t)first, (uint8x16_t)second);
}

INLINE void read_wide_heads(block_heads *h, layout l, const four_rows *rows)
{
    vint by_row[4];
    UNROLLED (j, 4) {
        by_row[j] = load_bytes(rows->blocks[j] + l.head);
    }
    factors_of(l, by_row, &h->d, &h->m);
    if (l.type == JN_Q4_K || l.type == JN_Q5_K) {
        vint words[4];
        transpose(words, by_row);
        const uint8x16_t last = (uint8x16_t)words[3];
        const uint8x16_t tops[2] = {(uint8x16_t)words[1] >> 2, (uint8x16_t)words[2] >> 2};
        h->scales[0] = move_bits(words[1], 0, 6, 0);
        h->scales[1] = (vint)vbslq_u8(vdupq_n_u8(15), last, tops[0]);
        h->mins[0] = move_bits(words[2], 0, 6, 0);
        h->mins[1] = (vint)vsriq_n_u8(tops[1], last, 4);
        return;
    }
    UNROLLED (j, 4) {
        const lanes b = row_of(rows, j);
        by_row[j] = l.type == JN_Q6_K || l.type == JN_Q2_K
                        ? bytes_at(b, l.type == JN_Q6_K ? 192 : 0)
                        : bytes_of_shorts(scales_of(l, b, 0), scales_of(l, b, 1));
    }
    transpose(h->scales, by_row);
    UNROLLED (i, l.type == JN_Q2_K ? 4 : 0) {
        h->mins[i] = move_bits(h->scales[i], 4, 4, 0);
        h->scales[i] = move_bits(h->scales[i], 0, 4, 0);
    }
}

INLINE void read_heads(block_heads *h, layout l, const four_rows *rows)
{
    *h = (block_heads){0};
    if (l.wide) {
        read_wide_heads(h, l, rows);
        return;
    }
    uint16x8_t by_row[4];
    UNROLLED (j, 4) {
        by_row[j] = (uint16x8_t)load_bytes(rows->blocks[j]);
        PIN(by_row[j]); /* or Clang loads each half to its lane, and adds up an address for each */
    }
    const float16x8_t both = (float16x8_t)zip32((vint)vzip1q_u16(by_row[0], by_row[1]),
                                                (vint)vzip1q_u16(by_row[2], by_row[3]), false);
    h->d = vcvt_f32_f16(vget_low_f16(both));
    h->m = vcvt_high_f32_f16(both);
}

/* Word i is group g's scale in row which[i]. */
INLINE vint scales_for(layout l, const block_heads *h, size_t g, vuint which)
{
    const vint words = h->scales[g / 4];
    if (l.has_min) {
        return look_up(words, (vint)(4 * which + (uint32_t)(g % 4) + 0x80808000));
    }
    const vshort shorts = (g % 2 ? (vshort)words : (vshort)((vushort)words << 8)) >> 8;
    return look_up((vint)shorts, (vint)((4 * which + (uint32_t)(g & 2)) * 0x01010101 + 0x01010100));
}

#endif
