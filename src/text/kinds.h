/* What a token is taken for, given its spelling and the type that its file gives it. Private to
 * src/text. */
#ifndef JN_TEXT_KINDS_H
#define JN_TEXT_KINDS_H

#include "text/tokenizer.h"

typedef jn_token_kind jn_kind_rule(jn_str spelling, jn_token_kind typed);

/* Believes the type, except that a run of white space is never a marker. */
jn_token_kind jn_kind_by_type(jn_str spelling, jn_token_kind typed);

/* For Gemma 4, whose files disagree: <eos> may be typed as normal, and user-defined may mean a
 * marker such as <|channel> or ordinary text such as <table>. */
jn_token_kind jn_kind_by_gemma_spelling(jn_str spelling, jn_token_kind typed);

#endif
