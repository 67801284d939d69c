/* Reading metadata as the type that the caller needs. */
#include "formats/gguf.h"

#include "base/error.h"

#include <inttypes.h>

#define REMEDY "; download or convert the model again"

/* The bits of element `index`, of `size` bytes, extended with zeros. */
static uint64_t bits_at(const jn_gguf_value *value, size_t index, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, value->data + index * size, size);
    return bits;
}

bool jn_gguf_int_at(const jn_gguf_value *value, size_t index, int64_t *out)
{
    if (index >= value->count) {
        return false;
    }
    switch (value->kind) {
    case JN_GGUF_BOOL:
        *out = bits_at(value, index, 1) != 0;
        return true;
    case JN_GGUF_U8:
        *out = (int64_t)bits_at(value, index, 1);
        return true;
    case JN_GGUF_I8:
        *out = (int64_t)(bits_at(value, index, 1) ^ 0x80) - 0x80;
        return true;
    case JN_GGUF_U16:
        *out = (int64_t)bits_at(value, index, 2);
        return true;
    case JN_GGUF_I16:
        *out = (int16_t)bits_at(value, index, 2);
        return true;
    case JN_GGUF_U32:
        *out = (int64_t)bits_at(value, index, 4);
        return true;
    case JN_GGUF_I32:
        *out = (int32_t)bits_at(value, index, 4);
        return true;
    case JN_GGUF_U64:
    case JN_GGUF_I64:
        if (value->kind == JN_GGUF_U64 && bits_at(value, index, 8) > INT64_MAX) {
            return false;
        }
        *out = (int64_t)bits_at(value, index, 8);
        return true;
    default:
        return false;
    }
}

bool jn_gguf_float_at(const jn_gguf_value *value, size_t index, double *out)
{
    int64_t integer = 0;
    float single = 0;
    if (index >= value->count) {
        return false;
    }
    if (value->kind == JN_GGUF_F64) {
        memcpy(out, value->data + index * sizeof *out, sizeof *out);
    } else if (value->kind == JN_GGUF_F32) {
        memcpy(&single, value->data + index * sizeof single, sizeof single);
        *out = single;
    } else if (value->kind == JN_GGUF_U64) {
        *out = (double)bits_at(value, index, 8);
    } else if (value->kind != JN_GGUF_BOOL && jn_gguf_int_at(value, index, &integer)) {
        *out = (double)integer;
    } else {
        return false;
    }
    return true;
}

static junco_status absent(const char *key, jn_gguf_need need, junco_error *error)
{
    if (need == JN_OPTIONAL) {
        return JUNCO_OK;
    }
    return jn_fail(error, JUNCO_ERR_FORMAT, "the model lacks the key '%s'" REMEDY, key);
}

static junco_status fail_kind(const jn_gguf_value *value, const char *wanted, junco_error *error)
{
    static const char *const names[] = {"u8",   "i8",     "u16",   "i16", "u32", "i32", "f32",
                                        "bool", "string", "array", "u64", "i64", "f64"};
    return jn_fail(error, JUNCO_ERR_FORMAT,
                   "the model's key '%.*s' is %s %s, but should be %s" REMEDY,
                   JN_STR_ARGS(value->key), value->is_array ? "an array of" : "of type",
                   names[value->kind], wanted);
}

junco_status jn_gguf_get_int(const jn_gguf *gguf, const char *key, jn_gguf_need need, int64_t min,
                             int64_t max, int64_t *out, junco_error *error)
{
    const jn_gguf_value *value = jn_gguf_find_value(gguf, key);
    int64_t found = 0;
    if (!value) {
        return absent(key, need, error);
    }
    if (value->is_array || value->kind == JN_GGUF_BOOL || !jn_gguf_int_at(value, 0, &found)) {
        return fail_kind(value, "an integer below 2^63", error);
    }
    if (found < min || found > max) {
        return jn_fail(error, JUNCO_ERR_FORMAT,
                       "the model's key '%s' is %" PRId64 ", but should be from %" PRId64
                       " to %" PRId64 REMEDY,
                       key, found, min, max);
    }
    *out = found;
    return JUNCO_OK;
}

junco_status jn_gguf_get_float(const jn_gguf *gguf, const char *key, jn_gguf_need need, double min,
                               double max, double *out, junco_error *error)
{
    const jn_gguf_value *value = jn_gguf_find_value(gguf, key);
    double found = 0;
    if (!value) {
        return absent(key, need, error);
    }
    if (value->is_array || !jn_gguf_float_at(value, 0, &found)) {
        return fail_kind(value, "a number", error);
    }
    if (!(found >= min && found <= max)) {
        return jn_fail(error, JUNCO_ERR_FORMAT,
                       "the model's key '%s' is %g, but should be from %g to %g" REMEDY, key, found,
                       min, max);
    }
    *out = found;
    return JUNCO_OK;
}

junco_status jn_gguf_get_bool(const jn_gguf *gguf, const char *key, jn_gguf_need need, bool *out,
                              junco_error *error)
{
    const jn_gguf_value *value = jn_gguf_find_value(gguf, key);
    if (!value) {
        return absent(key, need, error);
    }
    if (value->is_array || value->kind != JN_GGUF_BOOL) {
        return fail_kind(value, "a bool", error);
    }
    *out = value->data[0] != 0;
    return JUNCO_OK;
}

junco_status jn_gguf_get_string(const jn_gguf *gguf, const char *key, jn_gguf_need need,
                                jn_str *out, junco_error *error)
{
    const jn_gguf_value *value = jn_gguf_find_value(gguf, key);
    if (!value) {
        return absent(key, need, error);
    }
    if (value->is_array || value->kind != JN_GGUF_STRING) {
        return fail_kind(value, "a string", error);
    }
    const uint8_t *cursor = value->data;
    *out = jn_gguf_next_string(&cursor);
    return JUNCO_OK;
}
