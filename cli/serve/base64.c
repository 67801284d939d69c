#include "serve/request.h"

static int digit_value(char c)
{
    return c >= 'A' && c <= 'Z'   ? c - 'A'
           : c >= 'a' && c <= 'z' ? c - 'a' + 26
           : c >= '0' && c <= '9' ? c - '0' + 52
           : c == '+'             ? 62
           : c == '/'             ? 63
                                  : -1;
}

bool decode_base64(const char *data, size_t size, uint8_t *out, size_t *n_bytes)
{
    uint32_t bits = 0;
    unsigned n_bits = 0;
    bool is_padded = false;
    *n_bytes = 0;
    for (size_t i = 0; i < size; i++) {
        is_padded |= data[i] == '=';
        if (data[i] == '=' || data[i] == '\n' || data[i] == '\r') {
            continue;
        }
        const int value = digit_value(data[i]);
        if (value < 0 || is_padded) {
            return false;
        }
        bits = bits << 6 | (uint32_t)value;
        n_bits += 6;
        if (n_bits >= 8) {
            n_bits -= 8;
            out[(*n_bytes)++] = (uint8_t)(bits >> n_bits);
        }
    }
    return n_bits < 6;
}
