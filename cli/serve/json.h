/* Jansson, which is opened at run time. Its macros that only read a value's type work as usual. */
#ifndef CLI_SERVE_JSON_H
#define CLI_SERVE_JSON_H

#include "serve/request.h"

#define json_string jansson_string /* the command has a function of that name */
#include <jansson.h>
#undef json_string

extern struct jansson {
    __typeof__(&json_object_seed) seed;
    __typeof__(&json_loadb) load;
    __typeof__(&json_dumps) dump;
    __typeof__(&json_pack) pack;
    __typeof__(&json_delete) destroy; /* no value here has two owners */
    __typeof__(&json_object_get) get;
    __typeof__(&json_object_set_new) set;
    __typeof__(&json_object_size) n_fields;
    __typeof__(&json_object_iter) first;
    __typeof__(&json_object_iter_next) next;
    __typeof__(&json_object_iter_key) key;
    __typeof__(&json_array_size) count;
    __typeof__(&json_array_get) at;
    __typeof__(&json_array_append_new) append;
    __typeof__(&json_string_value) string;
    __typeof__(&json_string_length) length;
    __typeof__(&json_integer_value) integer;
    __typeof__(&json_number_value) number;
} json;

/* NULL if `object` is none, or the field is missing or null. */
json_t *field(const json_t *object, const char *name);

/* NULL unless it is a string with no NUL in it. */
const char *plain_string(const json_t *value);

bool is_word(const json_t *value, const char *word);

/* For the caller to free; NULL if `value` is, or memory ran out. */
char *json_text(const json_t *value);

/* Sets `*out` if the field is there. */
bool take_bool(const json_t *object, const char *name, bool *out, problem *p);

#endif
