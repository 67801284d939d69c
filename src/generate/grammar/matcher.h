/* Follows a reply through a grammar, byte by byte. It keeps every reading that the bytes so far
 * allow, and each of those can still be finished. */
#ifndef JN_GENERATE_GRAMMAR_MATCHER_H
#define JN_GENERATE_GRAMMAR_MATCHER_H

#include "generate/grammar/grammar.h"

typedef struct jn_matcher jn_matcher;

enum { JN_MATCHER_BYTES = 256 << 10 }; /* with room for a thousand values; each more takes 112 */

/* What stands around a call's name and arguments. */
typedef struct jn_call_form {
    const char *before, *between, *after;
} jn_call_form;

jn_call_form jn_call_form_of(jn_syntax syntax);

/* NULL if memory runs out. The grammar must outlive it. */
jn_matcher *jn_matcher_create(const jn_grammar *grammar);
void jn_matcher_destroy(jn_matcher *matcher);

/* Goes back to the start of a reply, where a new matcher is. */
void jn_matcher_reset(jn_matcher *matcher);

/* Whether the reply may go on with `text`. Feeding also moves past it if so. */
bool jn_matcher_allows(jn_matcher *matcher, jn_str text);
bool jn_matcher_feed(jn_matcher *matcher, jn_str text);

/* Whether an answer of those two was wrong for lack of memory. */
bool jn_matcher_has_failed(const jn_matcher *matcher);

/* What is known, without trying, of texts whose characters are all jn_is_plain(). */
typedef struct jn_plain_room {
    uint32_t n_characters; /* any of up to so many may come next */
    bool is_all;           /* and no longer one may */
} jn_plain_room;

jn_plain_room jn_matcher_plain_room(const jn_matcher *matcher);

/* The parts of JN_SYNTAX_XML that have a meaning only by their schema. */
typedef enum jn_xml_part {
    JN_XML_PARAMETERS, /* up to and with JN_XML_END */
    JN_XML_TYPED,      /* a parameter's value that is not a string */
} jn_xml_part;

/* Whether the whole of `text` is such a part. The matcher loses its place. */
bool jn_matcher_fits(jn_matcher *matcher, const jn_node *node, jn_xml_part part, jn_str text);

#endif
