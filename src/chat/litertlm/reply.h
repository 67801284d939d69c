/* A reply of a .litertlm model. The library generates on a thread of its own, ahead of the reader,
 * and gives text but no tokens. */
#ifndef JN_CHAT_LITERTLM_REPLY_H
#define JN_CHAT_LITERTLM_REPLY_H

#include "chat/bundle.h"
#include "chat/litertlm/chat.h"

#include <stdatomic.h>

typedef struct jn_lm_reply jn_lm_reply;

/* `message` may be NULL. `fresh_seed` is used if the options leave the seed to chance and the
 * library has none in use. Close `*out` after a failure too. */
junco_status jn_lm_reply_create(jn_lm_reply **out, jn_lm_chat *chat, const jn_bundle *bundle,
                                const junco_message *message, const junco_reply_options *options,
                                uint64_t fresh_seed, junco_error *error);

/* As junco_reply_next(), but not to be called again after a failure. */
junco_status jn_lm_reply_next(jn_lm_reply *reply, const atomic_bool *cancel,
                              const junco_event **event, junco_error *error);

void jn_lm_reply_close(jn_lm_reply *reply, bool has_failed);

#endif
