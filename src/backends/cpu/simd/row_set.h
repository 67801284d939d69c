/* What few.h and held.h share: WORDS rows that are read from end to end and unpacked in registers,
 * while the rows that follow are on their way from memory. */
#ifndef JN_BACKENDS_CPU_SIMD_ROW_SET_H
#define JN_BACKENDS_CPU_SIMD_ROW_SET_H

#include "backends/cpu/simd/tile.h"

enum { SLAB_QUADS = JN_SLAB / 4 };

typedef struct row_set {
    const uint8_t *block; /* the first that is not yet done */
    size_t row_bytes;     /* if 0, one row is repeated in every word */
    uintptr_t ahead;      /* the first byte that is not yet asked for */
} row_set;

INLINE row_set row_set_at(const jn_product *p, size_t row)
{
    return (row_set){p->weights + row * p->row_bytes, p->n_rows - row >= WORDS ? p->row_bytes : 0,
                     address_of_row(p, row + WORDS)};
}

/* Or the compiler keeps an address for each row, and spills them. */
INLINE void forget_addresses(row_set *set)
{
    __asm__("" : "+r"(set->block), "+r"(set->row_bytes));
}

INLINE void move_along(row_set *set, size_t n_bytes)
{
    set->block += n_bytes;
    set->ahead += WORDS * n_bytes;
    forget_addresses(set);
}

/* Those of a row that do not fill a slab. */
INLINE size_t count_odd_blocks(const jn_product *p, layout l)
{
    return l.wide ? 0 : p->n_columns % JN_SLAB / 32;
}

/* The order of a wide block's runs of 32 values, in which those that share bytes come together. */
INLINE size_t run_at(layout l, size_t i)
{
    return l.type == JN_Q6_K ? i / 4 * 4 + i % 2 * 2 + i / 2 % 2 : i;
}

INLINE vint quad_of(layout l, lanes b, size_t quad)
{
    b.j = quad % 4;
    return tile_codes(codes_of(l, b, quad / 4), l);
}

/* As stream_part(), for the `turn`-th quad of a slab, and tied to the making of `v`. Left to the
 * compiler, the requests gather in bursts, and memory idles between those. */
INLINE vint ask_ahead(const row_set *set, layout l, size_t turn, vint v)
{
    const size_t n_lines = WORDS * slab_bytes_of(l) / 64;
    UNROLL
    for (size_t i = turn * n_lines / SLAB_QUADS; i < (turn + 1) * n_lines / SLAB_QUADS; i++) {
        /* NOLINTBEGIN(performance-no-int-to-ptr): the bytes need not exist. */
        ASK_AFTER(v, set->ahead + 64 * i);
        ASK_AFTER(v, set->ahead + 64 * i + STREAM_LEAD);
        /* NOLINTEND(performance-no-int-to-ptr) */
    }
    return v;
}

/* Where the sum of narrow block g starts, which takes out the codes' offset. */
INLINE vint narrow_start(layout l, const jn_codes *x, size_t g)
{
    vint factor = splat_int(-tile_offset(l));
    if (tile_offset(l)) {
        PIN(factor); /* one multiplication, where the compiler would take four steps */
    }
    return splat_int(x->narrow.sums[g]) * factor;
}

INLINE vfloat narrow_finish(layout l, vfloat total, vint sum, vfloat d, vfloat m, const jn_codes *x,
                            size_t g)
{
    total =
        add_block(l, total, splat(x->narrow.scales[g]), d, sum, m, splat_int(x->narrow.sums[g]));
    PIN(total);
    return total;
}

INLINE void store_total(float *out, const row_set *set, vfloat total)
{
    if (set->row_bytes) {
        store(out, total);
    } else {
        *out = total[0];
    }
}

#endif
