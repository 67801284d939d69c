/* From a call as a model writes it to a name and JSON arguments. */
#ifndef JN_GENERATE_GRAMMAR_ARGUMENTS_H
#define JN_GENERATE_GRAMMAR_ARGUMENTS_H

#include "generate/calls.h"
#include "generate/grammar/matcher.h"

/* Adds the call that `text` has, from JN_SIGN_CALL to JN_SIGN_CALLED, which a matcher of the
 * grammar must have allowed. False if memory runs out. */
bool jn_call_convert(const jn_grammar *grammar, jn_str text, jn_calls *calls);

#endif
