/* The subset construction, over the programs of all the patterns of one string side by side. A
 * state also counts characters, up to the least length. */
#include "generate/grammar/regex.h"

#include <stdlib.h>

enum { MAX_STATES = 2048, N_WORDS = JN_MAX_INSTRUCTIONS / 64 };

#define DATE                                                                                       \
    "([1-9]\\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|"                 \
    "(0[13578]|1[02])-31)|([1-9]\\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)"   \
    "-02-29)"
#define MINUTE "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME MINUTE ":[0-5]\\d(\\.\\d{1,9})?(Z|[+-]" MINUTE ")"
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define LABEL "[A-Za-z0-9]+(-+[A-Za-z0-9]+)*"

/* Each is the common part of its format. */
static const struct {
    const char *name, *source;
} FORMATS[] = {
    {"date", "^" DATE "$"},
    {"time", "^" TIME "$"},
    {"date-time", "^" DATE "T" TIME "$"},
    {"uuid", "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"},
    {"ipv4", "^" OCTET "(\\." OCTET "){3}$"},
    {"email", "^[\\w%+'-]+(\\.[\\w%+'-]+)*@(" LABEL "\\.)+[A-Za-z]{2,}$"},
};

typedef struct places {
    uint64_t bits[N_WORDS];
} places;

typedef struct subset {
    places at; /* before any jump is followed */
    uint32_t n_characters;
    uint32_t hash;
} subset;

typedef struct builder {
    jn_compiler *c;
    jn_regex regex;
    size_t n_programs;
    uint32_t min_characters;
    size_t count;
    subset subsets[MAX_STATES];
    jn_pattern states[MAX_STATES];
    uint32_t reached[JN_MAX_INSTRUCTIONS];
} builder;

static bool has(const uint64_t *bits, size_t index)
{
    return bits[index / 64] >> (index % 64) & 1;
}

static void add(places *set, size_t index)
{
    set->bits[index / 64] |= UINT64_C(1) << (index % 64);
}

/* Fills `reached` with every instruction that the state leads to without a character. */
static size_t close_over(builder *b, size_t state, bool is_end)
{
    places seen = b->subsets[state].at;
    size_t count = 0;
    for (uint32_t i = 0; i < b->regex.count; i++) {
        if (has(seen.bits, i)) {
            b->reached[count++] = i;
        }
    }
    for (size_t n = 0; n < count; n++) {
        const uint32_t i = b->reached[n];
        const jn_opcode opcode = b->regex.code[i].opcode;
        const bool goes_on = opcode == JN_REGEX_FORK || (opcode == JN_REGEX_START && state == 0) ||
                             (opcode == JN_REGEX_END && is_end);
        const bool jumps = opcode == JN_REGEX_FORK || opcode == JN_REGEX_JUMP;
        const uint32_t targets[] = {goes_on ? i + 1 : i, jumps ? b->regex.code[i].target : i};
        for (size_t j = 0; j < JN_COUNT(targets); j++) {
            if (!has(seen.bits, targets[j])) {
                add(&seen, targets[j]);
                b->reached[count++] = targets[j];
            }
        }
    }
    return count;
}

static junco_status find_state(builder *b, const subset *wanted, uint16_t *out)
{
    size_t i = 1;
    while (i < b->count && (b->subsets[i].hash != wanted->hash ||
                            memcmp(&b->subsets[i], wanted, sizeof *wanted) != 0)) {
        i++;
    }
    if (i == MAX_STATES) {
        return jn_regex_fail_size(b->c);
    }
    b->subsets[i] = *wanted;
    b->count += i == b->count;
    *out = (uint16_t)i;
    return jn_schema_spend(b->c, 1 + i / 8);
}

static junco_status fill_state(builder *b, size_t state)
{
    const uint32_t n_characters = b->subsets[state].n_characters;
    size_t n_matches = 0;
    for (size_t n = close_over(b, state, true); n > 0; n--) {
        n_matches += b->regex.code[b->reached[n - 1]].opcode == JN_REGEX_MATCH;
    }
    jn_pattern *own = &b->states[state];
    own->shortest =
        n_matches == b->n_programs && n_characters == b->min_characters ? 0 : JN_NO_MATCH;
    const size_t n_reached = close_over(b, state, false);
    JN_TRY(jn_schema_spend(b->c, (n_reached + N_WORDS) * JN_N_SYMBOLS / 8 + b->regex.count / 4));
    for (size_t symbol = 0; symbol < JN_N_SYMBOLS; symbol++) {
        subset next = {.n_characters = n_characters + (n_characters < b->min_characters)};
        for (size_t n = 0; n < n_reached; n++) {
            if (has(b->regex.code[b->reached[n]].symbols.bits, symbol)) {
                add(&next.at, b->reached[n] + 1);
                next.hash += (b->reached[n] + 1) * (b->reached[n] * UINT32_C(0x9E3779B1) | 1);
            }
        }
        if (symbol > 0 && memcmp(&b->subsets[own->next[symbol - 1]], &next, sizeof next) == 0) {
            own->next[symbol] = own->next[symbol - 1];
        } else {
            JN_TRY(find_state(b, &next, &own->next[symbol]));
        }
    }
    return JUNCO_OK;
}

/* Later states tend to be nearer a match, so going backwards takes few rounds. */
static junco_status find_distances(builder *b)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        JN_TRY(jn_schema_spend(b->c, b->count * JN_N_SYMBOLS / 8));
        for (size_t state = b->count; state-- > 0;) {
            jn_pattern *own = &b->states[state];
            for (unsigned symbol = 0; symbol < JN_N_SYMBOLS; symbol++) {
                const int through = b->states[own->next[symbol]].shortest + 1;
                if (through < own->shortest && jn_pattern_takes(symbol)) {
                    own->shortest = (uint16_t)through;
                    has_changed = true;
                }
            }
        }
    }
    return JUNCO_OK;
}

static junco_status build(builder *b, const jn_pattern_key *key, const jn_pattern **out)
{
    for (; b->n_programs < key->n_sources; b->n_programs++) {
        const uint32_t start = b->regex.count;
        JN_TRY(jn_regex_add(b->c, &b->regex, key->sources[b->n_programs]));
        add(&b->subsets[0].at, start);
    }
    b->count = 1;
    for (size_t state = 0; state < b->count; state++) {
        JN_TRY(fill_state(b, state));
    }
    JN_TRY(find_distances(b));
    jn_pattern *copy = jn_arena_alloc(&b->c->grammar->arena, b->count, sizeof *copy);
    if (!copy) {
        return jn_schema_fail_memory(b->c);
    }
    *out = memcpy(copy, b->states, b->count * sizeof *copy);
    return JUNCO_OK;
}

static jn_str find_format(const jn_value *name)
{
    for (size_t i = 0; name && name->kind == JN_VALUE_STRING && i < JN_COUNT(FORMATS); i++) {
        if (jn_str_is(jn_value_str(name), FORMATS[i].name)) {
            return jn_str_from(FORMATS[i].source);
        }
    }
    return (jn_str){0};
}

static junco_status add_source(jn_compiler *c, jn_pattern_key *key, jn_str source)
{
    bool is_new = source.size > 0;
    for (size_t i = 0; is_new && i < key->n_sources; i++) {
        is_new = !jn_str_equal(key->sources[i], source);
    }
    if (is_new && key->n_sources == JN_COUNT(key->sources)) {
        return jn_regex_fail_size(c);
    }
    if (is_new) {
        key->sources[key->n_sources++] = source;
    }
    return jn_schema_spend(c, source.size / 8);
}

static bool are_same(const jn_pattern_key *a, const jn_pattern_key *b)
{
    bool is_same = a->n_sources == b->n_sources && a->min_characters == b->min_characters;
    for (size_t i = 0; is_same && i < a->n_sources; i++) {
        is_same = jn_str_equal(a->sources[i], b->sources[i]);
    }
    return is_same;
}

junco_status jn_pattern_compile(jn_compiler *c, uint32_t min_characters, bool with_formats,
                                const jn_pattern **out)
{
    jn_pattern_key key = {.min_characters = min_characters};
    for (size_t i = 0; i < c->held.count; i++) {
        const jn_value *pattern = jn_keyword(c->held.items[i], "pattern");
        const jn_value *format = with_formats ? jn_keyword(c->held.items[i], "format") : NULL;
        JN_TRY(pattern ? add_source(c, &key, jn_value_str(pattern)) : JUNCO_OK);
        JN_TRY(add_source(c, &key, find_format(format)));
    }
    if (key.n_sources > 0 && !are_same(&key, &c->latest_key)) {
        builder *b = calloc(1, sizeof *b);
        if (!b) {
            return jn_fail_memory(c->error, c->what);
        }
        b->c = c;
        b->min_characters = min_characters;
        const junco_status status = build(b, &key, &c->latest_pattern);
        free(b);
        JN_TRY(status);
        JN_TRY(jn_schema_spend(c, sizeof *b / 256));
        c->latest_key = key;
    }
    *out = key.n_sources > 0 ? c->latest_pattern : NULL;
    return JUNCO_OK;
}
