#include "chat/litertlm/json.h"

#include "base/utf8.h"

#include <stdio.h>

static bool put(jn_bytes *out, const char *text)
{
    return jn_bytes_append(out, text, strlen(text));
}

static bool put_text_part(jn_bytes *out, const char *text, size_t from, size_t to)
{
    bool ok = put(out, "{\"type\":\"text\",\"text\":\"");
    for (size_t i = from; ok && i < to; i++) {
        char escape[8];
        if ((uint8_t)text[i] < ' ' || text[i] == '"' || text[i] == '\\') {
            snprintf(escape, sizeof escape, "\\u%04x", (unsigned)(uint8_t)text[i]);
            ok = put(out, escape);
        } else {
            ok = jn_bytes_append(out, text + i, 1);
        }
    }
    return ok && put(out, "\"}");
}

bool jn_lm_write_message(jn_bytes *out, const junco_message *message)
{
    static const char *const roles[] = {"system", "user", "assistant"};
    const jn_bytes *text = &message->text;
    bool ok =
        put(out, "{\"role\":\"") && put(out, roles[message->role]) && put(out, "\",\"content\":[");
    size_t done = 0;
    for (size_t i = 0; ok && i < message->n_attachments; i++) {
        const jn_attachment *a = &message->attachments[i];
        ok = put(out, i ? "," : "") &&
             (a->at == done || (put_text_part(out, text->items, done, a->at) && put(out, ","))) &&
             put(out, "{\"type\":\"") &&
             put(out, a->encoder == JUNCO_ENCODER_VISION ? "image" : "audio") &&
             put(out, "\",\"blob\":\"") && jn_lm_write_medium(out, a) && put(out, "\"}");
        done = a->at;
    }
    if (ok && (done < text->count || message->n_attachments == 0)) {
        ok = put(out, message->n_attachments ? "," : "") &&
             put_text_part(out, text->items, done, text->count);
    }
    return ok && put(out, "]}");
}

/* Takes "uXXXX". Anything else gives U+FFFD and takes nothing. */
static uint32_t take_unit(const char **at)
{
    static const char digits[] = "0123456789abcdefABCDEF";
    uint32_t unit = 0;
    for (size_t i = 1; i <= 4; i++) {
        const char *digit = **at == 'u' && (*at)[i] ? strchr(digits, (*at)[i]) : NULL;
        if (!digit) {
            return 0xFFFD;
        }
        unit = unit << 4 | (uint32_t)(digit - digits < 16 ? digit - digits : digit - digits - 6);
    }
    *at += 5;
    return unit;
}

/* Takes what follows a backslash. */
static uint32_t take_escape(const char **at)
{
    static const char letters[] = "\"\\/bfnrt";
    const char *letter = **at ? strchr(letters, **at) : NULL;
    if (letter) {
        ++*at;
        return (uint8_t)"\"\\/\b\f\n\r\t"[letter - letters];
    }
    const uint32_t unit = take_unit(at);
    const char *after = *at + 1;
    const uint32_t low = unit >> 10 == 0xD800 >> 10 && **at == '\\' ? take_unit(&after) : 0;
    if (low >> 10 == 0xDC00 >> 10) {
        *at = after;
        return 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF));
    }
    return unit >> 11 == 0xD800 >> 11 ? 0xFFFD : unit;
}

/* Takes the rest of a string and its closing quote, and appends it to `out` unless that is NULL. */
static bool take_string(const char **at, jn_bytes *out)
{
    bool ok = true;
    while (ok && **at && **at != '"') {
        char bytes[4];
        uint32_t code = 0xFFFD;
        if (**at == '\\') {
            ++*at;
            code = take_escape(at);
        } else {
            const size_t size = jn_utf8_decode(*at, sizeof bytes, &code); /* it stops at a NUL */
            *at += size ? size : 1;
        }
        ok = !out || jn_bytes_append(out, bytes, jn_utf8_encode(code, bytes));
    }
    *at += **at == '"';
    return ok;
}

/* The answer is each "text" in "content", and the thought is each value in "channels". */
bool jn_lm_read_chunk(const char *json, jn_bytes *answer, jn_bytes *thought)
{
    jn_str member = {0}; /* of the outermost object */
    jn_str key = {0};
    jn_str string = {0};
    int depth = 0;
    bool is_value = false;
    for (const char *at = json; *at;) {
        const char c = *at++;
        depth += (c == '{' || c == '[') - (c == '}' || c == ']');
        if (c == ':') {
            key = string;
            member = depth == 1 ? key : member;
        } else if (c == '"') {
            const bool is_answer =
                jn_str_is(member, "content") && depth == 3 && jn_str_is(key, "text");
            const bool is_thought = jn_str_is(member, "channels") && depth == 2;
            string.data = at;
            if (!take_string(&at, !is_value    ? NULL
                                  : is_answer  ? answer
                                  : is_thought ? thought
                                               : NULL)) {
                return false;
            }
            string.size = at > string.data ? (size_t)(at - string.data) - 1 : 0;
        }
        is_value = c == ':' || (is_value && (uint8_t)c <= ' ');
    }
    return true;
}
