/* Where the grammar allows few tokens, the lexicon lists those whose first two bytes may come next,
 * and only they are candidates. Where it allows many, all are, but the sampler soon has enough and
 * asks about no more; and inside a string, most are known to be plain text. */
#include "generate/constraint.h"

#include "base/error.h"
#include "generate/grammar/arguments.h"

#include <stdlib.h>

enum { MANY_FIRST_BYTES = 48 };

struct jn_constraint {
    const jn_grammar *grammar;
    const jn_lexicon *lexicon;
    jn_output *output;
    jn_matcher *matcher;
    bool may_think;
    jn_bytes call; /* the one that is being written */
    char text[JN_MAX_TOKEN_BYTES];
    /* For the next token. */
    jn_plain_room room;
    uint64_t candidates[]; /* [n_blocks] */
};

uint64_t jn_constraint_bytes(size_t n_vocab)
{
    return sizeof(jn_constraint) + n_vocab / 8 + JN_MATCHER_BYTES;
}

static void nominate(jn_constraint *c, junco_token list)
{
    for (junco_token token = list; token != JN_NO_TOKEN; token = c->lexicon->next[token]) {
        c->candidates[token / 64] |= UINT64_C(1) << (token % 64);
    }
}

static void find_candidates(jn_constraint *c)
{
    const jn_lexicon *lexicon = c->lexicon;
    c->room = jn_matcher_plain_room(c->matcher);
    bool are_many = c->output->section == JN_SECTION_THOUGHT || c->room.n_characters > 0;
    uint8_t firsts[MANY_FIRST_BYTES];
    size_t n_firsts = 0;
    for (unsigned byte = 0; !are_many && byte < JN_SIGN_END; byte++) {
        firsts[n_firsts] = (uint8_t)byte;
        n_firsts += jn_matcher_allows(c->matcher, (jn_str){(char *)&firsts[n_firsts], 1});
        are_many = n_firsts == MANY_FIRST_BYTES;
    }
    if (are_many) {
        memset(c->candidates, 0xFF, lexicon->n_blocks * sizeof *c->candidates);
        c->candidates[lexicon->n_blocks - 1] >>= lexicon->n_blocks * 64 - lexicon->n_vocab;
        return;
    }
    memcpy(c->candidates, lexicon->special_bits, lexicon->n_blocks * sizeof *c->candidates);
    for (size_t i = 0; i < n_firsts; i++) {
        nominate(c, lexicon->singles[firsts[i]]);
        for (unsigned byte = 0; byte < JN_SIGN_END; byte++) {
            const junco_token list = lexicon->pairs[firsts[i]][byte];
            const char pair[] = {(char)firsts[i], (char)byte};
            if (list != JN_NO_TOKEN && jn_matcher_allows(c->matcher, (jn_str){pair, 2})) {
                nominate(c, list);
            }
        }
    }
}

junco_status jn_constraint_create(jn_constraint **out, const jn_grammar *grammar,
                                  const jn_lexicon *lexicon, jn_output *output, bool may_think,
                                  junco_error *error)
{
    *out = NULL;
    jn_constraint *c = calloc(1, sizeof *c + lexicon->n_blocks * sizeof *c->candidates);
    jn_matcher *matcher = c ? jn_matcher_create(grammar) : NULL;
    if (!matcher) {
        free(c);
        return jn_fail_memory(error, "the reply");
    }
    c->grammar = grammar;
    c->lexicon = lexicon;
    c->output = output;
    c->matcher = matcher;
    c->may_think = may_think || (!grammar->answer && !grammar->must_call);
    output->holds_newlines = grammar->max_calls > 0;
    find_candidates(c);
    *out = c;
    return JUNCO_OK;
}

void jn_constraint_destroy(jn_constraint *constraint)
{
    if (constraint) {
        jn_matcher_destroy(constraint->matcher);
        free(constraint->call.items);
        free(constraint);
    }
}

/* Or 0. Without tools, their markers are tokens like any other. */
static uint8_t sign_of(const jn_constraint *c, junco_token token)
{
    const jn_markers *markers = c->output->markers;
    if (jn_markers_end_turn(markers, token)) {
        return JN_SIGN_END;
    }
    return !c->grammar->tools              ? 0
           : token == markers->calls.open  ? JN_SIGN_CALL
           : token == markers->calls.close ? JN_SIGN_CALLED
           : token == markers->calls.quote ? JN_SIGN_QUOTE
                                           : 0;
}

/* A token as the matcher reads it, which is good until the next call. */
static jn_str text_of(jn_constraint *c, junco_token token)
{
    c->text[0] = (char)sign_of(c, token);
    return c->text[0] || jn_tokenizer_kind(c->output->tokenizer, token) == JN_TOKEN_CONTROL
               ? (jn_str){c->text, c->text[0] != 0}
               : jn_lexicon_text(c->output->tokenizer, token, c->text);
}

static bool opens_thought(const jn_constraint *c, junco_token token)
{
    return token == c->output->markers->think_open && c->output->section == JN_SECTION_OPENING;
}

/* A thought is free, but a turn that owes an answer cannot end in it. A call may cut it short. */
static bool try_token(jn_constraint *c, junco_token token)
{
    if (opens_thought(c, token)) {
        return c->may_think;
    }
    if (c->output->section == JN_SECTION_THOUGHT && sign_of(c, token) != JN_SIGN_END) {
        return true;
    }
    const jn_str text = text_of(c, token);
    return text.size > 0 && jn_matcher_allows(c->matcher, text);
}

static uint64_t filter(void *constraint, size_t block, uint64_t asked)
{
    jn_constraint *c = constraint;
    const jn_lexicon *lexicon = c->lexicon;
    const uint64_t plain = asked & lexicon->plain_bits[block];
    uint64_t passed = c->output->section == JN_SECTION_THOUGHT
                          ? asked & ~lexicon->special_bits[block]
                      : c->room.n_characters >= UINT8_MAX ? plain
                                                          : 0;
    for (uint64_t left = asked & ~passed; left; left &= left - 1) {
        const int i = __builtin_ctzll(left);
        const size_t token = block * 64 + (size_t)i;
        const bool is_plain = plain >> i & 1;
        const bool fits = is_plain && lexicon->n_characters[token] <= c->room.n_characters;
        passed |=
            (uint64_t)(fits || (!(is_plain && c->room.is_all) && try_token(c, (junco_token)token)))
            << i;
    }
    return passed;
}

bool jn_constraint_allows(jn_constraint *constraint, junco_token token)
{
    const size_t block = (size_t)token / 64;
    return filter(constraint, block, constraint->candidates[block] & UINT64_C(1) << (token % 64));
}

junco_status jn_constraint_pick(jn_constraint *constraint, jn_sampler *sampler, const float *logits,
                                junco_token *out, junco_error *error)
{
    *out = jn_sampler_pick_among(sampler, logits,
                                 (jn_filter){constraint->candidates, filter, constraint});
    if (jn_matcher_has_failed(constraint->matcher)) {
        return jn_fail_memory(error, "following the schema");
    }
    return *out != JN_NO_TOKEN
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                         "the model has no token for what the schema or the call needs next; use "
                         "another model");
}

static bool take(jn_constraint *c, junco_token token, jn_calls *calls)
{
    const uint8_t sign = sign_of(c, token);
    const bool opens_call = sign == JN_SIGN_CALL && c->grammar->max_calls > 0;
    if (opens_thought(c, token) || (c->output->section == JN_SECTION_THOUGHT && !opens_call)) {
        return jn_output_push(c->output, token);
    }
    const jn_str text = text_of(c, token);
    if (!jn_matcher_feed(c->matcher, text) || jn_matcher_has_failed(c->matcher)) {
        return false;
    }
    if (!opens_call && c->call.count == 0) { /* only white space follows a call */
        return calls->count > 0 || jn_output_push(c->output, token);
    }
    if ((opens_call && !jn_output_end_for_call(c->output)) ||
        !jn_bytes_append(&c->call, text.data, text.size)) {
        return false;
    }
    if (sign != JN_SIGN_CALLED) {
        return true;
    }
    const jn_str call = {c->call.items, c->call.count};
    c->call.count = 0;
    return jn_call_convert(c->grammar, call, calls);
}

bool jn_constraint_push(jn_constraint *constraint, junco_token token, jn_calls *calls)
{
    const bool ok = take(constraint, token, calls);
    find_candidates(constraint);
    return ok;
}
