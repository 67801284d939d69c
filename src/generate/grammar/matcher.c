#include "generate/grammar/readings.h"

#include <stdlib.h>

/* The readings after `text`, which leaves the present ones alone. */
static readings *read_on(jn_matcher *m, jn_str text)
{
    readings *from = m->now;
    for (size_t at = 0; at < text.size && from->count > 0; at++) {
        readings *next = &m->sets[((size_t)(m->now - m->sets) + 1 + at % 2) % JN_COUNT(m->sets)];
        jn_matcher_step(m, from, next, (uint8_t)text.data[at]);
        from = next;
    }
    return from;
}

bool jn_matcher_allows(jn_matcher *matcher, jn_str text)
{
    const size_t n_pooled = matcher->n_pooled;
    const bool allows = read_on(matcher, text)->count > 0;
    matcher->n_pooled = n_pooled;
    return allows;
}

bool jn_matcher_feed(jn_matcher *matcher, jn_str text)
{
    const size_t n_pooled = matcher->n_pooled;
    readings *after = read_on(matcher, text);
    if (after->count == 0) {
        matcher->n_pooled = n_pooled;
        return false;
    }
    matcher->now = after;
    return true;
}

static void start_at(jn_matcher *m, frame top)
{
    top.room = JUNCO_MAX_JSON_DEPTH;
    m->n_pooled = 0;
    m->now = m->sets;
    m->now->count = 1;
    m->now->tops[0] = top;
}

void jn_matcher_reset(jn_matcher *matcher)
{
    const jn_grammar *g = matcher->grammar;
    start_at(matcher, (frame){.state = g->answer || g->must_call ? OPENING : TEXT});
}

bool jn_matcher_fits(jn_matcher *matcher, const jn_node *node, jn_xml_part part, jn_str text)
{
    start_at(matcher, (frame){.state = part == JN_XML_TYPED ? TYPED : PARAMETERS,
                              .syntax = JN_SYNTAX_XML,
                              .node = node});
    return jn_matcher_push(matcher, &(frame){.state = ENDING}, &matcher->now->tops[0].below) &&
           jn_matcher_feed(matcher, text) &&
           jn_matcher_feed(matcher, (jn_str){&(char){(char)JN_SIGN_END}, 1});
}

static jn_plain_room room_of(const frame *f)
{
    const jn_quotation *q = &f->quotation;
    if (f->due) {
        return (jn_plain_room){0};
    }
    if (f->state == TEXT || (f->state == OTHER_KEY && jn_quotation_is_whole(q))) {
        return (jn_plain_room){UINT32_MAX, true};
    }
    if (f->state == STRING && jn_quotation_is_whole(q) && !f->shape->pattern) {
        return (jn_plain_room){f->shape->max - q->n_characters, true};
    }
    uint32_t most = 0;
    for (const jn_shape *s = f->state == PARAMETER ? f->node->shapes : NULL; s; s = s->next) {
        most = s->kind == JN_SHAPE_STRING && !s->pattern && s->max > most ? s->max : most;
    }
    return (jn_plain_room){most, false};
}

jn_plain_room jn_matcher_plain_room(const jn_matcher *matcher)
{
    jn_plain_room all = {0, true};
    for (size_t i = 0; i < matcher->now->count; i++) {
        const jn_plain_room own = room_of(&matcher->now->tops[i]);
        all.n_characters =
            own.n_characters > all.n_characters ? own.n_characters : all.n_characters;
        all.is_all = all.is_all && own.is_all;
    }
    return all;
}

bool jn_matcher_has_failed(const jn_matcher *matcher)
{
    return matcher->has_failed;
}

jn_matcher *jn_matcher_create(const jn_grammar *grammar)
{
    jn_matcher *matcher = calloc(1, sizeof *matcher);
    if (matcher) {
        matcher->grammar = grammar;
        jn_matcher_reset(matcher);
    }
    return matcher;
}

void jn_matcher_destroy(jn_matcher *matcher)
{
    if (matcher) {
        free(matcher->pool);
        free(matcher);
    }
}
