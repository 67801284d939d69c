#include "text/split.h"

#include "text/unicode.h"

/* Sets of classes. CR and LF have one of their own. */
enum {
    NEW_NUMBER = 1 << JN_CHAR_NEW_NUMBER,
    OTHER = 1 << JN_CHAR_OTHER | NEW_NUMBER,
    UPPER = 1 << JN_CHAR_UPPER,
    LOWER = 1 << JN_CHAR_LOWER,
    CASELESS = 1 << JN_CHAR_CASELESS,
    MARK = 1 << JN_CHAR_MARK,
    NUMBER = 1 << JN_CHAR_NUMBER,
    BLANK = 1 << JN_CHAR_SPACE,
    NEWLINE = NEW_NUMBER << 1,
    LETTER = UPPER | LOWER | CASELESS,
    SPACE = BLANK | NEWLINE,
};

/* Past the character at `at` if it is in `set`, and otherwise `at`. */
static size_t take_one(jn_str text, size_t at, unsigned set)
{
    if (at == text.size) {
        return at;
    }
    const jn_char c = jn_char_at(text, at);
    const unsigned kind =
        c.code == '\r' || c.code == '\n' ? NEWLINE : 1U << jn_char_class_of(c.code);
    return kind & set ? at + c.size : at;
}

static size_t take_up_to(jn_str text, size_t at, unsigned set, size_t limit)
{
    for (size_t next = 0; limit > 0 && (next = take_one(text, at, set)) != at; limit--) {
        at = next;
    }
    return at;
}

/* From here on, each function gives the end of its match at `at`, or 0 if there is none. */

/* set+ */
static size_t match_run(jn_str text, size_t at, unsigned set)
{
    const size_t end = take_up_to(text, at, set, SIZE_MAX);
    return end > at ? end : 0;
}

/* " ?" set+ */
static size_t match_spaced_run(jn_str text, size_t at, unsigned set)
{
    return match_run(text, at + (text.data[at] == ' '), set);
}

/* 's|'t|'re|'ve|'m|'ll|'d */
static size_t match_contraction(jn_str text, size_t at, bool any_case)
{
    static const char endings[][3] = {"s", "t",  "re", "ve",
                                      "m", "ll", "d",  "\xC5\xBF" /* long s */};
    for (size_t i = 0; text.data[at] == '\'' && i < JN_COUNT(endings) - !any_case; i++) {
        const char *wanted = endings[i];
        size_t end = at + 1;
        for (; *wanted && end < text.size; wanted++, end++) {
            const char c = text.data[end];
            if ((any_case && c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != *wanted) {
                break;
            }
        }
        if (!*wanted) {
            return end;
        }
    }
    return 0;
}

/* \s*[\r\n]+ if `to_newline`, or else \s+(?!\S)|\s+. The classes in `stops` count as the end. */
static size_t match_spaces(jn_str text, size_t at, bool to_newline, unsigned stops)
{
    size_t last = at;
    size_t end = at;
    size_t after_newline = 0;
    for (size_t next = 0; (next = take_one(text, end, SPACE)) != end; end = next) {
        last = end;
        after_newline = text.data[end] == '\r' || text.data[end] == '\n' ? next : after_newline;
    }
    if (to_newline && after_newline) {
        return after_newline;
    }
    return end == text.size || last == at || take_one(text, end, stops) != end ? end : last;
}

/* SmolLM first cuts out each digit. */
static size_t split_gpt2(jn_str text, size_t at, bool lone_digits)
{
    const unsigned lone = lone_digits ? NUMBER | NEW_NUMBER : 0;
    size_t end = take_one(text, at, lone);
    end = end > at ? end : match_contraction(text, at, false);
    end = end ? end : match_spaced_run(text, at, LETTER);
    end = end || lone_digits ? end : match_spaced_run(text, at, NUMBER);
    end = end ? end : match_spaced_run(text, at, (OTHER | MARK) & ~lone);
    return end ? end : match_spaces(text, at, false, lone);
}

/* [upper or caseless]*[lower or caseless]+, where marks count as caseless. */
static size_t match_cased_word(jn_str text, size_t at)
{
    size_t after_caseless = 0;
    for (size_t next = 0; (next = take_one(text, at, UPPER | CASELESS | MARK)) != at; at = next) {
        after_caseless = take_one(text, at, UPPER) == at ? next : after_caseless;
    }
    const size_t end = match_run(text, at, LOWER | CASELESS | MARK);
    return end ? end : after_caseless;
}

/* A word may take one character before it that is not a letter, a number or a newline. */
static size_t match_word(jn_split_rule rule, jn_str text, size_t at)
{
    const size_t start = take_one(text, at, OTHER | MARK | BLANK);
    if (rule == JN_SPLIT_TEKKEN) {
        size_t end = match_cased_word(text, start);
        end = end || start == at ? end : match_cased_word(text, at);
        return end ? end : match_run(text, start, UPPER);
    }
    const unsigned set = rule == JN_SPLIT_QWEN35 ? LETTER | MARK : LETTER;
    size_t end = match_contraction(text, at, true);
    end = end ? end : match_run(text, start, set);
    return end ? end : match_run(text, at, set);
}

size_t jn_split_word(jn_split_rule rule, jn_str text, size_t at)
{
    if (rule == JN_SPLIT_GPT2 || rule == JN_SPLIT_SMOLLM) {
        return split_gpt2(text, at, rule == JN_SPLIT_SMOLLM);
    }
    size_t end = match_word(rule, text, at);
    end = end ? end : take_up_to(text, at, NUMBER, rule == JN_SPLIT_LLAMA3 ? 3 : 1);
    if (end > at) {
        return end;
    }
    end = match_spaced_run(text, at, rule == JN_SPLIT_QWEN35 ? OTHER : OTHER | MARK);
    if (!end) {
        return match_spaces(text, at, true, 0);
    }
    while (end < text.size && (text.data[end] == '\r' || text.data[end] == '\n' ||
                               (rule == JN_SPLIT_TEKKEN && text.data[end] == '/'))) {
        end++;
    }
    return end;
}
