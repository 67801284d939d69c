#include "serve/json.h"

#include "store/store.h"

#include <string.h>

struct jansson json;

bool load_jansson(void)
{
    const symbol symbols[] = {
        {"json_object_seed", &json.seed},
        {"json_loadb", &json.load},
        {"json_dumps", &json.dump},
        {"json_pack", &json.pack},
        {"json_delete", &json.destroy},
        {"json_object_get", &json.get},
        {"json_object_set_new", &json.set},
        {"json_object_size", &json.n_fields},
        {"json_object_iter", &json.first},
        {"json_object_iter_next", &json.next},
        {"json_object_iter_key", &json.key},
        {"json_array_size", &json.count},
        {"json_array_get", &json.at},
        {"json_array_append_new", &json.append},
        {"json_string_value", &json.string},
        {"json_string_length", &json.length},
        {"json_integer_value", &json.integer},
        {"json_number_value", &json.number},
    };
    if (!bind_library("libjansson.so.4", symbols, sizeof symbols / sizeof *symbols)) {
        return complain("serving needs Jansson, which cannot be loaded; install it (Debian: "
                        "libjansson4)");
    }
    json.seed(0); /* before there are threads to race for it */
    return true;
}

json_t *field(const json_t *object, const char *name)
{
    json_t *value = json.get(object, name);
    return json_is_null(value) ? NULL : value;
}

const char *plain_string(const json_t *value)
{
    const char *string = json.string(value);
    return string && strlen(string) == json.length(value) ? string : NULL;
}

bool is_word(const json_t *value, const char *word)
{
    const char *string = plain_string(value);
    return string && strcmp(string, word) == 0;
}

/* With 15 digits, a number such as 0.1 is written as it was read. */
char *json_text(const json_t *value)
{
    return json.dump(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

bool take_bool(const json_t *object, const char *name, bool *out, problem *p)
{
    const json_t *value = field(object, name);
    if (value && !json_is_boolean(value)) {
        return refuse_field(p, name, "%s must be true or false", name);
    }
    *out = value ? json_is_true(value) : *out;
    return true;
}
