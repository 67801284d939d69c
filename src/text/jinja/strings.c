#include "text/jinja/strings.h"

#include "text/unicode.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool jn_is_space(uint32_t code)
{
    return (code >= 0x1C && code <= 0x20) || jn_char_class_of(code) == JN_CHAR_SPACE;
}

size_t jn_skip_spaces(jn_str text, size_t at)
{
    while (at < text.size && jn_is_space(jn_char_at(text, at).code)) {
        at += jn_char_at(text, at).size;
    }
    return at;
}

size_t jn_char_before(jn_str text, size_t end)
{
    for (size_t size = 2; size <= 4 && size <= end && (text.data[end - size + 1] & 0xC0) == 0x80;
         size++) {
        if (jn_char_at(text, end - size).size == size) {
            return end - size;
        }
    }
    return end - 1;
}

size_t jn_trim_spaces(jn_str text)
{
    while (text.size > 0 && jn_is_space(jn_char_at(text, jn_char_before(text, text.size)).code)) {
        text.size = jn_char_before(text, text.size);
    }
    return text.size;
}

size_t jn_count_chars(jn_str text)
{
    size_t count = 0;
    for (size_t at = 0; at < text.size; at += jn_char_at(text, at).size) {
        count++;
    }
    return count;
}

jn_value jn_substring(const jn_value *string, size_t start, size_t end)
{
    const jn_marked text = string->string;
    jn_value part = jn_value_marked(
        (jn_marked){text.data + start, text.plain ? text.plain + start : NULL, end - start});
    part.is_markup = string->is_markup;
    return part;
}

/* strtod() is given no decimal point, since that is the part which the locale changes. */
jn_value jn_read_number(jn_str text)
{
    char digits[96];
    size_t n = 0;
    long exponent = 0;
    bool has_point = false;
    bool has_digit = false;
    size_t at = 0;
    if (text.size > 64) {
        return (jn_value){0};
    }
    for (; at < text.size && (text.data[at] | 0x20) != 'e'; at++) {
        const char c = text.data[at];
        const bool is_digit = c >= '0' && c <= '9';
        if (is_digit || (at == 0 && (c == '-' || c == '+'))) {
            digits[n++] = c;
            exponent -= has_point;
        } else if (c == '.' && !has_point) {
            has_point = true;
        } else if (c != '_' || !has_digit) {
            return (jn_value){0};
        }
        has_digit = has_digit || is_digit;
    }
    digits[n] = 0;
    if (has_digit && !has_point && at == text.size) {
        const long long integer = strtoll(digits, NULL, 10);
        return integer == INT64_MAX || integer == INT64_MIN ? (jn_value){0} : jn_value_int(integer);
    }
    const jn_value power = at < text.size
                               ? jn_read_number((jn_str){text.data + at + 1, text.size - at - 1})
                               : jn_value_int(0);
    if (!has_digit || power.kind != JN_VALUE_INT || llabs(power.integer) > 99999) {
        return (jn_value){0};
    }
    snprintf(digits + n, sizeof digits - n, "e%ld", exponent + (long)power.integer);
    return jn_value_float(strtod(digits, NULL));
}

void jn_write_float(char out[32], double real)
{
    if (!isfinite(real)) {
        snprintf(out, 32, "%s", isnan(real) ? "nan" : (real < 0 ? "-inf" : "inf"));
        return;
    }
    char text[40];
    for (int precision = 0; precision < 17; precision++) {
        snprintf(text, sizeof text, "%.*e", precision, fabs(real));
        if (strtod(text, NULL) == fabs(real)) {
            break;
        }
    }
    char digits[20] = {0};
    int n = 0;
    const char *c = text;
    for (; *c != 'e'; c++) {
        if (*c >= '0' && *c <= '9') {
            digits[n++] = *c;
        }
    }
    const int exponent = (int)strtol(c + 1, NULL, 10);
    const bool is_scientific = exponent < -4 || exponent >= 16;
    const int point = is_scientific ? 1 : exponent + 1; /* how many digits come before it */
    const int end = is_scientific || n > point ? n : point + 1;
    size_t size = 0;
    if (signbit(real)) {
        out[size++] = '-';
    }
    for (int i = point > 0 ? 0 : point - 1; i < end; i++) {
        if (i == point) {
            out[size++] = '.';
        }
        out[size++] = (char)(i >= 0 && i < n ? digits[i] : '0');
    }
    snprintf(out + size, 32 - size, "%s", is_scientific ? c : "");
}
