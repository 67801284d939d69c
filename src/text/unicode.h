/* Classes of characters, and normalisation. */
#ifndef JN_TEXT_UNICODE_H
#define JN_TEXT_UNICODE_H

#include "base/array.h"
#include "base/str.h"

typedef enum jn_char_class {
    JN_CHAR_OTHER = 0,
    JN_CHAR_UPPER = 1,    /* Lu and Lt */
    JN_CHAR_LOWER = 2,    /* Ll */
    JN_CHAR_CASELESS = 3, /* Lm and Lo */
    JN_CHAR_MARK = 4,
    JN_CHAR_NUMBER = 5,
    JN_CHAR_SPACE = 6,      /* White_Space */
    JN_CHAR_NEW_NUMBER = 7, /* too new for the reference's patterns, but not its digit splitter */
} jn_char_class;

/* A byte that starts no valid character is read as one of class JN_CHAR_OTHER, with this added. */
enum { JN_STRAY_BYTE = 0x110000 };

typedef struct jn_char {
    uint32_t code;
    uint32_t size;
} jn_char;

/* The character that starts at `at`, which is before the end. */
jn_char jn_char_at(jn_str text, size_t at);

jn_char_class jn_char_class_of(uint32_t code);

/* Gives `text` in Normalization Form C: itself if that is sure to be the same, or else `buffer`'s
 * contents. Stray bytes pass through. False if memory runs out. */
bool jn_normalize(jn_str text, jn_bytes *buffer, jn_str *out);

#endif
