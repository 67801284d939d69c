/* The sampling settings of a reply: the caller's, over the file's, over its family's. */
#ifndef JN_CHAT_SAMPLING_H
#define JN_CHAT_SAMPLING_H

#include "chat/bundle.h"
#include "generate/sampler.h"

junco_status jn_sampling_choose(const jn_bundle *bundle, const junco_reply_options *options,
                                bool thinks, jn_sampling *out, junco_error *error);

#endif
