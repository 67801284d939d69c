#include "generate/grammar/regex.h"

enum { MAX_GROUP_DEPTH = 32, NOWHERE = JN_MAX_INSTRUCTIONS, UNBOUNDED = INT32_MAX, CLASS = -1 };

typedef struct parser {
    jn_compiler *c;
    jn_regex *out;
    jn_str source;
    size_t at;
} parser;

junco_status jn_regex_fail_size(const jn_compiler *c)
{
    return jn_fail(c->error, JUNCO_ERR_LIMIT,
                   "%s has a \"pattern\" that is too large; use maxLength for long repeats",
                   c->what);
}

static junco_status refuse(const parser *p, const char *thing)
{
    return jn_fail(p->c->error, JUNCO_ERR_UNSUPPORTED,
                   "%s has a \"pattern\" with %s, which junco cannot enforce; simplify %.*s",
                   p->c->what, thing, JN_STR_ARGS(p->source));
}

/* 0 past the end. */
static uint8_t peek(const parser *p, size_t ahead)
{
    return p->at + ahead < p->source.size ? (uint8_t)p->source.data[p->at + ahead] : 0;
}

static bool take(parser *p, char wanted)
{
    const bool found = peek(p, 0) == (uint8_t)wanted;
    p->at += found;
    return found;
}

static junco_status emit(parser *p, jn_instruction instruction)
{
    if (p->out->count == JN_MAX_INSTRUCTIONS) {
        return jn_regex_fail_size(p->c);
    }
    p->out->code[p->out->count++] = instruction;
    return JUNCO_OK;
}

/* Instructions that wait for their target form a chain through that field. */
static junco_status emit_open(parser *p, jn_opcode opcode, uint32_t *chain)
{
    const uint32_t earlier = *chain;
    *chain = p->out->count;
    return emit(p, (jn_instruction){.opcode = opcode, .target = earlier});
}

static void land(parser *p, uint32_t chain)
{
    while (chain != NOWHERE) {
        const uint32_t earlier = p->out->code[chain].target;
        p->out->code[chain].target = p->out->count;
        chain = earlier;
    }
}

static void add_range(jn_symbols *set, int first, int last)
{
    for (int symbol = first; symbol <= last; symbol++) {
        set->bits[symbol / 64] |= UINT64_C(1) << (symbol % 64);
    }
}

/* `ranges` has pairs of a first and a last character. */
static void add_class(jn_symbols *set, const char *ranges, bool is_negated)
{
    for (int symbol = 0; symbol < JN_N_SYMBOLS; symbol++) {
        bool is_inside = false;
        for (const char *range = ranges; *range; range += 2) {
            is_inside = is_inside || (symbol >= range[0] && symbol <= range[1]);
        }
        if (is_inside != is_negated) {
            add_range(set, symbol, symbol);
        }
    }
}

static int read_hex(parser *p, size_t n_digits)
{
    static const char digits[] = "0123456789abcdef";
    int code = 0;
    for (size_t i = 0; i < n_digits; i++, p->at++) {
        const char *digit = peek(p, 0) >= '0' ? strchr(digits, peek(p, 0) | 0x20) : NULL;
        if (!digit) {
            return JN_BEYOND_ASCII;
        }
        code = code * 16 + (int)(digit - digits);
    }
    return code;
}

/* Gives a character, or else CLASS and adds one such as \d to `set`. Dialects disagree on what
 * those take beyond ASCII, so `*is_vague` is set and nothing there is written. */
static junco_status read_character(parser *p, jn_symbols *set, bool *is_vague, int *out)
{
    static const char letters[] = "nrtfv";
    static const char controls[] = "\n\r\t\f\v";
    const bool is_escape = take(p, '\\');
    const uint8_t byte = peek(p, 0);
    const int lower = byte | 0x20;
    if (p->at++ >= p->source.size) {
        return refuse(p, "a bracket or backslash that is left open");
    }
    *out = byte;
    if (is_escape && (lower == 'd' || lower == 'w' || lower == 's')) {
        add_class(set, lower == 'd' ? "09" : lower == 'w' ? "09AZ__az" : "\t\r  ", byte != lower);
        *is_vague = true;
        *out = CLASS;
    } else if (is_escape && (byte == 'x' || byte == 'u')) {
        *out = read_hex(p, byte == 'x' ? 2 : 4);
    } else if (is_escape && byte && strchr(letters, byte)) {
        *out = (uint8_t)controls[strchr(letters, byte) - letters];
    } else if (is_escape && ((lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9'))) {
        return refuse(p, "an escape such as \\b, \\p or \\1");
    }
    return *out < JN_BEYOND_ASCII ? JUNCO_OK : refuse(p, "a character beyond ASCII");
}

/* A character, an escape or a class in brackets. */
static junco_status read_set(parser *p, jn_symbols *set)
{
    const bool is_class = take(p, '[');
    const bool is_negated = is_class && take(p, '^');
    bool is_vague = false;
    if (is_class && peek(p, 0) == ']') {
        return refuse(p, "an empty class");
    }
    do {
        int first = 0;
        JN_TRY(read_character(p, set, &is_vague, &first));
        int last = first;
        if (is_class && first != CLASS && peek(p, 1) != ']' && take(p, '-')) {
            JN_TRY(read_character(p, set, &is_vague, &last));
        }
        if (last < first) {
            return refuse(p, "a wrong range");
        }
        if (first != CLASS) {
            add_range(set, first, last);
        }
    } while (is_class && !take(p, ']'));
    for (size_t i = 0; is_negated && i < JN_COUNT(set->bits); i++) {
        set->bits[i] = ~set->bits[i];
    }
    set->bits[JN_BEYOND_ASCII / 64] = is_negated && !is_vague;
    return JUNCO_OK;
}

static junco_status read_branches(parser *p, size_t depth);

static junco_status read_group(parser *p, size_t depth)
{
    if (take(p, '?') && !take(p, ':')) {
        (void)take(p, 'P');
        if (!take(p, '<') || take(p, '=') || take(p, '!')) {
            return refuse(p, "a look-around or a flag");
        }
        while (peek(p, 0) && !take(p, '>')) {
            p->at++;
        }
    }
    JN_TRY(depth < MAX_GROUP_DEPTH ? read_branches(p, depth + 1) : jn_regex_fail_size(p->c));
    return take(p, ')') ? JUNCO_OK : refuse(p, "a parenthesis that is left open");
}

static junco_status read_atom(parser *p, size_t depth)
{
    jn_instruction instruction = {.opcode = JN_REGEX_TAKE};
    if (take(p, '(')) {
        return read_group(p, depth);
    }
    if (take(p, '^')) {
        instruction.opcode = JN_REGEX_START;
    } else if (take(p, '$')) {
        instruction.opcode = JN_REGEX_END;
    } else if (take(p, '.')) {
        add_class(&instruction.symbols, "\n\n\r\r", true);
    } else if (peek(p, 0) && strchr("*+?{", peek(p, 0))) {
        return refuse(p, "a repeat of nothing");
    } else {
        JN_TRY(read_set(p, &instruction.symbols));
    }
    return emit(p, instruction);
}

static bool read_count(parser *p, uint32_t *count)
{
    const size_t start = p->at;
    for (*count = 0; peek(p, 0) >= '0' && peek(p, 0) <= '9'; p->at++) {
        *count = *count < UNBOUNDED / 100 ? *count * 10 + peek(p, 0) - '0' : *count;
    }
    return p->at > start;
}

/* Being lazy changes nothing about what matches. */
static junco_status read_repeat(parser *p, uint32_t *min, uint32_t *max)
{
    const uint8_t mark = peek(p, 0);
    *min = mark != '*' && mark != '?';
    *max = mark == '*' || mark == '+' ? UNBOUNDED : 1;
    if (take(p, '{')) {
        const bool has_min = read_count(p, min);
        *max = *min;
        if (take(p, ',') && !read_count(p, max)) {
            *max = UNBOUNDED;
        }
        if (!has_min || *max < *min || !take(p, '}')) {
            return refuse(p, "a wrong count in braces");
        }
    } else if (!take(p, '*') && !take(p, '+') && !take(p, '?')) {
        return JUNCO_OK;
    }
    (void)take(p, '?');
    return JUNCO_OK;
}

/* An atom that is repeated is read again for each copy. */
static junco_status read_piece(parser *p, size_t depth)
{
    const size_t start = p->at;
    const uint32_t n_before = p->out->count;
    uint32_t min = 0;
    uint32_t max = 0;
    JN_TRY(read_atom(p, depth));
    JN_TRY(read_repeat(p, &min, &max));
    const size_t end = p->at;
    JN_TRY(jn_schema_spend(p->c, 4 * (end - start)));
    if (min == 1 && max == 1) {
        return JUNCO_OK;
    }
    p->out->count = n_before;
    uint32_t exits = NOWHERE;
    for (uint32_t i = 0; i < (max == UNBOUNDED ? min + 1 : max); i++) {
        p->at = start;
        JN_TRY(jn_schema_spend(p->c, 4 * (end - start)));
        JN_TRY(i >= min ? emit_open(p, JN_REGEX_FORK, &exits) : JUNCO_OK);
        JN_TRY(read_atom(p, depth));
    }
    JN_TRY(max == UNBOUNDED ? emit(p, (jn_instruction){.opcode = JN_REGEX_JUMP, .target = exits})
                            : JUNCO_OK);
    land(p, exits);
    p->at = end;
    return JUNCO_OK;
}

static junco_status read_branches(parser *p, size_t depth)
{
    uint32_t exits = NOWHERE;
    for (;;) {
        uint32_t fork = NOWHERE;
        JN_TRY(emit_open(p, JN_REGEX_FORK, &fork));
        while (p->at < p->source.size && peek(p, 0) != '|' && peek(p, 0) != ')') {
            JN_TRY(read_piece(p, depth));
        }
        if (!take(p, '|')) {
            p->out->code[fork].target = fork + 1;
            land(p, exits);
            return JUNCO_OK;
        }
        JN_TRY(emit_open(p, JN_REGEX_JUMP, &exits));
        land(p, fork);
    }
}

static junco_status emit_anything(parser *p)
{
    const uint32_t fork = p->out->count;
    jn_instruction any = {.opcode = JN_REGEX_TAKE};
    add_range(&any.symbols, 0, JN_BEYOND_ASCII);
    JN_TRY(emit(p, (jn_instruction){.opcode = JN_REGEX_FORK, .target = fork + 3}));
    JN_TRY(emit(p, any));
    return emit(p, (jn_instruction){.opcode = JN_REGEX_JUMP, .target = fork});
}

junco_status jn_regex_add(jn_compiler *c, jn_regex *regex, jn_str source)
{
    parser p = {.c = c, .out = regex, .source = source};
    JN_TRY(emit_anything(&p));
    JN_TRY(read_branches(&p, 0));
    if (p.at < source.size) {
        return refuse(&p, "a parenthesis that was not opened");
    }
    JN_TRY(emit_anything(&p));
    return emit(&p, (jn_instruction){.opcode = JN_REGEX_MATCH});
}
