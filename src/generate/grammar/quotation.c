#include "generate/grammar/quotation.h"

#include "generate/grammar/words.h"

static uint64_t mix(uint64_t hash, uint8_t byte)
{
    return (hash + byte + 1) * UINT64_C(0x9E3779B97F4A7C15);
}

uint64_t jn_quotation_hash(jn_str text)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < text.size; i++) {
        hash = mix(hash, (uint8_t)text.data[i]);
    }
    return hash;
}

/* The places of \uD83D\uDE00 count from 0. A surrogate must be one of such a pair. */
static bool step_escape(jn_quotation *q, uint8_t byte)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned place = q->n_escaped++;
    if (place == 1 && byte != 'u') {
        q->n_escaped = 0;
        return byte && strchr("\"\\/bfnrt", byte);
    }
    if (place % 6 < 2) {
        q->code = 0;
        return byte == (place % 6 ? 'u' : '\\');
    }
    const char *digit = byte >= '0' ? strchr(digits, byte | 0x20) : NULL;
    if (!digit) {
        return false;
    }
    q->code = (uint16_t)(q->code << 4 | (digit - digits));
    if (place == 11 || (place == 5 && q->code >> 10 != 0xD800 >> 10)) {
        q->n_escaped = 0;
    }
    const bool is_low = q->code >= 0xDC && q->code <= 0xDF;
    return place == 3 ? !is_low : place == 8 ? q->code == 0xD : place != 9 || is_low;
}

/* Table 3-7 of the Unicode standard. */
static bool begin_character(jn_quotation *q, uint8_t byte)
{
    q->n_missing = (uint8_t)(1 + (byte >= 0xE0) + (byte >= 0xF0));
    q->least = byte == 0xE0 ? 0xA0 : byte == 0xF0 ? 0x90 : 0x80;
    q->most = byte == 0xED ? 0x9F : byte == 0xF4 ? 0x8F : 0xBF;
    return byte >= 0xC2 && byte <= 0xF4;
}

/* Under a pattern, a character has one spelling, so these are all the escapes. */
static const char LETTERS[] = "\"\\nrt";
static const char ESCAPED[] = "\"\\\n\r\t";

static bool step_pattern(jn_quotation *q, const jn_pattern *pattern, uint32_t n_left, uint8_t byte)
{
    if (q->n_escaped) {
        const char *letter = byte ? strchr(LETTERS, byte) : NULL;
        return letter &&
               jn_pattern_step(pattern, &q->state, (uint8_t)ESCAPED[letter - LETTERS], n_left);
    }
    if (byte != '\\' || q->quoting != JN_QUOTING_JSON) {
        return jn_pattern_step(pattern, &q->state, byte, n_left);
    }
    for (const char *c = ESCAPED; *c; c++) {
        if (jn_pattern_step(pattern, &(uint16_t){q->state}, (uint8_t)*c, n_left)) {
            return true;
        }
    }
    return false;
}

bool jn_quotation_step(jn_quotation *quotation, uint32_t max_characters, const jn_pattern *pattern,
                       uint8_t byte)
{
    jn_quotation *q = quotation;
    q->hash = mix(q->hash, byte);
    if (q->n_escaped) {
        return (!pattern || step_pattern(q, pattern, max_characters - q->n_characters, byte)) &&
               step_escape(q, byte);
    }
    if (q->n_missing) {
        const bool fits = byte >= q->least && byte <= q->most;
        q->n_missing--;
        q->least = 0x80;
        q->most = 0xBF;
        return fits;
    }
    if (q->n_characters == max_characters) {
        return false;
    }
    q->n_characters++;
    if (pattern && !step_pattern(q, pattern, max_characters - q->n_characters, byte)) {
        return false;
    }
    if (q->quoting == JN_QUOTING_XML) {
        const bool goes_on = byte == (uint8_t)JN_XML_VALUE_END[q->n_closing];
        q->n_closing = (uint8_t)(goes_on ? q->n_closing + 1 : byte == '\n');
    }
    if (byte >= 0x80) {
        return begin_character(q, byte);
    }
    switch (q->quoting) {
    case JN_QUOTING_JSON:
        q->n_escaped = byte == '\\';
        return byte >= ' ' && byte != '"';
    case JN_QUOTING_JSON_KEY:
        return byte >= ' ' && byte != '"' && byte != '\\';
    case JN_QUOTING_BARE_KEY:
        return jn_is_bare(byte);
    default:
        return q->n_closing < strlen(JN_XML_VALUE_END);
    }
}
