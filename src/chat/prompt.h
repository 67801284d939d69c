/* From a history to the tokens that ask for the next reply. */
#ifndef JN_CHAT_PROMPT_H
#define JN_CHAT_PROMPT_H

#include "chat/bundle.h"
#include "chat/history.h"
#include "generate/generation.h"

/* What a prompt depends on besides the history. */
typedef struct jn_prompt_request {
    junco_thinking thinking;
    const jn_value *tools; /* their declarations, or NULL */
    size_t tools_bytes;    /* of those as JSON */
} jn_prompt_request;

/* Fills an empty `out`, and says how the prompt ends. The history's media must stay where they are
 * while it is in use. */
junco_status jn_prompt_build(const jn_bundle *bundle, const jn_history *history,
                             jn_prompt_request request, jn_prompt *out, jn_prompt_end *end,
                             junco_error *error);

#endif
