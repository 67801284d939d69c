/* Vector types, and the operations that the compilers spell alike on every instruction set. The
 * including file defines VECTOR_BYTES.
 *
 * A vector is one, two or four LANES of 16 bytes. The integer kernels give each lane a row of the
 * matrix and never move data between lanes, which is why one source serves every width. */
#ifndef JN_BACKENDS_CPU_SIMD_VECTOR_H
#define JN_BACKENDS_CPU_SIMD_VECTOR_H

#include "backends/cpu/kernels.h"
#include "base/sizes.h"

#include <string.h>

/* Kernels take the tensor type and small counts as constant arguments, and need both of these for
 * the constants to fold. */
#ifdef JN_COMPACT_KERNELS /* for sanitizers and emulation, where folding takes minutes to compile  \
                           */
#define INLINE static inline
#define UNROLL
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#endif
#define NO_UNROLL _Pragma("GCC unroll 1")

enum { WORDS = VECTOR_BYTES / 4 };

typedef int32_t vint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vuint __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vshort __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vushort __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t vbyte __attribute__((vector_size(VECTOR_BYTES)));
typedef float vfloat __attribute__((vector_size(VECTOR_BYTES)));

/* What the kernels need to know of a quantised type. */
typedef struct layout {
    jn_type type;
    size_t block_bytes;
    bool wide;        /* a block has 256 values and integer scales, not 32 values */
    size_t group;     /* the values that share a scale: 16 or 32 */
    int largest_code; /* codes run from 0 to this, or are signed bytes if it is 0 */
    int offset;       /* to take from each code */
    bool has_min;
    size_t head; /* where the 16 bytes with the F16 factors start; if not at 0, those come last */
    bool d_is_high; /* the factor d is the high half of its word */
} layout;

INLINE size_t slab_bytes_of(layout l)
{
    return l.wide ? l.block_bytes : 8 * l.block_bytes;
}

INLINE vfloat load(const float *x)
{
    vfloat v;
    memcpy(&v, x, sizeof v);
    return v;
}

INLINE void store(float *out, vfloat v)
{
    memcpy(out, &v, sizeof v);
}

INLINE vint load_bytes(const void *bytes)
{
    vint v;
    memcpy(&v, bytes, sizeof v);
    return v;
}

INLINE vint splat_int(int32_t value)
{
    return (vint){0} + value;
}

INLINE vint splat_word_at(const void *bytes)
{
    int32_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return splat_int(word);
}

INLINE vfloat splat(float value)
{
    return value - (vfloat){0}; /* unlike adding 0, this changes no value and so costs nothing */
}

INLINE vfloat to_floats(vint v)
{
    return __builtin_convertvector(v, vfloat);
}

/* Adding 1.5 * 2^23 rounds to an integer, which is left in the low bits of the sum. */
#define ROUNDER splat(0x1.8p23F)

/* Asks for the bytes that lie `distance` past `base`, which need not exist. */
INLINE void prefetch(const void *base, size_t distance, size_t size)
{
    UNROLL
    for (size_t at = 0; at < size; at += 64) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its object. */
        __builtin_prefetch((const void *)((uintptr_t)base + distance + at), 0, 2);
    }
}

/* Keeps GCC from gathering the requests for an address into one burst. Clang does not, and would
 * take this for a store. */
#ifdef __clang__
#define KEEP_PLACE(address) (void)0
#else
#define KEEP_PLACE(address) __asm__ volatile("" : "+r"(address))
#endif

enum { STREAM_LEAD = 4096 };

/* Reading rows side by side defeats the hardware's prefetcher. So while some are read, the next are
 * asked for in the order of their addresses: `size` bytes from `*ahead`, which moves on. An x86
 * core drops the requests that it has no room for, so there each line is asked for twice. */
INLINE void stream_in(uintptr_t *ahead, size_t size)
{
    prefetch(NULL, *ahead + STREAM_LEAD, size);
#ifdef __x86_64__
    prefetch(NULL, *ahead, size);
#endif
    *ahead += size;
}

/* Part `i` of `n` of the same, in whole lines. A burst of more than a few requests is mostly lost.
 */
INLINE void stream_part(uintptr_t *ahead, size_t size, size_t i, size_t n)
{
    const size_t n_lines = (size + 63) / 64;
    UNROLL
    for (size_t line = i * n_lines / n; line < (i + 1) * n_lines / n; line++) {
        KEEP_PLACE(*ahead);
        stream_in(ahead, jn_min(64, size - 64 * line));
    }
}

INLINE uintptr_t address_of_row(const jn_product *p, size_t row)
{
    return (uintptr_t)p->weights + row * p->row_bytes;
}

#endif
