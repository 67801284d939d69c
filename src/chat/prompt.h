/* From a history to the tokens that ask for the next reply. */
#ifndef JN_CHAT_PROMPT_H
#define JN_CHAT_PROMPT_H

#include "chat/bundle.h"
#include "chat/message.h"

/* Appends to `out`, and says how the prompt ends. */
junco_status jn_prompt_build(const jn_bundle *bundle, const jn_history *history,
                             junco_thinking thinking, jn_tokens *out, jn_prompt_end *end,
                             junco_error *error);

#endif
