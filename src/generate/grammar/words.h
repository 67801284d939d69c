/* Sets of fixed texts, in the spelling of a model's family. */
#ifndef JN_GENERATE_GRAMMAR_WORDS_H
#define JN_GENERATE_GRAMMAR_WORDS_H

#include "base/array.h"
#include "text/value.h"

/* How calls are written. docs/tools.md shows each. */
typedef enum jn_syntax {
    JN_SYNTAX_NONE, /* a model without tools; or an answer, which is JSON in the schema's order */
    JN_SYNTAX_JSON,
    JN_SYNTAX_XML,
    JN_SYNTAX_GEMMA,
} jn_syntax;

/* Bytes that UTF-8 never has stand for special tokens, so that no text can pass for one. */
enum {
    JN_SIGN_END = 0xFC,
    JN_SIGN_CALL = 0xFD,
    JN_SIGN_CALLED = 0xFE,
    JN_SIGN_QUOTE = 0xFF,
    JN_NOT_TEXT = 0xC0, /* what those bytes become in any other token */
};

#define JN_XML_KEY "<parameter="
#define JN_XML_VALUE_END "\n</parameter>"
#define JN_XML_END "</function>"

/* What a key may have without quotes. */
static inline bool jn_is_bare(uint8_t byte)
{
    return byte >= ' ' && byte != ':' && byte != ',' && byte != '<' && byte != '>' &&
           (byte | 0x20) != '{' && (byte | 0x20) != '}'; /* and square brackets */
}

/* A character that ends no string or key, in any syntax. */
static inline bool jn_is_plain(uint32_t code)
{
    return code >= 0x80 || (jn_is_bare((uint8_t)code) && code != '"' && code != '\\');
}

typedef struct jn_word {
    jn_str text;
    size_t index;
} jn_word;

/* Sorted by their bytes. */
typedef struct jn_words {
    jn_word *items;
    size_t count;
} jn_words;

/* The words from `first` to before `end`, which begin with the `at` bytes that have been read. */
typedef struct jn_span {
    uint32_t first, end, at;
} jn_span;

typedef enum jn_spelling {
    JN_SPELL_JSON,
    JN_SPELL_GEMMA,
    JN_SPELL_GEMMA_KEY,
    JN_SPELL_XML_KEY,
    JN_SPELL_STRINGS, /* as they are, and nothing else */
    JN_SPELL_OTHERS,  /* all but strings, both as JSON and as Python prints them */
} jn_spelling;

/* Spells a list of scalars. Each word has the index of its value. False if memory runs out. */
bool jn_words_spell(jn_arena *arena, const jn_value *list, jn_spelling spelling, jn_words *out);

static inline jn_span jn_words_all(const jn_words *words)
{
    return (jn_span){.end = (uint32_t)words->count};
}

/* Keeps the words that go on with `byte`, and returns whether there are any. */
bool jn_words_narrow(const jn_words *words, jn_span *span, uint8_t byte);

/* The word that has been read whole, or NULL. */
const jn_word *jn_words_whole(const jn_words *words, jn_span span);

/* Where `part` first is in `text`, or else the text's size. */
size_t jn_find_text(jn_str text, const char *part);

#endif
