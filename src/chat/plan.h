/* What an engine's conversations will take of its budget. */
#ifndef JN_CHAT_PLAN_H
#define JN_CHAT_PLAN_H

#include "chat/engine.h"
#include "runtime/sequence.h"

/* Checks the caller's options, which may be NULL, and gives them with their defaults filled in. */
junco_status jn_conversation_settings(const junco_engine *engine,
                                      const junco_conversation_options *given,
                                      junco_conversation_options *options,
                                      jn_sequence_options *sequence, junco_error *error);

/* A conversation's sampler, its lists of tokens, its text and the room to tokenize that. */
uint64_t jn_conversation_overhead(const junco_engine *engine, const jn_sequence_options *sequence);

/* Refuses a budget that could not hold such a conversation when it is full. */
junco_status jn_plan_check(junco_engine *engine, uint64_t limit,
                           const junco_conversation_options *options, junco_error *error);

#endif
