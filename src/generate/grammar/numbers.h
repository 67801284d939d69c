/* A JSON number, read byte by byte, that can always still be finished within its bounds. */
#ifndef JN_GENERATE_GRAMMAR_NUMBERS_H
#define JN_GENERATE_GRAMMAR_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

/* A fraction with bounds has at most so many digits and no exponent. Its value is then the quotient
 * of two exact doubles, which is what any correct reader makes of it. */
enum { JN_BOUNDED_DIGITS = 15 };

/* The bounds are inclusive. */
typedef struct jn_bounds {
    bool is_integer;
    int64_t least, most; /* of an integer; within +-INT64_MAX */
    int64_t step;        /* which it is a multiple of; 0 for none */
    double low, high;    /* of any other number; they may be infinite */
} jn_bounds;

/* A zeroed struct has read nothing. */
typedef struct jn_numeral {
    uint64_t digits;
    uint8_t n_digits, n_decimals, n_exponent_digits;
    uint8_t part;
    bool is_negative;
} jn_numeral;

/* Whether any number in the range can be written. */
bool jn_bounds_are_writable(const jn_bounds *range);

/* False, and then the numeral is spoilt, if no number in the range goes on with `byte`. */
bool jn_numeral_step(jn_numeral *numeral, const jn_bounds *range, uint8_t byte);
bool jn_numeral_is_whole(const jn_numeral *numeral, const jn_bounds *range);

#endif
