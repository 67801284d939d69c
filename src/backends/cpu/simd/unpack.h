/* The quantised types, read with one row in each lane. formats/blocks.c says the same in plain C.
 */
#ifndef JN_BACKENDS_CPU_SIMD_UNPACK_H
#define JN_BACKENDS_CPU_SIMD_UNPACK_H

#include "formats/blocks.h"

enum { Z = 128 }; /* the index that looks up 0 */

INLINE layout layout_of(jn_type type)
{
    /* type, block_bytes, wide, group, largest_code, offset, has_min, head, d_is_high */
    switch (type) {
    case JN_Q4_0:
        return (layout){type, 18, false, 32, 15, 8, false, 0, false};
    case JN_Q4_1:
        return (layout){type, 20, false, 32, 15, 0, true, 0, false};
    case JN_Q5_0:
        return (layout){type, 22, false, 32, 31, 16, false, 0, false};
    case JN_Q5_1:
        return (layout){type, 24, false, 32, 31, 0, true, 0, false};
    case JN_Q8_0:
        return (layout){type, 34, false, 32, 0, 0, false, 0, false};
    case JN_IQ4_NL:
        return (layout){type, 18, false, 32, 0, 0, false, 0, false};
    case JN_Q2_K:
        return (layout){type, 84, true, 16, 3, 0, true, 68, false};
    case JN_Q3_K:
        return (layout){type, 110, true, 16, 7, 4, false, 94, true};
    case JN_Q4_K:
        return (layout){type, 144, true, 32, 15, 0, true, 0, false};
    case JN_Q5_K:
        return (layout){type, 176, true, 32, 31, 0, true, 0, false};
    case JN_Q6_K:
        return (layout){type, 210, true, 16, 63, 32, false, 194, true};
    default:
        return (layout){JN_IQ4_XS, 136, true, 32, 0, 0, false, 0, false};
    }
}

/* Within each lane, word j of out[i] is word i of v[j]. */
INLINE void transpose(vint out[4], const vint v[4])
{
    UNROLL
    for (size_t i = 0; i < 4; i++) {
        out[i] = zip64(zip32(v[0], v[1], i / 2), zip32(v[2], v[3], i / 2), i % 2);
    }
}

/* A vector's view of the same block in a set of WORDS rows. It takes four to see 16 bytes of each.
 */
typedef struct lanes {
    const uint8_t *block;
    size_t row_bytes;
    size_t j;
    bool is_across;
    size_t slab_bytes; /* If not 0, `block` is the first of a slab, */
    size_t start;      /* and the one in view lies this far on. */
} lanes;

/* A lane is a row. View j has rows j, j + 4 and so on, so that gathering a word from each of the
 * four leaves them in order. */
INLINE lanes lanes_of(const uint8_t *block, size_t row_bytes, size_t j)
{
    return (lanes){block, row_bytes, j, false, 0, 0};
}

/* A word is a row, and view j has bytes 4 j to 4 j + 3 of the 16. The compiler shares the loads and
 * shuffles among the views, as long as nothing is stored between them. */
INLINE lanes words_of(const uint8_t *block, size_t row_bytes, size_t j)
{
    return (lanes){block, row_bytes, j, true, 0, 0};
}

/* The same view of block g of a whole slab. Small blocks straddle the 32 bytes that are cheapest to
 * transpose, so this cuts their words from those of the slab, which all its blocks share. */
INLINE lanes slab_words_of(layout l, const uint8_t *slab, size_t row_bytes, size_t g)
{
    return (lanes){slab, row_bytes, 0, true, 8 * l.block_bytes, g * l.block_bytes};
}

/* Which 16 bytes to read. Halves are of 32 bytes that are all wanted sooner or later. */
typedef enum extent { FIRST_HALF, SECOND_HALF, ALONE } extent;

INLINE vint lanes_at(lanes b, size_t j, size_t offset, extent e)
{
    const uint8_t *first = b.block + j * b.row_bytes + offset;
#ifdef LOAD_HALF_LANES
    if (e != ALONE) {
        return LOAD_HALF_LANES(first, 4 * b.row_bytes, e == SECOND_HALF);
    }
#endif
    return load_lanes(first + (e == SECOND_HALF ? 16 : 0), 4 * b.row_bytes);
}

INLINE vint words_at(lanes b, size_t j, size_t offset, extent e)
{
    return zip64(zip32(lanes_at(b, 0, offset, e), lanes_at(b, 1, offset, e), j / 2),
                 zip32(lanes_at(b, 2, offset, e), lanes_at(b, 3, offset, e), j / 2), j % 2);
}

INLINE vuint slab_word(lanes b, size_t index)
{
    const size_t offset = index / 8 * 32;
    const extent half = index / 4 % 2 ? SECOND_HALF : FIRST_HALF;
    return (vuint)words_at(b, index % 4, offset, offset + 32 <= b.slab_bytes ? half : ALONE);
}

INLINE vint extent_at(lanes b, size_t offset, extent e)
{
    if (b.slab_bytes) {
        const size_t at = b.start + offset + (e == SECOND_HALF ? 16 : 0) + 4 * b.j;
        const vuint word = slab_word(b, at / 4);
        return (vint)(at % 4 ? word >> 16 | slab_word(b, at / 4 + 1) << 16 : word);
    }
    return b.is_across ? words_at(b, b.j, offset, e) : lanes_at(b, b.j, offset, e);
}

INLINE vint bytes_at(lanes b, size_t offset)
{
    return extent_at(b, offset, ALONE);
}

/* Piece `index` of an even number that start at `offset`. */
INLINE vint piece_at(lanes b, size_t offset, size_t index)
{
    return extent_at(b, offset + index / 2 * 32, index % 2 ? SECOND_HALF : FIRST_HALF);
}

/* Each row's factors d and m, as jn_block has them, from the word that holds both. */
INLINE void factors_in(layout l, vint both, vfloat *d, vfloat *m)
{
    *d = halves_of_words(both, l.d_is_high);
    *m = l.has_min ? halves_of_words(both, true) : (vfloat){0};
    *m = l.has_min && l.wide ? -*m : *m;
}

/* The same from the four vectors of heads. */
INLINE void factors_of(layout l, const vint heads[4], vfloat *d, vfloat *m)
{
    vint words[4];
    transpose(words, heads);
    factors_in(l, words[l.head ? 3 : 0], d, m);
}

/* The one float step for each block. */
INLINE vfloat add_block(layout l, vfloat total, vfloat scale, vfloat d, vint sum, vfloat m,
                        vint min_sum)
{
    const vfloat block =
        l.has_min ? fma_(d, to_floats(sum), m * to_floats(min_sum)) : d * to_floats(sum);
    return fma_(scale, block, total);
}

/* In these, `piece` counts runs of 16 values, and `run` counts pieces. */
INLINE vint nibbles(lanes b, size_t offset, size_t piece, size_t run)
{
    const size_t index = piece / (2 * run) * run + piece % run;
    const vint bytes = run == 1 ? bytes_at(b, offset + 16 * index) : piece_at(b, offset, index);
    return move_bits(bytes, (int)(piece / run % 2 * 4), 4, 0);
}

INLINE vint two_bits(lanes b, size_t offset, size_t piece, int to)
{
    return move_bits(piece_at(b, offset, piece / 8 * 2 + piece % 2), (int)(piece % 8 / 2 * 2), 2,
                     to);
}

INLINE vint top_bits(lanes b, size_t offset, size_t piece, int to)
{
    return move_bits(piece_at(b, offset, piece % 2), (int)(piece / 2), 1, to);
}

INLINE vint fifth_bits(lanes b, size_t offset, size_t piece)
{
    static const uint8_t which_byte[16] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
    static const uint8_t own_word[16] = {0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12};
    static const uint8_t which_bit[16] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const size_t byte = offset + 2 * piece;
    const vbyte indices = b.is_across ? (vbyte)splat_lane(own_word) + (uint8_t)(byte % 4 + b.j / 2)
                                      : (vbyte)splat_lane(which_byte) + (uint8_t)byte;
    const vbyte bits =
        (vbyte)(b.is_across ? splat_word_at(which_bit + 4 * b.j) : splat_lane(which_bit));
    b.j = b.is_across ? byte / 4 : b.j;
    const vbyte spread = (vbyte)look_up(bytes_at(b, 0), (vint)indices);
    return (vint)((vbyte)((spread & bits) == bits) & 16);
}

INLINE vint iq4_values(vint indices)
{
    static const int8_t values[16] = JN_IQ4_VALUES;
    return look_up(splat_lane(values), indices);
}

INLINE vint codes_of(layout l, lanes b, size_t piece)
{
    switch (l.type) {
    case JN_Q4_0:
        return nibbles(b, 2, piece, 1);
    case JN_Q4_1:
        return nibbles(b, 4, piece, 1);
    case JN_Q5_0:
        return nibbles(b, 6, piece, 1) | fifth_bits(b, 2, piece);
    case JN_Q5_1:
        return nibbles(b, 8, piece, 1) | fifth_bits(b, 4, piece);
    case JN_Q8_0:
        return piece_at(b, 2, piece);
    case JN_IQ4_NL:
        return iq4_values(nibbles(b, 2, piece, 1));
    case JN_Q2_K:
        return two_bits(b, 16, piece, 0);
    case JN_Q3_K:
        return two_bits(b, 32, piece, 0) | top_bits(b, 0, piece, 2);
    case JN_Q4_K:
        return nibbles(b, 16, piece, 2);
    case JN_Q5_K:
        return nibbles(b, 48, piece, 2) | top_bits(b, 16, piece, 4);
    case JN_Q6_K:
        return nibbles(b, 0, piece, 4) | two_bits(b, 128, piece, 4);
    default:
        return iq4_values(nibbles(b, 8, piece, 1));
    }
}

/* `spread` has the index of each byte between two that look up 0. */
INLINE vint spread_bytes(vint bytes, const uint8_t spread[17], bool is_signed)
{
    return is_signed ? (vint)((vshort)look_up(bytes, splat_lane(spread)) >> 8)
                     : look_up(bytes, splat_lane(spread + 1));
}

/* The first or second eight bytes of each lane, as 16-bit numbers. */
INLINE vint widen(vint bytes, size_t half, bool is_signed)
{
    static const uint8_t spread[2][17] = {
        {Z, 0, Z, 1, Z, 2, Z, 3, Z, 4, Z, 5, Z, 6, Z, 7, Z},
        {Z, 8, Z, 9, Z, 10, Z, 11, Z, 12, Z, 13, Z, 14, Z, 15, Z},
    };
    return spread_bytes(bytes, spread[half], is_signed);
}

/* The eight scales and then the eight minimums of Q4_K or Q5_K, as bytes. */
INLINE vint six_bit_numbers(vint head)
{
    static const uint8_t low[16] = {4, 5, 6, 7, 12, 13, 14, 15, 8, 9, 10, 11, 12, 13, 14, 15};
    static const uint8_t top[16] = {Z, Z, Z, Z, 4, 5, 6, 7, Z, Z, Z, Z, 8, 9, 10, 11};
    static const uint32_t shifts[4] = {0, 0, 0, 4};
    static const uint32_t masks[4] = {0x3F3F3F3F, 0x0F0F0F0F, 0x3F3F3F3F, 0x0F0F0F0F};
    const vuint lows = (vuint)look_up(head, splat_lane(low)) >> (vuint)splat_lane(shifts);
    return ((vint)lows & splat_lane(masks)) | move_bits(look_up(head, splat_lane(top)), 6, 2, 4);
}

/* The same from words: four scales for numbers 0 and 1, and four minimums for 2 and 3. */
INLINE vint six_bit_quad(const uint8_t *block, size_t row_bytes, size_t number)
{
    const vint first = bytes_at(words_of(block, row_bytes, 1 + number / 2), 0);
    const vint last = bytes_at(words_of(block, row_bytes, 3), 0);
    return number % 2 ? move_bits(last, (int)(number / 2 * 4), 4, 0) | move_bits(first, 6, 2, 4)
                      : move_bits(first, 0, 6, 0);
}

/* The first or second two bytes of each word, as 16-bit numbers. */
INLINE vint widen_words(vint words, size_t half, bool is_signed)
{
    static const uint8_t spread[2][17] = {
        {Z, 0, Z, 1, Z, 4, Z, 5, Z, 8, Z, 9, Z, 12, Z, 13, Z},
        {Z, 2, Z, 3, Z, 6, Z, 7, Z, 10, Z, 11, Z, 14, Z, 15, Z},
    };
    return spread_bytes(words, spread[half], is_signed);
}

INLINE vint q3_k_scales(vint head)
{
    static const uint8_t low[16] = {2, 3, 4, 5, 6, 7, 8, 9, 2, 3, 4, 5, 6, 7, 8, 9};
    static const uint32_t low_shifts[4] = {0, 0, 4, 4};
    static const uint32_t top_shifts[4] = {0, 2, 4, 6};
    const vuint lows = (vuint)look_up(head, splat_lane(low)) >> (vuint)splat_lane(low_shifts);
    const vuint tops = (vuint)look_up(head, splat_int(0x0D0C0B0A)) >> (vuint)splat_lane(top_shifts);
    return (vint)((vbyte)(move_bits((vint)lows, 0, 4, 0) | move_bits((vint)tops, 0, 2, 4)) - 32);
}

/* Multiplying lifts the wanted bits to the top of each 16, where one shift serves them all. */
INLINE vint iq4_xs_scales(vint head)
{
    static const uint8_t low[16] = {4, 5, 4, 5, 4, 5, 4, 5, 6, 7, 6, 7, 6, 7, 6, 7};
    static const uint16_t low_lifts[8] = {4096, 256, 16, 1, 4096, 256, 16, 1};
    static const uint16_t top_lifts[8] = {16384, 4096, 1024, 256, 64, 16, 4, 1};
    const vushort lows = (vushort)look_up(head, splat_lane(low)) * (vushort)splat_lane(low_lifts);
    const vushort tops =
        (vushort)look_up(head, splat_int(0x03020302)) * (vushort)splat_lane(top_lifts);
    return (vint)((lows >> 12 | tops >> 14 << 4) - 32);
}

/* The scales and minimums of groups 8 * half to 8 * half + 7 of a wide block, in 16 bits. */
INLINE vint scales_of(layout l, lanes b, size_t half)
{
    switch (l.type) {
    case JN_Q2_K:
        return widen(move_bits(bytes_at(b, 0), 0, 4, 0), half, false);
    case JN_Q3_K:
        return widen(q3_k_scales(bytes_at(b, l.head)), half, true);
    case JN_Q6_K:
        return widen(bytes_at(b, 192), half, true);
    case JN_IQ4_XS:
        return iq4_xs_scales(bytes_at(b, 0));
    default:
        return widen(six_bit_numbers(bytes_at(b, 0)), 0, false);
    }
}

INLINE vint mins_of(layout l, lanes b, size_t half)
{
    return l.type == JN_Q2_K ? widen(move_bits(bytes_at(b, 0), 4, 4, 0), half, false)
                             : widen(six_bit_numbers(bytes_at(b, 0)), 1, false);
}

/* In each row's word, the scales or the minimums of groups 2 * pair and the next. */
INLINE vint pair_of(layout l, const uint8_t *block, size_t row_bytes, size_t pair, bool of_mins)
{
    if (l.type == JN_Q4_K || l.type == JN_Q5_K) {
        return widen_words(six_bit_quad(block, row_bytes, (of_mins ? 2 : 0) + pair / 2), pair % 2,
                           false);
    }
    if (l.type == JN_Q6_K) {
        return widen_words(bytes_at(words_of(block, row_bytes, pair / 2), 192), pair % 2, true);
    }
    vint by_row[4];
    UNROLL
    for (size_t j = 0; j < 4; j++) {
        const lanes b = lanes_of(block, row_bytes, j);
        by_row[j] = of_mins ? mins_of(l, b, pair / 4) : scales_of(l, b, pair / 4);
    }
    vint pairs[4];
    transpose(pairs, by_row);
    return pairs[pair % 4];
}

/* The input's sums for those same groups. */
INLINE const int16_t *group_sums(layout l, const jn_codes *x, size_t half)
{
    return l.group == 16 ? x->wide.sums16 + 8 * half : x->wide.sums32;
}

#endif
