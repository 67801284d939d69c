/* The values of template variables.
 *
 * A value is a small struct that is copied freely. What it points to lives in an arena or is
 * borrowed. A builder that runs out of memory returns false or an undefined value and also sets
 * `arena->failed`, so a caller may build a whole tree and check once. */
#ifndef JN_TEXT_VALUE_H
#define JN_TEXT_VALUE_H

#include "base/arena.h"
#include "base/str.h"
#include "text/marked.h"

typedef enum jn_value_kind {
    JN_VALUE_UNDEFINED = 0,
    JN_VALUE_NONE,
    JN_VALUE_BOOL,
    JN_VALUE_INT,
    JN_VALUE_FLOAT,
    JN_VALUE_STRING,
    JN_VALUE_LIST,
    JN_VALUE_DICT, /* keeps the order of insertion */
    /* Only a running template makes the rest. */
    JN_VALUE_TUPLE,
    JN_VALUE_GENERATOR, /* a list that counts as true even when it is empty */
    JN_VALUE_NAMESPACE,
    JN_VALUE_LOOP,
    JN_VALUE_MACRO,
    JN_VALUE_BUILTIN,
} jn_value_kind;

typedef struct jn_value jn_value;
typedef struct jn_member jn_member;

struct jn_value {
    jn_value_kind kind;
    bool is_markup;         /* a string that went through Jinja's `safe` or `escape` */
    struct jn_spare *spare; /* room after a string, list or dict to grow into; may be NULL */
    union {
        int64_t integer; /* also of a bool: 0 or 1 */
        double real;
        jn_marked string; /* of an undefined value: the name that was missing */
        struct {
            jn_value *items;
            size_t count;
        } list; /* also of a tuple or generator */
        struct {
            jn_member *members;
            size_t count;
        } dict;
        struct {
            void *state;
            const void *code;
        } object; /* of a namespace, loop, macro or builtin */
    };
};

struct jn_member {
    jn_value key;
    jn_value value;
};

static inline jn_value jn_value_none(void)
{
    return (jn_value){.kind = JN_VALUE_NONE};
}

static inline jn_value jn_value_bool(bool truth)
{
    return (jn_value){.kind = JN_VALUE_BOOL, .integer = truth};
}

static inline jn_value jn_value_int(int64_t integer)
{
    return (jn_value){.kind = JN_VALUE_INT, .integer = integer};
}

static inline jn_value jn_value_float(double real)
{
    return (jn_value){.kind = JN_VALUE_FLOAT, .real = real};
}

/* Borrows `text` and its marks. */
static inline jn_value jn_value_marked(jn_marked text)
{
    text.data = text.data ? text.data : "";
    return (jn_value){.kind = JN_VALUE_STRING, .string = text};
}

/* Borrows `text`, whose markers are trusted: a role, or the text of the BOS token. */
static inline jn_value jn_value_string(jn_str text)
{
    return jn_value_marked((jn_marked){text.data, NULL, text.size});
}

/* Borrows `text` and marks all of it as a user's. */
jn_value jn_value_user_string(jn_arena *arena, jn_str text);

static inline jn_str jn_value_str(const jn_value *string)
{
    return (jn_str){string->string.data, string->string.size};
}

static inline jn_value jn_value_list(void)
{
    return (jn_value){.kind = JN_VALUE_LIST};
}

static inline jn_value jn_value_dict(void)
{
    return (jn_value){.kind = JN_VALUE_DICT};
}

/* Copies made of `*list` earlier keep their length, so fill a list before storing it. */
bool jn_list_append(jn_arena *arena, jn_value *list, jn_value item);

/* Adds a member whose key must be new. As with lists, fill a dict before storing it. */
bool jn_dict_append(jn_arena *arena, jn_value *dict, jn_value key, jn_value value);

/* Adds or replaces the member `key`, which is borrowed. */
bool jn_dict_set(jn_arena *arena, jn_value *dict, const char *key, jn_value value);

/* Returns NULL if there is no such member. */
jn_value *jn_dict_find(const jn_value *dict, jn_str key);

/* Appends `tail` and its marks, in amortised time proportional to `tail` alone. */
bool jn_string_append(jn_arena *arena, jn_value *string, jn_marked tail);

#endif
