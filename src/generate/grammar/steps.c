/* What one more byte makes of a reading, in each state and syntax. */
#include "generate/grammar/readings.h"

enum {
    MAX_POOLED = 1 << 18,
    MAX_SPACES = 66, /* in a row: two line breaks and an indent */
};

jn_call_form jn_call_form_of(jn_syntax syntax)
{
    return syntax == JN_SYNTAX_XML ? (jn_call_form){"\n<function=", ">\n", "\n\xFE"}
           : syntax == JN_SYNTAX_GEMMA
               ? (jn_call_form){"call:", "", "\xFE"}
               : (jn_call_form){"\n{\"name\": \"", "\", \"arguments\": ", "}\n\xFE"};
}

_Static_assert(JN_SIGN_CALLED == 0xFE, "the forms end in it");

/* Dropping a reading that finds no room narrows the choice, but lets nothing wrong through. */
static void keep(jn_matcher *m, const frame *f)
{
    if (m->next->count < JN_MAX_BRANCHES) {
        m->next->tops[m->next->count++] = *f;
    }
}

static void keep_as(jn_matcher *m, frame f, state next)
{
    f.state = next;
    f.n_spaces = 0;
    keep(m, &f);
}

static void step(jn_matcher *m, frame f);

bool jn_matcher_push(jn_matcher *m, const frame *f, uint32_t *index)
{
    pooled *pool = m->n_pooled < MAX_POOLED
                       ? jn_grow(m->pool, &m->capacity, m->n_pooled + 1, sizeof *pool)
                       : NULL;
    if (!pool) {
        m->has_failed = true;
        return false;
    }
    m->pool = pool;
    *index = (uint32_t)m->n_pooled++;
    pool[*index] = (pooled){.frame = *f};
    pool[*index].frame.n_spaces = 0;
    return true;
}

/* Gives the byte to a value, after which `outer` goes on. */
static void descend(jn_matcher *m, const frame *outer, frame value)
{
    const size_t n_kept = m->next->count;
    if (jn_matcher_push(m, outer, &value.below)) {
        step(m, value);
        m->n_pooled = m->next->count > n_kept ? m->n_pooled : value.below;
    }
}

static frame inner_value(const frame *outer, const jn_node *node)
{
    return (frame){.state = VALUE, .syntax = outer->syntax, .node = node, .room = outer->room};
}

static void ascend(jn_matcher *m, const frame *f)
{
    pooled *below = &m->pool[f->below];
    if (below->resumed_at != m->n_steps) {
        below->resumed_at = m->n_steps;
        step(m, below->frame);
    }
}

/* White space is one space, or a line break or two and an indent: a model cannot stall in it. */
static void step_space(jn_matcher *m, frame f)
{
    const bool fits = m->byte == '\n'  ? f.n_spaces < 2
                      : m->byte == ' ' ? f.n_spaces < MAX_SPACES
                                       : m->byte == '\t' && f.n_spaces && f.n_spaces < MAX_SPACES;
    if (fits && f.syntax != JN_SYNTAX_GEMMA && !f.is_tagged) {
        f.n_spaces = m->byte == ' ' && f.n_spaces == 0 ? MAX_SPACES : f.n_spaces + 1;
        keep(m, &f);
    }
}

static bool fits(const frame *f, const jn_node *node)
{
    return node && node->depth <= f->room;
}

static uint8_t quote_of(const frame *f)
{
    return f->syntax == JN_SYNTAX_GEMMA ? JN_SIGN_QUOTE : '"';
}

static void begin_container(jn_matcher *m, frame f, bool is_tagged)
{
    const bool is_array = f.shape->kind == JN_SHAPE_ARRAY;
    f.state = is_array ? FIRST_ITEM : FIRST_KEY;
    f.room--;
    f.is_tagged = is_tagged;
    if (is_tagged) {
        step(m, f);
    } else if (m->byte == (is_array ? '[' : '{')) {
        keep(m, &f);
    }
}

static void begin_shape(jn_matcher *m, frame f)
{
    const state from = f.state;
    if (f.shape->kind == JN_SHAPE_STRING) {
        f.state = STRING;
        f.quotation = (jn_quotation){.quoting = from == UNQUOTED              ? JN_QUOTING_XML
                                                : f.syntax == JN_SYNTAX_GEMMA ? JN_QUOTING_GEMMA
                                                                              : JN_QUOTING_JSON};
        if (from == UNQUOTED) {
            f.quotation.n_closing = 1; /* the line break after the tag */
            step(m, f);
        } else if (from == VALUE && m->byte == quote_of(&f)) {
            keep(m, &f);
        }
    } else if (f.shape->kind == JN_SHAPE_NUMBER && from != UNQUOTED) {
        f.state = NUMBER;
        f.numeral = (jn_numeral){0};
        step(m, f);
    } else if (from != UNQUOTED) {
        begin_container(m, f, from == PARAMETERS);
    }
}

static void step_value(jn_matcher *m, frame f)
{
    if (f.state == VALUE) {
        step_space(m, f);
    }
    f.n_spaces = 0;
    frame word = f;
    word.state = WORD;
    word.words = f.state == TYPED      ? &f.node->bare_words
                 : f.state == UNQUOTED ? &f.node->bare_strings
                                       : &f.node->words;
    word.span = jn_words_all(word.words);
    step(m, word);
    for (f.shape = f.node->shapes; f.shape; f.shape = f.shape->next) {
        if (f.shape->depth <= f.room) {
            begin_shape(m, f);
        }
    }
}

static bool may_be_empty(const jn_node *node)
{
    for (const jn_shape *shape = node->shapes; shape; shape = shape->next) {
        if (shape->kind == JN_SHAPE_STRING && shape->min == 0) {
            return true;
        }
    }
    return jn_words_whole(&node->bare_strings, jn_words_all(&node->bare_strings)) != NULL;
}

/* An empty string may leave out its line. */
static void step_parameter(jn_matcher *m, frame f)
{
    if (m->byte == '<' && may_be_empty(f.node)) {
        frame object = m->pool[f.below].frame;
        object.due++;
        step(m, object);
    }
    f.state = TYPED;
    step_value(m, f);
    f.state = UNQUOTED;
    step_value(m, f);
}

static void step_string(jn_matcher *m, frame f)
{
    const jn_pattern *pattern = f.shape->pattern;
    if (jn_quotation_is_whole(&f.quotation) && f.quotation.n_characters >= f.shape->min &&
        (!pattern || pattern[f.quotation.state].shortest == 0)) {
        if (f.quotation.quoting == JN_QUOTING_XML) {
            ascend(m, &f);
        } else if (m->byte == quote_of(&f)) {
            keep_as(m, f, COMPLETE);
        }
    }
    if (jn_quotation_step(&f.quotation, f.shape->max, pattern, m->byte)) {
        keep(m, &f);
    }
}

static void step_array(jn_matcher *m, frame f)
{
    const jn_node *item = jn_shape_item(f.shape, f.count);
    if (m->byte == ']') {
        if (f.count >= f.shape->min) {
            keep_as(m, f, COMPLETE);
        }
    } else if (m->byte <= ' ') {
        step_space(m, f);
    } else if (fits(&f, item) && (f.state == FIRST_ITEM || m->byte == ',')) {
        frame value = inner_value(&f, item);
        value.due = f.state == FIRST_ITEM ? NULL : ",";
        f.state = AFTER_ITEM;
        f.count++;
        descend(m, &f, value);
    }
}

static bool has_seen(const frame *f, size_t member)
{
    return f->seen[member / 64] >> (member % 64) & 1;
}

/* The first required member that has not come, or the number of members. */
static size_t first_missing(const frame *f)
{
    size_t i = 0;
    while (i < f->shape->n_members && (!f->shape->members[i].is_required || has_seen(f, i))) {
        i++;
    }
    return i;
}

/* An answer's properties come in the schema's order, and a call's in any. */
static bool may_come(const frame *f, jn_span span)
{
    const size_t last = f->syntax == JN_SYNTAX_NONE ? first_missing(f) : SIZE_MAX;
    for (size_t i = span.first; i < span.end; i++) {
        const size_t member = f->words->items[i].index;
        if (member >= f->count && member <= last && !has_seen(f, member) &&
            fits(f, f->shape->members[member].node)) {
            return true;
        }
    }
    return false;
}

static bool may_invent(const frame *f)
{
    return fits(f, f->shape->rest) &&
           (f->syntax != JN_SYNTAX_NONE || first_missing(f) == f->shape->n_members);
}

static void step_key(jn_matcher *m, frame f)
{
    const jn_word *whole = jn_words_whole(f.words, f.span);
    if (whole && may_come(&f, (jn_span){f.span.first, f.span.first + 1, 0})) {
        frame named = f;
        named.state = COLON;
        named.node = f.shape->members[whole->index].node;
        named.seen[whole->index / 64] |= UINT64_C(1) << (whole->index % 64);
        named.count = f.syntax == JN_SYNTAX_NONE ? (uint32_t)whole->index : 0;
        step(m, named);
    }
    if (jn_words_narrow(f.words, &f.span, m->byte) && may_come(&f, f.span)) {
        keep(m, &f);
    }
}

/* Two names with one hash would only keep a model from one key that it might have used. */
static bool is_new_key(const frame *f)
{
    for (size_t i = 0; i < f->shape->n_members; i++) {
        if (f->shape->members[i].hash == f->quotation.hash) {
            return false;
        }
    }
    return jn_quotation_is_whole(&f->quotation);
}

static void step_other_key(jn_matcher *m, frame f)
{
    const bool is_bare = f.quotation.quoting == JN_QUOTING_BARE_KEY;
    if (m->byte == (!is_bare ? '"' : f.is_tagged ? '>' : ':') && is_new_key(&f)) {
        f.state = COLON;
        f.node = f.shape->rest;
        if (!is_bare) {
            keep(m, &f);
        } else if (f.quotation.n_characters > 0) {
            step(m, f);
        }
    } else if (jn_quotation_step(&f.quotation, UINT32_MAX, NULL, m->byte)) {
        keep(m, &f);
    }
}

static void step_colon(jn_matcher *m, frame f)
{
    frame value = inner_value(&f, f.node);
    f.state = f.is_tagged ? FIRST_KEY : AFTER_MEMBER;
    f.due = f.is_tagged ? JN_XML_VALUE_END "\n" : NULL;
    value.due = f.is_tagged ? ">\n" : ":";
    value.state = f.is_tagged ? PARAMETER : VALUE;
    descend(m, &f, value);
}

static void step_object(jn_matcher *m, frame f)
{
    step_space(m, f);
    f.n_spaces = 0;
    f.words = f.is_tagged ? &f.shape->tags : &f.shape->keys;
    f.span = jn_words_all(f.words);
    if (f.state != NEXT_KEY && first_missing(&f) == f.shape->n_members) {
        frame closed = f;
        closed.state = COMPLETE;
        closed.due = f.is_tagged ? JN_XML_END : "}";
        step(m, closed);
    }
    if (f.state == AFTER_MEMBER) {
        if (m->byte == ',' && (may_come(&f, f.span) || may_invent(&f))) {
            keep_as(m, f, NEXT_KEY);
        }
        return;
    }
    f.state = KEY;
    step(m, f);
    if (may_invent(&f)) {
        const bool is_bare = f.is_tagged || f.syntax == JN_SYNTAX_GEMMA;
        f.state = OTHER_KEY;
        f.quotation =
            (jn_quotation){.quoting = is_bare ? JN_QUOTING_BARE_KEY : JN_QUOTING_JSON_KEY};
        f.due = f.is_tagged ? JN_XML_KEY : is_bare ? NULL : "\"";
        step(m, f);
    }
}

static void step_name(jn_matcher *m, frame f)
{
    const jn_grammar *g = m->grammar;
    const jn_word *whole = jn_words_whole(&g->names, f.span);
    if (whole) {
        const jn_call_form form = jn_call_form_of(g->syntax);
        frame after = f;
        after.state = CALLED;
        after.due = form.after;
        descend(m, &after,
                (frame){.state = g->syntax == JN_SYNTAX_XML ? PARAMETERS : VALUE,
                        .syntax = g->syntax,
                        .due = *form.between ? form.between : NULL,
                        .node = g->tools[whole->index].arguments,
                        .room = f.room});
    }
    if (jn_words_narrow(&g->names, &f.span, m->byte)) {
        keep(m, &f);
    }
}

static void step_reply(jn_matcher *m, frame f)
{
    const jn_grammar *g = m->grammar;
    if (m->byte == JN_SIGN_END) {
        if (f.state != OPENING) {
            keep_as(m, f, ENDED);
        }
    } else if (m->byte == JN_SIGN_CALL) {
        if (f.state != ENDING && f.count++ < g->max_calls) {
            f.due = jn_call_form_of(g->syntax).before;
            f.span = jn_words_all(&g->names);
            keep_as(m, f, NAME);
        }
    } else if (f.state == TEXT) {
        if (m->byte < JN_SIGN_END) {
            keep(m, &f);
        }
    } else if (m->byte == '\n' || m->byte == ' ') {
        if (f.state != ENDING && f.n_spaces++ < 2) {
            keep(m, &f);
        }
    } else if (f.state == OPENING && !g->must_call) {
        f.state = ENDING;
        descend(m, &f, inner_value(&f, g->answer));
    }
}

/* Keeps each reading that the frame has with this step's byte. */
static void step(jn_matcher *m, frame f)
{
    if (f.due) {
        if ((uint8_t)*f.due++ == m->byte) {
            f.due = *f.due ? f.due : NULL;
            keep(m, &f);
        }
        return;
    }
    switch (f.state) {
    case OPENING:
    case TEXT:
    case CALLED:
    case ENDING:
        step_reply(m, f);
        break;
    case NAME:
        step_name(m, f);
        break;
    case PARAMETER:
        step_parameter(m, f);
        break;
    case VALUE:
    case TYPED:
    case UNQUOTED:
    case PARAMETERS:
        step_value(m, f);
        break;
    case WORD:
        if (jn_words_whole(f.words, f.span)) {
            ascend(m, &f);
        }
        if (jn_words_narrow(f.words, &f.span, m->byte)) {
            keep(m, &f);
        }
        break;
    case NUMBER:
        if (jn_numeral_is_whole(&f.numeral, &f.shape->range)) {
            ascend(m, &f);
        }
        if (jn_numeral_step(&f.numeral, &f.shape->range, m->byte)) {
            keep(m, &f);
        }
        break;
    case STRING:
        step_string(m, f);
        break;
    case FIRST_ITEM:
    case AFTER_ITEM:
        step_array(m, f);
        break;
    case FIRST_KEY:
    case NEXT_KEY:
    case AFTER_MEMBER:
        step_object(m, f);
        break;
    case KEY:
        step_key(m, f);
        break;
    case OTHER_KEY:
        step_other_key(m, f);
        break;
    case COLON:
        step_colon(m, f);
        break;
    case COMPLETE:
        ascend(m, &f);
        break;
    case ENDED:
        break;
    }
}

void jn_matcher_step(jn_matcher *m, const readings *from, readings *next, uint8_t byte)
{
    m->next = next;
    m->byte = byte;
    m->n_steps++;
    next->count = 0;
    for (size_t i = 0; i < from->count; i++) {
        step(m, from->tops[i]);
    }
}
