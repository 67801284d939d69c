/* Python's rules for strings and numbers, which need no running template. */
#ifndef JN_TEXT_JINJA_STRINGS_H
#define JN_TEXT_JINJA_STRINGS_H

#include "text/value.h"

bool jn_is_space(uint32_t code);

/* Where the white space that starts at `at` ends, and the size without that at the end. */
size_t jn_skip_spaces(jn_str text, size_t at);
size_t jn_trim_spaces(jn_str text);

/* Where the character that ends at `end`, which is not 0, starts. */
size_t jn_char_before(jn_str text, size_t end);
size_t jn_count_chars(jn_str text);

/* Bytes `start` to `end` of a string, with their marks. */
jn_value jn_substring(const jn_value *string, size_t start, size_t end);

/* An integer or a float in decimal, whatever the locale, or undefined. */
jn_value jn_read_number(jn_str text);

/* The shortest text that reads back as `real`, laid out as Python does. */
void jn_write_float(char out[32], double real);

#endif
