#include "generate/grammar/numbers.h"

#include <math.h>

enum { WHOLE, POINT, FRACTION, MARK, MARK_SIGN, EXPONENT };
enum { INTEGER_DIGITS = 19, FREE_DIGITS = 24, EXPONENT_DIGITS = 2 };

static bool is_free(const jn_bounds *range)
{
    return !range->is_integer && range->low == -INFINITY && range->high == INFINITY;
}

static uint64_t power_of_ten(unsigned exponent)
{
    uint64_t power = 1;
    while (exponent--) {
        power *= 10;
    }
    return power;
}

/* Whether the range has an integer of that sign with a magnitude from `first` to `last`. */
static bool has_integer(const jn_bounds *range, bool is_negative, uint64_t first, uint64_t last)
{
    const int64_t least = is_negative ? -range->most : range->least;
    const int64_t most = is_negative ? -range->least : range->most;
    if (most < 0) {
        return false;
    }
    const uint64_t lowest = least > is_negative ? (uint64_t)least : is_negative;
    const uint64_t step = range->step ? (uint64_t)range->step : 1;
    first = first > lowest ? first : lowest;
    last = last < (uint64_t)most ? last : (uint64_t)most;
    return last / step * step >= first;
}

/* Likewise for magnitudes over 10^n_decimals. */
static bool has_fraction(const jn_bounds *range, bool is_negative, uint64_t first, uint64_t last,
                         unsigned n_decimals)
{
    const double low = is_negative ? -range->high : range->low;
    const double high = is_negative ? -range->low : range->high;
    const double scale = (double)power_of_ten(n_decimals);
    if ((double)last / scale < low) {
        return false;
    }
    while ((double)first / scale < low) {
        const uint64_t middle = first + (last - first) / 2;
        if ((double)middle / scale < low) {
            first = middle + 1;
        } else {
            last = middle;
        }
    }
    return (double)first / scale <= high;
}

/* The numeral has a digit. */
static bool can_finish(const jn_numeral *n, const jn_bounds *range)
{
    const unsigned n_left = (range->is_integer ? INTEGER_DIGITS : JN_BOUNDED_DIGITS) - n->n_digits;
    const unsigned n_whole_left = n->part == WHOLE && n->digits > 0 ? n_left : 0;
    for (unsigned n_whole = 0; n_whole <= n_whole_left; n_whole++) {
        const uint64_t scale = power_of_ten(range->is_integer ? n_whole : n_left);
        const uint64_t first = n->digits * scale;
        if (range->is_integer ? has_integer(range, n->is_negative, first, first + scale - 1)
                              : has_fraction(range, n->is_negative, first, first + scale - 1,
                                             n->n_decimals + n_left - n_whole)) {
            return true;
        }
    }
    return false;
}

static bool can_start(const jn_bounds *range, bool is_negative)
{
    for (uint64_t digit = 0; digit < 10; digit++) {
        if (can_finish(&(jn_numeral){.digits = digit, .n_digits = 1, .is_negative = is_negative},
                       range)) {
            return true;
        }
    }
    return false;
}

bool jn_bounds_are_writable(const jn_bounds *range)
{
    return can_start(range, false) || can_start(range, true);
}

static bool has_room(const jn_numeral *n, const jn_bounds *range)
{
    return n->n_digits < (range->is_integer ? INTEGER_DIGITS
                          : is_free(range)  ? FREE_DIGITS
                                            : JN_BOUNDED_DIGITS);
}

static bool add_digit(jn_numeral *n, const jn_bounds *range, unsigned digit)
{
    if (n->part >= MARK) {
        n->part = EXPONENT;
        return ++n->n_exponent_digits <= EXPONENT_DIGITS;
    }
    if (!has_room(n, range) || (n->part == WHOLE && n->n_digits == 1 && n->digits == 0)) {
        return false;
    }
    n->digits = n->digits * 10 + digit;
    n->n_digits++;
    if (n->part != WHOLE) {
        n->part = FRACTION;
        n->n_decimals++;
    }
    return is_free(range) || can_finish(n, range);
}

bool jn_numeral_step(jn_numeral *numeral, const jn_bounds *range, uint8_t byte)
{
    jn_numeral *n = numeral;
    if (byte >= '0' && byte <= '9') {
        return add_digit(n, range, (unsigned)(byte - '0'));
    }
    if (n->n_digits == 0) {
        const bool is_first = !n->is_negative;
        n->is_negative = true;
        return byte == '-' && is_first && can_start(range, true);
    }
    if (byte == '.' && n->part == WHOLE && !range->is_integer && has_room(n, range)) {
        n->part = POINT;
        return is_free(range) || can_finish(n, range);
    }
    if ((byte == 'e' || byte == 'E') && (n->part == WHOLE || n->part == FRACTION)) {
        n->part = MARK;
        return is_free(range);
    }
    const bool follows_mark = n->part == MARK;
    n->part = MARK_SIGN;
    return follows_mark && (byte == '+' || byte == '-');
}

bool jn_numeral_is_whole(const jn_numeral *numeral, const jn_bounds *range)
{
    const jn_numeral *n = numeral;
    if (n->n_digits == 0 || (n->part != WHOLE && n->part != FRACTION && n->part != EXPONENT)) {
        return false;
    }
    return range->is_integer ? has_integer(range, n->is_negative, n->digits, n->digits)
                             : is_free(range) || has_fraction(range, n->is_negative, n->digits,
                                                              n->digits, n->n_decimals);
}
