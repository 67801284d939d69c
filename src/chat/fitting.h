/* Making the prompt of a conversation's history, within its context. */
#ifndef JN_CHAT_FITTING_H
#define JN_CHAT_FITTING_H

#include "chat/conversation.h"
#include "chat/prompt.h"

/* Fills the generation's prompt, and its count of dropped messages. Its max_tokens must be set. */
junco_status jn_conversation_prompt(junco_conversation *c, jn_prompt_request request,
                                    jn_generation *generation, jn_prompt_end *end,
                                    junco_error *error);

#endif
