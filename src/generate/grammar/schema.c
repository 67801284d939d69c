#include "generate/grammar/schema.h"

#include <stdlib.h>

/* A step is about one comparison of two names. */
enum { MAX_STEPS = 1 << 25, TERM_STEPS = 24 };

junco_status jn_schema_spend(jn_compiler *c, size_t n_steps)
{
    c->grammar->n_steps += n_steps;
    return c->grammar->n_steps <= MAX_STEPS
               ? JUNCO_OK
               : jn_fail(c->error, JUNCO_ERR_LIMIT,
                         "%s takes too long to compile; give it fewer alternatives", c->what);
}

junco_status jn_schema_fail_memory(const jn_compiler *c)
{
    return c->grammar->arena.hit_limit
               ? jn_fail(c->error, JUNCO_ERR_LIMIT,
                         "%s takes more than %d MiB to compile; make it smaller", c->what,
                         JN_MAX_GRAMMAR_BYTES >> 20)
               : jn_fail_memory(c->error, c->what);
}

static bool has_term(const jn_term *terms, size_t count, jn_term term)
{
    for (size_t i = 0; i < count; i++) {
        if (terms[i].value == term.value && terms[i].kind == term.kind) {
            return true;
        }
    }
    return false;
}

static junco_status find_draft(jn_compiler *c, jn_draft **out)
{
    jn_term *terms = c->wanted.items;
    size_t count = 0;
    uint64_t hash = 0;
    for (size_t i = 0; i < c->wanted.count; i++) {
        if (!has_term(terms, count, terms[i])) {
            terms[count++] = terms[i];
            const uint64_t product = (uintptr_t)terms[i].value * UINT64_C(0x9E3779B97F4A7C15);
            hash += (product ^ product >> 29) * UINT64_C(0xBF58476D1CE4E5B9);
        }
    }
    JN_TRY(jn_schema_spend(c, TERM_STEPS + count * count));
    jn_draft **bucket = &c->buckets[(hash >> 32) % JN_NODE_BUCKETS];
    for (*out = *bucket; *out; *out = (*out)->next_in_bucket) {
        bool is_same = (*out)->n_terms == count;
        for (size_t i = 0; is_same && i < count; i++) {
            is_same = has_term((*out)->terms, count, terms[i]);
        }
        if (is_same) {
            return JUNCO_OK;
        }
    }
    jn_draft *draft = jn_arena_alloc(&c->grammar->arena, 1, sizeof *draft);
    jn_term *copy = jn_arena_alloc(&c->grammar->arena, count + 1, sizeof *copy);
    if (!draft || !copy) {
        return jn_schema_fail_memory(c);
    }
    memcpy(copy, terms, count * sizeof *copy);
    *draft = (jn_draft){.node.depth = JN_ENDLESS,
                        .terms = copy,
                        .n_terms = count,
                        .scalars = jn_value_list(),
                        .previous = c->last,
                        .next_in_bucket = *bucket};
    *(c->last ? &c->last->next : &c->first) = draft;
    *out = *bucket = c->last = draft;
    return JUNCO_OK;
}

junco_status jn_schema_node(jn_compiler *c, const jn_node **out)
{
    jn_draft *draft = NULL;
    JN_TRY(find_draft(c, &draft));
    *out = &draft->node;
    return JUNCO_OK;
}

static int hex_value(char digit)
{
    return digit >= '0' && digit <= '9'                     ? digit - '0'
           : (digit | 0x20) >= 'a' && (digit | 0x20) <= 'f' ? (digit | 0x20) - 'a' + 10
                                                            : -256;
}

/* Takes the next name off a JSON Pointer in a URI, which starts at a slash. */
static jn_str take_name(jn_str *pointer, char *name, size_t capacity)
{
    const char *text = pointer->data;
    size_t size = 0;
    size_t at = 1;
    for (; at < pointer->size && text[at] != '/' && size < capacity; at++) {
        const size_t n_left = pointer->size - at - 1;
        const int code = n_left >= 2 ? 16 * hex_value(text[at + 1]) + hex_value(text[at + 2]) : -1;
        if (text[at] == '%' && code >= 0) {
            name[size++] = (char)code;
            at += 2;
        } else if (text[at] == '~' && n_left > 0) {
            name[size++] = text[++at] == '1' ? '/' : '~';
        } else {
            name[size++] = text[at];
        }
    }
    *pointer = (jn_str){text + at, pointer->size - at};
    return (jn_str){name, size};
}

static const jn_value *find_item(const jn_value *list, jn_str name)
{
    size_t index = 0;
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] < '0' || name.data[i] > '9' || index > list->list.count) {
            return NULL;
        }
        index = index * 10 + (size_t)(name.data[i] - '0');
    }
    return name.size > 0 && index < list->list.count ? &list->list.items[index] : NULL;
}

/* Not inlined, so that its buffer is in no frame of the recursion. */
__attribute__((noinline)) static junco_status resolve(jn_compiler *c, jn_str reference,
                                                      const jn_value **out)
{
    if (reference.size == 0 || reference.data[0] != '#' ||
        (reference.size > 1 && reference.data[1] != '/')) {
        return jn_fail(c->error, JUNCO_ERR_UNSUPPORTED,
                       "%s has a \"$ref\" to \"%.*s\"; refer only within it, as in #/$defs/name",
                       c->what, JN_STR_ARGS(reference));
    }
    const jn_value *at = c->root;
    for (jn_str rest = {reference.data + 1, reference.size - 1}; at && rest.size > 0;) {
        char buffer[512];
        const jn_str name = take_name(&rest, buffer, sizeof buffer);
        JN_TRY(jn_schema_spend(c, name.size + (at->kind == JN_VALUE_DICT ? at->dict.count : 0)));
        at = name.size == sizeof buffer  ? NULL
             : at->kind == JN_VALUE_DICT ? jn_dict_find(at, name)
             : at->kind == JN_VALUE_LIST ? find_item(at, name)
                                         : NULL;
    }
    *out = at;
    return at ? JUNCO_OK
              : jn_fail(c->error, JUNCO_ERR_ARGUMENT,
                        "%s has a \"$ref\" to \"%.*s\", which it lacks; define that", c->what,
                        JN_STR_ARGS(reference));
}

static junco_status fail_terms(const jn_compiler *c)
{
    return jn_fail(c->error, JUNCO_ERR_LIMIT,
                   "%s joins more than %d schemas for one value, or has a \"$ref\" that leads "
                   "straight back to itself; simplify it",
                   c->what, JN_MAX_TERMS);
}

/* What it costs to look through a term's keywords. */
static size_t weigh(jn_term term)
{
    const jn_value *required = jn_keyword(term, "required");
    return TERM_STEPS * (1 + (term.value->kind == JN_VALUE_DICT ? term.value->dict.count : 0)) +
           (required && required->kind == JN_VALUE_LIST ? required->list.count : 0);
}

/* Adds a term, and those that it brings with it whatever is chosen. */
static junco_status hold(jn_compiler *c, jn_term term)
{
    if (c->held.count == JN_MAX_TERMS) {
        return fail_terms(c);
    }
    c->held.items[c->held.count++] = term;
    if (term.kind != JN_TERM_SCHEMA) {
        return JUNCO_OK;
    }
    JN_TRY(jn_schema_spend(c, weigh(term)));
    JN_TRY(jn_keywords_check(c, term.value));
    const jn_value *constant = jn_keyword(term, "const");
    JN_TRY(constant ? hold(c, (jn_term){constant, JN_TERM_CONSTANT}) : JUNCO_OK);
    const jn_value *target = jn_keyword(term, "$ref");
    if (target) {
        JN_TRY(resolve(c, jn_value_str(target), &target));
        JN_TRY(hold(c, (jn_term){target, JN_TERM_SCHEMA}));
    }
    const jn_value *all = jn_keyword(term, "allOf");
    for (size_t i = 0; all && i < all->list.count; i++) {
        JN_TRY(hold(c, (jn_term){&all->list.items[i], JN_TERM_SCHEMA}));
    }
    return JUNCO_OK;
}

/* A short cut for long lists of named constants. */
static bool are_other_constants(const jn_value *first, const jn_value *second)
{
    const jn_value *a = jn_keyword((jn_term){first, JN_TERM_SCHEMA}, "const");
    const jn_value *b = jn_keyword((jn_term){second, JN_TERM_SCHEMA}, "const");
    return a && b && a->kind == b->kind &&
           ((a->kind == JN_VALUE_STRING && !jn_str_equal(jn_value_str(a), jn_value_str(b))) ||
            (a->kind == JN_VALUE_INT && a->integer != b->integer));
}

/* A oneOf is an anyOf if no value fits two of its branches, which is seen once depths are known. */
static junco_status note_overlaps(jn_compiler *c, const jn_value *branches)
{
    if (c->held.count + 2 > JN_MAX_TERMS) {
        return fail_terms(c);
    }
    for (size_t i = 0; i < branches->list.count; i++) {
        for (size_t j = 0; j < i; j++) {
            const jn_value *first = &branches->list.items[j];
            const jn_value *second = &branches->list.items[i];
            JN_TRY(
                jn_schema_spend(c, 2 + (first->kind == JN_VALUE_DICT ? first->dict.count : 0) +
                                       (second->kind == JN_VALUE_DICT ? second->dict.count : 0)));
            if (are_other_constants(first, second)) {
                continue;
            }
            c->wanted = c->held;
            for (jn_term *t = c->wanted.items; t < c->wanted.items + c->wanted.count; t++) {
                t->kind = t->kind == JN_TERM_SCHEMA ? JN_TERM_LOCAL : t->kind;
            }
            c->wanted.items[c->wanted.count++] = (jn_term){first, JN_TERM_SCHEMA};
            c->wanted.items[c->wanted.count++] = (jn_term){second, JN_TERM_SCHEMA};
            jn_draft *both = NULL;
            JN_TRY(find_draft(c, &both));
            both->is_overlap = true;
        }
    }
    return JUNCO_OK;
}

/* Makes every choice from the one numbered `at`, where each held term has room for three. */
static junco_status choose(jn_compiler *c, size_t at)
{
    enum { ANY_OF, ONE_OF, ENUM, N_CHOICES };
    static const char *const names[N_CHOICES] = {"anyOf", "oneOf", "enum"};
    const size_t n_held = c->held.count;
    for (; at < n_held * N_CHOICES; at++) {
        const jn_term term = c->held.items[at / N_CHOICES];
        const size_t choice = at % N_CHOICES;
        const jn_value *list = term.kind == JN_TERM_SCHEMA ? jn_keyword(term, names[choice]) : NULL;
        if (!list) {
            continue;
        }
        JN_TRY(choice == ONE_OF ? note_overlaps(c, list) : JUNCO_OK);
        for (size_t i = 0; i < list->list.count; i++) {
            JN_TRY(hold(c, (jn_term){&list->list.items[i],
                                     choice == ENUM ? JN_TERM_CONSTANT : JN_TERM_SCHEMA}));
            JN_TRY(choose(c, at + 1));
            c->held.count = n_held;
        }
        return JUNCO_OK;
    }
    for (size_t i = 0; i < n_held; i++) {
        JN_TRY(jn_schema_spend(c, weigh(c->held.items[i])));
    }
    return jn_shapes_add(c);
}

static junco_status spell_scalars(jn_compiler *c, jn_draft *draft)
{
    jn_arena *arena = &c->grammar->arena;
    jn_node *node = &draft->node;
    const jn_value *scalars = &draft->scalars;
    const jn_spelling spelling = c->syntax == JN_SYNTAX_GEMMA ? JN_SPELL_GEMMA : JN_SPELL_JSON;
    if (!jn_words_spell(arena, scalars, spelling, &node->words) ||
        (c->syntax == JN_SYNTAX_XML &&
         (!jn_words_spell(arena, scalars, JN_SPELL_OTHERS, &node->bare_words) ||
          !jn_words_spell(arena, scalars, JN_SPELL_STRINGS, &node->bare_strings)))) {
        return jn_schema_fail_memory(c);
    }
    for (size_t i = 0; i < node->bare_strings.count; i++) {
        const jn_str text = node->bare_strings.items[i].text;
        if (jn_find_text(text, "</parameter>") < text.size) {
            return jn_fail(c->error, JUNCO_ERR_UNSUPPORTED,
                           "%s has a constant with </parameter> in it, which "
                           "this model cannot write; change it",
                           c->what);
        }
    }
    node->depth = node->words.count > 0 ? 0 : JN_ENDLESS;
    return JUNCO_OK;
}

static uint32_t measure(const jn_shape *shape)
{
    if (shape->kind == JN_SHAPE_STRING || shape->kind == JN_SHAPE_NUMBER) {
        return 0;
    }
    uint32_t deepest = 0;
    if (shape->min > shape->n_members) {
        deepest = shape->rest ? shape->rest->depth : JN_ENDLESS;
    }
    for (const jn_property *p = shape->members; p < shape->members + shape->n_members; p++) {
        deepest = p->is_required && p->node->depth > deepest ? p->node->depth : deepest;
    }
    return deepest + (deepest < JN_ENDLESS);
}

/* Depths start endless, and fall until none changes. */
static junco_status measure_all(jn_compiler *c)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (jn_draft *draft = c->last; draft; draft = draft->previous) {
            JN_TRY(jn_schema_spend(c, 1));
            for (jn_shape *shape = draft->node.shapes; shape; shape = shape->next) {
                JN_TRY(jn_schema_spend(c, 1 + shape->n_members));
                shape->depth = measure(shape);
                if (shape->depth < draft->node.depth) {
                    draft->node.depth = shape->depth;
                    has_changed = true;
                }
            }
        }
    }
    return JUNCO_OK;
}

static junco_status compile(jn_compiler *c, const jn_node **out)
{
    jn_member type = {jn_value_string(jn_str_from("type")), jn_value_string(jn_str_from("object"))};
    const jn_value object = {.kind = JN_VALUE_DICT, .dict = {&type, 1}};
    c->wanted.items[0] = (jn_term){c->root, JN_TERM_SCHEMA};
    c->wanted.items[1] = (jn_term){&object, JN_TERM_LOCAL};
    c->wanted.count = c->syntax == JN_SYNTAX_NONE ? 1 : 2;
    JN_TRY(jn_schema_node(c, out));
    for (c->current = c->first; c->current; c->current = c->current->next) {
        c->held.count = 0;
        for (size_t i = 0; i < c->current->n_terms; i++) {
            JN_TRY(hold(c, c->current->terms[i]));
        }
        JN_TRY(choose(c, 0));
        JN_TRY(spell_scalars(c, c->current));
    }
    JN_TRY(measure_all(c));
    for (const jn_draft *draft = c->first; draft; draft = draft->next) {
        if (draft->is_overlap && draft->node.depth != JN_ENDLESS) {
            return jn_fail(c->error, JUNCO_ERR_UNSUPPORTED,
                           "%s has a \"oneOf\" where one value may fit two branches; use anyOf, or "
                           "require a property with another const in each",
                           c->what);
        }
    }
    if ((*out)->depth == JN_ENDLESS) {
        return jn_fail(c->error, JUNCO_ERR_ARGUMENT, "no %s fits %s; loosen it",
                       c->syntax == JN_SYNTAX_NONE ? "value" : "object", c->what);
    }
    return (*out)->depth <= JUNCO_MAX_JSON_DEPTH
               ? JUNCO_OK
               : jn_fail(c->error, JUNCO_ERR_LIMIT,
                         "%s needs a value nested more than %d deep; flatten it", c->what,
                         JUNCO_MAX_JSON_DEPTH);
}

junco_status jn_schema_compile(jn_grammar *grammar, const jn_value *schema, jn_syntax syntax,
                               const char *what, const jn_node **out, junco_error *error)
{
    jn_compiler *c = calloc(1, sizeof *c);
    if (!c) {
        return jn_fail_memory(error, what);
    }
    c->grammar = grammar;
    c->syntax = syntax;
    c->root = schema;
    c->what = what;
    c->error = error;
    const junco_status status = compile(c, out);
    free(c);
    return status;
}
